//! Gillespie's method on linear networks, where each unit moves alone and counts are binomial.

use statrs::distribution::{Binomial, DiscreteCDF};
use tempera_core::error::Cause;
use tempera_core::lanes::instruction_sets;
use tempera_core::model::{Engine, NodeId};
use tempera_core::workers::Workers;

use crate::builder::{Builder, runs, streams, try_runs};
use crate::draws::assert_follows;

const UNITS: u64 = 12;
/// Enough patches for the sparse method, and few enough for lanes.
const SIZES: [usize; 2] = [2, 400];

/// Patches that each lose units at a per-capita rate of `hazard` times 1, 2 or 3.
fn deaths(patches: usize, hazard: impl Fn(&mut Builder) -> NodeId) -> Builder {
    let mut model = Builder::default();
    let hazard = hazard(&mut model);
    for patch in 0..patches {
        let (state, count) = model.state(UNITS as f64);
        let factor = model.number((patch % 3 + 1) as f64);
        let own = model.call("*", &[factor, hazard]);
        let rate = model.call("*", &[own, count]);
        model.flow(Some(state), None, rate);
    }
    model
}

fn assert_survival(hazard: impl Fn(&mut Builder) -> NodeId, end: f64, cumulative_hazard: f64) {
    for patches in SIZES {
        let simulation = deaths(patches, &hazard).simulation(Engine::Gillespie, &[end / 3.0, end]);
        let results = runs(&simulation, &[], 60_000 / patches);
        for kind in 0..2 {
            let last = |run: &Vec<f64>| {
                (kind..patches).step_by(3).map(|at| run[2 * at + 1]).collect::<Vec<_>>()
            };
            let exact =
                Binomial::new((-cumulative_hazard * (kind + 1) as f64).exp(), UNITS).unwrap();
            let label = format!("{patches} patches");
            assert_follows(
                results.iter().flat_map(last).collect(),
                |k| exact.cdf(k as u64),
                &label,
            );
        }
    }
}

#[test]
fn pure_death_is_binomial() {
    assert_survival(|model| model.number(0.2), 3.0, 0.6);
}

#[test]
fn a_seasonal_hazard_is_exact() {
    let hazard = |model: &mut Builder| {
        let (time, tenth) = (model.call("time", &[]), model.number(0.1));
        let wave = model.call("sin", &[time]);
        let square = model.call("*", &[wave, wave]);
        model.call("*", &[tenth, square])
    };
    assert_survival(hazard, 10.0, 0.1 * (5.0 - 20.0_f64.sin() / 4.0));
}

#[test]
fn a_narrow_smooth_pulse_is_not_missed() {
    let hazard = |model: &mut Builder| {
        let [time, centre, sharpness, height] =
            [model.call("time", &[]), model.number(70.0), model.number(-1e4), model.number(30.0)];
        let gap = model.call("-", &[time, centre]);
        let square = model.call("*", &[gap, gap]);
        let exponent = model.call("*", &[sharpness, square]);
        let bell = model.call("exp", &[exponent]);
        model.call("*", &[height, bell])
    };
    assert_survival(hazard, 200.0, 0.3 * std::f64::consts::PI.sqrt());
}

#[test]
fn a_weekly_switch_is_exact() {
    let hazard = |model: &mut Builder| {
        let [time, week, short] = [model.call("time", &[]), model.number(7.0), model.number(0.1)];
        let day = model.call("%%", &[time, week]);
        model.call("<", &[day, short])
    };
    assert_survival(hazard, 30.0, 0.5);
}

#[test]
fn a_rate_that_turns_negative_fails_its_run() {
    for patches in SIZES {
        let falling = |model: &mut Builder| {
            let (time, start) = (model.call("time", &[]), model.number(0.01));
            model.call("-", &[start, time])
        };
        let simulation = deaths(patches, falling).simulation(Engine::Gillespie, &[5.0]);
        let results = try_runs(&simulation, &[], &streams(3), &Workers::new(1));
        assert!(results.into_iter().all(|run| run.unwrap_err().cause == Cause::Rate));
    }
}

#[test]
fn a_sparse_run_is_the_same_alone_and_in_turn_with_others() {
    let model = deaths(SIZES[1], |model| {
        let time = model.call("time", &[]);
        model.call("sqrt", &[time])
    });
    let (simulation, streams) = (model.simulation(Engine::Gillespie, &[0.5, 1.0]), streams(7));
    let alone = |run| try_runs(&simulation, &[], &streams[run..=run], &Workers::new(1)).remove(0);
    let expected: Vec<_> = (0..streams.len()).map(alone).collect();
    assert!(expected.iter().all(Result::is_ok) && expected[0] != expected[1]);
    for (_, level) in instruction_sets() {
        let workers = Workers::new(1).with_level(level);
        assert_eq!(try_runs(&simulation, &[], &streams, &workers), expected);
    }
}
