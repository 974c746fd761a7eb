//! The small sequential sampler that gives the chains their starts and their first proposal.

use std::mem::replace;

use serde::{Deserialize, Serialize};

use super::Mcmc;
use super::likelihood::Likelihood;
use crate::infer::abc::Recycle;
use crate::infer::smc::{Annealing, Smc};
use crate::infer::{Context, Held, Sampler, Step};
use crate::{Error, Result};

/// A tolerance may be out of reach, so the search for a start must end.
const MOST_PILOT_RUNS: u64 = 1_000_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PilotState {
    tempering: <Smc as Sampler>::State,
    abc: <Recycle as Sampler>::State,
    ended: bool,
}

impl Mcmc {
    fn tempering(&self) -> Smc {
        let seed = self.seed.child(0, 0);
        let mut smc =
            Smc::new(self.space.clone(), seed, self.pilot_particles, Annealing::BAYES).into_pilot();
        smc.target_cess = 0.4;
        smc
    }

    fn abc(&self) -> Recycle {
        let schedule = vec![self.likelihood.level()];
        Recycle::new(self.space.clone(), self.seed.child(0, 0), self.pilot_particles, schedule)
    }

    pub(super) fn awaits_pilot(&self) -> bool {
        self.pilot_particles > 0 && !self.state.pilot.ended && self.state.states.is_empty()
    }

    /// An ABC pilot shows no sample until it has ended.
    pub(super) fn restore_pilot(&mut self, held: Held<()>, context: &mut Context) -> Result<()> {
        if let Likelihood::Direct = self.likelihood {
            self.state.pilot.tempering = self.tempering().restored(held, context)?;
        }
        Ok(())
    }

    pub(super) fn step_pilot(&mut self, context: &mut Context<'_>) -> Result<Step> {
        let (budget, is_needed) = (context.max_runs, self.start.is_empty());
        if let Likelihood::Hits { replicates, .. } = self.likelihood {
            // A mere proposal is worth no more runs than the chains themselves.
            let own = (self.warmup + self.iterations) as u64 * (self.chains * replicates) as u64;
            let most = if is_needed { MOST_PILOT_RUNS } else { own.min(MOST_PILOT_RUNS) };
            context.max_runs = budget.min(most);
        }
        let step = match self.likelihood {
            Likelihood::Direct => {
                self.tempering().step_from(&mut self.state.pilot.tempering, context)
            }
            Likelihood::Hits { .. } => self.abc().step_from(&mut self.state.pilot.abc, context),
        };
        let unfinished =
            replace(&mut self.state.pilot, PilotState { ended: true, ..Default::default() });
        let is_own_limit = replace(&mut context.max_runs, budget) < budget;
        let Step { level, finished, stop_reason, .. } = match step {
            // Given starts may lie where no draw from the priors does.
            Err(Error::AllFailed(_) | Error::Sampler(_) | Error::Limit(_)) if !is_needed => {
                return Ok(Step::default());
            }
            step => step?,
        };
        match level.as_ref().filter(|level| level.level == self.likelihood.level()) {
            Some(sample) if is_needed => self.start_from(sample),
            Some(sample) => self.start_as_given(Some(sample), context)?,
            None if !finished => self.state.pilot = unfinished,
            None if stop_reason.is_some() && !is_own_limit => return Err(Error::MaxRuns),
            None if is_needed => return Err(self.likelihood.out_of_reach(level.as_ref(), context)),
            None => {}
        }
        Ok(Step { level: level.filter(|it| self.likelihood.admits(it)), ..Step::default() })
    }
}
