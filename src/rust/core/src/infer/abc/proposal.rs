//! Proposals fitted to hits.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::draws::draw_standard;
use super::hits::Propose;
use crate::infer::covariance::{Cloud, Ellipsoid, dot};
use crate::infer::mixture::{Mixture, Tails};
use crate::stream::{Generator, Stream};
use crate::weights::normalise;

/// The least shares of the prior and of one wide Gaussian, which find what the hits missed. The
/// first also bounds every weight.
const PRIOR_SHARE: f64 = 0.03;
const WIDE_SHARE: f64 = 0.05;
const WIDE_FACTOR: f64 = 8.0;
/// Each fitted component is offered at these multiples of its variance.
const FACTORS: [f64; 2] = [1.25, 2.5];
const MOST_COMPONENTS: usize = 3;
const SHARE_ITERATIONS: usize = 12;

/// By default, the prior.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Proposal {
    mixture: Option<Mixture>,
}

impl Proposal {
    /// A mixture that is wider than the hits. Runs are best spent in proportion to the prior times
    /// the square root of the chance of a hit, which about doubles a narrow posterior's variance.
    pub fn fit(hits: Cloud<'_>, stream: Stream) -> Option<Self> {
        let mut parts = vec![
            (PRIOR_SHARE, Ellipsoid::standard(hits.dimension())),
            (WIDE_SHARE, Ellipsoid::fit(hits)?.widened(WIDE_FACTOR)),
        ];
        for component in Mixture::fit(hits, Tails::Gaussian, MOST_COMPONENTS, stream)?.components()
        {
            parts.extend(FACTORS.map(|factor| (0.0, component.shape.widened(factor))));
        }
        Some(Self { mixture: Some(Mixture::new(Tails::Gaussian, best_shares(parts, hits))) })
    }
}

/// Shares out what the parts' least shares leave, so as to minimise the variance of the evidence
/// plus that of the posterior means, as the hits estimate them. The problem is convex.
fn best_shares(mut parts: Vec<(f64, Ellipsoid)>, hits: Cloud<'_>) -> Vec<(f64, Ellipsoid)> {
    let (mean, covariance) = hits.moments();
    let log_ratio = |point: &[f64], shape: &Ellipsoid| {
        (dot(point, point) - shape.squared_distance(point)) / 2.0 - shape.log_volume()
    };
    // A hit adds its stake, over the mixture's density there, to the variance.
    let (mut stakes, mut densities) = (Vec::new(), Vec::new());
    for (point, weight) in hits.iter() {
        let mut row: Vec<f64> = parts.iter().map(|(_, shape)| log_ratio(point, shape)).collect();
        let log_scale = normalise(&mut row);
        let squares = (0..point.len()).map(|j| (point[j] - mean[j]).powi(2) / covariance[(j, j)]);
        stakes.push(
            libm::log(weight * (1.0 + squares.sum::<f64>() / point.len() as f64)) - log_scale,
        );
        densities.extend(row);
    }
    normalise(&mut stakes);

    let free = 1.0 - parts.iter().map(|(least, _)| least).sum::<f64>();
    let mut extras = vec![free / parts.len() as f64; parts.len()];
    for _ in 0..SHARE_ITERATIONS {
        let shares: Vec<f64> = parts.iter().zip(&extras).map(|(part, x)| part.0 + x).collect();
        let mut gains = vec![0.0; parts.len()];
        for (row, stake) in densities.chunks_exact(parts.len()).zip(&stakes) {
            let slope = stake / dot(row, &shares).powi(2);
            gains.iter_mut().zip(row).for_each(|(gain, density)| *gain += slope * density);
        }
        // Parts with more to gain grow. At the minimum all that are in use gain alike.
        extras.iter_mut().zip(&gains).for_each(|(extra, gain)| *extra *= gain.sqrt());
        let total: f64 = extras.iter().sum();
        extras.iter_mut().for_each(|extra| *extra = (*extra * free / total).max(1e-9));
    }
    parts.iter_mut().zip(extras).for_each(|((share, _), extra)| *share += extra);
    parts
}

impl Propose for Proposal {
    fn draw(&self, generator: &mut Generator, point: &mut [f64]) {
        match &self.mixture {
            Some(mixture) => mixture.draw(generator, point),
            None => draw_standard(generator, point),
        }
    }

    fn log_weight(&self, point: &[f64]) -> f64 {
        let log_prior = || -(dot(point, point) + point.len() as f64 * libm::log(TAU)) / 2.0;
        self.mixture.as_ref().map_or(0.0, |mixture| log_prior() - mixture.log_density(point))
    }
}
