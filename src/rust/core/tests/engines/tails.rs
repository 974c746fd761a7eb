//! Seeded random epidemics: counts and states keep their relative accuracy as they die away.

use rand::RngExt;
use tempera_core::model::Engine;
use tempera_core::stream::{Generator, Stream};

use crate::builder::{Builder, runs};
use crate::oracle::Oracle;

const DT: f64 = 0.125;

/// An epidemic through a chain of states, with shortcuts, seasons and losses in pairs. The last
/// state adds up one of its flows, for the oracle, and the last output is that flow's incidence.
fn random_epidemic(generator: &mut Generator) -> Builder {
    let mut model = Builder::default();
    let population = 10_f64.powi(generator.random_range(2..8));
    let (susceptible, mut rates) = (model.state(population), Vec::new());
    let chain: Vec<_> = (0..generator.random_range(1..7))
        .map(|stage| model.state(if stage == 0 { 5.0 } else { 0.0 }))
        .collect();
    let mut transmission = model.number(generator.random_range(1.5..3.0) / population);
    if generator.random() {
        let time = model.call("time", &[]);
        let wave = model.call("sin", &[time]);
        let season = model.call("exp", &[wave]);
        transmission = model.call("*", &[transmission, season]);
    }
    let force = model.call("*", &[transmission, chain[generator.random_range(0..chain.len())].1]);
    rates.push(model.call("*", &[force, susceptible.1]));
    model.flow(Some(susceptible.0), Some(chain[0].0), rates[0]);
    for (stage, &(state, held)) in chain.iter().enumerate() {
        for to in [stage + 1, generator.random_range(stage + 1..=chain.len())] {
            let hazard = model.number(generator.random_range(0.2..0.6));
            rates.push(model.call("*", &[hazard, held]));
            model.flow(Some(state), chain.get(to).map(|next| next.0), rates[rates.len() - 1]);
        }
    }
    let (share, last) = (model.number(0.1 / population), chain[chain.len() - 1]);
    let hazard = model.call("*", &[share, last.1]);
    rates.push(model.call("*", &[hazard, last.1]));
    model.flow(Some(last.0), None, rates[rates.len() - 1]);

    let (counted, total) = (generator.random_range(0..rates.len()), model.state(0.0).0);
    model.flow(None, Some(total), rates[counted]);
    model.count_since_last(counted);
    model
}

fn assert_relative_accuracy(engine: Engine, tolerance: f64, advance_to: fn(&mut Oracle<'_>, f64)) {
    let mut deep_models = 0;
    for seed in 0..30 {
        let mut generator = Stream(f64::from(seed)).generator();
        let model = random_epidemic(&mut generator);
        let gaps = [DT, 1.0, 1.0, 7.0, 30.0, 120.0];
        let times = (0..40).scan(1.0, |time, _| {
            *time += gaps[generator.random_range(0..gaps.len())];
            Some(*time)
        });
        let (times, total): (Vec<f64>, _) = (times.collect(), model.model.initial.len() - 1);
        let expected = Oracle::new(&model.model, &[], Stream(0.0)).run(&times, |run, until| {
            run.empty(total);
            advance_to(run, until);
        });
        let mut simulation = model.simulation(engine, &times);
        simulation.panels[0].outputs[total] = total + 1;
        let values = runs(&simulation, &[], 1).remove(0);
        for (place, (value, expected)) in values.iter().zip(&expected).enumerate() {
            let is_right = (value / expected - 1.0).abs() < tolerance || *expected < 1e-100;
            assert!(is_right, "model {seed}, value {place}: {value:e} for {expected:e}");
        }
        deep_models += usize::from(expected[expected.len() - 1] < 1e-100);
    }
    assert!(deep_models >= 15, "only {deep_models} counts fell to 1e-100");
}

#[test]
fn the_ode_is_within_one_percent_down_to_1e_minus_100() {
    let engine = Engine::Ode { rtol: 1e-6, atol: 1e-6 };
    assert_relative_accuracy(engine, 0.01, |run, until| run.runge_kutta(until, DT / 4.0));
}

#[test]
fn difference_equations_are_exact_down_to_1e_minus_100() {
    let engine = Engine::Difference { dt: DT };
    assert_relative_accuracy(engine, 1e-9, |run, until| run.difference(until, DT));
}
