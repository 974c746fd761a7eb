//! The sampler against closed forms, averaged over seeds and judged by the spread over them.

use std::f64::consts::PI;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::evaluate::FnEvaluator;
use crate::prior::{Family, Prior};
use crate::stream::Purpose;
use crate::weights::{weighted_mean, weighted_variance};
use crate::workers::Workers;

const BAYES: Annealing = Annealing::Temperature { eta: 1.0, end: 1.0 };
const WALK: Moves = Moves::RandomWalk { stay_probability: 0.05 };

fn normal_priors(count: usize, sd: f64) -> Space {
    let family = Family::Normal { mean: 0.0, sd };
    Space::new(vec![Prior::new(family, f64::NEG_INFINITY, f64::INFINITY).unwrap(); count])
}

fn last_level(mut smc: Smc, threads: usize, value: impl Fn(&[f64], Stream) -> f64) -> Sample {
    let (mut evaluator, workers) = (FnEvaluator(value), Workers::new(threads));
    let mut context = Context::new(&mut evaluator, &workers);
    let mut last = None;
    loop {
        let step = smc.step(&mut context).unwrap();
        last = step.level.or(last);
        if step.finished {
            return last.unwrap();
        }
    }
}

fn over_seeds(smc: &Smc, seeds: u32, value: impl Fn(&[f64], Stream) -> f64) -> Vec<Sample> {
    let seeded = |seed| Smc { seed: Stream(f64::from(seed)), ..smc.clone() };
    (1..=seeds).map(|seed| last_level(seeded(seed), 1, &value)).collect()
}

fn first_parameter(level: &Sample) -> impl Iterator<Item = f64> + Clone {
    level.parameters.iter().step_by(level.independent_sizes.len()).copied()
}

fn mean(level: &Sample) -> f64 {
    weighted_mean(first_parameter(level), &level.weights)
}

fn variance(level: &Sample) -> f64 {
    weighted_variance(first_parameter(level), &level.weights)
}

fn evidence(level: &Sample) -> f64 {
    level.log_evidence.unwrap()
}

fn average(levels: &[Sample], statistic: impl Fn(&Sample) -> f64) -> f64 {
    levels.iter().map(statistic).sum::<f64>() / levels.len() as f64
}

#[track_caller]
fn assert_unbiased(levels: &[Sample], statistic: impl Fn(&Sample) -> f64, exact: f64) {
    let centre = average(levels, &statistic);
    let spread = average(levels, |level| (statistic(level) - centre).powi(2));
    let error = (spread / (levels.len() - 1) as f64).sqrt();
    assert!((centre - exact).abs() < 4.0 * error, "{centre} +- {error} is not {exact}");
}

/// Each parameter is N(0, 3^2) and is observed once, as 1, with noise of sd 1/2.
fn gaussian_loss(x: &[f64], _: Stream) -> f64 {
    x.iter().map(|x| 2.0 * (x - 1.0).powi(2)).sum()
}

fn gaussian_log_evidence(dimension: f64) -> f64 {
    dimension * (0.5 * (0.25f64 / 9.25).ln() - 0.5 / 9.25)
}

#[test]
fn a_gaussian_posterior_is_exact_and_its_reported_error_is_real() {
    for moves in [Moves::Adaptive, WALK] {
        let smc = Smc { moves, ..Smc::new(normal_priors(3, 3.0), Stream(0.0), 500, BAYES) };
        let levels = over_seeds(&smc, 60, gaussian_loss);
        assert_unbiased(&levels, mean, 36.0 / 37.0);
        assert_unbiased(&levels, variance, 9.0 / 37.0);
        assert_unbiased(&levels, evidence, gaussian_log_evidence(3.0));
        let real = average(&levels, |level| (mean(level) - 36.0 / 37.0).powi(2));
        let reported = average(&levels, |level| variance(level) / level.independent_sizes[0]);
        assert!((reported / real).sqrt().ln().abs() < 1.5f64.ln(), "{reported} for {real}");
    }
}

#[test]
fn the_evidence_holds_in_twenty_dimensions() {
    let smc = Smc::new(normal_priors(20, 3.0), Stream(0.0), 1000, BAYES);
    let levels = over_seeds(&smc, 10, gaussian_loss);
    assert_unbiased(&levels, mean, 36.0 / 37.0);
    assert_unbiased(&levels, variance, 9.0 / 37.0);
    let error = average(&levels, |level| (evidence(level) - gaussian_log_evidence(20.0)).abs());
    assert!(error < 0.15, "{error}");
}

#[test]
fn an_unbiased_estimate_of_the_likelihood_gives_the_exact_posterior() {
    let noisy = |x: &[f64], stream: Stream| {
        // The noise grows with the parameter, so treating its log as unbiased would shift the mean.
        let sd = 1.0 + 0.5 * (x[0] - 1.0).tanh();
        let noise: f64 = stream.generator_for(Purpose::Noise).sample(StandardNormal);
        gaussian_loss(x, stream) + sd * noise + sd * sd / 2.0
    };
    for moves in [Moves::Adaptive, WALK] {
        let smc = Smc { moves, ..Smc::new(normal_priors(1, 3.0), Stream(0.0), 1000, BAYES) };
        let levels = over_seeds(&smc, 30, noisy);
        assert_unbiased(&levels, mean, 36.0 / 37.0);
        assert_unbiased(&levels, variance, 9.0 / 37.0);
        assert_unbiased(&levels, evidence, gaussian_log_evidence(1.0));
    }
}

#[test]
fn separate_modes_keep_their_masses() {
    let density = |x: &[f64], centre: f64, sd: f64| {
        let squares = (x[0] - centre).powi(2) + x[1] * x[1];
        (-squares / (2.0 * sd * sd)).exp() / (2.0 * PI * sd * sd)
    };
    let loss = |x: &[f64], _| -(0.3 * density(x, -4.0, 0.2) + 0.7 * density(x, 4.0, 0.5)).ln();
    let priors = Space::new(vec![Prior::new(Family::Uniform, -8.0, 8.0).unwrap(); 2]);
    let levels = over_seeds(&Smc::new(priors, Stream(0.0), 1000, BAYES), 20, loss);
    assert_unbiased(&levels, mean, 1.6);
    assert_unbiased(&levels, evidence, -256f64.ln());
}

#[test]
fn abc_keeps_the_heavy_tails_of_sissons_mixture() {
    let distance = |x: &[f64], stream: Stream| {
        let mut generator = stream.generator_for(Purpose::Noise);
        let sd = if generator.random() { 1.0 } else { 0.1 };
        (x[0] + sd * generator.sample::<f64, _>(StandardNormal)).abs()
    };
    for moves in [Moves::Adaptive, WALK] {
        let priors = Space::new(vec![Prior::new(Family::Uniform, -10.0, 10.0).unwrap()]);
        let smc = Smc::new(priors, Stream(0.0), 1000, Annealing::Tolerance { min_acceptance: 0.0 });
        let levels = over_seeds(&Smc { moves, schedule: vec![0.1], ..smc }, 40, distance);
        assert_unbiased(&levels, variance, 0.505 + 0.01 / 3.0);
        assert_unbiased(&levels, evidence, 0.01f64.ln());
    }
}

#[test]
fn losses_of_any_scale_are_tempered() {
    for scale in [1e-200, 1e200] {
        let path = Annealing::Temperature { eta: 1.0 / scale, end: 1.0 };
        let smc = Smc::new(normal_priors(1, 1e6), Stream(0.0), 500, path);
        let levels = over_seeds(&smc, 10, |x, stream| scale * gaussian_loss(x, stream));
        assert_unbiased(&levels, variance, 0.25);
    }
}

#[test]
fn threads_change_nothing() {
    let smc = Smc::new(normal_priors(3, 3.0), Stream(1.0), 1500, BAYES);
    let [one, three] = [1, 3].map(|threads| last_level(smc.clone(), threads, gaussian_loss));
    assert_eq!(one.parameters, three.parameters);
    assert_eq!(one.independent_sizes, three.independent_sizes);
}
