//! The unbounded scales on which particles move.

use crate::prior::Prior;

#[derive(Debug, Clone, Copy)]
pub enum Scale {
    /// The normal quantile of the prior's distribution function, on which every prior is N(0, 1).
    NormalScore,
    /// The logit between two bounds, the log of the gap to one, or the parameter itself.
    Unbounded,
}

impl Scale {
    /// The position of the parameter whose normal score is `score`.
    pub fn position(self, prior: &Prior, score: f64) -> f64 {
        if let Self::NormalScore = self {
            return score;
        }
        let (parameter, (lower, upper)) = (prior.from_normal(score), prior.bounds());
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => libm::log(parameter - lower) - libm::log(upper - parameter),
            (true, false) => libm::log(parameter - lower),
            (false, true) => libm::log(upper - parameter),
            (false, false) => parameter,
        }
    }

    /// Fills in the parameters at a position, and returns the position's log prior density, to
    /// within a constant.
    #[inline]
    pub fn locate(self, priors: &[Prior], position: &[f64], parameters: &mut [f64]) -> f64 {
        let mut log_prior = 0.0;
        for ((prior, &at), parameter) in priors.iter().zip(position).zip(parameters) {
            *parameter = match self {
                Self::NormalScore => prior.from_normal(at),
                Self::Unbounded => bounded(prior.bounds(), at),
            };
            log_prior += self.log_prior(prior, at, *parameter);
        }
        log_prior
    }

    #[inline]
    pub fn log_prior(self, prior: &Prior, at: f64, parameter: f64) -> f64 {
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
