//! The population of particles.

use serde::{Deserialize, Serialize};

use super::genealogy::Genealogy;
use crate::Result;
use crate::evaluate::Batch;
use crate::infer::{Context, Sample};
use crate::prior::{Scale, Space};
use crate::stream::Stream;
use crate::weights::gather;

/// The particles that a thread takes at a time.
pub const GRAIN: usize = 128;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Particles {
    /// On the scale of the moves, particle after particle.
    pub positions: Vec<f64>,
    /// On the user's scale, likewise.
    pub parameters: Vec<f64>,
    pub values: Vec<f64>,
    /// The stream of the run that gave each value.
    pub streams: Vec<Stream>,
    /// They sum to one.
    pub weights: Vec<f64>,
    pub genealogy: Genealogy,
}

impl Particles {
    pub fn from_prior(
        space: &Space,
        scale: Scale,
        streams: Vec<Stream>,
        context: &mut Context<'_>,
    ) -> Result<Self> {
        let (count, dimension) = (streams.len(), space.dimension());
        let mut positions = vec![0.0; count * dimension];
        let mut parameters = positions.clone();
        let rows = GRAIN * dimension;
        let chunks = positions.chunks_mut(rows).zip(parameters.chunks_mut(rows));
        context.workers.for_each(chunks.zip(streams.chunks(GRAIN)), |(chunk, streams)| {
            let rows = chunk.0.chunks_exact_mut(dimension).zip(chunk.1.chunks_exact_mut(dimension));
            for ((position, parameters), stream) in rows.zip(streams) {
                space.draw(scale, &mut stream.generator(), position);
                space.locate(scale, position, parameters);
            }
            Ok(())
        })?;
        let values = context.evaluate(Batch::new(&parameters, &streams))?;
        if !values.iter().any(|value| value.is_finite()) {
            return Err(context.all_failed());
        }
        let (weights, genealogy) = (vec![1.0 / count as f64; count], Genealogy::unrelated(count));
        Ok(Self { positions, parameters, values, streams, weights, genealogy })
    }

    /// A sample does not say who descends from whom, so its particles count as unrelated.
    pub fn from_sample(space: &Space, scale: Scale, sample: Sample, count: usize) -> Self {
        let Sample { mut parameters, mut values, mut streams, mut weights, .. } = sample;
        // A sample may hold several states of each particle, the latest last.
        let earlier = weights.len().saturating_sub(count);
        parameters.drain(..(earlier * space.dimension()).min(parameters.len()));
        values.drain(..earlier.min(values.len()));
        weights.drain(..earlier);
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        // Only ABC keeps its streams, and nothing else reads them.
        streams.resize(weights.len(), Stream(0.0));
        let (positions, genealogy) =
            (space.positions(scale, &parameters), Genealogy::unrelated(weights.len()));
        Self { positions, parameters, values, streams, weights, genealogy }
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    pub fn dimension(&self) -> usize {
        self.positions.len() / self.count()
    }

    pub fn place(
        &mut self,
        particle: usize,
        (position, parameters): (&[f64], &[f64]),
        value: f64,
        stream: Stream,
    ) {
        let row = particle * position.len()..(particle + 1) * position.len();
        self.positions[row.clone()].copy_from_slice(position);
        self.parameters[row].copy_from_slice(parameters);
        (self.values[particle], self.streams[particle]) = (value, stream);
    }

    /// Equally weighted copies of the `ancestors`, which are in increasing order.
    pub fn descendants(&self, ancestors: &[usize], step: usize) -> Self {
        Self {
            positions: gather(&self.positions, self.dimension(), ancestors),
            parameters: gather(&self.parameters, self.dimension(), ancestors),
            values: gather(&self.values, 1, ancestors),
            streams: ancestors.iter().map(|&ancestor| self.streams[ancestor]).collect(),
            weights: vec![1.0 / ancestors.len() as f64; ancestors.len()],
            genealogy: self.genealogy.descendants(ancestors, step),
        }
    }

    /// A level that holds only the particles' present states.
    pub fn states(&self) -> Sample {
        let mut states = Sample::default();
        self.append_to(&mut states);
        states
    }

    pub fn append_to(&self, states: &mut Sample) {
        states.parameters.extend(&self.parameters);
        states.weights.extend(&self.weights);
        states.values.extend(&self.values);
    }
}
