//! What each flow needs and changes. The variables are the states, and then the counters in use.

use rustc_hash::FxHashMap;

use super::{Amounts, Expr, Graph, Leaf, Model};
use crate::Result;
use crate::error::ensure_intact;
use crate::lanes::Op;

#[derive(Debug)]
pub struct Network {
    pub states: usize,
    /// For each flow, the states that it needs and how much of each.
    pub needs: Vec<Vec<(usize, f64)>>,
    /// For each flow, the variables that it changes and by how much.
    pub changes: Vec<Vec<(usize, f64)>>,
    /// For each variable, the flows that change it and by how much.
    pub changed_by: Vec<Vec<(usize, f64)>>,
}

fn add(list: &mut Vec<(usize, f64)>, variable: usize, amount: f64) {
    match list.iter_mut().find(|entry| entry.0 == variable) {
        Some(entry) => entry.1 += amount,
        None => list.push((variable, amount)),
    }
}

fn entries(amounts: &Amounts) -> impl Iterator<Item = (usize, usize, f64)> {
    (0..amounts.flow.len()).map(|row| (amounts.flow[row], amounts.state[row], amounts.amount[row]))
}

impl Network {
    pub fn new(model: &Model, counters: &[usize]) -> Result<Self> {
        let (states, flows) = (model.initial.len(), model.flows.rate.len());
        let mut all = entries(&model.flows.reactants).chain(entries(&model.flows.products));
        let fits = all.all(|(flow, state, amount)| flow < flows && state < states && amount > 0.0);
        ensure_intact(fits, "a flow refers to a missing compartment")?;
        let (mut needs, mut changes) = (vec![Vec::new(); flows], vec![Vec::new(); flows]);
        for (flow, state, amount) in entries(&model.flows.reactants) {
            add(&mut needs[flow], state, amount);
            add(&mut changes[flow], state, -amount);
        }
        for (flow, state, amount) in entries(&model.flows.products) {
            add(&mut changes[flow], state, amount);
        }
        let variables: FxHashMap<usize, usize> = counters.iter().copied().zip(states..).collect();
        for (counter, &flow) in model.counters.counter.iter().zip(&model.counters.flow) {
            if let Some(&variable) = variables.get(counter) {
                add(&mut changes[flow], variable, 1.0);
            }
        }
        let mut changed_by = vec![Vec::new(); states + counters.len()];
        for (flow, changes) in changes.iter_mut().enumerate() {
            changes.retain(|change| change.1 != 0.0);
            changes.iter().for_each(|&(variable, by)| changed_by[variable].push((flow, by)));
        }
        Ok(Self { states, needs, changes, changed_by })
    }

    pub fn variables(&self) -> usize {
        self.changed_by.len()
    }

    /// The states that a flow uses up, and how much of each.
    pub fn consumed(&self, flow: usize) -> impl Iterator<Item = (usize, f64)> {
        self.changes[flow].iter().filter(|change| change.1 < 0.0).map(|&(state, by)| (state, -by))
    }

    /// The flows that use up a state, and how much each takes.
    pub fn consumers(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        self.changed_by[state].iter().filter(|change| change.1 < 0.0).map(|&(flow, by)| (flow, -by))
    }

    /// The change in a variable when each flow moves its `amounts`, as the terms of a sum.
    pub fn change<'g>(
        &self,
        variable: usize,
        amounts: &[Expr<'g>],
    ) -> impl Iterator<Item = (f64, Expr<'g>)> {
        self.changed_by[variable].iter().map(|&(flow, by)| (by, amounts[flow]))
    }

    /// Replaces each divisor that is a conserved sum of states, such as a closed population, by a
    /// value that is fixed for the run. Returns the new rates, and the states in each such sum.
    pub fn fix_conserved<'g>(
        &self,
        graph: &'g Graph,
        rates: &[Expr<'g>],
        set_by_events: &[bool],
    ) -> (Vec<Expr<'g>>, Vec<Vec<usize>>) {
        let mut sums = Vec::new();
        let mut replacements: FxHashMap<Expr<'g>, Expr<'g>> = FxHashMap::default();
        let rates = graph.fold(rates, |expr, parts: &[Expr<'g>]| {
            if !matches!(expr.op(), Some(Op::Div | Op::OneIfZero)) {
                return expr.with_operands(parts);
            }
            let (&divisor, others) = parts.split_last().expect("it has a divisor");
            let divisor = replacements.entry(divisor).or_insert_with(|| {
                let Some(states) = self.conserved_states(divisor, set_by_events) else {
                    return divisor;
                };
                sums.push(states);
                graph.leaf(Leaf::Invariant(sums.len() - 1))
            });
            expr.with_operands(&[others, &[*divisor]].concat())
        });
        (rates, sums)
    }

    fn conserved_states(&self, sum: Expr<'_>, set_by_events: &[bool]) -> Option<Vec<usize>> {
        let states = sum.summed_states().filter(|all| all.iter().all(|&at| !set_by_events[at]))?;
        let mut net: FxHashMap<usize, f64> = FxHashMap::default();
        for &(flow, by) in states.iter().flat_map(|&state| &self.changed_by[state]) {
            *net.entry(flow).or_default() += by;
        }
        net.values().all(|&by| by == 0.0).then_some(states)
    }
}
