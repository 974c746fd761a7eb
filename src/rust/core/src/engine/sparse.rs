//! Gillespie's method for large sparse networks. An event recomputes only what it changed, and the
//! next is found down a tree of sums, so its cost hardly grows with the flows. Each event waits on
//! the one before, so a few runs take turns, and the processor overlaps them.

use fearless_simd::Simd;
use rand_distr::{Distribution, Exp1};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gillespie::rate_bounds;
use super::jump_limits::{self, Progress};
use super::method::{Method, Parts, Stop, check_rate};
use super::sum_tree::SumTree;
use super::{Block, Dynamics, Trace};
use crate::Result;
use crate::lanes::random::LaneGenerator;
use crate::lanes::{Instruction, LaneSet, Program, Row, View, dispatch};
use crate::model::{Expr, Leaf};
use crate::workers::Workers;

/// What an event costs here before any update, and each operation of the update, in units of an
/// operation in one lane of a block.
const EVENT_COST: usize = 250;
const OPERATION_COST: usize = 8;
/// Bounds the memory of the lists of what each flow changes.
const MAX_UPDATES: usize = 1 << 24;
const RUNS_IN_TURN: usize = 4;
const EVENTS_BETWEEN_CHECKS: u64 = 1 << 14;

type Outcome<T> = std::result::Result<T, Stop>;

/// What follows from one flow's firing.
struct Effect {
    changes: Vec<(Row, f64)>,
    /// The instructions to run again, the flows whose rates they change, and the sums over those.
    instructions: Vec<u32>,
    flows: Vec<(u32, [Row; 2])>,
    groups: Vec<u32>,
}

pub struct SparseGillespie {
    /// Gives two factors of each flow's rate or, if rates move with time, of its bound.
    program: Program,
    effects: Vec<Effect>,
    /// Each flow's true rate, when the program gives bounds.
    true_rates: Vec<Program>,
    earliest: Row,
    latest: Row,
    /// A run's count of events, its count at the next review, and its total rate at the last.
    tally: [Row; 3],
}

/// For each flow, the places in `order` of what it changes; `None` past `budget` operations.
fn downstream<'g>(
    parts: &Parts<'_, 'g>,
    (order, factors): (&[Expr<'g>], &[Expr<'g>]),
    budget: usize,
) -> Option<Vec<Vec<u32>>> {
    let mut readers: FxHashMap<Expr<'g>, Vec<u32>> = FxHashMap::default();
    for (expr, place) in order.iter().zip(0..) {
        expr.operands().for_each(|part| readers.entry(part).or_default().push(place));
    }
    let mut flows_of: FxHashMap<Expr<'g>, usize> = FxHashMap::default();
    factors.iter().for_each(|&factor| *flows_of.entry(factor).or_default() += 1);
    let mut spent = 0;
    let lists = parts.network.changes.iter().map(|changes| {
        let mut stack: Vec<_> = changes.iter().map(|change| parts.variable(change.0)).collect();
        let mut seen = FxHashSet::default();
        while let Some(expr) = stack.pop() {
            spent += 2 * flows_of.get(&expr).unwrap_or(&0);
            for &place in readers.get(&expr).into_iter().flatten() {
                if seen.insert(place) {
                    stack.push(order[place as usize]);
                    spent += order[place as usize].operands().len();
                }
            }
        }
        let mut list: Vec<u32> = seen.into_iter().collect();
        list.sort_unstable();
        (spent <= budget).then_some(list)
    });
    lists.collect()
}

impl SparseGillespie {
    /// The choice rests on the model alone, so that a run is the same in a batch of any size.
    pub fn compile_if_quicker<'g>(parts: &mut Parts<'_, 'g>) -> Option<Self> {
        let (flows, bounds) = (parts.rates.len(), rate_bounds(parts));
        let rates = bounds.as_ref().unwrap_or(&parts.rates);
        let roots = &rates.iter().flat_map(|rate| rate.two_factors()).collect::<Vec<_>>();
        let is_computed = |expr: &Expr<'g>| expr.varies() && expr.operands().len() > 0;
        let order: Vec<_> = parts.graph.reachable(roots).into_iter().filter(is_computed).collect();
        let in_lanes = 5 * flows + order.iter().map(|expr| expr.operands().len()).sum::<usize>();
        let budget = in_lanes.checked_sub(EVENT_COST)? / OPERATION_COST;
        let lists = downstream(parts, (&order, roots), (budget * flows).min(MAX_UPDATES))?;

        let program = parts.compiler.program_in_place(roots);
        let mut flows_at: FxHashMap<Row, Vec<(u32, [Row; 2])>> = FxHashMap::default();
        for (&factors, flow) in program.results.as_chunks().0.iter().zip(0..) {
            factors.iter().for_each(|&row| flows_at.entry(row).or_default().push((flow, factors)));
        }
        let first = parts.compiler.row_of(Leaf::State(0));
        let effects =
            lists.into_iter().zip(&parts.network.changes).map(|(instructions, changes)| {
                let changes: Vec<_> =
                    changes.iter().map(|&(variable, by)| (first.after(variable), by)).collect();
                let results =
                    instructions.iter().map(|&at| program.instructions[at as usize].result());
                let rows = results.chain(changes.iter().map(|change| change.0));
                let mut changed: Vec<_> =
                    rows.filter_map(|row| flows_at.get(&row)).flatten().copied().collect();
                changed.sort_unstable_by_key(|flow| flow.0);
                changed.dedup();
                let groups =
                    SumTree::groups_above(flows, changed.iter().map(|flow| flow.0 as usize));
                Effect { changes, instructions, flows: changed, groups }
            });
        let thinned = bounds.iter().flat_map(|_| &parts.rates);
        Some(Self {
            effects: effects.collect(),
            true_rates: thinned.map(|&rate| parts.compiler.program(&[rate])).collect(),
            program,
            earliest: parts.compiler.row_of(Leaf::Earliest),
            latest: parts.compiler.row_of(Leaf::Latest),
            tally: [(); 3].map(|()| parts.compiler.reserve(1)),
        })
    }
}

/// One lane's copy of the registers, on its way to its target.
struct Run<'a> {
    method: &'a SparseGillespie,
    dynamics: &'a Dynamics,
    lane: usize,
    trace: &'a mut Trace,
    values: Vec<f64>,
    tree: SumTree,
    generator: LaneGenerator<'a>,
    now: f64,
    /// The end of the stretch that the tree holds for, and the length of the next.
    horizon: f64,
    reach: f64,
    /// The flow that is to fire now, and how far into its rate the draw fell.
    chosen: Option<(usize, f64)>,
    events: u64,
    review_at: u64,
    /// Rejected candidates, less those kept.
    wasted: usize,
    /// Set when the run has arrived or failed.
    outcome: Option<Outcome<()>>,
}

impl<'a> Run<'a> {
    fn new(
        method: &'a SparseGillespie,
        dynamics: &'a Dynamics,
        view: View<'a>,
        (lane, trace): (usize, &'a mut Trace),
    ) -> Self {
        let (now, events) = (view.get(dynamics.rows.clock, lane), view.get(method.tally[0], lane));
        Self {
            method,
            dynamics,
            lane,
            trace,
            values: (0..dynamics.layout.rows as u32).map(|row| view.get(Row(row), lane)).collect(),
            tree: SumTree::new(method.effects.len()),
            generator: LaneGenerator::load(view, lane),
            now,
            horizon: now,
            reach: f64::INFINITY,
            chosen: None,
            events: events as u64,
            review_at: 0,
            wasted: 0,
            outcome: None,
        }
    }

    /// Puts the run back in its lane.
    fn finish(mut self, view: View<'_>) -> (usize, Outcome<()>) {
        let (rows, tally) = (&self.dynamics.rows, self.method.tally);
        (*self.value(rows.clock), *self.value(tally[0])) = (self.now, self.events as f64);
        let variables = (0..self.dynamics.variables).map(|index| rows.variables.after(index));
        for row in variables.chain(tally).chain([rows.clock]) {
            view.set(row, self.lane, *self.value(row));
        }
        (self.lane, self.outcome.unwrap_or(Ok(())))
    }

    #[inline(always)]
    fn value(&mut self, row: Row) -> &mut f64 {
        &mut self.values[row.0 as usize]
    }

    fn compute(&mut self, instructions: &[Instruction]) {
        instructions
            .iter()
            .for_each(|next| next.run_alone(&mut self.values, &self.dynamics.layout));
    }

    fn is_thinned(&self) -> bool {
        !self.method.true_rates.is_empty()
    }

    fn true_rate(&mut self, flow: usize, time: f64) -> Outcome<f64> {
        let program = &self.method.true_rates[flow];
        *self.value(self.dynamics.rows.time) = time;
        self.compute(&program.instructions);
        let rate = *self.value(program.results[0]);
        check_rate(flow, rate, time)?;
        Ok(rate)
    }

    #[inline(always)]
    fn enter_rate(&mut self, flow: usize, [a, b]: [Row; 2]) -> Outcome<()> {
        let rate = *self.value(a) * *self.value(b);
        self.tree.set(flow, rate);
        if !self.is_thinned() {
            check_rate(flow, rate, self.now)?;
        }
        Ok(())
    }

    /// Computes every rate, or every bound over the next stretch, unless the run has arrived.
    #[inline(never)]
    fn survey(&mut self) -> Outcome<()> {
        let (method, blur, now) = (self.method, self.dynamics.stops.blur, self.now);
        let target = *self.value(self.dynamics.rows.target);
        if now >= target {
            self.outcome = Some(Ok(()));
            return Ok(());
        }
        self.horizon = (now + self.reach.max(blur)).min(target);
        (self.reach, self.wasted) = (0.5 * (self.horizon - now), 0);
        let latest = self.horizon.min(target - blur).max(now);
        (*self.value(method.earliest), *self.value(method.latest)) = (now, latest);
        self.compute(&method.program.instructions);
        for (flow, &factors) in method.program.results.as_chunks().0.iter().enumerate() {
            self.enter_rate(flow, factors)?;
            if self.is_thinned() {
                self.true_rate(flow, 0.5 * (now + latest))?;
            }
        }
        self.tree.refresh_all();
        Ok(())
    }

    /// Moves the clock to the next candidate, and picks its flow.
    #[inline(always)]
    fn choose<S: Simd>(&mut self, simd: S, workers: &Workers) -> Outcome<()> {
        self.chosen = None;
        // A tighter bound costs a pass over the flows, so seek one after that many wasted tries.
        if self.now >= self.horizon || self.wasted >= self.method.effects.len() {
            return self.survey();
        }
        if self.events >= self.review_at {
            self.review(workers)?;
        }
        self.events += 1;
        let total = self.tree.total().abs().min(f64::MAX);
        self.now += Distribution::<f64>::sample(&Exp1, &mut self.generator) / total;
        if self.now < self.horizon {
            self.chosen = self.tree.find(simd, self.generator.uniform() * total);
            self.wasted += 1;
        } else {
            (self.now, self.reach) = (self.horizon, 4.0 * self.reach);
        }
        if self.dynamics.passes_stops {
            self.dynamics.record_passed(self.trace, self.now, |row| self.values[row.0 as usize]);
        }
        Ok(())
    }

    /// Fires the chosen flow, unless thinning rejects it.
    #[inline(always)]
    fn fire(&mut self) -> Outcome<()> {
        let Some((flow, level)) = self.chosen else { return Ok(()) };
        if self.is_thinned() && level >= self.true_rate(flow, self.now)? {
            return Ok(());
        }
        self.wasted = self.wasted.saturating_sub(2);
        let (effect, instructions) =
            (&self.method.effects[flow], &self.method.program.instructions);
        let (values, layout) = (&mut self.values[..], &self.dynamics.layout);
        effect.changes.iter().for_each(|&(row, by)| values[row.0 as usize] += by);
        for &place in &effect.instructions {
            instructions[place as usize].run_alone(values, layout);
        }
        for &(flow, factors) in &effect.flows {
            self.enter_rate(flow as usize, factors)?;
        }
        effect.groups.iter().for_each(|&group| self.tree.refresh(group as usize));
        Ok(())
    }

    #[cold]
    fn review(&mut self, workers: &Workers) -> Outcome<()> {
        workers.check()?;
        let ([_, due, earlier], events, time) = (self.method.tally, self.events, self.now);
        if events >= *self.value(due) as u64 {
            let (end, total_rate) = (self.dynamics.stops.end(), self.tree.total());
            let earlier_rate = std::mem::replace(self.value(earlier), total_rate);
            let states =
                &self.values[self.dynamics.rows.variables.0 as usize..][..self.dynamics.states];
            let progress = Progress { events, time, end, total_rate, earlier_rate };
            *self.value(due) = jump_limits::review(progress, states.iter().copied())? as f64;
        }
        self.review_at = (events + EVENTS_BETWEEN_CHECKS).min(*self.value(due) as u64);
        Ok(())
    }
}

/// Gives each run an event in turn, until one has an outcome.
#[inline(always)]
fn take_turns<S: Simd>(simd: S, runs: &mut [Run<'_>], workers: &Workers) {
    while runs.iter().all(|run| run.outcome.is_none()) {
        for run in runs.iter_mut() {
            if let Err(stop) = run.choose(simd, workers) {
                run.outcome = Some(Err(stop));
            }
        }
        for run in runs.iter_mut() {
            if let Err(stop) = run.fire() {
                run.outcome = Some(Err(stop));
            }
        }
    }
}

impl Method for SparseGillespie {
    fn step(&self, block: &mut Block<'_>, workers: &Workers) -> Result<LaneSet> {
        let (view, dynamics) = (block.machine.view(), block.dynamics);
        let traces = block.lanes.iter_mut().map(|run| &mut run.trace).enumerate();
        let moving = traces.filter(|(lane, _)| block.moving.contains(*lane));
        let mut waiting = moving.map(|lane| Run::new(self, dynamics, view, lane));
        let (mut runs, mut outcomes) = (Vec::new(), Vec::new());
        loop {
            runs.extend(waiting.by_ref().take(RUNS_IN_TURN - runs.len()));
            if runs.is_empty() {
                break;
            }
            dispatch!(block.machine.level, simd => take_turns(simd, &mut runs, workers));
            let ended = runs.extract_if(.., |run| run.outcome.is_some());
            outcomes.extend(ended.map(|run| run.finish(view)));
        }
        drop((runs, waiting));
        outcomes.into_iter().try_for_each(|(lane, outcome)| block.settle(lane, outcome))?;
        Ok(block.moving)
    }

    /// Runs are reviewed as they go; this only clears the tally of a new one.
    fn review(&self, block: &mut Block<'_>, lane: usize, _: u64) -> u64 {
        self.tally.iter().for_each(|&row| block.machine.view().set(row, lane, 0.0));
        u64::MAX / 2
    }

    fn most_lanes(&self) -> usize {
        RUNS_IN_TURN
    }
}
