//! What every sampler is given, and what it reports.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::FailureCount;
use crate::evaluate::{Batch, Evaluator};
use crate::stream::Stream;
use crate::workers::Workers;
use crate::{Error, Result};

/// A sampler's value is its whole state: restoring it and stepping on gives the unbroken run.
pub trait Sampler: Serialize + DeserializeOwned {
    /// After an error the state is discarded, and the caller keeps the one before.
    fn step(&mut self, context: &mut Context<'_>) -> Result<Step>;
}

#[derive(Debug, Default, Serialize)]
pub struct Step {
    /// The sample this step completed, if any. It replaces an earlier one at the same level.
    pub level: Option<Sample>,
    pub finished: bool,
    /// Why the sampler finished before its last level, as a code such as `min_acceptance`.
    pub stop_reason: Option<String>,
    /// Sentences for the user.
    pub notes: Vec<String>,
    /// Roughly the share of the work that is done.
    pub progress: f64,
}

pub(super) const MAX_RUNS: &str = "max_runs";
pub(super) const NO_LOWER_DISTANCE: &str = "no_lower_distance";

impl Step {
    pub(super) fn stopped(self, reason: &str) -> Self {
        Self { finished: true, stop_reason: Some(reason.into()), ..self }
    }
}

/// A weighted sample at one temperature or tolerance.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub level: f64,
    /// On the user's scale, particle after particle.
    pub parameters: Vec<f64>,
    /// They sum to one.
    pub weights: Vec<f64>,
    /// The loss or distance that each particle keeps.
    pub values: Vec<f64>,
    /// For ABC, the stream of the run that each particle keeps.
    pub streams: Vec<Stream>,
    pub log_evidence: Option<f64>,
    /// Kish's size after reweighting.
    pub effective_size: f64,
    /// For each parameter, the number of independent draws that would give as accurate a mean.
    pub independent_sizes: Vec<f64>,
    pub resampled: bool,
    pub acceptance_rate: Option<f64>,
    pub move_count: usize,
}

/// The runs spent so far, and those that failed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub evaluations: u64,
    pub failures: Vec<FailureCount>,
}

pub struct Context<'a> {
    evaluator: &'a mut dyn Evaluator,
    pub workers: &'a Workers,
    pub ledger: Ledger,
    pub max_runs: u64,
}

impl<'a> Context<'a> {
    pub fn new(evaluator: &'a mut dyn Evaluator, workers: &'a Workers) -> Self {
        Self { evaluator, workers, ledger: Ledger::default(), max_runs: u64::MAX }
    }

    pub fn runs_left(&self) -> u64 {
        self.max_runs.saturating_sub(self.ledger.evaluations)
    }

    /// The batch's values, NaN for failed runs. A batch that would pass the budget is not run.
    pub fn evaluate(&mut self, batch: Batch<'_>) -> Result<Vec<f64>> {
        self.workers.check()?;
        if batch.runs() == 0 {
            return Ok(Vec::new());
        }
        if batch.runs() as u64 > self.runs_left() {
            return Err(Error::MaxRuns);
        }
        let evaluations = self.evaluator.evaluate(batch)?;
        self.ledger.evaluations += batch.runs() as u64;
        for failure in evaluations.failures {
            FailureCount { first: failure, count: 1 }.add_to(&mut self.ledger.failures);
        }
        Ok(evaluations.values)
    }

    /// The error for a sampler that has no run left to work with.
    pub fn all_failed(&self) -> Error {
        Error::AllFailed(self.ledger.failures.clone())
    }
}
