//! Synthetic likelihood: the probability or density of the observed summaries, from simulated ones.

mod density;
mod support;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::support::Support;
use super::replicated::replicate;
use super::smc::{Annealing, Smc};
use super::{Context, Held, Sample, Sampler, Step};
use crate::evaluate::summary::Summary;
use crate::evaluate::{Abilities, Batch, Evaluations, Evaluator};
use crate::prior::Space;
use crate::stream::Stream;
use crate::weights::normalise;
use crate::{Error, Result};

/// The simulated values held at once.
const PIECE_VALUES: usize = 1 << 22;
/// The relative gap within which a summary equals the observed one.
const ROUNDING: f64 = 1e-14;

/// Tempers minus the log of the synthetic likelihood.
#[derive(Debug, Clone, Deserialize)]
pub struct Synthetic {
    space: Space,
    seed: Stream,
    particles: usize,
    likelihood: Likelihood,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    smc: <Smc as Sampler>::State,
    support: Option<Support>,
}

#[derive(Debug, Clone, Deserialize)]
struct Likelihood {
    /// The summaries of the data.
    observed: Vec<f64>,
    replicates: usize,
    /// The summaries to take of a run's values. With none, they are the summaries already.
    summaries: Vec<Summary>,
}

impl Synthetic {
    fn smc(&self) -> Smc {
        Smc::new(self.space.clone(), self.seed, self.particles, Annealing::BAYES)
    }

    /// Takes a sample from the likelihood that gave its values to this one, by its weights.
    fn revalue(&mut self, sample: &mut Sample, runs: &mut Context<'_>) -> Result<()> {
        let streams: Vec<Stream> = self.seed.child(0, 1).slots(0, 0).take(self.particles).collect();
        let (likelihood, support) = (&self.likelihood, &mut self.state.support);
        let batch = Batch::new(&sample.parameters, &streams);
        let values = Fitted { likelihood, support, runs }.evaluate(batch)?.values;
        for ((weight, old), new) in sample.weights.iter_mut().zip(&sample.values).zip(&values) {
            *weight = libm::log(*weight) + sample.level * (old - new);
        }
        let log_mean = normalise(&mut sample.weights);
        (sample.values, sample.log_evidence) =
            (values, sample.log_evidence.map(|it| it + log_mean));
        if log_mean.is_finite() { Ok(()) } else { Err(runs.all_failed()) }
    }
}

impl Sampler for Synthetic {
    type State = State;
    type Found = Support;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn found(&self) -> Option<Support> {
        self.state.support.clone()
    }

    fn restore(&mut self, mut held: Held<Support>, context: &mut Context<'_>) -> Result<()> {
        self.state.support = held.found.take();
        if let (Some(sample), None) = (&mut held.sample, &self.state.support) {
            self.revalue(sample, context)?;
        }
        self.state.smc = self.smc().restored(held.samples_only(), context)?;
        Ok(())
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        let (smc, workers) = (self.smc(), context.workers);
        let (likelihood, support) = (&self.likelihood, &mut self.state.support);
        let mut evaluator = Fitted { likelihood, support, runs: context };
        match smc.step_from(&mut self.state.smc, &mut Context::new(&mut evaluator, workers)) {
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
    likelihood: &'a Likelihood,
    support: &'a mut Option<Support>,
    runs: &'a mut Context<'b>,
}

impl Evaluator for Fitted<'_, '_> {
    fn abilities(&self) -> Abilities {
        Abilities { noisy: true, ..Abilities::default() }
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        let (dimension, replicates) = (self.likelihood.observed.len(), self.likelihood.replicates);
        let mut values = Vec::with_capacity(batch.runs());
        for sets in pieces(0..batch.runs(), replicates * dimension) {
            let sets = self.simulate(batch, sets)?;
            let survey = || Support::survey(&sets, dimension, replicates);
            let support = &*self.support.get_or_insert_with(survey);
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
        let (likelihood, width) = (self.likelihood, self.runs.abilities().width);
        let set_values = likelihood.replicates * width;
        let mut gaps = Vec::with_capacity(sets.len());
        for sets in pieces(sets, set_values) {
            let (parameters, streams) = replicate(batch, sets.clone(), likelihood.replicates);
            let simulated = self.runs.evaluate(Batch::new(&parameters, &streams))?;
            let of =
                |set: usize| likelihood.gaps(&simulated[set * set_values..][..set_values], width);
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
    fn gaps(&self, simulated: &[f64], width: usize) -> Vec<f64> {
        let mut gaps = Vec::with_capacity(self.replicates * self.observed.len());
        for run in simulated.chunks_exact(width) {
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
