//! What drawing needs to know of the binomial and the Poisson: the recurrence of their
//! probabilities, and Hörmann's (1993) transformed rejections BTRS and PTRS.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;

use super::math::{ln_normal, ln1p, splat};
use super::{Floats, LaneSet, Mask};

/// A candidate is floor((2 a / (1/2 - |u|) + b) u + c), for u uniform around 0.
pub struct Hat<S: Simd> {
    pub a: Floats<S>,
    pub b: Floats<S>,
    c: Floats<S>,
    /// Near the centre, a second uniform below this accepts without the full test.
    sure: Floats<S>,
}

impl<S: Simd> Hat<S> {
    /// The candidate for two uniforms, whether it is surely accepted, and 1/2 - |u|.
    #[inline(always)]
    pub fn candidate(
        &self,
        first: Floats<S>,
        second: Floats<S>,
    ) -> (Floats<S>, Mask<S>, Floats<S>) {
        let u = first - 0.5;
        let margin = 0.5 - u.abs();
        let k = (self.a * (2.0 * u / margin) + (self.b * u + self.c)).floor();
        (k, margin.simd_ge(0.07) & second.simd_le(self.sure), margin)
    }
}

/// A distribution of counts with mean `size * chance`, and P(k) / P(k - 1) = scale / k - shift.
pub trait Law {
    fn shift<S: Simd>(chance: Floats<S>) -> Floats<S>;
    fn scale<S: Simd>(size: Floats<S>, shift: Floats<S>) -> Floats<S>;
    /// The hat's b.
    fn width<S: Simd>(size: Floats<S>, chance: Floats<S>) -> Floats<S>;
    fn hat<S: Simd>(size: Floats<S>, chance: Floats<S>, width: Floats<S>) -> Hat<S>;
    /// Whether a point under the unscaled hat, at a height given as a fraction, lies under the
    /// probability of `k`. The answer is not needed where the candidate is `sure`.
    fn covers<S: Simd>(
        size: Floats<S>,
        chance: Floats<S>,
        hat: &Hat<S>,
        k: Floats<S>,
        height: (Floats<S>, Floats<S>),
        sure: Mask<S>,
    ) -> Mask<S>;
}

pub struct Binomial;
pub struct Poisson;

/// ln k! less Stirling's formula (k + 1/2) ln(k + 1) - (k + 1) + ln(2 pi) / 2.
#[inline(always)]
fn stirling_error<S: Simd>(k: Floats<S>) -> Floats<S> {
    let inverse = (k + 1.0).recip();
    let square = inverse * inverse;
    let series = ((square * (-1.0 / 1680.0) + 1.0 / 1260.0) * square - 1.0 / 360.0) * square;
    let mut error = inverse * (series + 1.0 / 12.0);
    for lane in LaneSet::of(k.simd_ge(0.0) & k.simd_lt(10.0), 0).iter() {
        let next = k[lane] + 1.0;
        error[lane] =
            libm::lgamma(next) - (next - 0.5) * libm::log(next) + next - 0.5 * libm::log(TAU);
    }
    error
}

impl Binomial {
    /// ln P(k) / P(mode), arranged so that no two large terms cancel.
    #[inline(always)]
    fn log_ratio<S: Simd>(n: Floats<S>, p: Floats<S>, mode: Floats<S>, k: Floats<S>) -> Floats<S> {
        let (gap, rest) = (k - mode, n - k + 1.0);
        gap * ln_normal(p * rest / ((1.0 - p) * (k + 1.0)))
            - (mode + 0.5) * ln1p(gap / (mode + 1.0))
            + (n - mode + 0.5) * ln1p(gap / rest)
            + (stirling_error(mode) + stirling_error(n - mode))
            - (stirling_error(k) + stirling_error(n - k))
    }

    /// Bounds on that log ratio, which hold while the gap from the mode is below half the variance
    /// (Kachitvichyanukul and Schmeiser 1988). Beyond it they are infinite.
    #[inline(always)]
    fn squeeze<S: Simd>(variance: Floats<S>, gap: Floats<S>) -> (Floats<S>, Floats<S>) {
        let (gap, inverse) = (gap.abs(), variance.recip());
        let centre = gap * gap * inverse * -0.5;
        let slack =
            gap * inverse * (((gap * (1.0 / 3.0) + 0.625) * gap + 1.0 / 6.0) * inverse + 0.5);
        let slack = gap.simd_lt(variance * 0.5 - 1.0).select(slack, splat(gap.simd, f64::INFINITY));
        (centre - slack, centre + slack)
    }
}

impl Law for Binomial {
    #[inline(always)]
    fn shift<S: Simd>(p: Floats<S>) -> Floats<S> {
        p / (1.0 - p)
    }

    #[inline(always)]
    fn scale<S: Simd>(n: Floats<S>, odds: Floats<S>) -> Floats<S> {
        (n + 1.0) * odds
    }

    #[inline(always)]
    fn width<S: Simd>(n: Floats<S>, p: Floats<S>) -> Floats<S> {
        (n * p * (1.0 - p)).sqrt() * 2.53 + 1.15
    }

    #[inline(always)]
    fn hat<S: Simd>(n: Floats<S>, p: Floats<S>, b: Floats<S>) -> Hat<S> {
        Hat { a: b * 0.0248 + (p * 0.01 - 0.0873), b, c: n * p + 0.5, sure: 0.92 - 4.2 / b }
    }

    #[inline(always)]
    fn covers<S: Simd>(
        n: Floats<S>,
        p: Floats<S>,
        hat: &Hat<S>,
        k: Floats<S>,
        (above, below): (Floats<S>, Floats<S>),
        sure: Mask<S>,
    ) -> Mask<S> {
        let scale = (hat.b * 2.83 + 5.1) * (hat.b - 1.15) * (1.0 / 2.53);
        let log_height = ln_normal(above * scale / (below * hat.b));
        let mode = ((n + 1.0) * p).floor();
        let (low, high) = Self::squeeze(n * p * (1.0 - p), k - mode);
        let possible = k.simd_ge(0.0) & k.simd_le(n);
        let open = possible & !sure & log_height.simd_gt(low) & log_height.simd_le(high);
        let threshold = match open.any_true() {
            true => open.select(Self::log_ratio(n, p, mode, open.select(k, mode)), low),
            false => low,
        };
        possible & log_height.simd_le(threshold)
    }
}

impl Law for Poisson {
    #[inline(always)]
    fn shift<S: Simd>(chance: Floats<S>) -> Floats<S> {
        splat(chance.simd, 0.0)
    }

    #[inline(always)]
    fn scale<S: Simd>(mean: Floats<S>, _: Floats<S>) -> Floats<S> {
        mean
    }

    #[inline(always)]
    fn width<S: Simd>(mean: Floats<S>, _: Floats<S>) -> Floats<S> {
        mean.sqrt() * 2.53 + 0.931
    }

    #[inline(always)]
    fn hat<S: Simd>(mean: Floats<S>, _: Floats<S>, b: Floats<S>) -> Hat<S> {
        Hat { a: b * 0.02483 - 0.059, b, c: mean + 0.43, sure: 0.9277 - 3.6224 / (b - 2.0) }
    }

    #[inline(always)]
    fn covers<S: Simd>(
        mean: Floats<S>,
        _: Floats<S>,
        hat: &Hat<S>,
        k: Floats<S>,
        (above, below): (Floats<S>, Floats<S>),
        _: Mask<S>,
    ) -> Mask<S> {
        let (next, k) = (k.abs() + 1.0, k.abs());
        let scale = (1.1328 / (hat.b - 3.4) + 1.1239) * (next * TAU).sqrt();
        let log_mass = (next - mean) + k * ln1p((mean - next) / next) - stirling_error(k);
        ln_normal(above * scale / below).simd_le(log_mass)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use statrs::distribution::{self, Discrete};

    use super::*;
    use crate::lanes::dispatch;

    #[test]
    fn the_binomial_log_ratio_is_exact_and_lies_within_its_squeeze() {
        for (n, p) in [(40, 0.5), (57, 0.41), (203, 0.1), (999, 0.3), (2500, 0.0085), (3001, 0.5)] {
            let exact = distribution::Binomial::new(p, n).unwrap();
            let (size, mode) = (n as f64, ((n + 1) as f64 * p).floor());
            for k in 0..=n {
                let expected = exact.ln_pmf(k) - exact.ln_pmf(mode as u64);
                let [ratio, low, high] = dispatch!(fearless_simd::Level::new(), simd => {
                    let [size, p, mode, k] = [size, p, mode, k as f64].map(|x| splat(simd, x));
                    let (low, high) = Binomial::squeeze(size * p * (1.0 - p), k - mode);
                    [Binomial::log_ratio(size, p, mode, k)[0], low[0], high[0]]
                });
                assert_relative_eq!(ratio, expected, epsilon = 1e-9, max_relative = 1e-11);
                assert!((low - 1e-9..=high + 1e-9).contains(&expected), "n {n}, p {p}, k {k}");
            }
        }
    }
}
