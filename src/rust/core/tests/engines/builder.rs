//! Writes model descriptions as R would, and runs them.

use std::sync::Mutex;

use fearless_simd::Level;
use tempera_core::error::Failure;
use tempera_core::family::Family;
use tempera_core::model::{Engine, Model, NodeId, Panel, Simulation};
use tempera_core::observe::Readout;
use tempera_core::simulator::{Outcome, Request, Runs, Simulator};
use tempera_core::stream::Stream;
use tempera_core::workers::Workers;

#[derive(Default, Clone)]
pub struct Builder {
    pub model: Model,
    /// Every parameter is free.
    pub parameters: usize,
}

impl Builder {
    pub fn node(&mut self, name: &str, value: f64, operands: &[NodeId]) -> NodeId {
        let graph = &mut self.model.graph;
        graph.operation.push(graph.operations.len());
        graph.operations.push(name.into());
        graph.value.push(value);
        graph.arity.push(operands.len());
        graph.operands.extend(operands);
        graph.value.len() - 1
    }

    pub fn call(&mut self, name: &str, operands: &[NodeId]) -> NodeId {
        self.node(name, 0.0, operands)
    }

    pub fn number(&mut self, value: f64) -> NodeId {
        self.node("constant", value, &[])
    }

    pub fn parameter(&mut self) -> NodeId {
        self.parameters += 1;
        self.node("parameter", (self.parameters - 1) as f64, &[])
    }

    /// Adds a state, which is also an output. Returns its index and its node.
    pub fn state(&mut self, initial: f64) -> (usize, NodeId) {
        let (index, initial) = (self.model.initial.len(), self.number(initial));
        self.model.initial.push(initial);
        let node = self.node("state", index as f64, &[]);
        self.output(node);
        (index, node)
    }

    /// Adds an output of what has passed through a flow since the time before.
    pub fn count_since_last(&mut self, flow: usize) {
        let counter = self.model.counters.flow.len();
        self.model.counters.counter.push(counter);
        self.model.counters.flow.push(flow);
        self.model.incidences.counter.push(counter);
        self.model.incidences.window.push(f64::INFINITY);
        let node = self.node("incidence", counter as f64, &[]);
        self.output(node);
    }

    fn output(&mut self, node: NodeId) {
        let zero = self.number(0.0);
        self.model.outputs.families = vec![Family::None];
        self.model.outputs.family.push(0);
        self.model.outputs.arguments.extend([node, zero, zero]);
    }

    pub fn flow(&mut self, from: Option<usize>, to: Option<usize>, rate: NodeId) {
        let flows = &mut self.model.flows;
        for (side, state) in [(&mut flows.reactants, from), (&mut flows.products, to)] {
            side.flow.extend(state.map(|_| flows.rate.len()));
            side.amount.extend(state.map(|_| 1.0));
            side.state.extend(state);
        }
        flows.rate.push(rate);
    }

    pub fn simulation(&self, engine: Engine, times: &[f64]) -> Simulation {
        let outputs = (0..self.model.initial.len()).collect();
        Simulation {
            model: self.model.clone(),
            engine,
            t0: 0.0,
            first_observed: None,
            parameters: vec![0.0; self.parameters],
            free: (0..self.parameters).collect(),
            panels: vec![Panel {
                outputs,
                times: times.into(),
                window: 1.0,
                known: Vec::new(),
                noise_key: None,
            }],
            all_stops: None,
        }
    }
}

pub fn streams(count: usize) -> Vec<Stream> {
    Stream(1.0).slots(0, 0).take(count).collect()
}

/// Each run's values, state by state and then time by time.
pub fn try_runs(
    simulation: &Simulation,
    parameters: &[f64],
    streams: &[Stream],
    workers: &Workers,
) -> Vec<Result<Vec<f64>, Failure>> {
    let results = Mutex::new(vec![Ok(Vec::new()); streams.len()]);
    let sink = |run: usize, outcome: Outcome<'_>| {
        results.lock().unwrap()[run] = match outcome {
            Outcome::Values(values) => Ok(values.to_vec()),
            Outcome::Failed(failure) => Err(failure),
            Outcome::Hopeless => unreachable!(),
        };
    };
    let request = Request { readout: Readout::Means, strict: false, screen: None };
    let simulator = Simulator::compile(simulation).unwrap();
    simulator.run(Runs { parameters, streams, paths: &[] }, request, workers, || &sink).unwrap();
    results.into_inner().unwrap()
}

pub fn runs(simulation: &Simulation, parameters: &[f64], count: usize) -> Vec<Vec<f64>> {
    let workers = Workers::new(1).with_level(Level::new());
    let results = try_runs(simulation, parameters, &streams(count), &workers);
    results.into_iter().map(Result::unwrap).collect()
}
