//! Population Monte Carlo ABC (Toni and others, 2009): each generation perturbs the one before
//! until it has enough hits, and weighs them by prior over proposal.

use serde::{Deserialize, Serialize};

use super::hits::{Hits, Search, never_hit};
use super::kernel::Kernel;
use super::proposal::Proposal;
use super::{MAX_RUNS, NO_LOWER_DISTANCE, normalised, skip_passed};
use crate::Result;
use crate::infer::{Context, Held, Sample, Sampler, Step};
use crate::prior::Space;
use crate::stream::Stream;
use crate::weights::weighted_quantiles;

#[derive(Debug, Clone, Deserialize)]
pub struct Population {
    space: Space,
    seed: Stream,
    particles: usize,
    /// The falling tolerances to reach. With none, the sampler goes as low as it can.
    schedule: Vec<f64>,
    /// Whether the sampler chooses tolerances of its own on the way.
    adaptive: bool,
    /// The share of a generation's weight that a chosen tolerance keeps.
    kept_share: f64,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    parents: Hits,
    /// The generation in the making, which takes several steps when hits are rare.
    children: Hits,
    runs: usize,
    /// The runs spent before this generation.
    born_at: usize,
    /// The tolerance of the generation in the making.
    aim: Option<f64>,
    /// The last scheduled tolerance that was reached.
    passed: Option<f64>,
}

impl Sampler for Population {
    type State = State;
    type Found = ();

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn restore(&mut self, held: Held<()>, context: &mut Context<'_>) -> Result<()> {
        let Some(sample) = held.sample else { return Ok(()) };
        self.state.passed = Some(sample.level);
        self.state.parents = Hits::from_sample(sample, &self.space);
        // No earlier run had a place past the number spent, so the streams from here on are new.
        self.state.runs = context.ledger.evaluations as usize;
        Ok(())
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        skip_passed(&mut self.schedule, self.state.passed);
        let Some(tolerance) = self.next_tolerance() else {
            return Ok(Step::default().stopped(NO_LOWER_DISTANCE));
        };
        if self.state.aim.replace(tolerance) != Some(tolerance) {
            (self.state.children, self.state.born_at) = (Hits::default(), self.state.runs);
        }
        if context.runs_left() > 0 {
            self.breed(tolerance, context)?;
        }
        let found = self.state.children.len();
        let progress = self.progress(context);
        if found == self.particles {
            let level = self.come_of_age(tolerance);
            let arrived = self.schedule.first() == Some(&level.level);
            let finished = arrived && self.schedule.len() == 1;
            if arrived && !finished {
                self.state.passed = Some(level.level);
            }
            return Ok(Step { level: Some(level), finished, progress, ..Step::default() });
        }
        let step = Step { progress, ..Step::default() };
        if context.runs_left() > 0 {
            return Ok(step);
        }
        if self.state.parents.is_empty() {
            return Err(never_hit(self.state.runs, found, tolerance));
        }
        let note = format!(
            "The budget ended with {found} of {} particles found at tolerance {}, in {} runs.",
            self.particles,
            tolerance as f32,
            self.state.runs - self.state.born_at
        );
        Ok(Step { notes: vec![note], ..step.stopped(MAX_RUNS) })
    }
}

impl Population {
    #[cfg(test)]
    pub fn new(space: Space, seed: Stream, particles: usize, schedule: Vec<f64>) -> Self {
        let adaptive = schedule.len() <= 1;
        Self {
            space,
            seed,
            particles,
            schedule,
            adaptive,
            kept_share: 0.5,
            state: State::default(),
        }
    }

    fn target(&self) -> f64 {
        self.schedule.first().copied().unwrap_or(f64::NEG_INFINITY)
    }

    fn next_tolerance(&self) -> Option<f64> {
        if !self.adaptive {
            return self.schedule.first().copied();
        }
        if self.state.parents.is_empty() {
            return Some(f64::INFINITY);
        }
        let weights = normalised(&self.state.parents.log_weights);
        let quantile =
            weighted_quantiles(&self.state.parents.distances, &weights, &[self.kept_share])[0];
        let below_ties = self.state.parents.farthest().next_down();
        if self.state.parents.nearest() > below_ties {
            // No parent shows a lower distance, but a target says that there is one to look for.
            return self.schedule.first().map(|target| below_ties.max(*target));
        }
        let closer = self.state.parents.within(quantile.min(below_ties));
        Some(closer.farthest().max(self.state.parents.nearest()).max(self.target()))
    }

    /// Runs about as many proposals as the missing hits should take.
    fn breed(&mut self, tolerance: f64, context: &mut Context<'_>) -> Result<()> {
        let (found, spent) = (self.state.children.len(), self.state.runs - self.state.born_at);
        let lacking = self.particles - found;
        let expected = lacking as f64 * (spent + 1) as f64 / (found + 1) as f64;
        let runs = expected.min((4 * spent).max(lacking) as f64).max(64.0) as u64;
        let places = self.state.runs..self.state.runs + runs.min(context.runs_left()) as usize;
        self.state.runs = places.end;
        let (space, seed, most) = (&self.space, self.seed, self.particles);
        let search = Search { space, seed, places, tolerance, most, lazy: None };
        if self.state.parents.is_empty() {
            self.state.children.search(search, &Proposal::default(), context)
        } else {
            let kernel = Kernel::around(&self.state.parents, context.workers.level());
            self.state.children.search(search, &kernel, context)
        }
    }

    fn come_of_age(&mut self, tolerance: f64) -> Sample {
        self.state.parents = std::mem::take(&mut self.state.children);
        let count = self.particles as f64;
        let runs = self.state.parents.places[self.particles - 1] + 1.0 - self.state.born_at as f64;
        self.state.born_at = self.state.runs;
        // Runs went on until a set number of hits, so this is the share of hits without bias.
        let share = (count - 1.0) / (runs - 1.0);
        let shift = libm::log(share / count);
        let log_weights: Vec<f64> =
            self.state.parents.log_weights.iter().map(|w| w + shift).collect();
        let tolerance = self.state.parents.farthest().max(self.target()).min(tolerance);
        Sample {
            acceptance_rate: Some(count / runs),
            ..self.state.parents.to_level(tolerance, &log_weights, &self.space)
        }
    }

    fn progress(&self, context: &Context<'_>) -> f64 {
        if self.adaptive {
            return context.ledger.evaluations as f64 / context.max_runs as f64;
        }
        self.state.children.len() as f64 / (self.particles * self.schedule.len()) as f64
    }
}
