//! At the last level the particles run on as chains, in rounds, until the sample is shown to be
//! right. The moves are fitted afresh for each round, and the last round is the sample.

use serde::{Deserialize, Serialize};

use super::evidence::Bridge;
use super::mixing::{Finding, Tally};
use super::moves::Mover;
use super::search::find_modes;
use super::{Annealing, Moves, Round, Run, Smc};
use crate::infer::covariance::Cloud;
use crate::infer::landscape::Landscape;
use crate::infer::{Context, Sample, Step};
use crate::weights::weighted_mean;
use crate::{Error, Result};

/// The most states of one particle that the sample holds, which bounds its memory.
const KEPT_STATES: usize = 10;
/// The independent draws that each chain's round must be worth, in an easy posterior and in a hard
/// one, whose tails fill far more slowly than its bulk mixes.
const WORTH: [f64; 2] = [3.5, 8.0];
/// With noisy values, chains in the tails rest on a lucky one for long, however right the sample is.
/// So less is asked of the positions, and only a lack of drift of their squares.
const NOISY_WORTH: f64 = 2.0;
/// Without gradients, a posterior is easy if this share of the turns' first moves is accepted.
const OFTEN: f64 = 0.2;
/// The turns, and the runs of each chain, after which the sampler gives up until it is resumed.
const MOST_TURNS: usize = 1000;
const MOST_RUNS: u64 = 20_000;
/// The runs of each chain after which a step ends, so that it can be saved.
const STEP_RUNS: u64 = 40;
/// A mode with less of the sample is not worth a mention.
const LEAST_MODE: f64 = 0.005;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Chains {
    steps: usize,
    rounds: usize,
    /// The turns of this round. A turn is an independent draw, and any moves that follow it.
    length: usize,
    tally: Tally,
    earlier: Tally,
    kept: Sample,
    kept_positions: Vec<f64>,
    bridge: Bridge,
    /// The sum of this round's rates of acceptance, and whether it needed Hamiltonian moves.
    accepted: f64,
    has_flown: bool,
    is_noisy: bool,
    /// The turns and runs since the sampler last gave up.
    spent: (usize, u64),
}

impl Smc {
    /// One step of the chains. ABC always has a budget, and when it ends the sample stands unproven.
    pub(super) fn run_chains(&mut self, level: f64, context: &mut Context<'_>) -> Result<Step> {
        let (mut run, before) = (self.run.clone(), context.ledger.clone());
        match self.advance_chains(level, &mut run, context) {
            Err(Error::MaxRuns) if self.is_abc() => {
                context.ledger = before;
                let sample = self.sample(&self.run, self.run.particles.states(), run.evidence);
                let unsettled = Some((0..self.space.dimension()).collect());
                Ok(Step { level: Some(Sample { unsettled, ..sample }), ..Step::last() })
            }
            outcome => outcome.inspect(|_| self.run = run),
        }
    }

    fn advance_chains(&self, level: f64, run: &mut Run, context: &mut Context) -> Result<Step> {
        let (began, step) = (context.ledger.evaluations, run.levels.len() + 1 + run.chains.steps);
        if run.chains.tally.length == run.chains.length {
            self.begin_round(level, step, run, context)?;
        }
        let Run { particles, tuning, chains, last, .. } = run;
        let mut mover =
            Mover::new(self, (level, step), (particles, tuning), Some(&mut chains.bridge));
        let runs =
            |context: &Context<'_>| (context.ledger.evaluations - began) / self.particles as u64;
        while chains.tally.length < chains.length && runs(context) < STEP_RUNS {
            mover.draw(context)?;
            if !mover.is_easy && matches!(self.moves, Moves::Adaptive) {
                mover.follow_up(context)?;
            }
            chains.accepted += mover.acceptance;
            chains.has_flown |= mover.flights > 0;
            chains.tally.add(mover.particles());
            chains.spent.0 += 1;
            if (chains.length - chains.tally.length)
                .is_multiple_of(chains.length.div_ceil(KEPT_STATES))
            {
                mover.particles().append_to(&mut chains.kept);
                chains.kept_positions.extend(&mover.particles().positions);
            }
        }
        last.move_count += mover.count;
        (chains.steps, chains.spent.1) = (chains.steps + 1, chains.spent.1 + runs(context));
        let progress = 1.0 - 0.3 / (chains.rounds as f64 + 1.0);
        let ended = chains.tally.length == chains.length;
        Ok(if ended {
            Step { progress, ..self.end_round(run) }
        } else {
            Step { progress, ..Step::default() }
        })
    }

    fn begin_round(
        &self,
        level: f64,
        step: usize,
        run: &mut Run,
        context: &mut Context,
    ) -> Result<()> {
        let Run { particles, tuning, chains, evidence, .. } = run;
        let stream = |round: Round| self.seed.child(step as u64, round as u64);
        if chains.rounds == 0 {
            chains.tally = Tally::new(particles);
            chains.tally.add(particles);
            (chains.kept, chains.kept_positions) =
                (particles.states(), particles.positions.clone());
        }
        if let (0, Moves::Adaptive, Annealing::Temperature { eta, .. }) =
            (chains.rounds, self.moves, self.path)
            && context.abilities().gradient
            && !self.is_pilot
        {
            let landscape = Landscape { space: &self.space, weight: level * eta };
            let known = (&*particles, tuning.mixture(0), evidence.log);
            tuning.found = find_modes(landscape, known, stream(Round::Prior), context)?;
        }
        let states = Cloud::new(&chains.kept_positions, &chains.kept.weights);
        tuning.fit(self, states, stream(Round::Fitting), context.workers)?;
        *chains = Chains {
            length: chains.next_length(self.needed_worth(chains), &particles.weights),
            earlier: std::mem::take(&mut chains.tally),
            tally: Tally::new(particles),
            steps: chains.steps,
            rounds: chains.rounds + 1,
            spent: chains.spent,
            is_noisy: self.is_abc() || context.abilities().noisy,
            ..Chains::default()
        };
        Ok(())
    }

    fn end_round(&self, run: &mut Run) -> Step {
        let chains = &run.chains;
        let (weights, needed) = (&run.particles.weights, self.needed_worth(chains));
        // The first round starts where tempering ended, which only the easiest of moves forget at once.
        let keeps_states = matches!(self.moves, Moves::Adaptive) && !self.is_abc();
        let is_easy = !chains.is_hard() && run.tuning.found.is_empty();
        let is_warm = chains.rounds > 1 || is_easy || !keeps_states;
        let findings = chains.tally.findings(&chains.earlier, weights).into_iter().enumerate();
        let unsettled: Vec<usize> = findings
            .filter(|(_, it)| !is_warm || it.drifts || chains.worth(it) < needed)
            .map(|it| it.0)
            .collect();
        let gives_up = chains.spent.0 >= MOST_TURNS || chains.spent.1 >= MOST_RUNS;
        let finished = unsettled.is_empty() || gives_up || self.is_pilot;
        let states = if keeps_states { chains.kept.clone() } else { run.particles.states() };
        // ABC does not run the draws that it could not accept, so it has no bridge.
        let evidence = if self.is_abc() {
            run.evidence
        } else {
            chains.bridge.improve(run.evidence, self.space.dimension(), weights)
        };
        let has_converged = unsettled.is_empty();
        let sample = Sample { unsettled: Some(unsettled), ..self.sample(run, states, evidence) };
        let notes = Vec::from_iter(finished.then(|| self.describe_modes(run)).flatten());
        // Every fit holds this state, so only what the next round reads is left in it.
        run.chains.bridge = Bridge::default();
        run.chains.kept =
            Sample { weights: std::mem::take(&mut run.chains.kept.weights), ..Sample::default() };
        if has_converged {
            run.chains = Chains::default();
        } else if gives_up {
            run.chains.spent = (0, 0);
        }
        Step { level: Some(sample), finished, notes, ..Step::default() }
    }

    fn needed_worth(&self, chains: &Chains) -> f64 {
        let is_hard = chains.is_hard() && matches!(self.moves, Moves::Adaptive);
        if chains.is_noisy { NOISY_WORTH } else { WORTH[usize::from(is_hard)] }
    }

    /// A sentence on the sample's modes, if it has several.
    fn describe_modes(&self, run: &Run) -> Option<String> {
        let Chains { kept, kept_positions, .. } = &run.chains;
        let (dimension, total) = (self.space.dimension(), kept.weights.iter().sum::<f64>());
        // One parameter tells the modes apart best, if any does: no joint fit holds very many.
        let mut alone = run.tuning.axes.iter().map(|(j, fit)| (fit.modes(), *j..j + 1));
        let (modes, seen) = (alone.find(|(modes, _)| modes.components().len() > 1))
            .unwrap_or_else(|| (run.tuning.mixture(0).modes(), 0..dimension));
        let mut found: Vec<(usize, Vec<f64>)> = Vec::new();
        for mode in 0..if modes.components().len() > 1 { modes.components().len() } else { 0 } {
            let shares = kept_positions
                .chunks(dimension)
                .map(|at| modes.log_share_at(mode, &at[seen.clone()]));
            let own = shares.zip(&kept.weights).map(|(log, w)| f64::from(log > -0.7) * w / total);
            found.push((mode, own.collect()));
        }
        let mass = |weights: &[f64]| weights.iter().sum::<f64>();
        found.retain(|mode| mass(&mode.1) >= LEAST_MODE);
        found.sort_by(|a, b| mass(&b.1).total_cmp(&mass(&a.1)));
        let [first, second] =
            found.first_chunk()?.each_ref().map(|it| &modes.components()[it.0].shape);
        let spread = first.covariance() + second.covariance();
        let gap = |j: usize| (first.centre[j] - second.centre[j]).powi(2) / spread[(j, j)];
        let telling = seen.start + (0..seen.len()).max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
        let parts = found.iter().map(|(_, weights)| {
            let mean = weighted_mean(
                kept.parameters[telling..].iter().step_by(dimension).copied(),
                weights,
            );
            let digits = (2.0 - libm::log10(mean.abs()).floor()).clamp(0.0, 12.0) as usize;
            format!("{mean:.digits$} ({:.0}% of the sample)", 100.0 * mass(weights))
        });
        Some(format!(
            "The posterior has several modes, so its means may describe none of them. `{}` is about {}.",
            self.space.name(telling),
            parts.collect::<Vec<_>>().join(", or ")
        ))
    }
}

impl Chains {
    fn worth(&self, finding: &Finding) -> f64 {
        let [of_position, of_square] = finding.worth;
        if self.is_noisy { of_position } else { of_position.min(of_square) }
    }

    fn is_hard(&self) -> bool {
        self.has_flown || self.accepted < OFTEN * self.length as f64
    }

    /// Long enough to pass if the chains mix as they did, which refitted moves often better.
    fn next_length(&self, needed: f64, weights: &[f64]) -> usize {
        if self.rounds == 0 {
            return KEPT_STATES;
        }
        let worth = self
            .tally
            .findings(&self.earlier, weights)
            .iter()
            .map(|it| self.worth(it))
            .fold(f64::MAX, f64::min);
        let growth = (1.25 * needed / worth).clamp(1.0, 2.5);
        ((growth * self.length as f64) as usize).min(MOST_TURNS / 2)
    }
}
