//! The parts of ABC that R drives itself: reference tables and summaries.

use extendr_api::prelude::*;
use tempera_core::error::ensure_intact;
use tempera_core::evaluate::summary::Summary;
use tempera_core::infer::abc::Draws;
use tempera_core::prior::Space;

use crate::convert::{doubles, from_r, respond};
use crate::session::workers_from_r;

#[extendr]
fn rust_prior_runs(space: Robj, seed: Robj, first: Robj, count: Robj, session: Robj) -> Robj {
    respond(|| {
        let space: Space = from_r(&space)?;
        let first: usize = from_r(&first)?;
        let places = first..first + from_r::<usize>(&count)?;
        let runs = Draws::from_priors(&space, from_r(&seed)?, places, &workers_from_r(&session)?)?;
        let streams = runs.streams.iter().map(|stream| stream.0).collect_robj();
        Ok(list!(parameters = runs.parameters, streams = streams).into())
    })
}

#[extendr]
fn rust_summaries(summaries: Robj, simulated: Robj, observations: Robj) -> Robj {
    respond(|| {
        let summaries: Vec<Summary> = from_r(&summaries)?;
        let observations: usize = from_r(&observations)?;
        let inside = summaries.iter().all(|summary| summary.start + summary.length <= observations);
        ensure_intact(inside, "a summary reads past the end of the data")?;
        let runs = doubles(&simulated)?.chunks_exact(observations);
        let values = runs.flat_map(|run| summaries.iter().map(|summary| summary.of(run)));
        Ok(values.collect::<Vec<f64>>().into())
    })
}

extendr_module! {
    mod abc;
    fn rust_prior_runs;
    fn rust_summaries;
}
