//! The proposal of population Monte Carlo: a parent, drawn by weight, plus a normal step.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DMatrixView};
use rand::RngExt;

use super::hits::{Hits, Propose};
use super::normalised;
use crate::infer::covariance::{Cloud, Ellipsoid, dot};
use crate::lanes::math::{exp_moderate, splat};
use crate::lanes::{CHUNK, Floats, dispatch};
use crate::stream::Generator;

pub struct Kernel<'a> {
    parents: &'a Hits,
    cumulative_weights: Vec<f64>,
    step: Ellipsoid,
    factor: DMatrix<f64>,
    /// For each chunk of parents, their weights and then each coordinate, on the scale where a step
    /// is standard normal. Every child meets every parent, so a pair must be cheap.
    chunks: Vec<[f64; CHUNK]>,
    level: Level,
}

impl<'a> Kernel<'a> {
    /// Steps have the parents' covariance, which makes the proposal twice as wide in variance.
    pub fn around(parents: &'a Hits, level: Level) -> Self {
        let weights = normalised(&parents.log_weights);
        let cloud = Cloud::new(&parents.normals, &weights);
        let size = cloud.dimension();
        let factored = |step: Ellipsoid| Some((step.covariance().cholesky()?.unpack(), step));
        let standard = || (DMatrix::identity(size, size), Ellipsoid::standard(size));
        let (factor, step) = Ellipsoid::fit(cloud).and_then(factored).unwrap_or_else(standard);
        let whitened = whiten(&factor, &parents.normals);
        let mut chunks = vec![[0.0; CHUNK]; parents.len().div_ceil(CHUNK) * (size + 1)];
        for (parent, (point, weight)) in whitened.column_iter().zip(&weights).enumerate() {
            let rows = chunks[parent / CHUNK * (size + 1)..].iter_mut();
            rows.zip([weight].into_iter().chain(&point))
                .for_each(|(row, &x)| row[parent % CHUNK] = x);
        }
        let running = |sum: &mut f64, weight: &f64| {
            *sum += weight;
            Some(*sum)
        };
        let cumulative_weights = weights.iter().scan(0.0, running).collect();
        Self { parents, cumulative_weights, step, factor, chunks, level }
    }

    /// The parents' weighted kernels at a whitened point, added up.
    #[inline(always)]
    fn sum_at<S: Simd>(&self, simd: S, child: &[f64]) -> f64 {
        let mut sums = splat(simd, 0.0);
        for rows in self.chunks.chunks_exact(child.len() + 1) {
            let mut squared = splat(simd, 0.0);
            for (row, &at) in rows[1..].iter().zip(child) {
                let gap = Floats::from_slice(simd, row) - at;
                squared += gap * gap;
            }
            // The floor changes no sum, and keeps clear of the slow subnormal numbers.
            let exponent = (squared * -0.5).max(splat(simd, -500.0));
            sums += Floats::from_slice(simd, &rows[0]) * exp_moderate(exponent);
        }
        sums.to_array().iter().sum()
    }
}

fn whiten(factor: &DMatrix<f64>, points: &[f64]) -> DMatrix<f64> {
    let points = DMatrixView::from_slice(points, factor.nrows(), points.len() / factor.nrows());
    factor.solve_lower_triangular_unchecked(&points)
}

impl Propose for Kernel<'_> {
    fn draw(&self, generator: &mut Generator, point: &mut [f64]) {
        let place: f64 = generator.random();
        let parent = self.cumulative_weights.partition_point(|&sum| sum <= place);
        let parent = self.parents.point(parent.min(self.parents.len() - 1));
        self.step.draw_step(1.0, generator, point);
        point.iter_mut().zip(parent).for_each(|(step, parent)| *step += parent);
    }

    fn log_weight(&self, point: &[f64]) -> f64 {
        let child = whiten(&self.factor, point);
        let sum = dispatch!(self.level, simd => self.sum_at(simd, child.as_slice()));
        self.step.log_volume() - dot(point, point) / 2.0 - libm::log(sum)
    }
}
