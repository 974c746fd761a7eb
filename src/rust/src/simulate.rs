//! Simulation straight into the columns of a data frame.

use std::sync::Mutex;

use extendr_api::prelude::*;
use tempera_core::Result;
use tempera_core::error::Failure;
use tempera_core::evaluate::Target;
use tempera_core::history::Continuation;
use tempera_core::model::Simulation;
use tempera_core::observe::Readout;
use tempera_core::shared_slice::SharedSlice;
use tempera_core::simulator::{Outcome, Request, Runs, Simulator, check_size};
use tempera_core::workers::Workers;

use crate::convert::{doubles, field, from_r, respond, streams_from_r, to_r};
use crate::repeated::repeated;
use crate::session::workers_from_r;
use crate::vectors::new_doubles;

/// How many failures are described. The rest are only listed.
const DESCRIBED_FAILURES: usize = 1000;

/// Runs that go on from the last observation. With a simulation `as_fitted`, the result's `past` is
/// what that reads of their paths.
fn continue_runs(
    simulation: &Simulation,
    history: &Robj,
    (runs, readout): (Runs<'_>, Readout<'_>),
    workers: &Workers,
) -> Result<Robj> {
    let target: Target = from_r(&field(history, "target"))?;
    let pair = Continuation::compile(&target.simulation, simulation)?;
    let (parameters, kept) = (field(history, "parameters"), field(history, "streams"));
    let fitted = Runs { parameters: doubles(&parameters)?, ..runs };
    let mut paths = match from_r(&field(history, "particles"))? {
        Some(particles) => pair.filter(fitted, (target.observed, particles), workers)?,
        None => pair.repeat(Runs { streams: &streams_from_r(&kept)?, ..fitted }, workers)?,
    };
    let origins: Vec<Option<usize>> = from_r(&field(history, "event_origins"))?;
    if !origins.is_empty() {
        pair.apply_events(&mut paths, runs, &origins, workers)?;
    }
    let past = match from_r::<Option<Simulation>>(&field(history, "as_fitted"))? {
        Some(it) => {
            let runs = Runs { paths: &paths, ..fitted };
            tabulate((&it, &pair.compile_reading(&it)?), runs, readout, workers)?
        }
        None => Robj::from(()),
    };
    let runs = Runs { paths: &paths, ..runs };
    let whole = tabulate((simulation, &pair.future), runs, readout, workers)?;
    Ok(list!(whole = whole, past = past).into())
}

/// Fills a column for each output of each panel. Returns the runs that failed, in order.
fn fill(
    columns: &[(SharedSlice<'_>, usize)],
    simulator: &Simulator,
    runs: Runs<'_>,
    readout: Readout<'_>,
    workers: &Workers,
) -> Result<Vec<(usize, Failure)>> {
    let failures = Mutex::new(Vec::new());
    let sink = |run: usize, outcome: Outcome<'_>| match outcome {
        Outcome::Values(mut values) => {
            for &(column, times) in columns {
                column.store(run, &values[..times]);
                values = &values[times..];
            }
        }
        Outcome::Failed(failure) => {
            columns.iter().for_each(|&(column, times)| column.store(run, &vec![f64::na(); times]));
            failures.lock().expect("a push cannot panic").push((run, failure));
        }
        Outcome::Hopeless => unreachable!("nothing is screened"),
    };
    simulator.run(runs, Request { readout, strict: false, screen: None }, workers, || &sink)?;
    let mut failures = failures.into_inner().expect("a push cannot panic");
    failures.sort_by_key(|failure| failure.0);
    Ok(failures)
}

/// The columns of the runs, and which of them failed.
fn tabulate(
    (simulation, simulator): (&Simulation, &Simulator),
    runs: Runs<'_>,
    readout: Readout<'_>,
    workers: &Workers,
) -> Result<Robj> {
    let (count, panels) = (runs.streams.len(), simulation.panels.iter());
    let lengths = panels.flat_map(|panel| panel.outputs.iter().map(|_| panel.times.len()));
    let mut columns: Vec<Robj> =
        lengths.clone().map(|times| new_doubles(times * count)).collect::<Result<_>>()?;
    let slices = columns.iter_mut().map(|column| column.as_real_slice_mut().expect("it is double"));
    let slices: Vec<_> = slices.map(SharedSlice::new).zip(lengths).collect();
    let failures = fill(&slices, simulator, runs, readout, workers)?;
    let times = &simulation.panels[0].times;
    let described = failures.iter().take(DESCRIBED_FAILURES).map(|failure| to_r(&failure.1));
    Ok(list!(
        columns = List::from_values(columns),
        run = repeated(None, times.len(), count)?,
        time = repeated(Some(times), times.len(), count)?,
        failed = failures.iter().map(|failure| failure.0 as i32 + 1).collect_robj(),
        failures = List::from_values(described)
    )
    .into())
}

#[extendr]
fn rust_simulate(
    simulation: Robj,
    parameters: Robj,
    streams: Robj,
    noise: Robj,
    history: Robj,
    session: Robj,
) -> Robj {
    respond(|| {
        let (workers, streams) = (workers_from_r(&session)?, streams_from_r(&streams)?);
        let runs = Runs { parameters: doubles(&parameters)?, streams: &streams, paths: &[] };
        let readout = if from_r(&noise)? { Readout::Draws } else { Readout::Means };
        let simulation: Simulation = from_r(&simulation)?;
        check_size(simulation.values(), streams.len())?;
        if !history.is_null() {
            return continue_runs(&simulation, &history, (runs, readout), &workers);
        }
        tabulate((&simulation, &Simulator::compile(&simulation)?), runs, readout, &workers)
    })
}

extendr_module! {
    mod simulate;
    fn rust_simulate;
}
