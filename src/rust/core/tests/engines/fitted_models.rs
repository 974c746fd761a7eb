//! Models with data and a loss, and the seeded random ones extended with all that a fit can have.

use rand::RngExt;
use tempera_core::evaluate::loss::{Loss, LossKind};
use tempera_core::evaluate::{Batch, Evaluator, Measure, ModelEvaluator, Target};
use tempera_core::family::Family;
use tempera_core::model::{Engine, Event, Input, NodeId, Outputs, Simulation};
use tempera_core::stream::{Generator, Stream};
use tempera_core::workers::Workers;

use crate::builder::{Builder, streams};
use crate::random_models::{Features, random_model};

const FAMILIES: [Family; 8] = [
    Family::Poisson,
    Family::NegBinomial,
    Family::Binomial,
    Family::BetaBinomial,
    Family::Normal,
    Family::LogNormal,
    Family::Gamma,
    Family::StudentT,
];
const TIMES: [f64; 8] = [2.0, 2.5, 3.0, 4.0, 4.5, 6.0, 7.5, 8.0];

impl Builder {
    /// Reads a formula in reverse Polish notation. `p` is a new parameter, `t` is time, `x2` is
    /// state 2, and `$0` is the first of `nodes`.
    pub fn formula(&mut self, words: &str, nodes: &[NodeId]) -> NodeId {
        let mut stack = Vec::new();
        for word in words.split_whitespace() {
            let node = match (word.parse(), word.split_at(1)) {
                (Ok(value), _) => self.number(value),
                (_, ("p", "")) => self.parameter(),
                (_, ("t", "")) => self.call("time", &[]),
                (_, ("x", state)) => self.node("state", state.parse().unwrap(), &[]),
                (_, ("$", place)) => nodes[place.parse::<usize>().unwrap()],
                _ => {
                    let is_binary = ["min", "max", "atan2", "per_capita"].contains(&word)
                        || !word.contains(char::is_alphabetic);
                    let arity = if word == "ifelse" { 3 } else { 1 + usize::from(is_binary) };
                    let operands = stack.split_off(stack.len() - arity);
                    self.call(word, &operands)
                }
            };
            stack.push(node);
        }
        stack[0]
    }

    /// What passes through a flow within a window, or with none, since the start.
    pub fn count(&mut self, flow: usize, window: Option<f64>) -> NodeId {
        let counter = self.model.counters.flow.len();
        self.model.counters.counter.push(counter);
        self.model.counters.flow.push(flow);
        let Some(window) = window else { return self.node("cumulative", counter as f64, &[]) };
        self.model.incidences.counter.push(counter);
        self.model.incidences.window.push(window);
        self.node("incidence", (self.model.incidences.window.len() - 1) as f64, &[])
    }

    /// A simulation of these outputs alone.
    pub fn observing(
        &self,
        outputs: &[(Family, [NodeId; 3])],
        engine: Engine,
        times: &[f64],
    ) -> Simulation {
        let mut simulation = self.simulation(engine, times);
        simulation.model.outputs = Outputs {
            families: outputs.iter().map(|output| output.0).collect(),
            family: (0..outputs.len()).collect(),
            arguments: outputs.iter().flat_map(|output| output.1).collect(),
        };
        simulation.panels[0].outputs = (0..outputs.len()).collect();
        simulation
    }

    fn observation(&mut self, family: Family, value: NodeId) -> (Family, [NodeId; 3]) {
        let formulas = match family {
            Family::Poisson => ["$0 p * 0.1 +", "0", "0"],
            // Sizes lie on both sides of the change to Stirling's series.
            Family::NegBinomial => ["$0 0.1 +", "p 5 * exp", "0"],
            Family::Binomial => ["40", "$0 0.1 + $0 p + 1 + /", "0"],
            Family::BetaBinomial => ["40", "$0 0.1 + $0 2 + /", "p 0.3 *"],
            Family::LogNormal => ["$0 1 + log", "p", "0"],
            Family::Gamma => ["p 1 +", "p $0 1 + /", "0"],
            Family::StudentT => ["p 3 +", "$0", "p"],
            _ => ["$0 t p * +", "p $0 0.1 * +", "0"],
        };
        (family, formulas.map(|formula| self.formula(formula, &[value])))
    }

    fn scale_a_rate(&mut self, generator: &mut Generator, factor: &str, nodes: &[NodeId]) {
        let flow = generator.random_range(0..self.model.flows.rate.len());
        let (factor, rate) = (self.formula(factor, nodes), self.model.flows.rate[flow]);
        self.model.flows.rate[flow] = self.call("*", &[factor, rate]);
    }
}

/// Parameters are meant to lie between 0.3 and 1.3.
pub fn random_target(seed: usize, engine: Engine, has_thresholds: bool) -> Target {
    let generator = &mut Stream(seed as f64).generator();
    let features = Features { forcing: true, blind_flows: has_thresholds, large: false };
    let mut model = random_model(generator, features);
    let (states, flows) = (model.model.initial.len() - 1, model.model.flows.rate.len());
    for state in 0..=states {
        if generator.random() {
            model.model.initial[state] = model.formula("p 8 * t 0.1 * +", &[]);
        }
    }
    if generator.random() {
        model.model.start = Some(model.formula("p 0.8 -", &[]));
    }
    for linear in [false, true] {
        let (time, value) = (vec![0.7, 3.2, 5.0], vec![0.5, 1.5, 0.8]);
        model.model.inputs.push(Input { time, value, linear });
    }
    let inputs = [0.0, 1.0].map(|input| model.node("input", input, &[]));
    let factors = [
        "t p 4 * > p 1 ifelse",
        "t 3 < p t 5 < p p ifelse ifelse",
        "t p 2 + %% 1 < p * 0.5 +",
        "t p - 0 max 0.2 * 0.5 +",
        "$0 p ^",
        "$1 p * $1 p 0.4 * 0.8 + > +",
        // The branch not taken is NaN.
        "t 1.2 > t 1 - p * sqrt 0.3 ifelse",
        // As the stages of a compartment share a rate that is not a multiple of it.
        "x0 x1 + 0.1 + sqrt p * x0 x1 + 0.5 + per_capita",
        "p lgamma x0 0.1 * p + gamma log + plogis",
    ];
    let thresholds = ["x0 p 5 * > p 0.7 ifelse", "x1 p 3 + / floor 0.1 * 0.5 +"];
    for factor in factors.iter().chain(thresholds.iter().filter(|_| has_thresholds)) {
        if generator.random_bool(0.4) {
            model.scale_a_rate(generator, factor, &inputs);
        }
    }
    for (time, every) in [("p 4 *", None), ("3", None), ("p 1 +", Some("p 2 +"))] {
        if generator.random_bool(0.4) {
            let values = ["x0 p * x1 0.2 * +", "x1 0.8 * t p * +"];
            let event = Event {
                time: model.formula(time, &[]),
                every: every.map(|every| model.formula(every, &[])),
                until: None,
                states: vec![0, 1],
                values: values.map(|value| model.formula(value, &[])).into(),
            };
            model.model.events.push(event);
        }
    }
    let windows = [None, Some(1.5), Some(f64::INFINITY)];
    let mut values = windows.map(|it| model.count(generator.random_range(0..flows), it)).to_vec();
    values.push(model.node("state", generator.random_range(0..states) as f64, &[]));
    let family = |output: usize| FAMILIES[(seed + 3 * output) % FAMILIES.len()];
    let outputs: Vec<_> = (0..4).map(|at| model.observation(family(at), values[at])).collect();
    let simulation = model.observing(&outputs, engine, &TIMES);

    let middle = vec![0.8; model.parameters];
    let (observed, measure) = (vec![0.0; simulation.values()], Measure::Draws);
    let target = Target { simulation, observed, measure, replicates: None };
    let observed = evaluate(&target, &middle);
    let weights = observed.iter().map(|_| generator.random_range(-0.2..2.0_f64).max(0.0)).collect();
    let kind = [LossKind::Sse, LossKind::Rmse, LossKind::Mae].get(seed % 7).copied();
    let loss = Loss { kind: kind.unwrap_or(LossKind::Nll), weights };
    Target { observed, measure: Measure::Loss(loss), ..target }
}

pub fn target(simulation: Simulation, kind: LossKind, observed: Vec<f64>) -> Target {
    let measure = Measure::Loss(Loss { kind, weights: vec![1.0; observed.len()] });
    Target { simulation, observed, measure, replicates: None }
}

pub fn evaluate(target: &Target, parameters: &[f64]) -> Vec<f64> {
    let (workers, runs) = (Workers::new(1), parameters.len() / target.simulation.free.len());
    let mut evaluator = ModelEvaluator::new(target.clone(), false, &workers).unwrap();
    evaluator.evaluate(Batch::new(parameters, &streams(runs))).unwrap().values
}
