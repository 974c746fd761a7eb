//! Where the searches begin.

use rand::RngExt;

use super::coordinate::Space;
use super::search::Search;
use super::{LOCAL_STEP, PointSearch};
use crate::Result;
use crate::infer::Context;
use crate::prior::Prior;
use crate::stream::Stream;

/// For successive starts: whether the draws are shrunk, and the first step, as a share of the
/// priors' spread. A long step would take a shrunk start straight out of its small scale.
const GROUPS: [(bool, f64); 4] = [(false, 0.1), (true, 0.01), (false, 0.4), (true, 0.03)];

impl PointSearch {
    /// Each drawn start is the best of its own group of draws, so that the starts stay diverse.
    pub(super) fn first_searches(
        &self,
        space: &Space,
        context: &mut Context<'_>,
    ) -> Result<Vec<Search>> {
        let PointSearch { priors, seed, starts, given, .. } = self;
        let mut searches = Vec::new();
        for (index, point) in (0..).zip(given.chunks_exact(priors.len())) {
            searches.extend(self.start(space, point, LOCAL_STEP, seed.child(2, index), context)?);
        }
        let wanted = searches.len() + starts;
        // Where most runs fail, a group may hold no start, so further groups are allowed.
        for (group, stream) in seed.slots(0, 0).take(100 + 10 * starts).enumerate() {
            if searches.len() == wanted {
                break;
            }
            let (shrunk, step) = GROUPS[group % GROUPS.len()];
            let draws = draw_group(priors, shrunk, stream.child(0, 0));
            searches.extend(self.start(space, &draws, step, stream, context)?);
        }
        if searches.is_empty() { Err(context.all_failed()) } else { Ok(searches) }
    }

    /// A search from the best of the candidates, unless they all fail.
    fn start(
        &self,
        space: &Space,
        candidates: &[f64],
        step: f64,
        stream: Stream,
        context: &mut Context<'_>,
    ) -> Result<Option<Search>> {
        let losses = self.losses(candidates, context)?;
        let rows = candidates.chunks_exact(self.priors.len()).zip(losses);
        let best = rows.filter(|row| row.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
        Ok(best.map(|(point, loss)| {
            Search::new(space.position(point), loss, space.steps(step), stream)
        }))
    }
}

/// Draws from the priors. A rate often lies decades below the top of a vague prior, where few of
/// its draws fall, so `shrunk` draws are pulled towards their lower bounds by up to three decades.
fn draw_group(priors: &[Prior], shrunk: bool, stream: Stream) -> Vec<f64> {
    let mut generator = stream.generator();
    let draw = |prior: &Prior| {
        let (draw, lower) = (prior.draw(&mut generator), prior.bounds().0);
        let factor = libm::pow(1e-3, generator.random());
        if shrunk && lower.is_finite() { lower + factor * (draw - lower) } else { draw }
    };
    priors.iter().cycle().take((30 + 10 * priors.len()) * priors.len()).map(draw).collect()
}
