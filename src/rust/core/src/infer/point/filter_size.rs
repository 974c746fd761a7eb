//! The size at which a particle filter's log-likelihood has a given sd, near the posterior's mode.

use serde::{Deserialize, Serialize};

use super::search::Search;
use crate::Result;
use crate::evaluate::{Ask, Batch};
use crate::infer::covariance::dot;
use crate::infer::replicated::replicate;
use crate::infer::{Context, Sampler, Step};
use crate::prior::{Scale, Space};
use crate::stream::Stream;
use crate::weights::weighted_variance;

/// The filter's size for each further batch from the prior, while no draw explains the data.
const SIZES: [usize; 6] = [128, 128, 128, 512, 2048, 8192];
/// The number of best points at which the variance is measured.
const ELITE: usize = 6;
/// The search ends when this many generations improve their best quarter's log density by under one.
const PATIENCE: usize = 5;
const MOST_GENERATIONS: usize = 50;

#[derive(Debug, Clone, Deserialize)]
pub struct FilterSize {
    space: Space,
    seed: Stream,
    /// The number of points in `given`. With none, they are searched for.
    points: usize,
    given: Vec<f64>,
    target_sd: f64,
    /// No filter this large is tried.
    most_particles: usize,
    #[serde(skip)]
    state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    steps: u64,
    /// The batches from the prior that explained nothing.
    misses: usize,
    search: Option<Search>,
    /// Minus the log posterior density of the best points, and their normal scores.
    elite: Vec<(f64, Vec<f64>)>,
    /// After each generation, the least lower quartile of any generation's losses.
    quartiles: Vec<f64>,
    /// The sizes that were too small to measure the variance at.
    too_small: u32,
    wanted: Option<f64>,
}

impl Sampler for FilterSize {
    type State = State;
    type Found = f64;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn found(&self) -> Option<f64> {
        self.state.wanted
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        self.state.steps += 1;
        let quartiles = &self.state.quartiles;
        let has_settled = quartiles.windows(PATIENCE + 1).any(|it| it[0] - it[PATIENCE] < 1.0);
        if self.points > 0 || has_settled || quartiles.len() == MOST_GENERATIONS {
            self.measure(context)?;
        } else if let Some(search) = self.state.search.take() {
            self.breed(search, context)?;
        } else {
            self.start(context)?;
        }
        Ok(Step { finished: self.state.wanted.is_some(), ..Step::default() })
    }
}

impl FilterSize {
    fn streams(&self, count: usize) -> Vec<Stream> {
        self.seed.child(0, 0).slots(self.state.steps, 0).take(count).collect()
    }

    /// Minus the log posterior density at each point on the normal scale. The best join the elite.
    fn losses(&mut self, scores: &[f64], context: &mut Context<'_>) -> Result<Vec<f64>> {
        let points = scores.chunks_exact(self.space.dimension());
        let (parameters, streams) = (self.space.parameters(scores), self.streams(points.len()));
        let ask = Ask { filter_particles: Some(SIZES[self.state.misses]), ..Ask::default() };
        let mut losses = context.evaluate(Batch::new(&parameters, &streams).asking(&ask))?;
        let elite = &mut self.state.elite;
        for (loss, point) in losses.iter_mut().zip(points) {
            *loss = (*loss + dot(point, point) / 2.0).min(f64::INFINITY);
            elite.extend(loss.is_finite().then(|| (*loss, point.to_vec())));
        }
        elite.sort_by(|a, b| a.0.total_cmp(&b.0));
        elite.truncate(ELITE);
        Ok(losses)
    }

    fn start(&mut self, context: &mut Context<'_>) -> Result<()> {
        let dimension = self.space.dimension();
        let count = (12 * dimension).max(48);
        let mut scores = vec![0.0; count * dimension];
        let mut generator = self.seed.child(0, self.state.steps).generator();
        for point in scores.chunks_exact_mut(dimension) {
            self.space.draw(Scale::NormalScore, &mut generator, point);
        }
        self.losses(&scores, context)?;
        self.state.search = self.state.elite.first().map(|(loss, best)| {
            let mut search = Search::new(best.clone(), *loss, vec![0.5; dimension], self.seed);
            search.parents = (count / 2) as f64;
            search
        });
        self.state.misses += usize::from(self.state.elite.is_empty());
        if self.state.misses < SIZES.len() { Ok(()) } else { Err(context.all_failed()) }
    }

    fn breed(&mut self, mut search: Search, context: &mut Context<'_>) -> Result<()> {
        let generation = search.ask();
        let mut losses = self.losses(generation.candidates.as_slice(), context)?;
        search.tell(&generation, &losses);
        // Such large generations would soon lengthen the step far past the spread of the prior.
        search.step = search.step.min(1.0);
        self.state.search = Some(search);
        // The least loss would be a lucky estimate, which later generations could not beat.
        losses.sort_by(f64::total_cmp);
        let least = self.state.quartiles.last().copied().unwrap_or(f64::INFINITY);
        self.state.quartiles.push(least.min(losses[losses.len() / 4]));
        Ok(())
    }

    /// The variance falls as one over the particles, once it is small and no estimate is zero.
    fn measure(&mut self, context: &mut Context<'_>) -> Result<()> {
        let mut parameters = self.given.clone();
        parameters.extend(self.state.elite.iter().flat_map(|it| self.space.parameters(&it.1)));
        let points = self.points + self.state.elite.len();
        let (replicates, particles) =
            (48usize.div_ceil(points).max(2), SIZES[0] << (2 * self.state.too_small));
        let (parameters, streams) =
            replicate(Batch::new(&parameters, &self.streams(points)), 0..points, replicates);
        let ask = Ask { filter_particles: Some(particles), ..Ask::default() };
        let values = context.evaluate(Batch::new(&parameters, &streams).asking(&ask))?;

        let (equal, unbiased) =
            (vec![1.0; replicates], replicates as f64 / (replicates - 1) as f64);
        let variance =
            |values: &[f64]| unbiased * weighted_variance(values.iter().copied(), &equal);
        let usable: Vec<f64> =
            values.chunks(replicates).map(variance).filter(|it| it.is_finite()).collect();
        let mean = usable.iter().sum::<f64>() / usable.len() as f64;
        let variance = if 2 * usable.len() >= points { mean } else { f64::INFINITY };
        if variance > 3.0 && 4 * particles < self.most_particles {
            self.state.too_small += 1;
        } else {
            let least = if usable.len() < points { 2.0 } else { 0.0 };
            let factor = (variance / self.target_sd.powi(2)).max(least);
            self.state.wanted = Some(particles as f64 * factor);
        }
        Ok(())
    }
}
