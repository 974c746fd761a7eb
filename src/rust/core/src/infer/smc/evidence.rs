//! A second estimate of the evidence, by bridge sampling between the posterior and the mixture
//! fitted to it. Its error does not grow with the number of steps, as that of their product does,
//! and it does not inherit what the steps got wrong.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::weights::{kish_size, weighted_mean, weighted_variance};

/// The latest sweeps of independent draws that are kept.
const MOST_SWEEPS: usize = 16;
/// Below this many draws in the overlap of the two, the bridge cannot tell its own error.
const LEAST_OVERLAP: f64 = 10.0;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub log: f64,
    /// Of `log`.
    pub variance: f64,
}

/// For each sweep, the log of the unnormalised posterior over the mixture's density: at each
/// particle, and at an independent draw from its mixture.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bridge {
    sweeps: Vec<[Vec<f64>; 2]>,
}

impl Bridge {
    /// Returns how many draws the most stuck particles wait to move, leaving out the top thousandth.
    pub fn add(&mut self, states: Vec<f64>, draws: Vec<f64>) -> f64 {
        let mut sorted = states.clone();
        let top = *sorted.select_nth_unstable_by(states.len() / 1000, |a, b| b.total_cmp(a)).1;
        let chances = draws.iter().map(|draw| libm::exp((draw - top).min(0.0)));
        let wait = draws.len() as f64 / chances.sum::<f64>();
        if self.sweeps.len() == MOST_SWEEPS {
            self.sweeps.remove(0);
        }
        self.sweeps.push([states, draws]);
        wait
    }

    /// The better of this estimate and that of the steps.
    pub fn improve(&self, steps: Evidence, dimension: usize, weights: &[f64]) -> Evidence {
        let prior_constant = -libm::log(TAU) * dimension as f64 / 2.0;
        // Each particle's mean of the optimal bridge, at its states or at its draws.
        let means = |side: usize, log: f64| -> Vec<f64> {
            let sign = 2.0 * side as f64 - 1.0;
            let term = |ratio: f64| 1.0 / (1.0 + libm::exp(sign * (log - prior_constant - ratio)));
            let total = |particle: usize| {
                self.sweeps.iter().map(|it| term(it[side][particle])).sum::<f64>()
            };
            (0..weights.len()).map(|particle| total(particle) / self.sweeps.len() as f64).collect()
        };
        let mean = |terms: &[f64]| weighted_mean(terms.iter().copied(), weights);
        // The steps' estimate is far out if they missed a mode, so the search starts from the states.
        let Some([states, _]) = self.sweeps.last() else { return steps };
        let mut log = weighted_mean(states.iter().copied(), weights) + prior_constant;
        for _ in 0..100 {
            let [at_states, at_draws] = [0, 1].map(|side| means(side, log));
            let (overlap, change) =
                (mean(&at_states), libm::log(mean(&at_draws) / mean(&at_states)));
            log += change;
            if change.abs() < 1e-3 {
                let terms =
                    at_draws.iter().zip(&at_states).map(|(draw, state)| (draw - state) / overlap);
                let size = kish_size(weights);
                let variance = weighted_variance(terms, weights) / size + change * change;
                let is_sound = overlap * size * self.sweeps.len() as f64 > LEAST_OVERLAP;
                return steps.beside(Evidence { log, variance }, is_sound);
            }
        }
        steps
    }
}

impl Evidence {
    /// The two share their particles, so they are not averaged.
    fn beside(self, bridged: Self, is_sound: bool) -> Self {
        let gap = (self.log - bridged.log).powi(2);
        let agree = gap < 4.0 * (self.variance + bridged.variance);
        match (is_sound, agree) {
            (true, true) if self.variance < bridged.variance => self,
            (true, _) => bridged,
            (false, _) => self,
        }
    }
}
