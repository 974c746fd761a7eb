//! Approximate Bayesian computation by importance sampling.
//!
//! The samplers work on z = qnorm(prior cdf), where every prior is a standard normal. A *hit* is a
//! run whose distance is at most the tolerance.

mod hits;
mod kernel;
mod lazy;
mod population;
mod proposal;
mod recycle;
mod rounds;
mod runs;

pub use population::Population;
pub use recycle::Recycle;
pub use runs::Runs;

use super::Step;
use super::weights::normalise;

const MAX_RUNS: &str = "max_runs";
const NO_LOWER_DISTANCE: &str = "no_lower_distance";

impl Step {
    fn stopped(self, reason: &str) -> Self {
        Self { finished: true, stop_reason: Some(reason.into()), ..self }
    }
}

/// Weights that sum to one.
fn normalised(log_weights: &[f64]) -> Vec<f64> {
    let mut weights = log_weights.to_vec();
    normalise(&mut weights);
    weights
}

#[cfg(test)]
mod tests;
