//! What a chain accepts on: a likelihood, or an unbiased estimate of one.

use serde::{Deserialize, Serialize};

use crate::evaluate::{Ask, Batch};
use crate::infer::abc::ABC_SPREAD;
use crate::infer::replicated::replicate;
use crate::infer::{Context, Sample};
use crate::stream::Stream;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// The evaluator gives minus its log.
    Direct,
    /// The evaluator gives distances, and the estimate is the share of them within the tolerance.
    Hits { tolerance: f64, replicates: usize },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Estimate {
    pub log: f64,
    /// The evaluator's value for the run that the chain keeps, and that run's stream.
    pub value: f64,
    pub stream: Stream,
}

impl Estimate {
    pub fn is_zero(&self) -> bool {
        self.log == f64::NEG_INFINITY
    }
}

impl Likelihood {
    /// The temperature or tolerance of the chain's sample.
    pub fn level(self) -> f64 {
        match self {
            Self::Direct => 1.0,
            Self::Hits { tolerance, .. } => tolerance,
        }
    }

    /// Whether every draw of a pilot's sample is possible, so that it can stand in for the chains'.
    pub fn admits(self, sample: &Sample) -> bool {
        match self {
            Self::Direct => sample.values.iter().all(|value| value.is_finite()),
            Self::Hits { tolerance, .. } => sample.values.iter().all(|&value| value <= tolerance),
        }
    }

    pub fn largest_log(self) -> f64 {
        match self {
            Self::Direct => f64::INFINITY,
            Self::Hits { .. } => 0.0,
        }
    }

    /// How much wider than the target proposals should be.
    pub fn spread(self) -> f64 {
        match self {
            Self::Direct => 1.0,
            Self::Hits { .. } => ABC_SPREAD,
        }
    }

    /// Whether few moves show that steps are too long. Where hits are rare, shorter ones are no cure.
    pub fn may_narrow(self) -> bool {
        matches!(self, Self::Direct)
    }

    /// One estimate for each stream. A failed run counts as a likelihood of zero, or as a miss.
    pub fn estimate(self, batch: Batch<'_>, context: &mut Context<'_>) -> Result<Vec<Estimate>> {
        let Self::Hits { tolerance, replicates } = self else {
            let values = context.evaluate(batch)?;
            return Ok(values.into_iter().zip(batch.streams).map(|(v, &s)| direct(v, s)).collect());
        };
        let (parameters, streams) = replicate(batch, 0..batch.runs(), replicates);
        let distances =
            context.evaluate(Batch::new(&parameters, &streams).asking(&Ask::within(tolerance)))?;
        let share = |(distances, streams): (&[f64], &[Stream])| {
            let hits = || (0..replicates).filter(|&run| distances[run] <= tolerance);
            let kept = hits().next().unwrap_or(0);
            let log = libm::log(hits().count() as f64 / replicates as f64);
            Estimate { log, value: distances[kept].min(f64::INFINITY), stream: streams[kept] }
        };
        Ok(distances.chunks(replicates).zip(streams.chunks(replicates)).map(share).collect())
    }

    /// The estimate that a particle of the pilot's sample stands for.
    pub fn kept_by(self, sample: &Sample, row: usize) -> Estimate {
        let value = sample.values[row];
        let stream = sample.streams.get(row).copied().unwrap_or(Stream(0.0));
        match self {
            Self::Direct => direct(value, stream),
            Self::Hits { replicates, .. } => {
                Estimate { log: -libm::log(replicates as f64), value, stream }
            }
        }
    }

    pub fn never_positive(self, context: &Context<'_>) -> Error {
        let runs = context.ledger.evaluations;
        let failed: u64 = context.ledger.failures.iter().map(|failures| failures.count).sum();
        match self {
            Self::Hits { tolerance, .. } if failed < runs => Error::Sampler(format!(
                "None of {runs} runs came within {tolerance} of the data, so no chain left its \
                 start. Raise the tolerance, or leave out `start` to have one searched for."
            )),
            _ => context.all_failed(),
        }
    }

    /// The error for a pilot that ended at `reached`, short of the target.
    pub fn out_of_reach(self, reached: Option<&Sample>, context: &Context<'_>) -> Error {
        let (runs, target) = (context.ledger.evaluations, self.level());
        let reached =
            reached.map(|level| format!(", and got no lower than {}", level.level as f32));
        Error::Sampler(format!(
            "The search for a start within {target} of the data took {runs} runs{}. Raise the \
             tolerance, or give `start`.",
            reached.unwrap_or_default()
        ))
    }
}

fn direct(value: f64, stream: Stream) -> Estimate {
    let value = if value.is_nan() { f64::INFINITY } else { value };
    Estimate { log: -value, value, stream }
}
