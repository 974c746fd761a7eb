//! The parameters as a whole: their joint prior, and the scales on which samplers move.
//!
//! Samplers hand over whole points, so only this file knows that the priors are independent.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;
use statrs::consts::LN_SQRT_2PI;

use super::Prior;
use crate::stream::Generator;

#[derive(Debug, Clone, Deserialize)]
pub struct Space {
    names: Vec<String>,
    priors: Vec<Prior>,
}

/// Where one parameter can lie, and where it is likely to.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub bounds: (f64, f64),
    pub quartiles: (f64, f64),
}

impl Extent {
    pub fn quartile_range(self) -> f64 {
        self.quartiles.1 - self.quartiles.0
    }
}

/// An unbounded scale. A *position* is a point on one, and *parameters* are on the user's scale.
#[derive(Debug, Clone, Copy)]
pub enum Scale {
    /// The normal quantile of the prior's distribution function, on which every prior is N(0, 1).
    NormalScore,
    /// The logit between two bounds, the log of the gap to one, or the parameter itself.
    Unbounded,
}

impl Space {
    #[cfg(test)]
    pub fn new(priors: Vec<Prior>) -> Self {
        Self { names: vec![String::new(); priors.len()], priors }
    }

    pub fn dimension(&self) -> usize {
        self.priors.len()
    }

    pub fn name(&self, index: usize) -> &str {
        &self.names[index]
    }

    pub fn extent(&self, index: usize) -> Extent {
        let prior = &self.priors[index];
        Extent { bounds: prior.bounds(), quartiles: (prior.quantile(0.25), prior.quantile(0.75)) }
    }

    /// Of one point, on the user's scale.
    pub fn log_density(&self, parameters: &[f64]) -> f64 {
        parameters.iter().zip(&self.priors).map(|(&x, prior)| prior.log_density(x)).sum()
    }

    /// The parameters of points on the normal scale, one after another. Standard normal scores
    /// give draws from the prior.
    pub fn parameters(&self, scores: &[f64]) -> Vec<f64> {
        scores.iter().zip(self.priors.iter().cycle()).map(|(&z, p)| p.from_normal(z)).collect()
    }

    /// The positions of parameters, one point after another.
    pub fn positions(&self, scale: Scale, parameters: &[f64]) -> Vec<f64> {
        let position = |(&x, prior)| match scale.position(prior, x) {
            // A parameter on its bound is infinitely far out, where no step could move it.
            at if at.is_infinite() => 4.0 * at.signum(),
            at => at,
        };
        parameters.iter().zip(self.priors.iter().cycle()).map(position).collect()
    }

    /// Fills in the position of a draw from the prior.
    pub fn draw(&self, scale: Scale, generator: &mut Generator, position: &mut [f64]) {
        position.fill_with(|| generator.sample(StandardNormal));
        if let Scale::Unbounded = scale {
            position.copy_from_slice(&self.positions(scale, &self.parameters(position)));
        }
    }

    /// Fills in the parameters at a position, and returns its `log_prior`.
    #[inline]
    pub fn locate(&self, scale: Scale, position: &[f64], parameters: &mut [f64]) -> f64 {
        for ((prior, &at), parameter) in self.priors.iter().zip(position).zip(&mut *parameters) {
            *parameter = match scale {
                Scale::NormalScore => prior.from_normal(at),
                Scale::Unbounded => bounded(prior.bounds(), at),
            };
        }
        self.log_prior(scale, position, parameters)
    }

    /// Turns the gradient of a log likelihood by the parameters into that of the log posterior by
    /// their normal scores.
    pub fn pull_back(&self, scores: &[f64], parameters: &[f64], gradient: &mut [f64]) {
        for (((prior, &z), &x), slope) in
            self.priors.iter().zip(scores).zip(parameters).zip(gradient)
        {
            *slope = *slope * libm::exp(-z * z / 2.0 - LN_SQRT_2PI - prior.log_density(x)) - z;
        }
    }

    /// The log prior density of a position on its scale, to within a constant.
    #[inline]
    pub fn log_prior(&self, scale: Scale, position: &[f64], parameters: &[f64]) -> f64 {
        let terms = self.priors.iter().zip(position).zip(parameters);
        terms.map(|((prior, &at), &x)| scale.log_prior(prior, at, x)).sum()
    }
}

impl Scale {
    fn position(self, prior: &Prior, parameter: f64) -> f64 {
        if let Self::NormalScore = self {
            return prior.to_normal(parameter);
        }
        let (lower, upper) = prior.bounds();
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => libm::log(parameter - lower) - libm::log(upper - parameter),
            (true, false) => libm::log(parameter - lower),
            (false, true) => libm::log(upper - parameter),
            (false, false) => parameter,
        }
    }

    #[inline]
    fn log_prior(self, prior: &Prior, at: f64, parameter: f64) -> f64 {
        if let Self::NormalScore = self {
            return -at * at / 2.0;
        }
        // The Jacobian comes from the position, since a parameter near its bound has lost the gap.
        let (lower, upper) = prior.bounds();
        prior.log_density(parameter)
            + match (lower.is_finite(), upper.is_finite()) {
                (true, true) => -at.abs() - 2.0 * libm::log1p(libm::exp(-at.abs())),
                (false, false) => 0.0,
                _ => at,
            }
    }
}

/// The parameter stays strictly inside its bounds, at which a density may be infinite.
fn bounded((lower, upper): (f64, f64), at: f64) -> f64 {
    let parameter = match (lower.is_finite(), upper.is_finite()) {
        (true, true) if at < 0.0 => lower + (upper - lower) / (1.0 + libm::exp(-at)),
        (true, true) => upper - (upper - lower) / (1.0 + libm::exp(at)),
        (true, false) => lower + libm::exp(at),
        (false, true) => upper - libm::exp(at),
        (false, false) => at,
    };
    parameter.max(lower.next_up()).min(upper.next_down())
}
