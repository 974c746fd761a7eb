//! Adaptive Metropolis chains, whose proposals are evaluated together as one batch.
//!
//! A chain keeps its estimate of the likelihood until a move replaces it, so any unbiased estimate
//! leaves the target exact. Proposals adapt during the warm-up only.

mod kept;
mod likelihood;
mod proposal;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::kept::KeptStates;
use self::likelihood::{Estimate, Likelihood};
use self::proposal::ChainProposal;
use super::covariance::dot;
use super::{Context, Sample, Sampler, Step};
use crate::error::ensure_intact;
use crate::prior::Prior;
use crate::stream::Stream;
use crate::weights::systematic_resample;
use crate::{Error, Result};

/// The steps that a run is cut into, for progress and checkpoints.
const STEPS: usize = 40;
/// The times that proposals are refitted, if the warm-up is long enough.
const REFITS: usize = 20;
const SHORTEST_STRETCH: usize = 25;
/// A tolerance may be out of reach, so the search for a start must end.
const MOST_PILOT_RUNS: u64 = 1_000_000;
/// A log density this much above what one mode allows shows another.
const MISSED_MODE: f64 = 5.0;

/// The uses of the seed at one iteration.
const MOVES: u64 = 0;
const TUNING: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mcmc<P> {
    priors: Vec<Prior>,
    seed: Stream,
    likelihood: Likelihood,
    chains: usize,
    warmup: usize,
    /// The iterations kept of each chain.
    iterations: usize,
    /// A small sampler of the same target, run first for the first proposal.
    pilot: Option<P>,
    /// The parameters that each chain starts from. With none, the pilot supplies them.
    start: Vec<f64>,
    /// The sds of a fixed random walk on the user's scale. With none, proposals adapt.
    proposal_sd: Vec<f64>,
    #[serde(default)]
    proposal: ChainProposal,
    #[serde(default)]
    states: Vec<State>,
    #[serde(default)]
    done: usize,
    /// The iterations after the warm-up in which no chain had any likelihood. None is kept.
    #[serde(default)]
    waited: usize,
    #[serde(default)]
    trace: KeptStates,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct State {
    point: Point,
    estimate: Estimate,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Point {
    parameters: Vec<f64>,
    /// qnorm(prior cdf) of each parameter, on which scale the prior is a standard normal.
    normals: Vec<f64>,
}

impl Point {
    fn at(parameters: &[f64], priors: &[Prior]) -> Self {
        // A parameter on its bound is infinitely far out, where no step could move it.
        let normal = |(&x, prior): (&f64, &Prior)| match prior.to_normal(x) {
            z if z.is_infinite() => 4.0 * z.signum(),
            z => z,
        };
        let normals = parameters.iter().zip(priors).map(normal).collect();
        Self { parameters: parameters.to_vec(), normals }
    }
}

impl<P: Sampler> Sampler for Mcmc<P> {
    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        if let Some(pilot) = self.pilot.take() {
            return self.step_pilot(pilot, context);
        }
        if self.states.is_empty() {
            self.start_as_given(None, context)?;
        }
        ensure_intact(self.states.len() == self.chains, "it lacks a chain")?;
        let total = self.warmup + self.iterations;
        for _ in 0..total.div_ceil(STEPS).max(SHORTEST_STRETCH).min(total - self.done) {
            self.iterate(context)?;
            if self.done >= self.warmup && self.states.iter().all(|it| it.estimate.is_zero()) {
                self.waited += 1;
            } else {
                self.done += 1;
                self.record();
            }
        }
        if self.waited >= self.iterations && self.done == self.warmup {
            return Err(self.likelihood.never_positive(context));
        }
        let finished = self.done == total;
        let level = self.trace.to_level(self.likelihood.level(), self.chains);
        Ok(Step { level, finished, progress: self.done as f64 / total as f64, ..Step::default() })
    }
}

impl<P: Sampler> Mcmc<P> {
    fn step_pilot(&mut self, mut pilot: P, context: &mut Context<'_>) -> Result<Step> {
        let (budget, is_needed) = (context.max_runs, self.start.is_empty());
        if let Likelihood::Hits { replicates, .. } = self.likelihood {
            // A mere proposal is worth no more runs than the chains themselves.
            let own = (self.warmup + self.iterations) as u64 * (self.chains * replicates) as u64;
            let most = if is_needed { MOST_PILOT_RUNS } else { own.min(MOST_PILOT_RUNS) };
            context.max_runs = budget.min(most);
        }
        let step = pilot.step(context);
        let is_own_limit = std::mem::replace(&mut context.max_runs, budget) < budget;
        let Step { level, finished, stop_reason, .. } = match step {
            // Given starts may lie where no draw from the priors does.
            Err(Error::AllFailed(_) | Error::Sampler(_) | Error::Limit(_)) if !is_needed => {
                return Ok(Step::default());
            }
            step => step?,
        };
        match level.as_ref().filter(|level| level.level == self.likelihood.level()) {
            Some(sample) if is_needed => self.start_from(sample),
            Some(sample) => self.start_as_given(Some(sample), context)?,
            None if !finished => self.pilot = Some(pilot),
            None if stop_reason.is_some() && !is_own_limit => return Err(Error::MaxRuns),
            None if is_needed => return Err(self.likelihood.out_of_reach(level.as_ref(), context)),
            None => {}
        }
        Ok(Step { level: level.filter(|it| self.likelihood.admits(it)), ..Step::default() })
    }

    fn start_from(&mut self, sample: &Sample) {
        let rows = sample.parameters.chunks_exact(self.priors.len());
        let state = |(row, parameters)| State {
            point: Point::at(parameters, &self.priors),
            estimate: self.likelihood.kept_by(sample, row),
        };
        let states: Vec<State> = rows.enumerate().map(state).collect();
        let stream = self.seed.child(0, TUNING);
        let chosen = systematic_resample(&sample.weights, self.chains, &mut stream.generator());
        self.states = chosen.iter().map(|&row| states[row].clone()).collect();
        self.proposal =
            ChainProposal::from_sample(&states, &sample.weights, self.likelihood.spread(), stream);
    }

    fn start_as_given(&mut self, pilot: Option<&Sample>, context: &mut Context<'_>) -> Result<()> {
        let dimension = self.priors.len();
        let streams: Vec<Stream> = self.seed.slots(0, MOVES).take(self.chains).collect();
        ensure_intact(self.start.len() == self.chains * dimension, "it lacks a start")?;
        let estimates = self.likelihood.estimate(&self.start, &streams, context)?;
        let points = self.start.chunks_exact(dimension);
        let state = |(row, estimate)| State { point: Point::at(row, &self.priors), estimate };
        let given: Vec<State> = points.zip(estimates).map(state).collect();
        pilot.inspect(|sample| self.start_from(sample));
        // A start far above the pilot's sample is in a mode that the pilot missed. Under one mode,
        // the log density falls short of its peak by about half the dimension.
        let margin = dimension as f64 + MISSED_MODE;
        let is_missed = matches!(self.likelihood, Likelihood::Direct)
            && highest(&given) > highest(&self.states) + margin;
        if pilot.is_none() || is_missed {
            self.proposal = ChainProposal::first_guess(dimension, self.likelihood.spread());
        }
        self.states = given;
        Ok(())
    }

    /// Moves every chain once.
    fn iterate(&mut self, context: &mut Context<'_>) -> Result<()> {
        let (mut parameters, mut streams, mut moves) = (Vec::new(), Vec::new(), Vec::new());
        let slots = self.seed.slots((self.done + self.waited) as u64 + 1, MOVES);
        for ((chain, state), stream) in self.states.iter().enumerate().zip(slots) {
            let mut generator = stream.generator();
            let (point, log_ratio) = if self.proposal_sd.is_empty() {
                self.proposal.draw(&state.point, &self.priors, &mut generator)
            } else {
                proposal::walk(&state.point, &self.proposal_sd, &self.priors, &mut generator)
            };
            let needed = libm::log(generator.random()) - log_ratio + state.estimate.log;
            // A proposal that even the best run could not save is not simulated.
            if log_ratio > f64::NEG_INFINITY && needed < self.likelihood.largest_log() {
                parameters.extend_from_slice(&point.parameters);
                streams.push(stream);
                moves.push((chain, point, needed));
            }
        }
        let estimates = self.likelihood.estimate(&parameters, &streams, context)?;
        for ((chain, point, needed), estimate) in moves.into_iter().zip(estimates) {
            if estimate.log > needed {
                self.states[chain] = State { point, estimate };
            }
        }
        Ok(())
    }

    /// A chain that has yet to find any likelihood is outside the posterior, so it joins another.
    fn replace_stranded(&mut self) {
        let (stranded, others): (Vec<usize>, Vec<usize>) =
            (0..self.chains).partition(|&chain| self.states[chain].estimate.is_zero());
        for (&chain, &other) in stranded.iter().zip(others.iter().cycle()) {
            self.states[chain] = self.states[other].clone();
        }
    }

    fn record(&mut self) {
        if self.done > self.warmup {
            self.replace_stranded();
            return self.trace.push(&self.states);
        }
        if self.proposal_sd.is_empty() {
            self.proposal.observe(&self.states);
            let stream = self.seed.child(self.done as u64, TUNING);
            if self.done == self.warmup {
                self.proposal.settle(self.chains, stream);
            } else if self.done.is_multiple_of((self.warmup / REFITS).max(SHORTEST_STRETCH)) {
                self.proposal.refit(self.chains, self.likelihood.may_narrow(), stream);
            }
        }
    }
}

/// The largest log density among the states, on the normal scale.
fn highest(states: &[State]) -> f64 {
    let height = |it: &State| it.estimate.log - dot(&it.point.normals, &it.point.normals) / 2.0;
    states.iter().map(height).fold(f64::NEG_INFINITY, f64::max)
}

#[cfg(test)]
mod tests;
