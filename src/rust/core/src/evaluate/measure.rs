//! What an evaluator reports for each run.

use serde::Deserialize;

use super::distance::Distance;
use super::loss::Loss;
use super::{Abilities, Pace};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// A simulated data set, with observation noise.
    Draws,
    /// The noise-free mean of each observation.
    Means,
    /// The three arguments of each observation's distribution; unused ones are zero.
    Arguments,
    Loss(Loss),
    /// The loss's term for each observation.
    Terms(Loss),
    /// The distance from a simulated data set, with noise, to the data.
    Distance(Distance),
    /// Minus the log of a particle filter's estimate of the likelihood.
    Filter {
        particles: usize,
    },
}

impl Measure {
    /// The abilities of an evaluator of this measure whose runs have so many `stages`.
    pub fn abilities(&self, observations: usize, stages: usize) -> Abilities {
        let (width, stages) = match self {
            Self::Distance(distance) if distance.only_grows() => (1, stages),
            _ => (self.width(observations), 1),
        };
        let noisy = matches!(self, Self::Distance(_) | Self::Filter { .. });
        Abilities { width, terms: matches!(self, Self::Terms(_)), stages, gradient: false, noisy }
    }

    /// Holds a distance to the `limits`, if any, in place of earlier ones. `stages` has the stage
    /// of each observation.
    pub fn set_pace(&mut self, stages: &[usize], limits: &[f64]) {
        let Self::Distance(distance) = self else { return };
        if let Distance::Paced(plain, _) = distance {
            *distance = plain.as_ref().clone();
        }
        if !limits.is_empty() {
            let pace = Pace { stages: stages.to_vec(), limits: limits.to_vec() };
            *distance = Distance::Paced(Box::new(distance.clone()), pace);
        }
    }

    /// The number of values for each run.
    pub fn width(&self, observations: usize) -> usize {
        match self {
            Self::Draws | Self::Means | Self::Terms(_) => observations,
            Self::Arguments => 3 * observations,
            Self::Distance(Distance::Paced(_, pace)) => pace.limits.len() + 1,
            Self::Loss(_) | Self::Distance(_) | Self::Filter { .. } => 1,
        }
    }

    /// Appends one run's values. `fitted` is what the measure reads of the run: draws, means,
    /// arguments or log densities.
    pub fn score(&self, fitted: &[f64], observed: &[f64], tolerance: f64, out: &mut Vec<f64>) {
        match self {
            Self::Draws | Self::Means | Self::Arguments | Self::Filter { .. } => {
                out.extend_from_slice(fitted);
            }
            Self::Loss(loss) => out.push(loss.total(fitted, observed)),
            Self::Terms(loss) => out.extend(loss.terms(fitted, observed)),
            Self::Distance(distance) => {
                let value = distance.between(fitted, observed);
                let value = if value > tolerance { f64::INFINITY } else { value };
                match distance {
                    Distance::Paced(plain, pace) if value.is_finite() => {
                        out.extend(pace.profile(plain, fitted, observed));
                    }
                    _ => out.extend(std::iter::repeat_n(value, self.width(observed.len()))),
                }
            }
        }
    }
}
