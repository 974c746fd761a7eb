//! Whether the particles, run on as chains, have mixed and stopped drifting.
//!
//! The chains run in rounds. For each parameter's position and its squared distance from the centre,
//! which the tails dominate, two things must hold. The chains' own means must vary little beside the
//! variance within them, so that single chains have crossed the posterior (Margossian and others
//! 2024). And those means must not have shifted since the round before.

use serde::{Deserialize, Serialize};

use super::particles::Particles;
use crate::prior::normal_quantile;
use crate::weights::{kish_size, weighted_mean, weighted_variance};

/// The chance that chains which have settled are found to drift.
const FALSE_ALARMS: f64 = 0.02;
/// A drift below this many sds would change no conclusion, however sure it is.
const NEGLIGIBLE_DRIFT: f64 = 0.02;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    centre: Vec<f64>,
    /// For each chain, and in it each parameter: the sums of the first, second and fourth powers of
    /// the distance from the centre.
    sums: Vec<[f64; 3]>,
    pub length: usize,
}

/// What a round shows of one parameter.
pub struct Finding {
    /// The number of independent draws that one chain's round is worth, for the position and its square.
    pub worth: [f64; 2],
    pub drifts: bool,
}

impl Tally {
    pub fn new(particles: &Particles) -> Self {
        let dimension = particles.dimension();
        let column = |j: usize| particles.positions[j..].iter().step_by(dimension).copied();
        let centre = (0..dimension).map(|j| weighted_mean(column(j), &particles.weights)).collect();
        Self { centre, sums: vec![[0.0; 3]; particles.positions.len()], length: 0 }
    }

    pub fn add(&mut self, particles: &Particles) {
        let gaps = particles.positions.iter().zip(self.centre.iter().cycle()).map(|(x, c)| x - c);
        for (sums, gap) in self.sums.iter_mut().zip(gaps) {
            let square = gap * gap;
            *sums = [sums[0] + gap, sums[1] + square, sums[2] + square * square];
        }
        self.length += 1;
    }

    /// Each chain's mean of the three powers, for one parameter.
    fn means(&self, parameter: usize) -> impl Iterator<Item = [f64; 3]> + Clone {
        let sums = self.sums[parameter..].iter().step_by(self.centre.len());
        sums.map(|sums| sums.map(|sum| sum / self.length as f64))
    }

    pub fn findings(&self, earlier: &Self, weights: &[f64]) -> Vec<Finding> {
        let tests = 4.0 * self.centre.len() as f64;
        let errors = normal_quantile(1.0 - FALSE_ALARMS / tests) / kish_size(weights).sqrt();
        let find = |j: usize| {
            let shift = self.centre[j] - earlier.centre[j];
            let before =
                earlier.means(j).map(|[a, b, _]| [a - shift, b - shift * (2.0 * a - shift)]);
            let mut finding = Finding { worth: [1.0; 2], drifts: false };
            for power in 0..2 {
                let means = self.means(j).map(|means| means[power]);
                let squares = weighted_mean(self.means(j).map(|means| means[power + 1]), weights);
                let variance = squares - weighted_mean(means.clone(), weights).powi(2);
                let worth = variance / weighted_variance(means.clone(), weights);
                finding.worth[power] = worth.max(1.0);
                let changes = means.zip(before.clone()).map(|(now, before)| now - before[power]);
                let noise = errors * weighted_variance(changes.clone(), weights).sqrt();
                let allowed = noise.max(NEGLIGIBLE_DRIFT * variance.sqrt());
                finding.drifts |= weighted_mean(changes, weights).abs() > allowed;
            }
            finding
        };
        (0..self.centre.len()).map(find).collect()
    }
}
