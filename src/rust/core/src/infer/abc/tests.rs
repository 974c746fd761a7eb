use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Population, Recycle};
use crate::Error;
use crate::evaluate::FnEvaluator;
use crate::infer::{Context, Sample, Sampler, Step};
use crate::prior::{Family, Prior, Space};
use crate::stream::{Purpose, Stream};
use crate::weights::{weighted_mean, weighted_variance};
use crate::workers::Workers;

type Simulator = fn(&[f64], Stream) -> f64;
type New<S> = fn(Space, Stream, usize, Vec<f64>) -> S;

struct Outcome {
    levels: Vec<Sample>,
    last: Step,
    runs: u64,
}

impl Outcome {
    fn sample(&self) -> &Sample {
        self.levels.last().unwrap()
    }
}

fn run(mut sampler: impl Sampler, simulator: Simulator, max_runs: u64) -> crate::Result<Outcome> {
    let (mut evaluator, workers) = (FnEvaluator(simulator), Workers::new(1));
    let mut context = Context::new(&mut evaluator, &workers);
    context.max_runs = max_runs;
    let mut levels = Vec::new();
    loop {
        let mut last = sampler.step(&mut context)?;
        levels.extend(last.level.take());
        if last.finished {
            return Ok(Outcome { levels, last, runs: context.ledger.evaluations });
        }
    }
}

fn uniform(lower: f64, upper: f64) -> Space {
    Space::new(vec![Prior::new(Family::Uniform, lower, upper).unwrap()])
}

fn sisson(parameters: &[f64], stream: Stream) -> f64 {
    let mut generator = stream.generator_for(Purpose::Noise);
    let sd = if generator.random() { 1.0 } else { 0.1 };
    (parameters[0] + sd * generator.sample::<f64, _>(StandardNormal)).abs()
}

fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let ones = vec![1.0; values.len()];
    let variance = weighted_variance(values.iter().copied(), &ones);
    (weighted_mean(values.iter().copied(), &ones), (variance / (ones.len() - 1) as f64).sqrt())
}

/// The posterior has variance 0.505 + tolerance^2 / 3 and evidence tolerance / 10.
fn check_sisson<S: Sampler>(new: New<S>, particles: usize) {
    let (mut squares, mut evidences, mut scores) = (Vec::new(), Vec::new(), Vec::new());
    for seed in 0..200 {
        let sampler = new(uniform(-10.0, 10.0), Stream(f64::from(seed)), particles, vec![0.05]);
        let outcome = run(sampler, sisson, u64::MAX).unwrap();
        let Sample { parameters, weights, log_evidence, independent_sizes, .. } = outcome.sample();
        let variance = weighted_variance(parameters.iter().copied(), weights);
        let mean = weighted_mean(parameters.iter().copied(), weights);
        squares.push(variance + mean * mean);
        evidences.push(log_evidence.unwrap().exp());
        scores.push(mean * mean * independent_sizes[0] / variance);
    }
    for (values, exact) in [(squares, 0.505 + 0.0025 / 3.0), (evidences, 0.005), (scores, 1.0)] {
        let (mean, error) = mean_and_error(&values);
        assert!((mean - exact).abs() < 3.5 * error, "{mean} ({error}) against {exact}");
    }
}

#[test]
fn recycling_keeps_the_heavy_tails_of_sissons_mixture_and_knows_its_error() {
    check_sisson(Recycle::new, 1000);
}

#[test]
fn populations_keep_the_heavy_tails_of_sissons_mixture_and_know_their_error() {
    check_sisson(Population::new, 300);
}

/// Checks that hold for both samplers.
fn check_rules<S: Sampler>(new: New<S>) {
    let sampler = |schedule: &[f64]| new(uniform(0.0, 1.0), Stream(1.0), 300, schedule.to_vec());

    let scheduled = run(sampler(&[0.9, 0.85, 0.1]), |x, _| x[0], u64::MAX).unwrap();
    let levels: Vec<f64> = scheduled.levels.iter().map(|level| level.level).collect();
    assert_eq!(levels, [0.9, 0.85, 0.1]);

    // All but one run in 500 share the largest distance.
    let tied = run(sampler(&[0.001]), |x, _| if x[0] > 0.002 { 7.0 } else { x[0] }, 300_000);
    let tied = tied.unwrap();
    assert_eq!((tied.sample().level, &tied.last.stop_reason), (0.001, &None));
    assert!((tied.sample().log_evidence.unwrap() - 0.001f64.ln()).abs() < 0.2);

    let bottom = run(sampler(&[]), |x, _| (5.0 * x[0]).floor() + 2.0, 300_000).unwrap();
    assert_eq!(bottom.sample().level, 2.0);
    assert_eq!(bottom.last.stop_reason.as_deref(), Some("no_lower_distance"));

    let short = run(sampler(&[0.5]), |x, _| 1.0 + x[0], 5000).unwrap();
    assert_eq!((short.runs, short.last.stop_reason.as_deref()), (5000, Some("max_runs")));
    assert!(short.sample().level > 1.0 && !short.last.notes.is_empty());

    // Failed runs stay in the evidence's denominator.
    let failing = run(sampler(&[0.0]), |x, _| if x[0] > 0.3 { f64::NAN } else { 0.0 }, u64::MAX);
    assert!((failing.unwrap().sample().log_evidence.unwrap() - 0.3f64.ln()).abs() < 0.2);

    assert!(matches!(run(sampler(&[1.0]), |_, _| f64::NAN, 5000), Err(Error::AllFailed(_))));
    assert!(matches!(run(sampler(&[1.0]), |_, _| f64::INFINITY, 5000), Err(Error::Sampler(_))));
}

#[test]
fn recycling_follows_schedules_passes_ties_and_keeps_to_its_budget() {
    check_rules(Recycle::new);
}

#[test]
fn populations_follow_schedules_pass_ties_and_keep_to_their_budget() {
    check_rules(Population::new);
}

#[test]
fn recycling_finds_a_tiny_ball_in_six_dimensions() {
    let priors = Space::new(vec![Prior::new(Family::Uniform, -1.0, 1.0).unwrap(); 6]);
    let radius: Simulator = |x, _| x.iter().map(|x| (x - 0.5).powi(2)).sum::<f64>().sqrt();
    let outcome = run(Recycle::new(priors, Stream(1.0), 1000, vec![0.001]), radius, 1_000_000);
    let outcome = outcome.unwrap();
    let log_share = (std::f64::consts::PI.powi(3) / 6.0 * 1e-18 / 64.0).ln();
    assert_eq!(outcome.sample().level, 0.001);
    assert!((outcome.sample().log_evidence.unwrap() - log_share).abs() < 0.12);
}
