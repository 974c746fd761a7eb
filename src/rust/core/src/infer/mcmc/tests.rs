use approx::assert_relative_eq;
use rand_distr::StandardNormal;

use super::*;
use crate::Error;
use crate::evaluate::FnEvaluator;
use crate::infer::covariance::Cloud;
use crate::prior::{Family, Prior};
use crate::workers::Workers;

/// Four chains from the origin, under standard normal priors.
fn chains(dimension: usize, likelihood: Likelihood) -> Mcmc {
    let normal = Family::Normal { mean: 0.0, sd: 1.0 };
    Mcmc {
        space: Space::new(vec![
            Prior::new(normal, f64::NEG_INFINITY, f64::INFINITY).unwrap();
            dimension
        ]),
        seed: Stream(1.0),
        likelihood,
        chains: 4,
        warmup: 1000,
        iterations: 10_000,
        pilot_particles: 0,
        start: vec![0.0; 4 * dimension],
        proposal_sd: Vec::new(),
        state: State::default(),
    }
}

fn run(mut sampler: Mcmc, value: impl FnMut(&[f64], Stream) -> f64) -> Result<Sample> {
    let (mut evaluator, workers) = (FnEvaluator(value), Workers::new(1));
    let mut context = Context::new(&mut evaluator, &workers);
    loop {
        let step = sampler.step(&mut context)?;
        if step.finished {
            return Ok(step.level.unwrap());
        }
    }
}

fn noise(stream: Stream) -> f64 {
    stream.generator_for(crate::stream::Purpose::Dynamics).sample(StandardNormal)
}

#[test]
fn the_warm_up_finds_a_narrow_ridge_far_from_the_start() {
    // The sum is observed as 2 with sd 0.001, and the difference keeps its prior variance of 2.
    let loss = |x: &[f64], _| ((x[0] + x[1] - 2.0) / 0.001).powi(2) / 2.0;
    let sample = run(chains(2, Likelihood::Direct), loss).unwrap();
    let turned = sample.parameters.chunks(2).flat_map(|x| [x[0] + x[1], x[0] - x[1]]);
    let (mean, covariance) = Cloud::new(&turned.collect::<Vec<_>>(), &sample.weights).moments();
    assert_relative_eq!(mean[0], 2.0, epsilon = 1e-4);
    assert_relative_eq!(mean[1], 0.0, epsilon = 0.1);
    assert_relative_eq!(covariance[(0, 0)], 1e-6, max_relative = 0.1);
    assert_relative_eq!(covariance[(1, 1)], 2.0, max_relative = 0.1);
}

#[test]
fn noise_in_an_unbiased_likelihood_leaves_the_posterior_exact() {
    // The log-normal factor has mean one, and more noise on one side than on the other.
    let loss = |x: &[f64], stream| {
        let sd: f64 = if x[0] > 0.5 { 1.2 } else { 0.3 };
        (x[0] - 1.0).powi(2) / 2.0 + sd * noise(stream) + sd * sd / 2.0
    };
    let sample = run(chains(1, Likelihood::Direct), loss).unwrap();
    let (mean, covariance) = Cloud::new(&sample.parameters, &sample.weights).moments();
    assert_relative_eq!(mean[0], 0.5, epsilon = 0.04);
    assert_relative_eq!(covariance[(0, 0)], 0.5, max_relative = 0.07);
}

#[test]
fn a_chain_that_never_hits_is_an_error() {
    let sampler = chains(1, Likelihood::Hits { tolerance: 1.0, replicates: 2 });
    assert!(matches!(run(sampler, |_, _| 5.0), Err(Error::Sampler(_))));
}
