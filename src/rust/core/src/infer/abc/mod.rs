//! Approximate Bayesian computation by importance sampling.
//!
//! The samplers work on z = qnorm(prior cdf), where every prior is a standard normal. A *hit* is a
//! run whose distance is at most the tolerance.

mod draws;
mod hits;
mod kernel;
mod lazy;
mod population;
mod proposal;
mod recycle;
mod rounds;

pub use draws::Draws;
pub use population::Population;
pub use recycle::Recycle;

use super::sampler::{MAX_RUNS, NO_LOWER_DISTANCE};
use crate::weights::normalise;

/// The variance of a Metropolis proposal over that of its ABC target. A hit in the tails counts as
/// much as one at the mode, so a chain leaves it only if the tails are proposed often enough.
pub(super) const ABC_SPREAD: f64 = 2.0;

/// Leaves the tolerances that are below one that has been passed.
fn skip_passed(schedule: &mut Vec<f64>, passed: Option<f64>) {
    let count = schedule.partition_point(|&it| passed.is_some_and(|passed| it >= passed));
    schedule.drain(..count.min(schedule.len().saturating_sub(1)));
}

/// Weights that sum to one.
fn normalised(log_weights: &[f64]) -> Vec<f64> {
    let mut weights = log_weights.to_vec();
    normalise(&mut weights);
    weights
}

#[cfg(test)]
mod tests;
