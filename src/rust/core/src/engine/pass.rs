//! Programs that take a loss's derivatives back through one part of a run.
//!
//! A pass stops at the values that do not vary, and adds to a total for each. The totals are taken
//! on to the parameters once a piece or once a run, so a step costs no more for many parameters.

use fearless_simd::prelude::*;
use rustc_hash::FxHashMap;

use crate::lanes::{LaneSet, Machine, Program, Row, dispatch};
use crate::model::{Compiler, Expr, Graph, Leaf, Uses, pull_back};

/// Pairs of an expression and the derivative by it, or of a leaf and a value for it.
pub type Pairs<'g> = Vec<(Expr<'g>, Expr<'g>)>;

pub struct Pass {
    program: Program,
    /// Where the results go. The first `replaced` replace what is there, and the rest add to it.
    targets: Vec<Row>,
    replaced: usize,
}

impl Pass {
    /// Changes nothing in other lanes.
    pub fn run(&self, machine: &Machine<'_>, lanes: LaneSet) {
        let Some(first) = lanes.touched_chunks().next() else { return };
        let view = machine.view().part(first, lanes.chunks() - first);
        machine.run(&self.program, view);
        dispatch!(machine.level, simd => {
            let pairs = self.targets.iter().zip(&self.program.results);
            for (at, (&target, &result)) in pairs.enumerate() {
                let (targets, results) = (view.row(target), view.row(result));
                for chunk in 0..view.chunks() {
                    let (old, new) = (targets[chunk].load(simd), results[chunk].load(simd));
                    let new = if at < self.replaced { new } else { old + new };
                    targets[chunk].store(lanes.mask(simd, first + chunk).select(new, old));
                }
            }
        })
    }
}

pub struct Assembler<'g> {
    pub graph: &'g Graph,
    pub compiler: Compiler<'g>,
    given: usize,
    /// Values that do not vary, each with the leaf that holds the total derivative by it.
    totals: Pairs<'g>,
    places: FxHashMap<Expr<'g>, usize>,
}

impl<'g> Assembler<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let (totals, places) = Default::default();
        Self { graph, compiler: Compiler::new(graph), given: 0, totals, places }
    }

    /// A new leaf, in the row after the last.
    pub fn given(&mut self) -> Expr<'g> {
        self.given += 1;
        self.compiler.row_of(Leaf::Given(self.given));
        self.graph.leaf(Leaf::Given(self.given))
    }

    pub fn row(&mut self, leaf: Expr<'g>) -> Row {
        self.compiler.row_of(leaf.leaf().expect("only leaves have rows of their own"))
    }

    /// The derivatives by the leaves that vary, and what to add to the totals.
    pub fn pull_back(&mut self, seeds: &Pairs<'g>) -> (FxHashMap<Expr<'g>, Expr<'g>>, Pairs<'g>) {
        let ends = pull_back(self.graph, seeds, |expr| !expr.varies());
        let (leaves, fixed): (Pairs<'g>, _) = ends.into_iter().partition(|end| end.0.varies());
        (leaves.into_iter().collect(), self.additions(fixed))
    }

    fn additions(&mut self, ends: Pairs<'g>) -> Pairs<'g> {
        let ends = ends.into_iter().filter(|end| end.0.uses().any(Uses::PARAMETER));
        let addition = |(value, slope)| {
            let place = *self.places.entry(value).or_insert(self.totals.len());
            if place == self.totals.len() {
                let total = self.given();
                self.totals.push((value, total));
            }
            (self.totals[place].1, slope)
        };
        ends.map(addition).collect()
    }

    pub fn pass(&mut self, replace: Pairs<'g>, add: Pairs<'g>) -> Pass {
        let replaced = replace.len();
        let (leaves, values): (Vec<_>, Vec<_>) = replace.into_iter().chain(add).unzip();
        let targets = leaves.into_iter().map(|leaf| self.row(leaf)).collect();
        Pass { program: self.compiler.program(&values), targets, replaced }
    }

    /// Empties the totals of what changes from piece to piece into those of what does not.
    pub fn piece_pass(&mut self) -> Pass {
        let is_fixed = |expr: Expr<'g>| !expr.uses().any(Uses::PIECE);
        let seeds: Pairs<'g> = self.totals.iter().copied().filter(|it| !is_fixed(it.0)).collect();
        let add = self.additions(pull_back(self.graph, &seeds, is_fixed));
        self.pass(seeds.iter().map(|seed| (seed.1, seed.1.number(0.0))).collect(), add)
    }

    /// Gives the derivatives by the parameters at the places returned. Also returns every total.
    pub fn last_program(&mut self) -> (Program, Vec<usize>, Vec<Row>) {
        let mut seeds = self.totals.clone();
        let totals = seeds.iter().map(|seed| self.row(seed.1)).collect();
        seeds.retain(|seed| !seed.0.uses().any(Uses::PIECE));
        let ends = pull_back(self.graph, &seeds, |_| false).into_iter();
        let (places, slopes): (Vec<_>, Vec<_>) = ends
            .filter_map(|(leaf, slope)| match leaf.leaf()? {
                Leaf::Parameter(place) => Some((place, slope)),
                _ => None,
            })
            .unzip();
        (self.compiler.program(&slopes), places, totals)
    }
}
