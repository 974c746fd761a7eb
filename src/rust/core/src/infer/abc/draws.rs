//! Drawing parameters for a batch of runs.

use rand_distr::{Distribution, StandardNormal};

use crate::Result;
use crate::prior::{Scale, Space};
use crate::stream::{Generator, Stream};
use crate::workers::Workers;

/// Runs are addressed in blocks, so that any range of them can be drawn without those before it.
const BLOCK: usize = 256;

/// Runs that are ready to evaluate. Each depends only on its place, not on the size of the batch.
pub struct Draws {
    pub normals: Vec<f64>,
    pub parameters: Vec<f64>,
    pub streams: Vec<Stream>,
}

impl Draws {
    pub fn from_priors(
        space: &Space,
        seed: Stream,
        places: std::ops::Range<usize>,
        workers: &Workers,
    ) -> Result<Self> {
        Self::draw(space, seed, places, workers, draw_standard)
    }

    /// `propose` fills in one run's point on the normal scale.
    pub(super) fn draw(
        space: &Space,
        seed: Stream,
        places: std::ops::Range<usize>,
        workers: &Workers,
        propose: impl Fn(&mut Generator, &mut [f64]) + Sync,
    ) -> Result<Self> {
        let dimension = space.dimension();
        let blocks = (places.start / BLOCK..).flat_map(|id| seed.slots(id as u64, 0).take(BLOCK));
        let streams: Vec<Stream> = blocks.skip(places.start % BLOCK).take(places.len()).collect();
        let mut normals = vec![0.0; streams.len() * dimension];
        let mut parameters = normals.clone();
        let size = BLOCK * dimension;
        let parts = normals.chunks_mut(size).zip(parameters.chunks_mut(size));
        workers.for_each(
            parts.zip(streams.chunks(BLOCK)),
            |((normals, parameters), streams)| {
                let rows = normals.chunks_mut(dimension).zip(parameters.chunks_mut(dimension));
                for ((point, parameters), stream) in rows.zip(streams) {
                    propose(&mut stream.generator(), point);
                    space.locate(Scale::NormalScore, point, parameters);
                }
                Ok(())
            },
        )?;
        Ok(Self { normals, parameters, streams })
    }
}

pub(super) fn draw_standard(generator: &mut Generator, point: &mut [f64]) {
    point.fill_with(|| StandardNormal.sample(generator));
}
