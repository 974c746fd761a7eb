//! The breaks of a run: the times of its events, of its inputs' knots and of its switches.

use fearless_simd::Level;

use super::Stops;
use crate::Result;
use crate::error::{Cause, Failure};
use crate::lanes::{CHUNK, Layout, Machine, Program, Row};
use crate::model::{Compiler, Expr, Graph, Leaf, Model, Translator, Uses, ranges};

const MAX_BREAKS: usize = 1_000_000;
/// The search for one switch halves its stretch three times a round, and takes 14 rounds.
const MAX_SEARCH_ROUNDS: usize = 14 * MAX_BREAKS;

#[derive(Debug, Clone, Copy)]
pub struct Break {
    pub time: f64,
    pub event: Option<usize>,
}

type Breaks = std::result::Result<Vec<Break>, Failure>;

pub struct Timeline {
    layout: Layout,
    /// Gives the start, and then the time, period and end of each event.
    schedule: Program,
    /// Gives a value other than 0 if any switch may change between `earliest` and `latest`.
    unsettled: Program,
    earliest: Row,
    latest: Row,
    knots: Vec<f64>,
    /// The breaks of every run, when they depend on no free parameter.
    shared: Option<Breaks>,
}

impl Timeline {
    pub fn compile<'g>(
        graph: &'g Graph,
        model: &Model,
        translator: &mut Translator<'g>,
        jumps: &[Expr<'g>],
        knots: impl Iterator<Item = f64>,
        stops: &Stops,
    ) -> Result<Self> {
        let mut schedule = vec![translator.start()?];
        for event in &model.events {
            for node in [Some(event.time), event.every, event.until] {
                let never = || Ok(graph.constant(f64::INFINITY));
                schedule.push(node.map_or_else(never, |node| translator.expr(node))?);
            }
        }
        // A switch that is NaN throughout is settled; the rate that reads it fails the run.
        let moves = ranges(graph, jumps).into_iter().map(|range| range.low.below(range.high));
        let unsettled = moves.reduce(|a, b| a.combine(crate::lanes::Op::Or, b));
        let varies = schedule.iter().chain(&unsettled).any(|part| part.uses().any(Uses::PARAMETER));

        let mut compiler = Compiler::new(graph);
        let mut timeline = Self {
            schedule: compiler.program(&schedule),
            unsettled: compiler.program(unsettled.as_slice()),
            earliest: compiler.row_of(Leaf::Earliest),
            latest: compiler.row_of(Leaf::Latest),
            layout: compiler.finish(),
            knots: knots.collect(),
            shared: None,
        };
        if !varies {
            let shared = timeline.find(&timeline.machine(Level::new()), &[], stops);
            timeline.shared = Some(shared);
        }
        Ok(timeline)
    }

    pub fn machine(&self, level: Level) -> Machine<'_> {
        Machine::new(&self.layout, 1, level)
    }

    pub fn varies(&self) -> bool {
        self.shared.is_none()
    }

    /// Fills `breaks` in order of time, ending with one at infinity.
    pub fn fill(
        &self,
        breaks: &mut Vec<Break>,
        machine: &Machine<'_>,
        parameters: &[f64],
        stops: &Stops,
    ) -> std::result::Result<(), Failure> {
        match &self.shared {
            Some(shared) => breaks.clone_from(shared.as_ref().map_err(|failure| *failure)?),
            None => *breaks = self.find(machine, parameters, stops)?,
        }
        Ok(())
    }

    fn find(&self, machine: &Machine<'_>, parameters: &[f64], stops: &Stops) -> Breaks {
        let view = machine.view();
        machine.set_up_alike(view, parameters);
        let schedule: Vec<f64> =
            self.schedule.results.iter().map(|&row| view.get(row, 0)).collect();
        let (start, end, blur) = (schedule[0], stops.end(), stops.blur);
        let too_many = Failure::new(Cause::Breaks, 0, start, MAX_BREAKS as f64);

        let mut breaks = Vec::new();
        for (event, &[first, period, until]) in schedule[1..].as_chunks().0.iter().enumerate() {
            if first.is_nan() || until.is_nan() || period.is_nan() || period <= 0.0 {
                let value = if period > 0.0 { f64::NAN } else { period };
                return Err(Failure::new(Cause::EventTime, event, start, value));
            }
            let skipped = ((start - blur - first) / period).ceil().max(0.0);
            let times = (0..=MAX_BREAKS)
                .map(|repeat| skipped + repeat as f64)
                .map(|repeat| if repeat == 0.0 { first } else { first + repeat * period })
                .take_while(|&time| time <= until.min(end) + blur)
                .filter(|&time| time >= start - blur);
            breaks.extend(times.map(|time| Break { time, event: Some(event) }));
            if breaks.len() > MAX_BREAKS {
                return Err(too_many);
            }
        }
        let switches =
            self.search(machine, (start + blur, end - blur), blur / 4.0).ok_or(too_many)?;
        let knots = self.knots.iter().copied().filter(|knot| (start..end).contains(knot));
        let others = knots.chain(switches).chain([f64::INFINITY]);
        breaks.extend(others.map(|time| Break { time, event: None }));
        breaks.sort_by(|a, b| a.time.total_cmp(&b.time));
        Ok(breaks)
    }

    /// Cuts each unsettled stretch into a part for every lane, until it is no wider than `finest`.
    fn search(&self, machine: &Machine<'_>, whole: (f64, f64), finest: f64) -> Option<Vec<f64>> {
        let (mut switches, view) = (Vec::new(), machine.view());
        let Some(&unsettled) = self.unsettled.results.first().filter(|_| whole.0 < whole.1) else {
            return Some(switches);
        };
        let mut stack = vec![whole];
        for _ in 0..MAX_SEARCH_ROUNDS {
            let Some((from, to)) = stack.pop() else { return Some(switches) };
            let width = (to - from) / CHUNK as f64;
            let edge = |lane: usize| if lane == CHUNK { to } else { from + width * lane as f64 };
            for lane in 0..CHUNK {
                view.set(self.earliest, lane, edge(lane));
                view.set(self.latest, lane, edge(lane + 1));
            }
            machine.run(&self.unsettled, view);
            let finest = finest.max(16.0 * f64::EPSILON * from.abs());
            for lane in (0..CHUNK).filter(|&lane| view.get(unsettled, lane) > 0.0) {
                match width <= finest {
                    true => switches.push(edge(lane + 1)),
                    false => stack.push((edge(lane), edge(lane + 1))),
                }
            }
            if switches.len() > MAX_BREAKS {
                break;
            }
        }
        None
    }
}
