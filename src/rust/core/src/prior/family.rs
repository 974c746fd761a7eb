//! The prior families, each as a kernel and a change of scale.

use std::f64::consts::LN_2;

use libm::{asinh, hypot, log, log1p};
use serde::Deserialize;

use super::kernel::Kernel;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Uniform,
    Loguniform,
    /// Scaled to the bounds. Every other family is truncated to them.
    Beta {
        shape1: f64,
        shape2: f64,
    },
    Normal {
        mean: f64,
        sd: f64,
    },
    Lognormal {
        meanlog: f64,
        sdlog: f64,
    },
    Gamma {
        shape: f64,
        rate: f64,
    },
    /// Twice the asinh of a t variable over the root of `df` is the logit of a beta variable.
    Student {
        df: f64,
        location: f64,
        scale: f64,
    },
}

/// A prior as R writes it.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Description {
    pub family: Family,
    pub lower: f64,
    pub upper: f64,
}

impl Description {
    pub(super) fn is_valid(&self) -> bool {
        let Self { family, lower, upper } = *self;
        let positive = |value: f64| value > 0.0 && value.is_finite();
        let usable = |shape: f64| (1e-8..=1e12).contains(&shape);
        let bounded = (upper - lower).is_finite();
        lower < upper
            && match family {
                Family::Uniform => bounded,
                Family::Loguniform => bounded && lower > 0.0,
                Family::Beta { shape1, shape2 } => bounded && usable(shape1) && usable(shape2),
                Family::Normal { mean, sd } => mean.is_finite() && positive(sd),
                Family::Lognormal { meanlog, sdlog } => {
                    lower >= 0.0 && meanlog.is_finite() && positive(sdlog)
                }
                Family::Gamma { shape, rate } => lower >= 0.0 && usable(shape) && positive(rate),
                Family::Student { df, location, scale } => {
                    usable(df) && location.is_finite() && positive(scale)
                }
            }
    }

    pub(super) fn kernel(&self) -> Kernel {
        match self.family {
            Family::Uniform | Family::Loguniform => Kernel::Flat,
            Family::Beta { shape1, shape2 } => Kernel::LogitBeta(shape1, shape2),
            Family::Normal { .. } | Family::Lognormal { .. } => Kernel::Normal,
            Family::Gamma { shape, .. } => Kernel::LogGamma(shape),
            Family::Student { df, .. } => Kernel::LogitBeta(df / 2.0, df / 2.0),
        }
    }

    /// Where `x` lies on the kernel's scale.
    pub(super) fn standardise(&self, x: f64) -> f64 {
        match self.family {
            Family::Uniform => x,
            Family::Loguniform => log(x),
            Family::Beta { shape1, shape2 } => {
                log_ratio(x - self.lower, self.upper - x) - log(shape1 / shape2)
            }
            Family::Normal { mean, sd } => (x - mean) / sd,
            Family::Lognormal { meanlog, sdlog } => (log(x) - meanlog) / sdlog,
            Family::Gamma { shape, rate } => log_ratio(x, shape / rate),
            Family::Student { df, location, scale } => {
                let (gap, unit) = (x - location, scale * df.sqrt());
                let far = || (LN_2 + log_ratio(gap.abs(), unit)).copysign(gap);
                2.0 * if (gap / unit).abs() < 1e100 { asinh(gap / unit) } else { far() }
            }
        }
    }

    /// The log of `standardise`'s derivative.
    pub(super) fn log_stretch(&self, x: f64) -> f64 {
        match self.family {
            Family::Uniform => 0.0,
            Family::Loguniform | Family::Gamma { .. } => -log(x),
            Family::Beta { .. } => {
                log(self.upper - self.lower) - log(x - self.lower) - log(self.upper - x)
            }
            Family::Normal { sd, .. } => -log(sd),
            Family::Lognormal { sdlog, .. } => -log(x) - log(sdlog),
            Family::Student { df, location, scale } => {
                LN_2 - log(hypot(x - location, scale * df.sqrt()))
            }
        }
    }

    /// The derivative of `log_stretch`, times `step`, which keeps it from overflowing at a bound.
    pub(super) fn stretch_change(&self, x: f64, step: f64) -> f64 {
        match self.family {
            Family::Uniform | Family::Normal { .. } => 0.0,
            Family::Loguniform | Family::Gamma { .. } | Family::Lognormal { .. } => -step / x,
            Family::Beta { .. } => step / (self.upper - x) - step / (x - self.lower),
            Family::Student { df, location, scale } => {
                let radius = hypot(x - location, scale * df.sqrt());
                -(step / radius) * ((x - location) / radius)
            }
        }
    }

    /// The log of the kernel's area between two values.
    pub(super) fn log_area(&self, from: f64, to: f64) -> f64 {
        if from >= to {
            return f64::NEG_INFINITY;
        }
        let (start, end) = (self.standardise(from), self.standardise(to));
        let log_growth =
            || if to < 2.0 * from { log1p((to - from) / from) } else { log_ratio(to, from) };
        let width = match self.family {
            Family::Uniform | Family::Beta { .. } | Family::Student { .. } => end - start,
            Family::Loguniform | Family::Gamma { .. } => log_growth(),
            Family::Normal { sd, .. } => (to - from) / sd,
            Family::Lognormal { sdlog, .. } => log_growth() / sdlog,
        };
        self.kernel().log_area(start, end, width)
    }

    /// The power of the distance that the density follows at an edge of the family's own support.
    pub(super) fn edge_power(&self, x: f64) -> f64 {
        match self.family {
            Family::Beta { shape1, .. } if x == self.lower => shape1 - 1.0,
            Family::Beta { shape2, .. } => shape2 - 1.0,
            Family::Gamma { shape, .. } if x == 0.0 => shape - 1.0,
            _ => f64::INFINITY,
        }
    }
}

/// `log(top / bottom)`, also where the ratio overflows or underflows.
pub(super) fn log_ratio(top: f64, bottom: f64) -> f64 {
    let ratio = top / bottom;
    if ratio.is_normal() { log(ratio) } else { log(top) - log(bottom) }
}
