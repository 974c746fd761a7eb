//! Rewrites of rates. They change results by a few ulps, so they never reach inside a comparison
//! or a rounding, where an ulp can change the answer.

use super::Expr;
use crate::lanes::Op;

/// How deep a rewrite looks. What lies deeper is still right, only slower.
const MAX_DEPTH: usize = 10;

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

    /// Two or three expressions whose product, from left to right, is exactly this.
    pub fn factors(self) -> Vec<Expr<'g>> {
        match self.op() {
            Some(Op::Mul | Op::Mul3) => self.operands().collect(),
            _ => vec![self.number(1.0), self],
        }
    }

    /// This divided by `factor`, if it can be seen to be a multiple of it.
    pub fn cancel(self, factor: Expr<'g>) -> Option<Expr<'g>> {
        self.regrouped().cancel_within(factor, MAX_DEPTH).map(Expr::regrouped)
    }

    /// This divided by `total`, or 0 where the total is 0.
    pub fn per_capita(self, total: Expr<'g>) -> Expr<'g> {
        self.cancel(total).unwrap_or_else(|| total.is_positive().choose(self / total, 0.0))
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
