//! Which summaries are discrete, and which are matched exactly.
//!
//! A probability and a density cannot be compared, so this is settled once for all parameter sets,
//! from the runs of the first batch.

use serde::{Deserialize, Serialize};

use super::density::{log_intensity, neighbourhood, unskew};

/// The share of runs that must hit a value off any lattice for it to count as an atom.
const ATOM: f64 = 0.05;
/// Matching gives no hint of where the data lie, so this share of the sets must have a match.
const MATCHING_SETS: f64 = 0.04;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Support {
    /// The summaries that a run must match. The share that does is an unbiased estimate.
    matched: Vec<usize>,
    /// The distance between each summary's possible values; zero if they are on no lattice.
    spacings: Vec<f64>,
}

impl Support {
    /// `sets` holds the runs of each parameter set, as summaries less the observed ones.
    pub fn survey(sets: &[Vec<f64>], dimension: usize, replicates: usize) -> Self {
        let column =
            |j: usize| sets.iter().flat_map(move |set| set.iter().skip(j).step_by(dimension));
        let spacings: Vec<f64> =
            (0..dimension).map(|j| spacing(column(j).copied().collect())).collect();
        let tally = |matched: &[usize]| Matches::count(sets, dimension, matched);

        let mut order: Vec<usize> = (0..dimension).collect();
        if tally(&order).reach(1.0) {
            return Self { matched: order, spacings };
        }
        let alone: Vec<f64> = (0..dimension).map(|j| tally(&[j]).typical).collect();
        let is_atom = |&j: &usize| spacings[j] == 0.0 && alone[j] >= ATOM * replicates as f64;
        let mut matched = Vec::from_iter(order.extract_if(.., |j| is_atom(j)));
        order.sort_by(|&a, &b| alone[b].total_cmp(&alone[a]));
        for j in order {
            matched.push(j);
            // Enough runs must be left for a fit of the other summaries.
            if !tally(&matched).reach(2.0 * neighbourhood(dimension - matched.len(), replicates)) {
                matched.pop();
            }
        }
        Self { matched, spacings }
    }

    /// The log of the number of one set's runs at the data, per unit of each continuous summary.
    pub fn log_intensity(&self, gaps: &[f64], observed: &[f64]) -> f64 {
        let dimension = self.spacings.len();
        let runs = gaps.chunks_exact(dimension).filter(|run| matches(run, &self.matched));
        let fitted: Vec<usize> = (0..dimension).filter(|j| !self.matched.contains(j)).collect();
        if fitted.is_empty() {
            return libm::log(runs.count() as f64);
        }
        let on_lattice: Vec<bool> = fitted.iter().map(|&j| self.spacings[j] > 0.0).collect();
        let unit = |j: usize| if self.spacings[j] > 0.0 { self.spacings[j] } else { 1.0 };
        let gaps = runs.flat_map(|run| fitted.iter().map(move |&j| run[j] / unit(j)));
        let mut gaps: Vec<f64> = gaps.collect();
        for (column, &j) in fitted.iter().enumerate() {
            // One more than a count is positive.
            let observed = (observed[j] + self.spacings[j]) / unit(j);
            unskew(&mut gaps, fitted.len(), column, observed);
        }
        log_intensity(&gaps, &on_lattice)
    }
}

fn matches(run: &[f64], matched: &[usize]) -> bool {
    matched.iter().all(|&j| run[j] == 0.0)
}

struct Matches {
    /// The number of matching runs that a set has, on average over the posterior that they give.
    typical: f64,
    sets_with_any: f64,
}

impl Matches {
    fn count(sets: &[Vec<f64>], dimension: usize, matched: &[usize]) -> Self {
        let (mut total, mut pairs, mut any) = (0.0, 0.0, 0.0);
        for set in sets {
            let count =
                set.chunks_exact(dimension).filter(|run| matches(run, matched)).count() as f64;
            total += count;
            pairs += count * (count - 1.0);
            any += count.min(1.0);
        }
        Self { typical: pairs / f64::max(total, 1.0), sets_with_any: any / sets.len() as f64 }
    }

    fn reach(&self, needed: f64) -> bool {
        self.typical >= needed && self.sets_with_any >= MATCHING_SETS
    }
}

/// The spacing of a lattice through zero that holds all the gaps, or zero if there is none.
fn spacing(mut gaps: Vec<f64>) -> f64 {
    let count = gaps.len();
    gaps.sort_by(f64::total_cmp);
    // Sums in another order differ by rounding.
    gaps.dedup_by(|a, b| (*a - *b).abs() <= 1e-11 * a.abs());
    let least = gaps.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
    let is_whole = |steps: f64| (steps - steps.round()).abs() <= 1e-6 * steps.abs().min(1e3);
    let holds_all = |step: &f64| step.is_finite() && gaps.iter().all(|gap| is_whole(gap / step));
    // Without ties, the least gap says nothing.
    let mut candidates = [least, 1.0].into_iter().skip(usize::from(gaps.len() == count));
    candidates.find(holds_all).unwrap_or(0.0)
}
