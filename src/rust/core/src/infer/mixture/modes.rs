//! The separate modes of a mixture, and which of its components a point belongs to.

use nalgebra::DMatrix;

use super::{Component, Mixture};
use crate::infer::covariance::Ellipsoid;
use crate::stream::Generator;

/// Components whose centres are this many sds apart are separate. Neighbours along a ridge are
/// under 4 apart.
const SEPARATE: f64 = 6.0;

impl Mixture {
    /// One component for each set of them that touch, from the largest.
    pub fn modes(&self) -> Self {
        let touch = |a: &Ellipsoid, b: &Ellipsoid| {
            let pooled =
                Ellipsoid::new(a.centre.clone(), &((a.covariance() + b.covariance()) / 2.0));
            pooled.is_none_or(|pooled| pooled.squared_distance(&b.centre) < SEPARATE * SEPARATE)
        };
        let mut groups: Vec<Vec<&Component>> = Vec::new();
        for part in &self.components {
            let touches =
                |group: &mut Vec<&Component>| group.iter().any(|it| touch(&it.shape, &part.shape));
            let joined = groups.extract_if(.., touches).flatten().chain([part]).collect();
            groups.push(joined);
        }
        let mut parts: Vec<(f64, Ellipsoid)> = groups.iter().map(|group| merge(group)).collect();
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self::new(self.tails, parts)
    }

    /// The log of one component's share of the density at a point.
    pub fn log_share_at(&self, component: usize, point: &[f64]) -> f64 {
        let part = &self.components[component];
        match self.components.len() {
            1 => 0.0,
            _ => self.log_term(part, part.shape.squared_distance(point)) - self.log_density(point),
        }
    }

    /// Draws a component by its share of the density at a point.
    pub fn draw_component_at(&self, point: &[f64], generator: &mut Generator) -> usize {
        self.pick(generator, |at| libm::exp(self.log_share_at(at, point)))
    }
}

/// The share, centre and spread of some components together.
fn merge(parts: &[&Component]) -> (f64, Ellipsoid) {
    let (share, dimension) = (parts.iter().map(|it| it.share).sum(), parts[0].shape.dimension());
    let mean = |j: usize| parts.iter().map(|it| it.share * it.shape.centre[j]).sum::<f64>() / share;
    let centre: Vec<f64> = (0..dimension).map(mean).collect();
    let mut covariance = DMatrix::zeros(dimension, dimension);
    for Component { share: own, shape, .. } in parts {
        let gap = |j: usize| shape.centre[j] - centre[j];
        covariance +=
            shape.covariance().map_with_location(|i, j, it| (it + gap(i) * gap(j)) * own / share);
    }
    (share, Ellipsoid::new(centre, &covariance).unwrap_or_else(|| parts[0].shape.clone()))
}
