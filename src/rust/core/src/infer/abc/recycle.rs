//! Adaptive importance sampling that keeps every hit of every round.

use serde::{Deserialize, Serialize};

use super::hits::{Hits, Search, never_hit};
use super::lazy::Lazy;
use super::proposal::Proposal;
use super::rounds::{JUDGES, Round, judge, lowest_tolerance, pooled_log_weights, yield_per_run};
use super::{MAX_RUNS, NO_LOWER_DISTANCE, normalised, skip_passed};
use crate::Result;
use crate::infer::covariance::Cloud;
use crate::infer::{Context, Held, Sample, Sampler, Step};
use crate::prior::Space;
use crate::stream::Stream;
use crate::weights::kish_size;
use crate::workers::Workers;

/// A round's usual number of runs, for each effective draw that a level needs.
const RUNS_PER_DRAW: f64 = 10.0;
/// A round may add this share to the runs so far, so that few rounds reach any total.
const GROWTH: f64 = 0.3;
/// With no target, this many runs a particle without a closer hit show that there is none.
const PATIENCE: usize = 50;

#[derive(Debug, Clone, Deserialize)]
pub struct Recycle {
    space: Space,
    seed: Stream,
    /// The effective size to reach at each scheduled tolerance.
    particles: usize,
    /// The falling tolerances to reach. With none, the sampler goes as low as it can.
    schedule: Vec<f64>,
    /// Whether to report the levels that the sampler chooses on its way.
    adaptive: bool,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    lazy: Lazy,
    rounds: Vec<Round>,
    hits: Hits,
    /// Runs farther than this are of no further use.
    ceiling: Option<f64>,
    /// The runs spent when the last level was reported.
    reported_at: usize,
    /// The last scheduled tolerance that was reached.
    passed: Option<f64>,
}

impl Sampler for Recycle {
    type State = State;
    type Found = ();

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    /// The sample becomes one round. Its weights stay as they are. A proposal fitted to it only
    /// sets its share of the pool, by the runs that it would need for as large a sample.
    fn restore(&mut self, held: Held<()>, context: &mut Context<'_>) -> Result<()> {
        let Some(sample) = held.sample else { return Ok(()) };
        // No earlier run had a place past the number spent, so the streams from here on are new.
        let end = context.ledger.evaluations as usize;
        (self.state.ceiling, self.state.reported_at) = (Some(sample.level), end);
        self.state.passed = Some(sample.level.next_up());
        self.state.hits = Hits::from_sample(sample, &self.space);
        self.state.rounds =
            vec![Round { proposal: Proposal::default(), end, runs: 1, log_cost: 0.0 }];
        let proposal = self.next_proposal();
        let runs = self.effective_size(&self.state.hits)
            / yield_per_run(&proposal, &self.state.rounds, &self.state.hits);
        let runs = (runs as usize).min(end).max(1);
        self.state.hits.log_weights.iter_mut().for_each(|weight| *weight += libm::log(runs as f64));
        self.state.rounds = vec![Round { proposal, end, runs, log_cost: 0.0 }];
        Ok(())
    }

    /// The hits above the ceiling are gone, so no tolerance above it can be reached.
    fn can_go_on(&self) -> bool {
        let mut schedule = self.schedule.clone();
        skip_passed(&mut schedule, self.state.passed);
        schedule.first().zip(self.state.ceiling).is_none_or(|(&target, ceiling)| target <= ceiling)
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        skip_passed(&mut self.schedule, self.state.passed);
        // After a scheduled level, or when resumed, the hits in store may already go lower.
        let mut tolerance = self.settle(context.workers)?;
        if !self.arrived(tolerance) && context.runs_left() > 0 {
            self.simulate(tolerance, context)?;
            tolerance = self.settle(context.workers)?;
        }
        if self.arrived(tolerance) {
            return Ok(self.arrive());
        }
        let spent = context.runs_left() == 0;
        if spent && self.state.reported_at == 0 {
            if self.state.hits.is_empty() {
                return Err(never_hit(self.runs(), 0, f64::INFINITY));
            }
            tolerance = tolerance.or(Some(self.state.hits.farthest().max(self.target())));
        }
        let shown = tolerance.filter(|_| self.adaptive || spent);
        let level = shown.map(|tolerance| self.report(tolerance));
        let step = Step { level, progress: self.progress(context), ..Step::default() };
        Ok(if self.at_bottom(tolerance) {
            step.stopped(NO_LOWER_DISTANCE)
        } else if spent {
            Step { notes: self.shortfall().into_iter().collect(), ..step.stopped(MAX_RUNS) }
        } else {
            step
        })
    }
}

impl Recycle {
    pub fn new(space: Space, seed: Stream, particles: usize, schedule: Vec<f64>) -> Self {
        let adaptive = schedule.len() <= 1;
        Self { space, seed, particles, schedule, adaptive, state: State::default() }
    }

    fn runs(&self) -> usize {
        self.state.rounds.last().map_or(0, |round| round.end)
    }

    fn target(&self) -> f64 {
        self.schedule.first().copied().unwrap_or(f64::NEG_INFINITY)
    }

    /// The effective size of a level on the way, which is what a proposal is fitted to. With no
    /// target, any level may be the last.
    fn level_size(&self) -> f64 {
        let size = if self.schedule.is_empty() { self.particles } else { self.particles.min(250) };
        size.max(20 * self.space.dimension()) as f64
    }

    fn effective_size(&self, hits: &Hits) -> f64 {
        kish_size(&normalised(&pooled_log_weights(&self.state.rounds, hits)))
    }

    /// Lowers the tolerance as far as the hits allow, and gives it. `None` if they are too few.
    fn settle(&mut self, workers: &Workers) -> Result<Option<f64>> {
        let (size, target) = (self.level_size(), self.target());
        let lowest = |rounds: &[Round], hits: &Hits| {
            lowest_tolerance(rounds, hits, size).map(|tolerance| tolerance.max(target))
        };
        // A round's worth depends on the tolerance, so a first guess at it comes before the choice.
        let guess = lowest(&self.state.rounds, &self.state.hits).unwrap_or(f64::INFINITY);
        judge(&mut self.state.rounds, &self.state.hits.within(guess), workers)?;
        let tolerance = lowest(&self.state.rounds, &self.state.hits);
        if let Some(tolerance) = tolerance {
            self.lower_ceiling(tolerance);
        }
        Ok(tolerance)
    }

    fn lower_ceiling(&mut self, ceiling: f64) {
        self.state.hits = self.state.hits.within(ceiling);
        self.state.ceiling = Some(ceiling.min(self.state.ceiling.unwrap_or(f64::INFINITY)));
    }

    fn arrived(&self, tolerance: Option<f64>) -> bool {
        tolerance == Some(self.target())
            && self.effective_size(&self.state.hits) >= self.particles as f64
    }

    fn arrive(&mut self) -> Step {
        let level = Some(self.report(self.target()));
        let finished = self.schedule.len() == 1;
        if !finished {
            self.state.passed = Some(self.schedule.remove(0));
        }
        Step { level, finished, progress: 1.0 / self.schedule.len() as f64, ..Step::default() }
    }

    fn at_bottom(&self, tolerance: Option<f64>) -> bool {
        let waited = self.runs() - self.state.reported_at >= PATIENCE * self.particles;
        let none_closer = self.state.reported_at > 0 && self.state.hits.is_empty() && waited;
        self.schedule.is_empty() && (tolerance == Some(0.0) || none_closer)
    }

    fn simulate(&mut self, tolerance: Option<f64>, context: &mut Context<'_>) -> Result<()> {
        let proposal = self.next_proposal();
        let runs = (self.round_size(&proposal, tolerance) as u64).min(context.runs_left()) as usize;
        if let Some(passed) = tolerance.filter(|&tolerance| tolerance > self.target()) {
            // Only closer runs matter now. This is what takes the sampler below a large tie.
            self.lower_ceiling(passed.next_down());
        }
        let places = self.runs()..self.runs() + runs;
        let log_cost = self.state.rounds.last().map_or(0.0, |round| round.log_cost);
        let search = Search {
            space: &self.space,
            seed: self.seed,
            places: places.clone(),
            tolerance: self.state.ceiling.unwrap_or(f64::INFINITY),
            most: usize::MAX,
            lazy: Some(&mut self.state.lazy),
        };
        self.state.hits.search(search, &proposal, context)?;
        self.state.rounds.push(Round { proposal, end: places.end, runs, log_cost });
        Ok(())
    }

    fn next_proposal(&self) -> Proposal {
        let dimension = self.space.dimension();
        let last = || self.state.rounds.last().map(|round| round.proposal.clone());
        let hits = self.state.hits.thinned(JUDGES.max(100 * dimension));
        let weights = normalised(&pooled_log_weights(&self.state.rounds, &hits));
        let stream = self.seed.child(self.state.rounds.len() as u64, 1);
        let fit = || Proposal::fit(Cloud::new(&hits.normals, &weights), stream);
        let enough = kish_size(&weights) >= (10 * dimension) as f64;
        enough.then(fit).flatten().or_else(last).unwrap_or_default()
    }

    fn round_size(&self, proposal: &Proposal, tolerance: Option<f64>) -> f64 {
        let usual = RUNS_PER_DRAW * self.level_size();
        let largest = usual.max(GROWTH * self.runs() as f64);
        let Some(tolerance) = tolerance else { return largest };
        let runs_for =
            |draws: f64| draws / yield_per_run(proposal, &self.state.rounds, &self.state.hits);
        if tolerance > self.target() {
            // Where hits come easily, more and shorter rounds go down for less.
            runs_for(usual).max(usual).min(largest)
        } else {
            let lacking = 1.01 * self.particles as f64 - self.effective_size(&self.state.hits);
            runs_for(lacking).max(64.0).min(largest)
        }
    }

    fn report(&mut self, tolerance: f64) -> Sample {
        self.state.reported_at = self.runs();
        let log_weights = pooled_log_weights(&self.state.rounds, &self.state.hits);
        let last = &self.state.rounds[self.state.rounds.len() - 1];
        let older =
            self.state.hits.places.partition_point(|&at| at < (last.end - last.runs) as f64);
        Sample {
            acceptance_rate: Some((self.state.hits.len() - older) as f64 / last.runs as f64),
            ..self.state.hits.to_level(tolerance, &log_weights, &self.space)
        }
    }

    fn progress(&self, context: &Context<'_>) -> f64 {
        if self.schedule.is_empty() {
            return context.ledger.evaluations as f64 / context.max_runs as f64;
        }
        let size = self.effective_size(&self.state.hits.within(self.target()));
        (size / self.particles as f64).min(1.0) / self.schedule.len() as f64
    }

    /// What the spent budget left undone.
    fn shortfall(&self) -> Option<String> {
        let (target, runs) = (self.schedule.first()?, self.runs());
        let hits = self.state.hits.within(*target);
        Some(if !hits.is_empty() {
            let (size, wanted) = (self.effective_size(&hits), self.particles);
            format!("At {target}, {runs} runs gave an effective size of {size:.0}, not {wanted}.")
        } else {
            let nearest =
                self.state.hits.nearest().min(self.state.ceiling.unwrap_or(f64::INFINITY)) as f32;
            format!(
                "None of {runs} runs came within {target} of the data: the closest was {nearest}."
            )
        })
    }
}
