//! Picks one of many flows in proportion to its rate, in time that grows with their logarithm.

use fearless_simd::prelude::*;

use crate::lanes::{CHUNK, Floats};

const BRANCHES: usize = CHUNK;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Group {
    rates: [f64; BRANCHES],
    /// The sum of the rates before each.
    below: [f64; BRANCHES],
}

/// Groups are stored as a heap: place `p` of group `g` holds the total of group `8 g + p + 1`.
/// Sums are recomputed, never adjusted, so they do not drift.
pub struct SumTree {
    groups: Vec<Group>,
    first_leaf: usize,
    total: f64,
}

fn first_leaf(flows: usize) -> usize {
    let (mut first, mut room) = (0, BRANCHES);
    while room < flows {
        (first, room) = (first * BRANCHES + 1, room * BRANCHES);
    }
    first
}

impl SumTree {
    pub fn new(flows: usize) -> Self {
        let first_leaf = first_leaf(flows);
        let groups = vec![Group::default(); first_leaf + flows.div_ceil(BRANCHES)];
        Self { groups, first_leaf, total: 0.0 }
    }

    /// The groups to refresh, in order, after the rates of `changed` are set.
    pub fn groups_above(flows: usize, changed: impl Iterator<Item = usize>) -> Vec<u32> {
        let (first_leaf, parent) =
            (first_leaf(flows), |&group: &usize| Some(group.checked_sub(1)? / BRANCHES));
        let paths = changed
            .flat_map(|flow| std::iter::successors(Some(first_leaf + flow / BRANCHES), parent));
        let mut groups: Vec<u32> = paths.map(|group| group as u32).collect();
        groups.sort_unstable_by(|a, b| b.cmp(a));
        groups.dedup();
        groups
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    #[inline(always)]
    pub fn set(&mut self, flow: usize, rate: f64) {
        self.groups[self.first_leaf + flow / BRANCHES].rates[flow % BRANCHES] = rate;
    }

    pub fn refresh_all(&mut self) {
        (0..self.groups.len()).rev().for_each(|group| self.refresh(group));
    }

    #[inline(always)]
    pub fn refresh(&mut self, index: usize) {
        let group = &mut self.groups[index];
        // Added in pairs, for speed, but so that a rate of zero still adds exactly nothing.
        let [a, b, c, d, e, f, g, h] = group.rates;
        let half = (a + b) + (c + d);
        group.below =
            [0.0, a, a + b, a + b + c, half, half + e, half + (e + f), half + (e + f + g)];
        let total = half + ((e + f) + (g + h));
        match index.checked_sub(1) {
            Some(place) => self.groups[place / BRANCHES].rates[place % BRANCHES] = total,
            None => self.total = total,
        }
    }

    /// The flow at `level` among the cumulative rates, and how far into its rate that is. Rounding
    /// can leave a level past the last flow.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, mut level: f64) -> Option<(usize, f64)> {
        let mut index = 0;
        loop {
            let group = self.groups.get(index)?;
            let passed = Floats::from_slice(simd, &group.below).simd_le(level).to_bitmask();
            let place = (passed >> 1).count_ones() as usize;
            level -= group.below[place % BRANCHES];
            if let Some(leaf) = index.checked_sub(self.first_leaf) {
                return (level < group.rates[place % BRANCHES])
                    .then_some((leaf * BRANCHES + place, level));
            }
            index = index * BRANCHES + place + 1;
        }
    }
}
