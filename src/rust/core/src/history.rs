//! The runs that a forecast continues: each as it was up to the last observation.

use crate::engine::{Block, Path};
use crate::error::{Failure, ensure_intact};
use crate::model::Simulation;
use crate::observe::{Data, Observer};
use crate::simulator::{Runs, Simulator, check_size};
use crate::workers::Workers;
use crate::{Error, Result};

pub type Paths = Vec<std::result::Result<Path, Failure>>;

/// A fit's simulation and a forecast's, compiled to record alike up to the last observation.
pub struct Continuation {
    past: Simulator,
    pub future: Simulator,
}

impl Continuation {
    pub fn compile(fitted: &Simulation, forecast: &Simulation) -> Result<Self> {
        let (own, wanted) =
            (Observer::compile(fitted, None)?.1, Observer::compile(forecast, None)?.1);
        let past = own.passing(&wanted);
        let future = Simulator::compile_at(forecast, Some(past.followed_by(&wanted)))?;
        let past = Simulator::compile_at(fitted, Some(past))?;
        let alike = past.dynamics.tracked() == future.dynamics.tracked();
        ensure_intact(alike, "its two models differ")?;
        Ok(Self { past, future })
    }

    /// A simulator that reads the paths, and goes no further.
    pub fn compile_reading(&self, simulation: &Simulation) -> Result<Simulator> {
        Simulator::compile_at(simulation, Some(self.past.dynamics.stops.clone()))
    }

    fn check_room(&self, runs: usize) -> Result<()> {
        check_size(self.past.dynamics.lane_size(self.past.dynamics.stops.count()), runs)
    }

    /// A path for each run, drawn given the data by a particle filter.
    pub fn filter(
        &self,
        runs: Runs<'_>,
        (observed, particles): (Vec<f64>, usize),
        workers: &Workers,
    ) -> Result<Paths> {
        self.check_room(runs.streams.len())?;
        let data = Data::new(observed, &self.past.observer);
        self.past.filter(
            (runs.parameters, runs.streams),
            (&data, particles, true),
            workers,
            |filter, parameters, stream| filter.path(parameters, stream),
        )
    }

    /// The paths that the fit's runs took on these streams.
    pub fn repeat(&self, runs: Runs<'_>, workers: &Workers) -> Result<Paths> {
        let (dynamics, count) = (&self.past.dynamics, runs.streams.len());
        let (lanes, stops) = (dynamics.best_lanes(), dynamics.stops.count());
        self.check_room(count)?;
        self.past.check_parameters(runs.parameters, count)?;
        let mut paths: Paths = vec![Err(Failure::not_a_number()); count];
        workers.for_each_with(
            paths.chunks_mut(lanes).enumerate(),
            || Block::new(dynamics, lanes, stops, workers.level()),
            |block, (part, paths)| {
                for (lane, run) in (0..paths.len()).zip(part * lanes..) {
                    block.start(
                        lane,
                        self.past.parameters_of(runs.parameters, run),
                        runs.streams[run],
                    );
                    block.resume(lane, stops);
                }
                while !block.advance(workers)?.is_empty() {}
                paths.iter_mut().enumerate().for_each(|(lane, path)| *path = block.path(lane));
                Ok(())
            },
        )?;
        Ok(paths)
    }

    /// Applies a scenario's new events at the end of each path, and refuses any before it.
    /// `origins` gives, for each of the forecast's events, the fit's event that it is, if any.
    pub fn apply_events(
        &self,
        paths: &mut Paths,
        runs: Runs<'_>,
        origins: &[Option<usize>],
        workers: &Workers,
    ) -> Result<()> {
        let (dynamics, end) = (&self.future.dynamics, self.past.dynamics.stops.end());
        let blur = dynamics.stops.blur;
        self.future.check_parameters(runs.parameters, paths.len())?;
        ensure_intact(origins.len() == dynamics.events(), "an event has no origin")?;
        workers.for_each_with(
            paths.iter_mut().enumerate(),
            || Block::new(dynamics, 1, dynamics.stops.count(), workers.level()),
            |block, (run, outcome)| {
                let Ok(path) = outcome else { return Ok(()) };
                workers.check()?;
                block.start(0, self.future.parameters_of(runs.parameters, run), runs.streams[run]);
                block.jump_to(0, path);
                if block.lanes[0].failure.is_none() {
                    let due =
                        due_events(&path.events, &block.past_events(0), origins, (end, blur))?;
                    block.apply_now(0, &due);
                }
                *outcome = block.path(0);
                Ok(())
            },
        )
    }
}

/// Which of the `planned` events, none of them after `end`, have yet to happen.
fn due_events(
    happened: &[(usize, f64)],
    planned: &[(usize, f64)],
    origins: &[Option<usize>],
    (end, blur): (f64, f64),
) -> Result<Vec<usize>> {
    let too_late = |change: &str, time: f64| {
        Error::Input(format!(
            "The scenario {change} an event at t = {time}, but runs keep the past as it was up to \
             the last observation, at t = {end}. Change events only from then on, or use \
             `from = \"start\"`, here and for the baseline."
        ))
    };
    let (mut unmatched, mut due) = (happened.to_vec(), Vec::new());
    // Both lists are in order of time, so from their ends a match is found at once.
    for &(event, time) in planned.iter().rev() {
        let is_same =
            |it: &(usize, f64)| origins[event] == Some(it.0) && (it.1 - time).abs() <= blur;
        match unmatched.iter().rposition(is_same) {
            Some(place) => _ = unmatched.remove(place),
            None if time >= end - blur => due.push(event),
            None => return Err(too_late("has", time)),
        }
    }
    due.reverse();
    // An event that the scenario keeps, but at another time, would happen twice.
    match unmatched.iter().find(|it| origins.contains(&Some(it.0))) {
        Some(&(_, time)) => Err(too_late("moves", time)),
        None => Ok(due),
    }
}
