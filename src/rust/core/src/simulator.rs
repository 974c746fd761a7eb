//! Runs batches of a compiled simulation. Each thread has a block, and a lane that finishes takes
//! the next run.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::engine::{Block, Dynamics, Path, Stops};
use crate::error::{Failure, ensure_intact};
use crate::lanes::CHUNK;
use crate::limits::MAX_VALUES;
use crate::model::Simulation;
use crate::observe::{Observer, Reader, Reading, Readout};
use crate::stream::Stream;
use crate::workers::Workers;
use crate::{Error, Result};

/// A run may be given up at the end of a stage. There are at most 16, of at least 4 times each.
fn stage_length(times: usize) -> usize {
    times.div_ceil(16).max(4)
}

pub struct Simulator {
    pub dynamics: Dynamics,
    pub observer: Observer,
    free: usize,
}

#[derive(Clone, Copy)]
pub struct Runs<'a> {
    /// Run after run, or once for all of them.
    pub parameters: &'a [f64],
    pub streams: &'a [Stream],
    /// For each run, the path that it continues. Empty if runs begin at the start.
    pub paths: &'a [std::result::Result<Path, Failure>],
}

/// How runs are read.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub readout: Readout<'a>,
    /// Whether a value of NaN fails its run.
    pub strict: bool,
    pub screen: Option<Screen<'a>>,
}

pub type Test<'a> = &'a (dyn Fn(&[f64]) -> bool + Sync);

/// A test of the part of a run seen so far, with the observed values in place of the rest.
#[derive(Clone, Copy)]
pub struct Screen<'a> {
    pub observed: &'a [f64],
    pub is_hopeless: Test<'a>,
    /// A quicker test that may miss some hopeless runs. If given, it stops runs part of the way
    /// through. Their outcome is the same either way.
    pub stops_early: Option<Test<'a>>,
}

pub enum Outcome<'a> {
    Values(&'a [f64]),
    Hopeless,
    Failed(Failure),
}

pub fn check_size(values_per_run: usize, runs: usize) -> Result<()> {
    match values_per_run.saturating_mul(runs) {
        values if values > MAX_VALUES => Err(Error::Limit(format!(
            "The result would hold {values} numbers, and the limit is {MAX_VALUES}. Ask for fewer \
             runs, times or outputs."
        ))),
        _ => Ok(()),
    }
}

impl Simulator {
    pub fn compile(simulation: &Simulation) -> Result<Self> {
        Self::compile_at(simulation, None)
    }

    pub(crate) fn compile_at(simulation: &Simulation, shared: Option<Stops>) -> Result<Self> {
        ensure_intact(simulation.first_output().is_finite(), "it has no output times")?;
        check_size(simulation.values(), 1)?;
        let (observer, stops, tracked) = Observer::compile(simulation, shared)?;
        let dynamics = Dynamics::compile(simulation, stops, &tracked)?;
        check_size(dynamics.tracked(), dynamics.stops.count())?;
        Ok(Self { dynamics, observer, free: simulation.free.len() })
    }

    pub(crate) fn parameters_of<'p>(&self, parameters: &'p [f64], run: usize) -> &'p [f64] {
        if parameters.len() == self.free {
            parameters
        } else {
            &parameters[run * self.free..][..self.free]
        }
    }

    pub(crate) fn check_parameters(&self, parameters: &[f64], runs: usize) -> Result<()> {
        let fits = [self.free, self.free * runs].contains(&parameters.len());
        ensure_intact(fits, "its runs have the wrong number of parameters")
    }

    /// The stage of each of a run's values, from 0.
    pub fn observation_stages(&self) -> Vec<usize> {
        let panels = &self.observer.panels;
        let mut times: Vec<f64> = panels.iter().flat_map(|panel| &panel.times).copied().collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let stage = |time: f64| times.partition_point(|&t| t < time) / stage_length(times.len());
        let mut stages = vec![0; self.observer.count];
        for panel in panels {
            for series in &panel.series {
                let own = stages[series.offset..].iter_mut().zip(&panel.times);
                own.for_each(|(place, &time)| *place = stage(time));
            }
        }
        stages
    }

    /// How many threads a batch of `count` runs is worth, and how many lanes each should have.
    pub(crate) fn threads_and_lanes(&self, count: usize, workers: &Workers) -> (usize, usize) {
        let best = self.dynamics.best_lanes();
        // Lanes within a chunk are free, so a thread is worth having only for a whole one.
        let share = if best < CHUNK { 1 } else { CHUNK };
        let threads = workers.threads().min(count.div_ceil(share)).max(1);
        (threads, best.min(count.div_ceil(threads)))
    }

    /// Hands each run's outcome to a sink, in any order. Each thread makes a sink of its own.
    pub fn run<Sink: FnMut(usize, Outcome<'_>)>(
        &self,
        runs: Runs<'_>,
        request: Request<'_>,
        workers: &Workers,
        new_sink: impl Fn() -> Sink + Sync,
    ) -> Result<()> {
        let count = runs.streams.len();
        self.check_parameters(runs.parameters, count)?;
        let (threads, lanes) = self.threads_and_lanes(count, workers);
        let next = AtomicUsize::new(0);
        workers.broadcast(threads, || {
            let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&run| run < count);
            self.drive(runs, request, lanes, workers, take, &mut new_sink())
        })
    }

    fn drive(
        &self,
        runs: Runs<'_>,
        Request { readout, strict, screen }: Request<'_>,
        lanes: usize,
        workers: &Workers,
        take: impl Fn() -> Option<usize>,
        sink: &mut dyn FnMut(usize, Outcome<'_>),
    ) -> Result<()> {
        let stops = self.dynamics.stops.count();
        let mut block = Block::new(&self.dynamics, lanes, stops, workers.level());
        let reader = Reader::new(&self.observer, readout, strict, workers.level());
        let early_test = screen.and_then(|screen| screen.stops_early);
        let in_parts = early_test.is_some();
        let stride = if in_parts { stage_length(stops) } else { stops };
        let mut readings = vec![Reading::default(); if in_parts { lanes } else { 1 }];
        // Each lane's run, and whether any of it has been read.
        let mut held = vec![(0, false); lanes];
        let go_on = |block: &mut Block<'_>, lane: usize| {
            block.resume(lane, stops.min(block.lanes[lane].trace.recorded + stride));
        };
        let refill = |block: &mut Block<'_>, lane: usize, held: &mut (usize, bool)| {
            let Some(run) = take() else { return };
            *held = (run, false);
            block.start(lane, self.parameters_of(runs.parameters, run), runs.streams[run]);
            match runs.paths.get(run) {
                Some(Ok(path)) => block.jump_to(lane, path),
                Some(&Err(failure)) => block.lanes[lane].failure = Some(failure),
                None => {}
            }
            go_on(block, lane);
        };
        held.iter_mut().enumerate().for_each(|(lane, held)| refill(&mut block, lane, held));
        loop {
            let paused = block.advance(workers)?;
            if paused.is_empty() {
                return Ok(());
            }
            for lane in paused.iter() {
                let (run, reading) = (held[lane].0, &mut readings[if in_parts { lane } else { 0 }]);
                if !std::mem::replace(&mut held[lane].1, true) {
                    reader.begin(reading, runs.streams[run]);
                    screen.inspect(|screen| reading.values.copy_from_slice(screen.observed));
                }
                let state = &block.lanes[lane];
                reader.read(reading, self.parameters_of(runs.parameters, run), &state.trace);
                let is_over = state.failure.is_some() || state.trace.recorded >= stops;
                let test = if is_over { screen.map(|it| it.is_hopeless) } else { early_test };
                // A hopeless run is that and no more, even if it would later have failed.
                if test.is_some_and(|test| test(&reading.values)) {
                    sink(run, Outcome::Hopeless);
                } else if !is_over {
                    go_on(&mut block, lane);
                    continue;
                } else if let Some(failure) = state.failure.or(reading.failure) {
                    sink(run, Outcome::Failed(failure));
                } else {
                    sink(run, Outcome::Values(&reading.values));
                }
                refill(&mut block, lane, &mut held[lane]);
            }
        }
    }
}
