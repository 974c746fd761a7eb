//! The runs that came close to the data.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::draws::Draws;
use super::lazy::{Lazy, Outcome, evaluate_whole};
use crate::infer::{Context, Sample};
use crate::prior::{Scale, Space};
use crate::stream::{Generator, Stream};
use crate::weights::{kish_size, normalise, weighted_mean, weighted_variance};
use crate::{Error, Result};

/// The most runs in one batch, which bounds the memory that misses take.
const BATCH: usize = 1 << 16;

/// Hits in the order of their runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hits {
    /// The points on the normal scale, hit after hit.
    pub normals: Vec<f64>,
    pub distances: Vec<f64>,
    /// The log of the prior's density over that of the proposal that drew the hit, times the number
    /// of runs that the hit stands for.
    pub log_weights: Vec<f64>,
    /// The place of each hit among all the sampler's runs.
    pub places: Vec<f64>,
    pub streams: Vec<Stream>,
}

/// A distribution to draw from, on the normal scale.
pub trait Propose: Sync {
    fn draw(&self, generator: &mut Generator, point: &mut [f64]);

    /// The log of the standard normal density over this one.
    fn log_weight(&self, point: &[f64]) -> f64;
}

/// Where to look for hits.
pub struct Search<'a> {
    pub space: &'a Space,
    pub seed: Stream,
    pub places: Range<usize>,
    pub tolerance: f64,
    /// Hits are ignored once this many are held.
    pub most: usize,
    /// With none, no run is given up.
    pub lazy: Option<&'a mut Lazy>,
}

impl Hits {
    pub fn len(&self) -> usize {
        self.distances.len()
    }

    pub fn is_empty(&self) -> bool {
        self.distances.is_empty()
    }

    pub fn point(&self, hit: usize) -> &[f64] {
        let dimension = self.normals.len() / self.len();
        &self.normals[hit * dimension..][..dimension]
    }

    /// The hits of a sample. Their weights sum to its evidence, and all have the first place.
    pub fn from_sample(sample: Sample, space: &Space) -> Self {
        let log_evidence = sample.log_evidence.unwrap_or(0.0);
        Self {
            normals: space.positions(Scale::NormalScore, &sample.parameters),
            log_weights: sample.weights.iter().map(|&w| libm::log(w) + log_evidence).collect(),
            places: vec![0.0; sample.weights.len()],
            distances: sample.values,
            streams: sample.streams,
        }
    }

    /// Adds the hits among new runs. It is an error if the sampler's first runs all fail.
    pub fn search(
        &mut self,
        search: Search<'_>,
        proposal: &impl Propose,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let Search { space, seed, places, tolerance, most, mut lazy } = search;
        let mut any_ran = places.start > 0;
        for start in places.clone().step_by(BATCH) {
            let batch = start..places.end.min(start + BATCH);
            let propose = |generator: &mut _, point: &mut _| proposal.draw(generator, point);
            let runs = Draws::draw(space, seed, batch, context.workers, propose)?;
            let outcomes = match lazy.as_mut().filter(|_| context.abilities().stages > 1) {
                Some(lazy) => lazy.evaluate(&runs, tolerance, context)?,
                None => evaluate_whole(&runs, tolerance, context)?,
            };
            any_ran |= outcomes.iter().any(|outcome| !outcome.distance.is_nan());
            let is_hit =
                |(_, it): &(usize, Outcome)| it.distance <= tolerance && it.distance.is_finite();
            let (held, mut worths) = (self.len(), Vec::new());
            for (run, hit) in outcomes.into_iter().enumerate().filter(is_hit).take(most - held) {
                self.normals.extend(&runs.normals[run * space.dimension()..][..space.dimension()]);
                self.distances.push(hit.distance);
                self.places.push((start + run) as f64);
                self.streams.push(runs.streams[run]);
                worths.push(hit.worth);
            }
            let weigh =
                |new: usize| proposal.log_weight(self.point(held + new)) + libm::log(worths[new]);
            let log_weights = context.workers.map(worths.len(), 16, weigh)?;
            self.log_weights.extend(log_weights);
        }
        if any_ran { Ok(()) } else { Err(context.all_failed()) }
    }

    pub fn select(&self, hits: impl Iterator<Item = usize> + Clone) -> Self {
        let pick = |column: &[f64]| hits.clone().map(|hit| column[hit]).collect();
        Self {
            normals: hits.clone().flat_map(|hit| self.point(hit)).copied().collect(),
            distances: pick(&self.distances),
            log_weights: pick(&self.log_weights),
            places: pick(&self.places),
            streams: hits.clone().map(|hit| self.streams[hit]).collect(),
        }
    }

    pub fn within(&self, tolerance: f64) -> Self {
        self.select((0..self.len()).filter(|&hit| self.distances[hit] <= tolerance))
    }

    /// At most `most` hits, evenly spaced through the rounds.
    pub fn thinned(&self, most: usize) -> Self {
        let count = self.len().min(most);
        self.select((0..count).map(|hit| hit * self.len() / count))
    }

    pub fn farthest(&self) -> f64 {
        self.distances.iter().copied().fold(f64::NEG_INFINITY, f64::max)
    }

    pub fn nearest(&self) -> f64 {
        self.distances.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The hits as a sample, from log weights whose sum estimates the evidence.
    pub fn to_level(&self, tolerance: f64, log_weights: &[f64], space: &Space) -> Sample {
        let mut weights = log_weights.to_vec();
        let log_evidence = normalise(&mut weights);
        let parameters = space.parameters(&self.normals);
        Sample {
            level: tolerance,
            independent_sizes: independent_sizes(&parameters, &weights),
            effective_size: kish_size(&weights),
            log_evidence: Some(log_evidence),
            values: self.distances.clone(),
            streams: self.streams.clone(),
            parameters,
            weights,
            ..Sample::default()
        }
    }
}

/// Each parameter's variance over the jackknife variance of its weighted mean. Hits are drawn
/// independently given the proposal, so there is no ancestry to allow for.
fn independent_sizes(parameters: &[f64], weights: &[f64]) -> Vec<f64> {
    let dimension = parameters.len() / weights.len();
    let size = |column: usize| {
        let values = || parameters[column..].iter().step_by(dimension).copied();
        let mean = weighted_mean(values(), weights);
        let shifts = values().zip(weights).map(|(x, w)| w * (x - mean) / (1.0 - w));
        let size = weighted_variance(values(), weights) / shifts.map(|s| s * s).sum::<f64>();
        if size.is_finite() { size.max(1.0) } else { kish_size(weights) }
    };
    (0..dimension).map(size).collect()
}

/// The error of a sampler whose budget ended before it had any sample.
pub fn never_hit(runs: usize, hits: usize, tolerance: f64) -> Error {
    Error::Sampler(if tolerance.is_finite() {
        format!(
            "Only {hits} of {runs} runs came within the first tolerance, {tolerance}, before the \
             budget was spent. Start from a larger tolerance, or raise `max_runs`."
        )
    } else if hits == runs {
        format!("The budget of {runs} runs is too small for a first sample. Raise `max_runs`.")
    } else {
        format!(
            "Only {hits} of {runs} runs had a finite distance from the data before the budget was \
             spent. Check the model, the priors and the distance, or raise `max_runs`."
        )
    })
}
