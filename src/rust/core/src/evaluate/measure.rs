//! What an evaluator reports for each run.

use serde::Deserialize;

use super::Pace;
use super::distance::Distance;
use super::loss::Loss;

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
    /// Holds a distance that only grows to `pace`, in place of any earlier one.
    pub fn set_pace(&mut self, pace: Option<&Pace>) {
        let Self::Distance(distance) = self else { return };
        if let Distance::Paced(plain, _) = distance {
            *distance = plain.as_ref().clone();
        }
        if let Some(pace) = pace.filter(|_| distance.only_grows()) {
            *distance = Distance::Paced(Box::new(distance.clone()), pace.clone());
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
