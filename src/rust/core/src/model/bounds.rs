//! Interval arithmetic, as expressions: the range of a value while time runs from
//! `Leaf::Earliest` to `Leaf::Latest`. A range may be too wide, but closes as the stretch shrinks.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Expr, Graph, Leaf, Shape, Uses};
use crate::lanes::Op;

/// Where the gamma function is least among positive numbers.
const GAMMA_MINIMUM: f64 = 1.461_632_144_968_362_3;

#[derive(Clone, Copy)]
pub struct Range<'g> {
    pub low: Expr<'g>,
    pub high: Expr<'g>,
}

pub fn ranges<'g>(graph: &'g Graph, roots: &[Expr<'g>]) -> Vec<Range<'g>> {
    graph.fold(roots, |expr, operands: &[Range<'g>]| {
        if !expr.uses().any(Uses::TIME) {
            return Range { low: expr, high: expr };
        }
        if let Some(terms) = expr.terms() {
            let end = |high: bool| {
                graph.linear(terms.iter().zip(operands).map(|(&(by, _), range)| {
                    (by, if (by > 0.0) == high { range.high } else { range.low })
                }))
            };
            return Range { low: end(false), high: end(true) };
        }
        match expr.shape() {
            Shape::Apply(op, _) => range_of(expr, op, operands),
            _ => Range { low: graph.leaf(Leaf::Earliest), high: graph.leaf(Leaf::Latest) },
        }
    })
}

fn range_of<'g>(expr: Expr<'g>, op: Op, operands: &[Range<'g>]) -> Range<'g> {
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let at = |x: Expr<'g>| expr.with_operands(&[x]);
    let not = |x: Expr<'g>| x.map(Op::Not);
    match op {
        Op::Mul if expr.operands().all(|part| Some(part) == expr.operands().next()) => {
            a.valley(0.0, |x| x * x)
        }
        Op::Mul => a.corners(op, b),
        Op::Mul3 => a.corners(Op::Mul, b).corners(Op::Mul, operands[2]),
        Op::Outflow => b.corners(Op::Mul, operands[2]).rising(|rate| rate.out_of(a.low)),
        Op::Div => a.over(b),
        Op::IntDiv => a.over(b).rising(|x| x.map(Op::Floor)),
        Op::Mod => {
            let taken = a.over(b).rising(|x| x.map(Op::Floor)).corners(Op::Mul, b);
            Range { low: a.low - taken.high, high: a.high - taken.low }
        }
        Op::Pow => {
            let nearest_zero = a.nearest(0.0);
            let inside = Range { low: nearest_zero, high: nearest_zero }.corners(op, b);
            let has_pole = a.reaches_zero() * b.low.below(0.0);
            let alternates = a.low.below(0.0) * b.low.below(b.high);
            a.corners(op, b).join(inside).unbounded_where(has_pole + alternates)
        }
        Op::Atan2 => a.corners(op, b).unbounded_where(a.reaches_zero() * b.low.below(0.0)),
        Op::Min | Op::Max => {
            Range { low: a.low.combine(op, b.low), high: a.high.combine(op, b.high) }
        }
        Op::Less | Op::AtMost => {
            Range { low: a.high.combine(op, b.low), high: a.low.combine(op, b.high) }
        }
        // Two values that move are equal only for an instant, which no event falls in.
        Op::Equal => Range {
            low: a.high.at_most(b.low) * b.high.at_most(a.low),
            high: a.low.at_most(b.high) * b.low.at_most(a.high),
        },
        Op::Not => Range { low: not(a.truth().high), high: not(a.truth().low) },
        Op::And | Op::Or => a.truth().corners(op, b.truth()),
        Op::IfElse => {
            let (test, no) = (a.truth(), operands[2]);
            let either = b.join(no);
            Range {
                low: test.low.choose(b.low, test.high.choose(either.low, no.low)),
                high: test.low.choose(b.high, test.high.choose(either.high, no.high)),
            }
        }
        Op::Abs | Op::Cosh => a.valley(0.0, at),
        Op::Gamma | Op::Lgamma => {
            // Between two poles, the function is largest in size at the ends.
            let (ends, is_negative) = (a.valley(GAMMA_MINIMUM, at), a.low.below(0.0));
            let least = expr.number(if op == Op::Gamma { 0.0 } else { -f64::MAX });
            let low = is_negative.choose(least.min(at(a.low)).min(at(a.high)), ends.low);
            let high = is_negative.choose(ends.high.max(least), ends.high);
            Range { low, high }.unbounded_where(is_negative * a.passes(0.0, 1.0))
        }
        Op::Acos => Range { low: at(a.high), high: at(a.low) },
        Op::Sqrt | Op::Log | Op::Log2 | Op::Log10 => a.rising(|x| at(x.max(0.0))),
        _ if op.wave().is_some() => {
            let (peak, period) = op.wave().expect("it is a wave");
            let (first, last) = (at(a.low), at(a.high));
            Range {
                low: a.passes(peak + period / 2.0, period).choose(-1.0, first.min(last)),
                high: a.passes(peak, period).choose(1.0, first.max(last)),
            }
        }
        Op::Tan => a.rising(at).unbounded_where(a.passes(FRAC_PI_2, PI)),
        Op::Entry => a.rising(at).unbounded_where(a.low.below(a.high)),
        _ => a.rising(at),
    }
}

impl<'g> Range<'g> {
    fn rising(self, function: impl Fn(Expr<'g>) -> Expr<'g>) -> Self {
        Self { low: function(self.low), high: function(self.high) }
    }

    /// The range of a function that falls until `bottom`, and then rises.
    fn valley(self, bottom: f64, function: impl Fn(Expr<'g>) -> Expr<'g>) -> Self {
        let high = function(self.low).max(function(self.high));
        Self { low: function(self.nearest(bottom)), high }
    }

    /// The range of an operation that is monotone in each operand.
    fn corners(self, op: Op, other: Self) -> Self {
        let along = |a: Expr<'g>| {
            let (first, last) = (a.combine(op, other.low), a.combine(op, other.high));
            Self { low: first, high: first }.join(Self { low: last, high: last })
        };
        along(self.low).join(along(self.high))
    }

    fn over(self, divisor: Self) -> Self {
        self.corners(Op::Div, divisor).unbounded_where(divisor.reaches_zero())
    }

    fn join(self, other: Self) -> Self {
        if self.low == other.low && self.high == other.high {
            return self;
        }
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn nearest(self, value: f64) -> Expr<'g> {
        self.low.max(self.high.min(value))
    }

    fn reaches_zero(self) -> Expr<'g> {
        if self.low == self.high {
            return self.low.number(0.0);
        }
        self.low.at_most(0.0) * (-self.high).at_most(0.0) * self.low.below(self.high)
    }

    /// Whether the range holds `phase` plus a whole number of periods.
    fn passes(self, phase: f64, period: f64) -> Expr<'g> {
        let turns = self.rising(|x| ((x - phase) / period).map(Op::Floor));
        turns.low.below(turns.high)
    }

    /// Whether the value is surely, and whether possibly, other than zero.
    fn truth(self) -> Self {
        self.valley(0.0, |x| x.map(Op::Abs)).rising(Expr::is_positive)
    }

    fn unbounded_where(self, test: Expr<'g>) -> Self {
        Self { low: test.choose(-f64::MAX, self.low), high: test.choose(f64::MAX, self.high) }
    }
}
