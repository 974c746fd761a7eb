//! The stored levels of one tempering run, from which any eta is read by reweighting.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::replicates::{ReplicateLoss, Replicates};
use crate::infer::smc::{Annealing, Smc};
use crate::infer::{Context, Sample, Sampler};
use crate::prior::Prior;
use crate::stream::Stream;
use crate::weights::{kish_size, log_sum_exp, normalise};
use crate::{Error, Result};

/// The ends of every ladder: as good as the prior, and past any useful eta.
const BOTTOM: f64 = 1e-300;
const TOP: f64 = 1e300;
/// An eta is read from the levels down to this many times lower.
const REACH: f64 = 16.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ladder {
    replicate: usize,
    smc: Smc,
    /// Each has equal weights, and its eta as its level.
    pub rungs: Vec<Sample>,
}

impl Ladder {
    pub fn new(replicate: usize, priors: &[Prior], particles: usize, seed: Stream) -> Self {
        let (seed, path) =
            (seed.child(4, replicate as u64), Annealing::Temperature { eta: 1.0, end: BOTTOM });
        Self { replicate, smc: Smc::new(priors.to_vec(), seed, particles, path), rungs: Vec::new() }
    }

    pub fn add_rung(&mut self, replicates: &Replicates, context: &mut Context) -> Result<&Sample> {
        if self.rungs.last().is_some_and(|rung| rung.level == TOP) {
            return Err(Error::Sampler(
                "No eta is large enough for the data sets of the bootstrap to disagree. Either the \
                 model fits every block exactly, or the loss does not depend on the parameters."
                    .into(),
            ));
        }
        let workers = context.workers;
        let mut loss = ReplicateLoss { replicates, index: self.replicate, context };
        let step =
            self.smc.step(&mut Context::new(&mut loss, workers)).map_err(|error| match error {
                Error::AllFailed(_) => context.all_failed(),
                other => other,
            })?;
        self.smc.path = Annealing::Temperature { eta: 1.0, end: TOP };
        self.rungs.extend(step.level);
        Ok(&self.rungs[self.rungs.len() - 1])
    }

    /// Climbs as far as `eta`, and pools the rungs around and below it.
    pub fn pool(
        &mut self,
        eta: f64,
        replicates: &Replicates,
        context: &mut Context,
    ) -> Result<Pool> {
        while self.rungs.last().is_none_or(|rung| rung.level < eta) {
            self.add_rung(replicates, context)?;
        }
        let below = |eta: f64| self.rungs.partition_point(|rung| rung.level < eta);
        let span = below(eta / REACH).saturating_sub(1)..=below(eta);
        let rungs = &self.rungs[span.clone()];
        let log_density = |&loss: &f64| {
            log_sum_exp(
                rungs.iter().map(|rung| -rung.level * loss - rung.log_evidence.unwrap_or(0.0)),
            )
        };
        let log_densities = rungs.iter().flat_map(|rung| &rung.values).map(log_density).collect();
        Ok(Pool { eta, span, log_densities })
    }
}

/// Several rungs as one importance sample from their mixture. The flatter ones cover posteriors
/// that the bootstrap has shifted or widened, and keep the weights' variance finite.
pub struct Pool {
    eta: f64,
    pub span: RangeInclusive<usize>,
    /// Of each point under the mixture, relative to the prior.
    log_densities: Vec<f64>,
}

pub struct Reading {
    pub effective_size: f64,
    /// For each parameter, the posterior probability below the fit.
    pub below_fit: Vec<f64>,
}

impl Pool {
    /// The posterior under the `losses` of the pool's points, which are on the rungs of `ladder`.
    pub fn read(&self, ladder: &Ladder, losses: impl Iterator<Item = f64>, fit: &[f64]) -> Reading {
        let log_weight = |(loss, log_density): (f64, &f64)| {
            if loss.is_finite() { -self.eta * loss - log_density } else { f64::NEG_INFINITY }
        };
        let mut weights: Vec<f64> = losses.zip(&self.log_densities).map(log_weight).collect();
        normalise(&mut weights);
        let mut below_fit = vec![0.0; fit.len()];
        let rungs = &ladder.rungs[self.span.clone()];
        let points = rungs.iter().flat_map(|rung| rung.parameters.chunks_exact(fit.len()));
        for (point, weight) in points.zip(&weights) {
            for ((below, x), fitted) in below_fit.iter_mut().zip(point).zip(fit) {
                *below += weight * f64::from(x < fitted);
            }
        }
        Reading { effective_size: kish_size(&weights), below_fit }
    }
}
