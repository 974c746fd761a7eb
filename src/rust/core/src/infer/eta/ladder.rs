//! The stored levels of one tempering run, from which any eta is read by reweighting.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Bootstrap;
use super::replicates::{ReplicateLoss, Replicates};
use crate::infer::smc::{Annealing, Smc};
use crate::infer::{Context, Sample, Sampler};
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
    particles: usize,
    smc: <Smc as Sampler>::State,
    /// Each has equal weights, and its eta as its level.
    pub rungs: Vec<Sample>,
}

impl Ladder {
    pub fn new(replicate: usize, particles: usize) -> Self {
        Self { replicate, particles, smc: Default::default(), rungs: Vec::new() }
    }

    pub fn add_rung(
        &mut self,
        of: &Bootstrap,
        replicates: &Replicates,
        context: &mut Context,
    ) -> Result<&Sample> {
        if self.rungs.last().is_some_and(|rung| rung.level == TOP) {
            return Err(Error::Sampler(
                "No eta is large enough for the data sets of the bootstrap to disagree. Either the \
                 model fits every block exactly, or the loss does not depend on the parameters."
                    .into(),
            ));
        }
        let end = if self.rungs.is_empty() { BOTTOM } else { TOP };
        let (seed, path) =
            (of.seed.child(4, self.replicate as u64), Annealing::Temperature { eta: 1.0, end });
        let (smc, workers) =
            (Smc::new(of.space.clone(), seed, self.particles, path).into_pilot(), context.workers);
        let mut loss = ReplicateLoss { replicates, index: self.replicate, context };
        let step = smc.step_from(&mut self.smc, &mut Context::new(&mut loss, workers)).map_err(
            |error| match error {
                Error::AllFailed(_) => context.all_failed(),
                other => other,
            },
        )?;
        self.rungs.extend(step.level);
        Ok(&self.rungs[self.rungs.len() - 1])
    }

    /// Climbs as far as `eta`, and pools the rungs around and below it.
    pub fn pool(
        &mut self,
        eta: f64,
        of: &Bootstrap,
        replicates: &Replicates,
        context: &mut Context,
    ) -> Result<Pool> {
        while self.rungs.last().is_none_or(|rung| rung.level < eta) {
            self.add_rung(of, replicates, context)?;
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
