//! Finds where rates jump with the state, and gives each such threshold a switch of its own.
//!
//! A switch is 1 on one side of its threshold and 0 on the other. Between the two it is the share of
//! the time that a run spends on the first side while it slides along the threshold. So the rates
//! are rewritten to be linear in each switch: a mean of the rates on the two sides (Filippov 1988).

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Graph, Leaf};
use crate::lanes::Op;

/// The most times that one operation is written out for both sides of a switch.
const MOST_SPLITS: usize = 256;
/// A rounded value beyond this jumps by so little, and so often, that the solver steps across.
const LAST_STAIR: f64 = 100.25;

pub struct Thresholds<'g> {
    graph: &'g Graph,
    /// For each switch, what is positive where it is 1.
    pub gaps: Vec<Expr<'g>>,
    /// For each rounded value, what its `Leaf::Stair` is the nearest whole number to.
    pub stairs: Vec<Expr<'g>>,
    numbers: FxHashMap<[Expr<'g>; 2], usize>,
    switches: FxHashMap<Expr<'g>, Rc<BTreeSet<usize>>>,
}

fn jumps(expr: Expr<'_>) -> bool {
    use Op::*;
    let steps =
        |op| matches!(op, Less | AtMost | Sign | Floor | Ceiling | Trunc | Round | IntDiv | Mod);
    expr.varies() && expr.op().is_some_and(steps)
}

impl<'g> Thresholds<'g> {
    /// The thresholds that `rates` hold, if any, and `amounts` in terms of their switches.
    pub fn find(
        graph: &'g Graph,
        rates: &[Expr<'g>],
        amounts: &[Expr<'g>],
    ) -> Option<(Self, Vec<Expr<'g>>)> {
        let jumping: FxHashSet<_> =
            graph.reachable(rates).into_iter().filter(|&it| jumps(it)).collect();
        if jumping.is_empty() {
            return None;
        }
        let (gaps, stairs, numbers, switches) = Default::default();
        let mut found = Self { graph, gaps, stairs, numbers, switches };
        let amounts = graph.fold(amounts, |expr, parts: &[Expr<'g>]| {
            found.linear((expr, jumping.contains(&expr)), parts, &mut MOST_SPLITS.clone())
        });
        Some((found, amounts))
    }

    /// `roots` with a switch held at 0 and at 1.
    pub fn on_each_side(&self, roots: &[Expr<'g>], switch: usize) -> [Vec<Expr<'g>>; 2] {
        [0.0, 1.0].map(|side| {
            let held = |leaf| (leaf == Leaf::Switch(switch)).then(|| self.graph.constant(side));
            self.graph.substitute(roots, held)
        })
    }

    /// The switches that an expression reads.
    pub fn switches_in(&mut self, root: Expr<'g>) -> Rc<BTreeSet<usize>> {
        let mut stack = vec![root];
        while let Some(expr) = stack.pop() {
            let unknown = |part: &Expr<'g>| !self.switches.contains_key(part);
            if !unknown(&expr) {
                continue;
            } else if expr.operands().any(|part| unknown(&part)) {
                stack.push(expr);
                stack.extend(expr.operands().filter(unknown));
                continue;
            }
            let own = if let Some(Leaf::Switch(at)) = expr.leaf() { Some(at) } else { None };
            let inner = expr.operands().flat_map(|part| self.switches[&part].iter().copied());
            self.switches.insert(expr, Rc::new(inner.chain(own).collect()));
        }
        self.switches[&root].clone()
    }

    /// An operation on `parts`, each linear in every switch, as an expression that is so too.
    fn linear(
        &mut self,
        (expr, jumping): (Expr<'g>, bool),
        parts: &[Expr<'g>],
        splits: &mut usize,
    ) -> Expr<'g> {
        let whole = expr.with_operands(parts);
        if whole.value().is_some() || parts.contains(&whole) {
            return whole;
        }
        match self.bending_switch(expr, parts) {
            Some(switch) if *splits > 0 => {
                *splits -= 1;
                let sides = self.on_each_side(parts, switch);
                let [off, on] = sides.map(|parts| self.linear((expr, jumping), &parts, splits));
                self.graph.apply(Op::Blend, &[self.graph.leaf(Leaf::Switch(switch)), on, off])
            }
            None if jumping && jumps(whole) => self.with_switches(whole, parts),
            _ => whole,
        }
    }

    /// A switch that an operation on `parts` is not linear in.
    fn bending_switch(&mut self, expr: Expr<'g>, parts: &[Expr<'g>]) -> Option<usize> {
        if expr.terms().is_some() {
            return None;
        }
        let sets: Vec<_> = parts.iter().map(|&part| self.switches_in(part)).collect();
        let mut all = sets.iter().flat_map(|set| set.iter().copied());
        match expr.op()? {
            Op::Mul | Op::Mul3 | Op::Outflow => {
                all.find(|switch| sets.iter().filter(|set| set.contains(switch)).count() > 1)
            }
            Op::Div => sets[1].first().copied(),
            Op::IfElse => sets[0].first().copied(),
            _ => all.next(),
        }
    }

    fn with_switches(&mut self, step: Expr<'g>, parts: &[Expr<'g>]) -> Expr<'g> {
        let (a, b, zero) = (parts[0], parts[parts.len() - 1], step.number(0.0));
        match step.op().expect("it is an operation") {
            Op::Less => self.below(a, b),
            Op::AtMost => self.at_most(a, b),
            Op::Sign => self.below(zero, a) - self.below(a, zero),
            Op::IntDiv => self.staircase(Op::Floor, a / b),
            Op::Mod => a - b * self.staircase(Op::Floor, a / b),
            op => self.staircase(op, a),
        }
    }

    fn at_most(&mut self, a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
        a.number(1.0) - self.below(b, a)
    }

    /// All comparisons of the same two values share a switch, and a leaf that is 1 while they tie.
    fn below(&mut self, a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
        if let Some(&at) = self.numbers.get(&[b, a]) {
            let [switch, tie] = [Leaf::Switch(at), Leaf::Tie(at)].map(|it| self.graph.leaf(it));
            return self.graph.apply(Op::Blend, &[switch, a.number(0.0), a.number(1.0) - tie]);
        }
        let at = *self.numbers.entry([a, b]).or_insert(self.gaps.len());
        self.gaps.resize(self.gaps.len().max(at + 1), b - a);
        self.graph.leaf(Leaf::Switch(at))
    }

    /// A rounding of `value`, with switches at the nearest edge and the two beside it.
    fn staircase(&mut self, op: Op, value: Expr<'g>) -> Expr<'g> {
        let near = value.max(-LAST_STAIR).min(LAST_STAIR);
        let offset = if op == Op::Round { 0.5 } else { 0.0 };
        let nearest = self.graph.leaf(Leaf::Stair(self.stairs.len())) + offset;
        self.stairs.push(near - offset);
        let mut terms = vec![(nearest - 1.5).map(op), value.map(op) - near.map(op)];
        for edge in [nearest - 1.0, nearest, nearest + 1.0] {
            let [before, at, after] = [edge - 0.5, edge, edge + 0.5].map(|it| it.map(op));
            terms.push((at - before) * self.at_most(edge, near));
            terms.push((after - at) * self.below(edge, near));
        }
        self.graph.sum(terms)
    }
}
