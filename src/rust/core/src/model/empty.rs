//! Rates where a group has nobody in it, and the formula as written would give 0 / 0.

use rustc_hash::FxHashMap;

use super::algebra::MAX_DEPTH;
use super::{Expr, Graph, Leaf};
use crate::lanes::Op;

/// Makes a share of an empty group 0: in I / (S + I + R), an empty group infects nobody. Any other
/// division by zero stays as it is, and fails its run.
pub fn with_empty_shares<'g>(graph: &'g Graph, roots: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let mut groups: FxHashMap<Expr<'g>, Option<Group<'g>>> = FxHashMap::default();
    graph.fold(roots, |expr, parts: &[Expr<'g>]| {
        if expr.op() == Some(Op::Div) {
            let group = groups.entry(parts[1]).or_insert_with(|| Group::of(parts[1]));
            if group.as_mut().is_some_and(|group| group.holds(parts[0], MAX_DEPTH)) {
                return parts[0] / parts[1].map(Op::OneIfZero);
            }
        }
        expr.with_operands(parts)
    })
}

/// A sum of states, with what is known to be zero, or not, when they all are.
struct Group<'g> {
    known: FxHashMap<Expr<'g>, bool>,
}

impl<'g> Group<'g> {
    fn of(sum: Expr<'g>) -> Option<Self> {
        let leaves = sum.summed_states()?.into_iter().map(|at| sum.graph.leaf(Leaf::State(at)));
        Some(Self { known: leaves.map(|leaf| (leaf, true)).collect() })
    }

    fn holds(&mut self, part: Expr<'g>, depth: usize) -> bool {
        if let Some(&known) = self.known.get(&part) {
            return known;
        }
        let mut inside = part.operands().map(|inner| depth > 0 && self.holds(inner, depth - 1));
        let holds = match part.op() {
            Some(Op::Mul | Op::Mul3) => inside.any(|holds| holds),
            Some(Op::Div | Op::Pow) => inside.next() == Some(true),
            _ => part.terms().is_some() && inside.all(|holds| holds),
        };
        self.known.insert(part, holds);
        holds
    }
}

/// Which of `rates` might be negative or not finite, going by the operations in them.
pub fn may_be_unusable<'g>(graph: &'g Graph, rates: &[Expr<'g>]) -> Vec<bool> {
    graph.fold(rates, |expr, parts: &[bool]| {
        let is_plain = match (expr.value(), expr.terms()) {
            (Some(value), _) => (0.0..f64::INFINITY).contains(&value),
            (_, Some(terms)) => terms.iter().all(|term| term.0 > 0.0),
            _ => matches!(expr.op(), None | Some(Op::Mul | Op::Mul3)),
        };
        !is_plain || parts.contains(&true)
    })
}

impl<'g> Expr<'g> {
    /// This rate, or 0 where it is unusable and its source is empty.
    pub fn out_of(self, source: Expr<'g>) -> Expr<'g> {
        let [a, b] = self.two_factors();
        self.graph.apply(Op::Outflow, &[source, a, b])
    }

    /// The rate and the sources that `out_of` was given.
    pub fn without_sources(self) -> (Expr<'g>, Vec<Expr<'g>>) {
        let (mut rate, mut sources) = (self, Vec::new());
        while let (Some(Op::Outflow), &[source, a, b]) =
            (rate.op(), &rate.operands().collect::<Vec<_>>()[..])
        {
            sources.push(source);
            rate = match a.operands().collect::<Vec<_>>()[..] {
                [first, second] if a.op() == Some(Op::Mul) => {
                    self.graph.apply(Op::Mul3, &[first, second, b])
                }
                _ => a * b,
            };
        }
        (rate, sources)
    }
}
