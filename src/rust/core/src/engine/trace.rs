//! The times at which runs are recorded, and what is recorded of one run.

use std::cell::Cell;

use fearless_simd::prelude::*;

use crate::lanes::{CHUNK, Floats};
use crate::limits::TIME_BLUR;

/// Increasing times. Stop 0 is before every start, so it always holds the initial state.
#[derive(Debug, Clone)]
pub struct Stops {
    /// Padded with infinities, so that a whole chunk can be read from any stop.
    padded: Vec<f64>,
    /// Times this close are one time: they differ only by rounding.
    pub blur: f64,
    /// The times at which a run must halt, if they are not all of the stops.
    halts: Option<Vec<f64>>,
}

impl Stops {
    pub fn new(times: impl Iterator<Item = f64>, t0: f64) -> Self {
        let mut times: Vec<f64> = times.filter(|time| time.is_finite()).collect();
        let blur = TIME_BLUR * times.iter().fold(t0.abs(), |largest, time| largest.max(time.abs()));
        times.push(f64::NEG_INFINITY);
        times.sort_by(f64::total_cmp);
        times.dedup_by(|next, kept| *next - *kept <= blur);
        times.extend([f64::INFINITY; CHUNK]);
        Self { padded: times, blur, halts: None }
    }

    /// These stops, with those of `other` that come before their end, to be recorded in passing.
    pub fn passing(&self, other: &Self) -> Self {
        let is_new = |&time: &f64| time < self.end() && self.time(self.at(time)) < time - self.blur;
        let mut padded = self.padded.clone();
        padded.extend(other.times().filter(is_new));
        padded.sort_by(f64::total_cmp);
        let halts = (padded.len() > self.padded.len()).then(|| self.times().collect());
        Self { padded, blur: self.blur, halts }
    }

    /// These stops, and then those of `other` that come after them.
    pub fn followed_by(&self, other: &Self) -> Self {
        let blur = self.blur.max(other.blur);
        let later = other.padded.iter().filter(|&&time| time > self.end() + blur);
        let padded = self.padded[..self.count()].iter().chain(later).copied().collect();
        Self { padded, blur, halts: None }
    }

    pub fn has_passing(&self) -> bool {
        self.halts.is_some()
    }

    /// The time of the first halt at or after a stop.
    pub fn next_halt(&self, stop: usize) -> f64 {
        let time = self.time(stop);
        self.halts.as_ref().map_or(time, |halts| halts[halts.partition_point(|&it| it < time)])
    }

    pub fn count(&self) -> usize {
        self.padded.len() - CHUNK
    }

    #[inline(always)]
    pub fn time(&self, stop: usize) -> f64 {
        self.padded[stop]
    }

    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.padded[1..self.count()].iter().copied()
    }

    pub fn end(&self) -> f64 {
        self.time(self.count() - 1)
    }

    /// The shortest step that a solver's clock can tell from none.
    pub fn least_step(&self) -> f64 {
        self.blur / 256.0
    }

    /// A time that is negligible beside the length of a run.
    pub fn moment(&self) -> f64 {
        1e6 * self.blur
    }

    /// The last stop at or before `time`.
    pub fn at(&self, time: f64) -> usize {
        self.padded.partition_point(|&stop| stop <= time + self.blur) - 1
    }
}

/// The tracked variables of one run at its stops. A stochastic engine's counters are totals, which
/// are exact. A deterministic engine's are rises since the stop before, since the difference of two
/// totals would lose a small count.
#[derive(Debug, Clone)]
pub struct Trace {
    /// Variable after variable.
    values: Vec<f64>,
    variables: usize,
    stride: usize,
    /// Stops are stored modulo a power of two, when only the latest are needed.
    mask: usize,
    /// How many stops have been recorded.
    pub recorded: usize,
}

impl Trace {
    /// Keeps at least the latest `memory` of `stops`.
    pub fn new(variables: usize, stops: usize, memory: usize) -> Self {
        let ring = memory.next_power_of_two();
        let stride = ring.min(stops) + CHUNK;
        Self {
            values: vec![0.0; variables * stride],
            variables,
            stride,
            mask: ring - 1,
            recorded: 0,
        }
    }

    #[inline(always)]
    pub fn get(&self, variable: usize, stop: usize) -> f64 {
        self.values[variable * self.stride + (stop & self.mask)]
    }

    #[inline(always)]
    pub fn record(&mut self, values: impl Iterator<Item = f64>) {
        let place = self.recorded & self.mask;
        for (variable, value) in values.enumerate() {
            self.values[variable * self.stride + place] = value;
        }
        self.recorded += 1;
    }

    /// Takes the stops of a trace that has kept all of its own.
    pub fn copy_from(&mut self, other: &Self) {
        self.recorded = 0;
        for stop in 0..other.recorded {
            self.record((0..other.variables).map(|variable| other.get(variable, stop)));
        }
    }

    /// Records every stop inside a solver's step from its dense output, eight stops at a time.
    /// `curve` gives a variable's five terms: its start, its change over the step, and three more.
    /// For a counter, whose curve starts at zero, `unrecorded` holds its rise since the last stop.
    #[inline(always)]
    pub fn record_within<'c, S: Simd>(
        &mut self,
        simd: S,
        stops: &Stops,
        (from, to): (f64, f64),
        curve: impl Fn(usize, usize) -> f64,
        unrecorded: impl Fn(usize) -> Option<&'c Cell<f64>>,
    ) {
        let (limit, scale) = (to - stops.blur, (to - from).recip());
        let mut passes_stops = stops.time(self.recorded) < limit;
        for variable in 0..if passes_stops { 0 } else { self.variables } {
            unrecorded(variable).inspect(|rise| rise.set(rise.get() + curve(variable, 1).max(0.0)));
        }
        while passes_stops {
            let times = Floats::from_slice(simd, &stops.padded[self.recorded..][..CHUNK]);
            let share = ((times - from) * scale).max(0.0).min(1.0);
            let passed = times.simd_lt(limit).to_bitmask().count_ones() as usize;
            passes_stops = passed == CHUNK;
            for variable in 0..self.variables {
                let terms = [
                    curve(variable, 1),
                    curve(variable, 2),
                    curve(variable, 3),
                    curve(variable, 4),
                ];
                let (change, rise) = (interpolate(terms, share), unrecorded(variable));
                let value = match rise {
                    Some(rise) => change - change.shift_elements_right::<1>(-rise.get()),
                    None => change + curve(variable, 0),
                };
                // The solver may leave an empty compartment a little below zero.
                let values = &mut self.values[variable * self.stride + self.recorded..][..CHUNK];
                value.max(0.0).store_slice(values);
                // The first stop beyond the step was read at the step's end. A further round of
                // stops must leave out what this one recorded.
                let rest = if passes_stops { -change[CHUNK - 1] } else { values[passed] };
                rise.inspect(|rise| rise.set(rest));
            }
            self.recorded += passed;
        }
    }
}

/// The change in a variable when `share` of a step has gone.
#[inline(always)]
fn interpolate<S: Simd>([change, a, b, c]: [f64; 4], share: Floats<S>) -> Floats<S> {
    let rest = 1.0 - share;
    (((rest * c + b) * share + a) * rest + change) * share
}
