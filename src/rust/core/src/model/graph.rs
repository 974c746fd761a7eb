//! A graph of expressions in which equal ones are one node, and constants are folded.

use std::cell::RefCell;
use std::ops::BitOr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Expr;
use crate::lanes::Op;

/// A value that the engine or the observer supplies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// By its place among a run's free parameters.
    Parameter(usize),
    State(usize),
    Time,
    /// A time inside the current piece of a run, at which every switch is read.
    PieceTime,
    StepSize,
    /// The ends of the stretch of time over which an expression is bounded.
    Earliest,
    Latest,
    /// A sum of states that no flow changes.
    Invariant(usize),
    /// The side of a threshold that a run is on, and whether it is exactly at it.
    Switch(usize),
    Tie(usize),
    /// The whole number nearest to a value that a rate rounds.
    Stair(usize),
    /// The rate at which a sliding run is drawn back to its threshold.
    Pull,
    /// A parameter, by its slot, that the data give for each observation.
    Known(usize),
    Incidence(usize),
    Cumulative(usize),
    /// Any other value that a gradient's programs are given.
    Given(usize),
}

/// What an expression depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Uses(u8);

impl Uses {
    pub const PARAMETER: Uses = Uses(1);
    pub const PIECE: Uses = Uses(2);
    pub const TIME: Uses = Uses(4);
    /// The state, or anything else that may change at any step.
    pub const STATE: Uses = Uses(8);

    pub fn any(self, of: Uses) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Uses {
    type Output = Uses;
    fn bitor(self, other: Uses) -> Uses {
        Uses(self.0 | other.0)
    }
}

/// A node apart from its operands. Numbers are kept as bits, so that shapes can be compared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    Constant(u64),
    Leaf(Leaf),
    /// The tag names a lookup's table, or tells one random draw from another.
    Apply(Op, u32),
    /// A weighted sum, with these weights.
    Linear(Rc<[u64]>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub shape: Shape,
    pub operands: Rc<[u32]>,
}

#[derive(Default)]
pub struct Graph {
    pub(super) nodes: RefCell<Vec<(Node, Uses)>>,
    ids: RefCell<FxHashMap<Node, u32>>,
    pub(super) tables: RefCell<Vec<Vec<f64>>>,
}

impl Graph {
    pub fn constant(&self, value: f64) -> Expr<'_> {
        self.intern(Shape::Constant(value.to_bits()), &[])
    }

    pub fn leaf(&self, leaf: Leaf) -> Expr<'_> {
        self.intern(Shape::Leaf(leaf), &[])
    }

    /// Keeps a table for lookups, and returns its tag.
    pub fn table(&self, entries: Vec<f64>) -> u32 {
        let mut tables = self.tables.borrow_mut();
        tables.push(entries);
        tables.len() as u32 - 1
    }

    pub fn apply<'g>(&'g self, op: Op, operands: &[Expr<'g>]) -> Expr<'g> {
        self.tagged(op, 0, operands)
    }

    /// A draw that is independent of every other.
    pub fn draw<'g>(&'g self, op: Op, operands: &[Expr<'g>]) -> Expr<'g> {
        let fresh = self.nodes.borrow().len() as u32;
        self.tagged(op, fresh, operands)
    }

    pub fn tagged<'g>(&'g self, op: Op, tag: u32, operands: &[Expr<'g>]) -> Expr<'g> {
        let values = [0, 1, 2].map(|place| operands.get(place).unwrap_or(&operands[0]).value());
        match (op, values) {
            (_, [Some(a), Some(b), Some(c)]) if !op.is_random() => {
                let tables = self.tables.borrow();
                let table = tables.get(tag as usize).map_or(&[][..], Vec::as_slice);
                self.constant(op.apply([a, b, c], table))
            }
            (Op::IfElse | Op::Blend, [Some(0.0), ..]) => operands[2],
            (Op::IfElse, [Some(test), ..]) if !test.is_nan() => operands[1],
            (Op::Blend, [test, ..]) if test == Some(1.0) || operands[1] == operands[2] => {
                operands[1]
            }
            (Op::And, [Some(0.0), ..] | [_, Some(0.0), _]) => self.constant(0.0),
            (Op::Or, [Some(1.0), ..] | [_, Some(1.0), _]) => self.constant(1.0),
            (Op::Mul, [Some(1.0), ..]) | (Op::Add, [Some(0.0), ..]) => operands[1],
            (Op::Mul | Op::Div | Op::Pow, [_, Some(1.0), _]) => operands[0],
            (Op::Add | Op::Sub, [_, Some(0.0), _]) => operands[0],
            (Op::Pow, [_, Some(2.0), _]) => operands[0] * operands[0],
            _ => self.intern(Shape::Apply(op, tag), operands),
        }
    }

    pub fn linear<'g>(&'g self, terms: impl IntoIterator<Item = (f64, Expr<'g>)>) -> Expr<'g> {
        let (weights, operands): (Vec<f64>, Vec<Expr<'g>>) =
            terms.into_iter().filter(|(_, term)| term.value() != Some(0.0)).unzip();
        let values = weights.iter().zip(&operands).map(|(by, term)| Some(by * term.value()?));
        if let Some(total) = values.sum::<Option<f64>>() {
            // Adding zero turns the empty sum's negative zero into a plain one.
            return self.constant(total + 0.0);
        }
        if weights == [1.0] {
            return operands[0];
        }
        self.intern(Shape::Linear(weights.into_iter().map(f64::to_bits).collect()), &operands)
    }

    pub fn sum<'g>(&'g self, terms: impl IntoIterator<Item = Expr<'g>>) -> Expr<'g> {
        self.linear(terms.into_iter().map(|term| (1.0, term)))
    }

    fn intern<'g>(&'g self, shape: Shape, operands: &[Expr<'g>]) -> Expr<'g> {
        let own = match shape {
            Shape::Leaf(Leaf::Parameter(_)) => Uses::PARAMETER,
            Shape::Leaf(Leaf::PieceTime | Leaf::StepSize | Leaf::Invariant(_)) => Uses::PIECE,
            Shape::Leaf(Leaf::Time) => Uses::TIME,
            Shape::Leaf(_) => Uses::STATE,
            Shape::Apply(op, _) if op.is_random() => Uses::STATE,
            _ => Uses::default(),
        };
        let uses = operands.iter().fold(own, |uses, operand| uses | operand.uses());
        let node = Node { shape, operands: operands.iter().map(|operand| operand.id).collect() };
        let id = *self.ids.borrow_mut().entry(node).or_insert_with_key(|node| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push((node.clone(), uses));
            nodes.len() as u32 - 1
        });
        Expr { graph: self, id }
    }

    /// `roots` with each leaf replaced by what `new` gives for it, if anything.
    pub fn substitute<'g>(
        &'g self,
        roots: &[Expr<'g>],
        new: impl Fn(Leaf) -> Option<Expr<'g>>,
    ) -> Vec<Expr<'g>> {
        self.fold(roots, |expr, parts: &[Expr<'g>]| {
            expr.leaf().and_then(&new).unwrap_or_else(|| expr.with_operands(parts))
        })
    }

    /// The expressions that `roots` need, operands first.
    pub fn reachable<'g>(&'g self, roots: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let nodes = self.nodes.borrow();
        let mut seen = FxHashSet::default();
        let mut stack: Vec<u32> = roots.iter().map(|root| root.id).collect();
        while let Some(id) = stack.pop() {
            if seen.insert(id) {
                stack.extend(nodes[id as usize].0.operands.iter());
            }
        }
        let mut ids: Vec<u32> = seen.into_iter().collect();
        ids.sort_unstable();
        ids.into_iter().map(|id| Expr { graph: self, id }).collect()
    }

    /// Computes something for each root from the same thing for its operands, without recursion.
    pub fn fold<'g, T: Copy>(
        &'g self,
        roots: &[Expr<'g>],
        mut visit: impl FnMut(Expr<'g>, &[T]) -> T,
    ) -> Vec<T> {
        let mut done: FxHashMap<u32, T> = FxHashMap::default();
        let mut operands = Vec::new();
        for expr in self.reachable(roots) {
            operands.clear();
            operands.extend(expr.operands().map(|operand| done[&operand.id]));
            done.insert(expr.id, visit(expr, &operands));
        }
        roots.iter().map(|root| done[&root.id]).collect()
    }
}
