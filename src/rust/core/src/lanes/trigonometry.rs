//! Sines and cosines across lanes, for seasonal forcing, to within two ulps.

use std::f64::consts::{FRAC_2_PI, PI};

use fearless_simd::prelude::*;

use super::Floats;
use super::math::{ROUNDER, bits, from_bits, polynomial};

/// pi / 2 in three parts. The first two end in 20 zero bits, so their whole multiples are exact.
const QUARTER_TURN: [f64; 3] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];
/// Larger angles have too many quarter turns for that, and go to the library.
const LARGEST_ANGLE: f64 = 1e6;

/// The terms of the sine's series from x^3 on, or of the cosine's from x^2 on.
const fn series(first_power: usize) -> [f64; 10] {
    let mut terms = [-1.0 / if first_power == 3 { 6.0 } else { 2.0 }; 10];
    let mut i = 1;
    while i < terms.len() {
        let power = first_power + 2 * i;
        terms[i] = -terms[i - 1] / (power * (power - 1)) as f64;
        i += 1;
    }
    terms
}

/// The sine of a small angle after whole quarter turns, which are the low bits of `rounded`.
#[inline(always)]
fn past_quarter_turns<S: Simd>(rounded: Floats<S>, rest: Floats<S>, cosine: bool) -> Floats<S> {
    let square = rest * rest;
    let sin = rest + rest * square * polynomial(square, &const { series(3) });
    let cos = square * polynomial(square, &const { series(2) }) + 1.0;
    let quadrant = bits(rounded) + u64::from(cosine);
    let size = (quadrant & 1).simd_eq(0).select(sin, cos);
    from_bits(bits(size) ^ (quadrant >> 1 << 63))
}

/// The sine or cosine of pi `x`. It is exact at whole quarter turns.
#[inline(always)]
pub fn sine_of_half_turns<S: Simd>(x: Floats<S>, cosine: bool) -> Floats<S> {
    let quarters = (x - (x * 0.5).trunc() * 2.0) * 2.0;
    let rounded = quarters + ROUNDER;
    // Adding zero turns a negative zero into a plain one.
    past_quarter_turns(rounded, (quarters - (rounded - ROUNDER)) * (PI / 2.0), cosine) + 0.0
}

/// The sine of `x`, or with `COSINE`, of `x` plus a quarter turn.
#[inline(always)]
pub fn sine<S: Simd, const COSINE: bool>(x: Floats<S>) -> Floats<S> {
    let rounded = x * FRAC_2_PI + ROUNDER;
    let turns = rounded - ROUNDER;
    let rest = x - turns * QUARTER_TURN[0] - turns * QUARTER_TURN[1] - turns * QUARTER_TURN[2];
    let value = past_quarter_turns(rounded, rest, COSINE);
    let is_large = x.abs().simd_gt(LARGEST_ANGLE);
    if !is_large.any_true() {
        return value;
    }
    let library = if COSINE { libm::cos } else { libm::sin };
    is_large.select(x.to_array().map(library).simd_into(x.simd), value)
}
