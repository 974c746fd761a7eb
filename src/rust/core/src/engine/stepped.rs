//! The engines that take fixed steps: difference equations and the chain binomial. Each is one
//! program from the state to the next state. A step is cut short at a switch or an event.

use fearless_simd::prelude::*;

use super::method::{MAX_STEPS, Method, Parts, explosion, fail_for_rates, unusable_lanes};
use super::{Block, Stops, supply};
use crate::error::ensure_intact;
use crate::lanes::math::splat;
use crate::lanes::{CHUNK, LaneSet, Mask, Op, Program, Row, dispatch};
use crate::limits::MAX_COUNT;
use crate::model::{Expr, Leaf, Simulation};
use crate::workers::Workers;
use crate::{Error, Result};

/// A time this share of a step from the grid is on it.
const SLACK: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Grid {
    origin: f64,
    dt: f64,
}

impl Grid {
    /// With an estimated start the grid lies on the data, and a run's first step is short.
    pub fn new(dt: f64, simulation: &Simulation, stops: &Stops) -> Result<Self> {
        ensure_intact(dt > 0.0 && dt.is_finite(), "the engine's step is not a positive number")?;
        let estimated = simulation.model.start.is_some();
        let origin = if estimated { simulation.first_output() } else { simulation.t0 };
        let steps_to = |time: f64| (time - origin) / dt;
        if steps_to(stops.end()) > MAX_STEPS as f64 {
            return Err(Error::Limit(format!(
                "A run would take {:.1e} steps of dt = {dt:?}, and the limit is {MAX_STEPS:.0e}.",
                steps_to(stops.end())
            )));
        }
        match stops.times().find(|&time| (steps_to(time) - steps_to(time).round()).abs() > SLACK) {
            Some(time) => Err(Error::OffGrid(format!(
                "Time {time} is not on the engine's grid, which has steps of dt = {dt} from \
                 {origin}. Output times and the starts of their windows must be on it: choose a \
                 `dt` that divides them."
            ))),
            None => Ok(Self { origin, dt }),
        }
    }
}

pub struct Stepped {
    grid: Grid,
    /// Gives each flow's rate, and then each variable's next value.
    program: Program,
    flows: usize,
    step_size: Row,
    ceiling: f64,
}

impl Stepped {
    pub fn difference(parts: &mut Parts<'_, '_>, grid: Grid) -> Self {
        let dt = parts.graph.leaf(Leaf::StepSize);
        let wanted: Vec<_> = parts.rates.iter().map(|&rate| rate * dt).collect();
        let amounts = supply::within_holdings(parts, &wanted);
        // Rounding can leave an emptied source just below zero.
        let next = next_values(parts, &amounts).into_iter().map(|value| value.max(0.0));
        Self::compile(parts, grid, next.collect(), f64::INFINITY)
    }

    pub fn chain_binomial(parts: &mut Parts<'_, '_>, grid: Grid) -> Self {
        let next = next_values(parts, &drawn_amounts(parts));
        Self::compile(parts, grid, next, MAX_COUNT)
    }

    fn compile<'g>(
        parts: &mut Parts<'_, 'g>,
        grid: Grid,
        next: Vec<Expr<'g>>,
        ceiling: f64,
    ) -> Self {
        Self {
            grid,
            program: parts.compiler.program(&[&parts.rates[..], &next].concat()),
            flows: parts.rates.len(),
            step_size: parts.compiler.row_of(Leaf::StepSize),
            ceiling,
        }
    }

    /// Moves the clocks. Returns the lanes that reach their target, and whether any step changed size.
    #[inline(always)]
    fn tick<S: Simd>(&self, simd: S, block: &Block<'_>) -> (LaneSet, bool) {
        let (view, rows, Grid { origin, dt }) = (block.view(), &block.dynamics.rows, self.grid);
        let (mut arrived, mut resized) = (LaneSet::default(), Mask::splat(simd, false));
        for (chunk, clock) in view.row(rows.clock).iter().enumerate() {
            let (now, target) = (clock.load(simd), view.chunk(rows.target, chunk).load(simd));
            let on_grid = (((now - origin) * dt.recip() + SLACK).floor() + 1.0) * dt + origin;
            let arrives = on_grid.simd_gt(target - SLACK * dt);
            let next = arrives.select(target, on_grid);
            let size =
                (next - now - dt).abs().simd_lt(SLACK * dt).select(splat(simd, dt), next - now);
            let last_size = view.chunk(self.step_size, chunk);
            let size = now.simd_lt(target).select(size, last_size.load(simd));
            resized |= !size.simd_eq(last_size.load(simd));
            last_size.store(size);
            view.chunk(rows.time, chunk).store(now);
            clock.store(next);
            arrived |= LaneSet::of(arrives, chunk);
        }
        (arrived, resized.any_true())
    }

    /// Makes the next values current in the moving lanes. Returns those that outgrew the engine.
    #[inline(always)]
    fn commit<S: Simd>(&self, simd: S, block: &Block<'_>) -> LaneSet {
        let (view, first) = (block.view(), block.dynamics.rows.variables);
        let (moving, mut outgrown) = (block.moving, LaneSet::default());
        let is_full = moving == LaneSet::first(view.chunks() * CHUNK);
        for (index, &next) in self.program.results[self.flows..].iter().enumerate() {
            let (next, current) = (view.row(next), view.row(first.after(index)));
            let mut fits = Mask::splat(simd, true);
            for chunk in 0..view.chunks() {
                let mut value = next[chunk].load(simd);
                fits &= value.simd_lt(self.ceiling);
                if !is_full {
                    value = moving.mask(simd, chunk).select(value, current[chunk].load(simd));
                }
                current[chunk].store(value);
            }
            for chunk in 0..if fits.all_true() { 0 } else { view.chunks() } {
                outgrown |= LaneSet::of(!next[chunk].load(simd).simd_lt(self.ceiling), chunk);
            }
        }
        outgrown
    }
}

impl Method for Stepped {
    fn step(&self, block: &mut Block<'_>, _: &Workers) -> Result<LaneSet> {
        let (dynamics, level) = (block.dynamics, block.machine.level);
        let (arrived, resized) = dispatch!(level, simd => self.tick(simd, block));
        if resized {
            block.machine.run(&dynamics.layout.setup, block.view());
        }
        block.machine.run(&self.program, block.view());
        let rates = &self.program.results[..self.flows];
        let (unusable, outgrown) = dispatch!(level, simd => {
            (unusable_lanes(simd, block.view(), rates), self.commit(simd, block))
        });
        if !((unusable | outgrown) & block.moving).is_empty() {
            fail_for_rates(block, unusable, rates, dynamics.rows.time);
            for lane in (outgrown & block.moving).iter() {
                let states = block.variables(lane).take(dynamics.states);
                block.fail(lane, explosion(states, block.clock(lane)));
            }
        }
        Ok(arrived)
    }
}

fn next_values<'g>(parts: &Parts<'_, 'g>, amounts: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let next = |index: usize| {
        let current = (1.0, parts.variable(index));
        parts.graph.linear([current].into_iter().chain(parts.network.change(index, amounts)))
    };
    (0..parts.network.variables()).map(next).collect()
}

/// Flows that take one unit from one source compete for it as an Euler-multinomial. The others,
/// inflows and reactions, are Poisson, capped by what is then left.
fn drawn_amounts<'g>(parts: &Parts<'_, 'g>) -> Vec<Expr<'g>> {
    let (graph, network) = (parts.graph, parts.network);
    let dt = graph.leaf(Leaf::StepSize);
    let mut amounts: Vec<Option<Expr<'g>>> = vec![None; parts.rates.len()];
    let mut left: Vec<Expr<'g>> = (0..network.states).map(|state| parts.variable(state)).collect();
    for (state, left) in left.iter_mut().enumerate() {
        let is_exit = |&flow: &usize| network.consumed(flow).eq([(state, 1.0)]);
        let exits = network.consumers(state).map(|(flow, _)| flow).filter(is_exit);
        // Each exit with its hazard, and the total hazard of it and the exits listed before it.
        let mut hazards = Vec::new();
        let mut total = graph.constant(0.0);
        for flow in exits.filter(|&flow| parts.rates[flow].value() != Some(0.0)) {
            let hazard = parts.rates[flow].per_capita(*left);
            total = total + hazard;
            hazards.push((flow, hazard, total));
        }
        let Some((&(first, ..), others)) = hazards.split_first() else { continue };
        let log_stay = (total * -dt).regrouped();
        let mut leaving = graph.draw(Op::Binomial, &[*left, -log_stay.map(Op::Expm1), log_stay]);
        *left = *left - leaving;
        for &(flow, hazard, among) in others.iter().rev() {
            let share = among.is_positive().choose(hazard / among, 0.0);
            let taken = graph.draw(Op::Binomial, &[leaving, share, (-share).map(Op::Log1p)]);
            amounts[flow] = Some(taken);
            leaving = leaving - taken;
        }
        amounts[first] = Some(leaving);
    }
    let mut poisson = |flow: usize| {
        if parts.rates[flow].value() == Some(0.0) {
            return parts.rates[flow];
        }
        let wanted = graph.draw(Op::Poisson, &[(parts.rates[flow] * dt).regrouped()]);
        let room = network.consumed(flow).map(|(state, by)| (left[state] / by).map(Op::Floor));
        let amount = room.fold(wanted, |amount, room| amount.min(room));
        network.consumed(flow).for_each(|(state, by)| left[state] = left[state] - amount * by);
        amount
    };
    let flows = amounts.into_iter().enumerate();
    flows.map(|(flow, amount)| amount.unwrap_or_else(|| poisson(flow))).collect()
}
