//! What the moves learn from the particles, and the proposals that they make from it.

use serde::{Deserialize, Serialize};

use super::hamiltonian::Hamiltonian;
use super::sweep::Kernel;
use super::{Annealing, Moves, Smc};
use crate::Result;
use crate::infer::abc::ABC_SPREAD;
use crate::infer::covariance::{Cloud, Ellipsoid};
use crate::infer::mixture::{Mixture, Tails};
use crate::stream::{Generator, Stream};
use crate::workers::Workers;

const FOLDS: usize = 4;
const TAILS: Tails = Tails::Student(10.0);
/// The most components fitted to one state of each particle, and to several.
const MOST_COMPONENTS: [usize; 2] = [4, 32];
/// The share of the independent draws that go to the modes that the search found.
const FOUND_SHARE: f64 = 0.25;
/// Sarle's coefficient is 5/9 for a uniform sample, and more for one with two modes.
const TWO_MODES: f64 = 0.6;
/// Local moves try two sizes at once, this many times apart, and shift towards the better.
const SIZE_RATIO: f64 = 2.0;

/// A fit that fails leaves the last good one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// One for each fold, or the random walk's single Gaussian.
    mixtures: Vec<Mixture>,
    /// The first particle of each fold but the first.
    fold_starts: Vec<usize>,
    /// The log of the larger size of local moves, before it is capped at one.
    log_size: f64,
    /// The parameters that have several modes, each with a fit to it alone.
    pub axes: Vec<(usize, Mixture)>,
    pub found: Vec<Ellipsoid>,
    pub hamiltonian: Hamiltonian,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    Walk,
    Independent,
    Local,
    /// An independent draw of one parameter, by its place among the axes.
    Axis(usize),
}

impl Tuning {
    /// `states` holds one or more of each particle. A fold moves by a fit to the others: a fit to
    /// itself or its relatives would bias the evidence.
    pub fn fit(
        &mut self,
        smc: &Smc,
        states: Cloud<'_>,
        stream: Stream,
        workers: &Workers,
    ) -> Result<()> {
        let count = smc.particles;
        let single = |tails, shape| Mixture::new(tails, vec![(1.0, shape)]);
        let fits = if let Moves::RandomWalk { .. } = smc.moves {
            vec![Ellipsoid::fit(states).map(|shape| single(Tails::Gaussian, shape))]
        } else {
            self.fold_starts = (1..FOLDS).map(|fold| fold * count / FOLDS).collect();
            self.axes = fit_axes(states, stream.child(1, 0));
            let most = MOST_COMPONENTS[usize::from(states.weights.len() > count)];
            workers.map(FOLDS, 1, |fold| {
                let mut weights = states.weights.to_vec();
                let own = fold * count / FOLDS..(fold + 1) * count / FOLDS;
                weights.chunks_mut(count).for_each(|weights| weights[own.clone()].fill(0.0));
                let others = Cloud::new(states.points, &weights);
                let fit = Mixture::fit(others, TAILS, most, stream.child(0, fold as u64))?;
                Some(match smc.path {
                    Annealing::Temperature { .. } => self.with_found(fit),
                    Annealing::Tolerance { .. } => fit.widened(ABC_SPREAD),
                })
            })?
        };
        self.mixtures.resize(fits.len(), single(TAILS, Ellipsoid::standard(states.dimension())));
        for (mixture, fit) in self.mixtures.iter_mut().zip(fits) {
            if let Some(fit) = fit {
                *mixture = fit;
            }
        }
        Ok(())
    }

    fn with_found(&self, fit: Mixture) -> Mixture {
        let share = FOUND_SHARE / (1.0 - FOUND_SHARE) / self.found.len() as f64;
        let fitted = fit.components().iter().map(|part| (part.share, part.shape.clone()));
        let found = self.found.iter().map(|shape| (share, shape.clone()));
        Mixture::new(TAILS, fitted.chain(found).collect())
    }

    /// Keeps each particle in its ancestor's fold.
    pub fn follow(&mut self, ancestors: &[usize]) {
        for start in &mut self.fold_starts {
            *start = ancestors.partition_point(|ancestor| ancestor < start);
        }
    }

    #[inline]
    pub fn mixture(&self, particle: usize) -> &Mixture {
        &self.mixtures[self.fold_starts.iter().filter(|&&start| start <= particle).count()]
    }

    /// Even particles took the larger size. A jump counts by a power of its size, and not by a
    /// target rate of acceptance, which a noisy value may put out of reach.
    pub fn adapt_size(&mut self, moved: &[usize]) {
        let larger = moved.iter().filter(|&&particle| particle % 2 == 0).count() as f64;
        let smaller = moved.len() as f64 - larger;
        let advantage = libm::log((larger + 1.0) / (smaller + 1.0)) + 1.5 * libm::log(SIZE_RATIO);
        let change = if moved.is_empty() { -1.0 } else { advantage.clamp(-1.0, 1.0) };
        self.log_size = (self.log_size + change).clamp(-12.0, libm::log(SIZE_RATIO));
    }
}

/// Ten parameters with two modes each make more modes than any mixture of them all could hold.
fn fit_axes(states: Cloud<'_>, stream: Stream) -> Vec<(usize, Mixture)> {
    let fit = |j: usize| {
        let column: Vec<f64> =
            states.points[j..].iter().step_by(states.dimension()).copied().collect();
        Some((
            j,
            Mixture::fit(Cloud::new(&column, states.weights), TAILS, MOST_COMPONENTS[0], stream)?,
        ))
    };
    (0..states.dimension()).filter(|&j| states.bimodality(j) > TWO_MODES).filter_map(fit).collect()
}

impl Kernel for (&Tuning, Move) {
    fn log_reference(&self, particle: usize, position: &[f64]) -> f64 {
        match self.1 {
            Move::Walk => 0.0,
            Move::Axis(at) => self.0.axes[at].1.log_density(&[position[self.0.axes[at].0]]),
            Move::Independent | Move::Local => self.0.mixture(particle).log_density(position),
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
            Move::Local => {
                let larger = libm::exp(self.0.log_size);
                mixture.draw_near(
                    from,
                    [larger.min(1.0), larger / SIZE_RATIO][particle % 2],
                    rng,
                    to,
                );
            }
            Move::Axis(at) => {
                let (j, alone) = &self.0.axes[at];
                to.copy_from_slice(from.0);
                alone.draw(rng, &mut to[*j..=*j]);
            }
        }
    }
}
