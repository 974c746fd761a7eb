//! Who descends from whom, and the Monte Carlo error that follows from it.
//!
//! Relatives share their errors, and families are close to independent of each other, so the spread
//! between families estimates the variance of a mean. Recent ancestors miss old errors, and distant
//! ones leave few families, so the estimate is the largest that a depth of ancestry supports.

use serde::{Deserialize, Serialize};

use crate::infer::Sample;
use crate::weights::{weighted_mean, weighted_variance};

/// Resampling keeps particles in order, so a family is a run of neighbours.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Genealogy {
    /// The step at which each particle's line parted from that of the particle before it.
    partings: Vec<usize>,
}

impl Genealogy {
    pub fn unrelated(count: usize) -> Self {
        Self { partings: vec![0; count] }
    }

    pub fn descendants(&self, ancestors: &[usize], step: usize) -> Self {
        let parting = |pair: &[usize]| {
            self.partings[pair[0] + 1..pair[1] + 1].iter().copied().min().unwrap_or(step)
        };
        Self { partings: [0].into_iter().chain(ancestors.windows(2).map(parting)).collect() }
    }

    /// For each parameter, the number of independent draws whose mean would be as accurate.
    /// `states` holds the whole population one or more times over.
    pub fn independent_sizes(&self, states: &Sample, step: usize) -> Vec<f64> {
        let count = self.partings.len();
        let dimension = states.parameters.len() / states.weights.len();
        let lags = std::iter::successors(Some(0), |&lag| {
            (lag < step).then_some((2 * lag).clamp(1, step.max(1)))
        });
        let depths: Vec<_> = lags.map(|lag| self.family_ends(step - lag)).collect();
        let masses = running_totals(count, states.weights.iter().copied());

        let size = |j: usize| {
            let column = states.parameters[j..].iter().step_by(dimension).copied();
            let mean = weighted_mean(column.clone(), &states.weights);
            let variance = weighted_variance(column.clone(), &states.weights);
            let errors = column.zip(&states.weights).map(|(x, weight)| weight * (x - mean));
            let errors = running_totals(count, errors);
            let estimates = depths.iter().filter_map(|ends| {
                let families = 1.0 / sum_of_squares(&masses, ends);
                let estimate = sum_of_squares(&errors, ends) * families / (families - 1.0);
                // Less its standard error, so that noise among few families does not win.
                let supported = estimate / (1.0 + (2.0 / (families - 1.0)).sqrt());
                (families >= 2.0).then_some((supported, estimate))
            });
            let error =
                estimates.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(variance, |best| best.1);
            if error > 0.0 {
                (variance / error).clamp(1.0, states.weights.len() as f64)
            } else {
                1.0
            }
        };
        (0..dimension).map(size).collect()
    }

    /// The boundaries, first and last included, between lines that were apart after `step`.
    fn family_ends(&self, step: usize) -> Vec<usize> {
        let count = self.partings.len();
        (0..count).filter(|&i| self.partings[i] <= step).chain([count]).collect()
    }
}

/// Entry i is the total over all states of the particles before i.
fn running_totals(count: usize, terms: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut totals = vec![0.0; count + 1];
    terms.zip((1..=count).cycle()).for_each(|(term, slot)| totals[slot] += term);
    (1..=count).for_each(|slot| totals[slot] += totals[slot - 1]);
    totals
}

fn sum_of_squares(totals: &[f64], ends: &[usize]) -> f64 {
    ends.windows(2).map(|family| (totals[family[1]] - totals[family[0]]).powi(2)).sum()
}
