//! One step of a deterministic engine, as expressions, and the pass that goes back through it.

use super::dormand_prince::{DENSE, NODES, STAGES};
use super::implicit::Implicit;
use super::method::Parts;
use super::pass::{Assembler, Pairs, Pass};
use super::switchboard::usable_amounts;
use super::{Dynamics, supply};
use crate::lanes::{Op, Program, Row};
use crate::model::{Expr, Graph, Leaf, Thresholds, speeds};

/// What a step is told of each tracked variable: the derivatives by the five terms of its dense
/// output, and for a counter, by a count just after the step begins and just before it ends.
pub const SEEDS: usize = 7;

/// The leaves of a step.
pub struct Leaves<'g> {
    /// The derivative by each state: after the step, and once the pass has run, before it.
    pub adjoints: Vec<Expr<'g>>,
    pub seeds: Vec<[Expr<'g>; SEEDS]>,
    /// Each conserved sum, in terms of the initial state.
    pub sums: Vec<Expr<'g>>,
    pub size: Expr<'g>,
    /// The derivatives by the times at which the step begins and ends, if they are wanted.
    pub by_ends: Option<[Expr<'g>; 2]>,
    /// The number of the threshold that a run crosses between two steps.
    pub crossed: Expr<'g>,
}

pub struct ReverseStep {
    pub pass: Pass,
    /// The rows of a tape's inputs.
    pub inputs: Vec<Row>,
    pub crossings: Option<Crossings>,
    pub implicit: Option<Implicit>,
}

/// Where rates jump with the state, the time of the jump moves with the state before it.
pub struct Crossings {
    /// Run at the state of the crossing, with the switches as they were before it.
    pub pass: Pass,
    /// For each threshold, the input that shows it: a switch, a stair, or a state that runs dry.
    pub signs: Vec<usize>,
    /// Gives the time since each gap closed, at its present speed.
    pub distances: Program,
}

fn parts<'a, 'g>(
    assembler: &'a mut Assembler<'g>,
    dynamics: &'a Dynamics,
    rates: Vec<Expr<'g>>,
) -> Parts<'a, 'g> {
    let (graph, compiler) = (assembler.graph, &mut assembler.compiler);
    let mut parts = Parts {
        graph,
        compiler,
        network: &dynamics.network,
        rates,
        moment: dynamics.stops.moment(),
    };
    parts.rates = supply::none_from_empty(&parts);
    parts
}

impl ReverseStep {
    /// The exact adjoint.
    pub fn difference<'g>(
        assembler: &mut Assembler<'g>,
        (dynamics, leaves): (&Dynamics, &Leaves<'g>),
        rates: Vec<Expr<'g>>,
    ) -> Self {
        let (graph, parts) = (assembler.graph, parts(assembler, dynamics, rates));
        let wanted: Vec<_> = parts.rates.iter().map(|&rate| rate * leaves.size).collect();
        let amounts = leaves.with_sums(graph, &supply::within_holdings(&parts, &wanted));
        let change = |at: usize| graph.linear(dynamics.network.change(at, &amounts));
        let seeds = leaves.weights(dynamics, &leaves.adjoints, 1);
        let (by, add) = assembler.pull_back(&seeds.map(|(at, seed)| (change(at), seed)).collect());
        let by = |leaf: Expr<'g>| by.get(&leaf).copied().unwrap_or(leaf.number(0.0));
        let states: Vec<_> = (0..dynamics.states).map(|at| graph.leaf(Leaf::State(at))).collect();
        let changes = leaves.adjoints.iter().zip(&states).map(|(&it, &state)| (it, by(state)));
        let by_ends = [by(graph.leaf(Leaf::Time)) - by(leaves.size), by(leaves.size)];
        let replace = leaves.by_ends.into_iter().flatten().zip(by_ends).collect();
        Self {
            pass: assembler.pass(replace, changes.chain(add).collect()),
            inputs: states.iter().map(|&state| assembler.row(state)).collect(),
            crossings: None,
            implicit: None,
        }
    }

    /// The adjoint of an accepted step of Dormand and Prince's pair, with its size held fixed.
    pub fn ode<'g>(
        assembler: &mut Assembler<'g>,
        (dynamics, leaves): (&Dynamics, &Leaves<'g>),
        rates: Vec<Expr<'g>>,
    ) -> Self {
        let (graph, parts) = (assembler.graph, parts(assembler, dynamics, rates));
        let (mut amounts, can_empty) = supply::within_inflow(&parts);
        let states: Vec<_> = (0..dynamics.states).map(|at| parts.variable(at)).collect();
        let (mut inputs, mut gaps) = (states.clone(), Vec::new());
        if let Some((mut found, switched)) = Thresholds::find(graph, &parts.rates, &amounts) {
            let switched = with_sliding(&parts, &mut found, &switched);
            let (switches, stairs) = (0..found.gaps.len(), 0..found.stairs.len());
            let settings = switches.clone().map(Leaf::Switch).chain(stairs.map(Leaf::Stair));
            inputs.extend(settings.chain(switches.map(Leaf::Tie)).map(|leaf| graph.leaf(leaf)));
            let edges = found.stairs.iter().map(|&value| value - (value + 0.5).map(Op::Floor));
            let own = leaves.with_sums(graph, &[found.gaps, edges.collect()].concat());
            gaps.extend((states.len()..).zip(own));
            amounts = usable_amounts(switched, amounts);
        }
        gaps.extend(states.iter().copied().enumerate().filter(|state| can_empty[state.0]));

        // Only now, so that the thresholds are those that the engine found.
        let amounts = leaves.with_sums(graph, &amounts);
        let variables = 0..dynamics.variables;
        let first = variables.map(|at| graph.linear(dynamics.network.change(at, &amounts)));
        let (mut slopes, size) = (vec![first.collect::<Vec<_>>()], leaves.size);
        let blend = |slopes: &[Vec<Expr<'g>>], weights: &[f64], at: usize| {
            let terms = weights.iter().zip(slopes).map(|(&weight, slopes)| (weight, slopes[at]));
            graph.linear(terms.filter(|term| term.0 != 0.0))
        };
        for (weights, node) in STAGES.into_iter().zip(NODES) {
            // A rate may be undefined just past the switch that ends its piece.
            let elapsed = (size * node).min(size - dynamics.stops.blur).max(0.0);
            let next = graph.substitute(&slopes[0], |leaf| match leaf {
                Leaf::State(at) => {
                    Some(graph.apply(Op::Advance, &[states[at], size, blend(&slopes, weights, at)]))
                }
                Leaf::Time => Some(graph.leaf(leaf) + elapsed),
                _ => None,
            });
            slopes.push(next);
        }

        // Every term of the output is the step's size times a blend of slopes.
        let mean = |at: usize| blend(&slopes, STAGES[5], at);
        let ends = leaves.adjoints.iter().enumerate();
        let mut seeds: Pairs<'g> = ends.map(|(at, &adjoint)| (mean(at), adjoint * size)).collect();
        let mut kept = leaves.adjoints.clone();
        for (&at, own) in dynamics.tracked.iter().zip(&leaves.seeds) {
            let bend = slopes[0][at] - mean(at);
            let terms =
                [mean(at), bend, mean(at) - slopes[6][at] - bend, blend(&slopes, &DENSE, at)];
            seeds.extend(terms.into_iter().zip(own[1..].iter().map(|&seed| seed * size)));
            if let Some(kept) = kept.get_mut(at) {
                *kept = *kept + own[0];
            }
        }
        let (by, add) = assembler.pull_back(&seeds);
        let before = kept.iter().zip(&states);
        let before: Vec<_> =
            before.map(|(&kept, state)| by.get(state).map_or(kept, |&by| kept + by)).collect();

        // Ending later adds the slopes at the end, and beginning later loses those at the start.
        let gain = |adjoints: &[Expr<'g>], seed: usize, slopes: &[Expr<'g>]| {
            let weights = leaves.weights(dynamics, adjoints, seed);
            graph.sum(weights.map(|(at, weight)| weight.carry(slopes[at])))
        };
        let by_ends = [-gain(&before, 5, &slopes[0]), gain(&leaves.adjoints, 6, &slopes[6])];
        let by_from = leaves.by_ends.map(|ends| ends[0]).unwrap_or_else(|| assembler.given());
        let mut replace: Pairs<'g> = leaves.adjoints.iter().copied().zip(before).collect();
        replace.extend(leaves.by_ends.into_iter().flatten().zip(by_ends));
        if leaves.by_ends.is_none() && !gaps.is_empty() {
            replace.push((by_from, by_ends[0]));
        }
        let counters =
            leaves.weights(dynamics, &[], 1).map(|(at, by)| (slopes[0][at], by)).collect();
        let by_time = by_from + gain(&leaves.adjoints, 5, &slopes[0]);
        Self {
            pass: assembler.pass(replace, add),
            inputs: inputs.iter().map(|&input| assembler.row(input)).collect(),
            crossings: (!gaps.is_empty())
                .then(|| Crossings::new(assembler, leaves, gaps, &slopes[0], by_time)),
            implicit: Some(Implicit::compile(
                assembler,
                (&leaves.adjoints, size),
                &slopes[0][..states.len()],
                counters,
            )),
        }
    }
}

/// While a run slides along a threshold, its switch is whatever keeps the gap still, and so moves
/// with the state and the parameters. One that acts only on the gap's curvature is held fixed.
fn with_sliding<'g>(
    parts: &Parts<'_, 'g>,
    found: &mut Thresholds<'g>,
    amounts: &[Expr<'g>],
) -> Vec<Expr<'g>> {
    let (graph, mut values) = (parts.graph, Vec::new());
    let speeds = speeds(graph, &found.gaps, |at| graph.linear(parts.network.change(at, amounts)));
    for (at, speed) in speeds.into_iter().enumerate() {
        let held = graph.leaf(Leaf::Switch(at));
        values.push(held);
        if found.switches_in(speed).contains(&at) {
            let [off, on] = found.on_each_side(&[speed], at).map(|side| side[0]);
            let slides = (held * (held.number(1.0) - held)).is_positive();
            values[at] = slides.choose((off / (off - on)).map(Op::Ramp), held);
        }
    }
    graph.substitute(
        amounts,
        |leaf| if let Leaf::Switch(at) = leaf { Some(values[at]) } else { None },
    )
}

impl Crossings {
    /// `by_time` is the derivative by the time of a crossing, which is when its gap closes.
    fn new<'g>(
        assembler: &mut Assembler<'g>,
        leaves: &Leaves<'g>,
        gaps: Vec<(usize, Expr<'g>)>,
        slopes: &[Expr<'g>],
        by_time: Expr<'g>,
    ) -> Self {
        let (graph, (signs, gaps)): (_, (Vec<_>, Vec<_>)) =
            (assembler.graph, gaps.into_iter().unzip());
        let speeds = speeds(graph, &gaps, |state| slopes[state]);
        let distances: Vec<_> =
            gaps.iter().zip(&speeds).map(|(&gap, &speed)| gap / speed).collect();
        let distances = assembler.compiler.program(&distances);
        let seeds = gaps.into_iter().zip(speeds).enumerate().map(|(number, (gap, speed))| {
            (gap, is_number(leaves.crossed, number).carry(by_gap(by_time, speed)))
        });
        let (by, mut add) = assembler.pull_back(&seeds.collect());
        let states = leaves.adjoints.iter().enumerate();
        add.extend(
            states.filter_map(|(at, &it)| Some((it, *by.get(&graph.leaf(Leaf::State(at)))?))),
        );
        Self { pass: assembler.pass(Vec::new(), add), signs, distances }
    }
}

/// 1 where a leaf holds `number`, and otherwise 0.
pub fn is_number(leaf: Expr<'_>, number: usize) -> Expr<'_> {
    (leaf - number as f64).map(Op::Abs).below(0.5)
}

/// The derivative by a gap, from that by the time at which it closes with `speed`.
pub fn by_gap<'g>(by_time: Expr<'g>, speed: Expr<'g>) -> Expr<'g> {
    speed.choose(-by_time / speed, 0.0)
}

impl<'g> Leaves<'g> {
    fn with_sums(&self, graph: &'g Graph, roots: &[Expr<'g>]) -> Vec<Expr<'g>> {
        graph.substitute(roots, |leaf| match leaf {
            Leaf::Invariant(sum) => Some(self.sums[sum]),
            _ => None,
        })
    }

    /// The derivative by a change in each variable: `adjoints`, and each counter's `seed`.
    fn weights(
        &self,
        dynamics: &Dynamics,
        adjoints: &[Expr<'g>],
        seed: usize,
    ) -> impl Iterator<Item = (usize, Expr<'g>)> {
        let tracked = dynamics.tracked.iter().zip(&self.seeds);
        let counters = tracked.filter(|it| *it.0 >= dynamics.states);
        adjoints.iter().copied().enumerate().chain(counters.map(move |(&at, own)| (at, own[seed])))
    }
}
