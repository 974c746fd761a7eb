//! The size at which a particle filter's log-likelihood has a given sd, near the posterior's mode.

use serde::{Deserialize, Serialize};

use super::search::{Generation, Search};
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
/// The number of searches, and of the best points at which the variance is measured.
const ELITE: usize = 6;
/// The search ends when this many generations raise the elite's log density by less than one.
const PATIENCE: usize = 4;
const MOST_GENERATIONS: usize = 60;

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
    searches: Vec<Search>,
    /// Minus the log posterior density of the best points, and their normal scores.
    elite: Vec<(f64, Vec<f64>)>,
    /// The elite's median after each generation.
    medians: Vec<f64>,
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
        let medians = &self.state.medians;
        let has_settled = medians.windows(PATIENCE + 1).any(|it| it[0] - it[PATIENCE] < 1.0);
        if self.points > 0 || has_settled || medians.len() == MOST_GENERATIONS {
            self.measure(context)?;
        } else if self.state.searches.is_empty() {
            self.start(context)?;
        } else {
            self.breed(context)?;
        }
        Ok(Step { finished: self.state.wanted.is_some(), ..Step::default() })
    }
}

impl FilterSize {
    fn streams(&self, count: usize) -> Vec<Stream> {
        self.seed.slots(self.state.steps, 0).take(count).collect()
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
        let mut scores = vec![0.0; (12 * dimension).max(48) * dimension];
        let mut generator = self.seed.child(self.state.steps, 1).generator();
        for point in scores.chunks_exact_mut(dimension) {
            self.space.draw(Scale::NormalScore, &mut generator, point);
        }
        self.losses(&scores, context)?;
        let starts = self.state.elite.iter().cycle().take(ELITE).zip(self.seed.slots(0, 0));
        let searches = starts.map(|((loss, at), stream)| {
            Search::new(at.clone(), *loss, vec![0.3; dimension], stream)
        });
        self.state.searches = searches.collect();
        self.state.misses += usize::from(self.state.elite.is_empty());
        if self.state.misses < SIZES.len() { Ok(()) } else { Err(context.all_failed()) }
    }

    fn breed(&mut self, context: &mut Context<'_>) -> Result<()> {
        let asked: Vec<Generation> = self.state.searches.iter().map(Search::ask).collect();
        let scores: Vec<f64> = asked.iter().flat_map(|it| &it.candidates).copied().collect();
        let losses = self.losses(&scores, context)?;
        let each = asked.iter().zip(losses.chunks(losses.len() / ELITE));
        for (search, (generation, losses)) in self.state.searches.iter_mut().zip(each) {
            search.tell(generation, losses);
        }
        self.state.medians.push(self.state.elite[self.state.elite.len() / 2].0);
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
