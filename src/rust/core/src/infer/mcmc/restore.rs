//! Chains that go on from their last states and their draws.

use serde::{Deserialize, Serialize};

use super::likelihood::Estimate;
use super::proposal::ChainProposal;
use super::{Chain, Mcmc, Point, TUNING};
use crate::Result;
use crate::error::ensure_intact;
use crate::infer::Sample;
use crate::stream::Stream;

/// The latest iterations that are enough to fit a proposal to.
const ENOUGH_ITERATIONS: usize = 2000;

/// Chain after chain.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastStates {
    /// Those done, the warm-up included.
    iterations: usize,
    parameters: Vec<f64>,
    log_likelihoods: Vec<f64>,
    values: Vec<f64>,
    streams: Vec<Stream>,
}

impl Mcmc {
    pub(super) fn last_states(&self) -> LastStates {
        let chains = || self.state.states.iter();
        LastStates {
            iterations: self.state.done,
            parameters: chains().flat_map(|it| &it.point.parameters).copied().collect(),
            log_likelihoods: chains().map(|it| it.estimate.log).collect(),
            values: chains().map(|it| it.estimate.value).collect(),
            streams: chains().map(|it| it.estimate.stream).collect(),
        }
    }

    /// The sample is the pilot's until the warm-up ends, and the chains' own after it.
    pub(super) fn restore_chains(
        &mut self,
        last: LastStates,
        sample: Option<Sample>,
    ) -> Result<()> {
        let (dimension, kept) =
            (self.space.dimension(), last.iterations.saturating_sub(self.warmup));
        self.state.proposal = ChainProposal::first_guess(dimension, self.likelihood.spread());
        if kept > 0 {
            let sample = sample.unwrap_or_default();
            ensure_intact(sample.values.len() == kept * self.chains, "it lacks draws")?;
            for iteration in 0..kept {
                let chains =
                    (0..self.chains).map(|chain| self.chain_at(&sample, chain * kept + iteration));
                let chains: Vec<Chain> = chains.collect();
                self.state.trace.push(&chains);
                if kept - iteration <= ENOUGH_ITERATIONS {
                    self.state.proposal.observe(&chains);
                }
            }
            self.state.proposal.settle(self.chains, self.seed.child(0, TUNING));
        } else if let Some(sample) = sample.filter(|it| it.level == self.likelihood.level()) {
            self.start_from(&sample);
        }
        let LastStates { iterations, parameters, log_likelihoods, values, streams } = last;
        let chain = |(i, point)| Chain {
            point: Point::at(point, &self.space),
            estimate: Estimate { log: log_likelihoods[i], value: values[i], stream: streams[i] },
        };
        self.state.states = parameters.chunks_exact(dimension).enumerate().map(chain).collect();
        self.state.done = iterations;
        Ok(())
    }
}
