//! Sets of lanes, as bits.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use fearless_simd::prelude::*;

use super::{CHUNK, Mask};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LaneSet(u64);

impl LaneSet {
    #[inline(always)]
    pub fn first(count: usize) -> Self {
        Self(u64::MAX.checked_shr(64 - count as u32).unwrap_or(0))
    }

    /// The lanes of chunk number `chunk` where `mask` holds.
    #[inline(always)]
    pub fn of<S: Simd>(mask: Mask<S>, chunk: usize) -> Self {
        Self(mask.to_bitmask() << (chunk * CHUNK))
    }

    #[inline(always)]
    pub fn mask<S: Simd>(self, simd: S, chunk: usize) -> Mask<S> {
        Mask::from_bitmask(simd, self.0 >> (chunk * CHUNK))
    }

    /// The chunks that hold any lane of the set.
    #[inline(always)]
    pub fn touched_chunks(self) -> impl Iterator<Item = usize> {
        const LOW_BITS: u64 = 0x7F7F_7F7F_7F7F_7F7F;
        // The top bit of each byte that is not zero.
        let tops = (self.0 | ((self.0 & LOW_BITS) + LOW_BITS)) & !LOW_BITS;
        Self(tops).iter().map(|lane| lane / CHUNK)
    }

    #[inline(always)]
    pub fn in_chunk(self, chunk: usize) -> Self {
        Self(self.0 & (0xFF << (chunk * CHUNK)))
    }

    /// A chunk's worth of the set's lanes, with the first repeated if there are too few, and the
    /// rest of the set.
    #[inline(always)]
    pub fn pack(mut self) -> ([usize; CHUNK], Self) {
        let mut lanes = [self.0.trailing_zeros() as usize; CHUNK];
        for lane in &mut lanes {
            *lane = if self.is_empty() { *lane } else { self.0.trailing_zeros() as usize };
            self.0 &= self.0.wrapping_sub(1);
        }
        (lanes, self)
    }

    /// How many chunks, from the first, it takes to hold every lane of the set.
    #[inline(always)]
    pub fn chunks(self) -> usize {
        (64 - self.0.leading_zeros() as usize).div_ceil(CHUNK)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    #[inline(always)]
    pub fn insert(&mut self, lane: usize) {
        self.0 |= 1 << lane;
    }

    #[inline(always)]
    pub fn insert_if(&mut self, lane: usize, condition: bool) {
        self.0 |= u64::from(condition) << lane;
    }

    #[inline(always)]
    pub fn remove(&mut self, lane: usize) {
        self.0 &= !(1 << lane);
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize);
            self.0 &= self.0.wrapping_sub(1);
            lane
        })
    }
}

impl BitAnd for LaneSet {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for LaneSet {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for LaneSet {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl Sub for LaneSet {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
