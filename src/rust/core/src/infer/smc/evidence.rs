//! A second estimate of the evidence, by bridge sampling between the posterior and the mixture
//! fitted to it. Its error does not grow with the number of steps, as that of their product does.

use serde::{Deserialize, Serialize};

use crate::weights::{kish_size, weighted_mean};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub log: f64,
    /// Roughly, of `log`.
    pub variance: f64,
}

impl Evidence {
    /// `states` and `proposals` hold the log of the unnormalised posterior over the mixture's
    /// density, at each particle and at an independent draw from its mixture.
    pub fn bridged(self, states: &[f64], proposals: &[f64], weights: &[f64]) -> Self {
        let mean_logistic = |ratios: &[f64], sign: f64, log: f64| {
            weighted_mean(ratios.iter().map(|r| 1.0 / (1.0 + libm::exp(sign * (log - r)))), weights)
        };
        let (mut log, mut overlap) = (self.log, 0.0);
        // The fixed point of the optimal bridge, which a few rounds reach from so good a start.
        for _ in 0..8 {
            overlap = mean_logistic(states, -1.0, log);
            log += libm::log(mean_logistic(proposals, 1.0, log) / overlap);
        }
        let variance = (1.0 / overlap - 2.0).max(0.01) / kish_size(weights);
        // The estimates share their particles, so they are not averaged, and a near tie keeps the
        // one that is unbiased.
        if log.is_finite() && 2.0 * variance < self.variance {
            Self { log, variance }
        } else {
            self
        }
    }
}
