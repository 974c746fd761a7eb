//! The losses of Bayesian-bootstrap data sets. One run gives the loss of every replicate, since
//! they only weight its blocks differently.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::Exp1;

use super::block_count;
use crate::Result;
use crate::evaluate::loss::LossKind;
use crate::evaluate::{Batch, Evaluations, Evaluator};
use crate::infer::{Context, Sample};
use crate::stream::Stream;

/// The most terms held at once.
const PIECE_TERMS: usize = 1 << 20;

pub struct Replicates<'a> {
    /// The block of each observation.
    blocks: &'a [usize],
    kind: LossKind,
    /// For each block, its weight in each replicate. Replicate 0 is the data.
    weights: Vec<Vec<f64>>,
    /// Every run is on this stream, as the point fit's were.
    stream: Stream,
}

impl<'a> Replicates<'a> {
    pub fn new(count: usize, blocks: &'a [usize], kind: LossKind, stream: Stream) -> Self {
        let mut weights = vec![vec![1.0]; block_count(blocks)];
        for stream in stream.slots(3, 0).take(count) {
            let draws: Vec<f64> =
                stream.generator().sample_iter(Exp1).take(weights.len()).collect();
            let mean = draws.iter().sum::<f64>() / draws.len() as f64;
            weights.iter_mut().zip(draws).for_each(|(block, draw)| block.push(draw / mean));
        }
        Self { blocks, kind, weights, stream }
    }

    /// The data and the replicates.
    pub fn all(&self) -> Range<usize> {
        0..self.weights[0].len()
    }

    /// For each point in turn, its loss under each of the `chosen`. `context` evaluates terms.
    pub fn losses(
        &self,
        points: (&[f64], usize),
        chosen: Range<usize>,
        context: &mut Context<'_>,
    ) -> Result<Vec<f64>> {
        self.read_blocks(points, chosen.len(), context, |sums, losses| {
            for (sum, weights) in sums.iter().zip(&self.weights) {
                let shares = losses.iter_mut().zip(&weights[chosen.clone()]);
                shares.for_each(|(loss, weight)| *loss += weight * sum);
            }
            losses.iter_mut().for_each(|loss| *loss = self.kind.finish(*loss));
        })
    }

    /// Each block's part in minus the log density of a rung: a row for each of its points.
    pub fn block_losses(&self, rung: &Sample, context: &mut Context<'_>) -> Result<DMatrix<f64>> {
        let (count, blocks) = (rung.weights.len(), self.weights.len());
        let points = (&rung.parameters[..], rung.parameters.len() / count);
        let sums =
            self.read_blocks(points, blocks, context, |sums, kept| kept.copy_from_slice(sums))?;
        let sums = DMatrix::from_row_slice(count, blocks, &sums);
        // A root mean square is nearly linear in its sum, over the range of one posterior.
        let slope = if self.kind == LossKind::Rmse {
            0.5 / (sums.sum() / count as f64).sqrt()
        } else {
            1.0
        };
        Ok(sums * (rung.level * slope))
    }

    /// Runs each point, and has `read` make `width` values of the sums of its blocks' terms.
    fn read_blocks(
        &self,
        (parameters, dimension): (&[f64], usize),
        width: usize,
        context: &mut Context<'_>,
        read: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        const GRAIN: usize = 64;
        let observations = self.blocks.len();
        let runs = (PIECE_TERMS / observations).max(GRAIN);
        let mut values = vec![0.0; parameters.len() / dimension * width];
        for (parameters, values) in
            parameters.chunks(runs * dimension).zip(values.chunks_mut(runs * width))
        {
            let streams = vec![self.stream; parameters.len() / dimension];
            let terms = context.evaluate(Batch::new(parameters, &streams))?;
            let parts = terms.chunks(GRAIN * observations).zip(values.chunks_mut(GRAIN * width));
            context.workers.for_each(parts, |(terms, values)| {
                let mut sums = vec![0.0; self.weights.len()];
                for (terms, values) in terms.chunks(observations).zip(values.chunks_mut(width)) {
                    sums.fill(0.0);
                    terms.iter().zip(self.blocks).for_each(|(term, &block)| sums[block] += term);
                    read(&sums, values);
                }
                Ok(())
            })?;
        }
        Ok(values)
    }
}

/// One replicate's loss, for a sampler. The runs and their failures are counted in `context`.
pub struct ReplicateLoss<'a, 'b> {
    pub replicates: &'a Replicates<'a>,
    pub index: usize,
    pub context: &'a mut Context<'b>,
}

impl Evaluator for ReplicateLoss<'_, '_> {
    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        let points = (batch.parameters, batch.parameters.len() / batch.runs());
        let values = self.replicates.losses(points, self.index..self.index + 1, self.context)?;
        Ok(Evaluations { values, failures: Vec::new() })
    }
}
