//! Derivatives of expressions, as expressions.

use std::f64::consts::{LN_2, LN_10, PI};

use rustc_hash::FxHashMap;

use super::{Expr, Graph, Leaf};
use crate::lanes::Op;

/// How fast each root changes while each leaf changes at `rate_of` it. Steps count as flat.
pub fn rates_of_change<'g>(
    graph: &'g Graph,
    roots: &[Expr<'g>],
    rate_of: impl Fn(Leaf) -> Expr<'g>,
) -> Vec<Expr<'g>> {
    let zero = graph.constant(0.0);
    graph.fold(roots, |expr, rates: &[Expr<'g>]| {
        if let Some(leaf) = expr.leaf() {
            return rate_of(leaf);
        } else if rates.iter().all(|&rate| rate == zero) {
            return zero;
        } else if let Some(terms) = expr.terms() {
            return gathered(graph, terms.iter().map(|term| term.0).zip(rates.iter().copied()));
        }
        let parts: Vec<Expr<'g>> = expr.operands().collect();
        match expr.op() {
            // The branch not taken may be NaN, so it cannot be multiplied by zero.
            Some(Op::IfElse | Op::Blend) => expr.with_operands(&[parts[0], rates[1], rates[2]]),
            Some(Op::Min) => parts[0].below(parts[1]).choose(rates[0], rates[1]),
            Some(Op::Max) => parts[1].below(parts[0]).choose(rates[0], rates[1]),
            op => {
                let moving = rates.iter().enumerate().filter(|(_, rate)| **rate != zero);
                let terms =
                    moving.filter_map(|(at, &rate)| Some(partial(expr, &parts, at)? * rate));
                let sum = graph.sum(terms.collect::<Vec<_>>());
                if op == Some(Op::Outflow) { parts[0].choose(sum, 0.0) } else { sum }
            }
        }
    })
}

/// A sum with like terms gathered, so that what leaves one state and enters another is seen to
/// leave their total alone.
fn gathered<'g>(graph: &'g Graph, terms: impl Iterator<Item = (f64, Expr<'g>)>) -> Expr<'g> {
    let (mut flat, mut places) = (Vec::<(f64, Expr<'g>)>::new(), FxHashMap::default());
    for (weight, term) in terms {
        for (by, inner) in term.terms().unwrap_or(vec![(1.0, term)]) {
            let place = *places.entry(inner).or_insert(flat.len());
            flat.resize(flat.len().max(place + 1), (0.0, inner));
            flat[place].0 += weight * by;
        }
    }
    graph.linear(flat.into_iter().filter(|term| term.0 != 0.0))
}

/// The derivative of an operation by its operand number `at`, unless that is zero.
fn partial<'g>(expr: Expr<'g>, parts: &[Expr<'g>], at: usize) -> Option<Expr<'g>> {
    let (one, a, b) = (expr.number(1.0), parts[0], parts[parts.len().min(2) - 1]);
    // No formula here needs this to more than a few digits.
    let digamma = || ((a + 1e-5).map(Op::Lgamma) - (a - 1e-5).map(Op::Lgamma)) / 2e-5;
    Some(match (expr.op()?, at) {
        (Op::Mul, _) => parts[1 - at],
        (Op::Mul3, _) => parts[(at + 1) % 3] * parts[(at + 2) % 3],
        (Op::Outflow, 1 | 2) => parts[3 - at],
        (Op::Div, 0) => one / b,
        (Op::Div, _) => -expr / b,
        (Op::Pow, 0) => b * a.combine(Op::Pow, b - 1.0),
        (Op::Pow, _) => expr * a.map(Op::Log),
        (Op::Mod, 0) | (Op::OneIfZero, _) => one,
        (Op::Mod, _) => -a.combine(Op::IntDiv, b),
        (Op::Atan2, 0) => b / (a * a + b * b),
        (Op::Atan2, _) => -a / (a * a + b * b),
        (Op::Abs, _) => a.map(Op::Sign),
        (Op::Ramp, _) => a.is_positive() * a.below(1.0),
        (Op::Sqrt, _) => one / (expr * 2.0),
        (Op::Exp | Op::Expm1, _) => a.map(Op::Exp),
        (Op::Log, _) => one / a,
        (Op::Log1p, _) => one / (a + 1.0),
        (Op::Log2, _) => one / (a * LN_2),
        (Op::Log10, _) => one / (a * LN_10),
        (Op::Sin, _) => a.map(Op::Cos),
        (Op::Cos, _) => -a.map(Op::Sin),
        (Op::SinPi, _) => a.map(Op::CosPi) * PI,
        (Op::CosPi, _) => a.map(Op::SinPi) * -PI,
        (Op::Tan, _) => expr * expr + 1.0,
        (Op::Asin, _) => one / (one - a * a).map(Op::Sqrt),
        (Op::Acos, _) => -one / (one - a * a).map(Op::Sqrt),
        (Op::Atan, _) => one / (a * a + 1.0),
        (Op::Sinh, _) => a.map(Op::Cosh),
        (Op::Cosh, _) => a.map(Op::Sinh),
        (Op::Tanh, _) => one - expr * expr,
        (Op::Gamma, _) => expr * digamma(),
        (Op::Lgamma, _) => digamma(),
        _ => return None,
    })
}
