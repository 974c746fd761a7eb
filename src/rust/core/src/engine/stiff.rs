//! RODAS (Hairer and Wanner 1996), a Rosenbrock method of order 4, for one stiff run at a time.
//! Its Jacobian is by differences, a column in each lane of a chunk.

use nalgebra::{DMatrix, DVector};

use super::dormand_prince::{STRETCH, short_of};
use super::method::{Stop, explosion};
use super::ode::Ode;
use super::switchboard::Finding;
use super::tape::{Entry, Tapes};
use super::troughs::LOOSENESS;
use super::{Block, Dynamics};
use crate::error::{Cause, Failure};
use crate::lanes::math::splat;
use crate::lanes::{CHUNK, LaneSet, Machine, Row, dispatch};
use crate::workers::Workers;

/// Above this many variables, factoring the Jacobian takes too long.
const MAX_VARIABLES: usize = 1000;
const MAX_STEPS_IN_PIECE: u64 = 100_000;

const GAMMA: f64 = 0.25;
const NODES: [f64; 6] = [0.0, 0.386, 0.21, 0.63, 1.0, 1.0];
const TIME_WEIGHTS: [f64; 6] = [0.25, -0.1043, 0.1035, -0.0362, 0.0, 0.0];
const LAST: [f64; 4] =
    [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895];
/// The weights of earlier stages in each stage's state, and in its right-hand side.
const STATE_WEIGHTS: [&[f64]; 6] = [
    &[],
    &[1.544],
    &[0.9466785280815826, 0.2557011698983284],
    &[3.314825187068521, 2.896124015972201, 0.9986419139977817],
    &LAST,
    &[LAST[0], LAST[1], LAST[2], LAST[3], 1.0],
];
const SIDE_WEIGHTS: [&[f64]; 6] = [
    &[],
    &[-5.6688],
    &[-2.430093356833875, -0.2063599157091915],
    &[-0.1073529058151375, -9.594562251023355, -20.47028614809616],
    &[7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616],
    &[
        8.083246795921522,
        -7.981132988064893,
        -31.52159432874371,
        16.31930543123136,
        -6.058818238834054,
    ],
];
const DENSE_WEIGHTS: [[f64; 5]; 2] = [
    [
        10.12623508344586,
        -7.487995877610167,
        -34.80091861555747,
        -7.992771707568823,
        1.025137723295662,
    ],
    [
        -0.6762803392801253,
        6.087714651680015,
        16.43084320892478,
        24.76722511418386,
        -6.594389125716872,
    ],
];

type Vector = DVector<f64>;

pub struct StiffSolver<'a> {
    ode: &'a Ode,
    dynamics: &'a Dynamics,
    /// A copy of the run's registers in each lane of one chunk.
    machine: Machine<'a>,
    atol: f64,
    target: f64,
    time: f64,
    size: f64,
    values: Vector,
}

fn blend(stages: &[Vector], weights: &[f64], length: usize) -> Vector {
    let mut sum = Vector::zeros(length);
    stages.iter().zip(weights).for_each(|(stage, &weight)| sum.axpy(weight, stage, 1.0));
    sum
}

impl<'a> StiffSolver<'a> {
    pub fn can_take(ode: &Ode) -> bool {
        ode.slopes().len() <= MAX_VARIABLES
    }

    /// Whether stability, not accuracy, holds a lane's steps down, with many of them still to go.
    pub fn is_needed(ode: &Ode, block: &Block<'_>, lane: usize) -> bool {
        let (count, size) =
            (ode.slopes().len(), block.machine.view().get(ode.explicit.next_size, lane));
        let steps_left = (block.dynamics.stops.end() - block.clock(lane)) / size;
        if !Self::can_take(ode) || steps_left < (2000 + 2 * count * count) as f64 {
            return false;
        }
        // The power method's mean growth estimates the largest eigenvalue.
        const ROUNDS: usize = 24;
        let solver = StiffSolver::new(ode, block, lane);
        let jacobian = solver.jacobian(&solver.slopes(solver.time, &solver.values));
        let mut direction = Vector::from_fn(count, |row, _| libm::cos(row as f64 * 2.4));
        let mut log_growth = 0.0;
        for _ in 0..ROUNDS {
            direction = &jacobian * direction;
            log_growth += libm::log(direction.normalize_mut());
        }
        libm::exp(log_growth / ROUNDS as f64) * size > 1.0
    }

    pub fn new<'b: 'a>(ode: &'a Ode, block: &Block<'b>, lane: usize) -> Self {
        let (dynamics, view) = (block.dynamics, block.machine.view());
        let machine = Machine::new(&dynamics.layout, 1, block.machine.level);
        for row in (0..dynamics.layout.rows as u32).map(Row) {
            machine.view().fill(row, view.get(row, lane));
        }
        Self {
            ode,
            dynamics,
            machine,
            atol: view.get(ode.explicit.atol, lane),
            target: view.get(dynamics.rows.target, lane),
            time: block.clock(lane),
            size: view.get(ode.explicit.next_size, lane),
            values: Vector::from_iterator(dynamics.variables, ode.values(view, lane)),
        }
    }

    fn load(&self, time: f64, values: &Vector) {
        let (view, rows) = (self.machine.view(), &self.dynamics.rows);
        view.fill(rows.time, time.min(self.target - self.dynamics.stops.blur));
        for (variable, value) in values.iter().enumerate() {
            view.fill(rows.variables.after(variable), value.max(0.0));
        }
    }

    fn slopes_in(&self, lane: usize) -> Vector {
        let slopes = self.ode.slopes().iter().map(|&row| self.machine.view().get(row, lane));
        Vector::from_iterator(self.values.len(), slopes)
    }

    fn slopes(&self, time: f64, values: &Vector) -> Vector {
        self.load(time, values);
        self.evaluate();
        self.slopes_in(0)
    }

    fn evaluate(&self) {
        // The Jacobian's differences would magnify any error in a sliding switch.
        let (view, switchboard) = (self.machine.view(), &self.ode.explicit.switchboard);
        switchboard.iter().for_each(|it| it.slide(&self.machine, view, 1e-14));
        self.machine.run(self.ode.program(), view);
    }

    /// Looks at the end of a step of `size`. Returns whether it must be taken again, shorter.
    fn overshoots(&mut self, time: f64, size: f64, values: &Vector) -> bool {
        let Some(board) = &self.ode.explicit.switchboard else { return false };
        self.slopes(time, values);
        let (view, least) = (self.machine.view(), self.dynamics.stops.least_step());
        board.look(&self.machine, view);
        // Every lane holds the run, so all must be told.
        let findings =
            (0..CHUNK).map(|lane| board.review((view, lane), (size, least), &mut self.size));
        match findings.reduce(|first, _| first) {
            Some(Finding::Overshot(size)) => {
                self.size = short_of(size, self.target - self.time);
                return true;
            }
            Some(Finding::Switched) => board.reset(&self.machine, LaneSet::first(CHUNK), least),
            _ => {}
        }
        false
    }

    fn jacobian(&self, slopes: &Vector) -> DMatrix<f64> {
        let (view, states) = (self.machine.view(), self.dynamics.states);
        let nudge = |state: usize| 1e-8 * self.values[state].max(self.atol);
        let mut jacobian = DMatrix::zeros(slopes.len(), slopes.len());
        for first in (0..states).step_by(CHUNK) {
            self.load(self.time, &self.values);
            let columns = (first..states.min(first + CHUNK)).enumerate();
            for (lane, state) in columns.clone() {
                let cell = view.cell(self.dynamics.rows.variables.after(state), lane);
                cell.set(cell.get() + nudge(state));
            }
            self.evaluate();
            for (lane, state) in columns {
                jacobian.set_column(state, &((self.slopes_in(lane) - slopes) / nudge(state)));
            }
        }
        jacobian
    }

    /// What a variable's error is measured against in a trough, or else infinity.
    fn trough_scale(&self, at: usize, value: f64, trend: f64) -> f64 {
        let Some(trough) = self.ode.explicit.variables[at].trough else { return f64::INFINITY };
        dispatch!(self.machine.level, simd => {
            let place = (self.machine.view(), 0);
            trough.scale(place, splat(simd, value), splat(simd, trend), splat(simd, self.atol))[0]
        })
    }

    /// The six stages of a step. The last is also the estimate of its error.
    fn stages(&self, size: f64, slopes: &Vector, scales: &Vector) -> Option<Vec<Vector>> {
        let (time, length) = (self.time, self.values.len());
        let moment = (1e-8 * time.abs().max(size)).min(0.5 * size);
        let drift = (self.slopes(time + moment, &self.values) - slopes) / moment;
        // Weighting the rows keeps pivots from burying a tiny state in the rounding of large ones.
        let weights = scales.map(|scale| scale.min(1.0).recip());
        let mut system = DMatrix::identity(length, length) / (GAMMA * size) - self.jacobian(slopes);
        system.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        let system = system.lu();
        let mut stages: Vec<Vector> = Vec::new();
        for stage in 0..NODES.len() {
            let state = &self.values + blend(&stages, STATE_WEIGHTS[stage], length);
            let side = self.slopes(time + NODES[stage] * size, &state)
                + &drift * (size * TIME_WEIGHTS[stage])
                + blend(&stages, SIDE_WEIGHTS[stage], length) / size;
            stages.push(system.solve(&side.component_mul(&weights))?);
        }
        Some(stages)
    }

    /// The change over a step, and its error as a share of what is allowed. `counted` gives the
    /// part of a counter's present count that came before the step.
    fn assess(
        &self,
        (stages, straight): (&[Vector], &Vector),
        scales: Option<&Vector>,
        counted: impl Fn(usize) -> f64,
    ) -> (Vector, f64) {
        let change = blend(stages, STATE_WEIGHTS[5], self.values.len()) + &stages[5];
        let rtol = self.ode.explicit.rtol;
        let shares = (0..change.len()).map(|at| {
            let (value, proposed) = (self.values[at], self.values[at] + change[at]);
            let (allowed, scale) = if at < self.dynamics.states {
                (rtol * value.abs().max(proposed.abs()), scales.map(|it| it[at].max(proposed)))
            } else {
                let (count, trend) = (counted(at) + proposed.abs(), change[at] - straight[at]);
                (LOOSENESS * rtol * count, scales.map(|_| self.trough_scale(at, count, trend)))
            };
            let in_trough = LOOSENESS * rtol * scale.unwrap_or(f64::INFINITY);
            let share = stages[5][at].abs() / (self.atol + allowed).min(in_trough);
            share.max((value.min(0.0) - proposed) / self.atol)
        });
        let error = shares.fold(0.0, f64::max);
        let is_finite = change.sum().is_finite();
        (change, if is_finite { error } else { f64::MAX })
    }

    fn registers(&self) -> Vec<f64> {
        (0..self.dynamics.layout.rows as u32)
            .map(|row| self.machine.view().get(Row(row), 0))
            .collect()
    }

    /// Notes a step, cut at its stops. Explicit steps of no length give the slopes at its ends.
    fn tape(
        &self,
        (tapes, lane): (&mut Tapes, usize),
        registers: &mut [f64],
        (from, to): (f64, f64),
        [change, bend, twist]: [&Vector; 3],
    ) {
        let stops = &self.dynamics.stops;
        let mut note = |entry: Entry, start: f64, end: f64| {
            let share = (0.5 * (start + end) - from) / (to - from);
            for (at, variable) in self.ode.explicit.variables.iter().enumerate() {
                let rise = share * (change[at] + (1.0 - share) * (bend[at] + share * twist[at]));
                registers[variable.value.0 as usize] = self.values[at] + rise;
            }
            registers[self.dynamics.rows.clock.0 as usize] = start;
            tapes.note_from(lane, entry, |row| registers[row.0 as usize]);
        };
        note(Entry::Step { to: from }, from, from);
        let within = (stops.at(from) + 1..).map(|stop| stops.time(stop));
        let mut start = from;
        for end in within.take_while(|&time| time < to - stops.blur).chain([to]) {
            note(Entry::Implicit { to: end }, start, end);
            start = end;
        }
        if to == self.target {
            note(Entry::Step { to }, to, to);
        }
    }

    /// Takes the lane to its target, recording the stops on the way.
    pub fn solve(
        mut self,
        block: &mut Block<'_>,
        lane: usize,
        workers: &Workers,
    ) -> Result<(), Stop> {
        let (dynamics, length) = (self.dynamics, self.values.len());
        let least_size = dynamics.stops.least_step();
        for taken in 0..MAX_STEPS_IN_PIECE {
            workers.check()?;
            let arrives = STRETCH * self.size >= self.target - self.time;
            let size = if arrives { self.target - self.time } else { self.size };
            let slopes = self.slopes(self.time, &self.values);
            let scales = Vector::from_fn(length, |at, _| match at < dynamics.states {
                true => self.trough_scale(at, self.values[at], slopes[at]),
                false => f64::INFINITY,
            });
            let stages = self.stages(size, &slopes, &scales);
            let stages = stages.unwrap_or_else(|| vec![&self.values * f64::NAN; 6]);
            let follows_troughs = size > least_size && taken < MAX_STEPS_IN_PIECE / 2;
            let passes_stop =
                dynamics.stops.time(block.lanes[lane].trace.recorded) < self.time + size;
            let counted = |at: usize| if passes_stop { 0.0 } else { block.variable(lane, at) };
            let (change, error) = self.assess(
                (&stages, &(slopes * size)),
                follows_troughs.then_some(&scales),
                counted,
            );
            self.size = (size * (0.9 / error.sqrt().sqrt()).clamp(0.2, 6.0)).max(least_size);
            let largest = explosion(self.values.iter().take(dynamics.states).copied(), self.time);
            if error > 1.0 && size <= least_size {
                return Err(largest.into());
            } else if error > 1.0 {
                continue;
            }
            let step = (self.time, if arrives { self.target } else { self.time + size });
            let mut values = &self.values + &change;
            values.rows_mut(dynamics.states, length - dynamics.states).fill(0.0);
            let mut registers = block.tapes.as_ref().map(|_| self.registers());
            if self.overshoots(step.1, size, &values) {
                continue;
            }
            let [bend, twist] = DENSE_WEIGHTS.map(|weights| blend(&stages, &weights, length));
            if let (Some(tapes), Some(registers)) = (&mut block.tapes, &mut registers) {
                self.tape((tapes, lane), registers, step, [&change, &bend, &twist]);
            }
            let curve = |place: usize, term: usize| {
                let at = dynamics.tracked[place];
                [self.values[at], change[at], bend[at], twist[at], 0.0][term]
            };
            let (trace, view) = (&mut block.lanes[lane].trace, block.machine.view());
            let unrecorded = |place: usize| dynamics.unrecorded(view, lane, place);
            dispatch!(self.machine.level, simd => {
                trace.record_within(simd, &dynamics.stops, step, curve, unrecorded)
            });
            (self.time, self.values) = (step.1, values);
            self.slopes(self.time, &self.values);
            let checked =
                self.ode.check_rates(self.machine.view(), 0, (self.time, size), largest.value);
            if checked.is_err() || arrives {
                let values = self.values.map(|value| value.max(0.0));
                block.set_variables(lane, &values.as_slice()[..dynamics.states]);
                block.machine.view().set(dynamics.rows.clock, lane, self.time);
                return Ok(checked?);
            }
        }
        Err(Failure::new(Cause::Steps, 0, self.time, MAX_STEPS_IN_PIECE as f64).into())
    }
}
