//! Where the searches begin.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::coordinate::Coordinates;
use super::search::Search;
use super::{LOCAL_STEP, PointSearch};
use crate::Result;
use crate::infer::Context;
use crate::prior::Space;
use crate::stream::Stream;

/// For successive starts: whether the draws are shrunk, and the first step, as a share of the
/// priors' spread. A long step would take a shrunk start straight out of its small scale.
const GROUPS: [(bool, f64); 4] = [(false, 0.1), (true, 0.01), (false, 0.4), (true, 0.03)];

impl PointSearch {
    /// Each drawn start is the best of its own group of draws, so that the starts stay diverse.
    pub(super) fn first_searches(
        &self,
        scale: &Coordinates,
        context: &mut Context<'_>,
    ) -> Result<Vec<Search>> {
        let PointSearch { space, seed, starts, given, .. } = self;
        let mut searches = Vec::new();
        for (index, point) in (0..).zip(given.chunks_exact(space.dimension())) {
            searches.extend(self.start(scale, point, LOCAL_STEP, seed.child(2, index), context)?);
        }
        let wanted = searches.len() + starts;
        // Where most runs fail, a group may hold no start, so further groups are allowed.
        for (group, stream) in seed.slots(0, 0).take(100 + 10 * starts).enumerate() {
            if searches.len() == wanted {
                break;
            }
            let (shrunk, step) = GROUPS[group % GROUPS.len()];
            let draws = draw_group(space, shrunk, stream.child(0, 0));
            searches.extend(self.start(scale, &draws, step, stream, context)?);
        }
        if searches.is_empty() { Err(context.all_failed()) } else { Ok(searches) }
    }

    /// A search from the best of the candidates, unless they all fail.
    fn start(
        &self,
        scale: &Coordinates,
        candidates: &[f64],
        step: f64,
        stream: Stream,
        context: &mut Context<'_>,
    ) -> Result<Option<Search>> {
        let losses = self.losses(candidates, context)?;
        let rows = candidates.chunks_exact(self.space.dimension()).zip(losses);
        let best = rows.filter(|row| row.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
        Ok(best.map(|(point, loss)| {
            Search::new(scale.position(point), loss, scale.steps(step), stream)
        }))
    }
}

/// Draws from the priors. A rate often lies decades below the top of a vague prior, where few of
/// its draws fall, so `shrunk` draws are pulled towards their lower bounds by up to three decades.
fn draw_group(space: &Space, shrunk: bool, stream: Stream) -> Vec<f64> {
    let mut generator = stream.generator();
    let dimension = space.dimension();
    let pair = |_| (generator.sample::<f64, _>(StandardNormal), generator.random::<f64>());
    let (scores, powers): (Vec<_>, Vec<_>) =
        (0..(30 + 10 * dimension) * dimension).map(pair).unzip();
    let lowers: Vec<f64> = (0..dimension).map(|j| space.extent(j).bounds.0).collect();
    let mut draws = space.parameters(&scores);
    for ((draw, power), lower) in draws.iter_mut().zip(powers).zip(lowers.iter().cycle()) {
        if shrunk && lower.is_finite() {
            *draw = lower + libm::pow(1e-3, power) * (*draw - lower);
        }
    }
    draws
}
