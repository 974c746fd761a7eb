//! Rewrites of rates. They change results by a few ulps, so they never reach inside a comparison
//! or a rounding, where an ulp can change the answer.

use super::{Expr, Leaf};
use crate::lanes::Op;

/// How deep a rewrite looks. What lies deeper is still right, only slower.
pub(super) const MAX_DEPTH: usize = 10;
/// The most terms that a sum is searched for, to see whether it is one of states.
const MAX_SUM_TERMS: usize = 100_000;

impl<'g> Expr<'g> {
    /// The same product with common factors cancelled, and those that do not vary gathered into
    /// one, which is then computed once a run.
    pub fn regrouped(self) -> Expr<'g> {
        let (mut above, mut below) = (Vec::new(), Vec::new());
        let mut coefficient = self.number(1.0);
        let mut stack = vec![(self, false, 0)];
        while let Some((factor, divides, depth)) = stack.pop() {
            match factor.op() {
                _ if !factor.varies() => {
                    coefficient = if divides { coefficient / factor } else { coefficient * factor };
                }
                Some(op @ (Op::Mul | Op::Mul3 | Op::Div)) if depth < MAX_DEPTH => {
                    let parts = factor.operands().enumerate();
                    stack.extend(parts.map(|(place, part)| {
                        (part, divides != (op == Op::Div && place == 1), depth + 1)
                    }));
                }
                _ if divides => below.push(factor),
                _ => above.push(factor),
            }
        }
        below.retain(|divisor| {
            let twin = above.iter().position(|factor| factor == divisor);
            twin.map(|place| above.remove(place)).is_none()
        });
        if coefficient.value() != Some(1.0) || above.is_empty() {
            above.insert(0, coefficient);
        }
        let product = above[1..].chunks(2).fold(above[0], |product, factors| match *factors {
            [a, b] => self.graph.apply(Op::Mul3, &[product, a, b]),
            _ => product * factors[0],
        });
        below.into_iter().fold(product, |product, divisor| product / divisor)
    }

    /// This minus `other`. The usual ways to write a small chance, such as 1 - exp(-x), would round
    /// it to zero in an epidemic's tail, so they are computed without the subtraction.
    pub fn minus_accurately(self, other: Expr<'g>) -> Expr<'g> {
        let (one, parts) = (self.number(1.0), other.operands().collect::<Vec<_>>());
        let beside_one = |expr: Expr<'g>, op: Op| match expr.operands().collect::<Vec<_>>()[..] {
            [a, b] if expr.op() == Some(op) && a == one => Some(b),
            [a, b] if expr.op() == Some(op) && b == one && op == Op::Add => Some(a),
            _ => None,
        };
        let accurate = match (other.op(), &parts[..]) {
            _ if self != one || !other.varies() => None,
            (Some(Op::Exp), &[x]) => Some(self.number(0.0) - x.map(Op::Expm1)),
            (Some(Op::Pow), &[base, power]) => {
                let log =
                    beside_one(base, Op::Sub).map_or(base.map(Op::Log), |p| (-p).map(Op::Log1p));
                let is_ordinary = base.is_positive() * base.at_most(1.0);
                Some(
                    is_ordinary
                        .choose(self.number(0.0) - (power * log).map(Op::Expm1), one - other),
                )
            }
            // The complement of `plogis()`.
            (Some(Op::Div), &[above, below]) if above == one => {
                beside_one(below, Op::Add).map(|odds| one / (one / odds + 1.0))
            }
            _ => None,
        };
        accurate.unwrap_or(self - other)
    }

    /// Two or three expressions whose product, from left to right, is exactly this.
    pub fn factors(self) -> Vec<Expr<'g>> {
        match self.op() {
            Some(Op::Mul | Op::Mul3) => self.operands().collect(),
            _ => vec![self.number(1.0), self],
        }
    }

    pub fn two_factors(self) -> [Expr<'g>; 2] {
        match self.factors()[..] {
            [a, b, c] => [a * b, c],
            ref two => [two[0], two[1]],
        }
    }

    /// The states that this is the plain sum of.
    pub fn summed_states(self) -> Option<Vec<usize>> {
        let (mut states, mut stack) = (Vec::new(), vec![(1.0, self)]);
        while let Some((weight, term)) = stack.pop() {
            match term.leaf() {
                _ if weight != 1.0 || states.len() > MAX_SUM_TERMS => return None,
                Some(Leaf::State(state)) => states.push(state),
                _ => stack.extend(term.terms()?),
            }
        }
        Some(states)
    }

    /// This divided by `factor`, if it can be seen to be a multiple of it.
    pub fn cancel(self, factor: Expr<'g>) -> Option<Expr<'g>> {
        self.without_sources().0.regrouped().cancel_within(factor, MAX_DEPTH).map(Expr::regrouped)
    }

    /// This divided by `total`, or by 1 where the total is 0.
    pub fn per_capita(self, total: Expr<'g>) -> Expr<'g> {
        self.cancel(total).unwrap_or_else(|| self / total.map(Op::OneIfZero))
    }

    fn cancel_within(self, factor: Expr<'g>, depth: usize) -> Option<Expr<'g>> {
        if self == factor {
            return Some(self.number(1.0));
        }
        if self.value() == Some(0.0) {
            return Some(self);
        }
        let depth = depth.checked_sub(1)?;
        let inner = |part: Expr<'g>| part.cancel_within(factor, depth);
        let mut parts: Vec<Expr<'g>> = self.operands().collect();
        match self.op() {
            Some(Op::Mul | Op::Mul3) => {
                let mut places = parts.iter().enumerate();
                let (place, rest) =
                    places.find_map(|(place, &part)| Some((place, inner(part)?)))?;
                parts[place] = rest;
            }
            Some(Op::Div) => parts[0] = inner(parts[0])?,
            Some(Op::IfElse) => (parts[1], parts[2]) = (inner(parts[1])?, inner(parts[2])?),
            _ if self.terms().is_some() => {
                parts = parts.into_iter().map(inner).collect::<Option<_>>()?;
            }
            _ => return None,
        }
        Some(self.with_operands(&parts))
    }
}
