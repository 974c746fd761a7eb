//! Pooling the hits of many rounds, each drawn from its own proposal.
//!
//! A hit is weighed against the proposal that drew it, which was fixed before it existed, so each
//! round is a plain importance sample. Weighing it against all the proposals would be biased: the
//! later ones were fitted to it, are too dense around it, and so thin the tails. The rounds are
//! then averaged by their precision, judged on the pooled hits rather than on a round's own luck.

use serde::{Deserialize, Serialize};

use super::hits::{Hits, Propose};
use super::normalised;
use super::proposal::Proposal;
use crate::Result;
use crate::weights::log_sum_exp;
use crate::workers::Workers;

/// Enough hits to fit and to judge a proposal.
pub const JUDGES: usize = 2000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    pub proposal: Proposal,
    /// The place after the round's last run.
    pub end: usize,
    pub runs: usize,
    /// The log of the posterior mean of prior over proposal. A run is worth the evidence over this
    /// many effective draws.
    pub log_cost: f64,
}

/// Sets each round's cost for the posterior that `hits` sample.
pub fn judge(rounds: &mut [Round], hits: &Hits, workers: &Workers) -> Result<()> {
    if hits.is_empty() {
        return Ok(());
    }
    let judges = hits.thinned(JUDGES);
    let ratios = workers.map(judges.len(), 32, |hit| {
        let ratios = rounds.iter().map(|round| round.proposal.log_weight(judges.point(hit)));
        ratios.collect::<Vec<f64>>()
    })?;
    // These weights need no costs, and their slight bias only moves the rounds' shares.
    let log_runs: Vec<f64> = rounds.iter().map(|round| libm::log(round.runs as f64)).collect();
    let against_all = |ratios: &Vec<f64>| {
        -log_sum_exp(log_runs.iter().zip(ratios).map(|(runs, ratio)| runs - ratio))
    };
    let log_weights: Vec<f64> = ratios.iter().map(against_all).collect();
    let total = log_sum_exp(log_weights.iter().copied());
    for (index, round) in rounds.iter_mut().enumerate() {
        let terms = ratios.iter().zip(&log_weights).map(|(ratios, weight)| ratios[index] + weight);
        round.log_cost = log_sum_exp(terms) - total;
    }
    Ok(())
}

/// The hits' log weights in the pool. Their sum estimates the evidence.
pub fn pooled_log_weights(rounds: &[Round], hits: &Hits) -> Vec<f64> {
    let precision = |round: &Round| libm::log(round.runs as f64) - round.log_cost;
    let total = log_sum_exp(rounds.iter().map(precision));
    let round_of = |place: f64| &rounds[rounds.partition_point(|round| round.end as f64 <= place)];
    let pairs = hits.log_weights.iter().zip(&hits.places);
    pairs.map(|(weight, &place)| weight - round_of(place).log_cost - total).collect()
}

/// The effective draws that one run from `proposal` would add to the pool.
pub fn yield_per_run(proposal: &Proposal, rounds: &[Round], hits: &Hits) -> f64 {
    let log_evidence = log_sum_exp(pooled_log_weights(rounds, hits));
    let judges = hits.thinned(JUDGES);
    let weights = normalised(&pooled_log_weights(rounds, &judges));
    let cost = |hit| libm::exp(proposal.log_weight(judges.point(hit)) - log_evidence);
    1.0 / weights.iter().enumerate().map(|(hit, weight)| weight * cost(hit)).sum::<f64>()
}

/// The lowest distance at which the hits have an effective size of `size`, with ties kept together.
pub fn lowest_tolerance(rounds: &[Round], hits: &Hits, size: f64) -> Option<f64> {
    let weights = normalised(&pooled_log_weights(rounds, hits));
    let mut pairs: Vec<(f64, f64)> = hits.distances.iter().copied().zip(weights).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut sum, mut squares) = (0.0, 0.0);
    let enough = pairs.chunk_by(|a, b| a.0 == b.0).find(|ties| {
        for (_, weight) in *ties {
            sum += weight;
            squares += weight * weight;
        }
        squares > 0.0 && sum * sum >= size * squares
    });
    enough.map(|ties| ties[0].0)
}
