//! Lazy ABC (Prangle 2016): giving up runs that have fallen behind every hit so far.
//!
//! Such a run could still end as a hit. So a share of the runs is spared, and a spared hit that was
//! behind stands for those that were given up. That keeps every estimate unbiased.

use serde::{Deserialize, Serialize};

use super::draws::Draws;
use crate::Result;
use crate::evaluate::{Batch, Pace};
use crate::infer::Context;

/// One run in this many is spared.
const SPARED: usize = 8;
/// The hits that limits need, and that are enough for them.
const FEWEST_HITS: usize = 100;
const ENOUGH_HITS: usize = 1000;
/// A limit is past the worst hit by this share of the gap between that hit and the mean.
const MARGIN: f64 = 0.15;

/// By default, it gives up no run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lazy {
    /// The stage of each observation.
    stages: Vec<usize>,
    /// For some hits, one after another, the distance at the end of each stage.
    #[serde(default)]
    profiles: Vec<f64>,
}

/// A run's distance, and the number of runs that it stands for.
pub struct Outcome {
    pub distance: f64,
    pub worth: f64,
}

impl Lazy {
    /// Evaluates the runs, and learns from their hits for the next call.
    pub fn evaluate(
        &mut self,
        runs: &Draws,
        tolerance: f64,
        context: &mut Context<'_>,
    ) -> Result<Vec<Outcome>> {
        let all = Batch::new(&runs.parameters, &runs.streams).within(tolerance);
        let count = self.stages.iter().max().map_or(1, |last| last + 1);
        let pace = |limits| Pace { stages: self.stages.clone(), limits };
        let free = pace(vec![f64::INFINITY; count - 1]);
        let values = if count == 1 {
            context.evaluate(all)?
        } else {
            let useful = self.profiles.chunks_exact(count).filter(|it| it[count - 1] <= tolerance);
            self.profiles = useful.flatten().copied().collect();
            if let Some(limits) = self.limits(count) {
                return self.evaluate_lazily(all, &free, &pace(limits), context);
            }
            context.evaluate(all.at_pace(&free))?
        };
        // An evaluator that cannot stop a run early gives its distance alone.
        let width = values.len() / all.runs();
        if width < count {
            self.stages.clear();
        }
        Ok(values.chunks_exact(width).map(|profile| self.note(profile, 1.0)).collect())
    }

    fn evaluate_lazily(
        &mut self,
        all: Batch<'_>,
        free: &Pace,
        pace: &Pace,
        context: &mut Context<'_>,
    ) -> Result<Vec<Outcome>> {
        let (spared, others) = all.split_at(all.runs().div_ceil(SPARED));
        let mut values = context.evaluate(spared.at_pace(free))?;
        values.extend(context.evaluate(others.at_pace(pace))?);
        let worth_if_behind = all.runs() as f64 / spared.runs() as f64;
        let outcome = |profile: &[f64]| {
            let is_behind = profile.iter().zip(&pace.limits).any(|(part, limit)| part > limit);
            self.note(profile, if is_behind { worth_if_behind } else { 1.0 })
        };
        Ok(values.chunks_exact(pace.limits.len() + 1).map(outcome).collect())
    }

    fn note(&mut self, profile: &[f64], worth: f64) -> Outcome {
        let distance = profile[profile.len() - 1];
        let is_news = self.profiles.len() < ENOUGH_HITS * profile.len() || worth > 1.0;
        if profile.len() > 1 && distance.is_finite() && is_news {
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
    use crate::evaluate::{Evaluations, Evaluator, Measure};
    use crate::stream::Stream;
    use crate::workers::Workers;

    /// A run's two observations are its parameters, and the data are zero.
    struct Echo(Measure);

    impl Evaluator for Echo {
        fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
            self.0.set_pace(batch.pace);
            let mut evaluations = Evaluations::default();
            for run in batch.parameters.chunks(2) {
                evaluations.push(&self.0, run, &[0.0; 2], batch.tolerance, None);
            }
            Ok(evaluations)
        }
    }

    #[test]
    fn spared_hits_stand_for_those_given_up_and_teach_the_limits() {
        let (mut echo, workers) = (Echo(Measure::Distance(Distance::L1)), Workers::new(1));
        let mut lazy = Lazy { stages: vec![0, 1], ..Lazy::default() };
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
