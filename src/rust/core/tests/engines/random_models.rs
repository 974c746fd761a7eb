//! Seeded random models: lanes give what the oracle gives, however the runs are scheduled.

use approx::assert_relative_eq;
use rand::RngExt;
use tempera_core::lanes::instruction_sets;
use tempera_core::model::Engine;
use tempera_core::stream::{Generator, Stream};
use tempera_core::workers::Workers;

use crate::builder::{Builder, runs, streams, try_runs};
use crate::oracle::Oracle;

const TIMES: [f64; 5] = [0.0, 1.0, 2.5, 3.0, 8.0];
const DT: f64 = 0.5;
const ODE: Engine = Engine::Ode { rtol: 1e-9, atol: 1e-9 };

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub forcing: bool,
    /// Flows whose rate ignores their source.
    pub blind_flows: bool,
    /// Populations large enough for the rejection samplers.
    pub large: bool,
}

pub fn random_model(generator: &mut Generator, features: Features) -> Builder {
    let mut model = Builder::default();
    let most = if features.large { 3000 } else { 12 };
    let states: Vec<_> = (0..generator.random_range(2..6))
        .map(|_| model.state(generator.random_range(1..most) as f64))
        .collect();
    // A compartment that no flow touches keeps the population above zero.
    let bystander = model.state(1.0).1;
    let everyone: Vec<_> = states.iter().map(|state| state.1).chain([bystander]).collect();
    let population = model.call("sum", &everyone);
    for _ in 0..generator.random_range(1..8) {
        let from = generator.random_range(0..states.len());
        let to = (from + generator.random_range(1..states.len())) % states.len();
        let (mut rate, kind) = (model.parameter(), generator.random_range(0..8));
        if features.forcing && generator.random() {
            let time = model.call("time", &[]);
            let wave = model.call("sin", &[time]);
            let season = model.call("exp", &[wave]);
            rate = model.call("*", &[rate, season]);
        }
        let per_capita = model.call("*", &[rate, states[from].1]);
        match kind {
            0 => model.flow(None, Some(to), rate),
            1 => model.flow(Some(from), None, per_capita),
            2 if features.blind_flows => model.flow(Some(from), Some(to), rate),
            3 | 4 => {
                let contacts = model.call("*", &[per_capita, states[to].1]);
                let infection = model.call("/", &[contacts, population]);
                model.flow(Some(from), Some(to), infection);
            }
            _ => model.flow(Some(from), Some(to), per_capita),
        }
    }
    model
}

/// Calls `check` with models, and with parameters for `count` runs of each.
fn for_models(models: u64, count: usize, features: Features, check: impl Fn(&Builder, &[f64])) {
    for seed in 0..models {
        let mut generator = Stream(seed as f64).generator();
        let model = random_model(&mut generator, features);
        let parameters = (0..count * model.parameters).map(|_| generator.random_range(0.05..2.0));
        check(&model, &parameters.collect::<Vec<f64>>());
    }
}

fn assert_matches_oracle(
    (engine, count, tolerance): (Engine, usize, f64),
    features: Features,
    advance_to: impl Fn(&mut Oracle<'_>, f64),
) {
    for_models(40, count, features, |model, parameters| {
        let lanes = runs(&model.simulation(engine, &TIMES), parameters, count);
        for ((values, own), stream) in
            lanes.iter().zip(parameters.chunks(model.parameters)).zip(streams(count))
        {
            let expected = Oracle::new(&model.model, own, stream).run(&TIMES, &advance_to);
            assert_relative_eq!(&values[..], &expected[..], epsilon = tolerance);
        }
    });
}

#[test]
fn gillespie_takes_the_oracles_path() {
    let features = Features { blind_flows: true, ..Features::default() };
    assert_matches_oracle((Engine::Gillespie, 70, 0.0), features, |run, until| {
        if until > 0.0 {
            run.gillespie(until);
        }
    });
}

#[test]
fn the_chain_binomial_takes_the_oracles_path() {
    let features = Features { forcing: true, ..Features::default() };
    assert_matches_oracle((Engine::ChainBinomial { dt: DT }, 70, 0.0), features, |run, until| {
        run.chain_binomial(until, DT);
    });
}

#[test]
fn difference_equations_match_the_oracle() {
    let features = Features { forcing: true, blind_flows: true, large: false };
    assert_matches_oracle((Engine::Difference { dt: DT }, 70, 1e-10), features, |run, until| {
        run.difference(until, DT);
    });
}

#[test]
fn the_ode_matches_runge_kutta_with_small_steps() {
    let features = Features { forcing: true, ..Features::default() };
    assert_matches_oracle((ODE, 3, 2e-7), features, |run, until| {
        run.runge_kutta(until, 1.0 / 512.0)
    });
}

#[test]
fn a_run_is_the_same_in_any_lane_thread_and_instruction_set() {
    const COUNT: usize = 90;
    let stepped = [Engine::Difference { dt: DT }, Engine::ChainBinomial { dt: DT }];
    for engine in [ODE, Engine::Gillespie].into_iter().chain(stepped) {
        let features =
            Features { forcing: true, blind_flows: true, large: engine != Engine::Gillespie };
        for_models(12, COUNT, features, |model, parameters| {
            let (simulation, streams) = (model.simulation(engine, &TIMES), streams(COUNT));
            let expected = try_runs(&simulation, parameters, &streams, &Workers::new(1));
            assert!(expected.iter().all(Result::is_ok), "{engine:?}: {expected:?}");
            for (_, level) in instruction_sets() {
                let workers = Workers::new(2).with_level(level);
                assert_eq!(try_runs(&simulation, parameters, &streams, &workers), expected);
            }
            for run in [0, 37, COUNT - 1] {
                let own = &parameters[run * model.parameters..][..model.parameters];
                let alone = try_runs(&simulation, own, &streams[run..=run], &Workers::new(1));
                assert_eq!(alone[0], expected[run]);
            }
        });
    }
}
