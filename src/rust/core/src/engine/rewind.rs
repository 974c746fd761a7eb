//! Takes a group of runs forward, and then back along their tapes to the parameters.
//!
//! Lanes go back a piece at a time, and wait for each other at breaks, so that the work of a break
//! is shared. Each lane's arithmetic is its own all the same.

use super::reverse_step::SEEDS;
use super::tape::{Entry, Tape, Tapes};
use super::{Adjoint, Block, Dynamics, Trace};
use crate::Result;
use crate::error::Failure;
use crate::lanes::{CHUNK, LaneSet, Machine};
use crate::stream::Stream;
use crate::workers::Workers;

/// A state this small still gives its outflows in full.
const LAST_DROP: f64 = 1e-200;
const STEPS_BETWEEN_CHECKS: usize = 256;

pub struct Rewinder<'a> {
    adjoint: &'a Adjoint,
    block: Block<'a>,
    machine: Machine<'a>,
    workers: &'a Workers,
    /// The parameters of each lane's run.
    runs: Vec<&'a [f64]>,
    /// For each lane, the derivative by each tracked variable, and within that at each stop.
    seeds: Vec<f64>,
    /// For each lane, the earliest stop that it has gone back past.
    passed: Vec<usize>,
    /// For each stop within a step, latest first: the weights of the dense output's terms.
    weights: Vec<[f64; 4]>,
}

impl<'a> Rewinder<'a> {
    /// There is a lane for each tape.
    pub fn new(
        (dynamics, adjoint): (&'a Dynamics, &'a Adjoint),
        tapes: Vec<Tape>,
        workers: &'a Workers,
    ) -> Self {
        let (lanes, stops, level) = (tapes.len(), dynamics.stops.count(), workers.level());
        let mut block = Block::new(dynamics, lanes, stops, level);
        block.tapes = Some(Tapes::new(dynamics, tapes));
        Self {
            adjoint,
            block,
            machine: Machine::new(&adjoint.layout, lanes.div_ceil(CHUNK), level),
            workers,
            runs: Vec::new(),
            seeds: vec![0.0; lanes * dynamics.tracked() * stops],
            passed: vec![0; lanes],
            weights: Vec::new(),
        }
    }

    pub fn into_tapes(self) -> Vec<Tape> {
        self.block.tapes.map_or(Vec::new(), |tapes| tapes.lanes)
    }

    fn tapes(&mut self) -> &mut Tapes {
        self.block.tapes.as_mut().expect("the block was given tapes")
    }

    /// Makes a run in each of the first lanes.
    pub fn run(&mut self, parameters: impl Iterator<Item = &'a [f64]>) -> Result<()> {
        self.runs.clear();
        self.runs.extend(parameters);
        self.passed.fill(self.block.dynamics.stops.count());
        (0..self.runs.len()).for_each(|lane| self.tapes().clear(lane));
        self.go_forward(LaneSet::first(self.runs.len()))
    }

    fn go_forward(&mut self, lanes: LaneSet) -> Result<()> {
        let stops = self.block.dynamics.stops.count();
        for lane in lanes.iter() {
            // A deterministic run draws nothing.
            self.block.start(lane, self.runs[lane], Stream(0.0));
            self.block.resume(lane, stops.min(self.passed[lane] + 1));
        }
        while !self.block.advance(self.workers)?.is_empty() {}
        Ok(())
    }

    /// A run's trace and failure, and zeros to add the loss's derivatives by the trace to: variable
    /// after variable, and within each, stop after stop.
    pub fn outcome(&mut self, lane: usize) -> (&Trace, Option<Failure>, &mut [f64]) {
        let (run, size) = (&self.block.lanes[lane], self.seeds.len() / self.passed.len());
        let seeds = &mut self.seeds[lane * size..][..size];
        seeds.fill(0.0);
        (&run.trace, run.failure, seeds)
    }

    /// Whether the stiff solver took over a run. Such a run cannot be rewound.
    pub fn is_stiff(&self, lane: usize) -> bool {
        self.block.apart.contains(lane)
    }

    /// Gives `add` each lane's derivative by the parameter at each place that the dynamics read.
    pub fn rewind(&mut self, lanes: LaneSet, mut add: impl FnMut(usize, usize, f64)) -> Result<()> {
        let (adjoint, view) = (self.adjoint, self.machine.view().first(lanes.chunks()));
        let states = (0..self.block.dynamics.states).map(|at| adjoint.rows.adjoints.after(at));
        states.chain(adjoint.totals.iter().copied()).for_each(|row| view.fill(row, 0.0));
        for &(row, place) in &adjoint.layout.parameters {
            lanes.iter().for_each(|lane| view.set(row, lane, self.runs[lane][place]));
        }
        self.machine.run(&adjoint.layout.setup, view);
        let (mut unfinished, mut at_breaks) = (lanes, LaneSet::default());
        while !at_breaks.is_empty() || !unfinished.is_empty() {
            self.rewind_piece(unfinished)?;
            if adjoint.rows.by_ends.is_some() {
                adjoint.timing.run(&self.machine, at_breaks);
            }
            at_breaks = unfinished;
            self.rewind_break(unfinished)?;
            unfinished = self.select(unfinished, unfinished, |_| true)?;
        }
        let view = self.machine.view().first(lanes.chunks());
        self.machine.run(&adjoint.last, view);
        for (&row, &place) in adjoint.last.results.iter().zip(&adjoint.places) {
            lanes.iter().for_each(|lane| add(lane, place, view.get(row, lane)));
        }
        Ok(())
    }

    /// Those of `lanes` whose last entries pass `test`. If one has been lost, the tapes of `all`
    /// are filled again, so that they seldom run out one at a time.
    #[inline(always)]
    fn select(
        &mut self,
        all: LaneSet,
        lanes: LaneSet,
        test: impl Fn(Entry) -> bool,
    ) -> Result<LaneSet> {
        let tapes = self.tapes();
        if lanes.iter().any(|lane| tapes.losses(lane).1) {
            let mut short = LaneSet::default();
            all.iter().for_each(|lane| short.insert_if(lane, tapes.losses(lane).0));
            short.iter().for_each(|lane| tapes.repeat(lane));
            self.go_forward(short)?;
        }
        let (tapes, mut chosen) = (self.tapes(), LaneSet::default());
        for lane in lanes.iter() {
            chosen.insert_if(lane, tapes.last(lane).is_some_and(|last| test(last.0)));
        }
        Ok(chosen)
    }

    fn rewind_piece(&mut self, all: LaneSet) -> Result<()> {
        let (adjoint, rows) = (self.adjoint, &self.adjoint.rows);
        let is_step = |entry| matches!(entry, Entry::Step { .. });
        let stepping = self.select(all, all, is_step)?;
        for lane in stepping.iter() {
            let piece_time = self.tapes().last(lane).map_or(f64::NAN, |last| last.1[1]);
            self.machine.view().set(rows.piece_time, lane, piece_time);
        }
        self.machine.run(&adjoint.piece_setup, self.machine.view().first(stepping.chunks()));
        rows.by_ends.inspect(|ends| self.machine.view().fill(ends[0], 0.0));
        let (mut lanes, mut taken) = (stepping, 0);
        while !lanes.is_empty() {
            if taken % STEPS_BETWEEN_CHECKS == STEPS_BETWEEN_CHECKS - 1 {
                self.workers.check()?;
            }
            if taken > 0 {
                self.rewind_crossings(lanes);
            }
            lanes.iter().for_each(|lane| self.load_step(lane));
            adjoint.step.pass.run(&self.machine, lanes);
            if let Some([_, by_end]) = rows.by_ends.filter(|_| taken == 0) {
                let view = self.machine.view();
                for lane in lanes.iter() {
                    view.cell(rows.by_break, lane).update(|sum| sum + view.get(by_end, lane));
                }
            }
            (lanes, taken) = (self.select(all, lanes, is_step)?, taken + 1);
        }
        adjoint.piece.run(&self.machine, stepping);
        Ok(())
    }

    /// Goes back over any threshold between the step in a lane's rows and the one before it.
    fn rewind_crossings(&self, lanes: LaneSet) {
        let (step, view) = (&self.adjoint.step, self.machine.view());
        let (Some(crossings), Some(tapes)) = (&step.crossings, &self.block.tapes) else { return };
        let (states, mut crossing) = (self.block.dynamics.states, LaneSet::default());
        for (lane, (.., inputs)) in lanes.iter().filter_map(|it| Some((it, tapes.last(it)?))) {
            let has_changed = |&at: &usize| match (inputs[at], view.get(step.inputs[at], lane)) {
                (before, after) if at < states => before > 0.0 && after <= 0.0,
                // A run that has been sliding leaves its threshold with no jump in its rates.
                (before, after) => before != after && before.fract() == 0.0,
            };
            let Some(number) = crossings.signs.iter().position(has_changed) else { continue };
            (states..inputs.len()).for_each(|at| view.set(step.inputs[at], lane, inputs[at]));
            if crossings.signs[number] < states {
                view.set(step.inputs[crossings.signs[number]], lane, LAST_DROP);
            }
            view.set(self.adjoint.rows.crossed, lane, number as f64);
            crossing.insert(lane);
        }
        crossings.pass.run(&self.machine, crossing);
    }

    /// Goes back past the stops from `first` on, which recorded the state as it now stands.
    #[inline(always)]
    fn pass_stops(&mut self, lane: usize, first: usize) {
        let (dynamics, view) = (self.block.dynamics, self.machine.view());
        let (stops, tracked) = (dynamics.stops.count(), dynamics.tracked());
        let seeds = &self.seeds[lane * tracked * stops..];
        for stop in (first..self.passed[lane]).rev() {
            let states = dynamics.tracked.iter().take_while(|&&at| at < dynamics.states);
            for (place, &state) in states.enumerate() {
                let adjoint = view.cell(self.adjoint.rows.adjoints.after(state), lane);
                adjoint.update(|sum| sum + seeds[place * stops + stop]);
            }
            self.passed[lane] = stop;
        }
    }

    /// Takes a step off a lane's tape and into its rows, with the seeds of the stops within it.
    #[inline(always)]
    fn load_step(&mut self, lane: usize) {
        let (dynamics, rows) = (self.block.dynamics, &self.adjoint.rows);
        let (stops, Some((Entry::Step { to }, from))) = (&dynamics.stops, self.load(lane)) else {
            unreachable!("the lane was chosen for its step")
        };
        let mut stop = self.passed[lane];
        while stops.time(stop - 1) >= to - stops.blur {
            stop -= 1;
        }
        self.pass_stops(lane, stop);
        let (view, count) = (self.machine.view(), stops.count());
        view.set(rows.size, lane, to - from);
        let seeds = self.seeds[lane * dynamics.tracked() * count..].chunks(count);
        let tracked = dynamics.tracked.iter().zip(seeds).enumerate();
        if !dynamics.records_stops {
            for (place, (_, seeds)) in tracked {
                view.set(rows.seeds.after(SEEDS * place + 1), lane, seeds[stop]);
            }
            return;
        }
        self.weights.clear();
        while stops.time(self.passed[lane] - 1) > from + stops.blur {
            self.passed[lane] -= 1;
            let share = (stops.time(self.passed[lane]) - from) / (to - from);
            let both = share * (1.0 - share);
            self.weights.push([share, both, both * share, both * both]);
        }
        for (place, (&variable, seeds)) in tracked {
            let within = self.weights.iter().zip(seeds[..stop].iter().rev());
            let own = match variable < dynamics.states {
                true => state_seeds(within),
                false => counter_seeds(within, seeds[stop]),
            };
            (0..SEEDS).for_each(|at| view.set(rows.seeds.after(SEEDS * place + at), lane, own[at]));
        }
    }

    /// Takes an entry off a lane's tape, and puts its time and inputs in the rows.
    #[inline(always)]
    fn load(&mut self, lane: usize) -> Option<(Entry, f64)> {
        let (view, tapes) = (self.machine.view(), self.block.tapes.as_mut()?);
        let (entry, [time, _], inputs) = tapes.last(lane)?;
        let (states, settings) = inputs.split_at(self.block.dynamics.states);
        let (state_rows, setting_rows) = self.adjoint.step.inputs.split_at(states.len());
        state_rows.iter().zip(states).for_each(|(&row, state)| view.set(row, lane, state.max(0.0)));
        setting_rows.iter().zip(settings).for_each(|(&row, &value)| view.set(row, lane, value));
        view.set(self.adjoint.rows.time, lane, time);
        tapes.pop(lane);
        Some((entry, time))
    }

    fn rewind_break(&mut self, all: LaneSet) -> Result<()> {
        let (adjoint, rows) = (self.adjoint, &self.adjoint.rows);
        self.workers.check()?;
        for lane in all.iter() {
            let Some((Entry::Break { recorded }, [time, _], _)) = self.tapes().last(lane) else {
                unreachable!("a break comes before the steps of each piece")
            };
            self.tapes().pop(lane);
            self.pass_stops(lane, recorded);
            let view = self.machine.view();
            view.set(rows.break_time, lane, time);
            view.set(rows.by_break, lane, rows.by_ends.map_or(0.0, |ends| view.get(ends[0], lane)));
            view.set(rows.cause, lane, -1.0);
        }
        let is_assignment = |entry| matches!(entry, Entry::Assignment(_));
        while let Some(first) = self.select(all, all, is_assignment)?.iter().next() {
            let Some((Entry::Assignment(number), ..)) = self.tapes().last(first) else { break };
            let lanes = self.select(all, all, |entry| entry == Entry::Assignment(number))?;
            let (pass, sets_time) = &adjoint.assignments[number];
            for lane in lanes.iter() {
                self.load(lane);
                if *sets_time {
                    self.machine.view().set(rows.cause, lane, number as f64);
                }
            }
            pass.run(&self.machine, lanes);
        }
        Ok(())
    }
}

/// A state is read from its curve at each stop.
#[inline(always)]
fn state_seeds<'s>(stops: impl Iterator<Item = (&'s [f64; 4], &'s f64)>) -> [f64; SEEDS] {
    let mut seeds = [0.0; SEEDS];
    for (weights, seed) in stops {
        seeds[0] += seed;
        (0..4).for_each(|term| seeds[1 + term] += seed * weights[term]);
    }
    seeds
}

/// A counter's rise between two stops belongs to the later. `last` is the seed of the first stop
/// beyond the step.
#[inline(always)]
fn counter_seeds<'s>(
    stops: impl Iterator<Item = (&'s [f64; 4], &'s f64)>,
    last: f64,
) -> [f64; SEEDS] {
    let (mut seeds, mut later) = ([0.0; SEEDS], (&[1.0, 0.0, 0.0, 0.0], last));
    for (weights, &seed) in stops {
        (0..4).for_each(|term| seeds[1 + term] += later.1 * (later.0[term] - weights[term]));
        later = (weights, seed);
    }
    (0..4).for_each(|term| seeds[1 + term] += later.1 * later.0[term]);
    (seeds[5], seeds[6]) = (later.1, last);
    seeds
}
