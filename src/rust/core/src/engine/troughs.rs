//! Follows states far below the absolute tolerance. Between two epidemics the infected can fall to
//! 1e-30, and when the next one comes depends on their relative error all the way down.

use fearless_simd::prelude::*;

use super::method::Parts;
use crate::lanes::math::splat;
use crate::lanes::{Floats, Op, Row, View};
use crate::model::Leaf;

/// The relative error allowed in a trough, in units of the relative tolerance.
pub const LOOSENESS: f64 = 10.0;
/// A state below this is not followed, since its error would underflow.
const SMALLEST: f64 = 1e-250;
/// A state that rises from zero is followed from this share of the absolute tolerance. A long
/// chain of stages would take many steps to follow from lower.
const FIRST_FLOOR: f64 = 1e-3;

/// Whether a state that has dwindled might grow again. It cannot in a single epidemic, where the
/// states that flows feed obey linear equations whose gains only fall, as the susceptibles do.
pub fn can_recur(parts: &Parts<'_, '_>) -> bool {
    let network = parts.network;
    // For what is linear in the fed states: its degree in them, and whether it has another factor.
    let degrees = parts.graph.fold(&parts.rates, |expr, operands: &[Option<(u32, bool)>]| {
        let mut operands = operands.iter().copied().collect::<Option<Vec<_>>>()?.into_iter();
        match (expr.leaf(), expr.op()) {
            (Some(Leaf::Time | Leaf::PieceTime), _) => None,
            (Some(Leaf::State(at)), _) => {
                Some((u32::from(network.is_fed(at)), !network.is_fed(at)))
            }
            _ if !expr.varies() => Some((0, false)),
            (_, Some(Op::Mul | Op::Mul3)) => operands.reduce(|a, b| (a.0 + b.0, a.1 || b.1)),
            _ if expr.terms().is_some() => {
                operands.try_fold((0, false), |a, b| (!b.1).then_some((a.0.max(b.0), false)))
            }
            _ => None,
        }
        .filter(|degrees| degrees.0 <= 1)
    });
    let only_weakens = |(flow, degrees): (usize, Option<(u32, bool)>)| {
        let drains = network.consumed(flow).any(|(state, _)| network.is_fed(state));
        degrees.is_some_and(|(_, falls)| !(falls && drains))
    };
    parts.has_events || !degrees.into_iter().enumerate().all(only_weakens)
}

/// How a state that rates read, and that flows feed, is followed.
#[derive(Clone, Copy)]
pub struct Trough {
    /// The lowest that it has fallen, from which it is followed back up.
    floor: Row,
    can_recur: bool,
}

impl Trough {
    pub fn new(floor: Row, can_recur: bool) -> Self {
        Self { floor, can_recur }
    }

    pub fn restart(self, view: View<'_>, lane: usize, value: f64, atol: f64) {
        let first = atol * FIRST_FLOOR;
        view.set(self.floor, lane, if value > SMALLEST { value.min(first) } else { first });
    }

    /// The size against which to measure the error of a step that begins at `value` with `slope`.
    /// It is infinite where the state is not followed.
    #[inline(always)]
    pub fn scale<S: Simd>(
        self,
        (view, chunk): (View<'_>, usize),
        value: Floats<S>,
        slope: Floats<S>,
        atol: Floats<S>,
    ) -> Floats<S> {
        let (cell, is_followed) = (view.chunk(self.floor, chunk), value.simd_gt(SMALLEST));
        let mut floor = cell.load(value.simd);
        if self.can_recur {
            floor = (slope.simd_lt(0.0) & value.simd_lt(floor)).select(value, floor);
        }
        cell.store(is_followed.select(floor, atol * FIRST_FLOOR));
        is_followed.select(value.max(floor), splat(value.simd, f64::INFINITY))
    }
}
