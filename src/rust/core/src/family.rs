//! Observation models. Arguments come in the order of their formulas in R.

use libm::{lgamma, log, log1p};
use rand_distr::Distribution;
use serde::Deserialize;
use statrs::distribution::{self as density, Continuous};

use crate::limits::MAX_COUNT;
use crate::stream::Generator;

/// How far a solver's error may put a mean or a probability outside its range.
const SLACK: f64 = 1e-6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Family {
    /// An output without noise: its first argument.
    #[serde(rename = "none")]
    None,
    Poisson,
    NegBinomial,
    Binomial,
    BetaBinomial,
    Normal,
    LogNormal,
    Gamma,
    StudentT,
}

/// `x` if it lies between 0 and `upper`, or the bound that it misses by no more than `SLACK`.
fn within(x: f64, upper: f64) -> Option<f64> {
    (-SLACK..=upper + SLACK).contains(&x).then(|| x.clamp(0.0, upper))
}

/// x ln y, which is 0 when x is.
fn times_log(x: f64, log_y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * log_y }
}

/// Gives ln of s (s + 1) ... (s + n - 1) / s^n, which stays accurate as s grows without bound.
/// It remembers its work, since s is often the same for every observation, and n for every particle.
pub(crate) struct Rising {
    s: f64,
    /// ln Gamma(s) and ln s, and the latest n with its answer.
    logs: Option<(f64, f64)>,
    latest: (f64, f64),
}

impl Rising {
    pub fn new(s: f64) -> Self {
        Self { s, logs: None, latest: (0.0, 0.0) }
    }

    #[inline]
    pub fn move_to(&mut self, s: f64) {
        if s != self.s {
            *self = Self::new(s);
        }
    }

    fn log_ratio(&mut self, n: f64) -> f64 {
        let s = self.s;
        if n == 0.0 || s == f64::INFINITY {
            return 0.0;
        } else if n != self.latest.0 && s > 1e3 {
            self.latest = (n, (s + n - 0.5) * log1p(n / s) - n - n / (12.0 * s * (s + n)));
        } else if n != self.latest.0 {
            let (log_gamma, log_s) = *self.logs.get_or_insert_with(|| (lgamma(s), log(s)));
            self.latest = (n, lgamma(s + n) - log_gamma - n * log_s);
        }
        self.latest.1
    }
}

fn log_rising_ratio(s: f64, n: f64) -> f64 {
    Rising::new(s).log_ratio(n)
}

#[inline]
pub(crate) fn poisson_kernel(y: f64, mean: f64, log_mean: f64) -> f64 {
    times_log(y, log_mean) - mean
}

/// `log_excess` is ln(1 + mean / size).
#[inline]
pub(crate) fn negative_binomial_kernel(
    y: f64,
    size: &mut Rising,
    log_mean: f64,
    log_excess: f64,
) -> f64 {
    times_log(y, log_mean) + size.log_ratio(y) - (size.s + y) * log_excess
}

fn draw_poisson(mean: f64, generator: &mut Generator) -> Option<f64> {
    if mean == 0.0 {
        Some(0.0)
    } else {
        Some(rand_distr::Poisson::new(mean).ok()?.sample(generator))
    }
}

impl Family {
    /// The arguments as they are used, if they are in range. A binomial's size is rounded.
    #[inline]
    fn checked(self, [a, b, c]: [f64; 3]) -> Option<[f64; 3]> {
        let size = |x: f64| within(x, MAX_COUNT).map(f64::round);
        let is_spread = |x: f64| (0.0..f64::INFINITY).contains(&x);
        match self {
            Self::None => Some([a, b, c]),
            Self::Poisson => Some([within(a, MAX_COUNT)?, b, c]),
            Self::NegBinomial if b > 0.0 => Some([within(a, MAX_COUNT)?, b, c]),
            Self::Binomial => Some([size(a)?, within(b, 1.0)?, 0.0]),
            Self::BetaBinomial if (0.0..1.0).contains(&c) => Some([size(a)?, within(b, 1.0)?, c]),
            Self::Normal if a.is_finite() && is_spread(b) => Some([a, b, c]),
            Self::LogNormal if a < f64::INFINITY && is_spread(b) => Some([a, b, c]),
            Self::Gamma if is_spread(a) && b > 0.0 => Some([a, b, c]),
            Self::StudentT if a > 0.0 && b.is_finite() && is_spread(c) => Some([a, b, c]),
            _ => None,
        }
    }

    /// The argument that an error should show: the first that is out of range.
    pub fn culprit(self, arguments: [f64; 3]) -> f64 {
        let is_bad = |&place: &usize| {
            let mut alone = [0.5; 3];
            alone[place] = arguments[place];
            self.checked(alone).is_none()
        };
        (0..3).find(is_bad).map_or(f64::NAN, |place| arguments[place])
    }

    /// For Student's t, the location.
    #[inline]
    pub fn mean(self, [a, b, _]: [f64; 3]) -> f64 {
        match self {
            Self::None | Self::Poisson | Self::NegBinomial | Self::Normal => a,
            Self::Binomial | Self::BetaBinomial => a * b,
            Self::LogNormal => libm::exp(a + 0.5 * b * b),
            Self::Gamma => a / b,
            Self::StudentT => b,
        }
    }

    /// `None` if the arguments are out of range.
    #[inline]
    pub fn draw(self, arguments: [f64; 3], generator: &mut Generator) -> Option<f64> {
        let [a, b, c] = self.checked(arguments)?;
        let gamma = |shape: f64, generator: &mut Generator| {
            Some(rand_distr::Gamma::new(shape, 1.0).ok()?.sample(generator))
        };
        let normal =
            |generator: &mut Generator| -> f64 { rand_distr::StandardNormal.sample(generator) };
        Some(match self {
            Self::None => a,
            Self::NegBinomial if b.is_finite() => {
                draw_poisson(gamma(b, generator)? / b * a, generator)?
            }
            Self::Poisson | Self::NegBinomial => draw_poisson(a, generator)?,
            Self::Binomial | Self::BetaBinomial => {
                let precision = (1.0 - c) / c;
                let chance = match precision.is_finite() && b > 0.0 && b < 1.0 {
                    true => rand_distr::Beta::new(b * precision, (1.0 - b) * precision)
                        .ok()?
                        .sample(generator),
                    false => b,
                };
                rand_distr::Binomial::new(a as u64, chance).ok()?.sample(generator) as f64
            }
            Self::Normal => a + b * normal(generator),
            Self::LogNormal => libm::exp(a + b * normal(generator)),
            Self::Gamma if a == 0.0 => 0.0,
            Self::Gamma => gamma(a, generator)? / b,
            Self::StudentT if a.is_finite() => {
                b + c * rand_distr::StudentT::new(a).ok()?.sample(generator)
            }
            Self::StudentT => b + c * normal(generator),
        })
    }

    /// NaN if the arguments are out of range.
    pub fn log_density(self, y: f64, arguments: [f64; 3]) -> f64 {
        self.log_kernel(y, arguments).map_or(f64::NAN, |kernel| kernel + self.log_constant(y))
    }

    /// The part of the log density that depends on the observation alone.
    pub(crate) fn log_constant(self, y: f64) -> f64 {
        match self {
            Self::Poisson | Self::NegBinomial | Self::Binomial | Self::BetaBinomial => {
                -lgamma(y + 1.0)
            }
            _ => 0.0,
        }
    }

    /// The rest of the log density.
    pub(crate) fn log_kernel(self, y: f64, arguments: [f64; 3]) -> Option<f64> {
        let [a, b, c] = self.checked(arguments)?;
        // All the mass on one point: any other value is impossible, and that one has no density.
        let point = |at: f64| (y != at).then_some(f64::NEG_INFINITY);
        Some(match self {
            Self::None => return None,
            Self::NegBinomial if b.is_finite() => {
                negative_binomial_kernel(y, &mut Rising::new(b), log(a), log1p(a / b))
            }
            Self::Poisson | Self::NegBinomial => poisson_kernel(y, a, log(a)),
            Self::Binomial | Self::BetaBinomial => {
                let chances = times_log(y, log(b)) + times_log(a - y, log1p(-b));
                if y > a || chances == f64::NEG_INFINITY {
                    return Some(f64::NEG_INFINITY);
                }
                let arrangements =
                    times_log(y, log(a - y + 1.0)) + log_rising_ratio(a - y + 1.0, y);
                let precision = (1.0 - c) / c;
                let spread = log_rising_ratio(b * precision, y)
                    + log_rising_ratio((1.0 - b) * precision, a - y)
                    - log_rising_ratio(precision, a);
                arrangements + chances + spread
            }
            Self::Normal if b == 0.0 => point(a)?,
            Self::Normal => density::Normal::new(a, b).ok()?.ln_pdf(y),
            Self::LogNormal if b == 0.0 || a.is_infinite() => point(libm::exp(a))?,
            Self::LogNormal => density::LogNormal::new(a, b).ok()?.ln_pdf(y),
            Self::Gamma if a == 0.0 || b.is_infinite() => point(0.0)?,
            Self::Gamma => density::Gamma::new(a, b).ok()?.ln_pdf(y),
            Self::StudentT if c == 0.0 => point(b)?,
            Self::StudentT => density::StudentsT::new(b, c, a).ok()?.ln_pdf(y),
        })
        .filter(|&kernel| kernel < f64::INFINITY)
    }
}
