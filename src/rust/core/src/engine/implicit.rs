//! Goes back through the stiff solver's steps, where an explicit adjoint would be unstable.
//!
//! The Jacobian is held at its value in the middle of a step, and the adjoint equation is solved
//! by Alexander's (1977) L-stable method. Both are of order two, and good to a few per cent.

use std::f64::consts::FRAC_1_SQRT_2;

use nalgebra::{DMatrix, DVector};

use super::pass::{Assembler, Pairs, Pass};
use crate::lanes::{LaneSet, Machine, Row};
use crate::model::{Expr, Leaf};

const GAMMA: f64 = 1.0 - FRAC_1_SQRT_2;

pub struct Implicit {
    /// Replaces the weights of the states' slopes by the change that they make to the adjoints.
    probe: Pass,
    /// Makes that change, and adds to the totals.
    pass: Pass,
    weights: Vec<Row>,
    adjoints: Vec<Row>,
    /// 1 if the counters' slopes have their weights too, and 0 if they have none.
    with_counters: Row,
}

impl Implicit {
    /// `counters` gives each counter's slope, and the derivative by its rise.
    pub fn compile<'g>(
        assembler: &mut Assembler<'g>,
        (adjoints, size): (&[Expr<'g>], Expr<'g>),
        slopes: &[Expr<'g>],
        counters: Pairs<'g>,
    ) -> Self {
        let (graph, with_counters) = (assembler.graph, assembler.given());
        let weights: Vec<_> = adjoints.iter().map(|_| assembler.given()).collect();
        let counters = counters.into_iter().map(|(slope, by)| (slope, by.carry(with_counters)));
        let seeds = slopes.iter().copied().zip(weights.iter().copied()).chain(counters);
        let (by, add) = assembler.pull_back(&seeds.map(|it| (it.0, it.1 * size)).collect());
        let changes = (0..adjoints.len())
            .map(|at| by.get(&graph.leaf(Leaf::State(at))).copied().unwrap_or(size.number(0.0)));
        let onto = |leaves: &[Expr<'g>]| leaves.iter().copied().zip(changes.clone()).collect();
        Self {
            probe: assembler.pass(onto(&weights), Vec::new()),
            pass: assembler.pass(Vec::new(), [onto(adjoints), add].concat()),
            weights: weights.iter().map(|&leaf| assembler.row(leaf)).collect(),
            adjoints: adjoints.iter().map(|&leaf| assembler.row(leaf)).collect(),
            with_counters: assembler.row(with_counters),
        }
    }

    /// Goes back through the step in the rows of `lanes`.
    pub fn run(&self, machine: &Machine<'_>, lanes: LaneSet) {
        let (view, states) = (machine.view(), self.weights.len());
        // A few lanes at a time, since each needs a whole matrix.
        for chunk in lanes.touched_chunks() {
            let lanes = lanes.in_chunk(chunk);
            // The last column is what the counters add.
            let mut systems: Vec<_> =
                lanes.iter().map(|lane| (lane, DMatrix::zeros(states, states + 1))).collect();
            for column in 0..=states {
                for (at, &row) in self.weights.iter().chain([&self.with_counters]).enumerate() {
                    view.only(chunk).fill(row, f64::from(at == column));
                }
                self.probe.run(machine, lanes);
                for (lane, system) in &mut systems {
                    let rows = self.weights.iter().enumerate();
                    rows.for_each(|(at, &row)| system[(at, column)] = view.get(row, *lane));
                }
            }
            for (lane, system) in systems {
                let end = DVector::from_fn(states, |at, _| view.get(self.adjoints[at], lane));
                let mean = mean_adjoint(&system, &end).unwrap_or_else(|| end * f64::NAN);
                self.weights.iter().zip(&mean).for_each(|(&row, &mean)| view.set(row, lane, mean));
            }
        }
        self.pass.run(machine, lanes);
    }
}

/// The mean over a unit of time of y, which begins at `end` and changes by `system` times (y, 1).
fn mean_adjoint(system: &DMatrix<f64>, end: &DVector<f64>) -> Option<DVector<f64>> {
    let states = end.len();
    let solver = (DMatrix::identity(states, states) - system.columns(0, states) * GAMMA).lu();
    let side = end + system.column(states) * GAMMA;
    let first = solver.solve(&side)?;
    let second = solver.solve(&(side + (&first - end) * ((1.0 - GAMMA) / GAMMA)))?;
    Some(first * (1.0 - GAMMA) + second * GAMMA)
}
