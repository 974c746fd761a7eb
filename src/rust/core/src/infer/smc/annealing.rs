//! The sequence of targets: rising temperatures or falling tolerances.

use serde::Deserialize;

use super::particles::Particles;
use crate::evaluate::Ask;
use crate::weights::normalise;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Annealing {
    /// The prior times exp(-temperature * eta * value), from temperature 0 to `end`.
    Temperature { eta: f64, end: f64 },
    /// The prior, where the value is at most the tolerance.
    Tolerance { min_acceptance: f64 },
}

impl Annealing {
    pub const BAYES: Self = Self::Temperature { eta: 1.0, end: 1.0 };

    pub(super) fn end(self, schedule: &[f64]) -> Option<f64> {
        match self {
            Self::Temperature { end, .. } => Some(end),
            Self::Tolerance { .. } => schedule.last().copied(),
        }
    }

    pub(super) fn min_acceptance(self) -> f64 {
        match self {
            Self::Temperature { .. } => 0.0,
            Self::Tolerance { min_acceptance } => min_acceptance,
        }
    }

    /// The level after `current`; none when no particle would survive a lower tolerance.
    pub(super) fn next(
        self,
        current: Option<f64>,
        particles: &Particles,
        target_cess: f64,
        schedule: &[f64],
    ) -> Result<Option<f64>> {
        let pairs = particles.values.iter().copied().zip(particles.weights.iter().copied());
        let alive = pairs.filter(|&(value, weight)| weight > 0.0 && value.is_finite());
        let mut alive: Vec<(f64, f64)> = alive.collect();
        let least = alive.iter().map(|pair| pair.0).fold(f64::INFINITY, f64::min);
        if let Self::Temperature { eta, end } = self {
            let current = current.unwrap_or(0.0);
            alive.iter_mut().for_each(|pair| pair.0 = eta * (pair.0 - least));
            let rise = temperature_rise(&alive, end - current, target_cess);
            return Ok(Some(
                rise.map_or(end, |rise| (current + rise).clamp(current.next_up(), end)),
            ));
        }
        let ceiling = current.unwrap_or(f64::INFINITY);
        let next = match schedule {
            [] => lower_tolerance(&mut alive, ceiling, target_cess),
            [target] => lower_tolerance(&mut alive, ceiling, target_cess).map(|t| t.max(*target)),
            _ => schedule.iter().copied().find(|&next| current.is_none() || next < ceiling),
        };
        match next {
            Some(next) if next < least && current.is_none() => Err(Error::Sampler(format!(
                "No draw from the priors is within the first tolerance, {next}: the least distance \
                 is {least}. Start the schedule higher, or give only the last tolerance."
            ))),
            _ => Ok(next.filter(|&next| next >= least)),
        }
    }

    /// Takes the weights to the next level, and returns the log of the mean incremental weight.
    /// A failed run gets no weight, but counts in that mean.
    pub fn reweight(self, from: Option<f64>, to: f64, values: &[f64], weights: &mut [f64]) -> f64 {
        for (weight, &value) in weights.iter_mut().zip(values) {
            *weight = libm::log(*weight) + self.log_factor(from, to, value);
        }
        normalise(weights)
    }

    /// The log of the weight that a value gains between two levels; from the prior, if none.
    pub(super) fn log_factor(self, from: Option<f64>, to: f64, value: f64) -> f64 {
        match self {
            _ if !value.is_finite() => f64::NEG_INFINITY,
            Self::Temperature { eta, .. } => -(to - from.unwrap_or(0.0)) * eta * value,
            Self::Tolerance { .. } if value <= to => 0.0,
            Self::Tolerance { .. } => f64::NEG_INFINITY,
        }
    }

    /// The log of the target's ratio between a proposal's value and a particle's.
    #[inline]
    pub(super) fn gain(self, level: f64, old: f64, new: f64) -> f64 {
        match self {
            Self::Temperature { eta, .. } if new.is_finite() => level * eta * (old - new),
            _ => self.log_factor(None, level, new),
        }
    }

    /// The most that any value could gain, and the ask that stops runs which can gain nothing.
    pub(super) fn limits(self, level: f64) -> (f64, Ask) {
        match self {
            Self::Temperature { .. } => (f64::INFINITY, Ask::default()),
            Self::Tolerance { .. } => (0.0, Ask::within(level)),
        }
    }

    /// A guess, from the levels so far, at the share of the steps that is done.
    pub(super) fn progress(self, levels: &[f64], schedule: &[f64], acceptance_rate: f64) -> f64 {
        let steps_left = match (self, self.end(schedule), levels) {
            (Self::Temperature { .. }, Some(end), [.., a, b]) => {
                libm::log(end / b) / libm::log(b / a)
            }
            (_, Some(end), [.., a, b]) => (b - end) / (a - b),
            (_, None, _) => return libm::log(acceptance_rate) / libm::log(self.min_acceptance()),
            _ => return 0.0,
        };
        levels.len() as f64 / (levels.len() as f64 + steps_left)
    }
}

/// The rise at which the conditional effective size (Zhou, Johansen and Aston 2016) falls to its
/// target; none if it stays above it all the way. `alive` holds (excess loss, weight).
fn temperature_rise(alive: &[(f64, f64)], most: f64, target: f64) -> Option<f64> {
    let total: f64 = alive.iter().map(|pair| pair.1).sum();
    let keeps_enough = |rise: f64| {
        let (mut sum, mut squares) = (0.0, 0.0);
        for &(excess, weight) in alive {
            // The floor changes no sum, and keeps clear of the slow subnormal numbers.
            let increment = libm::exp((-rise * excess).max(-300.0));
            sum += weight * increment;
            squares += weight * increment * increment;
        }
        sum * sum >= target * total * squares
    };
    if keeps_enough(most) {
        return None;
    }
    // Losses have any scale, so the bisection is on the log of the rise.
    let largest = alive.iter().map(|pair| pair.0).fold(0.0, f64::max);
    let mut low = libm::log((-libm::log(target) / largest).max(f64::MIN_POSITIVE));
    let mut high = libm::log(most);
    while high - low > 1e-5 {
        let middle = low.midpoint(high);
        if keeps_enough(libm::exp(middle)) { low = middle } else { high = middle }
    }
    Some(libm::exp(high))
}

/// The least distance that keeps `share` of the weight. When ties make that the present tolerance,
/// it is the next distance below.
fn lower_tolerance(alive: &mut [(f64, f64)], ceiling: f64, share: f64) -> Option<f64> {
    alive.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut missing = share * alive.iter().map(|pair| pair.1).sum::<f64>() * (1.0 - 1e-9);
    let mut lowered = None;
    for &(distance, weight) in alive.iter().take_while(|pair| pair.0 < ceiling) {
        lowered = Some(distance);
        missing -= weight;
        if missing <= 0.0 {
            break;
        }
    }
    lowered
}
