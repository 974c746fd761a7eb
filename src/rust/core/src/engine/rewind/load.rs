//! Moves a lane's entries from its tape into its rows, with the derivatives by what it recorded.

use super::Rewinder;
use crate::engine::reverse_step::SEEDS;
use crate::engine::tape::Entry;

impl Rewinder<'_> {
    /// Goes back past the stops from `first` on, which recorded the state as it now stands.
    #[inline(always)]
    pub(super) fn pass_stops(&mut self, lane: usize, first: usize) {
        let (dynamics, view) = (self.block.dynamics, self.machine.view());
        let (stops, tracked) = (dynamics.stops.count(), dynamics.tracked());
        let seeds = &self.seeds[lane * tracked * stops..];
        for stop in (first..self.passed[lane]).rev() {
            let states = dynamics.tracked.iter().take_while(|&&at| at < dynamics.states);
            for (place, &state) in states.enumerate() {
                let adjoint = view.cell(self.adjoint.rows.adjoints.after(state), lane);
                adjoint.update(|sum| sum + seeds[place * stops + stop]);
            }
            self.passed[lane] = stop;
        }
    }

    /// Takes a step off a lane's tape and into its rows, with the seeds of the stops within it.
    #[inline(always)]
    pub(super) fn load_step(&mut self, lane: usize) -> Entry {
        let (dynamics, rows) = (self.block.dynamics, &self.adjoint.rows);
        let (stops, Some((entry @ (Entry::Step { to } | Entry::Implicit { to }), from))) =
            (&dynamics.stops, self.load(lane))
        else {
            unreachable!("the lane was chosen for its step")
        };
        let mut stop = self.passed[lane];
        while stops.time(stop - 1) >= to - stops.blur {
            stop -= 1;
        }
        if stop < self.passed[lane] {
            self.pass_stops(lane, stop);
        }
        let (view, count) = (self.machine.view(), stops.count());
        view.set(rows.size, lane, to - from);
        let seeds = (lane * dynamics.tracked()..).map(|at| &self.seeds[at * count..][..count]);
        let tracked = dynamics.tracked.iter().zip(seeds).enumerate();
        if !dynamics.records_stops {
            for (place, (_, seeds)) in tracked {
                view.set(rows.seeds.after(SEEDS * place + 1), lane, seeds[stop]);
            }
            return entry;
        }
        self.weights.clear();
        while stops.time(self.passed[lane] - 1) > from + stops.blur {
            self.passed[lane] -= 1;
            let share = (stops.time(self.passed[lane]) - from) / (to - from);
            let both = share * (1.0 - share);
            self.weights.push([share, both, both * share, both * both]);
        }
        for (place, (&variable, seeds)) in tracked {
            let within = self.weights.iter().zip(seeds[..stop].iter().rev());
            let own = match variable < dynamics.states {
                true => state_seeds(within),
                false => counter_seeds(within, seeds[stop]),
            };
            (0..SEEDS).for_each(|at| view.set(rows.seeds.after(SEEDS * place + at), lane, own[at]));
        }
        entry
    }

    /// Takes an entry off a lane's tape, and puts its time and inputs in the rows.
    #[inline(always)]
    pub(super) fn load(&mut self, lane: usize) -> Option<(Entry, f64)> {
        let (view, tapes) = (self.machine.view(), self.block.tapes.as_mut()?);
        let (entry, [time, _], inputs) = tapes.last(lane)?;
        let (states, settings) = inputs.split_at(self.block.dynamics.states);
        let (state_rows, setting_rows) = self.adjoint.step.inputs.split_at(states.len());
        state_rows.iter().zip(states).for_each(|(&row, state)| view.set(row, lane, state.max(0.0)));
        setting_rows.iter().zip(settings).for_each(|(&row, &value)| view.set(row, lane, value));
        view.set(self.adjoint.rows.time, lane, time);
        tapes.pop(lane);
        Some((entry, time))
    }
}

/// A state is read from its curve at each stop.
#[inline(always)]
fn state_seeds<'s>(stops: impl Iterator<Item = (&'s [f64; 4], &'s f64)>) -> [f64; SEEDS] {
    let mut seeds = [0.0; SEEDS];
    for (weights, seed) in stops {
        seeds[0] += seed;
        (0..4).for_each(|term| seeds[1 + term] += seed * weights[term]);
    }
    seeds
}

/// A counter's rise between two stops belongs to the later. `last` is the seed of the first stop
/// beyond the step.
#[inline(always)]
fn counter_seeds<'s>(
    stops: impl Iterator<Item = (&'s [f64; 4], &'s f64)>,
    last: f64,
) -> [f64; SEEDS] {
    let (mut seeds, mut later) = ([0.0; SEEDS], (&[1.0, 0.0, 0.0, 0.0], last));
    for (weights, &seed) in stops {
        (0..4).for_each(|term| seeds[1 + term] += later.1 * (later.0[term] - weights[term]));
        later = (weights, seed);
    }
    (0..4).for_each(|term| seeds[1 + term] += later.1 * later.0[term]);
    (seeds[5], seeds[6]) = (later.1, last);
    seeds
}
