//! What every sampler is given, and what it reports.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::FailureCount;
use crate::evaluate::{Abilities, Batch, Evaluator};
use crate::stream::Stream;
use crate::workers::Workers;
use crate::{Error, Result};

/// A sampler is read from its settings, which R writes, and holds a private state.
pub trait Sampler: DeserializeOwned {
    /// With it, stepping on gives the unbroken run. No other build reads it, so it is free to change.
    type State: Default + Serialize + DeserializeOwned;
    /// Any result besides samples. Saved fits hold it, so a new field needs a default.
    type Found: Serialize + DeserializeOwned;

    fn state(&mut self) -> &mut Self::State;

    /// After an error the state is discarded, and the caller keeps the one before.
    fn step(&mut self, context: &mut Context<'_>) -> Result<Step>;

    /// Makes a state that keeps the work in the results so far. There may be none. The default,
    /// which starts again, suits only a sampler that has no result until it ends.
    fn restore(&mut self, _held: Held<Self::Found>, _context: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn found(&self) -> Option<Self::Found> {
        None
    }

    /// Whether the state can serve the settings, which may have a new target.
    fn can_go_on(&self) -> bool {
        true
    }

    /// A step of a sampler whose state is part of another's.
    fn step_from(mut self, state: &mut Self::State, context: &mut Context<'_>) -> Result<Step> {
        std::mem::swap(self.state(), state);
        let step = self.step(context);
        std::mem::swap(self.state(), state);
        step
    }

    /// The state that `restore` makes.
    fn restored(mut self, held: Held<Self::Found>, context: &mut Context) -> Result<Self::State> {
        self.restore(held, context)?;
        Ok(std::mem::take(self.state()))
    }
}

/// A sampler's public results so far.
#[derive(Debug, Deserialize)]
pub struct Held<Found> {
    pub levels: Vec<f64>,
    /// At the last of them.
    pub sample: Option<Sample>,
    pub found: Option<Found>,
}

impl<Found> Held<Found> {
    pub(super) fn samples_only(self) -> Held<()> {
        Held { levels: self.levels, sample: self.sample, found: None }
    }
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
    pub(super) fn last() -> Self {
        Self { finished: true, progress: 1.0, ..Self::default() }
    }

    pub(super) fn stopped(self, reason: &str) -> Self {
        Self { finished: true, stop_reason: Some(reason.into()), ..self }
    }
}

/// A weighted sample at one temperature or tolerance.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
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
    pub log_evidence_se: Option<f64>,
    /// If the sampler checked its convergence, the parameters that failed.
    pub unsettled: Option<Vec<usize>>,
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

impl Ledger {
    /// Refuses runs that would pass the budget.
    pub fn afford(&self, runs: u64, max_runs: u64) -> Result<()> {
        if runs > max_runs.saturating_sub(self.evaluations) { Err(Error::MaxRuns) } else { Ok(()) }
    }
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

    pub fn abilities(&self) -> Abilities {
        self.evaluator.abilities()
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
        self.ledger.afford(batch.runs() as u64, self.max_runs)?;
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
