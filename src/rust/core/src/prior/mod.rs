//! Priors on one parameter, and their map to and from a standard normal score.
//!
//! Probabilities are logs of the nearer tail throughout, so truncation far from the bulk of a
//! distribution is as accurate as none.

mod family;
mod kernel;
mod space;
mod table;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, SQRT_2, TAU};
use std::sync::Arc;

use libm::{erfc, exp, log, log1p};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;
use statrs::function::erf::erfc_inv;

pub use self::family::{Description, Family};
pub use self::space::{Extent, Scale, Space};
use self::table::{REACH, Tables};
use crate::error::ensure_intact;
use crate::stream::Generator;
use crate::{Error, Result};

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Description")]
pub struct Prior {
    description: Description,
    /// The log of the kernel's area between the bounds.
    log_area: f64,
    table: SharedTable,
}

impl TryFrom<Description> for Prior {
    type Error = Error;

    fn try_from(description: Description) -> Result<Self> {
        Self::new(description.family, description.lower, description.upper)
    }
}

impl Prior {
    pub fn new(family: Family, lower: f64, upper: f64) -> Result<Self> {
        let description = Description { family, lower, upper };
        ensure_intact(description.is_valid(), "a prior has values outside their range")?;
        let log_area = description.log_area(lower, upper);
        if !(-1e8..f64::INFINITY).contains(&log_area) || lower.next_up() == upper {
            return Err(Error::Input("The prior has no mass between its bounds.".into()));
        }
        Ok(Self { description, log_area, table: shared_table(description) })
    }

    pub fn bounds(&self) -> (f64, f64) {
        (self.description.lower, self.description.upper)
    }

    pub fn log_density(&self, x: f64) -> f64 {
        let Description { lower, upper, .. } = self.description;
        if x < lower || x > upper || x.is_infinite() {
            return f64::NEG_INFINITY;
        }
        let standard = self.description.standardise(x);
        if standard.is_infinite() {
            let power = self.description.edge_power(x);
            let (first, last) = self.interior();
            let beside = x.max(first).min(last);
            return if power == 0.0 { self.log_density(beside) } else { -power * f64::INFINITY };
        }
        self.description.kernel().log_height(standard) - self.log_area
            + self.description.log_stretch(x)
    }

    pub fn cdf(&self, x: f64) -> f64 {
        let Description { family, lower, upper } = self.description;
        match family {
            _ if x.is_nan() => x,
            Family::Uniform => ((x - lower) / (upper - lower)).clamp(0.0, 1.0),
            _ => exp(self.log_mass(lower, x.min(upper))),
        }
    }

    pub fn quantile(&self, p: f64) -> f64 {
        let Description { family, lower, upper } = self.description;
        match family {
            _ if !(0.0..=1.0).contains(&p) => f64::NAN,
            _ if p == 1.0 => upper,
            Family::Uniform => lower + p * (upper - lower),
            _ => self.from_normal(normal_quantile(p)),
        }
    }

    /// The value whose cdf is the standard normal's at `z`. For a finite `z` it is strictly inside
    /// the bounds, so its log density is finite.
    pub fn from_normal(&self, z: f64) -> f64 {
        let Description { family, lower, upper } = self.description;
        match family {
            _ if z.is_nan() => z,
            _ if z.is_infinite() => {
                if z < 0.0 {
                    lower
                } else {
                    upper
                }
            }
            Family::Uniform => {
                let gap = (upper - lower) * normal_cdf(-z.abs());
                let (first, last) = self.interior();
                (if z < 0.0 { lower + gap } else { upper - gap }).max(first).min(last)
            }
            Family::Normal { mean, sd } if self.is_plain_normal(z) => mean + sd * z,
            _ => self.table.value(self, z).unwrap_or_else(|| self.search(z)),
        }
    }

    pub fn to_normal(&self, x: f64) -> f64 {
        let (lower, upper) = self.bounds();
        let standard = self.description.standardise(x);
        if x.is_nan() || self.is_plain_normal(standard) {
            return standard;
        }
        let below = self.log_mass(lower, x.min(upper));
        if below < -LN_2 {
            normal_quantile_of_log(below)
        } else {
            -normal_quantile_of_log(self.log_mass(x, upper))
        }
    }

    pub fn draw(&self, generator: &mut Generator) -> f64 {
        self.from_normal(generator.sample(StandardNormal))
    }

    pub fn mean(&self) -> f64 {
        self.moments().0
    }

    pub fn variance(&self) -> f64 {
        self.moments().1
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        let Description { family, lower, upper } = self.description;
        let width = upper - lower;
        match family {
            Family::Uniform => (lower + 0.5 * width, width * width / 12.0),
            Family::Beta { shape1: a, shape2: b } => {
                let spread = width * width * a * b / ((a + b) * (a + b) * (a + b + 1.0));
                (lower + width * a / (a + b), spread)
            }
            Family::Normal { mean, sd } if self.is_plain_normal(0.0) => (mean, sd * sd),
            _ => {
                // Truncated closed forms cancel badly, but the trapezoid rule on the normal score
                // converges geometrically.
                const STEPS: i32 = 1800;
                let step = REACH / f64::from(STEPS);
                let points = (-STEPS..=STEPS).map(|i| f64::from(i) * step);
                let point = |z: f64| (self.from_normal(z), exp(-0.5 * z * z) * step / TAU.sqrt());
                let points: Vec<_> = points.map(point).collect();
                let median = self.from_normal(0.0);
                let mean = median + points.iter().map(|(x, w)| w * (x - median)).sum::<f64>();
                match family {
                    Family::Student { df, .. } if df <= 2.0 && width.is_infinite() => {
                        (if df > 1.0 { mean } else { lower + upper }, f64::INFINITY)
                    }
                    _ => (mean, points.iter().map(|(x, w)| w * (x - mean) * (x - mean)).sum()),
                }
            }
        }
    }

    fn log_mass(&self, from: f64, to: f64) -> f64 {
        (self.description.log_area(from, to) - self.log_area).min(0.0)
    }

    /// The derivative of `log_density`, times `step`.
    fn log_density_change(&self, x: f64, step: f64) -> f64 {
        let description = &self.description;
        let stretched = exp(description.log_stretch(x) + log(step));
        description.kernel().log_slope(description.standardise(x)) * stretched
            + description.stretch_change(x, step)
    }

    /// Whether the prior is normal, with bounds too far off to change the value at score `z`.
    fn is_plain_normal(&self, z: f64) -> bool {
        let Description { family: Family::Normal { mean, sd }, lower, upper } = self.description
        else {
            return false;
        };
        let reach = sd * (z.abs() + 10.0);
        lower <= mean - reach && mean + reach <= upper
    }

    /// The first and last numbers inside the bounds, leaving out the slow subnormal ones.
    fn interior(&self) -> (f64, f64) {
        let (lower, upper) = self.bounds();
        let first = lower.next_up().max(lower + f64::MIN_POSITIVE);
        (first, upper.next_down().min(upper - f64::MIN_POSITIVE))
    }

    /// Inverts `to_normal` by bisection over the floating-point numbers, in at most 64 steps.
    fn search(&self, z: f64) -> f64 {
        // This makes the order of the bits the order of the numbers, and is its own inverse.
        let reorder = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let number = |rank: i64| f64::from_bits(reorder(rank) as u64);
        let (first, last) = self.interior();
        let [mut low, mut high] = [first, last].map(|x| reorder(x.to_bits() as i64));
        while low + 1 < high {
            let middle = low.midpoint(high);
            if self.to_normal(number(middle)) < z { low = middle } else { high = middle }
        }
        number(high)
    }
}

type SharedTable = Arc<Tables>;

/// Samplers read their priors from R afresh at every step, so recent tables are kept. A table
/// depends on its prior alone, and so no result depends on what is kept.
fn shared_table(description: Description) -> SharedTable {
    thread_local! {
        static RECENT: RefCell<Vec<(Description, SharedTable)>> = const { RefCell::new(Vec::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, table)) = recent.iter().find(|(known, _)| *known == description) {
            return table.clone();
        }
        if recent.len() == 256 {
            recent.clear();
        }
        let table = SharedTable::default();
        recent.push((description, table.clone()));
        table
    })
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * erfc(-z * FRAC_1_SQRT_2)
}

pub fn normal_quantile(p: f64) -> f64 {
    0.0 - SQRT_2 * erfc_inv(2.0 * p)
}

fn normal_quantile_of_log(log_p: f64) -> f64 {
    if !(-1e300..=-700.0).contains(&log_p) {
        return normal_quantile(exp(log_p));
    }
    // Solves the asymptotic series of the tail for the square of the score.
    let refine = |square: f64, _| {
        let series = (-1.0 + (3.0 - (15.0 - 105.0 / square) / square) / square) / square;
        -2.0 * log_p - log(TAU * square) + 2.0 * log1p(series)
    };
    -(0..5).fold(-2.0 * log_p, refine).sqrt()
}
