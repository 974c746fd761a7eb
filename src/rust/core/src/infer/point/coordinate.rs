//! An unbounded coordinate for each parameter.
//!
//! It folds smoothly at the bounds, so that a minimum on a bound is an ordinary minimum, where a
//! logit would put it at infinity behind a plateau.

use crate::prior::{Extent, Space};

/// A prior with quartiles this many times apart is searched on the log scale.
const DECADES: f64 = 8.0;

/// The coordinates that the searches share.
pub struct Coordinates(Vec<Coordinate>);

impl Coordinates {
    /// Of the parameters with these indices.
    pub fn new(space: &Space, indices: impl Iterator<Item = usize>) -> Self {
        Self(indices.map(|j| Coordinate::new(space.extent(j))).collect())
    }

    /// Of one position after another.
    pub fn parameters(&self, positions: &[f64]) -> impl Iterator<Item = f64> {
        positions.iter().zip(self.0.iter().cycle()).map(|(&at, axis)| axis.parameter(at))
    }

    pub fn position(&self, point: &[f64]) -> Vec<f64> {
        point.iter().zip(&self.0).map(|(&x, axis)| axis.position(x)).collect()
    }

    pub fn steps(&self, share: f64) -> Vec<f64> {
        self.0.iter().map(|axis| share * axis.spread).collect()
    }
}

#[derive(Debug, Clone, Copy)]
struct Coordinate {
    bounds: (f64, f64),
    logged: bool,
    /// The bounds on the plain or the log scale.
    ends: (f64, f64),
    /// The width of the fold at a single bound.
    bend: f64,
    /// The distance between the prior's quartiles on this coordinate.
    spread: f64,
}

impl Coordinate {
    fn new(Extent { bounds, quartiles: (low, high) }: Extent) -> Self {
        let logged = bounds.0 >= 0.0 && high > DECADES * low;
        let scaled = |x: f64| if logged { libm::log(x) } else { x };
        let (ends, bend) =
            ((scaled(bounds.0), scaled(bounds.1)), (scaled(high) - scaled(low)) / 10.0);
        let axis = Self { bounds, logged, ends, bend, spread: 0.0 };
        Self { spread: (axis.position(high) - axis.position(low)).abs(), ..axis }
    }

    fn parameter(&self, at: f64) -> f64 {
        let (lower, upper) = self.ends;
        let gap = || at * at / (libm::hypot(at, self.bend) + self.bend);
        let scaled = match (lower.is_finite(), upper.is_finite()) {
            (true, true) => lower + (upper - lower) * libm::sin(at).powi(2),
            (true, false) => lower + gap(),
            (false, true) => upper - gap(),
            (false, false) => at,
        };
        (if self.logged { libm::exp(scaled) } else { scaled }).clamp(self.bounds.0, self.bounds.1)
    }

    fn position(&self, parameter: f64) -> f64 {
        let (lower, upper) = self.ends;
        let scaled =
            if self.logged { libm::log(parameter.max(f64::MIN_POSITIVE)) } else { parameter };
        let unfold = |gap: f64| (gap.max(0.0) * (gap + 2.0 * self.bend)).sqrt();
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => libm::asin(((scaled - lower) / (upper - lower)).clamp(0.0, 1.0).sqrt()),
            (true, false) => unfold(scaled - lower),
            (false, true) => unfold(upper - scaled),
            (false, false) => scaled,
        }
    }
}
