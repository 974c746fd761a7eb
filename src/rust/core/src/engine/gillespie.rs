//! Gillespie's direct method across lanes. Rates that move with time are thinned: candidates come
//! at a rate that bounds the true one over a stretch, and each is kept with the ratio of the two.

use fearless_simd::prelude::*;

use super::Block;
use super::dynamics::Rows;
use super::jump_limits::{self, Progress};
use super::method::{Method, Parts, check_rates, is_usable};
use crate::Result;
use crate::lanes::math::{ln_of_split, splat, split_for_ln};
use crate::lanes::random::ChunkGenerator;
use crate::lanes::{LaneSet, Program, Row, View, dispatch, has_wide_registers, in_parts};
use crate::model::{Expr, Leaf, Uses, ranges};
use crate::workers::Workers;

/// Keeps waiting times from being subnormal, which some processors handle slowly.
const MAX_TOTAL: f64 = 1e280;

/// Upper bounds on the rates between `Leaf::Earliest` and `Leaf::Latest`, if any moves with time.
pub fn rate_bounds<'g>(parts: &Parts<'_, 'g>) -> Option<Vec<Expr<'g>>> {
    parts.rates.iter().any(|rate| rate.uses().any(Uses::TIME)).then(|| {
        ranges(parts.graph, &parts.rates).into_iter().map(|range| range.high.max(0.0)).collect()
    })
}

struct Thinning {
    bound: Program,
    earliest: Row,
    latest: Row,
    /// How far ahead to bound. It halves on a rejection, and doubles when nothing happens.
    reach: Row,
    horizon: Row,
}

struct Rate {
    factors: [Row; 2],
    third: Option<Row>,
    /// The sources that make it zero when they are empty, if its factors may not.
    sources: Vec<Row>,
}

pub struct Gillespie {
    /// Gives the factors of the rates. Most are coefficients and states, and cost nothing.
    program: Program,
    rates: Vec<Rate>,
    thinning: Option<Thinning>,
    /// Each variable that flows change, with the number of each such flow and its change.
    changes: Vec<(Row, Vec<(f64, f64)>)>,
    /// The first of the running sums of the rates.
    sums: Row,
    /// The rate at which events, or candidates, come.
    total: Row,
    /// Where among the running sums a lane's event falls; infinite if it has none.
    level: Row,
    earlier_total: Row,
}

impl Gillespie {
    pub fn compile(parts: &mut Parts<'_, '_>) -> Self {
        let thinning = rate_bounds(parts).map(|bounds| Thinning {
            bound: parts.compiler.program(&[parts.graph.sum(bounds)]),
            earliest: parts.compiler.row_of(Leaf::Earliest),
            latest: parts.compiler.row_of(Leaf::Latest),
            reach: parts.compiler.reserve(1),
            horizon: parts.compiler.reserve(1),
        });
        let split = parts.rates.iter().map(|rate| rate.without_sources());
        let split: Vec<_> = split.map(|(rate, sources)| [rate.factors(), sources]).collect();
        let program = parts.compiler.program_in_place(&split.concat().concat());
        let mut rows = program.results.iter().copied();
        let rates = split.iter().map(|exprs| {
            let [own, sources]: [Vec<Row>; 2] =
                exprs.each_ref().map(|exprs| rows.by_ref().take(exprs.len()).collect());
            Rate { factors: [own[0], own[1]], third: own.get(2).copied(), sources }
        });
        let rates = rates.collect();
        let first = parts.compiler.row_of(Leaf::State(0));
        let changes = parts.network.changed_by.iter().enumerate().filter(|it| !it.1.is_empty());
        let changes = changes.map(|(variable, flows)| {
            (first.after(variable), flows.iter().map(|&(flow, by)| (flow as f64, by)).collect())
        });
        // Without flows, the total is a row that stays zero.
        let last = parts.rates.len().saturating_sub(1);
        let sums = parts.compiler.reserve(last + 1);
        Self {
            rates,
            program,
            changes: changes.collect(),
            sums,
            total: thinning.as_ref().map_or(sums.after(last), |it| it.bound.results[0]),
            level: parts.compiler.reserve(1),
            earlier_total: parts.compiler.reserve(1),
            thinning,
        }
    }

    /// Writes the running sums of the rates. Returns the lanes in which a rate may be unusable.
    #[inline(always)]
    fn add_rates<S: Simd, const N: usize>(&self, simd: S, view: View<'_>, first: usize) -> LaneSet {
        let (mut sums, mut least) = ([splat(simd, 0.0); N], [splat(simd, 0.0); N]);
        for (flow, &Rate { factors: [a, b], third, ref sources }) in self.rates.iter().enumerate() {
            let (mut rates, b) = (view.load::<S, N>(simd, a), view.row(b));
            for chunk in 0..N {
                rates[chunk] *= b[chunk].load(simd);
            }
            if let Some(third) = third {
                let third = view.row(third);
                for chunk in 0..N {
                    rates[chunk] *= third[chunk].load(simd);
                }
            }
            for &source in sources {
                let source = view.row(source);
                for chunk in 0..N {
                    let is_empty = source[chunk].load(simd).simd_eq(0.0);
                    rates[chunk] = is_empty.select(splat(simd, 0.0), rates[chunk]);
                }
            }
            for chunk in 0..N {
                least[chunk] = least[chunk].min(rates[chunk]);
                sums[chunk] += rates[chunk];
            }
            view.store(self.sums.after(flow), sums);
        }
        // Instruction sets differ on whether `min` keeps a NaN. A sum always does.
        let (mut lowest, mut total) = (least[0], sums[0]);
        for chunk in 1..N {
            (lowest, total) = (lowest.min(least[chunk]), total + sums[chunk]);
        }
        let mut suspect = LaneSet::default();
        if !is_usable(lowest + total * 0.0).all_true() {
            for chunk in 0..N {
                suspect |= LaneSet::of(!is_usable(least[chunk] + sums[chunk] * 0.0), first + chunk);
            }
        }
        suspect
    }

    /// Moves each clock to its next event, or to `horizon`. Returns the lanes at their target.
    #[inline(always)]
    fn wait<S: Simd, const N: usize>(
        &self,
        simd: S,
        (view, first): (View<'_>, usize),
        rows: &Rows,
        horizon: Row,
    ) -> LaneSet {
        // Short loops let the processor overlap the chunks.
        let (totals, levels) = (view.row(self.total), view.row(self.level));
        let (mut splits, mut shares) = ([[splat(simd, 0.0); 3]; N], [splat(simd, 0.0); N]);
        for chunk in 0..N {
            let mut generator = ChunkGenerator::load(simd, view, chunk);
            splits[chunk] = split_for_ln(generator.uniform());
            shares[chunk] = generator.uniform();
            generator.store();
        }
        let mut waits = [splat(simd, 0.0); N];
        for chunk in 0..N {
            // This `min` takes NaN to the limit on every instruction set.
            let total = totals[chunk].load(simd).abs().min_precise(MAX_TOTAL);
            shares[chunk] *= total;
            waits[chunk] = (-1.0 / total) * ln_of_split(splits[chunk]);
        }
        let (clocks, horizons) = (view.row(rows.clock), view.row(horizon));
        let (targets, mut arrived) = (view.row(rows.target), LaneSet::default());
        for chunk in 0..N {
            // Waiting times are memoryless, so a lane that would pass its horizon can stop there
            // and draw afresh.
            let horizon = horizons[chunk].load(simd);
            let candidate = clocks[chunk].load(simd) + waits[chunk];
            let fires = candidate.simd_lt(horizon);
            levels[chunk].store(fires.select(shares[chunk], splat(simd, f64::INFINITY)));
            let next = fires.select(candidate, horizon);
            clocks[chunk].store(next);
            arrived |= LaneSet::of(next.simd_eq(targets[chunk].load(simd)), first + chunk);
        }
        arrived
    }

    /// Fires the flow after the last whose running sum is at most the level, so never one whose
    /// rate is zero.
    #[inline(always)]
    fn fire<S: Simd, const N: usize>(&self, simd: S, view: View<'_>) {
        let levels = view.load::<S, N>(simd, self.level);
        let (mut fired, mut next) = ([splat(simd, 0.0); N], splat(simd, 0.0));
        for flow in 0..self.rates.len() {
            let sums = view.row(self.sums.after(flow));
            next += 1.0;
            for chunk in 0..N {
                let is_passed = sums[chunk].load(simd).simd_le(levels[chunk]);
                fired[chunk] = is_passed.select(next, fired[chunk]);
            }
        }
        for (variable, flows) in &self.changes {
            let mut values = view.load::<S, N>(simd, *variable);
            for &(flow, by) in flows {
                for chunk in 0..N {
                    let value = values[chunk];
                    values[chunk] = fired[chunk].simd_eq(flow).select(value + by, value);
                }
            }
            view.store(*variable, values);
        }
    }

    /// Computes the rates at `time`, and fails the lanes that cannot use them.
    fn survey(&self, block: &mut Block<'_>, time: Row) {
        block.machine.run(&self.program, block.view());
        let suspect = dispatch!(block.machine.level, simd => {
            let mut suspect = LaneSet::default();
            in_parts!(block.view(), has_wide_registers(simd), |part, first, N| {
                suspect |= self.add_rates::<_, N>(simd, part, first)
            });
            suspect
        });
        for lane in (suspect & block.moving).iter() {
            let view = block.machine.view();
            let value = |&row: &Row| view.get(row, lane);
            let rates = self.rates.iter().map(|rate| {
                match rate.sources.iter().any(|it| value(it) == 0.0) {
                    true => 0.0,
                    false => rate.factors.iter().chain(&rate.third).map(value).product(),
                }
            });
            if let Err(failure) = check_rates(rates, view.get(time, lane)) {
                block.fail(lane, failure);
            }
        }
    }

    fn wait_until(&self, block: &Block<'_>, horizon: Row) -> LaneSet {
        dispatch!(block.machine.level, simd => {
            let mut arrived = LaneSet::default();
            in_parts!(block.view(), false, |part, first, N| {
                arrived |= self.wait::<_, N>(simd, (part, first), &block.dynamics.rows, horizon)
            });
            arrived
        })
    }

    fn fire_events(&self, block: &Block<'_>) {
        dispatch!(block.machine.level, simd => {
            in_parts!(block.view(), has_wide_registers(simd), |part, _, N| self.fire::<_, N>(simd, part))
        });
    }
}

impl Thinning {
    #[inline(always)]
    fn look_ahead<S: Simd>(&self, simd: S, block: &Block<'_>) {
        let (view, rows, blur) = (block.view(), &block.dynamics.rows, block.dynamics.stops.blur);
        for (chunk, clock) in view.row(rows.clock).iter().enumerate() {
            let (now, target) = (clock.load(simd), view.chunk(rows.target, chunk).load(simd));
            let horizon = (now + view.chunk(self.reach, chunk).load(simd).max(blur)).min(target);
            view.chunk(self.horizon, chunk).store(horizon);
            view.chunk(self.earliest, chunk).store(now);
            // A rate may be undefined just past the switch that ends its piece.
            view.chunk(self.latest, chunk).store(horizon.min(target - blur).max(now));
        }
    }

    /// Rates are read at each candidate, or else halfway through the stretch.
    #[inline(always)]
    fn choose_times<S: Simd>(&self, simd: S, block: &Block<'_>) {
        let (view, rows) = (block.view(), &block.dynamics.rows);
        for (chunk, time) in view.row(rows.time).iter().enumerate() {
            let now = view.chunk(rows.clock, chunk).load(simd);
            let horizon = view.chunk(self.horizon, chunk).load(simd);
            let middle = (view.chunk(self.earliest, chunk).load(simd) + horizon) * 0.5;
            time.store(now.simd_lt(horizon).select(now, middle));
        }
    }

    #[inline(always)]
    fn adapt<S: Simd>(&self, simd: S, block: &Block<'_>, level: Row, true_total: Row) {
        let view = block.view();
        for (chunk, reach) in view.row(self.reach).iter().enumerate() {
            let horizon = view.chunk(self.horizon, chunk).load(simd);
            let stretch = horizon - view.chunk(self.earliest, chunk).load(simd);
            let rejected = view.chunk(block.dynamics.rows.clock, chunk).load(simd).simd_lt(horizon);
            let adapted = rejected.select(stretch * 0.5, reach.load(simd).max(stretch * 2.0));
            let level = view.chunk(level, chunk).load(simd);
            let is_idle = level.simd_ge(view.chunk(true_total, chunk).load(simd));
            reach.store(is_idle.select(adapted, reach.load(simd)));
        }
    }
}

impl Method for Gillespie {
    fn step(&self, block: &mut Block<'_>, _: &Workers) -> Result<LaneSet> {
        let (level, rows) = (block.machine.level, &block.dynamics.rows);
        let arrived;
        if let Some(thinning) = &self.thinning {
            dispatch!(level, simd => thinning.look_ahead(simd, block));
            block.machine.run(&thinning.bound, block.view());
            arrived = self.wait_until(block, thinning.horizon);
            dispatch!(level, simd => thinning.choose_times(simd, block));
            self.survey(block, rows.time);
            let true_total = self.sums.after(self.rates.len() - 1);
            dispatch!(level, simd => thinning.adapt(simd, block, self.level, true_total));
        } else {
            self.survey(block, rows.clock);
            arrived = self.wait_until(block, rows.target);
        }
        if block.dynamics.passes_stops {
            let view = block.machine.view();
            for lane in block.moving.iter() {
                let (trace, value) = (&mut block.lanes[lane].trace, |row| view.get(row, lane));
                block.dynamics.record_passed(trace, value(rows.clock), value);
            }
        }
        self.fire_events(block);
        Ok(arrived)
    }

    fn restart(&self, block: &mut Block<'_>, lanes: LaneSet) {
        if let Some(thinning) = &self.thinning {
            lanes.iter().for_each(|lane| block.view().set(thinning.reach, lane, f64::INFINITY));
        }
    }

    fn review(&self, block: &mut Block<'_>, lane: usize, steps: u64) -> u64 {
        let (view, dynamics) = (block.machine.view(), block.dynamics);
        let total_rate = view.get(self.total, lane);
        let progress = Progress {
            events: steps,
            time: block.clock(lane),
            end: dynamics.stops.end(),
            total_rate,
            earlier_rate: view.cell(self.earlier_total, lane).replace(total_rate),
        };
        let outcome = jump_limits::review(progress, block.variables(lane).take(dynamics.states));
        outcome.inspect_err(|&failure| block.fail(lane, failure)).unwrap_or(steps)
    }
}
