//! A block of lanes, each with a run of its own. A caller starts runs in lanes, lets them go as far
//! as a chosen stop, and advances the block until some of them have got there or failed.

use std::cell::Cell;

use fearless_simd::Level;

use super::method::Stop;
use super::tape::{Entry, Tapes};
use super::timeline::Break;
use super::{Dynamics, Trace};
use crate::Result;
use crate::error::{Cause, Failure};
use crate::lanes::random::seed_lane;
use crate::lanes::{CHUNK, LaneSet, Machine, View};
use crate::stream::Stream;
use crate::workers::Workers;

/// Registers passed over between two looks for an interrupt.
const WORK_BETWEEN_CHECKS: usize = 1 << 17;

/// One run as far as it has got, for another block to go on with.
#[derive(Clone)]
pub struct Path {
    pub trace: Trace,
    pub variables: Vec<f64>,
    /// The events that have happened, and when.
    pub events: Vec<(usize, f64)>,
}

pub struct Lane {
    pub trace: Trace,
    pub failure: Option<Failure>,
    /// The lane pauses when it has recorded this many stops.
    pub(super) until: usize,
    breaks: Vec<Break>,
    next_break: usize,
    /// The block's count of steps when this run began, and when it is next reviewed.
    born: u64,
    review_at: u64,
}

pub struct Block<'a> {
    pub(super) dynamics: &'a Dynamics,
    pub(super) machine: Machine<'a>,
    timeline_machine: Machine<'a>,
    pub lanes: Vec<Lane>,
    pub(super) moving: LaneSet,
    /// Lanes whose method has taken them off the vector path.
    pub(super) apart: LaneSet,
    /// Lanes at the beginning of a piece.
    fresh: LaneSet,
    /// Lanes that have paused since the caller was last told.
    paused: LaneSet,
    /// What each run has done, if a gradient is wanted.
    pub(super) tapes: Option<Tapes>,
    scratch: Vec<f64>,
    steps: u64,
    next_review: u64,
    work: usize,
}

impl<'a> Block<'a> {
    /// Each trace keeps at least its latest `memory` stops.
    pub fn new(dynamics: &'a Dynamics, lanes: usize, memory: usize, level: Level) -> Self {
        let lane = |_| Lane {
            trace: Trace::new(dynamics.tracked(), dynamics.stops.count(), memory),
            failure: None,
            until: 0,
            breaks: Vec::new(),
            next_break: 0,
            born: 0,
            review_at: 0,
        };
        Self {
            dynamics,
            machine: Machine::new(&dynamics.layout, lanes.div_ceil(CHUNK), level),
            timeline_machine: dynamics.timeline.machine(level),
            lanes: (0..lanes).map(lane).collect(),
            moving: LaneSet::default(),
            apart: LaneSet::default(),
            fresh: LaneSet::default(),
            paused: LaneSet::default(),
            tapes: None,
            scratch: Vec::new(),
            steps: 0,
            next_review: u64::MAX,
            work: 0,
        }
    }

    /// Puts a new run in a lane, at its start. It moves once it is resumed.
    pub fn start(&mut self, lane: usize, parameters: &[f64], stream: Stream) {
        let run = &mut self.lanes[lane];
        (run.trace.recorded, run.next_break, run.born) = (0, 0, self.steps);
        self.apart.remove(lane);
        self.work += match self.dynamics.timeline.varies() {
            true => WORK_BETWEEN_CHECKS,
            false => self.dynamics.layout.rows + self.dynamics.stops.count(),
        };
        self.lanes[lane].failure = self.load(lane, parameters).err();
        if self.lanes[lane].failure.is_none() {
            seed_lane(self.machine.view(), lane, stream);
            self.review(lane);
            self.begin_here(lane);
        }
    }

    fn load(&mut self, lane: usize, parameters: &[f64]) -> std::result::Result<(), Failure> {
        let (dynamics, view) = (self.dynamics, self.machine.view());
        let (rows, stops) = (&dynamics.rows, &dynamics.stops);
        for &(row, place) in &dynamics.layout.parameters {
            view.set(row, lane, parameters[place]);
        }
        self.machine.run(&dynamics.layout.setup, view.only(lane / CHUNK));
        let start = view.get(rows.start, lane);
        if !start.is_finite() || start > dynamics.first_output + stops.blur {
            return Err(Failure::new(Cause::Start, 0, dynamics.first_output, start));
        }
        view.set(rows.clock, lane, start);
        if let Some(tapes) = &mut self.tapes {
            tapes.note(view, lane, Entry::Assignment(dynamics.events.len()));
        }
        dynamics.assign(&dynamics.initial, &self.machine, lane, &mut self.scratch)?;
        (dynamics.states..dynamics.variables).for_each(|at| self.set_variable(lane, at, 0.0));
        let breaks = &mut self.lanes[lane].breaks;
        dynamics.timeline.fill(breaks, &self.timeline_machine, parameters, stops)
    }

    /// Moves a run that has just started to the end of `path`, past the events up to that time.
    pub fn jump_to(&mut self, lane: usize, path: &Path) {
        let stops = &self.dynamics.stops;
        let time = stops.time(path.trace.recorded - 1);
        let run = &mut self.lanes[lane];
        if run.failure.is_none() {
            run.trace.copy_from(&path.trace);
            run.next_break = run.breaks.partition_point(|next| next.time <= time + stops.blur);
            self.machine.view().set(self.dynamics.rows.clock, lane, time);
            self.set_variables(lane, &path.variables);
            self.begin_here(lane);
        }
    }

    pub fn path(&self, lane: usize) -> std::result::Result<Path, Failure> {
        let (run, events) = (&self.lanes[lane], self.past_events(lane));
        let path =
            Path { trace: run.trace.clone(), variables: self.variables(lane).collect(), events };
        run.failure.map_or(Ok(path), Err)
    }

    pub fn past_events(&self, lane: usize) -> Vec<(usize, f64)> {
        let run = &self.lanes[lane];
        run.breaks[..run.next_break].iter().filter_map(|it| Some((it.event?, it.time))).collect()
    }

    /// Applies events to a stochastic run that stands at a stop, and records that stop again.
    pub fn apply_now(&mut self, lane: usize, events: &[usize]) {
        let (dynamics, run) = (self.dynamics, &mut self.lanes[lane]);
        for &event in events {
            let event = &dynamics.events[event];
            let outcome = dynamics.assign(event, &self.machine, lane, &mut self.scratch);
            run.failure = run.failure.or(outcome.err());
        }
        run.trace.recorded -= 1;
        self.begin_here(lane);
    }

    fn begin_here(&mut self, lane: usize) {
        let view = self.machine.view();
        for (row, states) in &self.dynamics.invariants {
            view.set(*row, lane, states.iter().map(|&state| self.variable(lane, state)).sum());
        }
        self.enter_piece(lane);
        self.record(lane);
    }

    /// Lets a lane go on until it has recorded `until` stops.
    pub fn resume(&mut self, lane: usize, until: usize) {
        self.lanes[lane].until = until;
        self.moving.insert(lane);
        self.aim(lane);
    }

    /// Steps until some lanes pause, and returns them. None do once none is moving.
    pub fn advance(&mut self, workers: &Workers) -> Result<LaneSet> {
        let method = &*self.dynamics.method;
        loop {
            if self.work >= WORK_BETWEEN_CHECKS {
                self.work = 0;
                workers.check()?;
            }
            if !self.paused.is_empty() || self.moving.is_empty() {
                return Ok(std::mem::take(&mut self.paused));
            }
            if !(self.fresh & self.moving).is_empty() {
                self.refresh();
                continue;
            }
            if let Some(tapes) = &mut self.tapes {
                tapes.begin_step(self.machine.view(), self.moving);
            }
            let arrived = method.step(self, workers)?;
            if let Some(tapes) = &mut self.tapes {
                tapes.end_step(self.machine.view());
            }
            for lane in (arrived & self.moving).iter() {
                self.arrive(lane);
            }
            self.work += self.dynamics.layout.rows * self.moving.chunks();
            self.steps += 1;
            if self.steps >= self.next_review {
                self.review_due();
            }
        }
    }

    fn refresh(&mut self) {
        let fresh = self.fresh & self.moving;
        self.fresh = self.fresh - fresh;
        if self.dynamics.piecewise {
            for chunk in fresh.touched_chunks() {
                self.machine.run(&self.dynamics.layout.setup, self.machine.view().only(chunk));
            }
        }
        self.dynamics.method.restart(self, fresh);
    }

    #[cold]
    fn review_due(&mut self) {
        self.next_review = u64::MAX;
        for lane in 0..self.lanes.len() {
            match self.lanes[lane].review_at {
                due if due > self.steps => self.next_review = self.next_review.min(due),
                _ if self.moving.contains(lane) => self.review(lane),
                // A paused lane is reviewed after its next step.
                _ if self.is_unfinished(lane) => self.next_review = self.steps + 1,
                _ => {}
            }
        }
    }

    fn is_unfinished(&self, lane: usize) -> bool {
        let run = &self.lanes[lane];
        run.failure.is_none() && (1..self.dynamics.stops.count()).contains(&run.trace.recorded)
    }

    fn review(&mut self, lane: usize) {
        let born = self.lanes[lane].born;
        let due = born + self.dynamics.method.review(self, lane, self.steps - born);
        self.lanes[lane].review_at = due;
        self.next_review = self.next_review.min(due);
    }

    #[inline]
    fn arrive(&mut self, lane: usize) {
        let run = &self.lanes[lane];
        if run.breaks[run.next_break].time <= self.clock(lane) + self.dynamics.stops.blur {
            self.enter_piece(lane);
        }
        self.record(lane);
        self.aim(lane);
    }

    /// Applies the events that are due, and marks the piece that follows them.
    fn enter_piece(&mut self, lane: usize) {
        let (dynamics, now) = (self.dynamics, self.clock(lane));
        let run = &mut self.lanes[lane];
        while run.breaks[run.next_break].time <= now + dynamics.stops.blur {
            if let Some(event) = run.breaks[run.next_break].event {
                if let Some(tapes) = &mut self.tapes {
                    tapes.note(self.machine.view(), lane, Entry::Assignment(event));
                }
                let event = &dynamics.events[event];
                let outcome = dynamics.assign(event, &self.machine, lane, &mut self.scratch);
                run.failure = run.failure.or(outcome.err());
            }
            run.next_break += 1;
        }
        let end = run.breaks[run.next_break].time.min(dynamics.stops.end());
        self.machine.view().set(dynamics.rows.piece_time, lane, 0.5 * (now + end));
        self.fresh.insert(lane);
        if let Some(tapes) = &mut self.tapes {
            tapes.note(self.machine.view(), lane, Entry::Break { recorded: run.trace.recorded });
        }
    }

    #[inline(always)]
    fn record(&mut self, lane: usize) {
        let (dynamics, view) = (self.dynamics, self.machine.view());
        let due = view.get(dynamics.rows.clock, lane) + dynamics.stops.blur;
        let run = &mut self.lanes[lane];
        while dynamics.stops.time(run.trace.recorded) <= due && run.failure.is_none() {
            let rows = dynamics.tracked.iter().map(|&at| dynamics.rows.variables.after(at));
            run.trace.record(rows.map(|row| view.get(row, lane)));
            if !dynamics.is_stochastic() {
                let counters = dynamics.states..dynamics.variables;
                counters.for_each(|at| view.set(dynamics.rows.variables.after(at), lane, 0.0));
            }
        }
    }

    /// Gives a moving lane its next target, or pauses it.
    #[inline(always)]
    pub(super) fn aim(&mut self, lane: usize) {
        let (run, dynamics) = (&self.lanes[lane], self.dynamics);
        let target = if run.trace.recorded >= run.until || run.failure.is_some() {
            self.moving.remove(lane);
            self.paused.insert(lane);
            self.clock(lane)
        } else {
            let stop = if dynamics.records_stops { usize::MAX } else { run.trace.recorded };
            let stop = stop.min(dynamics.stops.count() - 1);
            let stop = match dynamics.passes_stops {
                true => dynamics.stops.next_halt(stop),
                false => dynamics.stops.time(stop),
            };
            stop.min(run.breaks[run.next_break].time)
        };
        self.machine.view().set(dynamics.rows.target, lane, target);
    }

    pub(super) fn fail(&mut self, lane: usize, failure: Failure) {
        self.lanes[lane].failure.get_or_insert(failure);
        self.aim(lane);
    }

    /// Fails a lane that was stepped alone, or the whole call, if its outcome says so.
    pub(super) fn settle(
        &mut self,
        lane: usize,
        outcome: std::result::Result<(), Stop>,
    ) -> Result<()> {
        match outcome {
            Ok(()) => {}
            Err(Stop::Run(failure)) => self.fail(lane, failure),
            Err(Stop::Call(error)) => return Err(error),
        }
        Ok(())
    }

    /// The chunks that hold the moving lanes.
    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        self.machine.view().first(self.moving.chunks())
    }

    #[inline(always)]
    pub(super) fn clock(&self, lane: usize) -> f64 {
        self.machine.view().get(self.dynamics.rows.clock, lane)
    }

    pub(super) fn variable(&self, lane: usize, index: usize) -> f64 {
        self.machine.view().get(self.dynamics.rows.variables.after(index), lane)
    }

    fn set_variable(&self, lane: usize, index: usize, value: f64) {
        self.machine.view().set(self.dynamics.rows.variables.after(index), lane, value);
    }

    pub fn variable_by_lane(&self, index: usize) -> &[Cell<f64>] {
        &self.machine.view().lanes(self.dynamics.rows.variables.after(index))[..self.lanes.len()]
    }

    /// A lane's states, and then its counters.
    pub fn variables(&self, lane: usize) -> impl Iterator<Item = f64> {
        (0..self.dynamics.variables).map(move |index| self.variable(lane, index))
    }

    pub fn set_variables(&self, lane: usize, values: &[f64]) {
        values.iter().enumerate().for_each(|(index, &value)| self.set_variable(lane, index, value));
    }
}
