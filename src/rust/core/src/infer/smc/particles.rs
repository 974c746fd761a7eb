//! The population of particles.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::genealogy::Genealogy;
use super::scale::Scale;
use crate::Result;
use crate::evaluate::Batch;
use crate::infer::{Context, Sample};
use crate::prior::Prior;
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
        priors: &[Prior],
        scale: Scale,
        streams: Vec<Stream>,
        context: &mut Context<'_>,
    ) -> Result<Self> {
        let (count, dimension) = (streams.len(), priors.len());
        let mut positions = vec![0.0; count * dimension];
        let mut parameters = positions.clone();
        let rows = GRAIN * dimension;
        let chunks = positions.chunks_mut(rows).zip(parameters.chunks_mut(rows));
        context.workers.for_each(chunks.zip(streams.chunks(GRAIN)), |(chunk, streams)| {
            let rows = chunk.0.chunks_exact_mut(dimension).zip(chunk.1.chunks_exact_mut(dimension));
            for ((position, parameters), stream) in rows.zip(streams) {
                let mut generator = stream.generator();
                for (at, prior) in position.iter_mut().zip(priors) {
                    *at = scale.position(prior, generator.sample(StandardNormal));
                }
                scale.locate(priors, position, parameters);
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

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    pub fn dimension(&self) -> usize {
        self.positions.len() / self.count()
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
