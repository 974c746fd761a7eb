//! One Metropolis-Hastings move of every particle, with the runs as one batch.

use rand::RngExt;
use rand_distr::Exp1;

use super::annealing::Annealing;
use super::particles::{GRAIN, Particles};
use crate::Result;
use crate::evaluate::Batch;
use crate::infer::Context;
use crate::infer::metropolis::{Verdict, judge};
use crate::prior::{Scale, Space};
use crate::stream::{Generator, Stream};
use crate::workers::Workers;

/// A proposal that is reversible with respect to some reference density.
pub trait Kernel: Sync {
    fn log_reference(&self, particle: usize, position: &[f64]) -> f64;

    /// `from` is the particle's position with its log reference density.
    fn propose(&self, particle: usize, from: (&[f64], f64), to: &mut [f64], rng: &mut Generator);
}

#[derive(Debug, Clone, Copy, Default)]
struct Densities {
    log_prior: f64,
    log_reference: f64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Candidate {
    densities: Densities,
    /// The log of the Metropolis ratio without the values, less the log of a uniform draw.
    allowance: f64,
    /// Infinite until a run gives one.
    value: f64,
}

/// The target at one level, and the memory that its moves reuse.
pub struct Sweeper<'a> {
    space: &'a Space,
    scale: Scale,
    path: Annealing,
    level: f64,
    pub particles: &'a mut Particles,
    densities: Vec<Densities>,
    proposals: Vec<Candidate>,
    positions: Vec<f64>,
    parameters: Vec<f64>,
}

impl<'a> Sweeper<'a> {
    pub fn new(
        (space, scale): (&'a Space, Scale),
        (path, level): (Annealing, f64),
        particles: &'a mut Particles,
    ) -> Self {
        let (densities, proposals) = (Vec::new(), vec![Candidate::default(); particles.count()]);
        let (positions, parameters) = (particles.positions.clone(), particles.parameters.clone());
        Self { space, scale, path, level, particles, densities, proposals, positions, parameters }
    }

    /// Prepares for kernels that have the reference density of this one.
    pub fn refer_to(&mut self, kernel: &impl Kernel, workers: &Workers) -> Result<()> {
        let Self { space, scale, particles, .. } = self;
        let dimension = space.dimension();
        self.densities = workers.map(particles.count(), 4 * GRAIN, |i| {
            let position = &particles.positions[i * dimension..][..dimension];
            let parameters = &particles.parameters[i * dimension..][..dimension];
            let log_prior = space.log_prior(*scale, position, parameters);
            Densities { log_prior, log_reference: kernel.log_reference(i, position) }
        })?;
        Ok(())
    }

    /// Returns the particles that moved. Those with no weight stay where they are.
    pub fn sweep(
        &mut self,
        kernel: &impl Kernel,
        streams: &[Stream],
        context: &mut Context<'_>,
    ) -> Result<Vec<usize>> {
        self.propose(kernel, streams, context.workers)?;
        let dimension = self.space.dimension();
        let (most_gain, ask) = self.path.limits(self.level);
        let verdicts = judge(
            Batch::new(&self.parameters, streams).asking(&ask),
            |i| self.proposals[i].allowance,
            |_| most_gain,
            |i, &value| self.path.gain(self.level, self.particles.values[i], value),
            |batch| context.evaluate(batch),
        )?;
        let (mut moved, particles) = (Vec::new(), &mut *self.particles);
        for Verdict { row: i, outcome: value, accepted } in verdicts {
            self.proposals[i].value = value;
            if accepted {
                let row = i * dimension..(i + 1) * dimension;
                particles.place(
                    i,
                    (&self.positions[row.clone()], &self.parameters[row]),
                    value,
                    streams[i],
                );
                self.densities[i] = self.proposals[i].densities;
                moved.push(i);
            }
        }
        Ok(moved)
    }

    /// The log of the target over the reference density, at each particle.
    pub fn state_ratios(&self) -> impl Iterator<Item = f64> {
        self.densities.iter().zip(&self.particles.values).map(|(at, &value)| self.ratio(at, value))
    }

    /// The same at each proposal of the last sweep.
    pub fn proposal_ratios(&self) -> impl Iterator<Item = f64> {
        self.proposals.iter().map(|proposal| self.ratio(&proposal.densities, proposal.value))
    }

    fn ratio(&self, at: &Densities, value: f64) -> f64 {
        at.log_prior - at.log_reference + self.path.log_factor(None, self.level, value)
    }

    fn propose(
        &mut self,
        kernel: &impl Kernel,
        streams: &[Stream],
        workers: &Workers,
    ) -> Result<()> {
        let Self { space, scale, particles, densities, .. } = self;
        let dimension = space.dimension();
        let positions = self.positions.chunks_mut(GRAIN * dimension);
        let parameters = self.parameters.chunks_mut(GRAIN * dimension);
        let chunks = self.proposals.chunks_mut(GRAIN).zip(positions.zip(parameters)).enumerate();
        workers.for_each(chunks, |(chunk, (proposals, (positions, parameters)))| {
            let rows = positions.chunks_mut(dimension).zip(parameters.chunks_mut(dimension));
            for ((i, proposal), (to, parameters)) in (chunk * GRAIN..).zip(proposals).zip(rows) {
                if particles.weights[i] == 0.0 {
                    proposal.allowance = f64::NEG_INFINITY;
                    continue;
                }
                let (old, generator) = (densities[i], &mut streams[i].generator());
                let from = &particles.positions[i * dimension..][..dimension];
                kernel.propose(i, (from, old.log_reference), to, generator);
                let log_prior = space.locate(*scale, to, parameters);
                let log_reference = kernel.log_reference(i, to);
                let log_ratio = (log_prior - log_reference) - (old.log_prior - old.log_reference);
                let allowance = log_ratio + generator.sample::<f64, _>(Exp1);
                *proposal = Candidate {
                    densities: Densities { log_prior, log_reference },
                    allowance,
                    value: f64::INFINITY,
                };
            }
            Ok(())
        })
    }
}
