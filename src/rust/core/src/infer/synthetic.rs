//! Synthetic likelihood: the probability or density of the observed summaries, from simulated ones.

mod density;
mod support;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::support::Support;
use super::replicated::replicate;
use super::{Context, Sampler, Step};
use crate::evaluate::summary::Summary;
use crate::evaluate::{Batch, Evaluations, Evaluator};
use crate::{Error, Result};

/// The simulated values held at once.
const PIECE_VALUES: usize = 1 << 22;
/// The relative gap within which a summary equals the observed one.
const ROUNDING: f64 = 1e-14;

/// Runs `sampler` with minus the log of the synthetic likelihood as its loss.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Synthetic<S> {
    sampler: S,
    likelihood: Likelihood,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Likelihood {
    /// The summaries of the data.
    observed: Vec<f64>,
    replicates: usize,
    /// The number of values that the evaluator gives for a run.
    width: usize,
    /// The summaries to take of those values. With none, they are the summaries already.
    summaries: Vec<Summary>,
    #[serde(default)]
    support: Option<Support>,
}

impl<S: Sampler> Sampler for Synthetic<S> {
    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        let workers = context.workers;
        let mut evaluator = Fitted { likelihood: &mut self.likelihood, runs: context };
        match self.sampler.step(&mut Context::new(&mut evaluator, workers)) {
            Err(Error::AllFailed(_)) if context.ledger.failures.is_empty() => Err(Error::Sampler(
                "The summaries have no likelihood: at every parameter set, one of them \
                 had the same value in all runs, and not the observed one."
                    .into(),
            )),
            Err(Error::AllFailed(_)) => Err(context.all_failed()),
            outcome => outcome,
        }
    }
}

/// Spends the outer context's runs, so that its budget and ledger count every replicate.
struct Fitted<'a, 'b> {
    likelihood: &'a mut Likelihood,
    runs: &'a mut Context<'b>,
}

impl Evaluator for Fitted<'_, '_> {
    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        let (dimension, replicates) = (self.likelihood.observed.len(), self.likelihood.replicates);
        let mut values = Vec::with_capacity(batch.runs());
        for sets in pieces(0..batch.runs(), replicates * dimension) {
            let sets = self.simulate(batch, sets)?;
            let survey = || Support::survey(&sets, dimension, replicates);
            let support = &*self.likelihood.support.get_or_insert_with(survey);
            let observed = &self.likelihood.observed;
            // Failed runs count among the replicates, and so lower the likelihood by their share.
            let loss = |set: usize| {
                libm::log(replicates as f64) - support.log_intensity(&sets[set], observed)
            };
            values.extend(self.runs.workers.map(sets.len(), 8, loss)?);
        }
        Ok(Evaluations { values, failures: Vec::new() })
    }
}

impl Fitted<'_, '_> {
    /// The gaps of each set's runs.
    fn simulate(&mut self, batch: Batch<'_>, sets: Range<usize>) -> Result<Vec<Vec<f64>>> {
        let likelihood = &*self.likelihood;
        let set_values = likelihood.replicates * likelihood.width;
        let mut gaps = Vec::with_capacity(sets.len());
        for sets in pieces(sets, set_values) {
            let (parameters, streams) = replicate(batch, sets.clone(), likelihood.replicates);
            let simulated = self.runs.evaluate(Batch::new(&parameters, &streams))?;
            let of = |set: usize| likelihood.gaps(&simulated[set * set_values..][..set_values]);
            gaps.extend(self.runs.workers.map(sets.len(), 8, of)?);
        }
        Ok(gaps)
    }
}

fn pieces(sets: Range<usize>, set_values: usize) -> impl Iterator<Item = Range<usize>> {
    let (piece, end) = ((PIECE_VALUES / set_values).max(1), sets.end);
    sets.step_by(piece).map(move |first| first..end.min(first + piece))
}

impl Likelihood {
    /// The summaries less the observed ones, for each run that did not fail.
    fn gaps(&self, simulated: &[f64]) -> Vec<f64> {
        let mut gaps = Vec::with_capacity(self.replicates * self.observed.len());
        for run in simulated.chunks_exact(self.width) {
            let first = gaps.len();
            gaps.extend(self.observed.iter().enumerate().map(|(j, observed)| {
                let gap = self.summaries.get(j).map_or_else(|| run[j], |it| it.of(run)) - observed;
                if gap.abs() <= ROUNDING * observed.abs() { 0.0 } else { gap }
            }));
            if !gaps[first..].iter().all(|gap| gap.is_finite()) {
                gaps.truncate(first);
            }
        }
        gaps
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use statrs::distribution::{Continuous, Normal};

    use super::density::log_intensity;

    #[test]
    fn runs_that_look_gaussian_get_the_normal_density() {
        let density = Normal::new(1.5, 1.0).unwrap().pdf(0.0);
        let log = log_intensity(&[0.5, 1.5, 2.5], &[false]);
        assert_relative_eq!(log, libm::log(3.0 * density), epsilon = 1e-9);
    }

    #[test]
    fn a_determined_summary_drops_out_if_it_matches_and_rules_out_if_not() {
        let runs = [0.5, 1.5, 2.5, 5.5];
        let beside = |other: fn(f64) -> f64| {
            log_intensity(runs.map(|x| [x, other(x)]).as_flattened(), &[false; 2])
        };
        let alone = log_intensity(&runs, &[false]);
        assert_relative_eq!(beside(|_| 0.0), alone, epsilon = 1e-9);
        assert_relative_eq!(beside(|x| 3.0 * x), alone, epsilon = 1e-9);
        assert_eq!(beside(|_| 1.0), f64::NEG_INFINITY);
    }
}
