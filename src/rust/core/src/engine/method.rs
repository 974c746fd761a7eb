//! What the four engines have in common.

use fearless_simd::prelude::*;

use super::Block;
use crate::error::{Cause, Failure};
use crate::lanes::{Floats, LaneSet, Mask, Row, View};
use crate::model::{Compiler, Expr, Graph, Leaf, Network};
use crate::workers::Workers;
use crate::{Error, Result};

/// The most steps that the ODE solver or a stepped engine takes in one run.
pub const MAX_STEPS: u64 = 10_000_000;
/// A rate above this is taken for zero with a rounding error.
const LEAST_RATE: f64 = -1e-12;

/// Why a run that is stepped alone ends before its target.
pub enum Stop {
    Run(Failure),
    Call(Error),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Run(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

pub trait Method: Send + Sync {
    /// Takes one step towards its target in every moving lane. Returns those that reached it.
    fn step(&self, block: &mut Block<'_>, workers: &Workers) -> Result<LaneSet>;

    /// Called for lanes that begin a run or a piece of one, before their next step.
    fn restart(&self, _block: &mut Block<'_>, _lanes: LaneSet) {}

    /// Looks over a run that has taken `steps`, and says after how many to look again.
    fn review(&self, block: &mut Block<'_>, lane: usize, steps: u64) -> u64 {
        review_step_limit(block, lane, steps);
        MAX_STEPS
    }

    /// Whether `step` records the stops that it passes, so that lanes need not halt at them.
    fn records_stops(&self) -> bool {
        false
    }

    /// The rows that decide a step, states first, unless they are the block's own states.
    fn step_inputs(&self) -> Option<Vec<Row>> {
        None
    }

    /// The width past which a block gains nothing.
    fn most_lanes(&self) -> usize {
        usize::MAX
    }
}

pub fn review_step_limit(block: &mut Block<'_>, lane: usize, steps: u64) {
    if steps >= MAX_STEPS {
        block.fail(lane, Failure::new(Cause::Steps, 0, block.clock(lane), MAX_STEPS as f64));
    }
}

/// What a method is built from.
pub struct Parts<'a, 'g> {
    pub graph: &'g Graph,
    pub compiler: &'a mut Compiler<'g>,
    pub network: &'a Network,
    /// Each flow's rate within a piece of a run.
    pub rates: Vec<Expr<'g>>,
    /// A time that is negligible beside the length of a run.
    pub moment: f64,
}

impl<'g> Parts<'_, 'g> {
    pub fn variable(&self, index: usize) -> Expr<'g> {
        self.graph.leaf(Leaf::State(index))
    }
}

#[inline(always)]
pub fn is_usable<S: Simd>(rate: Floats<S>) -> Mask<S> {
    rate.simd_ge(LEAST_RATE) & rate.simd_lt(f64::INFINITY)
}

/// The lanes in which any of `rates` is negative or not finite.
#[inline(always)]
pub fn unusable_lanes<S: Simd>(simd: S, view: View<'_>, rates: &[Row]) -> LaneSet {
    let mut lanes = LaneSet::default();
    for chunk in 0..view.chunks() {
        let mut usable = Mask::splat(simd, true);
        for &rate in rates {
            usable &= is_usable(view.chunk(rate, chunk).load(simd));
        }
        lanes |= LaneSet::of(!usable, chunk);
    }
    lanes
}

#[inline(always)]
pub fn check_rate(flow: usize, rate: f64, time: f64) -> std::result::Result<(), Failure> {
    match (LEAST_RATE..f64::INFINITY).contains(&rate) {
        true => Ok(()),
        false => Err(Failure::new(Cause::Rate, flow, time, rate)),
    }
}

pub fn check_rates(
    rates: impl Iterator<Item = f64>,
    time: f64,
) -> std::result::Result<(), Failure> {
    rates.enumerate().try_for_each(|(flow, rate)| check_rate(flow, rate, time))
}

/// Fails each moving lane among `lanes` for the first of its rates that cannot be used.
#[cold]
pub fn fail_for_rates(block: &mut Block<'_>, lanes: LaneSet, rates: &[Row], time: Row) {
    for lane in (lanes & block.moving).iter() {
        let view = block.view();
        let rates = rates.iter().map(|&row| view.get(row, lane));
        if let Err(failure) = check_rates(rates, view.get(time, lane)) {
            block.fail(lane, failure);
        }
    }
}

/// The failure of a run that grew without bound, naming its largest state.
pub fn explosion(states: impl Iterator<Item = f64>, time: f64) -> Failure {
    let sizes = states.map(|value| if value.is_nan() { f64::INFINITY } else { value.abs() });
    let (state, size) = sizes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    Failure::new(Cause::Explosion, state, time, size)
}
