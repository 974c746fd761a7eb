//! Reads observations from traces. Here a lane is one of a run's output times, so a run's values
//! come out side by side, as results store them.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::Level;

use super::observer::{CompiledPanel, Series, Source};
use super::sliding_sum::SlidingSum;
use super::{Data, Observer};
use crate::engine::Trace;
use crate::error::{Cause, Failure};
use crate::family::Family;
use crate::lanes::{CHUNK, MAX_CHUNKS, Machine, View};
use crate::stream::{Generator, Stream};

/// The NaN that R reads as `NA`.
const MISSING: f64 = f64::from_bits(0x7FF8_0000_0000_07A2);

/// What to read of each observation.
#[derive(Clone, Copy)]
pub enum Readout<'a> {
    Draws,
    Means,
    /// Three values for each observation.
    Arguments,
    LogDensities(&'a Data),
}

impl Readout<'_> {
    pub fn width(self) -> usize {
        if matches!(self, Self::Arguments) { 3 } else { 1 }
    }
}

/// One run's values, which may be read a part at a time.
#[derive(Clone, Default)]
pub struct Reading {
    /// A value that cannot be read leaves its place as it was.
    pub values: Vec<f64>,
    /// The earliest of them.
    pub failure: Option<Failure>,
    /// How many stops have been read.
    read: usize,
    /// Each series draws its noise from a generator of its own, in order of time. So its values do
    /// not depend on which other outputs are asked for, or on the parts in which it is read.
    noise: Vec<Generator>,
    /// For each panel, one for each of its sources.
    sums: Vec<Vec<SlidingSum>>,
}

pub struct Reader<'a> {
    observer: &'a Observer,
    pub(crate) machine: Machine<'a>,
    readout: Readout<'a>,
    /// Whether NaN is a failure, as it is when values are compared with data.
    strict: bool,
}

impl<'a> Reader<'a> {
    pub fn new(observer: &'a Observer, readout: Readout<'a>, strict: bool, level: Level) -> Self {
        Self {
            observer,
            machine: Machine::new(&observer.layout, MAX_CHUNKS, level),
            readout,
            strict,
        }
    }

    pub fn begin(&self, reading: &mut Reading, stream: Stream) {
        reading.values.resize(self.observer.count * self.readout.width(), 0.0);
        (reading.failure, reading.read) = (None, 0);
        reading.sums.resize(self.observer.panels.len(), Vec::new());
        for (sums, panel) in reading.sums.iter_mut().zip(&self.observer.panels) {
            sums.resize(panel.sources.len(), SlidingSum::default());
            sums.iter_mut().for_each(SlidingSum::restart);
        }
        reading.noise.clear();
        for panel in &self.observer.panels {
            let noisy = panel.series.iter().filter(|series| self.is_noisy(series));
            reading.noise.extend(
                noisy.map(|series| stream.noise(panel.noise_key << 32 | series.output as u64)),
            );
        }
    }

    fn is_noisy(&self, series: &Series) -> bool {
        matches!(self.readout, Readout::Draws) && series.family != Family::None
    }

    /// Reads the observations that the trace has reached since the last call.
    pub fn read(&self, reading: &mut Reading, parameters: &[f64], trace: &Trace) {
        let stops = std::mem::replace(&mut reading.read, trace.recorded)..trace.recorded;
        let widest = stops.len().div_ceil(CHUNK).min(MAX_CHUNKS);
        self.machine.set_up_alike(self.machine.view().first(widest), parameters);
        let mut first_generator = 0;
        for (number, panel) in self.observer.panels.iter().enumerate() {
            let [first, last] =
                [stops.start, stops.end].map(|end| panel.stops.partition_point(|&at| at < end));
            for from in (first..last).step_by((widest * CHUNK).max(1)) {
                let times = from..last.min(from + widest * CHUNK);
                self.add_up(panel, &mut reading.sums[number], times.clone(), trace);
                let view = self.evaluate(
                    panel,
                    times.len(),
                    |lane| from + lane,
                    |_, place, stop| trace.get(place, stop),
                );
                let mut generator = first_generator;
                for (number, series) in panel.series.iter().enumerate() {
                    let arguments = arguments_of(view, panel, number, times.len());
                    self.read_series(reading, (panel, series), times.clone(), arguments, generator);
                    generator += usize::from(self.is_noisy(series));
                }
            }
            first_generator += panel.series.iter().filter(|series| self.is_noisy(series)).count();
        }
    }

    /// Fills the rows of a panel's sums, with one of `times` in each lane.
    pub(super) fn add_up(
        &self,
        panel: &CompiledPanel,
        sums: &mut [SlidingSum],
        times: Range<usize>,
        trace: &Trace,
    ) {
        for ((row, source), sum) in panel.sources.iter().zip(sums) {
            let Source::Sum { counter, window } = *source else { continue };
            let starts = window.map(|window| &panel.windows[window][..]);
            for (cell, time) in self.machine.view().lanes(*row).iter().zip(times.clone()) {
                let from = starts.map_or(0, |starts| starts[time]);
                cell.set(sum.over(from, panel.stops[time], |stop| trace.get(counter, stop)));
            }
        }
    }

    /// Computes a panel's arguments in `lanes` lanes. `time_of` says which of the panel's times a
    /// lane holds, and `recorded` gives a lane's tracked variable at a stop.
    #[inline]
    pub(crate) fn evaluate(
        &self,
        panel: &CompiledPanel,
        lanes: usize,
        time_of: impl Fn(usize) -> usize,
        recorded: impl Fn(usize, usize, usize) -> f64,
    ) -> View<'_> {
        let view = self.machine.view().first(lanes.div_ceil(CHUNK));
        for (row, source) in &panel.sources {
            let cells = view.lanes(*row)[..lanes].iter().enumerate();
            let at = |lane: usize, place: usize| recorded(lane, place, panel.stops[time_of(lane)]);
            match *source {
                Source::Level(place) => cells.for_each(|(lane, cell)| cell.set(at(lane, place))),
                Source::Given(ref values) => {
                    cells.for_each(|(lane, cell)| cell.set(values[time_of(lane)]))
                }
                Source::Rise { counter, window } => {
                    let starts = &panel.windows[window];
                    for (lane, cell) in cells {
                        let before = recorded(lane, counter, starts[time_of(lane)]);
                        cell.set(at(lane, counter) - before);
                    }
                }
                Source::Sum { .. } => {}
            }
        }
        self.machine.run(&panel.program, view);
        view
    }

    fn read_series(
        &self,
        reading: &mut Reading,
        (panel, series): (&CompiledPanel, &Series),
        times: Range<usize>,
        [a, b, c]: [&[Cell<f64>]; 3],
        generator: usize,
    ) {
        let Reading { values, failure, noise, .. } = reading;
        let (family, width, first) =
            (series.family, self.readout.width(), series.offset + times.start);
        let values = &mut values[first * width..][..times.len() * width];
        let undefined = series.undefined.saturating_sub(times.start).min(times.len());
        let arguments = |lane: usize| [a[lane].get(), b[lane].get(), c[lane].get()];
        let mut fail = |lane: usize| {
            let cause = if family == Family::None { Cause::Value } else { Cause::Observation };
            let (time, culprit) =
                (panel.times[times.start + lane], family.culprit(arguments(lane)));
            if failure.is_none_or(|known| (time, series.output) < (known.time, known.index)) {
                *failure = Some(Failure::new(cause, series.output, time, culprit));
            }
        };
        macro_rules! read_each {
            (|$lane:ident| $value:expr) => {
                for ($lane, place) in values.iter_mut().enumerate().skip(undefined) {
                    match $value {
                        Some(value) => *place = value,
                        None => fail($lane),
                    }
                }
            };
        }
        match self.readout {
            Readout::Arguments => {
                values
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(three, lane)| *three = arguments(lane));
            }
            Readout::LogDensities(data) => {
                let take = |lane: usize, density: Option<f64>| match density {
                    Some(density) => values[lane] = density,
                    None if lane >= undefined => fail(lane),
                    None => {}
                };
                let kind = (family, self.machine.level);
                data.log_densities(kind, [a, b, c], |lane| first + lane, take);
            }
            Readout::Draws if family != Family::None => {
                read_each!(|lane| family.draw(arguments(lane), &mut noise[generator]))
            }
            _ if family == Family::None && !self.strict => {
                values.iter_mut().zip(a).for_each(|(place, value)| *place = value.get());
            }
            _ => read_each!(|lane| Some(family.mean(arguments(lane)))
                .filter(|mean| !(self.strict && mean.is_nan()))),
        }
        values[..undefined * width].fill(MISSING);
    }
}

/// The three arguments of a panel's series, in each of `lanes` lanes.
#[inline]
pub(crate) fn arguments_of<'v>(
    view: View<'v>,
    panel: &CompiledPanel,
    series: usize,
    lanes: usize,
) -> [&'v [Cell<f64>]; 3] {
    [0, 1, 2].map(|place| &view.lanes(panel.program.results[3 * series + place])[..lanes])
}
