//! A model compiled for one engine.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::gillespie::Gillespie;
use super::method::{Method, Parts};
use super::ode::Ode;
use super::rounding::{is_nearly_whole, round_keeping_total};
use super::sparse::SparseGillespie;
use super::stepped::{Grid, Stepped};
use super::timeline::Timeline;
use super::{Stops, Trace, supply};
use crate::Result;
use crate::error::{Cause, Failure, ensure_intact};
use crate::lanes::{CHUNK, Layout, MAX_CHUNKS, Machine, Program, Row, View};
use crate::limits::MAX_COUNT;
use crate::model::{
    Compiler, Engine, Expr, Graph, Leaf, Model, Network, NodeId, Noise, Simulation, Switches,
    Translator, Uses, with_empty_shares,
};

/// What a trace holds: these states, and then these counters.
#[derive(Debug)]
pub struct Tracked {
    states: Vec<usize>,
    counters: Vec<usize>,
}

impl Tracked {
    pub fn new(states: impl Iterator<Item = usize>, counters: impl Iterator<Item = usize>) -> Self {
        let (states, counters) = (BTreeSet::from_iter(states), BTreeSet::from_iter(counters));
        Self { states: states.into_iter().collect(), counters: counters.into_iter().collect() }
    }

    pub fn place_of_state(&self, state: usize) -> usize {
        self.states.partition_point(|&other| other < state)
    }

    pub fn place_of_counter(&self, counter: usize) -> usize {
        self.states.len() + self.counters.partition_point(|&other| other < counter)
    }
}

pub(super) struct Rows {
    /// The first of the states, which the counters follow.
    pub variables: Row,
    pub clock: Row,
    /// Where a lane must next halt. It equals the clock in a lane that is not moving.
    pub target: Row,
    /// The time at which programs are run.
    pub time: Row,
    pub piece_time: Row,
    pub start: Row,
}

/// Sets states, at the start or at an event.
pub(super) struct Assignment {
    states: Vec<usize>,
    values: Program,
    /// Which values the user wrote as plain numbers, and so must not be rounded.
    literal: Vec<bool>,
    cause: Cause,
}

pub struct Dynamics {
    pub stops: Stops,
    pub(super) layout: Layout,
    pub(super) rows: Rows,
    pub(super) network: Network,
    pub(super) states: usize,
    pub(super) variables: usize,
    /// The variables that traces hold.
    pub(super) tracked: Vec<usize>,
    pub(super) method: Box<dyn Method>,
    pub(super) records_stops: bool,
    /// Whether some stops are recorded in passing, since a halt would change a Gillespie run.
    pub(super) passes_stops: bool,
    pub(super) initial: Assignment,
    pub(super) events: Vec<Assignment>,
    pub(super) timeline: Timeline,
    pub(super) invariants: Vec<(Row, Vec<usize>)>,
    /// Whether the setup program must be run again for each piece.
    pub(super) piecewise: bool,
    /// The earliest output time, which a run may not start after.
    pub(super) first_output: f64,
    whole: bool,
}

/// The model's rates within a piece of a run, and the states of each conserved sum that they read.
pub(super) fn rates_in_pieces<'g>(
    graph: &'g Graph,
    model: &Model,
    network: &Network,
    translator: &mut Translator<'g>,
) -> Result<(Switches<'g>, Vec<Vec<usize>>)> {
    let mut set_by_events = vec![false; network.states];
    for &state in model.events.iter().flat_map(|event| &event.states) {
        ensure_intact(state < network.states, "an event sets a missing compartment")?;
        set_by_events[state] = true;
    }
    let rates = with_empty_shares(graph, &translator.exprs(&model.flows.rate)?);
    let switches = Switches::find(graph, &rates);
    let (rates, sums) = network.fix_conserved(graph, &switches.rates, &set_by_events);
    Ok((Switches { rates, ..switches }, sums))
}

impl Dynamics {
    pub fn compile(simulation: &Simulation, stops: Stops, tracked: &Tracked) -> Result<Self> {
        let (model, engine) = (&simulation.model, simulation.engine);
        let graph = Graph::default();
        let network = Network::new(model, &tracked.counters)?;
        let mut compiler = Compiler::new(&graph);
        let variables = compiler.reserve(0);
        (0..network.variables()).for_each(|index| _ = compiler.row_of(Leaf::State(index)));

        let noise = match engine {
            Engine::ChainBinomial { .. } => Noise::Drawn,
            Engine::Gillespie => Noise::Refused,
            _ => Noise::Mean,
        };
        let mut for_rates = Translator::new(&graph, simulation, noise)?;
        let (mut switches, sums) = rates_in_pieces(&graph, model, &network, &mut for_rates)?;
        let rates = std::mem::take(&mut switches.rates);
        let piecewise = rates.iter().any(|rate| rate.uses().any(Uses::PIECE));
        let rates = rates.into_iter().map(Expr::regrouped).collect();

        let first_output = simulation.first_output();
        let grid = |dt: f64| Grid::new(dt, simulation, &stops);
        let mut parts = Parts {
            graph: &graph,
            compiler: &mut compiler,
            network: &network,
            rates,
            moment: stops.moment(),
        };
        let tracked: Vec<usize> =
            tracked.states.iter().copied().chain(network.states..network.variables()).collect();
        parts.rates = supply::none_from_empty(&parts);
        if engine.is_stochastic() {
            parts.rates = supply::while_available(&parts);
        }
        let method: Box<dyn Method> = match engine {
            Engine::Ode { rtol, atol } => {
                switches.jumps.append(&mut switches.landmarks);
                Box::new(Ode::compile(&mut parts, rtol, atol, &tracked)?)
            }
            Engine::Difference { dt } => Box::new(Stepped::difference(&mut parts, grid(dt)?)),
            Engine::ChainBinomial { dt } => {
                Box::new(Stepped::chain_binomial(&mut parts, grid(dt)?))
            }
            Engine::Gillespie => match SparseGillespie::compile_if_quicker(&mut parts) {
                Some(sparse) => Box::new(sparse),
                None => Box::new(Gillespie::compile(&mut parts)),
            },
        };

        let mut plain = Translator::new(&graph, simulation, Noise::Mean)?;
        let mut assignment = |states: Vec<usize>, nodes: &[NodeId], cause: Cause| {
            ensure_intact(states.len() == nodes.len(), "an event lacks a value")?;
            let values = compiler.program(&plain.exprs(nodes)?);
            let literal = nodes.iter().map(|&node| plain.is_literal(node)).collect();
            Ok(Assignment { states, values, literal, cause })
        };
        let initial =
            assignment((0..network.states).collect(), &model.initial, Cause::InitialState)?;
        let events = (model.events.iter())
            .map(|event| assignment(event.states.clone(), &event.values, Cause::EventValue))
            .collect::<Result<_>>()?;
        let knots = for_rates.inputs.iter().flat_map(|&input| &model.inputs[input].time);
        let timeline =
            Timeline::compile(&graph, model, &mut plain, &switches.jumps, knots.copied(), &stops)?;

        let rows = Rows {
            variables,
            clock: compiler.reserve(1),
            target: compiler.reserve(1),
            time: compiler.row_of(Leaf::Time),
            piece_time: compiler.row_of(Leaf::PieceTime),
            start: compiler.program(&[plain.start()?]).results[0],
        };
        let invariants = (sums.into_iter().enumerate())
            .map(|(index, states)| (compiler.row_of(Leaf::Invariant(index)), states))
            .collect();
        Ok(Self {
            passes_stops: engine == Engine::Gillespie && stops.has_passing(),
            stops,
            layout: compiler.finish(),
            rows,
            states: network.states,
            variables: network.variables(),
            network,
            tracked,
            records_stops: method.records_stops(),
            method,
            initial,
            events,
            timeline,
            invariants,
            piecewise,
            first_output,
            whole: engine.is_stochastic(),
        })
    }

    pub fn variables(&self) -> usize {
        self.variables
    }

    pub fn tracked(&self) -> usize {
        self.tracked.len()
    }

    pub fn events(&self) -> usize {
        self.events.len()
    }

    /// Records the stops that a run has passed on its way to `now`, before its state next jumps.
    pub(super) fn record_passed(&self, trace: &mut Trace, now: f64, value: impl Fn(Row) -> f64) {
        while self.stops.time(trace.recorded) < now - self.stops.blur {
            trace.record(self.tracked.iter().map(|&at| value(self.rows.variables.after(at))));
        }
    }

    pub fn is_stochastic(&self) -> bool {
        self.whole
    }

    /// The values that a lane holds when its trace keeps `memory` stops.
    pub fn lane_size(&self, memory: usize) -> usize {
        self.layout.rows + self.tracked() * (2 * memory + CHUNK)
    }

    /// The most lanes worth running together: fewer when their registers or traces would be large.
    pub fn best_lanes(&self) -> usize {
        const REGISTER_VALUES: usize = 1 << 15;
        const TRACE_VALUES: usize = 1 << 23;
        const WIDEST: usize = MAX_CHUNKS * CHUNK;
        let by_registers =
            if self.layout.rows * WIDEST <= REGISTER_VALUES { WIDEST } else { WIDEST / 2 };
        let by_traces = TRACE_VALUES / (self.tracked() * self.stops.count()).max(1);
        by_registers.min(by_traces.max(1)).min(self.method.most_lanes())
    }

    /// If a trace's variable is a counter, the lane's rise in it that no stop has recorded yet.
    #[inline(always)]
    pub(super) fn unrecorded<'v>(
        &self,
        view: View<'v>,
        lane: usize,
        place: usize,
    ) -> Option<&'v Cell<f64>> {
        let index = self.tracked[place];
        (index >= self.states).then(|| view.cell(self.rows.variables.after(index), lane))
    }

    /// Runs an assignment in one lane. Every value is read before any state is set.
    pub(super) fn assign(
        &self,
        assignment: &Assignment,
        machine: &Machine<'_>,
        lane: usize,
        values: &mut Vec<f64>,
    ) -> std::result::Result<(), Failure> {
        let view = machine.view();
        let time = view.get(self.rows.clock, lane);
        view.set(self.rows.time, lane, time);
        machine.run(&assignment.values, view.only(lane / CHUNK));
        values.clear();
        values.extend(assignment.values.results.iter().map(|&row| view.get(row, lane)));
        let limit = if self.whole { MAX_COUNT } else { f64::INFINITY };
        for ((&value, &state), &literal) in
            values.iter().zip(&assignment.states).zip(&assignment.literal)
        {
            if !(0.0..limit).contains(&value) {
                return Err(Failure::new(assignment.cause, state, time, value));
            }
            if self.whole && literal && !is_nearly_whole(value) {
                return Err(Failure::new(Cause::FractionalState, state, time, value));
            }
        }
        if self.whole {
            round_keeping_total(values);
        }
        for (&value, &state) in values.iter().zip(&assignment.states) {
            view.set(self.rows.variables.after(state), lane, value);
        }
        Ok(())
    }
}
