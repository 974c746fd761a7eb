//! Follows values far below the absolute tolerance. The likelihood of one late case depends on the
//! relative error of a count of 1e-20, and the time of the next epidemic on that of the infected all
//! the way down to their trough.

use fearless_simd::prelude::*;

use crate::lanes::math::splat;
use crate::lanes::{Floats, Row, View};

/// The relative error allowed in a trough or a count, in units of the relative tolerance.
pub const LOOSENESS: f64 = 10.0;
/// A value below this is not followed, since its error would underflow.
const SMALLEST: f64 = 1e-280;
/// A value that rises from zero is followed from this share of the absolute tolerance. A long
/// chain of stages would take many steps to follow from lower.
const FIRST_FLOOR: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Trough {
    /// The lowest that the value has fallen, from which it is followed back up.
    pub floor: Row,
}

impl Trough {
    pub fn restart(self, view: View<'_>, lane: usize, value: f64, atol: f64) {
        let first = atol * FIRST_FLOOR;
        view.set(self.floor, lane, if value > SMALLEST { value.min(first) } else { first });
    }

    /// The size against which to measure the error of a step that begins at `value` with `slope`.
    /// It is infinite where the value is not followed.
    #[inline(always)]
    pub fn scale<S: Simd>(
        self,
        (view, chunk): (View<'_>, usize),
        value: Floats<S>,
        slope: Floats<S>,
        atol: Floats<S>,
    ) -> Floats<S> {
        let (cell, is_followed) = (view.chunk(self.floor, chunk), value.simd_gt(SMALLEST));
        let floor = cell.load(value.simd);
        let floor = (slope.simd_lt(0.0) & value.simd_lt(floor)).select(value, floor);
        cell.store(is_followed.select(floor, atol * FIRST_FLOOR));
        is_followed.select(value.max(floor), splat(value.simd, f64::INFINITY))
    }
}
