//! Vector operations against their scalar definitions, and ranges against the values they bound.

use approx::ulps_eq;
use rand::RngExt;
use rand::seq::IndexedRandom;
use tempera_core::lanes::{CHUNK, Machine, Op, instruction_sets};
use tempera_core::model::{Compiler, Expr, Graph, Leaf, ranges};
use tempera_core::stream::{Generator, Stream};

#[rustfmt::skip]
const NAMES: [&str; 44] = [
    "neg", "!", "abs", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan",
    "sinpi", "cospi",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "floor", "ceiling", "trunc", "round", "sign",
    "gamma", "lgamma", "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", "==", "&", "|", "min", "max",
    "atan2", "ifelse",
];

fn awkward_number(generator: &mut Generator) -> f64 {
    let edges = [0.0, 1.0, 0.5, 709.78, 709.79, 745.1, 1e-310, f64::MAX, f64::INFINITY, f64::NAN];
    let size = match generator.random_range(0..5) {
        0 => *edges.choose(generator).unwrap(),
        1 => generator.random_range(0.0..2.0),
        2 => generator.random_range(0.0..760.0),
        3 => generator.random_range(-40.0_f64..3.0).exp(),
        _ => generator.random_range(-740.0_f64..709.0).exp(),
    };
    if generator.random() { size } else { -size }
}

#[test]
fn lanes_compute_what_the_library_does_on_every_instruction_set() {
    let mut generator = Stream(3.0).generator();
    for (op, arity) in NAMES.map(|name| Op::named(name).unwrap()) {
        let graph = Graph::default();
        let mut compiler = Compiler::new(&graph);
        let leaves = [0, 1, 2].map(Leaf::State);
        let program =
            compiler.program(&[graph.apply(op, &leaves.map(|at| graph.leaf(at))[..arity])]);
        let rows = leaves.map(|leaf| compiler.row_of(leaf));
        let layout = compiler.finish();
        let sets = instruction_sets();
        let machines: Vec<_> = sets.iter().map(|set| Machine::new(&layout, 1, set.1)).collect();
        for _ in 0..2000 {
            let operands = [(); CHUNK].map(|()| [(); 3].map(|()| awkward_number(&mut generator)));
            for machine in &machines {
                for (lane, values) in operands.iter().enumerate() {
                    rows.iter()
                        .zip(values)
                        .for_each(|(&row, &value)| machine.view().set(row, lane, value));
                }
                machine.run(&program, machine.view());
            }
            for (lane, values) in operands.iter().enumerate() {
                let expected =
                    op.apply([0, 1, 2].map(|at| values[if at < arity { at } else { 0 }]), &[]);
                let first = machines[0].view().get(program.results[0], lane);
                let is_close = ulps_eq!(first, expected, epsilon = 0.0, max_ulps = 2);
                assert!(
                    is_close || first.is_nan() && expected.is_nan(),
                    "{op:?} {values:?}: {first} for {expected}"
                );
                for other in
                    machines.iter().map(|machine| machine.view().get(program.results[0], lane))
                {
                    assert!(
                        other.to_bits() == first.to_bits() || first.is_nan() && other.is_nan(),
                        "{op:?} {values:?}"
                    );
                }
            }
        }
    }
}

fn random_expression<'g>(graph: &'g Graph, generator: &mut Generator, depth: usize) -> Expr<'g> {
    match generator.random_range(0..5) {
        0 => graph.constant(f64::from(generator.random_range(-6..7)) / 2.0),
        _ if depth == 0 => graph.leaf(Leaf::Time),
        _ => {
            let (op, arity) = Op::named(NAMES.choose(generator).unwrap()).unwrap();
            let operands: Vec<_> =
                (0..arity).map(|_| random_expression(graph, generator, depth - 1)).collect();
            graph.apply(op, &operands)
        }
    }
}

#[test]
fn a_range_holds_every_value_in_its_stretch_of_time() {
    let mut generator = Stream(4.0).generator();
    let mut finite_ranges = 0;
    for _ in 0..20_000 {
        let graph = Graph::default();
        let expr = random_expression(&graph, &mut generator, 3);
        let range = ranges(&graph, &[expr])[0];
        let mut compiler = Compiler::new(&graph);
        let parts = graph.reachable(&[expr]);
        let program = compiler.program(&[&[range.low, range.high, expr], &parts[..]].concat());
        let [earliest, latest, time] =
            [Leaf::Earliest, Leaf::Latest, Leaf::Time].map(|leaf| compiler.row_of(leaf));
        let layout = compiler.finish();
        let machine = Machine::new(&layout, 1, fearless_simd::Level::new());
        let view = machine.view();
        let from = generator.random_range(-4.0..6.0);
        let to = from + generator.random_range(-4.0_f64..2.0).exp();
        view.fill(earliest, from);
        view.fill(latest, to);
        (0..CHUNK).for_each(|lane| view.set(time, lane, generator.random_range(from..to)));
        machine.run(&program, view);
        for lane in 0..CHUNK {
            let [low, high, value] = [0, 1, 2].map(|at| view.get(program.results[at], lane));
            // A range of NaN makes the engine try a shorter stretch.
            if program.results[2..].iter().all(|&row| view.get(row, lane).is_finite()) {
                let slack = 1e-12 * (1.0 + value.abs());
                let shapes: Vec<_> = parts.iter().map(|part| part.shape()).collect();
                let is_outside = value < low - slack || value > high + slack;
                assert!(
                    !is_outside,
                    "{value} is outside [{low}, {high}] on [{from}, {to}]: {shapes:?}"
                );
                finite_ranges += usize::from(low > -1e300 && high < 1e300);
            }
        }
    }
    assert!(finite_ranges > 10_000 * CHUNK, "most ranges are finite");
}
