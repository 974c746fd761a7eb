//! One search by the matrix adaptation evolution strategy: CMA-ES in the form that updates a
//! square root of the covariance directly, and so needs no factoring.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::stream::Stream;

/// How many generations running must show a small spread of losses.
const PATIENCE: usize = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Search {
    pub best: Vec<f64>,
    pub least: f64,
    /// Half of a generation. More make the search wider, and steadier under noise.
    pub parents: f64,
    stream: Stream,
    origin: Vec<f64>,
    first_steps: Vec<f64>,
    mean: Vec<f64>,
    /// A multiple of the first steps.
    pub step: f64,
    /// The matrix that turns standard normal draws into directions, column after column.
    shape: Vec<f64>,
    /// A fading sum of the draws that were selected, whose length steers the step.
    path: Vec<f64>,
    generation: usize,
    last_gain: usize,
    recent_spreads: Vec<f64>,
}

/// A column for each candidate.
pub struct Generation {
    draws: DMatrix<f64>,
    directions: DMatrix<f64>,
    pub candidates: DMatrix<f64>,
}

/// The strategy's usual settings for a number of dimensions.
struct Rates {
    /// Of the better half of a generation, by rank.
    weights: Vec<f64>,
    effective_parents: f64,
    path: f64,
    rank_one: f64,
    rank_many: f64,
}

impl Rates {
    fn new(dimension: f64, parents: f64) -> Self {
        let raw = (1..=parents as usize).map(|rank| libm::log((parents + 0.5) / rank as f64));
        let total: f64 = raw.clone().sum();
        let weights: Vec<f64> = raw.map(|weight| weight / total).collect();
        let size = crate::weights::kish_size(&weights);
        let rank_one = 2.0 / ((dimension + 1.3).powi(2) + size);
        let rank_many = 2.0 * (size - 2.0 + 1.0 / size) / ((dimension + 2.0).powi(2) + size);
        let path = (size + 2.0) / (size + dimension + 5.0);
        Self { weights, effective_parents: size, path, rank_one, rank_many }
    }
}

impl Search {
    pub fn new(start: Vec<f64>, loss: f64, steps: Vec<f64>, stream: Stream) -> Self {
        Self {
            parents: (2.0 + 1.5 * libm::log(start.len() as f64)).ceil().max(4.0),
            origin: start.clone(),
            mean: start.clone(),
            path: vec![0.0; start.len()],
            best: start,
            least: loss,
            stream,
            step: 1.0,
            shape: DMatrix::from_diagonal(&DVector::from_column_slice(&steps)).data.into(),
            first_steps: steps,
            generation: 0,
            last_gain: 0,
            recent_spreads: vec![f64::INFINITY; PATIENCE],
        }
    }

    fn shape(&self) -> DMatrixView<'_, f64> {
        DMatrixView::from_slice(&self.shape, self.mean.len(), self.mean.len())
    }

    pub fn ask(&self) -> Generation {
        let dimension = self.mean.len();
        let count = 2 * self.parents as usize;
        let mut generator = self.stream.child(1, self.generation as u64).generator();
        let draws = DMatrix::from_fn(dimension, count, |_, _| generator.sample(StandardNormal));
        let mut directions = draws.clone();
        // A library's matrix product may fuse its operations on some processors and not on others.
        for (mut direction, draw) in directions.column_iter_mut().zip(draws.column_iter()) {
            direction.gemv(1.0, &self.shape(), &draw, 0.0);
        }
        let candidates = directions.map_with_location(|j, _, x| self.mean[j] + self.step * x);
        Generation { draws, directions, candidates }
    }

    pub fn tell(&mut self, generation: &Generation, losses: &[f64]) {
        let mut ranked: Vec<usize> = (0..losses.len()).collect();
        ranked.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        let lowest = losses[ranked[0]];
        self.generation += 1;
        if lowest < self.least {
            (self.least, self.last_gain) = (lowest, self.generation);
            self.best.copy_from_slice(generation.candidates.column(ranked[0]).as_slice());
        }
        let spread = losses[ranked[losses.len() - 1]] - lowest;
        self.recent_spreads[self.generation % PATIENCE] = spread;
        // With every run failed, or on a plateau above the best point, there is no order to read.
        if lowest.is_infinite()
            || (spread <= 1e-8 * lowest.abs() && lowest - self.least > 1e3 * spread)
        {
            self.recent_spreads.fill(f64::INFINITY);
            self.mean.copy_from_slice(&self.best);
            self.step /= 2.0;
        } else {
            self.adapt(generation, &ranked);
        }
    }

    fn adapt(&mut self, Generation { draws, directions, .. }: &Generation, ranked: &[usize]) {
        let dimension = self.mean.len();
        let rates = Rates::new(dimension as f64, self.parents);
        let mut path = DVector::from_column_slice(&self.path) * (1.0 - rates.path);
        let gain = (rates.effective_parents * rates.path * (2.0 - rates.path)).sqrt();
        for (&i, weight) in ranked.iter().zip(&rates.weights) {
            let moves = self.mean.iter_mut().zip(directions.column(i));
            moves.for_each(|(mean, direction)| *mean += self.step * weight * direction);
            path.axpy(gain * weight, &draws.column(i), 1.0);
        }
        let along_path = self.shape() * &path;
        let mut shape = DMatrixViewMut::from_slice(&mut self.shape, dimension, dimension);
        let kept = 1.0 - (rates.rank_one + rates.rank_many) / 2.0;
        shape.ger(rates.rank_one / 2.0, &along_path, &path, kept);
        for (&i, weight) in ranked.iter().zip(&rates.weights) {
            shape.ger(rates.rank_many / 2.0 * weight, &directions.column(i), &draws.column(i), 1.0);
        }
        let length = path.norm_squared() / dimension as f64;
        self.path = path.data.into();
        self.step *= libm::exp((rates.path / 2.0 * (length - 1.0)).min(1.0));
        // Along a direction that the loss ignores, nothing else keeps the step from exploding.
        for (j, row) in shape.row_iter().enumerate() {
            let reach = 50.0 * self.first_steps[j] + (self.mean[j] - self.origin[j]).abs() / 4.0;
            self.step = self.step.min(reach / row.norm());
        }
    }

    /// `spread` is the relative spread of a generation's losses that counts as none.
    pub fn has_ended(&self, spread: f64) -> bool {
        let dimension = self.mean.len();
        let is_level = self.recent_spreads.iter().all(|&s| s <= spread * self.least.abs());
        let is_pinned = |j: usize| {
            let resolution = 1e-14 * (self.mean[j].abs() + 1e-3 * self.first_steps[j]);
            self.step * self.shape().row(j).norm() <= resolution
        };
        is_level
            || (0..dimension).all(is_pinned)
            || self.generation - self.last_gain > 100 + 10 * dimension
            || self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        let dimension = self.mean.len();
        self.generation >= 1000 + 200 * dimension + 10 * dimension * dimension
    }
}
