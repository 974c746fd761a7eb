//! Fitting a mixture to weighted points, by splitting components for as long as that pays.

use super::{Component, Mixture, Tails};
use crate::infer::covariance::{Cloud, Ellipsoid, dot};
use crate::stream::Stream;
use crate::weights::{gather, kish_size, normalise, systematic_resample};

const MOST_ITERATIONS: usize = 12;
/// The gain in mean log density below which an iteration is the last.
const LEAST_GAIN: f64 = 0.01;
/// Sarle's coefficient is 1/3 for a normal sample, and nears 1 for two separate modes.
const BIMODAL: f64 = 0.5;

impl Mixture {
    /// Up to `most` components, their number chosen by BIC; none if a coordinate does not vary.
    /// The cost is bounded, since many points are thinned, for which `stream` is used.
    pub fn fit(cloud: Cloud<'_>, tails: Tails, most: usize, stream: Stream) -> Option<Self> {
        let (dimension, effort) = (cloud.dimension(), most.div_ceil(4));
        let (points, weights) = thin(cloud, (300 + 50 * dimension) * effort, stream)?;
        let cloud = Cloud::new(&points, &weights);
        let size = kish_size(&weights);
        let numbers = ((dimension + 1) * (dimension + 2) / 2) as f64;
        let penalty = numbers * libm::log(size) / (2.0 * size);

        let single = Self::new(tails, vec![(1.0, Ellipsoid::fit_denoised(cloud)?)]);
        let mut best = single.expect(cloud);
        if tails != Tails::Gaussian {
            best = best.improve(cloud).unwrap_or(best);
        }
        let mut misses = 0;
        while best.mixture.components.len() < most && misses < effort {
            match best.split(cloud, misses).and_then(|split| split.converge(cloud)) {
                Some(split) if split.score > best.score + penalty => best = split,
                _ => misses += 1,
            }
        }
        Some(best.mixture)
    }

    /// The expectation step.
    fn expect(self, cloud: Cloud<'_>) -> Assignment {
        let (count, dimension) = (cloud.weights.len(), cloud.dimension() as f64);
        let mut shares = vec![vec![0.0; count]; self.components.len()];
        let mut pulls = vec![vec![1.0; count]; self.components.len()];
        let mut terms = vec![0.0; self.components.len()];
        let mut score = 0.0;
        for (i, (point, weight)) in cloud.iter().enumerate() {
            for (k, component) in self.components.iter().enumerate() {
                let distance = component.shape.squared_distance(point);
                terms[k] = self.log_term(component, distance);
                if let Tails::Student(df) = self.tails {
                    pulls[k][i] = (df + dimension) / (df + distance);
                }
            }
            score += weight * normalise(&mut terms);
            shares.iter_mut().zip(&terms).for_each(|(shares, term)| shares[i] = weight * term);
        }
        Assignment { mixture: self, shares, pulls, score }
    }
}

/// At most `limit` of the points, with positive weights that sum to one.
fn thin(cloud: Cloud<'_>, limit: usize, stream: Stream) -> Option<(Vec<f64>, Vec<f64>)> {
    let total: f64 = cloud.weights.iter().sum();
    let weighted = |&row: &usize| cloud.weights[row] / total > 0.0;
    let mut rows: Vec<usize> = (0..cloud.weights.len()).filter(weighted).collect();
    let mut weights: Vec<f64> = rows.iter().map(|&row| cloud.weights[row] / total).collect();
    if rows.len() > limit {
        rows = systematic_resample(cloud.weights, limit, &mut stream.generator());
        weights = rows.chunk_by(|a, b| a == b).map(|run| run.len() as f64 / limit as f64).collect();
        rows.dedup();
    }
    (!rows.is_empty()).then(|| (gather(cloud.points, cloud.dimension(), &rows), weights))
}

/// A mixture, and how it divides the points between its components.
struct Assignment {
    mixture: Mixture,
    /// By component, each point's weight in it.
    shares: Vec<Vec<f64>>,
    /// By component, the factor by which heavy tails discount each point.
    pulls: Vec<Vec<f64>>,
    /// The mean log density of the points.
    score: f64,
}

/// The maximisation step for one component; none if too few points support it.
fn component(cloud: Cloud<'_>, shares: &[f64], pulls: &[f64]) -> Option<(f64, Ellipsoid)> {
    if kish_size(shares) < (3 * cloud.dimension() + 5) as f64 {
        return None;
    }
    let weights: Vec<f64> = shares.iter().zip(pulls).map(|(share, pull)| share * pull).collect();
    Some((shares.iter().sum(), Ellipsoid::fit_denoised(Cloud::new(cloud.points, &weights))?))
}

impl Assignment {
    fn improve(&self, cloud: Cloud<'_>) -> Option<Self> {
        let parts = self.shares.iter().zip(&self.pulls);
        let parts = parts.map(|(shares, pulls)| component(cloud, shares, pulls));
        Some(Mixture::new(self.mixture.tails, parts.collect::<Option<_>>()?).expect(cloud))
    }

    fn converge(mut self, cloud: Cloud<'_>) -> Option<Self> {
        for _ in 0..MOST_ITERATIONS {
            let before = self.score;
            self = self.improve(cloud)?;
            if self.score - before < LEAST_GAIN {
                break;
            }
        }
        Some(self)
    }

    /// Cuts a component in two through its centre: the bulkiest, after `skipped` of them.
    fn split(&self, cloud: Cloud<'_>, skipped: usize) -> Option<Self> {
        let components = &self.mixture.components;
        let bulk = |part: &Component| libm::log(part.share) + part.shape.log_volume();
        let mut order: Vec<usize> = (0..components.len()).collect();
        order.sort_by(|&a, &b| bulk(&components[b]).total_cmp(&bulk(&components[a])));
        let chosen = *order.get(skipped)?;
        let (shape, shares) = (&components[chosen].shape, &self.shares[chosen]);
        let normal = cutting_direction(Cloud::new(cloud.points, shares), shape);
        let cut = dot(&normal, &shape.centre);

        let mut parts: Vec<_> = components.iter().map(|c| (c.share, c.shape.clone())).collect();
        parts.swap_remove(chosen);
        for side in [false, true] {
            let on_side = |((point, _), &share): ((&[f64], f64), &f64)| {
                if (dot(&normal, point) > cut) == side { share } else { 0.0 }
            };
            let half: Vec<f64> = cloud.iter().zip(shares).map(on_side).collect();
            parts.push(component(cloud, &half, &self.pulls[chosen])?);
        }
        Some(Mixture::new(self.mixture.tails, parts).expect(cloud))
    }
}

/// A coordinate with two modes if there is one, and otherwise the longest axis.
fn cutting_direction(cloud: Cloud<'_>, shape: &Ellipsoid) -> Vec<f64> {
    let dimension = shape.dimension();
    let scores =
        (0..dimension).map(|j| (j, cloud.bimodality(j))).filter(|&(_, score)| score > BIMODAL);
    if let Some((coordinate, _)) = scores.max_by(|a, b| a.1.total_cmp(&b.1)) {
        return (0..dimension).map(|j| f64::from(j == coordinate)).collect();
    }
    let eigen = shape.covariance().symmetric_eigen();
    eigen.eigenvectors.column(eigen.eigenvalues.imax()).iter().copied().collect()
}
