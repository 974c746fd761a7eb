//! The evaluator of a compiled model.

use std::sync::Mutex;

use serde::Deserialize;

use super::gradient::Reverse;
use super::loss::LossKind;
use super::{Abilities, Batch, Evaluations, Evaluator, Measure};
use crate::error::{Failure, ensure_intact};
use crate::model::Simulation;
use crate::observe::{Data, Readout};
use crate::shared_slice::SharedSlice;
use crate::simulator::{Outcome, Request, Runs, Screen, Simulator, Test, check_size};
use crate::stream::Stream;
use crate::workers::Workers;
use crate::{Error, Result};

/// How many values of replicates are held at once.
const REPLICATE_VALUES: usize = 1 << 20;

type FailedRuns = Vec<(usize, Failure)>;

#[derive(Debug, Clone, Deserialize)]
pub struct Target {
    pub simulation: Simulation,
    pub observed: Vec<f64>,
    pub measure: Measure,
    pub replicates: Option<Replicates>,
}

/// Makes a loss a function of the parameters: every run uses the same streams.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Replicates {
    pub count: usize,
    pub summary: ReplicateSummary,
    pub stream: Stream,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplicateSummary {
    Mean,
    Median,
}

impl ReplicateSummary {
    /// NaN if any run failed. The values may be reordered.
    pub fn of(self, values: &mut [f64]) -> f64 {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        match self {
            Self::Median if !mean.is_nan() => super::distance::median(values),
            _ => mean,
        }
    }
}

pub struct ModelEvaluator<'a> {
    pub(super) simulator: Simulator,
    pub(super) data: Data,
    /// The stage of each observation.
    stages: Vec<usize>,
    pub(super) measure: Measure,
    pub(super) reverse: Reverse,
    replicates: Option<Replicates>,
    stop_early: bool,
    pub(super) workers: &'a Workers,
}

impl<'a> ModelEvaluator<'a> {
    pub fn new(target: Target, stop_early: bool, workers: &'a Workers) -> Result<Self> {
        let Target { simulation, observed, measure, replicates } = target;
        let simulator = Simulator::compile(&simulation)?;
        ensure_intact(
            observed.len() == simulator.observer.count,
            "its data do not match its times",
        )?;
        ensure_intact(replicates.is_none_or(|it| it.count > 0), "it has no replicates")?;
        // A data set for ABC is always one fresh run.
        let is_fresh =
            matches!(measure, Measure::Draws | Measure::Distance(_) | Measure::Filter { .. });
        let replicates = replicates.filter(|_| simulation.engine.is_stochastic() && !is_fresh);
        let data = Data::new(observed, &simulator.observer);
        let (stages, reverse) = (simulator.observation_stages(), Reverse::new(simulation));
        Ok(Self { simulator, data, stages, measure, reverse, replicates, stop_early, workers })
    }

    pub(super) fn readout(&self) -> Readout<'_> {
        match &self.measure {
            Measure::Draws | Measure::Distance(_) => Readout::Draws,
            Measure::Arguments => Readout::Arguments,
            Measure::Loss(loss) | Measure::Terms(loss) if loss.kind == LossKind::Nll => {
                Readout::LogDensities(&self.data)
            }
            _ => Readout::Means,
        }
    }

    /// Runs a batch, and keeps `width` values of each run, as `score` makes them.
    fn collect(
        &self,
        runs: Runs<'_>,
        request: Request<'_>,
        width: usize,
        score: impl Fn(&[f64], &mut Vec<f64>) + Sync,
    ) -> Result<(Vec<f64>, FailedRuns)> {
        let mut values = not_numbers(width, runs.streams.len())?;
        let (shared, failures) = (SharedSlice::new(&mut values), Mutex::new(Vec::new()));
        let fail =
            |run, failure| failures.lock().expect("a push cannot panic").push((run, failure));
        self.simulator.run(runs, request, self.workers, || {
            let (mut scores, score, fail) = (Vec::new(), &score, &fail);
            move |run, outcome: Outcome<'_>| match outcome {
                Outcome::Hopeless => {
                    (0..width).for_each(|at| shared.store(run * width + at, &[f64::INFINITY]))
                }
                Outcome::Failed(failure) => fail(run, failure),
                Outcome::Values(fitted) => {
                    scores.clear();
                    score(fitted, &mut scores);
                    match scores.iter().any(|score| score.is_nan()) {
                        true => fail(run, Failure::not_a_number()),
                        false => shared.store(run, &scores),
                    }
                }
            }
        })?;
        let mut failures = failures.into_inner().expect("a push cannot panic");
        failures.sort_by_key(|failure| failure.0);
        Ok((values, failures))
    }

    fn evaluate_once(&self, batch: Batch<'_>) -> Result<Evaluations> {
        let observed = &self.data.values;
        let distance = match &self.measure {
            Measure::Distance(distance) if distance.only_grows() => Some(distance),
            _ => None,
        };
        let is_hopeless = |seen: &[f64]| {
            distance.is_some_and(|it| it.between(seen, observed) > batch.ask.tolerance)
        };
        let is_lost = |seen: &[f64]| {
            distance.is_some_and(|it| it.at_least(seen, observed) > batch.ask.tolerance)
        };
        let stops_early = self.stop_early.then_some(&is_lost as Test<'_>);
        let screen = Screen { observed, is_hopeless: &is_hopeless, stops_early };
        let screen = (distance.is_some() && batch.ask.tolerance < f64::INFINITY).then_some(screen);
        let (values, failures) = self.collect(
            Runs { parameters: batch.parameters, streams: batch.streams, paths: &[] },
            Request { readout: self.readout(), strict: true, screen },
            self.measure.width(observed.len()),
            |fitted, scores| self.measure.score(fitted, observed, batch.ask.tolerance, scores),
        )?;
        Ok(Evaluations {
            values,
            failures: failures.into_iter().map(|failure| failure.1).collect(),
        })
    }

    /// Summarises each observation's mean over the replicates; for a likelihood, its arguments.
    fn evaluate_replicates(&self, batch: Batch<'_>, replicates: Replicates) -> Result<Evaluations> {
        let (observed, count) = (&self.data.values, replicates.count);
        let by_density = matches!(self.readout(), Readout::LogDensities(_));
        let readout = if by_density { Readout::Arguments } else { self.readout() };
        let width = observed.len() * readout.width();
        check_size(width, count)?;
        let common: Vec<Stream> = replicates.stream.slots(0, 0).take(count).collect();
        let mut evaluations = Evaluations::default();
        let at_once = (REPLICATE_VALUES / (width * count).max(1)).max(1);
        for first in (0..batch.runs()).step_by(at_once) {
            let runs = first..batch.runs().min(first + at_once);
            let parameters: Vec<f64> =
                runs.clone().flat_map(|run| batch.parameters_of(run).repeat(count)).collect();
            let (values, failures) = self.collect(
                Runs { parameters: &parameters, streams: &common.repeat(runs.len()), paths: &[] },
                Request { readout, strict: true, screen: None },
                width,
                |fitted, kept| kept.extend_from_slice(fitted),
            )?;
            let summaries = self.workers.map(runs.len(), 16, |run| {
                let (values, mut column) = (&values[run * count * width..], vec![0.0; count]);
                let summary = (0..width).map(|place| {
                    column
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(value, at)| *value = values[at * width + place]);
                    replicates.summary.of(&mut column)
                });
                let summary: Vec<f64> = summary.collect();
                if by_density { self.log_densities(&summary) } else { summary }
            })?;
            for (run, summary) in summaries.iter().enumerate() {
                let own = failures.get(failures.partition_point(|failure| failure.0 < run * count));
                let failure =
                    own.filter(|failure| failure.0 / count == run).map(|failure| failure.1);
                evaluations.push(&self.measure, summary, observed, batch.ask.tolerance, failure);
            }
        }
        Ok(evaluations)
    }

    fn log_densities(&self, arguments: &[f64]) -> Vec<f64> {
        let observations = self.simulator.observer.families().zip(&self.data.values);
        let densities = observations.zip(arguments.as_chunks().0);
        densities.map(|((family, &y), &arguments)| family.log_density(y, arguments)).collect()
    }

    fn evaluate_filter(&self, batch: Batch<'_>, particles: usize) -> Result<Evaluations> {
        let estimates = self.simulator.filter(
            (batch.parameters, batch.streams),
            (&self.data, particles, false),
            self.workers,
            |filter, parameters, stream| filter.log_likelihood(parameters, stream),
        )?;
        Ok(Evaluations {
            values: estimates
                .iter()
                .map(|estimate| estimate.map_or(f64::NAN, |value| -value))
                .collect(),
            failures: estimates.iter().filter_map(|estimate| estimate.err()).collect(),
        })
    }
}

impl Evaluator for ModelEvaluator<'_> {
    fn abilities(&self) -> Abilities {
        let stages = self.stages.iter().max().map_or(1, |last| last + 1);
        Abilities {
            gradient: self.has_gradient(),
            ..self.measure.abilities(self.stages.len(), stages)
        }
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        self.measure.set_pace(&self.stages, &batch.ask.limits);
        match (&self.measure, self.replicates) {
            _ if batch.ask.gradient => self.gradients(batch),
            (&Measure::Filter { particles }, _) => {
                self.evaluate_filter(batch, batch.ask.filter_particles.unwrap_or(particles))
            }
            (_, Some(replicates)) => self.evaluate_replicates(batch, replicates),
            (_, None) => self.evaluate_once(batch),
        }
    }
}

/// Room for a batch's values. A failed allocation would otherwise abort the process.
pub(super) fn not_numbers(width: usize, runs: usize) -> Result<Vec<f64>> {
    check_size(width, runs)?;
    let mut values = Vec::new();
    values.try_reserve_exact(width * runs).map_err(|_| Error::out_of_memory(width * runs))?;
    values.resize(width * runs, f64::NAN);
    Ok(values)
}
