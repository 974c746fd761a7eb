//! Proposals, and how they adapt. Each draw comes with the log of its prior and proposal ratio.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Chain, Point};
use crate::infer::covariance::{Cloud, Ellipsoid, dot};
use crate::infer::mixture::{Mixture, Tails};
use crate::prior::Space;
use crate::stream::{Generator, Stream};
use crate::weights::kish_size;

/// Heavy, since a chain stays long wherever the target outweighs an independent proposal.
const TAILS: Tails = Tails::Student(5.0);
const MOST_COMPONENTS: usize = 8;
/// The share of proposals that come from the mixture, and of those, the share near the chain.
/// A near one takes the shape of the component around it, and so can follow a curved ridge.
const MIXTURE_SHARE: f64 = 0.8;
const NEAR_SHARE: f64 = 0.4;
const NEAR_SIZES: std::ops::Range<f64> = 0.15..0.7;
/// The weight of one broad component, against one for all the fitted ones.
const BROAD_WEIGHT: f64 = 0.3;
const BROAD_SPREAD: f64 = 3.0;
/// Steps are a random multiple of the best length for a Gaussian target. Tuning their length to an
/// acceptance rate would fail, since a noisy likelihood may reject most steps of any length.
const LONGEST_STEP: f64 = 1.5;
const SHORTEST_STEP: f64 = 0.4;
const SHORTEST_STEP_OF_A_GUESS: f64 = 0.02;
const GUESSED_SD: f64 = 0.3;

/// A random walk, and also draws from a fitted mixture once the target's shape is known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChainProposal {
    shape: Option<Ellipsoid>,
    mixture: Option<Mixture>,
    /// The variance of the mixture over that of the target.
    spread: f64,
    /// The pilot's points, with weights that sum to their worth in independent draws.
    pilot: Vec<f64>,
    pilot_weights: Vec<f64>,
    /// The points of the warm-up, iteration after iteration.
    history: Vec<f64>,
}

impl ChainProposal {
    pub fn first_guess(dimension: usize, spread: f64) -> Self {
        let covariance = DMatrix::identity(dimension, dimension) * GUESSED_SD.powi(2);
        Self { shape: Ellipsoid::new(vec![0.0; dimension], &covariance), spread, ..Self::default() }
    }

    pub fn from_sample(states: &[Chain], weights: &[f64], spread: f64, stream: Stream) -> Self {
        // Kish's size flatters a sample that was resampled.
        let worth = kish_size(weights) / 2.0;
        let mut proposal = Self {
            pilot: states.iter().flat_map(|state| &state.point.normals).copied().collect(),
            pilot_weights: weights.iter().map(|weight| weight * worth).collect(),
            ..Self::first_guess(states[0].point.normals.len(), spread)
        };
        proposal.fit(&proposal.pilot.clone(), weights, true, stream);
        proposal
    }

    fn shape(&self) -> &Ellipsoid {
        self.shape.as_ref().expect("chains start with a proposal")
    }

    pub fn draw(&self, from: &Point, space: &Space, generator: &mut Generator) -> (Point, f64) {
        let from = &from.normals;
        let mut normals = vec![0.0; from.len()];
        let mut log_ratio = 0.0;
        match &self.mixture {
            Some(mixture) if generator.random_bool(MIXTURE_SHARE) => {
                let density = mixture.log_density(from);
                if generator.random_bool(NEAR_SHARE) {
                    let size = generator.random_range(NEAR_SIZES);
                    mixture.draw_near((from, density), size, generator, &mut normals);
                } else {
                    mixture.draw(generator, &mut normals);
                }
                log_ratio = density - mixture.log_density(&normals);
            }
            known => {
                let least = if known.is_some() { SHORTEST_STEP } else { SHORTEST_STEP_OF_A_GUESS };
                let multiple = least * libm::pow(LONGEST_STEP / least, generator.random());
                let scale = multiple * 2.38 / (from.len() as f64).sqrt();
                self.shape().draw_step(scale, generator, &mut normals);
                normals.iter_mut().zip(from).for_each(|(z, from)| *z += from);
            }
        }
        log_ratio += (dot(from, from) - dot(&normals, &normals)) / 2.0;
        let parameters = space.parameters(&normals);
        (Point { parameters, normals }, log_ratio)
    }

    pub fn observe(&mut self, states: &[Chain]) {
        self.history.extend(states.iter().flat_map(|state| &state.point.normals));
    }

    /// Fits the proposal to what is known so far. A guess that gave no move is narrowed, if allowed.
    pub fn refit(&mut self, chains: usize, may_narrow: bool, stream: Stream) {
        let (points, weights, moves) = self.evidence(chains);
        let informed = !self.pilot.is_empty();
        if informed || moves > 2 * self.shape().dimension() {
            self.fit(&points, &weights, informed, stream);
        } else if may_narrow && moves == 0 {
            let shape = self.shape();
            let narrower = Ellipsoid::new(shape.centre.clone(), &(shape.covariance() / 100.0));
            self.shape = narrower.or(self.shape.take());
        }
    }

    /// The last fit, at the end of the warm-up.
    pub fn settle(&mut self, chains: usize, stream: Stream) {
        let (points, weights, moves) = self.evidence(chains);
        if !self.pilot.is_empty() || moves > 2 * self.shape().dimension() {
            self.fit(&points, &weights, true, stream);
        }
        (self.pilot, self.pilot_weights, self.history) = Default::default();
    }

    /// The pilot's points and the later half of the warm-up, their weights, and the moves in it.
    fn evidence(&self, chains: usize) -> (Vec<f64>, Vec<f64>, usize) {
        let dimension = self.shape().dimension();
        let iterations = self.history.len() / (chains * dimension);
        let recent = &self.history[iterations / 2 * chains * dimension..];
        let point = |row: usize| &recent[row * dimension..][..dimension];
        // A stay is one point, weighted by its length.
        let mut stays = vec![1.0; recent.len() / dimension];
        for row in (chains..stays.len()).filter(|&row| point(row) == point(row - chains)) {
            stays[row] += std::mem::take(&mut stays[row - chains]);
        }
        let moves = stays.iter().filter(|&&stay| stay > 0.0).count() - chains;
        let worth = (moves + 1) as f64 / (dimension + 1) as f64 / stays.len() as f64;
        let weights = self.pilot_weights.iter().copied().chain(stays.iter().map(|n| n * worth));
        ([&self.pilot, recent].concat(), weights.collect(), moves)
    }

    fn fit(&mut self, points: &[f64], weights: &[f64], detailed: bool, stream: Stream) {
        let cloud = Cloud::new(points, weights);
        let Some(whole) = Ellipsoid::fit_denoised(cloud) else { return };
        if detailed {
            // One broad component covers what the others miss.
            let detail = Mixture::fit(cloud, TAILS, MOST_COMPONENTS, stream);
            let parts = detail.iter().flat_map(Mixture::components);
            let parts = parts.map(|part| (part.share, part.shape.widened(self.spread)));
            let broad = (BROAD_WEIGHT, whole.widened(BROAD_SPREAD * self.spread));
            self.mixture = Some(Mixture::new(TAILS, parts.chain([broad]).collect()));
        }
        self.shape = Some(whole);
    }
}

/// A Gaussian random walk on the user's scale.
pub fn walk(from: &Point, sds: &[f64], space: &Space, generator: &mut Generator) -> (Point, f64) {
    let step = |(x, sd): (&f64, &f64)| x + sd * generator.sample::<f64, _>(StandardNormal);
    let parameters: Vec<f64> = from.parameters.iter().zip(sds).map(step).collect();
    let log_ratio = space.log_density(&parameters) - space.log_density(&from.parameters);
    (Point { parameters, normals: Vec::new() }, log_ratio)
}
