use approx::assert_relative_eq;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::bootstrap::Coverage;
use super::fisher::quadrature;
use super::*;
use crate::Result;
use crate::evaluate::loss::LossKind;
use crate::evaluate::{Abilities, Batch, Evaluations, Evaluator};
use crate::family::Family;
use crate::infer::{Context, Sampler};
use crate::prior::{self, Prior, Space};
use crate::stream::Stream;
use crate::workers::Workers;

#[test]
fn quadrature_gives_each_family_its_variance() {
    let cases = [
        (Family::Poisson, [1e-3, 0.0, 0.0], 1e-3),
        (Family::Poisson, [1e7, 0.0, 0.0], 1e7),
        (Family::NegBinomial, [5e3, 0.4, 0.0], 5e3 + 25e6 / 0.4),
        (Family::Binomial, [1e5, 0.999, 0.0], 99.9),
        (Family::BetaBinomial, [1e3, 0.3, 0.6], 210.0 * (1.0 + 999.0 * 0.6)),
        (Family::Normal, [-3.0, 2.0, 0.0], 4.0),
        (Family::LogNormal, [0.0, 1.0, 0.0], 1f64.exp_m1() * 1f64.exp()),
        (Family::Gamma, [0.5, 2.0, 0.0], 0.125),
        (Family::StudentT, [5.0, 1.0, 3.0], 15.0),
    ];
    for (family, arguments, exact) in cases {
        let square = |(y, mass): (f64, f64)| mass * (y - family.mean(arguments)).powi(2);
        let variance: f64 = quadrature(family, arguments).into_iter().map(square).sum();
        assert_relative_eq!(variance, exact, max_relative = 0.01);
    }
}

/// Parameter j is the mean of the observations whose index is j modulo the number of parameters.
struct SquaresAboutMeans {
    data: Vec<f64>,
    /// Every run fails in the first batch of this size.
    failing_size: Option<usize>,
}

impl Evaluator for SquaresAboutMeans {
    fn abilities(&self) -> Abilities {
        Abilities { width: self.data.len(), terms: true, ..Abilities::default() }
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        let fails = self.failing_size.take_if(|size| *size == batch.runs()).is_some();
        let mut values = Vec::new();
        for run in 0..batch.runs() {
            let pairs = self.data.iter().zip(batch.parameters_of(run).iter().cycle());
            values.extend(pairs.map(|(y, mean)| if fails { f64::NAN } else { (y - mean).powi(2) }));
        }
        Ok(Evaluations { values, failures: Vec::new() })
    }
}

/// Checks eta on data of mean 0 and variance 1, for which it is (n - 1) / (2 n) from n values each.
fn bootstrap_means(dimension: usize, replicates: usize, failing_size: Option<usize>) -> Coverage {
    let half = Stream(1.0).generator().sample_iter(StandardNormal).take(20 * dimension);
    let half: Vec<f64> = half.collect();
    let scale = (half.iter().map(|y| y * y).sum::<f64>() / half.len() as f64).sqrt();
    let data: Vec<f64> =
        [scale, -scale].iter().flat_map(|s| half.iter().map(move |y| y / s)).collect();
    let mut bootstrap = Bootstrap {
        space: Space::new(vec![Prior::new(prior::Family::Uniform, -1.0, 4.0).unwrap(); dimension]),
        seed: Stream(1.0),
        fit: vec![0.0; dimension],
        counted: (0..dimension).collect(),
        blocks: (0..data.len()).collect(),
        kind: LossKind::Sse,
        replicates,
        level: 0.9,
        pause_after: f64::INFINITY,
        state: Default::default(),
    };
    let (mut evaluator, workers) = (SquaresAboutMeans { data, failing_size }, Workers::new(1));
    bootstrap.step(&mut Context::new(&mut evaluator, &workers)).unwrap();
    let result = bootstrap.found().unwrap();
    // The log of the 10% threshold of n pairs has a standard error of 1.77 / sqrt(n).
    let error = 1.77 / ((dimension * replicates) as f64).sqrt();
    assert!((result.eta / (39.0 / 80.0)).ln().abs() < 3.0 * error, "{result:?}");
    result
}

#[test]
fn replicates_of_one_parameter_share_their_runs() {
    assert!(bootstrap_means(1, 1000, None).separate < 10);
}

#[test]
fn replicates_of_many_parameters_get_their_own_runs_and_may_fail_alone() {
    let result = bootstrap_means(8, 30, Some(300));
    assert!(result.separate > 10, "{result:?}");
    assert_eq!(result.failed.len(), 1);
    assert_eq!(result.failed[0].reason, "Every run failed.");
}
