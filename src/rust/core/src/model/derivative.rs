//! Derivatives of expressions, as expressions.

use std::f64::consts::{LN_2, LN_10, PI};

use rustc_hash::FxHashMap;

use super::{Expr, Graph, Leaf, Uses};
use crate::lanes::Op;

/// How fast each root changes with time, while each state has `slope_of` it. Steps count as flat.
pub fn speeds<'g>(
    graph: &'g Graph,
    roots: &[Expr<'g>],
    slope_of: impl Fn(usize) -> Expr<'g>,
) -> Vec<Expr<'g>> {
    let zero = graph.constant(0.0);
    graph.fold(roots, |expr, rates: &[Expr<'g>]| {
        if let Some(Leaf::State(state)) = expr.leaf() {
            return slope_of(state);
        } else if let Some(leaf) = expr.leaf() {
            return graph.constant(f64::from(leaf == Leaf::Time));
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

/// Reverse mode. Given a loss's derivative by some expressions, in pairs, gives its derivative by
/// each leaf that they read, or by each expression on the way there that `is_end`.
pub fn pull_back<'g>(
    graph: &'g Graph,
    seeds: &[(Expr<'g>, Expr<'g>)],
    is_end: impl Fn(Expr<'g>) -> bool,
) -> Vec<(Expr<'g>, Expr<'g>)> {
    let mut pending: FxHashMap<Expr<'g>, Vec<(f64, Expr<'g>)>> = FxHashMap::default();
    for &(root, seed) in seeds.iter().filter(|seed| seed.1.value() != Some(0.0)) {
        pending.entry(root).or_default().push((1.0, seed));
    }
    let roots: Vec<Expr<'g>> = seeds.iter().map(|seed| seed.0).collect();
    let mut ends = Vec::new();
    for expr in graph.reachable(&roots).into_iter().rev() {
        let terms = pending.remove(&expr).filter(|_| expr.uses() != Uses::default());
        let Some(terms) = terms else { continue };
        if expr.leaf().is_some() || is_end(expr) {
            ends.push((expr, graph.linear(terms)));
            continue;
        }
        // A lone term's weight is passed on, since a later sum applies it for nothing.
        let (weight, seed) = if let [lone] = terms[..] { lone } else { (1.0, graph.linear(terms)) };
        let (parts, weights): (Vec<Expr<'g>>, _) = (expr.operands().collect(), expr.terms());
        for (at, &part) in parts.iter().enumerate() {
            let slope = match &weights {
                Some(weights) => Some(expr.number(weights[at].0)),
                None => partial(expr, &parts, at),
            };
            let Some(slope) = slope.filter(|slope| slope.value() != Some(0.0)) else { continue };
            pending.entry(part).or_default().push(match slope.value() {
                Some(by) if (weight * by).is_finite() => (weight * by, seed),
                // In a branch that is not taken the seed is zero, and the slope may be NaN.
                _ => (weight, seed.carry(slope)),
            });
        }
    }
    ends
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
    let share_of = |first: Expr<'g>, is_first: bool| if is_first { first } else { one - first };
    Some(match (expr.op()?, at) {
        (Op::Mul | Op::Carry, _) => parts[1 - at],
        (Op::Mul3, _) => parts[(at + 1) % 3] * parts[(at + 2) % 3],
        (Op::Outflow, 1 | 2) => expr.with_operands(&[a, one, parts[3 - at]]),
        // Only the solver's error takes a state below zero, so the limit has no slope of its own.
        (Op::Advance, 0) => one,
        (Op::Advance, _) => parts[3 - at],
        (Op::IfElse, 1 | 2) if matches!(a.op(), Some(Op::Less | Op::AtMost)) => {
            share_of(a, at == 1)
        }
        (Op::IfElse, 1 | 2) => share_of(a.choose(1.0, 0.0), at == 1),
        (Op::Blend, 0) => b - parts[2],
        (Op::Blend, 1 | 2) => share_of(a, at == 1),
        (Op::Min, _) => share_of(a.below(b), at == 0),
        (Op::Max, _) => share_of(b.below(a), at == 0),
        (Op::RateOr, _) => {
            let is_rate = a.combine(Op::RateOr, -1.0);
            share_of(expr.number(0.0).at_most(is_rate), at == 0)
        }
        (Op::Div, 0) => one / b,
        (Op::Div, _) => -expr / b,
        (Op::Pow, 0) => b * a.combine(Op::Pow, b - 1.0),
        (Op::Pow, _) => expr.carry(a.map(Op::Log)),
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
        (Op::Gamma, _) => expr * a.map(Op::Digamma),
        (Op::Lgamma, _) => a.map(Op::Digamma),
        // Only a threshold's curvature needs this, and to a few digits.
        (Op::Digamma, _) => ((a + 1e-5).map(Op::Digamma) - (a - 1e-5).map(Op::Digamma)) / 2e-5,
        _ => return None,
    })
}
