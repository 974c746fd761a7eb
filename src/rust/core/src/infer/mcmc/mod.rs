//! Adaptive Metropolis chains, whose proposals are evaluated together as one batch.
//!
//! A chain keeps its estimate of the likelihood until a move replaces it, so any unbiased estimate
//! leaves the target exact. Proposals adapt during the warm-up only.

mod kept;
mod likelihood;
mod pilot;
mod proposal;
mod restore;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::kept::KeptStates;
use self::likelihood::{Estimate, Likelihood};
use self::pilot::PilotState;
use self::proposal::ChainProposal;
use self::restore::LastStates;
use super::covariance::dot;
use super::metropolis::judge;
use super::{Context, Held, Sample, Sampler, Step};
use crate::Result;
use crate::error::ensure_intact;
use crate::evaluate::Batch;
use crate::prior::{Scale, Space};
use crate::stream::Stream;
use crate::weights::systematic_resample;

/// The steps that a run is cut into, for progress and checkpoints.
const STEPS: usize = 40;
/// The times that proposals are refitted, if the warm-up is long enough.
const REFITS: usize = 20;
const SHORTEST_STRETCH: usize = 25;
/// A log density this much above what one mode allows shows another.
const MISSED_MODE: f64 = 5.0;

/// The uses of the seed at one iteration.
const MOVES: u64 = 0;
const TUNING: u64 = 1;

#[derive(Debug, Clone, Deserialize)]
pub struct Mcmc {
    space: Space,
    seed: Stream,
    likelihood: Likelihood,
    chains: usize,
    warmup: usize,
    /// The iterations kept of each chain.
    iterations: usize,
    /// The size of a small sampler of the same target, which is run first for the first proposal.
    pilot_particles: usize,
    /// The parameters that each chain starts from. With none, the pilot supplies them.
    start: Vec<f64>,
    /// The sds of a fixed random walk on the user's scale. With none, proposals adapt.
    proposal_sd: Vec<f64>,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    proposal: ChainProposal,
    states: Vec<Chain>,
    done: usize,
    /// The iterations after the warm-up in which no chain had any likelihood. None is kept.
    waited: usize,
    trace: KeptStates,
    pilot: PilotState,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Chain {
    point: Point,
    estimate: Estimate,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Point {
    parameters: Vec<f64>,
    /// qnorm(prior cdf) of each parameter, on which scale the prior is a standard normal.
    normals: Vec<f64>,
}

impl Point {
    fn at(parameters: &[f64], space: &Space) -> Self {
        let normals = space.positions(Scale::NormalScore, parameters);
        Self { parameters: parameters.to_vec(), normals }
    }
}

impl Sampler for Mcmc {
    type State = State;
    type Found = LastStates;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn found(&self) -> Option<LastStates> {
        (!self.state.states.is_empty()).then(|| self.last_states())
    }

    fn restore(&mut self, mut held: Held<LastStates>, context: &mut Context<'_>) -> Result<()> {
        match held.found.take() {
            Some(last) => self.restore_chains(last, held.sample),
            None => self.restore_pilot(held.samples_only(), context),
        }
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        if self.awaits_pilot() {
            return self.step_pilot(context);
        }
        if self.state.states.is_empty() {
            self.start_as_given(None, context)?;
        }
        ensure_intact(self.state.states.len() == self.chains, "it lacks a chain")?;
        let total = self.warmup + self.iterations;
        for _ in 0..total.div_ceil(STEPS).max(SHORTEST_STRETCH).min(total - self.state.done) {
            self.iterate(context)?;
            if self.state.done >= self.warmup
                && self.state.states.iter().all(|it| it.estimate.is_zero())
            {
                self.state.waited += 1;
            } else {
                self.state.done += 1;
                self.record();
            }
        }
        if self.state.waited >= self.iterations && self.state.done == self.warmup {
            return Err(self.likelihood.never_positive(context));
        }
        let finished = self.state.done == total;
        let level = self.state.trace.to_level(self.likelihood.level(), self.chains);
        Ok(Step {
            level,
            finished,
            progress: self.state.done as f64 / total as f64,
            ..Step::default()
        })
    }
}

impl Mcmc {
    fn chain_at(&self, sample: &Sample, row: usize) -> Chain {
        let dimension = self.space.dimension();
        let point = Point::at(&sample.parameters[row * dimension..][..dimension], &self.space);
        Chain { point, estimate: self.likelihood.kept_by(sample, row) }
    }

    fn start_from(&mut self, sample: &Sample) {
        let states: Vec<Chain> =
            (0..sample.weights.len()).map(|row| self.chain_at(sample, row)).collect();
        let stream = self.seed.child(0, TUNING);
        let chosen = systematic_resample(&sample.weights, self.chains, &mut stream.generator());
        self.state.states = chosen.iter().map(|&row| states[row].clone()).collect();
        self.state.proposal =
            ChainProposal::from_sample(&states, &sample.weights, self.likelihood.spread(), stream);
    }

    fn start_as_given(&mut self, pilot: Option<&Sample>, context: &mut Context<'_>) -> Result<()> {
        let dimension = self.space.dimension();
        let streams: Vec<Stream> = self.seed.slots(0, MOVES).take(self.chains).collect();
        ensure_intact(self.start.len() == self.chains * dimension, "it lacks a start")?;
        let estimates = self.likelihood.estimate(Batch::new(&self.start, &streams), context)?;
        let points = self.start.chunks_exact(dimension);
        let state = |(row, estimate)| Chain { point: Point::at(row, &self.space), estimate };
        let given: Vec<Chain> = points.zip(estimates).map(state).collect();
        pilot.inspect(|sample| self.start_from(sample));
        // A start far above the pilot's sample is in a mode that the pilot missed. Under one mode,
        // the log density falls short of its peak by about half the dimension.
        let margin = dimension as f64 + MISSED_MODE;
        let is_missed = matches!(self.likelihood, Likelihood::Direct)
            && highest(&given) > highest(&self.state.states) + margin;
        if pilot.is_none() || is_missed {
            self.state.proposal = ChainProposal::first_guess(dimension, self.likelihood.spread());
        }
        self.state.states = given;
        Ok(())
    }

    /// Moves every chain once.
    fn iterate(&mut self, context: &mut Context<'_>) -> Result<()> {
        let (mut points, mut allowances) = (Vec::new(), Vec::new());
        let slots = self.seed.slots((self.state.done + self.state.waited) as u64 + 1, MOVES);
        let streams: Vec<Stream> = slots.take(self.chains).collect();
        for (state, stream) in self.state.states.iter().zip(&streams) {
            let mut generator = stream.generator();
            let (point, log_ratio) = if self.proposal_sd.is_empty() {
                self.state.proposal.draw(&state.point, &self.space, &mut generator)
            } else {
                proposal::walk(&state.point, &self.proposal_sd, &self.space, &mut generator)
            };
            allowances.push(log_ratio - libm::log(generator.random()));
            points.push(point);
        }
        let parameters: Vec<f64> = points.iter().flat_map(|it| &it.parameters).copied().collect();
        let held = |chain: usize| self.state.states[chain].estimate.log;
        let verdicts = judge(
            Batch::new(&parameters, &streams),
            |chain| allowances[chain],
            |chain| self.likelihood.largest_log() - held(chain),
            |chain, estimate: &Estimate| estimate.log - held(chain),
            |batch| self.likelihood.estimate(batch, context),
        )?;
        for verdict in verdicts.into_iter().filter(|verdict| verdict.accepted) {
            let point = std::mem::take(&mut points[verdict.row]);
            self.state.states[verdict.row] = Chain { point, estimate: verdict.outcome };
        }
        Ok(())
    }

    /// A chain that has yet to find any likelihood is outside the posterior, so it joins another.
    fn replace_stranded(&mut self) {
        let (stranded, others): (Vec<usize>, Vec<usize>) =
            (0..self.chains).partition(|&chain| self.state.states[chain].estimate.is_zero());
        for (&chain, &other) in stranded.iter().zip(others.iter().cycle()) {
            self.state.states[chain] = self.state.states[other].clone();
        }
    }

    fn record(&mut self) {
        if self.state.done > self.warmup {
            self.replace_stranded();
            return self.state.trace.push(&self.state.states);
        }
        if self.proposal_sd.is_empty() {
            self.state.proposal.observe(&self.state.states);
            let stream = self.seed.child(self.state.done as u64, TUNING);
            if self.state.done == self.warmup {
                self.state.proposal.settle(self.chains, stream);
            } else if self.state.done.is_multiple_of((self.warmup / REFITS).max(SHORTEST_STRETCH)) {
                self.state.proposal.refit(self.chains, self.likelihood.may_narrow(), stream);
            }
        }
    }
}

/// The largest log density among the states, on the normal scale.
fn highest(states: &[Chain]) -> f64 {
    let height = |it: &Chain| it.estimate.log - dot(&it.point.normals, &it.point.normals) / 2.0;
    states.iter().map(height).fold(f64::NEG_INFINITY, f64::max)
}

#[cfg(test)]
mod tests;
