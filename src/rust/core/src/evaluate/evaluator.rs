//! The one interface between samplers and models.

use serde::{Deserialize, Serialize};

use super::Measure;
use crate::Result;
use crate::error::Failure;
use crate::stream::Stream;

/// What an evaluator can do. A sampler asks for no more.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Abilities {
    /// The number of values for each run.
    pub width: usize,
    /// Whether those are the terms of a loss, one for each observation.
    pub terms: bool,
    /// The number of stages in a run. It can be given up at the end of each but the last.
    pub stages: usize,
    /// Whether it can differentiate its one value, which then needs no stream.
    pub gradient: bool,
    /// Whether its value is an estimate or a distance, which differs between streams.
    pub noisy: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self { width: 1, terms: false, stages: 1, gradient: false, noisy: false }
    }
}

/// What a batch asks of its evaluator. It travels through R, and to workers, as it is.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    /// A distance above this is reported as infinite, which lets its run stop early.
    pub tolerance: f64,
    /// None, or for each stage but the last, the largest distance that a run may have at its end.
    /// A run above one is out of tolerance, and every run gives its distance at every stage.
    pub limits: Vec<f64>,
    /// The size of the particle filter, in place of the measure's own.
    pub filter_particles: Option<usize>,
    /// Whether each run's value is followed by its derivative by each parameter.
    pub gradient: bool,
}

static PLAIN: Ask =
    Ask { tolerance: f64::INFINITY, limits: Vec::new(), filter_particles: None, gradient: false };

impl Default for Ask {
    fn default() -> Self {
        PLAIN.clone()
    }
}

impl Ask {
    pub fn within(tolerance: f64) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// The number of values for each run in the answer.
    pub fn width(&self, abilities: Abilities, parameters: usize) -> usize {
        abilities.width + self.limits.len() + if self.gradient { parameters } else { 0 }
    }
}

/// Runs to evaluate. A run's result depends only on its own parameters and stream.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    /// The free parameters, run after run.
    pub parameters: &'a [f64],
    pub streams: &'a [Stream],
    pub ask: &'a Ask,
}

impl<'a> Batch<'a> {
    pub fn new(parameters: &'a [f64], streams: &'a [Stream]) -> Self {
        Self { parameters, streams, ask: &PLAIN }
    }

    pub fn asking(self, ask: &'a Ask) -> Self {
        Self { ask, ..self }
    }

    /// The first `count` runs, and the rest.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let parameters = self.parameters.split_at(self.parameters.len() / self.runs() * count);
        let streams = self.streams.split_at(count);
        let part = |parameters, streams| Self { parameters, streams, ..self };
        (part(parameters.0, streams.0), part(parameters.1, streams.1))
    }

    pub fn runs(&self) -> usize {
        self.streams.len()
    }

    pub fn parameters_of(&self, run: usize) -> &'a [f64] {
        let dimension = self.parameters.len() / self.runs();
        &self.parameters[run * dimension..][..dimension]
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Evaluations {
    /// The same number of values for each run, run after run. A failed run's are NaN. An infinite
    /// loss or distance is no failure: the data are impossible, or the run is out of tolerance.
    pub values: Vec<f64>,
    /// One for each failed run, in the order of the runs.
    pub failures: Vec<Failure>,
}

impl Evaluations {
    /// Adds a run, scored from `fitted` unless it has failed already. A score of NaN fails it.
    pub fn push(
        &mut self,
        measure: &Measure,
        fitted: &[f64],
        observed: &[f64],
        tolerance: f64,
        failure: Option<Failure>,
    ) {
        let first = self.values.len();
        measure.score(fitted, observed, tolerance, &mut self.values);
        let is_spoilt = fitted.iter().chain(&self.values[first..]).any(|value| value.is_nan());
        if let Some(failure) = failure.or(is_spoilt.then(Failure::not_a_number)) {
            self.values[first..].fill(f64::NAN);
            self.failures.push(failure);
        }
    }
}

pub trait Evaluator {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations>;
}

/// An evaluator with one value for each run, from a Rust function.
pub struct FnEvaluator<F>(pub F);

impl<F: FnMut(&[f64], Stream) -> f64> Evaluator for FnEvaluator<F> {
    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        let values: Vec<f64> = (0..batch.runs())
            .map(|run| (self.0)(batch.parameters_of(run), batch.streams[run]))
            .map(|value| if value > batch.ask.tolerance { f64::INFINITY } else { value })
            .collect();
        let failed = values.iter().filter(|value| value.is_nan());
        let failures = failed.map(|_| Failure::not_a_number()).collect();
        Ok(Evaluations { values, failures })
    }
}
