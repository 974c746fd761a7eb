//! Takes a group of runs forward, and then back along their tapes to the parameters.
//!
//! Lanes go back a piece at a time, and wait for each other at breaks, so that the work of a break
//! is shared. Each lane's arithmetic is its own all the same.

mod load;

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
        let is_step = |entry| matches!(entry, Entry::Step { .. } | Entry::Implicit { .. });
        let stepping = self.select(all, all, is_step)?;
        for lane in stepping.iter() {
            let piece_time = self.tapes().last(lane).map_or(f64::NAN, |last| last.1[1]);
            self.machine.view().set(rows.piece_time, lane, piece_time);
        }
        self.machine.run(&adjoint.piece_setup, self.machine.view().first(stepping.chunks()));
        rows.by_ends.inspect(|ends| self.machine.view().fill(ends[0], 0.0));
        let (mut lanes, mut taken) = (stepping, 0);
        while !lanes.is_empty() {
            if taken > 0 {
                self.rewind_crossings(lanes);
            }
            let mut stiff = LaneSet::default();
            for lane in lanes.iter() {
                stiff.insert_if(lane, matches!(self.load_step(lane), Entry::Implicit { .. }));
            }
            if !stiff.is_empty() || taken % STEPS_BETWEEN_CHECKS == STEPS_BETWEEN_CHECKS - 1 {
                self.workers.check()?;
            }
            adjoint.step.pass.run(&self.machine, lanes - stiff);
            adjoint.step.implicit.iter().for_each(|implicit| implicit.run(&self.machine, stiff));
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
        let mut changes = Vec::new();
        for (lane, (.., inputs)) in lanes.iter().filter_map(|it| Some((it, tapes.last(it)?))) {
            let has_changed = |&at: &usize| match (inputs[at], view.get(step.inputs[at], lane)) {
                (before, after) if at < states => before > 0.0 && after <= 0.0,
                // A run that has been sliding leaves its threshold with no jump in its rates.
                (before, after) => before != after && before.fract() == 0.0,
            };
            let signs = crossings.signs.iter().enumerate().filter(|sign| has_changed(sign.1));
            let known = changes.len();
            changes.extend(signs.map(|(number, _)| (lane, number)));
            if changes.len() > known {
                crossing.insert(lane);
                (states..inputs.len()).for_each(|at| view.set(step.inputs[at], lane, inputs[at]));
            }
        }
        for &(lane, number) in changes.iter().filter(|it| crossings.signs[it.1] < states) {
            view.set(step.inputs[crossings.signs[number]], lane, LAST_DROP);
        }
        // One crossing renumbers the switches of every stair, so the nearest is the cause.
        self.machine.run(&crossings.distances, view.first(crossing.chunks()));
        let distance =
            |it: &(usize, usize)| view.get(crossings.distances.results[it.1], it.0).abs();
        for own in changes.chunk_by(|a, b| a.0 == b.0) {
            let nearest = own.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
            nearest.inspect(|it| view.set(self.adjoint.rows.crossed, it.0, it.1 as f64));
        }
        crossings.pass.run(&self.machine, crossing);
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
