//! The two kinds of moves: how each is tuned, what it proposes, and when it has moved enough.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::particles::Particles;
use super::sweep::{Kernel, Sweeper};
use super::{Annealing, Round, Run, Smc};
use crate::Result;
use crate::infer::Context;
use crate::infer::abc::ABC_SPREAD;
use crate::infer::covariance::{Cloud, Ellipsoid};
use crate::infer::mixture::{Mixture, Tails};
use crate::prior::Scale;
use crate::stream::{Generator, Stream};
use crate::weights::correlation;
use crate::workers::Workers;

const FOLDS: usize = 4;
const TAILS: Tails = Tails::Student(10.0);
const MOST_COMPONENTS: usize = 4;
/// Adaptive moves go on until no correlation with the start is above this.
const MIXED: f64 = 0.3;
const MOST_ADAPTIVE_MOVES: usize = 50;
const MOST_WALK_MOVES: usize = 500;
/// Local moves try two sizes at once, this many times apart, and shift towards the better.
const SIZE_RATIO: f64 = 2.0;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moves {
    /// Draws from a fitted mixture, alternating with Crank-Nicolson steps that it preconditions.
    Adaptive,
    RandomWalk {
        stay_probability: f64,
    },
}

impl Moves {
    pub(super) fn scale(self) -> Scale {
        match self {
            Self::Adaptive => Scale::NormalScore,
            Self::RandomWalk { .. } => Scale::Unbounded,
        }
    }
}

/// What the moves have learnt from the particles. A fit that fails leaves the last good one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Tuning {
    /// One for each fold, or the random walk's single Gaussian.
    mixtures: Vec<Mixture>,
    /// The first particle of each fold but the first.
    fold_starts: Vec<usize>,
    /// The log of the larger size of local moves, before it is capped at one.
    log_size: f64,
}

impl Tuning {
    /// A fold moves by a fit to the others: a fit to itself or its relatives would bias the evidence.
    pub fn fit(
        &mut self,
        smc: &Smc,
        particles: &Particles,
        stream: Stream,
        workers: &Workers,
    ) -> Result<()> {
        let (count, all) =
            (particles.count(), Cloud::new(&particles.positions, &particles.weights));
        let single = |tails, shape| Mixture::new(tails, vec![(1.0, shape)]);
        let fits = if let Moves::RandomWalk { .. } = smc.moves {
            vec![Ellipsoid::fit(all).map(|shape| single(Tails::Gaussian, shape))]
        } else {
            self.fold_starts = (1..FOLDS).map(|fold| fold * count / FOLDS).collect();
            workers.map(FOLDS, 1, |fold| {
                let mut weights = particles.weights.clone();
                weights[fold * count / FOLDS..(fold + 1) * count / FOLDS].fill(0.0);
                let others = Cloud::new(all.points, &weights);
                let fit =
                    Mixture::fit(others, TAILS, MOST_COMPONENTS, stream.child(0, fold as u64));
                match smc.path {
                    Annealing::Temperature { .. } => fit,
                    Annealing::Tolerance { .. } => fit.map(|fit| fit.widened(ABC_SPREAD)),
                }
            })?
        };
        self.mixtures.resize(fits.len(), single(TAILS, Ellipsoid::standard(all.dimension())));
        for (mixture, fit) in self.mixtures.iter_mut().zip(fits) {
            if let Some(fit) = fit {
                *mixture = fit;
            }
        }
        Ok(())
    }

    /// Keeps each particle in its ancestor's fold.
    pub fn follow(&mut self, ancestors: &[usize]) {
        for start in &mut self.fold_starts {
            *start = ancestors.partition_point(|ancestor| ancestor < start);
        }
    }

    #[inline]
    fn mixture(&self, particle: usize) -> &Mixture {
        &self.mixtures[self.fold_starts.iter().filter(|&&start| start <= particle).count()]
    }

    /// Even particles took the larger size. A jump counts by a power of its size, and not by a
    /// target rate of acceptance, which a noisy value may put out of reach.
    fn adapt_size(&mut self, moved: &[usize]) {
        let larger = moved.iter().filter(|&&particle| particle % 2 == 0).count() as f64;
        let smaller = moved.len() as f64 - larger;
        let advantage = libm::log((larger + 1.0) / (smaller + 1.0)) + 1.5 * libm::log(SIZE_RATIO);
        let change = if moved.is_empty() { -1.0 } else { advantage.clamp(-1.0, 1.0) };
        self.log_size = (self.log_size + change).clamp(-12.0, libm::log(SIZE_RATIO));
    }
}

#[derive(Clone, Copy)]
enum Move {
    Walk,
    Independent,
    /// With the sizes for even and for odd particles.
    Local([f64; 2]),
}

impl Kernel for (&Tuning, Move) {
    fn log_reference(&self, particle: usize, position: &[f64]) -> f64 {
        match self.1 {
            Move::Walk => 0.0,
            _ => self.0.mixture(particle).log_density(position),
        }
    }

    fn propose(&self, particle: usize, from: (&[f64], f64), to: &mut [f64], rng: &mut Generator) {
        let mixture = self.0.mixture(particle);
        match self.1 {
            Move::Walk => {
                mixture.components()[0].shape.draw_step(2.38 / (to.len() as f64).sqrt(), rng, to);
                to.iter_mut().zip(from.0).for_each(|(step, from)| *step += from);
            }
            Move::Independent => mixture.draw(rng, to),
            Move::Local(sizes) => mixture.draw_near(from, sizes[particle % 2], rng, to),
        }
    }
}

/// The moves of one step.
pub(super) struct Mover<'a> {
    smc: &'a Smc,
    step: usize,
    count: usize,
    tuning: &'a mut Tuning,
    sweeper: Sweeper<'a>,
    start: Particles,
}

impl<'a> Mover<'a> {
    pub fn new(
        smc: &'a Smc,
        level: f64,
        step: usize,
        run: &'a mut Run,
        workers: &Workers,
    ) -> Result<Self> {
        let Run { particles, tuning, .. } = run;
        let start = particles.clone();
        let kernel = (&*tuning, proposal(smc.moves, tuning, 0));
        let space = (&smc.space, smc.moves.scale());
        let sweeper = Sweeper::new(space, (smc.path, level), particles, &kernel, workers)?;
        Ok(Self { smc, step, count: 0, tuning, sweeper, start })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn particles(&self) -> &Particles {
        self.sweeper.particles
    }

    /// Moves every particle once, and returns the share of proposals accepted.
    pub fn sweep(&mut self, context: &mut Context<'_>) -> Result<f64> {
        let round = Round::FirstMove as u64 + self.count as u64;
        let slots = self.smc.seed.slots(self.step as u64, round);
        let streams: Vec<Stream> = slots.take(self.start.count()).collect();
        let proposal = proposal(self.smc.moves, self.tuning, self.count);
        let moved = self.sweeper.sweep(&(&*self.tuning, proposal), &streams, context)?;
        if let Move::Local(_) = proposal {
            self.tuning.adapt_size(&moved);
        }
        self.count += 1;
        Ok(moved.len() as f64 / self.start.weights.iter().filter(|&&w| w > 0.0).count() as f64)
    }

    /// The first of adaptive moves draws from the mixtures, so its runs also give an evidence.
    pub fn sweep_and_bridge(
        &mut self,
        so_far: Evidence,
        context: &mut Context,
    ) -> Result<Evidence> {
        let prior_constant = -libm::log(TAU) * self.start.dimension() as f64 / 2.0;
        let normalised = |ratio: f64| ratio + prior_constant;
        let states: Vec<f64> = self.sweeper.state_ratios().map(normalised).collect();
        self.sweep(context)?;
        let proposals: Vec<f64> = self.sweeper.proposal_ratios().map(normalised).collect();
        Ok(so_far.bridged(&states, &proposals, &self.start.weights))
    }

    /// Makes the moves after the first. Returns a note if they end at their limit.
    pub fn mix(&mut self, first_rate: f64, context: &mut Context<'_>) -> Result<Option<String>> {
        loop {
            let (enough, most) = match self.smc.moves {
                Moves::Adaptive => (self.has_forgotten_start(), MOST_ADAPTIVE_MOVES),
                // The count of Drovandi and Pettitt (2011), in a form that holds at rates 0 and 1.
                Moves::RandomWalk { stay_probability } => (
                    (1.0 - first_rate).powi(self.count as i32) <= stay_probability,
                    MOST_WALK_MOVES,
                ),
            };
            if enough {
                return Ok(None);
            }
            if self.count == most {
                return Ok(Some(format!(
                    "A step reached the cap of {most} moves before its particles had mixed; \
                     `mcse` shows what that cost."
                )));
            }
            self.sweep(context)?;
        }
    }

    /// The values count too, since the next weights and the evidence depend on them alone.
    fn has_forgotten_start(&self) -> bool {
        let (start, now, dimension) = (&self.start, self.particles(), self.start.dimension());
        let is_mixed = |j: usize| {
            let [before, after] = [start, now].map(|p| p.positions[j..].iter().step_by(dimension));
            correlation(before.zip(after), &now.weights) < MIXED
        };
        let of_values = || correlation(start.values.iter().zip(&now.values), &now.weights);
        (0..dimension).all(is_mixed) && of_values().max(0.0) < MIXED
    }
}

fn proposal(moves: Moves, tuning: &Tuning, count: usize) -> Move {
    match moves {
        Moves::RandomWalk { .. } => Move::Walk,
        Moves::Adaptive if count.is_multiple_of(2) => Move::Independent,
        Moves::Adaptive => {
            let larger = libm::exp(tuning.log_size);
            Move::Local([larger.min(1.0), larger / SIZE_RATIO])
        }
    }
}
