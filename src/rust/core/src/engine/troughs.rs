//! Follows values far below the absolute tolerance. The likelihood of one late case depends on the
//! relative error of a count of 1e-20, and the time of the next epidemic on that of the infected all
//! the way down to their trough.

use fearless_simd::prelude::*;

use super::method::Parts;
use crate::lanes::math::splat;
use crate::lanes::{Floats, Op, Row, View};
use crate::model::Expr;

/// The relative error allowed in a trough or a count, in units of the relative tolerance.
pub const LOOSENESS: f64 = 10.0;
/// A value below this is not followed, since its error would underflow.
const SMALLEST: f64 = 1e-280;
/// A value that rises from zero is followed from this share of the absolute tolerance. A long
/// chain of stages would take many steps to follow from lower.
const FIRST_FLOOR: f64 = 1e-3;

/// The least value of each variable that is followed. A state that can run dry may hold only the
/// rounding of what passes through it, so it must hold what enters it in `moment`.
pub fn least_followed<'g>(
    parts: &Parts<'_, 'g>,
    (amounts, can_empty): (&[Expr<'g>], &[bool]),
    moment: f64,
) -> Vec<Expr<'g>> {
    // The stages of a compartment share its rate, which is divided by their total.
    let divides = parts.graph.fold(&parts.rates, |expr, operands: &[bool]| {
        expr.op() == Some(Op::OneIfZero) && expr.varies() || operands.contains(&true)
    });
    let least = |variable: usize| {
        let can_run_dry = can_empty.get(variable) == Some(&true)
            || parts.network.consumers(variable).any(|(flow, _)| divides[flow]);
        let inflows =
            parts.network.change(variable, amounts).filter(|it| can_run_dry && it.0 > 0.0);
        let inflows = inflows.map(|(by, amount)| (by * moment, amount));
        parts.graph.linear(inflows.chain([(1.0, parts.graph.constant(SMALLEST))]))
    };
    (0..parts.network.variables()).map(least).collect()
}

#[derive(Clone, Copy)]
pub struct Trough {
    /// The lowest that the value has fallen, from which it is followed back up.
    pub floor: Row,
    /// The least value that is followed, which the program of the slopes gives.
    pub least: Row,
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
        let cell = view.chunk(self.floor, chunk);
        let is_followed = value.simd_gt(view.chunk(self.least, chunk).load(value.simd));
        let floor = cell.load(value.simd);
        let floor = (slope.simd_lt(0.0) & value.simd_lt(floor)).select(value, floor);
        cell.store(is_followed.select(floor, atol * FIRST_FLOOR));
        is_followed.select(value.max(floor), splat(value.simd, f64::INFINITY))
    }
}
