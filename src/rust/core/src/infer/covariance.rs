//! The centre and spread of weighted points, factored for drawing and for densities.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::stream::Generator;
use crate::weights::{kish_size, weighted_mean};

/// With fewer, there is little noise, and too few eigenvalues to tell it by.
const DENOISED_DIMENSIONS: usize = 10;

/// Points, one after another, with weights on any scale. A point of no weight is never read.
#[derive(Debug, Clone, Copy)]
pub struct Cloud<'a> {
    pub points: &'a [f64],
    pub weights: &'a [f64],
}

impl<'a> Cloud<'a> {
    pub fn new(points: &'a [f64], weights: &'a [f64]) -> Self {
        Self { points, weights }
    }

    pub fn dimension(&self) -> usize {
        self.points.len() / self.weights.len().max(1)
    }

    /// The points that have weight, with it.
    pub fn iter(&self) -> impl Iterator<Item = (&'a [f64], f64)> + Clone + use<'a> {
        let points = self.points.chunks_exact(self.dimension().max(1));
        points.zip(self.weights.iter().copied()).filter(|&(_, weight)| weight > 0.0)
    }

    /// Sarle's coefficient of one coordinate.
    pub fn bimodality(&self, j: usize) -> f64 {
        let column = || self.points[j..].iter().step_by(self.dimension()).copied();
        let mean = weighted_mean(column(), self.weights);
        let moment = |power| weighted_mean(column().map(|x| (x - mean).powi(power)), self.weights);
        let variance = moment(2);
        (moment(3).powi(2) / variance + variance * variance) / moment(4)
    }

    /// The mean and the covariance.
    pub fn moments(&self) -> (Vec<f64>, DMatrix<f64>) {
        let dimension = self.dimension();
        let total: f64 = self.weights.iter().sum();
        // Summing about one of the points makes the spread of identical points exactly zero.
        let origin = self.iter().next().map_or(vec![0.0; dimension], |(point, _)| point.to_vec());
        let mut mean = vec![0.0; dimension];
        for (point, weight) in self.iter() {
            (0..dimension).for_each(|j| mean[j] += weight * (point[j] - origin[j]));
        }
        mean.iter_mut().zip(&origin).for_each(|(sum, origin)| *sum = origin + *sum / total);

        let mut sums = vec![0.0; dimension * dimension];
        let mut gaps = vec![0.0; dimension];
        for (point, weight) in self.iter() {
            for (j, column) in sums.chunks_exact_mut(dimension).enumerate() {
                gaps[j] = point[j] - mean[j];
                let scaled = weight * gaps[j];
                column.iter_mut().zip(&gaps[..=j]).for_each(|(sum, gap)| *sum += scaled * gap);
            }
        }
        let mut covariance = DMatrix::from_vec(dimension, dimension, sums) / total;
        covariance.fill_lower_triangle_with_upper_triangle();
        (mean, covariance)
    }
}

/// A centre and a positive definite matrix.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ellipsoid {
    pub centre: Vec<f64>,
    /// The lower Cholesky factor, row after row.
    factor: Vec<f64>,
    /// The factor's inverse, likewise.
    whitener: Vec<f64>,
}

impl Ellipsoid {
    pub fn standard(dimension: usize) -> Self {
        let identity = DMatrix::<f64>::identity(dimension, dimension).as_slice().to_vec();
        Self { centre: vec![0.0; dimension], factor: identity.clone(), whitener: identity }
    }

    /// The points' mean and covariance; none if a coordinate does not vary, when the caller should
    /// keep its last good one.
    pub fn fit(cloud: Cloud<'_>) -> Option<Self> {
        let (mean, covariance) = cloud.moments();
        // Too few points lie in a subspace, which moves along their covariance would never leave.
        let enough = 2.0 * (cloud.dimension() + 1) as f64;
        Self::shrunk(mean, &covariance, 1.0 - kish_size(cloud.weights) / enough)
    }

    /// As `fit`, without the part of the correlations that is noise. In many dimensions that noise
    /// would have most draws from the fit rejected.
    pub fn fit_denoised(cloud: Cloud<'_>) -> Option<Self> {
        let plain = Self::fit(cloud)?;
        let ratio = cloud.dimension() as f64 / kish_size(cloud.weights);
        if cloud.dimension() < DENOISED_DIMENSIONS || ratio > 0.5 {
            return Some(plain);
        }
        let covariance = plain.covariance();
        let sds = covariance.diagonal().map(f64::sqrt);
        let correlations = covariance.map_with_location(|i, j, entry| entry / sds[i] / sds[j]);
        let shrunk = map_eigenvalues(correlations, |all| shrink_eigenvalues(all, ratio));
        Self::new(plain.centre, &shrunk.map_with_location(|i, j, entry| entry * sds[i] * sds[j]))
    }

    pub fn new(centre: Vec<f64>, covariance: &DMatrix<f64>) -> Option<Self> {
        Self::shrunk(centre, covariance, 0.0)
    }

    /// From the curvature of a log density on the normal scale. A flat direction, or one that bends
    /// the wrong way, gets the prior's spread.
    pub fn from_precision(centre: Vec<f64>, precision: DMatrix<f64>) -> Option<Self> {
        let invert = |all: &[f64]| all.iter().map(|value| value.max(1.0).recip()).collect();
        Self::new(centre, &map_eigenvalues(precision, invert))
    }

    /// Factors the correlations, so that units do not matter, and shrinks them towards zero by at
    /// least `shrinkage`, and by as much more as the factoring needs.
    fn shrunk(centre: Vec<f64>, covariance: &DMatrix<f64>, shrinkage: f64) -> Option<Self> {
        let dimension = centre.len();
        let sds = covariance.diagonal().map(f64::sqrt);
        if dimension == 0 || !sds.iter().all(|sd| sd.is_normal()) {
            return None;
        }
        let ladder = [1e-13, 1e-10, 1e-7, 1e-4, 1e-2, 1.0];
        let lower = ladder.into_iter().find_map(|least| {
            let kept = 1.0 - shrinkage.max(least);
            let correlation =
                |i, j| if i == j { 1.0 } else { kept * covariance[(i, j)] / sds[i] / sds[j] };
            DMatrix::from_fn(dimension, dimension, correlation).cholesky()
        })?;
        let factor = lower.unpack().map_with_location(|i, _, entry| entry * sds[i]);
        let whitener = factor.solve_lower_triangular(&DMatrix::identity(dimension, dimension))?;
        let by_rows = |matrix: DMatrix<f64>| matrix.transpose().as_slice().to_vec();
        Some(Self { centre, factor: by_rows(factor), whitener: by_rows(whitener) })
    }

    pub fn dimension(&self) -> usize {
        self.centre.len()
    }

    fn factor_row(&self, row: usize) -> &[f64] {
        &self.factor[row * self.dimension()..][..=row]
    }

    pub fn covariance(&self) -> DMatrix<f64> {
        let entry = |i, j| dot(self.factor_row(i), self.factor_row(j));
        DMatrix::from_fn(self.dimension(), self.dimension(), entry)
    }

    /// Multiplies the variance along each axis by `factor`, but takes none beyond the prior's,
    /// which is one on the normal scale.
    pub fn widened(&self, factor: f64) -> Self {
        let wider = |variance: &f64| (factor * variance).min(variance.max(1.0));
        let covariance = map_eigenvalues(self.covariance(), |all| all.iter().map(wider).collect());
        Self::new(self.centre.clone(), &covariance).unwrap_or_else(|| self.clone())
    }

    /// Half the log of the matrix's determinant.
    pub fn log_volume(&self) -> f64 {
        self.factor.iter().step_by(self.dimension() + 1).map(|&pivot| libm::log(pivot)).sum()
    }

    /// The squared Mahalanobis distance from the centre.
    #[inline]
    pub fn squared_distance(&self, point: &[f64]) -> f64 {
        let whitened = |(i, row): (usize, &[f64])| -> f64 {
            let terms = row[..=i].iter().zip(point).zip(&self.centre);
            terms.map(|((entry, x), centre)| entry * (x - centre)).sum()
        };
        self.whitener.chunks_exact(self.dimension()).enumerate().map(|r| whitened(r).powi(2)).sum()
    }

    /// A gradient, in units in which this is the identity.
    #[inline]
    pub fn along_axes(&self, gradient: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        for (row, part) in gradient.iter().enumerate() {
            out.iter_mut().zip(self.factor_row(row)).for_each(|(sum, entry)| *sum += part * entry);
        }
    }

    /// Moves a point by `scale` times a step in those units.
    #[inline]
    pub fn add_step(&self, scale: f64, step: &[f64], point: &mut [f64]) {
        point
            .iter_mut()
            .zip(0..)
            .for_each(|(x, row)| *x += scale * dot(self.factor_row(row), step));
    }

    /// Fills `out` with a normal draw of mean zero, and `scale` squared times this covariance.
    #[inline]
    pub fn draw_step(&self, scale: f64, generator: &mut Generator, out: &mut [f64]) {
        out.fill_with(|| scale * generator.sample::<f64, _>(StandardNormal));
        for row in (0..out.len()).rev() {
            out[row] = dot(self.factor_row(row), out);
        }
    }
}

/// The symmetric matrix with the same axes, and the eigenvalues that `change` makes of its own.
fn map_eigenvalues(matrix: DMatrix<f64>, change: impl Fn(&[f64]) -> Vec<f64>) -> DMatrix<f64> {
    let eigen = matrix.symmetric_eigen();
    let values = change(eigen.eigenvalues.map(|value| value.max(0.0)).as_slice());
    // A library's matrix product may fuse its operations on some processors and not on others.
    let axes = &eigen.eigenvectors;
    let entry = |i, j| (0..values.len()).map(|k| axes[(i, k)] * values[k] * axes[(j, k)]).sum();
    DMatrix::from_fn(values.len(), values.len(), entry)
}

/// Quadratic-inverse shrinkage (Ledoit and Wolf 2022), for `ratio` dimensions to each point. It
/// draws near eigenvalues together and leaves a lone one alone, so a narrow ridge stays narrow.
fn shrink_eigenvalues(values: &[f64], ratio: f64) -> Vec<f64> {
    let count = values.len() as f64;
    let width = libm::pow(ratio * ratio / count, 0.35);
    let shrink = |&value: &f64| {
        let value = value.max(f64::EPSILON);
        let (mut pull, mut crowding) = (0.0, 0.0);
        for other in values {
            let gap = 1.0 - other / value;
            let share = (count * (gap * gap + width * width)).recip();
            pull += gap * share;
            crowding += width * share;
        }
        value / ((1.0 - ratio + ratio * pull).powi(2) + (ratio * crowding).powi(2))
    };
    values.iter().map(shrink).collect()
}

/// The sum of products, over the shorter of the two.
#[inline]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn distances_do_not_depend_on_units() {
        let covariance = DMatrix::from_row_slice(2, 2, &[1e-24, 0.5, 0.5, 1e24]);
        let shape = Ellipsoid::new(vec![0.0; 2], &covariance).unwrap();
        assert_relative_eq!(shape.squared_distance(&[1e-12, -1e12]), 4.0, epsilon = 1e-9);
        assert_relative_eq!(shape.log_volume(), 0.75f64.ln() / 2.0, epsilon = 1e-9);
    }

    #[test]
    fn denoising_nears_the_true_shape_and_keeps_a_narrow_ridge() {
        let (dimension, count) = (40, 400);
        let mut truth = DMatrix::identity(dimension, dimension);
        (truth[(0, 1)], truth[(1, 0)]) = (1.0 - 1e-8, 1.0 - 1e-8);
        let source = Ellipsoid::new(vec![0.0; dimension], &truth).unwrap();
        let (mut points, weights) = (vec![0.0; dimension * count], vec![1.0; count]);
        let generator = &mut crate::stream::Stream(1.0).generator();
        points.chunks_mut(dimension).for_each(|point| source.draw_step(1.0, generator, point));
        let fit = Ellipsoid::fit_denoised(Cloud::new(&points, &weights)).unwrap();
        let relative = fit.covariance().cholesky().unwrap().solve(&truth);
        let divergence = (relative.trace() - dimension as f64 - relative.determinant().ln()) / 2.0;
        // That of the plain covariance is about d^2 / 4n, which is 1.
        assert!(divergence < 0.3, "{divergence}");
    }

    #[test]
    fn points_on_a_line_can_be_factored_and_identical_points_cannot() {
        let line: Vec<f64> = (0..50).flat_map(|i| [f64::from(i), 3.0 * f64::from(i)]).collect();
        let shape = Ellipsoid::fit(Cloud::new(&line, &[1.0; 50])).unwrap();
        assert_relative_eq!(shape.covariance()[(0, 1)], 3.0 * 2499.0 / 12.0, max_relative = 1e-6);
        assert!(Ellipsoid::fit(Cloud::new(&[0.1; 100], &[0.3; 50])).is_none());
    }
}
