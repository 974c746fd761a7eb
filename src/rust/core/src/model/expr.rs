//! A handle to a node of the graph, with arithmetic that builds new nodes.

use std::hash::{Hash, Hasher};
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Graph, Leaf, Shape, Uses};
use crate::lanes::Op;

#[derive(Clone, Copy)]
pub struct Expr<'g> {
    pub(super) graph: &'g Graph,
    pub(super) id: u32,
}

impl<'g> Expr<'g> {
    pub fn shape(self) -> Shape {
        self.graph.nodes.borrow()[self.id as usize].0.shape.clone()
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Expr<'g>> {
        let ids = self.graph.nodes.borrow()[self.id as usize].0.operands.clone();
        (0..ids.len()).map(move |place| Expr { id: ids[place], ..self })
    }

    pub fn uses(self) -> Uses {
        self.graph.nodes.borrow()[self.id as usize].1
    }

    /// Whether it must be computed at every step.
    pub fn varies(self) -> bool {
        self.uses().any(Uses::TIME | Uses::STATE)
    }

    pub fn value(self) -> Option<f64> {
        match self.shape() {
            Shape::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn leaf(self) -> Option<Leaf> {
        match self.shape() {
            Shape::Leaf(leaf) => Some(leaf),
            _ => None,
        }
    }

    pub fn op(self) -> Option<Op> {
        match self.shape() {
            Shape::Apply(op, _) => Some(op),
            _ => None,
        }
    }

    /// The weighted terms, if this is a sum, a difference or a negation.
    pub fn terms(self) -> Option<Vec<(f64, Expr<'g>)>> {
        let weights = match self.shape() {
            Shape::Linear(weights) => weights.iter().copied().map(f64::from_bits).collect(),
            Shape::Apply(Op::Add, _) => vec![1.0, 1.0],
            Shape::Apply(Op::Sub, _) => vec![1.0, -1.0],
            Shape::Apply(Op::Neg, _) => vec![-1.0],
            _ => return None,
        };
        Some(weights.into_iter().zip(self.operands()).collect())
    }

    /// The same operation on other operands.
    pub fn with_operands(self, operands: &[Expr<'g>]) -> Expr<'g> {
        match self.shape() {
            _ if self.operands().eq(operands.iter().copied()) => self,
            Shape::Apply(op, tag) => self.graph.tagged(op, tag, operands),
            Shape::Linear(weights) => {
                let weights = weights.iter().copied().map(f64::from_bits);
                self.graph.linear(weights.zip(operands.iter().copied()))
            }
            Shape::Constant(_) | Shape::Leaf(_) => self,
        }
    }

    pub fn number(self, value: f64) -> Expr<'g> {
        self.graph.constant(value)
    }

    pub fn map(self, op: Op) -> Expr<'g> {
        self.graph.apply(op, &[self])
    }

    pub fn combine(self, op: Op, other: impl Operand<'g>) -> Expr<'g> {
        self.graph.apply(op, &[self, other.beside(self)])
    }

    pub fn min(self, other: impl Operand<'g>) -> Expr<'g> {
        self.combine(Op::Min, other)
    }

    pub fn max(self, other: impl Operand<'g>) -> Expr<'g> {
        self.combine(Op::Max, other)
    }

    pub fn below(self, other: impl Operand<'g>) -> Expr<'g> {
        self.combine(Op::Less, other)
    }

    pub fn at_most(self, other: impl Operand<'g>) -> Expr<'g> {
        self.combine(Op::AtMost, other)
    }

    pub fn is_positive(self) -> Expr<'g> {
        self.number(0.0).below(self)
    }

    /// The product, or 0 if either factor is 0.
    pub fn carry(self, other: impl Operand<'g>) -> Expr<'g> {
        self.combine(Op::Carry, other)
    }

    pub fn choose(self, yes: impl Operand<'g>, no: impl Operand<'g>) -> Expr<'g> {
        self.graph.apply(Op::IfElse, &[self, yes.beside(self), no.beside(self)])
    }
}

/// An expression, or a number that becomes one in the graph of another.
pub trait Operand<'g> {
    fn beside(self, other: Expr<'g>) -> Expr<'g>;
}

impl<'g> Operand<'g> for Expr<'g> {
    fn beside(self, _: Expr<'g>) -> Expr<'g> {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn beside(self, other: Expr<'g>) -> Expr<'g> {
        other.number(self)
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),+) => {$(
        impl<'g, T: Operand<'g>> $operator<T> for Expr<'g> {
            type Output = Expr<'g>;
            fn $method(self, other: T) -> Expr<'g> {
                self.combine(Op::$operator, other)
            }
        }
    )+};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Op::Neg)
    }
}

impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Expr<'_> {}

impl Hash for Expr<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
