//! `exp` and `ln` across lanes, to within two ulps, and the digamma function.

use std::f64::consts::{LN_2, LOG2_E, PI, SQRT_2};

use fearless_simd::prelude::*;

use super::trigonometry::sine_of_half_turns;
use super::{Bits, Floats};

/// ln 2 in two parts. The first has 21 zero bits at its end, so its whole multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 21 << 21);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds a number to a whole one, and leaves that in the low bits.
pub(super) const ROUNDER: f64 = (3_u64 << 51) as f64;

/// 1/2!, 1/3!, ..., 1/13!
const EXP_SERIES: [f64; 12] = {
    let mut series = [0.5; 12];
    let mut i = 1;
    while i < series.len() {
        series[i] = series[i - 1] / (i + 2) as f64;
        i += 1;
    }
    series
};

/// The series 2/3, 2/5, 2/7, ... in s^2, interpolated at the Chebyshev points of the range of s^2.
const ATANH_SERIES: [f64; 7] = [
    0.666_666_666_666_667,
    0.399_999_999_998_995_05,
    0.285_714_286_259_754_87,
    0.222_222_111_347_950_8,
    0.181_828_891_252_617_23,
    0.153_317_216_005_560_42,
    0.146_164_496_850_434_06,
];

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Floats<S> {
    Floats::splat(simd, value)
}

// fearless_simd's own `to_bits` and `from_bits` are not marked for inlining.

#[inline(always)]
pub fn bits<S: Simd>(x: Floats<S>) -> Bits<S> {
    x.bitcast()
}

#[inline(always)]
pub fn from_bits<S: Simd>(x: Bits<S>) -> Floats<S> {
    x.bitcast()
}

/// Estrin's scheme, for 7, 10 or 12 terms. Its chain of dependent operations is short.
#[inline(always)]
pub(super) fn polynomial<S: Simd, const N: usize>(x: Floats<S>, c: &[f64; N]) -> Floats<S> {
    let square = x * x;
    let fourth = square * square;
    let low = (x * c[3] + c[2]) * square + (x * c[1] + c[0]);
    if N == 7 {
        return (square * c[6] + (x * c[5] + c[4])) * fourth + low;
    }
    let middle = (x * c[7] + c[6]) * square + (x * c[5] + c[4]);
    let mut high = x * c[9] + c[8];
    if N > 10 {
        high += (x * c[N - 1] + c[N - 2]) * square;
    }
    high * (fourth * fourth) + (middle * fourth + low)
}

/// 2 to the power of a whole number between -1022 and 1023.
#[inline(always)]
fn power_of_two<S: Simd>(power: Floats<S>) -> Floats<S> {
    from_bits(bits(power + (ROUNDER + 1023.0)) << 52)
}

/// The whole k and the small m for which exp(x) = 2^k (1 + m).
#[inline(always)]
fn reduce<S: Simd>(x: Floats<S>) -> (Floats<S>, Floats<S>) {
    let k = (x * LOG2_E + ROUNDER) - ROUNDER;
    let rest = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    (k, rest + rest * rest * polynomial(rest, &EXP_SERIES))
}

/// exp(x) for x between -700 and 700.
#[inline(always)]
pub fn exp_moderate<S: Simd>(x: Floats<S>) -> Floats<S> {
    let (k, m) = reduce(x);
    (m + 1.0) * power_of_two(k)
}

/// Limits x to a range, and keeps NaN.
#[inline(always)]
pub fn clamp<S: Simd>(x: Floats<S>, lower: f64, upper: f64) -> Floats<S> {
    let x = x.simd_lt(lower).select(splat(x.simd, lower), x);
    x.simd_gt(upper).select(splat(x.simd, upper), x)
}

#[inline(always)]
pub fn exp<S: Simd>(x: Floats<S>) -> Floats<S> {
    let (k, m) = reduce(clamp(x, -750.0, 710.0));
    // Scaling in two halves overflows and underflows as exp does.
    let half = (k * 0.5 + ROUNDER) - ROUNDER;
    (m + 1.0) * power_of_two(half) * power_of_two(k - half)
}

#[inline(always)]
pub fn expm1<S: Simd>(x: Floats<S>) -> Floats<S> {
    let (k, m) = reduce(clamp(x, -40.0, 710.0));
    let half_scale = power_of_two(k - 1.0);
    (m * half_scale + (half_scale - 0.5)) * 2.0
}

/// The whole k and the small f for which x = 2^k (1 + f), and s = f / (2 + f).
#[inline(always)]
pub fn split_for_ln<S: Simd>(x: Floats<S>) -> [Floats<S>; 3] {
    // The offset moves the exponent's step to sqrt 2, so that the mantissa lies around 1.
    const OFFSET: u64 = 1.0_f64.to_bits() - (SQRT_2 / 2.0).to_bits();
    let exponent: Bits<S> = (bits(x) + OFFSET) >> 52;
    let k = from_bits(exponent | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = from_bits(bits(x) - (exponent << 52) + 1.0_f64.to_bits());
    [k, mantissa - 1.0, (mantissa - 1.0) / (mantissa + 1.0)]
}

#[inline(always)]
pub fn ln_of_split<S: Simd>([k, f, s]: [Floats<S>; 3]) -> Floats<S> {
    // ln(1 + f) = 2 atanh(s), and 2 s = f - s f.
    let square = s * s;
    let small = s * square * polynomial(square, &ATANH_SERIES) + (k * LN_2_LOW - s * f);
    k * LN_2_HIGH + (f + small)
}

/// ln(x) for x that is positive, finite and not subnormal.
#[inline(always)]
pub fn ln_normal<S: Simd>(x: Floats<S>) -> Floats<S> {
    ln_of_split(split_for_ln(x))
}

#[inline(always)]
pub fn ln<S: Simd>(x: Floats<S>) -> Floats<S> {
    let ordinary = x.simd_ge(f64::MIN_POSITIVE) & x.simd_lt(f64::INFINITY);
    if ordinary.all_true() {
        return ln_normal(x);
    }
    ordinary.select(ln_normal(x), x.to_array().map(libm::log).simd_into(x.simd))
}

#[inline(always)]
pub fn ln1p<S: Simd>(x: Floats<S>) -> Floats<S> {
    let sum = x + 1.0;
    // What the sum lost to rounding, to first order. It is NaN at -1 and at infinity.
    let lost = (x - (sum - 1.0)) / sum;
    ln(sum) + lost.is_nan().select(splat(x.simd, 0.0), lost)
}

/// The derivative of ln Gamma, from its asymptotic series at x + 10.
#[inline(always)]
pub fn digamma<S: Simd>(x: Floats<S>) -> Floats<S> {
    const SERIES: [f64; 7] =
        [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];
    let is_reflected = x.simd_lt(0.0);
    let z = is_reflected.select(1.0 - x, x);
    // 1 / z + ... + 1 / (z + 9), in pairs, over a denominator that must not overflow.
    let near = clamp(z, 0.0, 1e20);
    let ends = near * (near + 9.0);
    let (mut above, mut below) = (splat(x.simd, 1.0), ends);
    for offset in [8.0, 14.0, 18.0, 20.0] {
        (above, below) = (above * (ends + offset) + below, below * (ends + offset));
    }
    let inverse = 1.0 / (z + 10.0);
    let square = inverse * inverse;
    let series = inverse * 0.5 + square * polynomial(square, &SERIES);
    let value = ln(z + 10.0) - series - above / below * (near * 2.0 + 9.0);
    if !is_reflected.any_true() {
        return value;
    }
    let cotangent = sine_of_half_turns(x, true) / sine_of_half_turns(x, false);
    is_reflected.select(value - cotangent * PI, value)
}
