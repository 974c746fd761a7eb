//! The kept states of all chains.

use serde::{Deserialize, Serialize};

use super::Chain;
use crate::infer::Sample;
use crate::stream::Stream;
use crate::weights::gather;

/// Iteration after iteration, and chain after chain within each.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KeptStates {
    parameters: Vec<f64>,
    values: Vec<f64>,
    streams: Vec<Stream>,
}

impl KeptStates {
    pub fn push(&mut self, states: &[Chain]) {
        for Chain { point, estimate } in states {
            self.parameters.extend_from_slice(&point.parameters);
            self.values.push(estimate.value);
            self.streams.push(estimate.stream);
        }
    }

    /// The states chain after chain, equally weighted; none during the warm-up.
    pub fn to_level(&self, level: f64, chains: usize) -> Option<Sample> {
        let count = self.values.len();
        let dimension = self.parameters.len().checked_div(count)?;
        let rows: Vec<usize> =
            (0..chains).flat_map(|first| (first..count).step_by(chains)).collect();
        Some(Sample {
            level,
            parameters: gather(&self.parameters, dimension, &rows),
            weights: vec![1.0 / count as f64; count],
            values: gather(&self.values, 1, &rows),
            streams: rows.iter().map(|&row| self.streams[row]).collect(),
            effective_size: count as f64,
            move_count: count / chains,
            ..Sample::default()
        })
    }
}
