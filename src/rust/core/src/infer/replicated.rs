//! Several independent runs at each parameter set of a batch.

use std::ops::Range;

use crate::evaluate::Batch;
use crate::stream::Stream;

/// The parameters and streams of `count` runs for each of `sets`, set after set.
pub fn replicate(batch: Batch<'_>, sets: Range<usize>, count: usize) -> (Vec<f64>, Vec<Stream>) {
    let copies = sets.clone().flat_map(|set| std::iter::repeat_n(batch.parameters_of(set), count));
    let streams = batch.streams[sets].iter().flat_map(|stream| stream.slots(0, 0).take(count));
    (copies.flatten().copied().collect(), streams.collect())
}
