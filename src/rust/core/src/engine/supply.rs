//! No flow takes more than its source holds. A rate that is a multiple of its source obeys this by
//! itself; these rewrites make the others obey it.

use super::method::Parts;
use crate::lanes::Op;
use crate::model::{Expr, may_be_unusable};

/// A flow from an empty source moves nothing, though its formula may then give 0 / 0.
pub fn none_from_empty<'g>(parts: &Parts<'_, 'g>) -> Vec<Expr<'g>> {
    let flows = parts.rates.iter().zip(&parts.network.needs);
    let flows = flows.zip(may_be_unusable(parts.graph, &parts.rates));
    let guard = |rate: Expr<'g>, need: &(usize, f64)| rate.out_of(parts.variable(need.0));
    flows.map(|((&rate, needs), may)| needs.iter().filter(|_| may).fold(rate, guard)).collect()
}

/// For whole units: a flow stops when it lacks what one firing needs.
pub fn while_available<'g>(parts: &Parts<'_, 'g>) -> Vec<Expr<'g>> {
    let gate = |rate: Expr<'g>, &(state, need): &(usize, f64)| {
        let held = parts.variable(state);
        match need == 1.0 && rate.cancel(held).is_some() {
            true => rate,
            false => rate.number(need).at_most(held).choose(rate, 0.0),
        }
    };
    let flows = parts.rates.iter().zip(&parts.network.needs);
    flows.map(|(&rate, needs)| needs.iter().fold(rate, gate)).collect()
}

/// For a step of the difference engine: the flows from an overdrawn source share what it holds.
pub fn within_holdings<'g>(parts: &Parts<'_, 'g>, wanted: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let shares: Vec<Expr<'g>> = (0..parts.network.states)
        .map(|state| {
            let consumers = parts.network.consumers(state);
            let demand = parts.graph.linear(consumers.map(|(flow, by)| (by, wanted[flow])));
            let held = parts.variable(state);
            held.below(demand).choose(held / demand, 1.0)
        })
        .collect();
    let limit = |(flow, &amount): (usize, &Expr<'g>)| {
        let sources = parts.network.consumed(flow).map(|(state, _)| shares[state]);
        sources.reduce(|a, b| a.combine(Op::Min, b)).map_or(amount, |share| amount * share)
    };
    wanted.iter().enumerate().map(limit).collect()
}

/// For the ODE: the flows from an empty source share what flows into it. Also returns which
/// states can be emptied so.
pub fn within_inflow<'g>(parts: &Parts<'_, 'g>) -> (Vec<Expr<'g>>, Vec<bool>) {
    let network = parts.network;
    let blind: Vec<Vec<(usize, f64)>> = (0..network.states)
        .map(|state| {
            let is_blind = |flow: usize| parts.rates[flow].cancel(parts.variable(state)).is_none();
            network.consumers(state).filter(|&(flow, _)| is_blind(flow)).collect()
        })
        .collect();
    let inflows = |state: usize| network.changed_by[state].iter().filter(|change| change.1 > 0.0);

    // Limit a state's inflows before its own outflows, depth first; a cycle is cut where it closes.
    let mut rates = parts.rates.clone();
    let mut met: Vec<bool> = blind.iter().map(Vec::is_empty).collect();
    let mut stack: Vec<(usize, bool)> = (0..network.states).map(|state| (state, false)).collect();
    while let Some((state, ready)) = stack.pop() {
        if ready {
            let supply = parts.graph.linear(inflows(state).map(|&(flow, by)| (by, rates[flow])));
            let demand =
                parts.graph.linear(blind[state].iter().map(|&(flow, by)| (by, rates[flow])));
            let when_empty = supply.below(demand).choose(supply / demand, 1.0);
            let share = parts.variable(state).is_positive().choose(1.0, when_empty);
            blind[state].iter().for_each(|&(flow, _)| rates[flow] = rates[flow] * share);
        } else if !std::mem::replace(&mut met[state], true) {
            stack.push((state, true));
            let sources = inflows(state).flat_map(|&(flow, _)| network.consumed(flow));
            stack.extend(sources.map(|(source, _)| (source, false)));
        }
    }
    (rates, blind.iter().map(|flows| !flows.is_empty()).collect())
}
