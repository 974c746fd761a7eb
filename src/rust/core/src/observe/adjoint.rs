//! Takes a loss's derivatives by the fitted values back to a run's trace and its parameters.
//! As in the reader, a lane is one of a run's output times.

use fearless_simd::Level;

use super::observer::{CompiledPanel, Draft, Source};
use super::scores::{density_slopes, mean_slopes};
use super::sliding_sum::SlidingSum;
use super::{Observer, Reader, Readout};
use crate::Result;
use crate::engine::Trace;
use crate::lanes::{CHUNK, MAX_CHUNKS, Row};
use crate::model::{Compiler, Graph, Leaf, Noise, Simulation, Translator, pull_back};

/// What a result of a panel's program is the derivative by.
enum End {
    /// A source of the panel, by its number.
    Source(usize),
    Parameter(usize),
}

pub struct ObserverAdjoint {
    /// Its panels read what the forward ones do, and their programs give derivatives.
    observer: Observer,
    /// For each panel: each series' rows for its seeds and its data, and what its results are.
    panels: Vec<(Vec<[Row; 2]>, Vec<End>)>,
}

impl ObserverAdjoint {
    /// The fitted values are log densities if `by_density`, and otherwise means.
    pub fn compile(simulation: &Simulation, forward: &Observer, by_density: bool) -> Result<Self> {
        let graph = Graph::default();
        let mut translator = Translator::new(&graph, simulation, Noise::Mean)?;
        let mut compiler = Compiler::new(&graph);
        let (mut compiled, mut panels) = (forward.panels.clone(), Vec::new());
        for (panel, description) in compiled.iter_mut().zip(&simulation.panels) {
            let arguments = Draft::new(&graph, &mut translator, simulation, description)?.arguments;
            for (source, &leaf) in panel.sources.iter_mut().zip(&panel.leaves) {
                source.0 = compiler.row_of(leaf);
            }
            let (mut seeds, mut rows) = (Vec::new(), Vec::new());
            for (at, (series, &own)) in panel.series.iter().zip(arguments.as_chunks().0).enumerate()
            {
                let given = [Leaf::Given(2 * at), Leaf::Given(2 * at + 1)];
                rows.push(given.map(|leaf| compiler.row_of(leaf)));
                let [seed, y] = given.map(|leaf| graph.leaf(leaf));
                let slopes = match by_density {
                    true => density_slopes(series.family, y, own),
                    false => mean_slopes(series.family, own),
                };
                let moving = own.into_iter().zip(slopes).filter(|it| it.1.value() != Some(0.0));
                seeds.extend(moving.map(|(argument, slope)| (argument, seed.carry(slope))));
            }
            let end = |leaf: Leaf| match leaf {
                Leaf::Parameter(place) => Some(End::Parameter(place)),
                Leaf::Time | Leaf::Known(_) => None,
                _ => panel.leaves.iter().position(|&own| own == leaf).map(End::Source),
            };
            let ends = pull_back(&graph, &seeds, |_| false).into_iter();
            let (ends, slopes): (Vec<_>, Vec<_>) =
                ends.filter_map(|(leaf, slope)| Some((end(leaf.leaf()?)?, slope))).unzip();
            panel.program = compiler.program(&slopes);
            panels.push((rows, ends));
        }
        let layout = compiler.finish();
        Ok(Self { observer: Observer { layout, panels: compiled, count: forward.count }, panels })
    }
}

pub struct SlopeReader<'a> {
    adjoint: &'a ObserverAdjoint,
    reader: Reader<'a>,
    observed: &'a [f64],
    sums: Vec<SlidingSum>,
    /// The results of a panel's program, each at all of its times.
    slopes: Vec<f64>,
}

impl<'a> SlopeReader<'a> {
    pub fn new(adjoint: &'a ObserverAdjoint, observed: &'a [f64], level: Level) -> Self {
        let reader = Reader::new(&adjoint.observer, Readout::Means, false, level);
        Self { adjoint, reader, observed, sums: Vec::new(), slopes: Vec::new() }
    }

    /// From the derivatives by a finished run's values, adds to those by its trace (variable after
    /// variable) and by its parameters.
    pub fn read(
        &mut self,
        (parameters, trace): (&[f64], &Trace),
        by_values: &[f64],
        by_trace: &mut [f64],
        by_parameters: &mut [f64],
    ) {
        let (machine, stops) = (&self.reader.machine, trace.recorded);
        let widest = stops.div_ceil(CHUNK).min(MAX_CHUNKS);
        machine.set_up_alike(machine.view().first(widest), parameters);
        for (panel, (rows, ends)) in self.adjoint.observer.panels.iter().zip(&self.adjoint.panels) {
            let count = panel.times.len();
            self.slopes.resize(self.slopes.len().max(ends.len() * count), 0.0);
            self.sums.resize(self.sums.len().max(panel.sources.len()), SlidingSum::default());
            self.sums.iter_mut().for_each(SlidingSum::restart);
            for from in (0..count).step_by(widest * CHUNK) {
                let times = from..count.min(from + widest * CHUNK);
                for (series, rows) in panel.series.iter().zip(rows) {
                    for (&row, values) in rows.iter().zip([by_values, self.observed]) {
                        let values = &values[series.offset..][times.clone()];
                        let cells = machine.view().lanes(row).iter();
                        cells.zip(values).for_each(|(cell, &value)| cell.set(value));
                    }
                }
                self.reader.add_up(panel, &mut self.sums, times.clone(), trace);
                let recorded = |_, place, stop| trace.get(place, stop);
                let view = self.reader.evaluate(panel, times.len(), |lane| from + lane, recorded);
                for (&row, slopes) in
                    panel.program.results.iter().zip(self.slopes.chunks_mut(count))
                {
                    let slopes = slopes[times.clone()].iter_mut();
                    slopes.zip(view.lanes(row)).for_each(|(slope, cell)| *slope = cell.get());
                }
            }
            for (end, slopes) in ends.iter().zip(self.slopes.chunks(count.max(1))) {
                let slopes = &slopes[..count];
                match *end {
                    End::Parameter(place) => by_parameters[place] += slopes.iter().sum::<f64>(),
                    End::Source(at) => {
                        spread(panel, (at, &mut self.sums[at]), slopes, by_trace, stops)
                    }
                }
            }
        }
    }
}

/// Adds the derivatives by a source, at each of a panel's times, to those by the stops it read.
fn spread(
    panel: &CompiledPanel,
    (source, sum): (usize, &mut SlidingSum),
    slopes: &[f64],
    by_trace: &mut [f64],
    stops: usize,
) {
    match panel.sources[source].1 {
        Source::Level(place) => {
            panel.stops.iter().zip(slopes).for_each(|(at, by)| by_trace[place * stops + at] += by);
        }
        // The windows that hold a stop are themselves a window that moves forward.
        Source::Sum { counter, window } => {
            let starts = window.map(|window| &panel.windows[window][..]);
            let (mut ended, mut begun) = (0, if starts.is_some() { 0 } else { slopes.len() });
            sum.restart();
            for stop in 1..=panel.stops.last().copied().unwrap_or(0) {
                while panel.stops[ended] < stop {
                    ended += 1;
                }
                while starts.and_then(|starts| starts.get(begun)).is_some_and(|&at| at < stop) {
                    begun += 1;
                }
                if ended < begun {
                    by_trace[counter * stops + stop] += sum.over(ended, begun, |at| slopes[at - 1]);
                }
            }
        }
        Source::Rise { .. } | Source::Given(_) => unreachable!("it has no derivative"),
    }
}
