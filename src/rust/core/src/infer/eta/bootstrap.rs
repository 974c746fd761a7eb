//! Bootstrap coverage (Syring and Martin 2019): the eta at which the posteriors of
//! Bayesian-bootstrap data sets hold the fit as often as their level claims.

use std::f64::consts::SQRT_2;

use serde::{Deserialize, Serialize};

use super::study::{Halt, Study, Work};
use crate::Error;
use crate::error::ensure_intact;
use crate::evaluate::loss::LossKind;
use crate::infer::{Context, Sampler, Step};
use crate::prior::Space;
use crate::stream::Stream;
use crate::weights::weighted_quantiles;

/// The ratio between neighbouring etas of the search, and the most that it tries each way.
const GRID_RATIO: f64 = SQRT_2;
const MOST_GRID_STEPS: usize = 24;

#[derive(Debug, Clone, Deserialize)]
pub struct Bootstrap {
    pub space: Space,
    pub seed: Stream,
    pub fit: Vec<f64>,
    /// The parameters whose coverage counts. No central interval holds a fit on a bound.
    pub counted: Vec<usize>,
    pub blocks: Vec<usize>,
    pub kind: LossKind,
    pub replicates: usize,
    pub level: f64,
    /// The seconds after which a step ends. Where it ends changes no result.
    pub pause_after: f64,
    #[serde(skip)]
    pub state: State,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    work: Option<Work>,
    coverage: Option<Coverage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Coverage {
    pub eta: f64,
    /// For each counted parameter, the share of replicates whose interval holds the fit, before
    /// eta is lowered for what the replicates understate.
    pub coverages: Vec<f64>,
    /// How many replicates needed a sampler of their own.
    pub separate: usize,
    pub failed: Vec<FailedReplicate>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailedReplicate {
    /// From one.
    pub index: usize,
    pub reason: String,
}

impl Sampler for Bootstrap {
    type State = State;
    type Found = Coverage;

    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn found(&self) -> Option<Coverage> {
        self.state.coverage.clone()
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step, Error> {
        ensure_intact(context.abilities().terms, "its loss has no terms")?;
        let work = self.state.work.take().unwrap_or_else(|| Work::new(self));
        let mut study = Study::new(self, work, context);
        self.state = match self.search(&mut study, context) {
            Ok(coverage) => State { work: None, coverage: Some(coverage) },
            Err(Halt::Paused) => State { work: Some(study.work), coverage: None },
            Err(Halt::Failed(error)) => return Err(error),
        };
        Ok(Step { finished: self.state.coverage.is_some(), ..Step::default() })
    }
}

impl Bootstrap {
    fn search(&self, study: &mut Study<'_>, context: &mut Context<'_>) -> Result<Coverage, Halt> {
        let mut eta = study.first_guess(context)?;
        let mut margins = study.margins(eta, context)?;
        for _ in 0..MOST_GRID_STEPS {
            if share(&margins, holds) < self.level {
                break;
            }
            eta *= GRID_RATIO;
            margins = study.margins(eta, context)?;
        }
        if share(&margins, holds) >= self.level {
            return Err(Error::Sampler(
                "The intervals hold the fit at every eta tried, so the data say too little about \
                 most parameters for coverage to choose one. Fix those that they cannot identify."
                    .into(),
            )
            .into());
        }
        let eta = self.descend(study, eta, margins, context)?;
        let margins = study.margins(eta, context)?;
        let coverages =
            (0..self.counted.len()).map(|j| self.share_of(j, &margins, holds)).collect();
        let eta = eta * study.spread_ratio(eta, context)?;
        let separate = study.work.separate.iter().flatten().count();
        Ok(Coverage { eta, coverages, separate, failed: study.work.failed.clone() })
    }

    /// A threshold is the largest eta whose interval holds the fit. Going down from `eta` finds
    /// the thresholds in falling order, and so can stop once it has passed the wanted quantile.
    fn descend(
        &self,
        study: &mut Study<'_>,
        mut eta: f64,
        mut above: Vec<f64>,
        context: &mut Context<'_>,
    ) -> Result<f64, Halt> {
        let found = |log_threshold: f64| log_threshold > f64::NEG_INFINITY;
        let start = |&margin: &f64| if holds(margin) { libm::log(eta) } else { f64::NEG_INFINITY };
        let mut thresholds: Vec<f64> = above.iter().map(start).collect();
        for _ in 0..MOST_GRID_STEPS {
            eta /= GRID_RATIO;
            let margins = study.margins(eta, context)?;
            for ((threshold, &margin), above) in thresholds.iter_mut().zip(&margins).zip(&above) {
                if margin.is_nan() {
                    *threshold = f64::NAN;
                } else if holds(margin) && !found(*threshold) {
                    *threshold =
                        libm::log(eta) + libm::log(GRID_RATIO) * (1.0 - margin) / (above - margin);
                }
            }
            if share(&thresholds, found) >= self.level {
                let known = thresholds.iter().filter(|threshold| !threshold.is_nan());
                let logs: Vec<f64> = known.map(|threshold| threshold.max(libm::log(eta))).collect();
                let equal = vec![1.0; logs.len()];
                return Ok(libm::exp(weighted_quantiles(&logs, &equal, &[1.0 - self.level])[0]));
            }
            above = margins;
        }
        let missed = |&(j, _): &(usize, &usize)| self.share_of(j, &thresholds, found) < self.level;
        let missed = self.counted.iter().enumerate().filter(missed);
        let names: Vec<String> =
            missed.map(|(_, &j)| format!("`{}`", self.space.name(j))).collect();
        Err(Error::Sampler(format!(
            "No eta gives the coverage asked for: the intervals of {} miss the fit too often at \
             every eta. The prior may disagree with the data, or the data may not identify it.",
            names.join(", ")
        ))
        .into())
    }

    fn share_of(&self, parameter: usize, table: &[f64], test: impl Fn(f64) -> bool) -> f64 {
        let column = table[parameter..].iter().step_by(self.counted.len());
        share(&column.copied().collect::<Vec<_>>(), test)
    }
}

fn holds(margin: f64) -> bool {
    margin <= 1.0
}

/// The share that pass, leaving out the NaN of failed replicates.
fn share(values: &[f64], test: impl Fn(f64) -> bool) -> f64 {
    let known = values.iter().filter(|value| !value.is_nan());
    known.clone().filter(|&&value| test(value)).count() as f64 / known.count() as f64
}
