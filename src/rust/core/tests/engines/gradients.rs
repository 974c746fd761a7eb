//! Gradients against central differences and closed forms.

use approx::assert_relative_eq;
use rand::RngExt;
use tempera_core::evaluate::loss::LossKind;
use tempera_core::evaluate::{Batch, Evaluations, Evaluator, Measure, ModelEvaluator, Target};
use tempera_core::family::Family;
use tempera_core::lanes::{Op, instruction_sets};
use tempera_core::model::Engine;
use tempera_core::stream::Stream;
use tempera_core::workers::Workers;

use crate::builder::{Builder, streams};
use crate::fitted_models::{evaluate, random_target, target};

const ODE: Engine = Engine::Ode { rtol: 1e-11, atol: 1e-11 };
const DIFFERENCE: Engine = Engine::Difference { dt: 0.25 };

fn gradients_on(workers: &Workers, target: &Target, parameters: &[f64]) -> Evaluations {
    let streams = streams(parameters.len() / target.simulation.free.len());
    let mut evaluator = ModelEvaluator::new(target.clone(), false, workers).unwrap();
    evaluator.gradients(Batch::new(parameters, &streams)).unwrap()
}

fn gradients(target: &Target, parameters: &[f64]) -> Vec<f64> {
    gradients_on(&Workers::new(1), target, parameters).values
}

fn random_points(target: &Target, count: usize) -> Vec<f64> {
    let mut generator = Stream(0.5).generator();
    (0..count * target.simulation.free.len()).map(|_| generator.random_range(0.3..1.3)).collect()
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// The largest gap between a gradient and central differences, as a share of their sizes.
fn error(target: &Target, point: &[f64], gradient: &[f64], step: f64) -> f64 {
    let nudged = (0..point.len()).flat_map(|at| [(at, step), (at, -step)]).flat_map(|(at, by)| {
        point.iter().enumerate().map(move |(place, x)| if place == at { x + by } else { *x })
    });
    let losses = evaluate(target, &nudged.collect::<Vec<_>>());
    let loss = evaluate(target, point)[0];
    let gaps = losses.chunks(2).zip(gradient).map(|(two, slope)| {
        // Where an event passes an output time within the step, only one side is smooth.
        let [right, left] = [(two[0] - loss) / step, (loss - two[1]) / step];
        let gap = |expected: f64| (slope - expected).abs() / (expected.abs() + 0.01 * loss.abs());
        gap((right + left) / 2.0).min(gap(right)).min(gap(left))
    });
    gaps.map(f64::abs).max_by(f64::total_cmp).unwrap()
}

fn assert_matches_differences(engine: Engine, has_thresholds: bool) {
    for seed in 0..56 {
        let target = random_target(seed, engine, has_thresholds);
        let (points, free) = (random_points(&target, 2), target.simulation.free.len());
        let (found, losses) = (gradients(&target, &points), evaluate(&target, &points));
        for ((point, found), loss) in points.chunks(free).zip(found.chunks(1 + free)).zip(losses) {
            assert_eq!(found[0].to_bits(), loss.to_bits(), "model {seed}");
            let error = error(&target, point, &found[1..], 1e-5);
            assert!(error < 1e-4, "model {seed}: {error}");
        }
    }
}

#[test]
fn gradients_of_the_ode_match_central_differences() {
    assert_matches_differences(ODE, false);
}

#[test]
fn gradients_of_difference_equations_match_central_differences() {
    assert_matches_differences(DIFFERENCE, false);
    assert_matches_differences(DIFFERENCE, true);
}

#[test]
fn a_stiff_run_has_a_gradient_to_within_a_tenth() {
    for seed in 0..3 {
        // A fast exchange between two states, which events knock out of balance.
        let mut target = random_target(seed, Engine::Ode { rtol: 1e-8, atol: 1e-8 }, false);
        let free = target.simulation.free.len();
        let mut model = Builder { model: target.simulation.model, parameters: free };
        for (from, rate) in [(0, "2e5 x0 *"), (1, "1e5 x1 *")] {
            let rate = model.formula(rate, &[]);
            model.flow(Some(from), Some(1 - from), rate);
        }
        target.simulation.model = model.model;
        let (points, mut usual) = (random_points(&target, 2), target.clone());
        usual.simulation.engine = Engine::Ode { rtol: 1e-6, atol: 1e-6 };
        let found = gradients(&usual, &points);
        assert_eq!(found[0], evaluate(&usual, &points)[0]);
        assert_eq!(found[1 + free..], gradients(&usual, &points[free..]));
        let error = error(&target, &points[..free], &found[1..][..free], 1e-3);
        assert!(error < 0.1, "model {seed}: {error}");
    }
}

#[test]
fn a_gradient_is_the_same_in_any_lane_thread_and_instruction_set() {
    const COUNT: usize = 75;
    for engine in [Engine::Ode { rtol: 1e-6, atol: 1e-6 }, DIFFERENCE] {
        for seed in 0..12 {
            let target = random_target(seed, engine, seed % 2 == 1);
            let (points, free) = (random_points(&target, COUNT), target.simulation.free.len());
            let expected = bits(&gradients(&target, &points));
            for (_, level) in instruction_sets() {
                let found = gradients_on(&Workers::new(2).with_level(level), &target, &points);
                assert!(bits(&found.values) == expected, "model {seed}");
            }
            for run in [0, 37, COUNT - 1] {
                let alone = gradients(&target, &points[run * free..][..free]);
                assert_eq!(bits(&alone), expected[run * (1 + free)..][..1 + free], "model {seed}");
            }
        }
    }
}

/// One flow from a state that starts at the first parameter. The output is of `$0`, its count.
fn decay(
    rate: &str,
    family: Family,
    arguments: [&str; 3],
    engine: Engine,
    times: &[f64],
) -> Target {
    let mut model = Builder::default();
    model.state(0.0);
    model.model.initial[0] = model.parameter();
    let rate = model.formula(rate, &[]);
    model.flow(Some(0), None, rate);
    let count = model.count(0, Some(1.0));
    let arguments = arguments.map(|formula| model.formula(formula, &[count]));
    let kind = if family == Family::None { LossKind::Sse } else { LossKind::Nll };
    target(model.observing(&[(family, arguments)], engine, times), kind, vec![1.0; times.len()])
}

#[test]
fn every_smooth_operation_has_its_derivative() {
    let unary = "neg abs sqrt exp expm1 log log1p log2 log10 sin cos sinpi cospi tan asin acos \
                 atan sinh cosh tanh gamma lgamma plogis qlogis";
    let binary = "+ - * / ^ %% min max atan2 per_capita".split(' ').map(|op| format!("p {op}"));
    for op in unary.split(' ').map(String::from).chain(binary) {
        for engine in [ODE, DIFFERENCE] {
            let rate = format!("x0 p * {op} tanh 2 + 0.05 * x0 *");
            let target = decay(&rate, Family::None, ["$0", "0", "0"], engine, &[1.0, 2.0]);
            let point = &[0.9, 0.7, 0.2][..target.simulation.free.len()];
            let error = error(&target, point, &gradients(&target, point)[1..], 1e-5);
            assert!(error < 1e-6, "{op}: {error}");
        }
    }
}

#[test]
fn a_count_of_1e_minus_100_has_an_accurate_gradient() {
    // The count up to time t is n (1 - k) k^(t - 1), with k the share that stays for a day.
    let (n, rate, ode) = (50.0, 0.9, Engine::Ode { rtol: 1e-8, atol: 1e-8 });
    let stay = f64::exp(-rate);
    for (engine, stay, by_rate, late) in
        [(ode, stay, -stay, 260.0), (Engine::Difference { dt: 1.0 }, 1.0 - rate, -1.0, 103.0)]
    {
        let target = decay("p x0 *", Family::Poisson, ["$0", "0", "0"], engine, &[1.0, late]);
        let mut expected = [0.0; 2];
        for time in [1.0, late] {
            let mean = n * (1.0 - stay) * stay.powf(time - 1.0);
            expected[0] += (mean - 1.0) / n;
            expected[1] += (mean - 1.0) * ((time - 1.0) / stay - 1.0 / (1.0 - stay)) * by_rate;
        }
        assert_relative_eq!(gradients(&target, &[n, rate])[1..], expected, max_relative = 1e-5);
    }
}

#[test]
fn the_time_at_which_a_state_crosses_a_threshold_moves_with_the_parameters() {
    // The rate changes from a to b when the state falls to c, at time ln(n / c) / a.
    let (n, c, a, b, time) = (20.0, 8.0, 0.7, 0.2, 4.0);
    let target = decay("x0 p > p p ifelse x0 *", Family::None, ["x0", "0", "0"], ODE, &[time]);
    let crossing = f64::ln(n / c) / a;
    let left = c * f64::exp(-b * (time - crossing));
    let by_log = [b / (a * n), (1.0 - b / a) / c, -b * crossing / a, crossing - time];
    let expected = by_log.map(|slope| 2.0 * (left - 1.0) * left * slope);
    assert_relative_eq!(gradients(&target, &[n, c, a, b])[1..], expected, max_relative = 1e-6);
}

#[test]
fn a_run_that_slides_along_a_threshold_has_its_gradient() {
    // With an inflow of b, the state falls to c and stays there, so n + b t - c has left by time t.
    let mut model = Builder::default();
    model.state(0.0);
    model.model.initial[0] = model.parameter();
    let [inflow, outflow] = ["p", "x0 p > p 0 ifelse x0 *"].map(|it| model.formula(it, &[]));
    model.flow(None, Some(0), inflow);
    model.flow(Some(0), None, outflow);
    let left = model.count(1, None);
    let (simulation, [n, b, c]) =
        (model.observing(&[(Family::None, [left; 3])], ODE, &[4.0]), [20.0, 2.0, 8.0]);
    let found = gradients(&target(simulation, LossKind::Mae, vec![0.0]), &[n, b, c, 1.5]);
    assert_relative_eq!(found[..], [n + 4.0 * b - c, 1.0, 4.0, -1.0, 0.0], epsilon = 1e-6);
}

#[test]
fn a_source_that_runs_dry_gives_what_it_held() {
    // Of n units, leaving at a rate of a, n - 2a leave between times 2 and 3.
    let (n, a) = (10.0, 4.0);
    let target = decay("p", Family::None, ["$0", "0", "0"], ODE, &[3.0]);
    let by_count = 2.0 * (n - 2.0 * a - 1.0);
    let expected = [by_count, -2.0 * by_count];
    assert_relative_eq!(gradients(&target, &[n, a])[1..], expected, max_relative = 1e-6);
}

#[test]
fn the_slope_by_a_binomials_size_is_that_of_the_curve_through_its_steps() {
    for family in [Family::Binomial, Family::BetaBinomial] {
        let target = decay("0", family, ["x0", "0.01", "0.1"], DIFFERENCE, &[1.0]);
        let losses = evaluate(&target, &[301.0, 299.0]);
        let expected = (losses[0] - losses[1]) / 2.0;
        assert_relative_eq!(gradients(&target, &[300.0])[1], expected, max_relative = 1e-4);
    }
}

#[test]
fn a_run_too_long_for_its_tape_has_the_same_gradient() {
    // Alone, a run has the whole block's memory, which holds all of its 50,000 steps.
    let target = random_target(3, Engine::Difference { dt: 1.0 / 6250.0 }, false);
    let (points, free) = (random_points(&target, 64), target.simulation.free.len());
    let together = gradients(&target, &points);
    assert_eq!(together[..1 + free], gradients(&target, &points[..free]));
    assert!(error(&target, &points[..free], &together[1..][..free], 1e-5) < 1e-4);
}

#[test]
fn failed_runs_are_as_in_an_evaluation_and_leave_the_others_alone() {
    for engine in [ODE, DIFFERENCE] {
        let target = decay("p x0 *", Family::NegBinomial, ["$0", "p", "0"], engine, &[1.0, 2.0]);
        // A bad state, rate and size; impossible data; and an ordinary run.
        let points = [[-1., 1., 1.], [5., -1., 1.], [5., 1., -1.], [0., 1., 1.], [5., 1., 1.]];
        let (workers, points) = (Workers::new(1), points.as_flattened());
        let found = gradients_on(&workers, &target, points);
        let mut evaluator = ModelEvaluator::new(target.clone(), false, &workers).unwrap();
        let expected = evaluator.evaluate(Batch::new(points, &streams(5))).unwrap();
        assert_eq!((found.failures.len(), &found.failures), (3, &expected.failures));
        assert!(found.values[..12].iter().all(|value| value.is_nan()));
        assert_eq!(found.values[12], f64::INFINITY);
        assert_eq!(found.values[16..], gradients(&target, &points[12..]));
    }
}

#[test]
fn only_the_loss_of_a_deterministic_model_has_a_gradient() {
    let of = |engine| decay("p x0 *", Family::Poisson, ["$0", "0", "0"], engine, &[1.0]);
    let means = Target { measure: Measure::Means, ..of(ODE) };
    let workers = Workers::new(1);
    for (target, has) in [(of(ODE), true), (of(Engine::Gillespie), false), (means, false)] {
        let mut evaluator = ModelEvaluator::new(target, false, &workers).unwrap();
        assert_eq!(evaluator.has_gradient(), has);
        assert_eq!(evaluator.gradients(Batch::new(&[], &[])).is_ok(), has);
    }
}

#[test]
fn digamma_has_its_known_values() {
    const EULER: f64 = 0.577_215_664_901_532_9;
    let at_half = -EULER - 2.0 * std::f64::consts::LN_2;
    let harmonic: f64 = (1..100).map(|k| 1.0 / f64::from(k)).sum();
    let (small, large) = (1e-100, 1e200_f64);
    let known = [(1.0, -EULER), (0.5, at_half), (100.0, harmonic - EULER), (-0.5, at_half + 2.0)];
    for (x, expected) in known.into_iter().chain([(small, -1.0 / small), (large, large.ln())]) {
        let found = Op::Digamma.apply([x; 3], &[]);
        assert_relative_eq!(found, expected, epsilon = 2e-15, max_relative = 2e-15);
    }
}
