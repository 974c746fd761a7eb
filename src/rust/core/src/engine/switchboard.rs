//! Keeps the switches of a model's thresholds right as the ODE is solved.
//!
//! A switch holds still through a step, so the rates are smooth, and a step that passes a threshold
//! is taken again to end just beyond it. Where both sides push the run back it slides, and the
//! switch takes whatever value keeps the gap closed. If the switch only bends the gap's path, as when
//! cases trigger a lockdown that acts through the exposed, the run swings about the threshold ever
//! faster. It slides once the swings are within the tolerance.

use fearless_simd::prelude::*;

use super::crossing::Cubic;
use super::method::Parts;
use super::troughs::LOOSENESS;
use crate::lanes::{CHUNK, LaneSet, Machine, Op, Program, Row, View, dispatch};
use crate::model::{Expr, Leaf, Thresholds, speeds};

/// How far past a threshold a step may end, in units of the relative tolerance times a usual step.
const OVERSHOOT: f64 = 0.1;
/// The share of a sliding run's gap that is closed in a usual step, against the solver's drift.
const PULL: f64 = 0.25;
/// Swings within this many relative tolerances of the threshold are averaged. Following them to a
/// hundredth of the size takes ten times as many steps.
const LAST_SWING: f64 = 100.0;
const MOST_SWEEPS: usize = 100;

struct Switch {
    value: Row,
    tie: Row,
    /// While the run slides, the value at the end of the last step. Otherwise NaN.
    guess: Row,
    /// The gap and its slope, now and at the start of the step.
    now: [Row; 2],
    before: [Row; 2],
    /// Which derivative of the gap the switch acts on: the first, the second, or 0 for neither.
    order: i32,
    /// Gives the gap, its slope, how much the switch lowers that derivative, the value to slide,
    /// and the gap that swings need not be followed within.
    law: Program,
    /// The gap within which a swing is the last.
    lowest_turn: Row,
}

pub struct Switchboard {
    switches: Vec<Switch>,
    /// Gives each gap and its slope, and then the value that each stair is nearest to.
    watch: Program,
    stairs: Vec<Row>,
    /// Whether the value at which one switch slides depends on another.
    coupled: bool,
    rtol: f64,
    /// The length of a step that no threshold cuts short, and whether the present one is cut.
    usual_step: Row,
    is_cut: Row,
    /// Grows while thresholds stop every step at once, as two that act through each other can. Steps
    /// may then overshoot further, and the run chatters along them as Euler's method would.
    chatter: Row,
    pull: Row,
}

pub enum Finding {
    Clear,
    /// The step ends where some switch changes.
    Switched,
    /// The step must be taken again, with this size.
    Overshot(f64),
}

/// Just past its threshold, the formula for one side may be negative or undefined.
pub fn usable_amounts<'g>(switched: Vec<Expr<'g>>, written: Vec<Expr<'g>>) -> Vec<Expr<'g>> {
    let usable = switched.into_iter().zip(written).map(|(switched, written)| {
        if switched == written { written } else { switched.combine(Op::RateOr, written) }
    });
    usable.collect()
}

impl Switchboard {
    /// The switches in the model's rates, if any, and what each flow then moves.
    pub fn compile<'g>(
        parts: &mut Parts<'_, 'g>,
        amounts: Vec<Expr<'g>>,
        rtol: f64,
    ) -> (Option<Self>, Vec<Expr<'g>>) {
        let (graph, network, compiler) = (parts.graph, parts.network, &mut *parts.compiler);
        let Some((mut found, switched)) = Thresholds::find(graph, &parts.rates, &amounts) else {
            return (None, amounts);
        };
        let slope_of = |state: usize| graph.linear(network.change(state, &switched));
        let slopes = speeds(graph, &found.gaps, slope_of);
        let bends = speeds(graph, &slopes, slope_of);
        let pairs = found.gaps.iter().zip(&slopes).flat_map(|(&gap, &slope)| [gap, slope]);
        let watch = compiler.program(&pairs.chain(found.stairs.clone()).collect::<Vec<_>>());
        let (pull, mut coupled) = (graph.leaf(Leaf::Pull), false);
        let switches = (0..slopes.len()).map(|at| {
            let (gap, slope) = (found.gaps[at], slopes[at]);
            let (order, moved, pulled) = if found.switches_in(slope).contains(&at) {
                (1, slope, gap * pull)
            } else if found.switches_in(bends[at]).contains(&at) {
                (2, bends[at], (gap * pull + slope * 2.0) * pull)
            } else {
                (0, gap.number(0.0), gap.number(0.0))
            };
            coupled |= found.switches_in(moved).len() > 1;
            let [off, on] = found.on_each_side(&[moved], at).map(|side| side[0]);
            let share = ((off + pulled) / (off - on)).map(Op::Ramp);
            let value = on.below(off).choose(share, gap.is_positive());
            let sizes = gap.terms().into_iter().flatten().map(|term| term.1.map(Op::Abs));
            let [slope, swing] = match order {
                2 => [slope, graph.sum(sizes) * (LAST_SWING * rtol)],
                _ => [gap.number(0.0); 2],
            };
            Switch {
                value: compiler.row_of(Leaf::Switch(at)),
                tie: compiler.row_of(Leaf::Tie(at)),
                guess: compiler.reserve(1),
                now: [watch.results[2 * at], watch.results[2 * at + 1]],
                before: [(); 2].map(|()| compiler.reserve(1)),
                order,
                law: compiler.program(&[gap, slope, off - on, value, swing]),
                lowest_turn: compiler.reserve(1),
            }
        });
        let board = Self {
            switches: switches.collect(),
            stairs: (0..found.stairs.len()).map(|at| compiler.row_of(Leaf::Stair(at))).collect(),
            watch,
            coupled,
            rtol,
            usual_step: compiler.reserve(1),
            is_cut: compiler.reserve(1),
            chatter: compiler.reserve(1),
            pull: compiler.row_of(Leaf::Pull),
        };
        (Some(board), usable_amounts(switched, amounts))
    }

    /// The rows of the switches, then of the stairs, and then of the ties.
    pub fn settings(&self) -> impl Iterator<Item = Row> {
        let values = self.switches.iter().map(|switch| switch.value);
        values.chain(self.stairs.iter().copied()).chain(self.switches.iter().map(|it| it.tie))
    }

    /// Forgets the lane's last run.
    pub fn clear(&self, view: View<'_>, lane: usize) {
        let own = self.switches.iter().flat_map(|switch| [switch.value, switch.tie]);
        let rows = own.chain([self.usual_step, self.is_cut, self.chatter, self.pull]);
        rows.chain(self.stairs.iter().copied()).for_each(|row| view.set(row, lane, 0.0));
        self.switches.iter().for_each(|switch| view.set(switch.guess, lane, f64::NAN));
    }

    /// Sets the switches that slide, for the state in the rows. Each is solved for in turn, until
    /// none moves by more than `precision`.
    #[inline(never)]
    pub fn slide(&self, machine: &Machine<'_>, view: View<'_>, precision: f64) {
        dispatch!(machine.level, simd => {
            let mut unsettled = LaneSet::first(view.chunks() * CHUNK);
            // Starting from the guesses makes the result a function of the lane's own state.
            for switch in self.switches.iter().filter(|_| self.coupled) {
                for (value, guess) in view.row(switch.value).iter().zip(view.row(switch.guess)) {
                    value.store(guess.load(simd).is_nan().select(value.load(simd), guess.load(simd)));
                }
            }
            for _ in 0..MOST_SWEEPS {
                let mut moved = LaneSet::default();
                for switch in &self.switches {
                    let mut lanes = LaneSet::default();
                    for (chunk, guess) in view.row(switch.guess).iter().enumerate() {
                        lanes |= LaneSet::of(!guess.load(simd).is_nan(), chunk) & unsettled;
                    }
                    machine.run(&switch.law, view.first(lanes.chunks()));
                    for chunk in lanes.touched_chunks() {
                        let (cell, mask) = (view.chunk(switch.value, chunk), lanes.mask(simd, chunk));
                        let value = view.chunk(switch.law.results[3], chunk).load(simd);
                        let change = (value - cell.load(simd)).abs();
                        moved |= LaneSet::of(mask & change.simd_gt(precision), chunk);
                        cell.store(mask.select(value, cell.load(simd)));
                    }
                }
                if moved.is_empty() || !self.coupled {
                    break;
                }
                unsettled = moved;
            }
        })
    }

    /// Reads the gaps at the state in the rows, for `review`.
    pub fn look(&self, machine: &Machine<'_>, view: View<'_>) {
        machine.run(&self.watch, view);
    }

    /// Judges a step that is accurate enough. Unless it overshot, `next_size` is that of the next.
    pub fn review(
        &self,
        (view, lane): (View<'_>, usize),
        (size, least): (f64, f64),
        next_size: &mut f64,
    ) -> Finding {
        let (usual, is_cut) = (view.cell(self.usual_step, lane), view.cell(self.is_cut, lane));
        if is_cut.get() == 0.0 {
            usual.set(size.max(usual.get() / 2.0));
        }
        let chatter = view.cell(self.chatter, lane);
        let share = (OVERSHOOT * self.rtol * (1.0 + chatter.get())).min(self.rtol.sqrt());
        let slack = (share * usual.get()).max(2.0 * least);
        let events = self.switches.iter().filter_map(|switch| switch.event(view, lane, size));
        let first = events.reduce(f64::min);
        if let Some(share) = first.filter(|share| (1.0 - share) * size > slack) {
            is_cut.set(1.0);
            return Finding::Overshot(share * size + slack / 2.0);
        }
        let is_stuck = size < 8.0 * slack;
        chatter.set(if is_stuck { (1.5 * chatter.get() + 0.1).min(1e15) } else { 0.0 });
        if is_cut.take() == 1.0 {
            *next_size = next_size.max(usual.get());
        }
        for switch in self.switches.iter().filter(|switch| switch.slides(view, lane)) {
            *next_size = next_size.min(switch.most_growth(view, lane) * usual.get());
        }
        view.set(self.pull, lane, PULL / next_size.max(usual.get()));
        self.switches.iter().for_each(|switch| switch.begin_step(view, lane));
        if first.is_some() { Finding::Switched } else { Finding::Clear }
    }

    /// Sets every switch of `lanes` afresh, for the state in the rows.
    pub fn reset(&self, machine: &Machine<'_>, lanes: LaneSet, least: f64) {
        let view = machine.view().first(lanes.chunks());
        // A rounded value may hold another.
        let mut moved = !self.stairs.is_empty();
        for _ in 0..self.stairs.len() {
            if std::mem::take(&mut moved) {
                self.look(machine, view);
                let values = &self.watch.results[2 * self.switches.len()..];
                for (lane, (&stair, &value)) in lanes
                    .iter()
                    .flat_map(|lane| std::iter::repeat(lane).zip(self.stairs.iter().zip(values)))
                {
                    let nearest = view.get(value, lane).round();
                    moved |= view.cell(stair, lane).replace(nearest) != nearest;
                }
            }
        }
        for switch in &self.switches {
            machine.run(&switch.law, view);
            for lane in lanes.iter() {
                let step = view.get(self.usual_step, lane);
                switch.choose(view, lane, step, (LOOSENESS * self.rtol * step).max(4.0 * least));
            }
        }
        self.slide(machine, view, self.precision());
        self.look(machine, view);
        for (lane, switch) in
            lanes.iter().flat_map(|lane| self.switches.iter().map(move |it| (lane, it)))
        {
            if switch.has_slid_off(view, lane) {
                view.set(switch.guess, lane, f64::NAN);
            }
            switch.begin_step(view, lane);
        }
    }

    /// How closely an explicit step needs the sliding values.
    pub fn precision(&self) -> f64 {
        0.01 * self.rtol
    }
}

impl Switch {
    fn slides(&self, view: View<'_>, lane: usize) -> bool {
        !view.get(self.guess, lane).is_nan()
    }

    /// Whether the value has reached 0 or 1, and the run has left for that side.
    fn has_slid_off(&self, view: View<'_>, lane: usize) -> bool {
        let (value, gap) = (view.get(self.value, lane), view.get(self.now[0], lane));
        value.is_nan() || value == 0.0 && gap < 0.0 || value == 1.0 && gap > 0.0
    }

    /// How much longer the next step may be. A sliding state stands still, so the solver's error
    /// would let steps stride over a spell in which the run leaves the threshold.
    fn most_growth(&self, view: View<'_>, lane: usize) -> f64 {
        let (value, gap) = (view.get(self.value, lane), view.get(self.now[0], lane));
        let allowed = 0.02 + value.min(1.0 - value) / 4.0;
        // The pull weakens as steps grow, so they wait for it to close what the last swing left.
        let is_settling =
            self.order == 2 && gap.abs() > view.get(self.lowest_turn, lane) / LAST_SWING;
        let most = if is_settling { 1.0 } else { 2.0 };
        (allowed / (value - view.get(self.guess, lane)).abs()).clamp(0.5, most)
    }

    fn begin_step(&self, view: View<'_>, lane: usize) {
        (0..2).for_each(|at| view.set(self.before[at], lane, view.get(self.now[at], lane)));
        if self.slides(view, lane) {
            view.set(self.guess, lane, view.get(self.value, lane));
        }
    }

    /// Slides if the gap is within what the switch can do to it in `moment`, and else takes its side.
    fn choose(&self, view: View<'_>, lane: usize, step: f64, moment: f64) {
        let [gap, slope, power, swing] =
            [0, 1, 2, 4].map(|at| view.get(self.law.results[at], lane));
        let reach = power * moment * if self.order == 2 { step } else { 1.0 };
        let reach = if power > 0.0 { reach.max(swing) } else { 0.0 };
        let slides = reach > 0.0 && gap.abs() <= reach && slope.abs() * step <= reach;
        let side = if gap.is_nan() { gap } else { f64::from(gap > 0.0) };
        let value =
            if slides && self.slides(view, lane) { view.get(self.value, lane) } else { side };
        view.set(self.value, lane, value);
        view.set(self.guess, lane, if slides { value } else { f64::NAN });
        view.set(self.tie, lane, f64::from(gap == 0.0 && !slides));
        view.set(self.lowest_turn, lane, if self.order == 2 { reach / 2.0 } else { 0.0 });
    }

    /// The share of a step after which the switch must be set afresh, if it must.
    #[inline]
    fn event(&self, view: View<'_>, lane: usize, size: f64) -> Option<f64> {
        let (value, gap) = (view.cell(self.value, lane), view.get(self.now[0], lane));
        if self.slides(view, lane) {
            return self.has_slid_off(view, lane).then_some(1.0);
        } else if gap.is_nan() || value.get().is_nan() {
            return Some(1.0);
        } else if view.get(self.tie, lane) == 1.0 {
            // A tie can end too gently for a short step to show it, so the side is taken now.
            return (gap != 0.0).then(|| {
                value.set(f64::from(gap > 0.0));
                view.set(self.tie, lane, 0.0);
                0.0
            });
        }
        let side = 2.0 * value.get() - 1.0;
        let [start, end] =
            [self.before, self.now].map(|rows| rows.map(|row| side * view.get(row, lane)));
        let (slopes, lowest_turn) =
            ([start[1] * size, end[1] * size], view.get(self.lowest_turn, lane));
        // The cubic stays above these, its control points.
        let lowest =
            start[0].min(end[0]).min(start[0] + slopes[0] / 3.0).min(end[0] - slopes[1] / 3.0);
        if lowest > lowest_turn.max(0.0) {
            return None;
        }
        // Rates read no state as below zero, so a gap can close and never pass zero.
        let is_closed = end[0] < 0.0 || end[0] == 0.0 && (start[0] > 0.0 || end[1] < 0.0);
        // For the same reason it can have a slope and not move, which the cubic would make a dip of.
        let turns = slopes[0] * slopes[1] < 0.0;
        if !is_closed && !turns {
            return None;
        }
        Cubic::new([start[0], end[0]], slopes).first_event(is_closed, lowest_turn)
    }
}
