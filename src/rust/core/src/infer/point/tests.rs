use approx::assert_abs_diff_eq;

use super::*;
use crate::evaluate::FnEvaluator;
use crate::prior::{Family, Prior};
use crate::workers::Workers;

fn minimise(priors: &[Prior], seed: u32, loss: impl Fn(&[f64]) -> f64) -> PointFit {
    let (space, seed) = (Space::new(priors.to_vec()), Stream(f64::from(seed)));
    let (mut evaluator, workers) = (FnEvaluator(|x: &[f64], _| loss(x)), Workers::new(1));
    let (noise, state) = (Noise { solver: 0.0, random: true }, State::default());
    let mut search = PointSearch { space, seed, starts: 8, given: Vec::new(), noise, state };
    while !search.step(&mut Context::new(&mut evaluator, &workers)).unwrap().finished {}
    search.state.fit
}

fn uniform(lower: f64, upper: f64) -> Prior {
    Prior::new(Family::Uniform, lower, upper).unwrap()
}

#[test]
fn rosenbrocks_valley_is_followed_to_its_end() {
    let term = |x: &[f64]| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2);
    for seed in 0..5 {
        let fit = minimise(&vec![uniform(-5.0, 10.0); 8], seed, |x| x.windows(2).map(term).sum());
        assert!(fit.converged);
        assert_abs_diff_eq!(fit.parameters[..], [1.0; 8], epsilon = 1e-6);
    }
}

#[test]
fn kinks_and_failed_runs_do_not_stop_the_search() {
    let loss = |x: &[f64]| {
        let kinked = 5.0 + (x[0] + x[1] - 1.0).abs() + 0.01 * (x[0] - x[1]).abs();
        if x[0] > 0.6 || x[0] < 0.0 { f64::NAN } else { kinked }
    };
    for seed in 0..5 {
        let fit = minimise(&vec![uniform(-20.0, 20.0); 2], seed, loss);
        assert_abs_diff_eq!(fit.parameters[..], [0.5; 2], epsilon = 1e-6);
    }
}

#[test]
fn bounds_are_reached_and_priors_limit_nothing_else() {
    let normal = Family::Normal { mean: 0.0, sd: 1.0 };
    let priors = [
        uniform(2.0, 3.0),
        Prior::new(normal, f64::NEG_INFINITY, 0.5).unwrap(),
        Prior::new(normal, 0.0, f64::INFINITY).unwrap(),
        Prior::new(Family::Loguniform, 1e-12, 1.0).unwrap(),
    ];
    let loss = |x: &[f64]| x[0] - x[1] + (x[2] - 500.0).powi(2) + libm::log(x[3] / 3e-9).powi(2);
    let fit = minimise(&priors, 1, loss);
    assert_eq!(fit.on_bound, [0, 1]);
    assert_eq!(fit.parameters[..2], [2.0, 0.5]);
    assert_abs_diff_eq!(fit.parameters[2], 500.0, epsilon = 1e-5);
    assert_abs_diff_eq!(fit.parameters[3], 3e-9, epsilon = 1e-13);
}
