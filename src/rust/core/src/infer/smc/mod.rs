//! The one SMC loop behind Gibbs posteriors, Bayesian posteriors and ABC with moves: choose the
//! next level, reweight, resample, move. At the last level, `chains` takes over.
//!
//! A particle keeps the value of its own run until a move replaces it. The loop is therefore exact
//! for a noisy value too, be it a distance or minus the log of an unbiased likelihood estimate.

use serde::{Deserialize, Serialize};

pub use self::annealing::Annealing;
use self::chains::Chains;
use self::evidence::Evidence;
use self::moves::Mover;
pub use self::moves::Moves;
use self::particles::Particles;
use self::tuning::Tuning;
use super::covariance::Cloud;
use super::sampler::{MAX_RUNS, NO_LOWER_DISTANCE};
use super::{Context, Held, Sample, Sampler, Step};
use crate::error::ensure_intact;
use crate::prior::Space;
use crate::stream::Stream;
use crate::weights::{kish_size, systematic_resample};
use crate::{Error, Result};

mod annealing;
mod chains;
mod evidence;
mod genealogy;
mod hamiltonian;
mod mixing;
mod moves;
mod particles;
mod search;
mod sweep;
#[cfg(test)]
mod tests;
mod tuning;

const MOST_LEVELS: usize = 5000;

/// The rounds of a step that are not moves, which take the rounds after these.
#[derive(Clone, Copy)]
enum Round {
    Prior,
    Resampling,
    Fitting,
    FirstMove,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Smc {
    pub space: Space,
    pub seed: Stream,
    pub particles: usize,
    pub path: Annealing,
    pub moves: Moves,
    pub target_cess: f64,
    pub resample_threshold: f64,
    /// For ABC: nothing, the tolerance to reach, or every tolerance to visit.
    #[serde(default)]
    pub schedule: Vec<f64>,
    /// A sample that only prepares another needs no proof of its accuracy.
    #[serde(default)]
    pub is_pilot: bool,
    #[serde(skip)]
    run: Run,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Run {
    particles: Particles,
    tuning: Tuning,
    levels: Vec<f64>,
    evidence: Evidence,
    /// The correlation that the last step's moves left.
    memory: f64,
    chains: Chains,
    last: Record,
}

/// What the diagnostics show of a step.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Record {
    effective_size: f64,
    resampled: bool,
    acceptance_rate: f64,
    move_count: usize,
}

impl Sampler for Smc {
    type State = Run;
    type Found = ();

    fn state(&mut self) -> &mut Run {
        &mut self.run
    }

    fn restore(&mut self, held: Held<()>, context: &mut Context<'_>) -> Result<()> {
        let Held { levels, sample: Some(sample), .. } = held else { return Ok(()) };
        let Sample { effective_size, resampled, move_count, .. } = sample;
        let acceptance_rate = sample.acceptance_rate.unwrap_or(0.0);
        let last = Record { effective_size, resampled, acceptance_rate, move_count };
        // Every earlier step is taken to have met its target.
        let variance = levels.len() as f64 * (1.0 / self.target_cess - 1.0) / self.particles as f64;
        let variance = sample.log_evidence_se.map_or(variance, |error| error * error);
        let evidence = Evidence { log: sample.log_evidence.unwrap_or(f64::NAN), variance };
        let particles =
            Particles::from_sample(&self.space, self.moves.scale(), sample, self.particles);
        ensure_intact(particles.count() == self.particles, "its sample lacks particles")?;
        let (mut tuning, stream) = (Tuning::default(), self.seed.child(0, Round::Fitting as u64));
        tuning.fit(
            self,
            Cloud::new(&particles.positions, &particles.weights),
            stream,
            context.workers,
        )?;
        self.run = Run {
            particles,
            tuning,
            levels,
            evidence,
            memory: 0.0,
            chains: Chains::default(),
            last,
        };
        Ok(())
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        let current = self.run.levels.last().copied();
        if current.is_none() {
            let streams = self.seed.slots(0, Round::Prior as u64).take(self.particles).collect();
            let scale = self.moves.scale();
            self.run.particles = Particles::from_prior(&self.space, scale, streams, context)?;
        } else if let Some(level) = current.filter(|_| current == self.path.end(&self.schedule)) {
            return self.run_chains(level, context);
        }
        if self.run.levels.len() >= MOST_LEVELS {
            return Err(Error::Limit(format!(
                "The sampler has taken {MOST_LEVELS} steps, which is the limit. Lower `target_cess`."
            )));
        }
        let next =
            self.path.next(current, &self.run.particles, self.target_cess, &self.schedule)?;
        let Some(level) = next else {
            return Ok(stopped(NO_LOWER_DISTANCE, "no particle has a low enough distance"));
        };
        let before = context.ledger.clone();
        match self.advance(current, level, context) {
            // With no target, the task was to go as low as the budget allows.
            Err(Error::MaxRuns) if current.is_some() && self.path.end(&self.schedule).is_none() => {
                context.ledger = before;
                Ok(Step::default().stopped(MAX_RUNS))
            }
            outcome => outcome,
        }
    }
}

impl Smc {
    /// Tempers with the default moves and settings.
    pub fn new(space: Space, seed: Stream, particles: usize, path: Annealing) -> Self {
        let (moves, schedule, run) = (Moves::Adaptive, Vec::new(), Run::default());
        let (target_cess, resample_threshold) = (0.5, 1.0);
        Self {
            space,
            seed,
            particles,
            path,
            moves,
            target_cess,
            resample_threshold,
            schedule,
            is_pilot: false,
            run,
        }
    }

    pub fn into_pilot(self) -> Self {
        Self { is_pilot: true, ..self }
    }

    fn is_abc(&self) -> bool {
        matches!(self.path, Annealing::Tolerance { .. })
    }

    fn advance(&mut self, from: Option<f64>, level: f64, context: &mut Context) -> Result<Step> {
        let step = self.run.levels.len() + 1;
        let stream = |round: Round| self.seed.child(step as u64, round as u64);
        // A step may be given up after its first move, so it works on a copy.
        let mut run = self.run.clone();
        let size_before = kish_size(&run.particles.weights);
        let Particles { values, weights, .. } = &mut run.particles;
        run.evidence.log += self.path.reweight(from, level, values, weights);
        let states = Cloud::new(&run.particles.positions, &run.particles.weights);
        run.tuning.fit(self, states, stream(Round::Fitting), context.workers)?;

        let effective_size = kish_size(&run.particles.weights);
        // Particles that remember where they were repeat the errors of the steps before.
        let repeats = (1.0 + run.memory) / (1.0 - run.memory);
        run.evidence.variance += (1.0 / effective_size - 1.0 / size_before).max(0.0) * repeats;
        let resampled = self.resample_threshold >= 1.0
            || effective_size < self.resample_threshold * self.particles as f64;
        if resampled {
            let generator = &mut stream(Round::Resampling).generator();
            let ancestors = systematic_resample(&run.particles.weights, self.particles, generator);
            run.particles = run.particles.descendants(&ancestors, step);
            run.tuning.follow(&ancestors);
        }

        let start = run.particles.clone();
        let mut mover =
            Mover::new(self, (level, step), (&mut run.particles, &mut run.tuning), None);
        mover.draw(context)?;
        let acceptance_rate = mover.acceptance;
        if from.is_some() && acceptance_rate < self.path.min_acceptance() {
            let percent = 100.0 * acceptance_rate;
            let cause = format!("the first move at {level:.4} accepted {percent:.2}% of proposals");
            return Ok(stopped("min_acceptance", &cause));
        }
        mover.mix(&start, context)?;
        run.last = Record { effective_size, resampled, acceptance_rate, move_count: mover.count };
        run.memory = mover.memory(&start).min(0.95);
        run.levels.push(level);
        run.chains = Chains::default();
        let progress = self.path.progress(&run.levels, &self.schedule, acceptance_rate);
        let level = Some(self.sample(&run, run.particles.states(), run.evidence));
        self.run = run;
        Ok(Step { level, progress: 0.7 * progress, ..Step::default() })
    }

    /// Completes one or more states of each particle as the sample at the present level.
    fn sample(&self, run: &Run, mut states: Sample, evidence: Evidence) -> Sample {
        let copies = (states.weights.len() / self.particles) as f64;
        states.weights.iter_mut().for_each(|weight| *weight /= copies);
        let Run { particles, levels, last, .. } = run;
        Sample {
            level: levels[levels.len() - 1],
            log_evidence: Some(evidence.log),
            log_evidence_se: Some(evidence.variance.sqrt()),
            effective_size: last.effective_size,
            independent_sizes: particles.genealogy.independent_sizes(&states, levels.len()),
            resampled: last.resampled,
            acceptance_rate: Some(last.acceptance_rate),
            move_count: last.move_count,
            streams: if self.is_abc() { particles.streams.clone() } else { Vec::new() },
            ..states
        }
    }
}

fn stopped(reason: &str, cause: &str) -> Step {
    let notes = vec![format!("The tolerance was lowered no further, since {cause}.")];
    Step { notes, progress: 1.0, ..Step::default() }.stopped(reason)
}
