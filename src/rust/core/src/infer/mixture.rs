//! Mixtures of Gaussian or Student t components: densities and draws that allocate nothing.

use std::f64::consts::PI;

use rand::RngExt;
use rand_distr::{ChiSquared, Distribution};
use serde::{Deserialize, Serialize};
use statrs::function::gamma::ln_gamma;

use super::covariance::Ellipsoid;
use crate::stream::Generator;
use crate::weights::log_sum_exp;

mod fit;
mod modes;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tails {
    Gaussian,
    /// With these degrees of freedom.
    Student(f64),
}

impl Tails {
    fn log_constant(self, dimension: f64) -> f64 {
        match self {
            Self::Gaussian => -dimension / 2.0 * libm::log(2.0 * PI),
            Self::Student(df) => {
                ln_gamma((df + dimension) / 2.0)
                    - ln_gamma(df / 2.0)
                    - dimension / 2.0 * libm::log(df * PI)
            }
        }
    }

    #[inline]
    fn log_kernel(self, squared_distance: f64, dimension: f64) -> f64 {
        match self {
            Self::Gaussian => -squared_distance / 2.0,
            Self::Student(df) => -(df + dimension) / 2.0 * libm::log(1.0 + squared_distance / df),
        }
    }

    /// A t point is a normal one times a random scale. This draws the scale, given `dimension`
    /// coordinates at `squared_distance`: none, for a fresh point.
    #[inline]
    fn draw_scale(self, squared_distance: f64, dimension: f64, generator: &mut Generator) -> f64 {
        match self {
            Self::Gaussian => 1.0,
            Self::Student(df) => {
                let chi = ChiSquared::new(df + dimension).expect("degrees of freedom are positive");
                ((df + squared_distance) / chi.sample(generator)).sqrt()
            }
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Component {
    pub share: f64,
    pub shape: Ellipsoid,
    /// The log of the share times the density at the centre.
    log_peak: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mixture {
    tails: Tails,
    components: Vec<Component>,
}

impl Mixture {
    /// From at least one (share, shape). The shares are on any scale.
    pub fn new(tails: Tails, parts: Vec<(f64, Ellipsoid)>) -> Self {
        let total: f64 = parts.iter().map(|(share, _)| share).sum();
        let component = |(share, shape): (f64, Ellipsoid)| {
            let share = share / total;
            let constant = tails.log_constant(shape.dimension() as f64);
            Component { share, log_peak: libm::log(share) + constant - shape.log_volume(), shape }
        };
        Self { tails, components: parts.into_iter().map(component).collect() }
    }

    pub fn components(&self) -> &[Component] {
        &self.components
    }

    /// Each component at `factor` times its variance, within the prior's.
    pub fn widened(&self, factor: f64) -> Self {
        let widen = |part: &Component| (part.share, part.shape.widened(factor));
        Self::new(self.tails, self.components.iter().map(widen).collect())
    }

    #[inline]
    fn log_term(&self, component: &Component, squared_distance: f64) -> f64 {
        let dimension = component.shape.dimension() as f64;
        component.log_peak + self.tails.log_kernel(squared_distance, dimension)
    }

    pub fn log_density(&self, point: &[f64]) -> f64 {
        let term = |part: &Component| self.log_term(part, part.shape.squared_distance(point));
        log_sum_exp(self.components.iter().map(term))
    }

    /// A component, drawn with chances that sum to one.
    fn pick(&self, generator: &mut Generator, chance: impl Fn(usize) -> f64) -> usize {
        let (last, mut left) = (self.components.len() - 1, generator.random::<f64>());
        let chosen = (0..last).find(|&at| {
            left -= chance(at);
            left < 0.0
        });
        chosen.unwrap_or(last)
    }

    pub fn draw(&self, generator: &mut Generator, out: &mut [f64]) {
        let shape = &self.components[self.pick(generator, |at| self.components[at].share)].shape;
        shape.draw_step(self.tails.draw_scale(0.0, 0.0, generator), generator, out);
        out.iter_mut().zip(&shape.centre).for_each(|(x, centre)| *x += centre);
    }

    /// A Crank-Nicolson step of `size` in (0, 1] from a point with the given log density. It is
    /// reversible with respect to the mixture, so it is accepted as an independent draw would be.
    pub fn draw_near(
        &self,
        (from, log_density): (&[f64], f64),
        size: f64,
        generator: &mut Generator,
        out: &mut [f64],
    ) {
        let responsibility = |at: usize| {
            let part = &self.components[at];
            libm::exp(self.log_term(part, part.shape.squared_distance(from)) - log_density)
        };
        let shape = &self.components[self.pick(generator, responsibility)].shape;
        let distance = shape.squared_distance(from);
        let scale = self.tails.draw_scale(distance, from.len() as f64, generator);
        shape.draw_step(size * scale, generator, out);
        let kept = (1.0 - size * size).sqrt();
        for ((x, from), centre) in out.iter_mut().zip(from).zip(&shape.centre) {
            *x += centre + kept * (from - centre);
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use nalgebra::DMatrix;
    use statrs::distribution::{Continuous, StudentsT};

    use super::*;
    use crate::infer::covariance::Cloud;
    use crate::stream::Stream;

    fn sphere(centre: &[f64], variance: f64) -> Ellipsoid {
        let identity = DMatrix::identity(centre.len(), centre.len());
        Ellipsoid::new(centre.to_vec(), &(identity * variance)).unwrap()
    }

    fn draws(mixture: &Mixture, dimension: usize, count: usize) -> Vec<f64> {
        let mut generator = Stream(1.0).generator();
        let mut points = vec![0.0; count * dimension];
        points.chunks_exact_mut(dimension).for_each(|point| mixture.draw(&mut generator, point));
        points
    }

    #[test]
    fn the_density_is_the_sum_of_its_components() {
        let parts = vec![(1.0, sphere(&[0.0], 1.0)), (3.0, sphere(&[2.0], 4.0))];
        let density = |centre, scale| StudentsT::new(centre, scale, 10.0).unwrap().pdf(0.7);
        let expected: f64 = 0.25 * density(0.0, 1.0) + 0.75 * density(2.0, 2.0);
        let mixture = Mixture::new(Tails::Student(10.0), parts);
        assert_relative_eq!(mixture.log_density(&[0.7]), expected.ln(), epsilon = 1e-12);
    }

    #[test]
    fn local_steps_keep_the_mixture() {
        let parts = vec![(1.0, sphere(&[0.0], 1.0)), (3.0, sphere(&[2.0], 4.0))];
        let mixture = Mixture::new(Tails::Student(10.0), parts);
        let mut generator = Stream(2.0).generator();
        let mut points = draws(&mixture, 1, 40_000);
        for point in points.chunks_exact_mut(1) {
            for _ in 0..5 {
                let from = [point[0]];
                mixture.draw_near((&from, mixture.log_density(&from)), 0.7, &mut generator, point);
            }
        }
        let (mean, covariance) = Cloud::new(&points, &[1.0; 40_000]).moments();
        assert_relative_eq!(mean[0], 1.5, epsilon = 0.04);
        assert_relative_eq!(covariance[(0, 0)], 1.25 * 3.25 + 0.75, max_relative = 0.04);
    }

    #[test]
    fn a_fit_finds_as_many_components_as_there_are() {
        let centres = [[0.0, 0.0, 0.0], [0.0, 8.0, 0.0], [9.0, 8.0, 0.0]];
        for count in 1..=3 {
            let parts = centres[..count].iter().map(|centre| (1.0, sphere(centre, 1.0))).collect();
            let points = draws(&Mixture::new(Tails::Gaussian, parts), 3, 3000);
            let cloud = Cloud::new(&points, &[1.0; 3000]);
            let fitted = Mixture::fit(cloud, Tails::Gaussian, 4, Stream(3.0)).unwrap();
            assert_eq!(fitted.components().len(), count);
            for centre in &centres[..count] {
                let near = |part: &Component| part.shape.squared_distance(centre) < 0.2;
                assert!(fitted.components().iter().any(near));
            }
        }
    }
}
