//! The log density of a posterior on the normal scale, with its gradient, at many points at once.

use super::Context;
use crate::Result;
use crate::evaluate::{Ask, Batch};
use crate::prior::{Scale, Space};
use crate::stream::Stream;

/// The points that a thread takes at a time.
const GRAIN: usize = 64;

#[derive(Debug, Clone)]
pub struct Site {
    pub position: Vec<f64>,
    pub parameters: Vec<f64>,
    /// The loss, and the log density to within a constant. That is minus infinity if the run failed.
    pub value: f64,
    pub height: f64,
    pub slope: Vec<f64>,
}

impl Site {
    pub fn at(position: &[f64]) -> Self {
        let (position, zeros) = (position.to_vec(), vec![0.0; position.len()]);
        Self { position, parameters: zeros.clone(), value: 0.0, height: 0.0, slope: zeros }
    }
}

/// The prior times exp(-weight * loss).
#[derive(Clone, Copy)]
pub struct Landscape<'a> {
    pub space: &'a Space,
    pub weight: f64,
}

impl Landscape<'_> {
    /// Fills in each item's site from its position, and then calls `then` on the item.
    pub fn survey<T: Send>(
        self,
        items: &mut [T],
        site_of: impl Fn(&mut T) -> &mut Site + Sync,
        then: impl Fn(&mut T) + Sync,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (dimension, workers) = (self.space.dimension(), context.workers);
        let mut parameters = vec![0.0; items.len() * dimension];
        let parts = items.chunks_mut(GRAIN).zip(parameters.chunks_mut(GRAIN * dimension));
        workers.for_each(parts, |(items, rows)| {
            for (site, row) in items.iter_mut().map(&site_of).zip(rows.chunks_mut(dimension)) {
                site.height = self.space.locate(Scale::NormalScore, &site.position, row);
                site.parameters.copy_from_slice(row);
            }
            Ok(())
        })?;
        let (streams, ask) =
            (vec![Stream(0.0); items.len()], Ask { gradient: true, ..Ask::default() });
        let values = context.evaluate(Batch::new(&parameters, &streams).asking(&ask))?;
        let parts = items.chunks_mut(GRAIN).zip(values.chunks(GRAIN * (dimension + 1)));
        workers.for_each(parts, |(items, rows)| {
            for (item, row) in items.iter_mut().zip(rows.chunks(dimension + 1)) {
                self.complete(site_of(item), row[0], &row[1..]);
                then(item);
            }
            Ok(())
        })
    }

    fn complete(self, site: &mut Site, loss: f64, gradient: &[f64]) {
        site.value = loss;
        site.height =
            if loss.is_finite() { site.height - self.weight * loss } else { -f64::INFINITY };
        site.slope.iter_mut().zip(gradient).for_each(|(slope, by)| *slope = -self.weight * by);
        self.space.pull_back(&site.position, &site.parameters, &mut site.slope);
        // Moves stay exact under any force, so one that cannot be computed is left out.
        site.slope.iter_mut().filter(|slope| !slope.is_finite()).for_each(|slope| *slope = 0.0);
    }
}
