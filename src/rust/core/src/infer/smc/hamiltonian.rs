//! Hamiltonian moves of all the particles at once: each leapfrog step is one batch of gradients.
//!
//! A flight takes its metric from one component of the fitted mixture, chosen by its share of the
//! density there, so steps suit the bends of a ridge. The population tunes each component's step.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};

use super::particles::Particles;
use crate::Result;
use crate::infer::Context;
use crate::infer::covariance::{Ellipsoid, dot};
use crate::infer::landscape::{Landscape, Site};
use crate::infer::mixture::Mixture;
use crate::stream::Stream;

/// The harmonic mean of the chance of acceptance that steps are sized for. Unlike the plain mean, it
/// heeds the few flights that fail, which are those that would have reached the tails.
const ACCEPTANCE: f64 = 0.7;
const LEAST_CHANCE: f64 = 0.1;
/// A flight lasts up to this long, in sds of its component. Random lengths avoid resonance, and random
/// sizes let some flights into the necks where the usual step is unstable.
const LONGEST_FLIGHT: f64 = 3.0;
const SIZES: std::ops::Range<f64> = 0.3..1.3;
/// A flight whose energy ranges over this much has diverged.
const DIVERGENCE: f64 = 30.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hamiltonian {
    /// By component.
    sizes: Vec<f64>,
    pub most_steps: f64,
}

struct Flight<'a> {
    particle: usize,
    part: usize,
    shape: &'a Ellipsoid,
    site: Site,
    /// In units in which the component is a standard normal.
    momentum: Vec<f64>,
    scratch: Vec<f64>,
    size: f64,
    steps_left: usize,
    /// At the start, the least, the greatest and the latest. Empty before the first survey.
    energies: Option<[f64; 4]>,
    has_landed: bool,
    /// The part of the Metropolis allowance that is known at the start.
    allowance: f64,
}

impl Hamiltonian {
    /// The usual number of gradients in a flight.
    pub fn steps(&self) -> usize {
        self.sizes
            .first()
            .map_or(1, |size| (0.6 * LONGEST_FLIGHT / size).min(self.most_steps) as usize + 1)
    }

    pub fn sweep(
        &mut self,
        (landscape, mixture): (Landscape<'_>, &Mixture),
        particles: &mut Particles,
        streams: &[Stream],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (dimension, count) = (particles.dimension(), mixture.components().len());
        let first = 0.5 / (dimension as f64).sqrt().sqrt();
        self.sizes.resize(count, self.sizes.last().copied().unwrap_or(first));
        let mut flights = context.workers.map(particles.count(), 64, |particle| {
            let position = &particles.positions[particle * dimension..][..dimension];
            self.launch(mixture, particle, position, streams[particle])
        })?;
        flights.retain(|flight| particles.weights[flight.particle] > 0.0);
        let mut tallies = vec![(0.0, 0.0); count];
        while !flights.is_empty() {
            landscape.survey(&mut flights, |flight| &mut flight.site, Flight::go_on, context)?;
            for flight in flights.extract_if(.., |flight| flight.has_landed) {
                let [first, .., last] = flight.energies.expect("it was surveyed");
                let fall = if flight.has_diverged() { -f64::INFINITY } else { first - last };
                let tally = &mut tallies[flight.part];
                *tally =
                    (tally.0 + 1.0, tally.1 + libm::exp(fall.min(0.0)).max(LEAST_CHANCE).recip());
                // The way back must choose the same component.
                let Site { position, parameters, value, .. } = &flight.site;
                if fall + flight.allowance + mixture.log_share_at(flight.part, position) > 0.0 {
                    particles.place(
                        flight.particle,
                        (position, parameters),
                        *value,
                        streams[flight.particle],
                    );
                }
            }
        }
        for (size, (flown, tries)) in self.sizes.iter_mut().zip(tallies) {
            // A few particles must not tune their own moves much.
            let excess = (flown / f64::max(tries, 1.0) - ACCEPTANCE) * flown / (flown + 30.0);
            *size = (*size * libm::exp(excess)).clamp(1e-4, 1.5);
        }
        Ok(())
    }

    fn launch<'a>(
        &self,
        mixture: &'a Mixture,
        particle: usize,
        position: &[f64],
        stream: Stream,
    ) -> Flight<'a> {
        let mut generator = stream.generator();
        let part = mixture.draw_component_at(position, &mut generator);
        let longest = (LONGEST_FLIGHT / self.sizes[part]).min(self.most_steps);
        Flight {
            particle,
            part,
            shape: &mixture.components()[part].shape,
            site: Site::at(position),
            momentum: position.iter().map(|_| generator.sample(StandardNormal)).collect(),
            scratch: position.to_vec(),
            size: self.sizes[part] * generator.random_range(SIZES),
            steps_left: (longest * generator.random_range(0.25..1.0)).ceil() as usize,
            energies: None,
            has_landed: false,
            allowance: generator.sample::<f64, _>(Exp1) - mixture.log_share_at(part, position),
        }
    }
}

impl Flight<'_> {
    /// The test is the same for the way back, so ending a flight by it keeps the move exact.
    fn has_diverged(&self) -> bool {
        self.energies
            .is_some_and(|[_, least, most, _]| most - least > DIVERGENCE || !most.is_finite())
    }

    /// Ends one leapfrog step at the surveyed site, and begins the next.
    fn go_on(&mut self) {
        self.shape.along_axes(&self.site.slope, &mut self.scratch);
        // A capped kick cannot throw a flight out to where runs are slow or fail.
        let most = 3.0 * (self.scratch.len() as f64).sqrt();
        let half = (self.size / 2.0).min(most / dot(&self.scratch, &self.scratch).sqrt());
        let kick = |momentum: &mut [f64], force: &[f64]| {
            momentum.iter_mut().zip(force).for_each(|(part, force)| *part += half * force);
        };
        if self.energies.is_some() {
            kick(&mut self.momentum, &self.scratch);
            self.steps_left -= 1;
        }
        let energy = dot(&self.momentum, &self.momentum) / 2.0 - self.site.height;
        let [first, least, most, _] = self.energies.unwrap_or([energy; 4]);
        self.energies = Some([first, least.min(energy), most.max(energy), energy]);
        self.has_landed = self.steps_left == 0 || self.has_diverged();
        if !self.has_landed {
            kick(&mut self.momentum, &self.scratch);
            self.shape.add_step(self.size, &self.momentum, &mut self.site.position);
        }
    }
}
