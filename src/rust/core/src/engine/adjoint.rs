//! A deterministic model compiled in reverse: a pass for everything that a run can do.

use super::Dynamics;
use super::dynamics::rates_in_pieces;
use super::pass::{Assembler, Pairs, Pass};
use super::reverse_step::{Leaves, ReverseStep, by_gap, is_number};
use crate::Result;
use crate::lanes::{Instruction, Layout, Op, Program, Row};
use crate::model::{Engine, Expr, Graph, Leaf, Noise, Simulation, Translator, Uses, speeds};

pub(super) struct Rows {
    /// The first of the derivatives by the states, and the first of the steps' seeds.
    pub adjoints: Row,
    pub seeds: Row,
    pub time: Row,
    pub piece_time: Row,
    pub size: Row,
    pub crossed: Row,
    /// The derivatives by the times at which a step begins and ends, if any break can move.
    pub by_ends: Option<[Row; 2]>,
    /// The time of a break, the derivative by that, and the number of the assignment that sets it.
    /// A switch's number is negative.
    pub break_time: Row,
    pub by_break: Row,
    pub cause: Row,
}

pub struct Adjoint {
    pub(super) layout: Layout,
    /// The part of the setup that changes from piece to piece. The layout has the rest.
    pub(super) piece_setup: Program,
    pub(super) rows: Rows,
    pub(super) step: ReverseStep,
    /// For each event, and then the initial state: its pass, and whether it decides a break's time.
    pub(super) assignments: Vec<(Pass, bool)>,
    /// Takes the derivative by a break's time back to what sets it.
    pub(super) timing: Pass,
    pub(super) piece: Pass,
    /// Gives the derivatives by the parameters at `places`, from the totals.
    pub(super) last: Program,
    pub(super) places: Vec<usize>,
    pub(super) totals: Vec<Row>,
}

impl Adjoint {
    pub fn compile(simulation: &Simulation, dynamics: &Dynamics) -> Result<Self> {
        let (graph, model) = (&Graph::default(), &simulation.model);
        let mut translator = Translator::new(graph, simulation, Noise::Mean)?;
        let (switches, sums) = rates_in_pieces(graph, model, &dynamics.network, &mut translator)?;
        let (start, initial) = (translator.start()?, translator.exprs(&model.initial)?);
        let at_start = graph.substitute(&initial, |leaf| (leaf == Leaf::Time).then_some(start));
        let rates = switches.rates.into_iter().map(Expr::regrouped).collect();

        let schedule = model.events.iter().flat_map(|event| [Some(event.time), event.every]);
        let schedule = translator.exprs(&schedule.flatten().collect::<Vec<_>>())?;
        let mut breaks = schedule.iter().chain(&switches.jumps).chain([&start]);
        let breaks_move = breaks.any(|it| it.uses().any(Uses::PARAMETER));

        let mut assembler = Assembler::new(graph);
        let first = assembler.compiler.reserve(0);
        let leaves = Leaves {
            adjoints: (0..dynamics.states).map(|_| assembler.given()).collect(),
            seeds: dynamics.tracked.iter().map(|_| [(); _].map(|()| assembler.given())).collect(),
            sums: sums.iter().map(|sum| graph.sum(sum.iter().map(|&at| at_start[at]))).collect(),
            size: assembler.given(),
            by_ends: breaks_move.then(|| [(); 2].map(|()| assembler.given())),
            crossed: assembler.given(),
        };
        let step = match simulation.engine {
            Engine::Ode { .. } => ReverseStep::ode(&mut assembler, (dynamics, &leaves), rates),
            _ => ReverseStep::difference(&mut assembler, (dynamics, &leaves), rates),
        };

        let [break_time, by_break, cause] = [(); 3].map(|()| assembler.given());
        let by_switch = cause.below(0.0).carry(by_break);
        let mut times =
            switch_seeds(graph, &switches.jumps, (break_time, by_switch), dynamics.stops.blur);
        let mut assignments = Vec::new();
        for (number, event) in model.events.iter().enumerate() {
            let (first, seed) = (translator.expr(event.time)?, is_number(cause, number));
            let mut own = vec![(first, seed.carry(by_break))];
            for period in translator.exprs(event.every.as_slice())? {
                let repeats = ((break_time - first) / period + 0.5).map(Op::Floor);
                own.push((period, own[0].1.carry(repeats)));
            }
            let values = event.states.iter().copied().zip(translator.exprs(&event.values)?);
            let pass = assignment(&mut assembler, &leaves.adjoints, by_break, values);
            assignments.push((pass, own.iter().any(|seed| seed.0.uses().any(Uses::PARAMETER))));
            times.extend(own);
        }
        let values = initial.into_iter().enumerate();
        assignments.push((assignment(&mut assembler, &leaves.adjoints, by_break, values), true));
        times.push((start, is_number(cause, model.events.len()).carry(by_break)));
        let additions = assembler.pull_back(&times).1;
        let timing = assembler.pass(Vec::new(), additions);

        let piece = assembler.piece_pass();
        let (last, places, totals) = assembler.last_program();
        let rows = Rows {
            adjoints: first,
            seeds: first.after(dynamics.states),
            time: assembler.compiler.row_of(Leaf::Time),
            piece_time: assembler.compiler.row_of(Leaf::PieceTime),
            size: assembler.row(leaves.size),
            crossed: assembler.row(leaves.crossed),
            by_ends: leaves.by_ends.map(|ends| ends.map(|end| assembler.row(end))),
            break_time: assembler.row(break_time),
            by_break: assembler.row(by_break),
            cause: assembler.row(cause),
        };
        let mut layout = assembler.compiler.finish();
        let piece_setup = take_readers(&mut layout, rows.piece_time);
        Ok(Self {
            layout,
            piece_setup,
            rows,
            step,
            assignments,
            timing,
            piece,
            last,
            places,
            totals,
        })
    }
}

/// The pass back through setting states to values.
fn assignment<'g>(
    assembler: &mut Assembler<'g>,
    adjoints: &[Expr<'g>],
    by_break: Expr<'g>,
    values: impl Iterator<Item = (usize, Expr<'g>)>,
) -> Pass {
    let (graph, mut is_set) = (assembler.graph, vec![false; adjoints.len()]);
    let seeds = values.map(|(state, value)| {
        is_set[state] = true;
        (value, adjoints[state])
    });
    let (by, mut add) = assembler.pull_back(&seeds.collect());
    let mut replace = Vec::new();
    for (state, &adjoint) in adjoints.iter().enumerate() {
        match by.get(&graph.leaf(Leaf::State(state))).copied() {
            by if is_set[state] => replace.push((adjoint, by.unwrap_or(graph.constant(0.0)))),
            by => add.extend(by.map(|by| (adjoint, by))),
        }
    }
    add.extend(by.get(&graph.leaf(Leaf::Time)).map(|&by| (by_break, by)));
    assembler.pass(replace, add)
}

/// The derivative by what each step function of time steps with, given that by a break's `time`.
/// The first that changes there is taken for its cause, since a later one may only hold it.
fn switch_seeds<'g>(
    graph: &'g Graph,
    jumps: &[Expr<'g>],
    (time, by_time): (Expr<'g>, Expr<'g>),
    blur: f64,
) -> Pairs<'g> {
    let at =
        |roots: &[Expr<'g>], time| graph.substitute(roots, |it| (it == Leaf::Time).then_some(time));
    let gap = |jump: &Expr<'g>| match (jump.op(), &jump.operands().collect::<Vec<_>>()[..]) {
        (Some(Op::IntDiv), &[a, b]) => a / b,
        (_, &[a, b]) => a - b,
        (_, parts) => parts[0],
    };
    let jumps: Vec<_> = jumps.iter().copied().filter(|jump| jump.op().is_some()).collect();
    let gaps: Vec<_> = jumps.iter().map(gap).collect();
    let speeds = speeds(graph, &gaps, |_| graph.constant(0.0));
    let changes = at(&jumps, time - 2.0 * blur).into_iter().zip(at(&jumps, time + 2.0 * blur));
    let mut unclaimed = by_time;
    let seeds = changes.zip(at(&speeds, time)).map(|((before, after), speed)| {
        // A step function in a branch that is not taken may be NaN.
        let has_changed = (after - before).map(Op::Abs).combine(Op::RateOr, 0.0).is_positive();
        let own = has_changed.carry(unclaimed);
        unclaimed = unclaimed - own;
        has_changed.carry(by_gap(own, speed))
    });
    at(&gaps, time).into_iter().zip(seeds).collect()
}

/// Takes the instructions that depend on `row` out of a layout's setup.
fn take_readers(layout: &mut Layout, row: Row) -> Program {
    let mut depends = vec![false; layout.rows];
    depends[row.0 as usize] = true;
    let readers = layout.setup.instructions.extract_if(.., |instruction| {
        let reads = match instruction {
            Instruction::Apply { operands, .. } => operands.iter().any(|it| depends[it.0 as usize]),
            Instruction::Linear { terms, .. } => terms.iter().any(|it| depends[it.1.0 as usize]),
        };
        depends[instruction.result().0 as usize] = reads;
        reads
    });
    Program { instructions: readers.collect(), results: Vec::new() }
}
