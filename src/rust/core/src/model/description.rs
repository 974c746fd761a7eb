//! A model as R describes it, with stages and strata spelt out. Indices count from 0.

use serde::Deserialize;

use crate::family::Family;

/// An index into the model's graph.
pub type NodeId = usize;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Model {
    pub graph: GraphTable,
    pub initial: Vec<NodeId>,
    /// The start time, when it is estimated.
    pub start: Option<NodeId>,
    pub flows: Flows,
    pub counters: Counters,
    pub incidences: Incidences,
    pub inputs: Vec<Input>,
    pub events: Vec<Event>,
    pub outputs: Outputs,
}

impl Model {
    /// Every counter that an output can read, some more than once. A counter may have no flows.
    pub fn all_counters(&self) -> impl Iterator<Item = usize> {
        let graph = &self.graph;
        let cumulative = graph.operations.iter().position(|name| name == "cumulative");
        let totals = graph.operation.iter().zip(&graph.value);
        let totals = totals.filter(move |node| Some(*node.0) == cumulative);
        totals.map(|node| *node.1 as usize).chain(self.incidences.counter.iter().copied())
    }
}

/// Expressions, a node to a row. A node's operands come before it.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct GraphTable {
    pub operations: Vec<String>,
    pub operation: Vec<usize>,
    /// A constant's value, or the index that any other leaf refers to.
    pub value: Vec<f64>,
    pub arity: Vec<usize>,
    pub operands: Vec<NodeId>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Flows {
    pub rate: Vec<NodeId>,
    pub reactants: Amounts,
    pub products: Amounts,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Amounts {
    pub flow: Vec<usize>,
    pub state: Vec<usize>,
    pub amount: Vec<f64>,
}

/// A counter adds up what passes through its flows.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Counters {
    pub counter: Vec<usize>,
    pub flow: Vec<usize>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Incidences {
    pub counter: Vec<usize>,
    /// Zero takes the panel's window, and infinity reaches back to the panel's previous time.
    pub window: Vec<f64>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Input {
    pub time: Vec<f64>,
    pub value: Vec<f64>,
    pub linear: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Event {
    pub time: NodeId,
    pub every: Option<NodeId>,
    pub until: Option<NodeId>,
    pub states: Vec<usize>,
    pub values: Vec<NodeId>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Outputs {
    pub families: Vec<Family>,
    pub family: Vec<usize>,
    /// Three for each output.
    pub arguments: Vec<NodeId>,
}
