//! The ODE engine. Lanes take explicit steps together, and one that turns out stiff is handed to
//! the solver in `stiff`.

use fearless_simd::prelude::*;

use super::dormand_prince::DormandPrince;
use super::method::{
    MAX_STEPS, Method, Parts, check_rate, explosion, fail_for_rates, review_step_limit,
    unusable_lanes,
};
use super::stiff::StiffSolver;
use super::troughs::LOOSENESS;
use super::{Block, supply};
use crate::Result;
use crate::error::{Failure, ensure_intact};
use crate::lanes::{LaneSet, Program, Row, View, dispatch};
use crate::workers::Workers;

const FIRST_REVIEW: u64 = 256;
/// Rounding in a rate can make a trough impossible to follow.
const MOST_STEPS_FOR_TROUGHS: u64 = MAX_STEPS / 10;
const SMALLEST_UNIT: f64 = 1e-12;

pub struct Ode {
    pub(super) explicit: DormandPrince,
    atol: f64,
    flows: usize,
    /// Which rates hold a difference, so that the solver's error can make them a little negative.
    fragile: Vec<bool>,
}

impl Ode {
    pub fn compile(
        parts: &mut Parts<'_, '_>,
        rtol: f64,
        atol: f64,
        tracked: &[usize],
    ) -> Result<Self> {
        ensure_intact(rtol > 0.0 && atol > 0.0, "the engine's tolerances are not positive")?;
        let (amounts, can_empty) = supply::within_inflow(parts);
        Ok(Self {
            explicit: DormandPrince::compile(parts, amounts, &can_empty, (rtol, atol), tracked),
            atol,
            flows: parts.rates.len(),
            fragile: parts.graph.fold(&parts.rates, |expr, operands: &[bool]| {
                let subtracts = expr.terms().is_some_and(|terms| {
                    terms.iter().any(|&(by, term)| by * term.value().unwrap_or(1.0) < 0.0)
                });
                expr.varies() && subtracts || operands.contains(&true)
            }),
        })
    }

    /// Gives the rates and the slopes at the state in the block's own rows.
    pub(super) fn program(&self) -> &Program {
        &self.explicit.stages[5]
    }

    pub(super) fn rates(&self) -> &[Row] {
        &self.program().results[..self.flows]
    }

    pub(super) fn slopes(&self) -> &[Row] {
        &self.program().results[self.flows..][..self.explicit.variables.len()]
    }

    pub(super) fn values(&self, view: View<'_>, lane: usize) -> impl Iterator<Item = f64> {
        self.explicit.variables.iter().map(move |variable| view.get(variable.value, lane))
    }

    /// Records the stops that `lanes` have just passed. Returns those that have recorded enough.
    #[inline(always)]
    fn record<S: Simd>(&self, simd: S, block: &mut Block<'_>, lanes: LaneSet) -> LaneSet {
        let (view, dynamics) = (block.machine.view(), block.dynamics);
        let mut done = LaneSet::default();
        for lane in lanes.iter() {
            let step = (view.get(self.explicit.from, lane), view.get(dynamics.rows.clock, lane));
            let run = &mut block.lanes[lane];
            run.trace.record_within(
                simd,
                &dynamics.stops,
                step,
                #[inline(always)]
                |place, term| view.get(self.explicit.curves.after(5 * place + term), lane),
                #[inline(always)]
                |place| dynamics.unrecorded(view, lane, place),
            );
            view.set(self.explicit.next_stop, lane, dynamics.stops.time(run.trace.recorded));
            if run.trace.recorded >= run.until {
                done.insert(lane);
            }
        }
        done
    }

    /// Checks the rates at the end of an accepted step of `size`, in the registers of `lane`.
    pub(super) fn check_rates(
        &self,
        view: View<'_>,
        lane: usize,
        (time, size): (f64, f64),
        largest_state: f64,
    ) -> std::result::Result<(), Failure> {
        let noise =
            100.0 * (view.get(self.explicit.atol, lane) + self.explicit.rtol * largest_state);
        self.rates().iter().enumerate().try_for_each(|(flow, &row)| match view.get(row, lane) {
            rate if self.fragile[flow] && rate < 0.0 && -rate * size < noise => Ok(()),
            rate => check_rate(flow, rate, time),
        })
    }

    /// Sets the switches of `lanes`, and their first slopes, from the state in the block's rows.
    fn take_slopes_afresh(&self, block: &Block<'_>, lanes: LaneSet) {
        let (view, least) = (block.machine.view(), block.dynamics.stops.least_step());
        self.explicit.switchboard.iter().for_each(|it| it.reset(&block.machine, lanes, least));
        for chunk in lanes.touched_chunks() {
            block.machine.run(self.program(), view.only(chunk));
        }
        for lane in lanes.iter() {
            for variable in &self.explicit.variables {
                view.set(variable.slopes[0], lane, view.get(variable.slopes[6], lane));
            }
        }
    }

    #[cold]
    fn inspect(&self, block: &mut Block<'_>, suspect: LaneSet, stuck: LaneSet) {
        for lane in (suspect | stuck).iter() {
            let (view, time) = (block.machine.view(), block.clock(lane));
            let values = self.values(view, lane).take(block.dynamics.states);
            let largest = explosion(values, time);
            let checked = self.check_rates(
                view,
                lane,
                (time, view.get(self.explicit.size, lane)),
                largest.value,
            );
            match checked {
                Err(failure) if !stuck.contains(lane) || largest.value < 1e100 => {
                    block.fail(lane, failure)
                }
                _ if !stuck.contains(lane) => {}
                Ok(()) if StiffSolver::can_take(self) => block.apart.insert(lane),
                _ => block.fail(lane, largest),
            }
        }
    }
}

impl Method for Ode {
    fn step(&self, block: &mut Block<'_>, workers: &Workers) -> Result<LaneSet> {
        let (verdict, suspect) = dispatch!(block.machine.level, simd => {
            (self.explicit.step(simd, block), unusable_lanes(simd, block.view(), self.rates()))
        });
        if !((suspect & verdict.accepted) | verdict.stuck).is_empty() {
            self.inspect(block, suspect & verdict.accepted, verdict.stuck);
        }
        let recording = verdict.accepted & block.moving;
        let done = dispatch!(block.machine.level, simd => self.record(simd, block, recording));
        if !verdict.switched.is_empty() {
            self.take_slopes_afresh(block, verdict.switched);
        }
        (done - verdict.arrived).iter().for_each(|lane| block.aim(lane));
        let stiff = block.apart & block.moving;
        for lane in stiff.iter() {
            let outcome = StiffSolver::new(self, block, lane).solve(block, lane, workers);
            block.settle(lane, outcome)?;
        }
        Ok(verdict.arrived | stiff)
    }

    fn restart(&self, block: &mut Block<'_>, lanes: LaneSet) {
        let (view, dynamics) = (block.machine.view(), block.dynamics);
        let rows = &dynamics.rows;
        lanes.iter().for_each(|lane| view.set(rows.time, lane, view.get(rows.clock, lane)));
        self.take_slopes_afresh(block, lanes);
        for lane in lanes.iter() {
            let (atol, mut pace) = (view.get(self.explicit.atol, lane), 0.0_f64);
            for (index, variable) in self.explicit.variables.iter().enumerate() {
                let is_state = index < dynamics.states;
                let value =
                    if is_state { view.get(rows.variables.after(index), lane) } else { 0.0 };
                let slope = view.get(variable.slopes[0], lane);
                view.set(variable.value, lane, value);
                variable.trough.inspect(|trough| trough.restart(view, lane, value, atol));
                pace = pace.max(slope.abs() / (atol + self.explicit.rtol * value));
            }
            let next_stop = dynamics.stops.time(block.lanes[lane].trace.recorded);
            view.set(self.explicit.next_stop, lane, next_stop);
            // Hairer's first guess, for a method of order five.
            let guess = libm::exp(-0.2 * libm::log(100.0 * pace));
            view.set(self.explicit.next_size, lane, guess.max(dynamics.stops.blur));
        }
        fail_for_rates(block, lanes, self.rates(), rows.time);
    }

    fn review(&self, block: &mut Block<'_>, lane: usize, steps: u64) -> u64 {
        if steps == 0 {
            self.explicit.switchboard.iter().for_each(|it| it.clear(block.machine.view(), lane));
            // An epidemic seeded below the tolerance would grow unchecked by it.
            let smallest = block.variables(lane).filter(|&value| value > 0.0).fold(1.0, f64::min);
            block.machine.view().set(
                self.explicit.atol,
                lane,
                self.atol * smallest.max(SMALLEST_UNIT),
            );
        } else if !block.apart.contains(lane) && StiffSolver::is_needed(self, block, lane) {
            block.apart.insert(lane);
        }
        let looseness = if steps < MOST_STEPS_FOR_TROUGHS { LOOSENESS } else { f64::INFINITY };
        block.machine.view().set(self.explicit.trough_rtol, lane, looseness * self.explicit.rtol);
        review_step_limit(block, lane, steps);
        (steps + steps.clamp(FIRST_REVIEW, 16 * FIRST_REVIEW)).min(MAX_STEPS)
    }

    fn step_inputs(&self) -> Option<Vec<Row>> {
        let states = self.explicit.variables[..self.explicit.states].iter().map(|it| it.value);
        Some(states.chain(self.explicit.switchboard.iter().flat_map(|it| it.settings())).collect())
    }

    fn records_stops(&self) -> bool {
        true
    }
}
