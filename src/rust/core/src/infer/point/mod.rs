//! The minimum of a loss within the priors' bounds, from several starts at once.
//!
//! The optimiser is an evolution strategy, which reads only the order of losses. It therefore
//! copes with kinks, steps, failed runs and losses of any size, and each generation of all the
//! starts is one batch. The optimisation crates either ask for one loss at a time, which would
//! leave the lanes empty, or cannot save their state for a checkpoint.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::coordinate::Coordinates;
pub use self::filter_size::FilterSize;
use self::flats::Noise;
use self::ridges::Probes;
use self::search::{Generation, Search};
use super::{Context, Held, Sample, Sampler, Step};
use crate::evaluate::Batch;
use crate::prior::Space;
use crate::stream::Stream;
use crate::{Error, Result};

mod coordinate;
mod filter_size;
mod flats;
mod ridges;
mod search;
mod starts;
#[cfg(test)]
mod tests;

/// The first step from a point that is already thought to be good.
const LOCAL_STEP: f64 = 0.02;
/// The relative spread of losses at which a start has converged, and at which the best has.
const ROUGH: f64 = 1e-8;
const FINE: f64 = 1e-13;
const MOST_RESTARTS: u64 = 5;
/// Generations are quick, so a step takes many. Where it ends changes no result.
const STEP_TIME: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Deserialize)]
pub struct PointSearch {
    space: Space,
    seed: Stream,
    /// How many starts to draw from the priors.
    starts: usize,
    /// Further starts, one after another.
    given: Vec<f64>,
    noise: Noise,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// The starts; later the best of them, and a restart from its best point.
    searches: Vec<Search>,
    restarts: u64,
    /// The least loss when the latest restart began.
    restarted_at: f64,
    /// The best so far.
    fit: PointFit,
    /// The search for other points of the same loss, once the least is found.
    probes: Option<Probes>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PointFit {
    parameters: Vec<f64>,
    loss: f64,
    converged: bool,
    /// The parameters that ended on a bound.
    on_bound: Vec<usize>,
    /// Where each start ended, one after another, and its loss there.
    ends: Vec<f64>,
    end_losses: Vec<f64>,
    /// The parameters that can change alone at no cost in loss, and those that can with others.
    flat: Vec<usize>,
    combined: Vec<usize>,
    /// The parameters that would have to be fixed for the rest to be determined.
    redundant: Vec<usize>,
}

impl Sampler for PointSearch {
    type State = State;
    type Found = PointFit;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn found(&self) -> Option<PointFit> {
        Some(self.state.fit.clone())
    }

    /// Each start goes on from its best point, and the best start from the best of all.
    fn restore(&mut self, held: Held<PointFit>, _: &mut Context<'_>) -> Result<()> {
        let (Some(fit), scale) = (held.found, self.coordinates()) else { return Ok(()) };
        let ends = fit.ends.chunks_exact(self.space.dimension());
        let mut ends: Vec<(&[f64], f64)> = ends.zip(fit.end_losses).collect();
        if let Some(best) = ends.iter_mut().min_by(|a, b| a.1.total_cmp(&b.1)) {
            *best = (&fit.parameters, fit.loss);
        }
        let search = |((point, loss), stream)| {
            Search::new(scale.position(point), loss, scale.steps(LOCAL_STEP), stream)
        };
        self.state.searches = ends.into_iter().zip(self.seed.slots(4, 0)).map(search).collect();
        Ok(())
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        let scale = self.coordinates();
        let began = Instant::now();
        let mut finished = self.advance(&scale, context)?;
        while !finished && began.elapsed() < STEP_TIME {
            let before = context.ledger.clone();
            match self.advance(&scale, context) {
                // The next step reports it, so that this one's work is kept.
                Err(Error::MaxRuns) => {
                    context.ledger = before;
                    break;
                }
                outcome => finished = outcome?,
            }
        }
        if self.state.probes.is_none() {
            self.state.fit = self.best_so_far(&scale);
        }
        let (parameters, values) = (self.state.fit.parameters.clone(), vec![self.state.fit.loss]);
        let (level, weights) = (1.0, vec![1.0]);
        let level =
            Sample { level, parameters, weights, values, effective_size: 1.0, ..Sample::default() };
        let ended = self.state.searches.iter().filter(|search| search.has_ended(ROUGH)).count();
        let progress = if self.state.restarts > 0 {
            1.0
        } else {
            ended as f64 / self.state.searches.len() as f64
        };
        Ok(Step { level: Some(level), finished, progress: 0.9 * progress, ..Step::default() })
    }
}

impl PointSearch {
    fn coordinates(&self) -> Coordinates {
        Coordinates::new(&self.space, 0..self.space.dimension())
    }

    /// Does one piece of the work, or nothing if it fails, and says whether that was the last.
    fn advance(&mut self, scale: &Coordinates, context: &mut Context<'_>) -> Result<bool> {
        if self.state.probes.is_some() {
            return self.probe(context);
        }
        if self.state.searches.is_empty() {
            self.state.searches = self.first_searches(scale, context)?;
            return Ok(false);
        }
        if self.breed(scale, context)? {
            return Ok(false);
        }
        let mut fit = self.best_so_far(scale);
        // A search can settle early in a narrow valley, which a fresh one from there reveals.
        let gained =
            self.state.restarted_at - fit.loss > 100.0 * ROUGH * self.state.restarted_at.abs();
        if self.state.restarts == 0 || (gained && self.state.restarts < MOST_RESTARTS) {
            let (best, stream) =
                (self.lowest().clone(), self.seed.child(1, self.state.restarts + 1));
            let fresh = Search::new(best.best.clone(), fit.loss, scale.steps(LOCAL_STEP), stream);
            (self.state.restarts, self.state.restarted_at) = (self.state.restarts + 1, fit.loss);
            (self.state.searches, self.state.fit) = (vec![best, fresh], fit);
            return Ok(false);
        }
        fit.converged = !self.lowest().is_exhausted();
        for index in 0..self.space.dimension() {
            if self.settle_on_bound(&mut fit, index, context)? {
                fit.on_bound.push(index);
            }
        }
        let axes = self.scan_axes(&fit, context)?;
        fit.flat = (0..axes.len()).filter(|&index| axes[index].is_flat).collect();
        fit.redundant = fit.flat.clone();
        (self.state.fit, self.state.probes) = (fit, Some(Probes::new(axes)));
        Ok(false)
    }

    /// Takes each search that has not ended through a generation, and says whether there was one.
    fn breed(&mut self, scale: &Coordinates, context: &mut Context<'_>) -> Result<bool> {
        let spread = if self.state.restarts == 0 { ROUGH } else { FINE };
        let running = self.state.searches.iter().enumerate().filter(|it| !it.1.has_ended(spread));
        let asked: Vec<(usize, Generation)> = running.map(|(i, it)| (i, it.ask())).collect();
        if asked.is_empty() {
            return Ok(false);
        }
        let candidates = asked.iter().flat_map(|it| scale.parameters(it.1.candidates.as_slice()));
        let losses = self.losses(&candidates.collect::<Vec<_>>(), context)?;
        for ((index, generation), losses) in
            asked.iter().zip(losses.chunks(losses.len() / asked.len()))
        {
            self.state.searches[*index].tell(generation, losses);
        }
        Ok(true)
    }

    fn lowest(&self) -> &Search {
        self.state
            .searches
            .iter()
            .min_by(|a, b| a.least.total_cmp(&b.least))
            .expect("there is a start")
    }

    fn best_so_far(&self, scale: &Coordinates) -> PointFit {
        let (best, mut fit) = (self.lowest(), self.state.fit.clone());
        (fit.parameters, fit.loss) = (scale.parameters(&best.best).collect(), best.least);
        if self.state.restarts == 0 {
            fit.ends =
                self.state.searches.iter().flat_map(|it| scale.parameters(&it.best)).collect();
            fit.end_losses = self.state.searches.iter().map(|search| search.least).collect();
        }
        fit
    }

    /// Infinite where a run fails. One stream serves every run, so that the loss of a simulator
    /// with noise is still a function of the parameters.
    fn losses(&self, parameters: &[f64], context: &mut Context<'_>) -> Result<Vec<f64>> {
        let streams = vec![self.seed; parameters.len() / self.space.dimension()];
        let losses = context.evaluate(Batch::new(parameters, &streams))?;
        Ok(losses
            .into_iter()
            .map(|loss| if loss.is_finite() { loss } else { f64::INFINITY })
            .collect())
    }

    /// Moves a parameter that has all but reached a bound onto it, if the loss there is as good.
    fn settle_on_bound(
        &self,
        fit: &mut PointFit,
        index: usize,
        context: &mut Context<'_>,
    ) -> Result<bool> {
        let extent = self.space.extent(index);
        let (value, (lower, upper)) = (fit.parameters[index], extent.bounds);
        let bound = if value - lower < upper - value { lower } else { upper };
        let gap = (value - bound).abs() / extent.quartile_range();
        if gap > 1e-4 {
            return Ok(false);
        }
        // The model may fail at the bound itself, so a point most of the way there is tried too.
        for trial in [bound, bound + 0.1 * (value - bound)] {
            let mut parameters = fit.parameters.clone();
            parameters[index] = trial;
            let loss = self.losses(&parameters, context)?[0];
            if loss <= fit.loss + ROUGH * fit.loss.abs() {
                (fit.parameters, fit.loss) = (parameters, loss);
                return Ok(true);
            }
        }
        Ok(gap < 1e-12 && bound != 0.0)
    }
}
