//! One step of Dormand and Prince's 5(4) pair across lanes, each with its own step size.
//!
//! Rates read each state as at least 0, though a step may leave it a little below. A counter begins
//! every step at 0, so that nothing counted before can round its rise away.

use fearless_simd::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Block;
use super::method::Parts;
use super::switchboard::{Finding, Switchboard};
use super::troughs::{LOOSENESS, Trough, least_followed};
use crate::lanes::math::{bits, clamp, from_bits, splat};
use crate::lanes::{Chunk, Floats, LaneSet, Program, Row, View};
use crate::model::{Expr, Leaf};

pub const NODES: [f64; 6] = [0.2, 0.3, 0.8, 8.0 / 9.0, 1.0, 1.0];
const A2: [f64; 1] = [0.2];
const A3: [f64; 2] = [3.0 / 40.0, 9.0 / 40.0];
const A4: [f64; 3] = [44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0];
const A5: [f64; 4] = [19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0];
const A6: [f64; 5] =
    [9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0];
const A7: [f64; 6] =
    [35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0];
pub const STAGES: [&[f64]; 6] = [&A2, &A3, &A4, &A5, &A6, &A7];
#[rustfmt::skip]
const ERROR: [f64; 7] = [
    71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -0.025,
];
/// The weights of the dense output's last term.
pub const DENSE: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

/// A step is stretched by up to this factor, if that takes it to its target.
pub const STRETCH: f64 = 1.01;

/// A step of `size`, or a shorter one if that would be stretched to the target, `left` away.
pub fn short_of(size: f64, left: f64) -> f64 {
    if size * STRETCH >= left { size / 2.0 } else { size }
}

pub struct Variable {
    pub value: Row,
    proposed: Row,
    /// The first is kept from the step before.
    pub slopes: [Row; 7],
    /// Whether any rate reads it. If none does, only its final value is computed.
    is_read: bool,
    /// One over how far below zero a step may take it, in units of the absolute tolerance.
    strictness: f64,
    /// Added to its tolerance. Where a source runs dry its slope jumps, and strictness rules.
    slack: f64,
    pub trough: Option<Trough>,
}

pub struct DormandPrince {
    /// For each stage, a program that gives the rates, the slopes in rows of their own, and the
    /// least values that are followed.
    pub stages: [Program; 6],
    /// The states, and then the counters.
    pub variables: Vec<Variable>,
    pub states: usize,
    pub switchboard: Option<Switchboard>,
    reads_time: bool,
    pub rtol: f64,
    /// Each run's absolute tolerance.
    pub atol: Row,
    /// The relative error allowed in each run's troughs. Infinite once they have cost too much.
    pub trough_rtol: Row,
    /// Five rows for each tracked variable: the terms of its dense output.
    pub curves: Row,
    /// The step size to try next, the one being tried, and where that one begins.
    pub next_size: Row,
    pub size: Row,
    pub from: Row,
    /// The time of the next stop to be recorded.
    pub next_stop: Row,
    /// The largest error so far, the largest overdraft, the largest relative error in a trough,
    /// and a sum that keeps any NaN.
    tallies: [Row; 4],
}

/// What became of the lanes in a step.
#[derive(Default)]
pub struct Verdict {
    pub accepted: LaneSet,
    pub arrived: LaneSet,
    /// Accepted, and at a threshold of the state.
    pub switched: LaneSet,
    /// Rejected, though the step can get no smaller.
    pub stuck: LaneSet,
}

/// The rows of a variable's first `N` slopes.
struct Slopes<'a, const N: usize>([&'a [Chunk]; N]);

impl<'a, const N: usize> Slopes<'a, N> {
    #[inline(always)]
    fn of(view: View<'a>, variable: &Variable) -> Self {
        let mut rows = [view.row(variable.slopes[0]); N];
        for which in 1..N {
            rows[which] = view.row(variable.slopes[which]);
        }
        Self(rows)
    }

    #[inline(always)]
    fn blend<S: Simd>(&self, simd: S, chunk: usize, weights: [f64; N]) -> Floats<S> {
        let mut sum = self.0[0][chunk].load(simd) * weights[0];
        for which in 1..N {
            if weights[which] != 0.0 {
                sum += self.0[which][chunk].load(simd) * weights[which];
            }
        }
        sum
    }
}

impl DormandPrince {
    /// `can_empty` marks the states whose outflows do not fall with them.
    pub fn compile<'g>(
        parts: &mut Parts<'_, 'g>,
        amounts: Vec<Expr<'g>>,
        can_empty: &[bool],
        (rtol, atol): (f64, f64),
        tracked: &[usize],
    ) -> Self {
        let (switchboard, amounts) = Switchboard::compile(parts, amounts, rtol);
        let slopes: &[Expr<'g>] = &(0..parts.network.variables())
            .map(|variable| parts.graph.linear(parts.network.change(variable, &amounts)))
            .collect::<Vec<_>>();
        let least = least_followed(parts, (&amounts, can_empty), parts.moment);
        let roots = [&parts.rates[..], slopes, &least].concat();
        let read: FxHashSet<Leaf> =
            parts.graph.reachable(&roots).into_iter().filter_map(Expr::leaf).collect();
        let states = parts.network.states;
        let (flows, compiler) = (parts.rates.len(), &mut *parts.compiler);
        let (program, slopes_count) = (compiler.program(&roots), slopes.len());
        let stages: [Program; 6] = std::array::from_fn(|_| {
            let varying =
                program.results[flows..].iter().zip(slopes).filter(|(_, slope)| slope.varies());
            let moved: FxHashMap<Row, Row> =
                varying.map(|(&row, _)| (row, compiler.reserve(1))).collect();
            program.relocated(|row| moved.get(&row).copied().unwrap_or(row))
        });
        let variables = (0..slopes.len()).map(|index| {
            let mut slopes = [compiler.reserve(1); 7];
            slopes[1..]
                .copy_from_slice(&stages.each_ref().map(|stage| stage.results[flows + index]));
            // What is overdrawn from a source arrives elsewhere, so keep it far below the tolerance.
            let (strictness, slack) =
                if can_empty.get(index) == Some(&true) { (1e3, atol) } else { (1.0, 0.0) };
            let is_read = read.contains(&Leaf::State(index));
            let matters = is_read || tracked.binary_search(&index).is_ok();
            Variable {
                value: compiler.reserve(1),
                proposed: compiler.reserve(1),
                slopes,
                is_read,
                strictness,
                slack,
                trough: matters.then(|| Trough {
                    floor: compiler.reserve(1),
                    least: program.results[flows + slopes_count + index],
                }),
            }
        });
        Self {
            variables: variables.collect(),
            states,
            switchboard,
            stages,
            reads_time: read.contains(&Leaf::Time),
            rtol,
            atol: compiler.reserve(1),
            trough_rtol: compiler.reserve(1),
            curves: compiler.reserve(5 * tracked.len()),
            next_size: compiler.reserve(1),
            size: compiler.reserve(1),
            from: compiler.reserve(1),
            next_stop: compiler.reserve(1),
            tallies: [(); 4].map(|()| compiler.reserve(1)),
        }
    }

    /// Tries a step in each moving lane, and keeps it where its error is small enough.
    #[inline(always)]
    pub fn step<S: Simd>(&self, simd: S, block: &Block<'_>) -> Verdict {
        let (view, rows) = (block.view(), &block.dynamics.rows);
        for (chunk, size) in view.row(self.size).iter().enumerate() {
            let now = view.chunk(rows.clock, chunk).load(simd);
            let left = view.chunk(rows.target, chunk).load(simd) - now;
            let wish = view.chunk(self.next_size, chunk).load(simd);
            size.store((wish * STRETCH).simd_ge(left).select(left, wish));
            view.chunk(self.from, chunk).store(now);
        }
        self.stage(simd, block, A2);
        self.stage(simd, block, A3);
        self.stage(simd, block, A4);
        self.stage(simd, block, A5);
        self.stage(simd, block, A6);
        self.stage(simd, block, A7);
        self.measure_errors(simd, view, rows.variables);
        let mut verdict = self.judge(simd, block);
        if let Some(switchboard) = &self.switchboard {
            self.stop_at_thresholds(switchboard, block, &mut verdict);
        }
        self.fit_curves(simd, view, &block.dynamics.tracked);
        self.keep(simd, view, verdict.accepted);
        verdict
    }

    /// Computes the next slopes from the first `N`.
    #[inline(always)]
    fn stage<S: Simd, const N: usize>(&self, simd: S, block: &Block<'_>, weights: [f64; N]) {
        let (view, dynamics, is_last) = (block.view(), block.dynamics, N == A7.len());
        let sizes = view.row(self.size);
        for (index, variable) in self.variables.iter().enumerate() {
            if !(variable.is_read || is_last) {
                continue;
            }
            let (slopes, values) = (Slopes::of(view, variable), view.row(variable.value));
            let (states, proposed) =
                (view.row(dynamics.rows.variables.after(index)), view.row(variable.proposed));
            for chunk in 0..view.chunks() {
                let change = slopes.blend(simd, chunk, weights) * sizes[chunk].load(simd);
                let value = values[chunk].load(simd) + change;
                if is_last {
                    proposed[chunk].store(value);
                }
                if index < self.states {
                    states[chunk].store(from_bits(
                        bits(value) & !value.simd_lt(0.0).to_vector().cast_unsigned(),
                    ));
                }
            }
        }
        let (times, from, targets) =
            (view.row(dynamics.rows.time), view.row(self.from), view.row(dynamics.rows.target));
        for chunk in 0..if self.reads_time { view.chunks() } else { 0 } {
            // A rate may be undefined just past the switch that ends its piece.
            let latest = targets[chunk].load(simd) - dynamics.stops.blur;
            let time = from[chunk].load(simd) + sizes[chunk].load(simd) * NODES[N - 1];
            times[chunk].store(time.min(latest));
        }
        self.switchboard.iter().for_each(|it| it.slide(&block.machine, view, it.precision()));
        block.machine.run(&self.stages[N - 1], view);
    }

    /// Takes back the accepted steps that went past a threshold.
    #[inline(never)]
    fn stop_at_thresholds(&self, board: &Switchboard, block: &Block<'_>, verdict: &mut Verdict) {
        let (view, dynamics) = (block.view(), block.dynamics);
        board.look(&block.machine, view);
        for lane in verdict.accepted.iter() {
            let sizes = (view.get(self.size, lane), dynamics.stops.least_step());
            let mut next_size = view.get(self.next_size, lane);
            match board.review((view, lane), sizes, &mut next_size) {
                Finding::Clear => {}
                Finding::Switched => verdict.switched.insert(lane),
                Finding::Overshot(size) => {
                    let from = view.get(self.from, lane);
                    next_size = short_of(size, view.get(dynamics.rows.target, lane) - from);
                    view.set(dynamics.rows.clock, lane, from);
                    verdict.accepted.remove(lane);
                    verdict.arrived.remove(lane);
                }
            }
            view.set(self.next_size, lane, next_size);
        }
    }

    #[inline(always)]
    fn measure_errors<S: Simd>(&self, simd: S, view: View<'_>, first_variable: Row) {
        let ([errors, overdrafts, drifts, sums], atols) = (self.tallies, view.row(self.atol));
        self.tallies.iter().for_each(|&row| view.fill(row, 0.0));
        let (errors, overdrafts) = (view.row(errors), view.row(overdrafts));
        let (drifts, sums) = (view.row(drifts), view.row(sums));
        let (from, sizes) = (view.row(self.from), view.row(self.size));
        let next_stops = view.row(self.next_stop);
        for (index, variable) in self.variables.iter().enumerate() {
            let (slopes, is_counter) = (Slopes::of(view, variable), index >= self.states);
            let (values, proposals) = (view.row(variable.value), view.row(variable.proposed));
            let unrecorded = view.row(first_variable.after(index));
            let rtol = if is_counter { LOOSENESS * self.rtol } else { self.rtol };
            for chunk in 0..view.chunks() {
                let (mut value, proposed) = (values[chunk].load(simd), proposals[chunk].load(simd));
                if is_counter {
                    // The error of a step that passes a stop may fall in a much smaller count.
                    let end = from[chunk].load(simd) + sizes[chunk].load(simd);
                    let passes = next_stops[chunk].load(simd).simd_lt(end);
                    value = passes.select(value, unrecorded[chunk].load(simd)) + proposed.abs();
                }
                let (atol, size) = (atols[chunk].load(simd), value.max(proposed).abs());
                let error = slopes.blend(simd, chunk, ERROR).abs();
                let share = error / (size * rtol + (atol + variable.slack));
                errors[chunk].store(errors[chunk].load(simd).max(share));
                let overdraft = (value.min(0.0) - proposed) * variable.strictness;
                overdrafts[chunk].store(overdrafts[chunk].load(simd).max(overdraft));
                // Instruction sets differ on whether `max` keeps a NaN. A sum always does.
                sums[chunk].store(sums[chunk].load(simd) + proposed + share);
                let is_low = (value * (LOOSENESS * self.rtol)).simd_lt(atol);
                if let Some(trough) = variable.trough.filter(|_| is_low.any_true()) {
                    let first = slopes.0[0][chunk].load(simd);
                    let trend =
                        if is_counter { slopes.0[6][chunk].load(simd) - first } else { first };
                    let scale = trough.scale((view, chunk), value, trend, atol);
                    let drift = is_low.select(error / scale.max(proposed), splat(simd, 0.0));
                    drifts[chunk].store(drifts[chunk].load(simd).max(drift));
                }
            }
        }
    }

    /// Accepts or rejects each lane's step, moves its clock, and sizes its next step.
    #[inline(always)]
    fn judge<S: Simd>(&self, simd: S, block: &Block<'_>) -> Verdict {
        let (view, dynamics) = (block.view(), block.dynamics);
        let (rows, least_size) = (&dynamics.rows, dynamics.stops.least_step());
        let [errors, overdrafts, drifts, sums] = self.tallies;
        let mut verdict = Verdict::default();
        for chunk in 0..view.chunks() {
            let size = view.chunk(self.size, chunk).load(simd);
            let error = view.chunk(errors, chunk).load(simd) * size;
            let is_least = size.simd_le(least_size);
            let overdraft =
                view.chunk(overdrafts, chunk).load(simd) / view.chunk(self.atol, chunk).load(simd);
            let drift = view.chunk(drifts, chunk).load(simd) * size
                / view.chunk(self.trough_rtol, chunk).load(simd);
            let error = is_least.select(error, error.max(overdraft).max(drift));
            let is_finite = view.chunk(sums, chunk).load(simd).is_finite();
            let error = is_finite.select(error, splat(simd, f64::MAX));
            let active = (block.moving - block.apart).mask(simd, chunk);
            let accepted = error.simd_le(1.0) & active;
            // The fourth root is much cheaper than the fifth, and steers as well.
            let factor = clamp(0.9 / error.sqrt().sqrt(), 0.2, 10.0);
            let next_size = view.chunk(self.next_size, chunk);
            next_size.store(active.select((size * factor).max(least_size), next_size.load(simd)));

            let now = view.chunk(self.from, chunk).load(simd);
            let target = view.chunk(rows.target, chunk).load(simd);
            let arrives = size.simd_eq(target - now);
            let next = accepted.select(arrives.select(target, now + size), now);
            view.chunk(rows.clock, chunk).store(next);
            verdict.accepted |= LaneSet::of(accepted, chunk);
            verdict.arrived |= LaneSet::of(accepted & arrives, chunk);
            verdict.stuck |= LaneSet::of(active & is_least & !accepted, chunk);
        }
        verdict
    }

    #[inline(always)]
    fn fit_curves<S: Simd>(&self, simd: S, view: View<'_>, tracked: &[usize]) {
        let sizes = view.row(self.size);
        for (place, &index) in tracked.iter().enumerate() {
            let variable = &self.variables[index];
            let slopes = Slopes::of(view, variable);
            let (values, proposals) = (view.row(variable.value), view.row(variable.proposed));
            for chunk in 0..view.chunks() {
                let (size, start) = (sizes[chunk].load(simd), values[chunk].load(simd));
                let change = proposals[chunk].load(simd) - start;
                let bend = size * slopes.0[0][chunk].load(simd) - change;
                let twist = change - size * slopes.0[6][chunk].load(simd) - bend;
                let terms = [start, change, bend, twist, size * slopes.blend(simd, chunk, DENSE)];
                for term in 0..terms.len() {
                    view.chunk(self.curves.after(5 * place + term), chunk).store(terms[term]);
                }
            }
        }
    }

    #[inline(always)]
    fn keep<S: Simd>(&self, simd: S, view: View<'_>, accepted: LaneSet) {
        let masks = view.row(self.tallies[0]);
        for (chunk, mask) in masks.iter().enumerate() {
            mask.store(accepted.mask(simd, chunk).select(splat(simd, 1.0), splat(simd, 0.0)));
        }
        for (index, variable) in self.variables.iter().enumerate() {
            let (values, proposals) = (view.row(variable.value), view.row(variable.proposed));
            let (first, last) = (view.row(variable.slopes[0]), view.row(variable.slopes[6]));
            for chunk in 0..view.chunks() {
                let accepted = masks[chunk].load(simd).simd_gt(0.0);
                if index < self.states {
                    let value = values[chunk].load(simd);
                    values[chunk].store(accepted.select(proposals[chunk].load(simd), value));
                }
                first[chunk]
                    .store(accepted.select(last[chunk].load(simd), first[chunk].load(simd)));
            }
        }
    }
}
