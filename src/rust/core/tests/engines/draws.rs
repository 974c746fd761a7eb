//! Every random count against its exact distribution, from tiny means to huge and into the tails.

use statrs::distribution as law;
use statrs::distribution::{
    Binomial, ChiSquared, ContinuousCDF, DiscreteCDF, NegativeBinomial, Normal, Poisson,
};
use tempera_core::family::Family;
use tempera_core::lanes::random::seed_lane;
use tempera_core::lanes::{CHUNK, MAX_CHUNKS, Machine, Op};
use tempera_core::model::{Compiler, Graph};
use tempera_core::stream::Stream;

use crate::builder::streams;

const DRAWS: usize = 1 << 19;

/// A chi-squared test on bins that reach out to chances of 1 in 50,000. The bins' edges are
/// quantiles of the sample, so that no law needs an inverse.
pub fn assert_follows(mut sample: Vec<f64>, cdf: impl Fn(f64) -> f64, label: &str) {
    sample.sort_unstable_by(f64::total_cmp);
    let total = sample.len() as f64;
    let tail = [2e-5, 2e-4, 2e-3, 0.02].into_iter().filter(|share| share * total >= 10.0);
    let body = (1..16).map(|step| f64::from(step) / 16.0);
    let shares = tail.clone().chain(body).chain(tail.rev().map(|share| 1.0 - share));
    let mut edges: Vec<f64> = shares.map(|share| sample[(share * total) as usize]).collect();
    edges.dedup();
    edges.retain(|&edge| (1.0 - cdf(edge)) * total >= 5.0);
    assert!(!edges.is_empty(), "{label}: the sample has one value");
    let observed = edges.iter().map(|&edge| sample.partition_point(|&value| value <= edge) as f64);
    let cumulative =
        observed.zip(edges.iter().map(|&edge| cdf(edge) * total)).chain([(total, total)]);
    let (mut statistic, mut before) = (0.0, (0.0, 0.0));
    for (observed, expected) in cumulative {
        statistic +=
            ((observed - before.0) - (expected - before.1)).powi(2) / (expected - before.1);
        before = (observed, expected);
    }
    let chance = ChiSquared::new(edges.len() as f64).unwrap().sf(statistic);
    assert!(chance > 1e-5, "{label}: chi-squared {statistic:.1} on {} bins", edges.len() + 1);
}

fn lane_draws(op: Op, operands: &[f64]) -> Vec<f64> {
    let graph = Graph::default();
    let operands: Vec<_> = operands.iter().map(|&value| graph.constant(value)).collect();
    let mut compiler = Compiler::new(&graph);
    let program = compiler.program(&[graph.draw(op, &operands)]);
    let layout = compiler.finish();
    let machine = Machine::new(&layout, MAX_CHUNKS, fearless_simd::Level::new());
    let view = machine.view();
    let lanes = streams(CHUNK * MAX_CHUNKS);
    lanes.iter().enumerate().for_each(|(lane, &stream)| seed_lane(view, lane, stream));
    let mut sample = Vec::new();
    while sample.len() < DRAWS {
        machine.run(&program, view);
        sample.extend(view.lanes(program.results[0]).iter().map(|cell| cell.get()));
    }
    sample
}

fn binomials(size: f64, chance: f64) -> Vec<f64> {
    lane_draws(Op::Binomial, &[size, chance, (-chance).ln_1p()])
}

/// For a count whose variance is so large that its skewness cannot be seen.
fn nearly_normal(mean: f64, variance: f64) -> impl Fn(f64) -> f64 {
    move |count| Normal::new(mean, variance.sqrt()).unwrap().cdf(count + 0.5)
}

#[test]
fn binomials_follow_their_distribution() {
    #[rustfmt::skip]
    let cases = [
        (1, 0.3), (5, 0.5), (7, 0.999), (1000, 1e-6), (39, 0.5), (40, 0.5), (199, 0.1), (200, 0.1),
        (300, 0.95), (300, 0.9), (1000, 0.4), (1_000_000, 2.5e-5), (100_000, 0.7),
    ];
    for (size, chance) in cases {
        let exact = Binomial::new(chance, size).unwrap();
        let label = format!("Binomial({size}, {chance})");
        assert_follows(binomials(size as f64, chance), |count| exact.cdf(count as u64), &label);
    }
    assert_follows(binomials(1e14, 0.25), nearly_normal(2.5e13, 1.875e13), "a huge binomial");
    let rare = Poisson::new(30.0).unwrap();
    assert_follows(binomials(1e14, 3e-13), |count| rare.cdf(count as u64), "a huge, rare binomial");
}

#[test]
fn certain_binomials_are_exact() {
    for (size, chance, expected) in [(0.0, 0.4, 0.0), (90.0, 0.0, 0.0), (90.0, 1.0, 90.0)] {
        assert!(binomials(size, chance).iter().all(|&count| count == expected));
    }
}

#[test]
fn poissons_follow_their_distribution() {
    for mean in [1e-3, 0.5, 7.0, 19.99, 20.0, 33.3, 500.0, 20_000.0] {
        let (exact, label) = (Poisson::new(mean).unwrap(), format!("Poisson({mean})"));
        assert_follows(lane_draws(Op::Poisson, &[mean]), |count| exact.cdf(count as u64), &label);
    }
    assert_follows(lane_draws(Op::Poisson, &[1e13]), nearly_normal(1e13, 1e13), "a huge Poisson");
}

#[test]
fn gamma_noise_has_mean_one_and_its_variance() {
    for variance in [1e-3, 0.5, 8.0] {
        let exact = law::Gamma::new(1.0 / variance, 1.0 / variance).unwrap();
        let mut sample = lane_draws(Op::GammaNoise, &[variance]);
        // Below this, statrs takes any value for zero.
        sample.iter_mut().for_each(|value| *value = value.max(1e-12));
        assert_follows(sample, |value| exact.cdf(value), "gamma noise");
    }
}

fn assert_noise_follows(family: Family, arguments: [f64; 3], cdf: impl Fn(f64) -> f64) {
    let mut generator = Stream(2.0).noise(0);
    let sample = (0..DRAWS / 4).map(|_| family.draw(arguments, &mut generator).unwrap());
    assert_follows(sample.collect(), cdf, &format!("{family:?} {arguments:?}"));
}

#[test]
fn counts_of_observation_models_follow_their_distribution() {
    for mean in [0.01, 3.0, 11.9, 12.1, 4000.0] {
        let exact = Poisson::new(mean).unwrap();
        assert_noise_follows(Family::Poisson, [mean, 0.0, 0.0], |y| exact.cdf(y as u64));
        for size in [0.2, 50.0] {
            let exact = NegativeBinomial::new(size, size / (size + mean)).unwrap();
            assert_noise_follows(Family::NegBinomial, [mean, size, 0.0], |y| exact.cdf(y as u64));
        }
    }
    assert_noise_follows(Family::Poisson, [1e11, 0.0, 0.0], nearly_normal(1e11, 1e11));
    for (size, chance) in [(4, 0.2), (60, 0.9), (5000, 0.3)] {
        let exact = Binomial::new(chance, size).unwrap();
        assert_noise_follows(Family::Binomial, [size as f64, chance, 0.0], |y| exact.cdf(y as u64));
    }
    // With a mean of a half and a correlation of a third, the chance is uniform, and so is the count.
    assert_noise_follows(Family::BetaBinomial, [40.0, 0.5, 1.0 / 3.0], |y| (y + 1.0) / 41.0);
}

#[test]
fn continuous_observation_models_follow_their_distribution() {
    let normal = Normal::new(-2.0, 3.0).unwrap();
    assert_noise_follows(Family::Normal, [-2.0, 3.0, 0.0], |y| normal.cdf(y));
    assert_noise_follows(Family::LogNormal, [-2.0, 3.0, 0.0], |y| normal.cdf(y.ln()));
    for shape in [0.5, 40.0] {
        let exact = law::Gamma::new(shape, 4.0).unwrap();
        assert_noise_follows(Family::Gamma, [shape, 4.0, 0.0], |y| exact.cdf(y));
    }
    let student = law::StudentsT::new(5.0, 2.0, 2.5).unwrap();
    assert_noise_follows(Family::StudentT, [2.5, 5.0, 2.0], |y| student.cdf(y));
}
