//! The shapes behind the prior families, each on a scale where it is log-concave and peaks at zero.
//!
//! Masses come from the library's tail functions. Where those underflow, cancel or stop
//! converging, log-concavity makes the density itself safe to integrate.

use std::f64::consts::FRAC_1_SQRT_2;
use std::num::NonZero;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use libm::{erfc, exp, expm1, lgamma, log, log1p};
use statrs::consts::LN_SQRT_2PI;
use statrs::function::beta::checked_beta_reg;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

/// Above this shape the library's incomplete gamma and beta functions lose digits.
const LIBRARY_SHAPE: f64 = 1e3;

static RULE: LazyLock<GaussLegendre> =
    LazyLock::new(|| GaussLegendre::new(NonZero::new(12).expect("it is not zero")));

#[derive(Debug, Clone, Copy)]
pub enum Kernel {
    Flat,
    Normal,
    /// The log of a gamma variable over its mean.
    LogGamma(f64),
    /// The logit of a beta variable, less the logit of its mean.
    LogitBeta(f64, f64),
}

impl Kernel {
    /// The log of the density at `u` over the density at zero.
    pub fn log_height(self, u: f64) -> f64 {
        match self {
            Self::Flat => 0.0,
            Self::Normal => -0.5 * u * u,
            Self::LogGamma(shape) => shape * (u - expm1(u)),
            Self::LogitBeta(a, b) if a > b => Self::LogitBeta(b, a).log_height(-u),
            Self::LogitBeta(a, b) if u > 500.0 => (a + b) * log1p(b / a) - b * u,
            Self::LogitBeta(a, b) => a * u - (a + b) * log1p(a / (a + b) * expm1(u)),
        }
    }

    /// The derivative of `log_height`.
    pub fn log_slope(self, u: f64) -> f64 {
        match self {
            Self::Flat => 0.0,
            Self::Normal => -u,
            Self::LogGamma(shape) => -shape * expm1(u),
            Self::LogitBeta(a, b) if u > 0.0 => -Self::LogitBeta(b, a).log_slope(-u),
            Self::LogitBeta(a, b) => -a * b * expm1(u) / (b + a * exp(u)),
        }
    }

    /// The log of the area under `log_height`'s curve. `width` is `to - from`, which the caller
    /// can find without cancellation.
    pub fn log_area(self, from: f64, to: f64, width: f64) -> f64 {
        if let Self::Flat = self {
            return log(width);
        }
        if let (Some(left), Some(right)) = (self.tail(from), self.tail(to)) {
            let straddles = left.is_sign_positive() && right.is_sign_negative();
            let mass = f64::from(straddles) + right - left;
            if mass > 1e-290 && mass > 0.01 * left.abs().max(right.abs()) {
                return log(mass) - self.log_peak();
            }
        }
        let peak = 0.0_f64.max(from).min(to);
        let (below, above) = match peak {
            _ if peak == from => (0.0, width),
            _ if peak == to => (width, 0.0),
            _ => (-from, to),
        };
        let top = self.log_height(peak);
        if top.is_nan() || top == f64::NEG_INFINITY {
            return f64::NEG_INFINITY;
        }
        top + log(self.area_downhill(peak, -1.0, below) + self.area_downhill(peak, 1.0, above))
    }

    /// The log density at zero.
    fn log_peak(self) -> f64 {
        let part = |shape: f64| shape * log(shape) - lgamma(shape);
        match self {
            Self::Flat => 0.0,
            Self::Normal => -LN_SQRT_2PI,
            Self::LogGamma(shape) => part(shape) - shape,
            Self::LogitBeta(a, b) => part(a) + part(b) - part(a + b),
        }
    }

    /// The tail at `u` that the library finds directly: the lower one, or minus the upper one.
    fn tail(self, u: f64) -> Option<f64> {
        match self {
            Self::LogGamma(shape) if shape > LIBRARY_SHAPE => None,
            Self::LogitBeta(a, b) if a.max(b) > LIBRARY_SHAPE => None,
            _ if u.is_infinite() => Some(0.0_f64.copysign(-u)),
            Self::Normal => Some((0.5 * erfc(u.abs() * FRAC_1_SQRT_2)).copysign(-u)),
            Self::LogGamma(shape) if u.abs() < 600.0 => {
                let x = shape * exp(u);
                if x <= shape.max(1.0) {
                    checked_gamma_lr(shape, x).ok()
                } else {
                    checked_gamma_ur(shape, x).ok().map(|upper| -upper)
                }
            }
            Self::LogitBeta(a, b) if u.abs() < 600.0 => {
                let odds = a / b * exp(u);
                if odds < (a + 1.0) / (b + 1.0) {
                    checked_beta_reg(a, b, odds / (1.0 + odds)).ok()
                } else {
                    checked_beta_reg(b, a, 1.0 / (1.0 + odds)).ok().map(|upper| -upper)
                }
            }
            _ => None,
        }
    }

    /// The area over `length` from `start` in a direction where the density falls, in units of the
    /// density at `start`.
    fn area_downhill(self, start: f64, direction: f64, length: f64) -> f64 {
        let top = self.log_height(start);
        let steepness = self.log_slope(start).abs();
        if top < -1e9 {
            // Differences of heights are rounding noise here, and the tail is exponential.
            return -expm1(-steepness * length) / steepness;
        }
        let fall = |distance: f64| top - self.log_height(start + direction * distance);
        let (mut area, mut done, mut fallen) = (0.0, 0.0, 0.0);
        let mut step = 2.0 / steepness.max(1.0);
        while done < length && fallen < 40.0 {
            // Every bend of a kernel lies this near its peak, and is about one unit wide.
            let bends = (start + direction * done).abs() < 80.0;
            step = (2.0 * step).min(length - done).min(if bends { 2.0 } else { f64::MAX });
            while fall(done + step) - fallen > 5.0 {
                step /= 2.0;
            }
            area += RULE.integrate(0.0, step, |further| exp(-fall(done + further)));
            done = if step >= length - done { length } else { done + step };
            fallen = fall(done);
        }
        area
    }
}
