//! The operations of the machine, and what each means on single numbers: what it means in R.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::dispatch;
use super::math::{digamma, splat};
use super::trigonometry::sine_of_half_turns;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    Neg,
    Not,
    Abs,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Log2,
    Log10,
    Sin,
    Cos,
    /// Of an angle in half turns.
    SinPi,
    CosPi,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
    Ceiling,
    Trunc,
    Round,
    Sign,
    Gamma,
    Lgamma,
    Digamma,
    /// Limits its operand to between 0 and 1.
    Ramp,
    /// The divisor of a share, which is then 0 in an empty group.
    OneIfZero,
    /// The position of the last entry of a table that is at most the operand, or 0.
    Knot,
    /// The entry of a table at a position.
    Entry,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Mod,
    IntDiv,
    Less,
    AtMost,
    Equal,
    And,
    Or,
    Min,
    Max,
    Atan2,
    /// The first operand if it can be a rate, and otherwise the second.
    RateOr,
    /// A product that is 0 if either factor is, though the other be infinite or NaN.
    Carry,
    IfElse,
    /// From (share, a, b): that share of a and the rest of b. A part with no share may be NaN.
    Blend,
    Mul3,
    /// From (source, a, b): the rate a b, or 0 if that is unusable and the source is empty.
    Outflow,
    /// From (state, time, slope): the state after that time, and at least 0.
    Advance,
    /// A draw, from (size, chance, ln(1 - chance)).
    Binomial,
    /// A draw, from its mean.
    Poisson,
    /// A draw with mean 1, from its variance.
    GammaNoise,
}

impl Op {
    /// The operation of this name in R, and its number of operands.
    pub fn named(name: &str) -> Option<(Op, usize)> {
        use Op::*;
        #[rustfmt::skip]
        let operations: [&[(&str, Op)]; 3] = [
            &[
                ("neg", Neg), ("!", Not), ("abs", Abs), ("sqrt", Sqrt), ("exp", Exp),
                ("expm1", Expm1), ("log", Log), ("log1p", Log1p), ("log2", Log2),
                ("log10", Log10), ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin),
                ("acos", Acos), ("atan", Atan), ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh),
                ("floor", Floor), ("ceiling", Ceiling), ("trunc", Trunc), ("round", Round),
                ("sign", Sign), ("gamma", Gamma), ("lgamma", Lgamma), ("sinpi", SinPi),
                ("cospi", CosPi),
            ],
            &[
                ("+", Add), ("-", Sub), ("*", Mul), ("/", Div), ("^", Pow), ("%%", Mod),
                ("%/%", IntDiv), ("<", Less), ("<=", AtMost), ("==", Equal), ("&", And),
                ("|", Or), ("min", Min), ("max", Max), ("atan2", Atan2),
            ],
            &[("ifelse", IfElse)],
        ];
        operations.iter().zip(1..).find_map(|(group, arity)| {
            group.iter().find(|(known, _)| *known == name).map(|&(_, op)| (op, arity))
        })
    }

    /// For a sine or a cosine: where it has a peak, and its period.
    pub fn wave(self) -> Option<(f64, f64)> {
        match self {
            Op::Sin => Some((FRAC_PI_2, TAU)),
            Op::Cos => Some((0.0, TAU)),
            Op::SinPi => Some((0.5, 2.0)),
            Op::CosPi => Some((0.0, 2.0)),
            _ => None,
        }
    }

    pub fn is_random(self) -> bool {
        matches!(self, Op::Binomial | Op::Poisson | Op::GammaNoise)
    }

    /// NaN stands for R's `NA` in logic.
    #[inline(always)]
    pub fn apply(self, [a, b, c]: [f64; 3], table: &[f64]) -> f64 {
        match self {
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::Div => a / b,
            Op::Mul3 => a * b * c,
            Op::Outflow if a == 0.0 && !is_rate(b * c) => 0.0,
            Op::Outflow => b * c,
            _ => self.apply_rare(a, b, c, table),
        }
    }

    fn apply_rare(self, a: f64, b: f64, c: f64, table: &[f64]) -> f64 {
        let unknown = a.is_nan() || b.is_nan();
        let known = |value: f64| if unknown { f64::NAN } else { value };
        let is_true = |x: f64| x != 0.0 && !x.is_nan();
        match self {
            Op::Neg => -a,
            Op::Not => known(f64::from(a == 0.0)),
            Op::Abs => a.abs(),
            Op::Sqrt => a.sqrt(),
            Op::Exp => libm::exp(a),
            Op::Expm1 => libm::expm1(a),
            Op::Log => libm::log(a),
            Op::Log1p => libm::log1p(a),
            Op::Log2 => libm::log2(a),
            Op::Log10 => libm::log10(a),
            Op::Sin => libm::sin(a),
            Op::Cos => libm::cos(a),
            Op::SinPi | Op::CosPi => dispatch!(fearless_simd::Level::baseline(), simd => {
                sine_of_half_turns(splat(simd, a), self == Op::CosPi)[0]
            }),
            Op::Tan => libm::tan(a),
            Op::Asin => libm::asin(a),
            Op::Acos => libm::acos(a),
            Op::Atan => libm::atan(a),
            Op::Sinh => libm::sinh(a),
            Op::Cosh => libm::cosh(a),
            Op::Tanh => libm::tanh(a),
            Op::Floor => a.floor(),
            Op::Ceiling => a.ceil(),
            Op::Trunc => a.trunc(),
            Op::Round => a.round_ties_even(),
            Op::Sign => known(f64::from(a > 0.0) - f64::from(a < 0.0)),
            Op::Gamma if a == 0.0 => f64::NAN,
            Op::Gamma => libm::tgamma(a),
            Op::Lgamma => libm::lgamma(a),
            Op::Digamma => {
                dispatch!(fearless_simd::Level::baseline(), simd => digamma(splat(simd, a))[0])
            }
            Op::Carry if a == 0.0 || b == 0.0 => 0.0,
            Op::Carry => a * b,
            Op::Advance if a + b * c < 0.0 => 0.0,
            Op::Advance => a + b * c,
            Op::Ramp => a.clamp(0.0, 1.0),
            Op::OneIfZero => a + f64::from(a == 0.0),
            Op::Knot => table.partition_point(|&knot| knot <= a).saturating_sub(1) as f64,
            Op::Entry => table.get(a as usize).copied().unwrap_or(f64::NAN),
            Op::Pow if a < 0.0 && b.fract() != 0.0 => f64::NAN,
            Op::Pow => libm::pow(a, b),
            Op::Mod => modulo(a, b),
            Op::IntDiv if b == 0.0 || a.is_infinite() => a / b,
            Op::IntDiv if b.is_infinite() => known(-f64::from(a * b < 0.0)),
            Op::IntDiv => ((a - modulo(a, b)) / b).round(),
            Op::Less => known(f64::from(a < b)),
            Op::AtMost => known(f64::from(a <= b)),
            Op::Equal => known(f64::from(a == b)),
            Op::And if a == 0.0 || b == 0.0 => 0.0,
            Op::And => known(1.0),
            Op::Or if is_true(a) || is_true(b) => 1.0,
            Op::Or => known(0.0),
            Op::Min => known(if a < b { a } else { b }),
            Op::Max => known(if a > b { a } else { b }),
            Op::Atan2 => libm::atan2(a, b),
            Op::IfElse if a.is_nan() => a,
            Op::IfElse if a == 0.0 => c,
            Op::IfElse => b,
            Op::Blend if a == 0.0 => c,
            Op::Blend if a == 1.0 => b,
            Op::Blend => a * b + (1.0 - a) * c,
            Op::RateOr if is_rate(a) => a,
            Op::RateOr => b,
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Mul3 | Op::Outflow => {
                unreachable!("handled by `apply`")
            }
            Op::Binomial | Op::Poisson | Op::GammaNoise => unreachable!("draws need a generator"),
        }
    }
}

fn is_rate(value: f64) -> bool {
    (0.0..f64::INFINITY).contains(&value)
}

/// The remainder with the sign of the divisor.
fn modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}
