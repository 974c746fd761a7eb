//! Lazy ABC (Prangle 2016): giving up runs that have fallen behind every hit so far.
//!
//! Such a run could still end as a hit. So a share of the runs is spared, and a spared hit that was
//! behind stands for those that were given up. That keeps every estimate unbiased.

use serde::{Deserialize, Serialize};

use super::draws::Draws;
use crate::Result;
use crate::evaluate::{Ask, Batch};
use crate::infer::Context;

/// One run in this many is spared.
const SPARED: usize = 8;
/// The hits that limits need, and that are enough for them.
const FEWEST_HITS: usize = 100;
const ENOUGH_HITS: usize = 1000;
/// A limit is past the worst hit by this share of the gap between that hit and the mean.
const MARGIN: f64 = 0.15;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lazy {
    /// For some hits, one after another, the distance at the end of each stage.
    profiles: Vec<f64>,
}

/// A run's distance, and the number of runs that it stands for.
pub struct Outcome {
    pub distance: f64,
    pub worth: f64,
}

pub fn evaluate_whole(runs: &Draws, tolerance: f64, context: &mut Context) -> Result<Vec<Outcome>> {
    let ask = Ask::within(tolerance);
    let distances = context.evaluate(Batch::new(&runs.parameters, &runs.streams).asking(&ask))?;
    Ok(distances.into_iter().map(|distance| Outcome { distance, worth: 1.0 }).collect())
}

impl Lazy {
    /// Evaluates the runs, and learns from their hits for the next call.
    pub fn evaluate(
        &mut self,
        runs: &Draws,
        tolerance: f64,
        context: &mut Context<'_>,
    ) -> Result<Vec<Outcome>> {
        let (all, count) =
            (Batch::new(&runs.parameters, &runs.streams), context.abilities().stages);
        let within = |limits| Ask { limits, ..Ask::within(tolerance) };
        let free = within(vec![f64::INFINITY; count - 1]);
        let useful = self.profiles.chunks_exact(count).filter(|it| it[count - 1] <= tolerance);
        self.profiles = useful.flatten().copied().collect();
        let Some(pace) = self.limits(count).map(within) else {
            let values = context.evaluate(all.asking(&free))?;
            return Ok(values.chunks_exact(count).map(|profile| self.note(profile, 1.0)).collect());
        };
        let (spared, others) = all.split_at(all.runs().div_ceil(SPARED));
        let mut values = context.evaluate(spared.asking(&free))?;
        values.extend(context.evaluate(others.asking(&pace))?);
        let worth_if_behind = all.runs() as f64 / spared.runs() as f64;
        let outcome = |profile: &[f64]| {
            let is_behind = profile.iter().zip(&pace.limits).any(|(part, limit)| part > limit);
            self.note(profile, if is_behind { worth_if_behind } else { 1.0 })
        };
        Ok(values.chunks_exact(count).map(outcome).collect())
    }

    fn note(&mut self, profile: &[f64], worth: f64) -> Outcome {
        let distance = profile[profile.len() - 1];
        let is_news = self.profiles.len() < ENOUGH_HITS * profile.len() || worth > 1.0;
        if distance.is_finite() && is_news {
            self.profiles.extend(profile);
        }
        Outcome { distance, worth }
    }

    fn limits(&self, count: usize) -> Option<Vec<f64>> {
        let hits = self.profiles.len() / count;
        let limit = |stage: usize| {
            let parts = self.profiles[stage..].iter().step_by(count);
            let worst = parts.clone().copied().fold(0.0, f64::max);
            worst + MARGIN * (worst - parts.sum::<f64>() / hits as f64).max(0.0)
        };
        (hits >= FEWEST_HITS).then(|| (0..count - 1).map(limit).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::distance::Distance;
    use crate::evaluate::{Abilities, Evaluations, Evaluator, Measure};
    use crate::stream::Stream;
    use crate::workers::Workers;

    /// A run's two observations are its parameters, and the data are zero.
    struct Echo(Measure);

    impl Evaluator for Echo {
        fn abilities(&self) -> Abilities {
            self.0.abilities(2, 2)
        }

        fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
            self.0.set_pace(&[0, 1], &batch.ask.limits);
            let mut evaluations = Evaluations::default();
            for run in batch.parameters.chunks(2) {
                evaluations.push(&self.0, run, &[0.0; 2], batch.ask.tolerance, None);
            }
            Ok(evaluations)
        }
    }

    #[test]
    fn spared_hits_stand_for_those_given_up_and_teach_the_limits() {
        let (mut echo, workers) = (Echo(Measure::Distance(Distance::L1)), Workers::new(1));
        let mut lazy = Lazy::default();
        let mut hits_and_worth = |pattern: &[f64]| {
            let (parameters, streams) = (pattern.repeat(80), vec![Stream(1.0); 40 * pattern.len()]);
            let runs = Draws { normals: Vec::new(), parameters, streams };
            let outcomes = lazy.evaluate(&runs, 1.0, &mut Context::new(&mut echo, &workers));
            let hits = outcomes.unwrap().into_iter().filter(|it| it.distance <= 1.0);
            hits.fold((0, 0.0), |(count, worth), hit| (count + 1, worth + hit.worth))
        };
        let (early, late, miss) = ([0.1, 0.8], [0.8, 0.1], [0.8, 0.8]);
        assert_eq!(hits_and_worth(&[early, early, miss].concat()), (160, 160.0));
        assert_eq!(hits_and_worth(&[early, late, miss].concat()), (90, 160.0));
        assert_eq!(hits_and_worth(&[early, late, miss].concat()), (160, 160.0));
    }
}
