//! The posteriors of the replicates, sampled as far as they have been asked for.
//!
//! The data are tempered once, and every replicate reweights those runs. Only a replicate that is
//! left with too few effective points gets a sampler of its own.

use std::time::Instant;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::bootstrap::{Bootstrap, FailedReplicate};
use super::ladder::{Ladder, Reading};
use super::leverage::absorbed_share;
use super::replicates::Replicates;
use crate::Error;
use crate::infer::Context;
use crate::prior::normal_quantile;
use crate::weights::{gather, weighted_variance};

const SHARED_PARTICLES: usize = 2000;
const LEAST_EFFECTIVE_SIZE: f64 = 200.0;

/// What a study has done so far. The search for eta is replayed over it after a pause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    shared: Ladder,
    /// For each shared rung that has been read, each point's loss, replicate after replicate.
    losses: Vec<Vec<f64>>,
    pub(super) separate: Vec<Option<Ladder>>,
    pub(super) failed: Vec<FailedReplicate>,
    first_guess: Option<f64>,
    /// The answers to the search's questions, in their order.
    margins: Vec<Vec<f64>>,
}

impl Work {
    pub(super) fn new(of: &Bootstrap) -> Self {
        let shared = Ladder::new(0, SHARED_PARTICLES);
        let (losses, failed, first_guess, margins) = Default::default();
        let separate = vec![None; of.replicates + 1];
        Self { shared, losses, separate, failed, first_guess, margins }
    }
}

/// Why a study gives no answer.
pub enum Halt {
    /// So that its work can be saved.
    Paused,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Study<'a> {
    of: &'a Bootstrap,
    replicates: Replicates<'a>,
    pub work: Work,
    /// The margins asked for so far.
    asked: usize,
    /// When this stretch of work began, and the runs spent by then.
    began: (Instant, u64),
}

impl<'a> Study<'a> {
    pub fn new(of: &'a Bootstrap, work: Work, context: &Context<'_>) -> Self {
        let replicates = Replicates::new(of.replicates, &of.blocks, of.kind, of.seed);
        Self { of, replicates, work, asked: 0, began: (Instant::now(), context.ledger.evaluations) }
    }

    fn pause_if_due(&self, context: &Context<'_>) -> Result<(), Halt> {
        let has_worked = context.ledger.evaluations > self.began.1;
        let is_due = self.began.0.elapsed().as_secs_f64() >= self.of.pause_after;
        if has_worked && is_due { Err(Halt::Paused) } else { Ok(()) }
    }

    /// Near the right eta, the change that a replicate makes to the log posterior has a variance
    /// of one for each parameter, and it grows in proportion to eta. Far below, intervals may miss
    /// the fit just because the priors are wide, so the search must not start there.
    pub fn first_guess(&mut self, context: &mut Context<'_>) -> Result<f64, Halt> {
        let (dimension, width) = (self.of.fit.len(), self.replicates.all().len().min(33));
        let rows: Vec<usize> = (0..SHARED_PARTICLES).step_by(10).collect();
        let equal = vec![1.0; rows.len()];
        loop {
            if let Some(guess) = self.work.first_guess {
                return Ok(guess);
            }
            self.pause_if_due(context)?;
            let rung = self.work.shared.add_rung(self.of, &self.replicates, context)?;
            let points = gather(&rung.parameters, dimension, &rows);
            let losses = self.replicates.losses((&points, dimension), 0..width, context)?;
            let variance = |of: &dyn Fn(&[f64]) -> f64| {
                weighted_variance(losses.chunks(width).map(|row| rung.level * of(row)), &equal)
            };
            let changes = (1..width).map(|r| variance(&|row| row[r] - row[0]));
            let change = changes.sum::<f64>() / (width - 1) as f64;
            // Blocks that all pull one way show a loss that is still falling, and no disagreement.
            if change - variance(&|row| row[0]) >= dimension as f64 / 2.0 {
                self.work.first_guess = Some(rung.level * dimension as f64 / change);
            }
        }
    }

    /// For each replicate and counted parameter, the fit's normal score in the posterior over that
    /// of the interval's end. NaN for a failed replicate.
    pub fn margins(&mut self, eta: f64, context: &mut Context<'_>) -> Result<Vec<f64>, Halt> {
        if self.asked == self.work.margins.len() {
            let margins = self.find_margins(eta, context)?;
            self.work.margins.push(margins);
        }
        self.asked += 1;
        Ok(self.work.margins[self.asked - 1].clone())
    }

    fn find_margins(&mut self, eta: f64, context: &mut Context<'_>) -> Result<Vec<f64>, Halt> {
        let (of, width) = (self.of, self.replicates.all().len());
        let pool = self.work.shared.pool(eta, self.of, &self.replicates, context)?;
        self.work.losses.resize(self.work.shared.rungs.len(), Vec::new());
        for rung in pool.span.clone() {
            if self.work.losses[rung].is_empty() {
                self.pause_if_due(context)?;
                let points = (&self.work.shared.rungs[rung].parameters[..], of.fit.len());
                let losses = self.replicates.losses(points, self.replicates.all(), context)?;
                self.work.losses[rung] =
                    DMatrix::from_row_slice(SHARED_PARTICLES, width, &losses).data.into();
            }
        }
        let readings = context.workers.map(of.replicates, 1, |r| {
            let rungs = self.work.losses[pool.span.clone()].iter();
            let losses =
                rungs.flat_map(|losses| &losses[(r + 1) * SHARED_PARTICLES..][..SHARED_PARTICLES]);
            pool.read(&self.work.shared, losses.copied(), &of.fit)
        })?;

        let end = normal_quantile((1.0 + of.level) / 2.0);
        let margin = |below: f64| normal_quantile(below.clamp(1e-9, 1.0 - 1e-9)).abs() / end;
        let mut margins = Vec::new();
        for (index, shared) in (1..).zip(readings) {
            let reading = if self.work.failed.iter().any(|failed| failed.index == index) {
                None
            } else if shared.effective_size >= LEAST_EFFECTIVE_SIZE {
                Some(shared)
            } else {
                self.pause_if_due(context)?;
                self.read_separately(index, eta, context)?
            };
            let of_parameter =
                |&j: &usize| reading.as_ref().map_or(f64::NAN, |r| margin(r.below_fit[j]));
            margins.extend(of.counted.iter().map(of_parameter));
        }
        if 2 * self.work.failed.len() > of.replicates {
            let reason = &self.work.failed[0].reason;
            return Err(Error::Sampler(format!(
                "Most replicates of the bootstrap failed. {reason}"
            ))
            .into());
        }
        Ok(margins)
    }

    /// The replicates' spread over the fit's real sampling variance. The Bayesian bootstrap of G
    /// blocks has G / (G + 1) of their scores' variance, and the fit has absorbed some of that.
    pub fn spread_ratio(&self, eta: f64, context: &mut Context<'_>) -> Result<f64, Error> {
        let rungs = &self.work.shared.rungs;
        let rung = rungs.iter().find(|rung| rung.level >= eta).unwrap_or(&rungs[rungs.len() - 1]);
        let losses = self.replicates.block_losses(rung, context)?;
        let blocks = losses.ncols() as f64;
        Ok(blocks / (blocks + 1.0) * (1.0 - absorbed_share(rung, &losses)))
    }

    fn read_separately(
        &mut self,
        index: usize,
        eta: f64,
        context: &mut Context<'_>,
    ) -> Result<Option<Reading>, Error> {
        let Bootstrap { fit, .. } = self.of;
        let new = || Ladder::new(index, (15 * fit.len()).max(300));
        let ladder = self.work.separate[index].get_or_insert_with(new);
        match ladder.pool(eta, self.of, &self.replicates, context) {
            Ok(pool) => {
                let losses = ladder.rungs[pool.span.clone()].iter().flat_map(|rung| &rung.values);
                Ok(Some(pool.read(ladder, losses.copied(), fit)))
            }
            Err(error @ (Error::Sampler(_) | Error::Limit(_) | Error::AllFailed(_))) => {
                self.work.failed.push(FailedReplicate { index, reason: error.to_string() });
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
