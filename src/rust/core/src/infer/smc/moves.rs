//! Which moves the particles make, and when a step has moved them enough.
//!
//! Nothing is cheaper than independent draws from the fitted mixture, so they always come first.
//! Where they fail, or leave some particles stuck, Hamiltonian moves join them, or else local steps.

use serde::{Deserialize, Serialize};

use super::evidence::Bridge;
use super::particles::Particles;
use super::sweep::Sweeper;
use super::tuning::{Move, Tuning};
use super::{Annealing, Round, Smc};
use crate::Result;
use crate::infer::Context;
use crate::infer::landscape::Landscape;
use crate::prior::Scale;
use crate::stream::Stream;
use crate::weights::correlation;

/// Adaptive moves go on until no correlation with the start is above this.
const MIXED: f64 = 0.3;
const MOST_ADAPTIVE_MOVES: usize = 50;
const MOST_FLIGHTS: usize = 4;
/// The most steps of a flight on the way, where the particles need only keep up, and at the last level.
const MOST_STEPS: [f64; 2] = [12.0, 100.0];
const MOST_WALK_MOVES: usize = 500;
/// On the way to the last level, independent draws suffice while this share is accepted.
const ENOUGH_ON_THE_WAY: f64 = 0.12;
/// At the last level they suffice if no particle waits this many draws to move.
const LONGEST_WAIT: f64 = 20.0;
/// Beside each Hamiltonian move, the most independent draws, and the acceptance that each needs.
const DRAWS_A_FLIGHT: (usize, f64) = (8, 0.003);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moves {
    Adaptive,
    RandomWalk { stay_probability: f64 },
}

impl Moves {
    pub(super) fn scale(self) -> Scale {
        match self {
            Self::Adaptive => Scale::NormalScore,
            Self::RandomWalk { .. } => Scale::Unbounded,
        }
    }
}

/// The moves of one step.
pub(super) struct Mover<'a> {
    smc: &'a Smc,
    level: f64,
    step: usize,
    tuning: &'a mut Tuning,
    sweeper: Sweeper<'a>,
    /// The move whose reference density the sweeper holds, if any.
    reference: Option<Move>,
    /// Collects the independent draws, at the last level.
    bridge: Option<&'a mut Bridge>,
    /// The moves so far, those of them that were Hamiltonian, and the share that the last accepted.
    pub count: usize,
    pub flights: usize,
    pub acceptance: f64,
    /// Whether the latest independent draws were enough by themselves.
    pub is_easy: bool,
}

impl<'a> Mover<'a> {
    pub fn new(
        smc: &'a Smc,
        (level, step): (f64, usize),
        (particles, tuning): (&'a mut Particles, &'a mut Tuning),
        bridge: Option<&'a mut Bridge>,
    ) -> Self {
        let sweeper = Sweeper::new((&smc.space, smc.moves.scale()), (smc.path, level), particles);
        let (reference, count, flights, acceptance, is_easy) = Default::default();
        Self {
            smc,
            level,
            step,
            tuning,
            sweeper,
            reference,
            bridge,
            count,
            flights,
            acceptance,
            is_easy,
        }
    }

    pub fn particles(&self) -> &Particles {
        self.sweeper.particles
    }

    fn streams(&mut self) -> Vec<Stream> {
        self.count += 1;
        let round = Round::FirstMove as u64 + self.count as u64 - 1;
        self.smc.seed.slots(self.step as u64, round).take(self.smc.particles).collect()
    }

    /// Moves every particle once, and returns the share of proposals accepted.
    fn sweep(&mut self, kind: Move, context: &mut Context<'_>) -> Result<f64> {
        let (streams, kernel) = (self.streams(), (&*self.tuning, kind));
        let reference = Some(if kind == Move::Local { Move::Independent } else { kind });
        if std::mem::replace(&mut self.reference, reference) != reference {
            self.sweeper.refer_to(&kernel, context.workers)?;
        }
        let bridge = self.bridge.as_mut().filter(|_| kind == Move::Independent);
        let states: Vec<f64> = bridge.iter().flat_map(|_| self.sweeper.state_ratios()).collect();
        let moved = self.sweeper.sweep(&kernel, &streams, context)?;
        let alive = self.sweeper.particles.weights.iter().filter(|&&weight| weight > 0.0).count();
        let acceptance = moved.len() as f64 / alive as f64;
        if let Some(bridge) = bridge {
            self.is_easy =
                bridge.add(states, self.sweeper.proposal_ratios().collect()) < LONGEST_WAIT;
        } else if kind == Move::Independent {
            self.is_easy = acceptance > ENOUGH_ON_THE_WAY;
        } else if kind == Move::Local {
            self.tuning.adapt_size(&moved);
        }
        Ok(acceptance)
    }

    /// The move that begins each turn.
    pub fn draw(&mut self, context: &mut Context<'_>) -> Result<()> {
        let kind =
            if let Moves::Adaptive = self.smc.moves { Move::Independent } else { Move::Walk };
        self.acceptance = self.sweep(kind, context)?;
        Ok(())
    }

    /// The moves that follow an adaptive draw.
    pub fn follow_up(&mut self, context: &mut Context<'_>) -> Result<()> {
        for axis in 0..if self.is_easy { 0 } else { self.tuning.axes.len() } {
            self.sweep(Move::Axis(axis), context)?;
        }
        match self.smc.path {
            Annealing::Temperature { eta, .. } if !self.is_easy && context.abilities().gradient => {
                self.fly(eta, context)?;
                let affordable = self.tuning.hamiltonian.steps().min(DRAWS_A_FLIGHT.0);
                for _ in 1..affordable.min((self.acceptance / DRAWS_A_FLIGHT.1) as usize) {
                    self.sweep(Move::Independent, context)?;
                }
            }
            _ => _ = self.sweep(Move::Local, context)?,
        }
        Ok(())
    }

    fn fly(&mut self, eta: f64, context: &mut Context<'_>) -> Result<()> {
        let streams = self.streams();
        let parts = self.tuning.mixture(0).clone();
        let landscape = Landscape { space: &self.smc.space, weight: self.level * eta };
        (self.reference, self.flights) = (None, self.flights + 1);
        self.tuning.hamiltonian.most_steps = MOST_STEPS[usize::from(self.bridge.is_some())];
        self.tuning.hamiltonian.sweep(
            (landscape, &parts),
            self.sweeper.particles,
            &streams,
            context,
        )
    }

    /// Makes the moves after the first draw of a step that began at `start`.
    pub fn mix(&mut self, start: &Particles, context: &mut Context<'_>) -> Result<()> {
        if let Moves::RandomWalk { stay_probability } = self.smc.moves {
            // The count of Drovandi and Pettitt (2011), in a form that holds at rates 0 and 1.
            let stay = 1.0 - self.acceptance;
            while stay.powi(self.count as i32) > stay_probability && self.count < MOST_WALK_MOVES {
                self.draw(context)?;
            }
            return Ok(());
        }
        let mut has_drawn = true;
        while self.memory(start) >= MIXED
            && self.count < MOST_ADAPTIVE_MOVES
            && self.flights < MOST_FLIGHTS
        {
            if has_drawn {
                self.follow_up(context)?
            } else {
                self.draw(context)?
            }
            has_drawn = !has_drawn;
        }
        Ok(())
    }

    /// The largest correlation with the start. The values count too, since the next weights and the
    /// evidence depend on them alone.
    pub fn memory(&self, start: &Particles) -> f64 {
        let (now, dimension) = (self.particles(), start.dimension());
        let of_position = |j: usize| {
            let [before, after] = [start, now].map(|p| p.positions[j..].iter().step_by(dimension));
            // A parameter that has stopped varying has no correlation, and has not mixed.
            correlation(before.zip(after), &now.weights).min(1.0)
        };
        let of_values = correlation(start.values.iter().zip(&now.values), &now.weights).max(0.0);
        (0..dimension).map(of_position).fold(of_values, f64::max)
    }
}
