//! The Metropolis-Hastings decision, for the proposals of many particles or chains in one batch.

use crate::Result;
use crate::evaluate::Batch;
use crate::stream::Stream;
use crate::weights::gather;

/// What became of a proposal that was run.
pub struct Verdict<T> {
    pub row: usize,
    pub outcome: T,
    pub accepted: bool,
}

/// A row's `allowance` is the log of its Metropolis ratio without the likelihoods, less the log of
/// a uniform draw. Its `gain` is the log of the ratio of the likelihoods, given the outcome of its
/// run. A proposal that not even its `most_gain` could save is not run.
pub fn judge<T>(
    proposals: Batch<'_>,
    allowance: impl Fn(usize) -> f64,
    most_gain: impl Fn(usize) -> f64,
    gain: impl Fn(usize, &T) -> f64,
    run: impl FnOnce(Batch<'_>) -> Result<Vec<T>>,
) -> Result<Vec<Verdict<T>>> {
    let passes = |row: usize, gain: f64| allowance(row) + gain > 0.0;
    let rows: Vec<usize> =
        (0..proposals.runs()).filter(|&row| passes(row, most_gain(row))).collect();
    let dimension = proposals.parameters.len() / proposals.runs();
    let parameters = gather(proposals.parameters, dimension, &rows);
    let streams: Vec<Stream> = rows.iter().map(|&row| proposals.streams[row]).collect();
    let outcomes = run(Batch::new(&parameters, &streams).asking(proposals.ask))?;
    let verdict =
        |(row, outcome)| Verdict { row, accepted: passes(row, gain(row, &outcome)), outcome };
    Ok(rows.into_iter().zip(outcomes).map(verdict).collect())
}
