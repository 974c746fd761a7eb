//! Turns the nodes of a description into expressions, with the values of fixed parameters.

use super::Simulation;
use super::{Expr, Graph, Input, Leaf, Model, NodeId};
use crate::Error;
use crate::error::ensure_intact;
use crate::lanes::Op;

/// How `gamma_noise()` reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
    Mean,
    Drawn,
    Refused,
}

pub struct Translator<'g> {
    graph: &'g Graph,
    model: &'g Model,
    t0: f64,
    noise: Noise,
    whole_units: bool,
    parameters: Vec<Result<Leaf, f64>>,
    /// Where each node's operands begin.
    offsets: Vec<usize>,
    done: Vec<Option<Expr<'g>>>,
    /// Whether a node is made of constants alone, as the user wrote it.
    literal: Vec<bool>,
    /// The inputs met so far.
    pub inputs: Vec<usize>,
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl<'g> Translator<'g> {
    pub fn new(graph: &'g Graph, simulation: &'g Simulation, noise: Noise) -> Result<Self> {
        let table = &simulation.model.graph;
        let nodes = table.operation.len();
        let mut offsets = vec![0];
        offsets.extend(table.arity.iter().scan(0, |end, arity| {
            *end += arity;
            Some(*end)
        }));
        let whole = table.value.len() == nodes
            && table.arity.len() == nodes
            && offsets[nodes] == table.operands.len()
            && table.operation.iter().all(|&name| name < table.operations.len())
            && (0..nodes).all(|node| {
                table.operands[offsets[node]..offsets[node + 1]].iter().all(|&part| part < node)
            });
        ensure_intact(whole, "the model's expressions are incomplete")?;

        let mut parameters: Vec<_> = simulation.parameters.iter().copied().map(Err).collect();
        let known = simulation.panels.iter().flat_map(|panel| &panel.known);
        let known = known.map(|known| (known.parameter, Leaf::Known(known.parameter)));
        let free = simulation.free.iter().zip(0..).map(|(&slot, at)| (slot, Leaf::Parameter(at)));
        for (slot, leaf) in known.chain(free) {
            ensure_intact(slot < parameters.len(), "it names a parameter that the model lacks")?;
            parameters[slot] = Ok(leaf);
        }
        Ok(Self {
            graph,
            model: &simulation.model,
            t0: simulation.t0,
            noise,
            whole_units: simulation.engine.is_stochastic(),
            parameters,
            offsets,
            done: vec![None; nodes],
            literal: vec![false; nodes],
            inputs: Vec::new(),
        })
    }

    pub fn start(&mut self) -> Result<Expr<'g>> {
        match self.model.start {
            Some(node) => self.expr(node),
            None => Ok(self.graph.constant(self.t0)),
        }
    }

    /// For a node that has been translated.
    pub fn is_literal(&self, node: NodeId) -> bool {
        self.literal[node]
    }

    pub fn exprs(&mut self, nodes: &[NodeId]) -> Result<Vec<Expr<'g>>> {
        nodes.iter().map(|&node| self.expr(node)).collect()
    }

    pub fn expr(&mut self, root: NodeId) -> Result<Expr<'g>> {
        ensure_intact(root < self.done.len(), "it refers to a missing expression")?;
        let table = &self.model.graph;
        let mut stack = vec![root];
        while let Some(&node) = stack.last() {
            let name = table.operations[table.operation[node]].as_str();
            let operands = match (name, &self.model.start) {
                ("start", Some(start)) => std::slice::from_ref(start),
                _ => &table.operands[self.offsets[node]..self.offsets[node + 1]],
            };
            let depth = stack.len();
            ensure_intact(depth <= table.operands.len() + 2, "the start refers to itself")?;
            stack.extend(operands.iter().rev().filter(|&&part| self.done[part].is_none()));
            if stack.len() > depth {
                continue;
            }
            if self.done[node].is_none() {
                let parts: Vec<Expr<'g>> = operands.iter().flat_map(|&at| self.done[at]).collect();
                self.done[node] = Some(self.build(name, table.value[node], &parts)?);
                self.literal[node] = name == "constant"
                    || !operands.is_empty() && operands.iter().all(|&part| self.literal[part]);
            }
            stack.pop();
        }
        Ok(self.done[root].expect("the stack began with the root"))
    }

    fn build(&mut self, name: &str, value: f64, parts: &[Expr<'g>]) -> Result<Expr<'g>> {
        let (graph, model) = (self.graph, self.model);
        let index = value as usize;
        Ok(match (name, parts) {
            ("constant", []) => graph.constant(value),
            ("parameter", []) if index < self.parameters.len() => match self.parameters[index] {
                Ok(leaf) => graph.leaf(leaf),
                Err(fixed) => graph.constant(fixed),
            },
            ("state", []) if index < model.initial.len() => graph.leaf(Leaf::State(index)),
            ("incidence", []) if index < model.incidences.counter.len() => {
                graph.leaf(Leaf::Incidence(index))
            }
            ("cumulative", []) => graph.leaf(Leaf::Cumulative(index)),
            ("time", []) => graph.leaf(Leaf::Time),
            ("start", []) => graph.constant(self.t0),
            ("start", &[start]) => start,
            ("input", []) if index < model.inputs.len() => {
                self.inputs.push(index);
                self.input(&model.inputs[index])?
            }
            ("sum", _) => graph.sum(parts.iter().copied()),
            ("dot", _) => graph.linear(parts.as_chunks().0.iter().map(|&[a, b]| {
                match (a.value(), b.value()) {
                    (Some(weight), _) => (weight, b),
                    (_, Some(weight)) => (weight, a),
                    _ => (1.0, a * b),
                }
            })),
            ("per_capita", &[rate, total]) => rate.per_capita(total),
            ("gamma_noise", &[sd]) => self.gamma_noise(index, sd)?,
            ("whole", &[x]) if self.whole_units => x.map(Op::Floor),
            ("whole", &[x]) => x,
            ("plogis", &[x]) => x.number(1.0) / ((-x).map(Op::Exp) + 1.0),
            ("qlogis", &[p]) => (p / (p.number(1.0) - p)).map(Op::Log),
            ("-", &[a, b]) => a.minus_accurately(b),
            (">", &[a, b]) => b.below(a),
            (">=", &[a, b]) => b.at_most(a),
            ("!=", &[a, b]) => a.combine(Op::Equal, b).map(Op::Not),
            _ => match Op::named(name) {
                Some((op, arity)) if arity == parts.len() => graph.apply(op, parts),
                _ => return Err(Error::Damaged(format!("the operation `{name}` is malformed."))),
            },
        })
    }

    fn gamma_noise(&self, identity: usize, sd: Expr<'g>) -> Result<Expr<'g>> {
        match self.noise {
            Noise::Mean => Ok(sd.number(1.0)),
            Noise::Drawn => {
                // A negative sd gives a negative variance, which fails the run.
                let variance = sd * sd.map(Op::Abs) / self.graph.leaf(Leaf::StepSize);
                Ok(self.graph.tagged(Op::GammaNoise, identity as u32, &[variance]))
            }
            Noise::Refused => Err(Error::Input(
                "`gamma_noise()` acts on steps of time, so it needs `engine_chain_binomial()`."
                    .into(),
            )),
        }
    }

    fn input(&self, input: &Input) -> Result<Expr<'g>> {
        let whole = !input.time.is_empty() && input.time.len() == input.value.len();
        ensure_intact(whole && input.time.is_sorted(), "an input's times are out of order")?;
        let (graph, time) = (self.graph, self.graph.leaf(Leaf::Time));
        let knots = graph.table(input.time.clone());
        let position = graph.tagged(Op::Knot, knots, &[time]);
        let entry = |table: u32| graph.tagged(Op::Entry, table, &[position]);
        let level = entry(graph.table(input.value.clone()));
        if !input.linear {
            return Ok(level);
        }
        let gaps = |values: &[f64], last: f64| {
            entry(graph.table(values.windows(2).map(|two| two[1] - two[0]).chain([last]).collect()))
        };
        let share = ((time - entry(knots)) / gaps(&input.time, 1.0)).map(Op::Ramp);
        Ok(level + gaps(&input.value, 0.0) * share)
    }
}
