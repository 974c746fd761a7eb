//! The engines as a textbook has them: one run at a time, straight from the description.

use rand::{Rng, SeedableRng};
use statrs::distribution::{Binomial, DiscreteCDF, Poisson};
use tempera_core::model::{Amounts, Model};
use tempera_core::stream::{Generator, Purpose, Stream};

pub struct Oracle<'a> {
    model: &'a Model,
    parameters: &'a [f64],
    generator: Generator,
    state: Vec<f64>,
    time: f64,
}

fn state_of(side: &Amounts, flow: usize) -> Option<usize> {
    side.flow.iter().position(|&other| other == flow).map(|row| side.state[row])
}

impl<'a> Oracle<'a> {
    pub fn new(model: &'a Model, parameters: &'a [f64], stream: Stream) -> Self {
        let mut key = [0; 32];
        stream.generator_for(Purpose::Dynamics).fill_bytes(&mut key);
        let state = model.initial.iter().map(|&node| model.graph.value[node]).collect();
        Self { model, parameters, generator: Generator::from_seed(key), state, time: 0.0 }
    }

    /// The state at each of `times`, laid out as the engines give it.
    pub fn run(mut self, times: &[f64], advance_to: impl Fn(&mut Self, f64)) -> Vec<f64> {
        let mut rows = Vec::new();
        for &time in times {
            advance_to(&mut self, time);
            self.time = time;
            rows.push(self.state.clone());
        }
        (0..self.state.len()).flat_map(|state| rows.iter().map(move |row| row[state])).collect()
    }

    pub fn empty(&mut self, state: usize) {
        self.state[state] = 0.0;
    }

    fn uniform(&mut self) -> f64 {
        ((self.generator.next_u64() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    fn rates(&self, state: &[f64], time: f64) -> Vec<f64> {
        let graph = &self.model.graph;
        let (mut values, mut operands) = (Vec::<f64>::new(), graph.operands.iter());
        for node in 0..graph.value.len() {
            let x: Vec<f64> =
                operands.by_ref().take(graph.arity[node]).map(|&at| values[at]).collect();
            values.push(match graph.operations[graph.operation[node]].as_str() {
                "constant" => graph.value[node],
                "parameter" => self.parameters[graph.value[node] as usize],
                "state" => state[graph.value[node] as usize],
                "time" => time,
                "incidence" => f64::NAN,
                "+" | "sum" => x.iter().sum(),
                "*" => x[0] * x[1],
                "/" => x[0] / x[1],
                "exp" => x[0].exp(),
                "sin" => x[0].sin(),
                other => panic!("the oracle lacks {other}"),
            });
        }
        self.model.flows.rate.iter().map(|&node| values[node]).collect()
    }

    fn source(&self, flow: usize) -> Option<usize> {
        state_of(&self.model.flows.reactants, flow)
    }

    /// `state` after each flow has moved `scale` times its amount.
    fn moved(&self, state: &[f64], amounts: &[f64], scale: f64) -> Vec<f64> {
        let mut state = state.to_vec();
        for (flow, amount) in amounts.iter().enumerate() {
            self.source(flow).inspect(|&from| state[from] -= scale * amount);
            state_of(&self.model.flows.products, flow).inspect(|&to| state[to] += scale * amount);
        }
        state
    }

    fn steps(&mut self, until: f64, dt: f64, step: impl Fn(&mut Self) -> Vec<f64>) {
        for _ in 0..((until - self.time) / dt).round() as usize {
            self.state = step(self);
            self.time += dt;
        }
    }

    pub fn runge_kutta(&mut self, until: f64, dt: f64) {
        self.steps(until, dt, |run| {
            let mut slopes = vec![run.rates(&run.state, run.time)];
            for (stage, share) in [0.5, 0.5, 1.0].into_iter().enumerate() {
                let state = run.moved(&run.state, &slopes[stage], share * dt);
                slopes.push(run.rates(&state, run.time + share * dt));
            }
            let weighted = slopes.iter().zip([1.0, 2.0, 2.0, 1.0]);
            weighted.fold(run.state.clone(), |state, (slope, by)| {
                run.moved(&state, slope, by * dt / 6.0)
            })
        });
    }

    pub fn difference(&mut self, until: f64, dt: f64) {
        self.steps(until, dt, |run| {
            let rates = run.rates(&run.state, run.time);
            let limited = (0..rates.len()).map(|flow| {
                let Some(source) = run.source(flow) else { return rates[flow] };
                let rivals = (0..rates.len()).filter(|&other| run.source(other) == Some(source));
                let demand = dt * rivals.map(|other| rates[other]).sum::<f64>();
                rates[flow]
                    * if demand > run.state[source].max(0.0) {
                        run.state[source] / demand
                    } else {
                        1.0
                    }
            });
            run.moved(&run.state, &limited.collect::<Vec<_>>(), dt)
        });
    }

    /// By inversion, which the engine uses too while means are small.
    fn binomial(&mut self, size: f64, chance: f64) -> f64 {
        let uniform = self.uniform();
        let law = Binomial::new(chance.min(1.0 - chance).max(0.0), size as u64).unwrap();
        let count = (0..).find(|&count| law.cdf(count) >= uniform).unwrap() as f64;
        if chance > 0.5 { size - count } else { count }
    }

    pub fn chain_binomial(&mut self, until: f64, dt: f64) {
        self.steps(until, dt, |run| {
            let rates = run.rates(&run.state, run.time);
            let mut amounts = vec![0.0; rates.len()];
            for state in 0..run.state.len() {
                let mut exits: Vec<_> =
                    (0..rates.len()).filter(|&at| run.source(at) == Some(state)).collect();
                let total = |exits: &[usize]| exits.iter().map(|&flow| rates[flow]).sum::<f64>();
                if exits.is_empty() {
                    continue;
                }
                let held = run.state[state];
                let mut leaving =
                    run.binomial(held, 1.0 - (-total(&exits) / held.max(1.0) * dt).exp());
                while let Some(flow) = exits.pop() {
                    let share = rates[flow] / (rates[flow] + total(&exits)).max(f64::MIN_POSITIVE);
                    amounts[flow] =
                        if exits.is_empty() { leaving } else { run.binomial(leaving, share) };
                    leaving -= amounts[flow];
                }
            }
            for flow in (0..rates.len())
                .filter(|&flow| state_of(&run.model.flows.reactants, flow).is_none())
            {
                let (law, uniform) = (Poisson::new(rates[flow] * dt).unwrap(), run.uniform());
                amounts[flow] = (0..).find(|&count| law.cdf(count) >= uniform).unwrap() as f64;
            }
            run.moved(&run.state, &amounts, 1.0)
        });
    }

    pub fn gillespie(&mut self, until: f64) {
        loop {
            let mut rates = self.rates(&self.state, self.time);
            for (flow, rate) in rates.iter_mut().enumerate() {
                *rate *= f64::from(self.source(flow).is_none_or(|from| self.state[from] >= 1.0));
            }
            let total: f64 = rates.iter().sum();
            self.time -= self.uniform().ln() / total;
            let mut level = self.uniform() * total;
            if self.time >= until {
                return;
            }
            let fired = rates.iter().map(|rate| {
                level -= rate;
                f64::from(level < 0.0 && level + rate >= 0.0)
            });
            self.state = self.moved(&self.state, &fired.collect::<Vec<_>>(), 1.0);
        }
    }
}
