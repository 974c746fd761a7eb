//! Population Monte Carlo ABC (Toni and others, 2009): each generation perturbs the one before
//! until it has enough hits, and weighs them by prior over proposal.

use serde::{Deserialize, Serialize};

use super::hits::{Hits, Search, never_hit};
use super::kernel::Kernel;
use super::lazy::Lazy;
use super::proposal::Proposal;
use super::{MAX_RUNS, NO_LOWER_DISTANCE, normalised};
use crate::Result;
use crate::infer::{Context, Sample, Sampler, Step};
use crate::prior::Prior;
use crate::stream::Stream;
use crate::weights::weighted_quantiles;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Population {
    priors: Vec<Prior>,
    seed: Stream,
    particles: usize,
    /// The falling tolerances still to reach. With none, the sampler goes as low as it can.
    schedule: Vec<f64>,
    /// Whether the sampler chooses tolerances of its own on the way.
    adaptive: bool,
    /// The share of a generation's weight that a chosen tolerance keeps.
    kept_share: f64,
    #[serde(default)]
    parents: Hits,
    /// The generation in the making, which takes several steps when hits are rare.
    #[serde(default)]
    children: Hits,
    #[serde(default)]
    runs: usize,
    /// The runs spent before this generation.
    #[serde(default)]
    born_at: usize,
}

impl Sampler for Population {
    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        self.parents.check(self.priors.len())?;
        self.children.check(self.priors.len())?;
        let Some(tolerance) = self.next_tolerance() else {
            return Ok(Step::default().stopped(NO_LOWER_DISTANCE));
        };
        if context.runs_left() > 0 {
            self.breed(tolerance, context)?;
        }
        let found = self.children.len();
        let progress = self.progress(context);
        if found == self.particles {
            let level = self.come_of_age(tolerance);
            let arrived = self.schedule.first() == Some(&level.level);
            let finished = arrived && self.schedule.len() == 1;
            if arrived && !finished {
                self.schedule.remove(0);
            }
            return Ok(Step { level: Some(level), finished, progress, ..Step::default() });
        }
        let step = Step { progress, ..Step::default() };
        if context.runs_left() > 0 {
            return Ok(step);
        }
        if self.parents.is_empty() {
            return Err(never_hit(self.runs, found, tolerance));
        }
        let note = format!(
            "The budget ended with {found} of {} particles found at tolerance {}, in {} runs.",
            self.particles,
            tolerance as f32,
            self.runs - self.born_at
        );
        Ok(Step { notes: vec![note], ..step.stopped(MAX_RUNS) })
    }
}

impl Population {
    #[cfg(test)]
    pub fn new(priors: Vec<Prior>, seed: Stream, particles: usize, schedule: Vec<f64>) -> Self {
        let (parents, children, runs, born_at) = Default::default();
        let (adaptive, kept_share) = (schedule.len() <= 1, 0.5);
        Self {
            priors,
            seed,
            particles,
            schedule,
            adaptive,
            kept_share,
            parents,
            children,
            runs,
            born_at,
        }
    }

    fn target(&self) -> f64 {
        self.schedule.first().copied().unwrap_or(f64::NEG_INFINITY)
    }

    fn next_tolerance(&self) -> Option<f64> {
        if !self.adaptive {
            return self.schedule.first().copied();
        }
        if self.parents.is_empty() {
            return Some(f64::INFINITY);
        }
        let weights = normalised(&self.parents.log_weights);
        let quantile = weighted_quantiles(&self.parents.distances, &weights, &[self.kept_share])[0];
        let below_ties = self.parents.farthest().next_down();
        if self.parents.nearest() > below_ties {
            // No parent shows a lower distance, but a target says that there is one to look for.
            return self.schedule.first().map(|target| below_ties.max(*target));
        }
        let closer = self.parents.within(quantile.min(below_ties));
        Some(closer.farthest().max(self.parents.nearest()).max(self.target()))
    }

    /// Runs about as many proposals as the missing hits should take.
    fn breed(&mut self, tolerance: f64, context: &mut Context<'_>) -> Result<()> {
        let (found, spent) = (self.children.len(), self.runs - self.born_at);
        let lacking = self.particles - found;
        let expected = lacking as f64 * (spent + 1) as f64 / (found + 1) as f64;
        let runs = expected.min((4 * spent).max(lacking) as f64).max(64.0) as u64;
        let places = self.runs..self.runs + runs.min(context.runs_left()) as usize;
        self.runs = places.end;
        let (priors, seed, most) = (&self.priors[..], self.seed, self.particles);
        let search = Search { priors, seed, places, tolerance, most, lazy: &mut Lazy::default() };
        if self.parents.is_empty() {
            self.children.search(search, &Proposal::default(), context)
        } else {
            let kernel = Kernel::around(&self.parents, context.workers.level());
            self.children.search(search, &kernel, context)
        }
    }

    fn come_of_age(&mut self, tolerance: f64) -> Sample {
        self.parents = std::mem::take(&mut self.children);
        let count = self.particles as f64;
        let runs = self.parents.places[self.particles - 1] + 1.0 - self.born_at as f64;
        self.born_at = self.runs;
        // Runs went on until a set number of hits, so this is the share of hits without bias.
        let share = (count - 1.0) / (runs - 1.0);
        let shift = libm::log(share / count);
        let log_weights: Vec<f64> = self.parents.log_weights.iter().map(|w| w + shift).collect();
        let tolerance = self.parents.farthest().max(self.target()).min(tolerance);
        Sample {
            acceptance_rate: Some(count / runs),
            ..self.parents.to_level(tolerance, &log_weights, &self.priors)
        }
    }

    fn progress(&self, context: &Context<'_>) -> f64 {
        if self.adaptive {
            return context.ledger.evaluations as f64 / context.max_runs as f64;
        }
        self.children.len() as f64 / (self.particles * self.schedule.len()) as f64
    }
}
