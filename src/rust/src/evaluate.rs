//! Batches of runs, for R code that drives them itself.

use extendr_api::prelude::*;
use tempera_core::Result;
use tempera_core::error::ensure_intact;
use tempera_core::evaluate::{Ask, Batch, Evaluations, Evaluator, Measure, ModelEvaluator};
use tempera_core::stream::Stream;
use tempera_core::workers::Workers;

use crate::convert::{doubles, field, from_r, respond, streams_from_r, to_r};
use crate::session::workers_from_r;
use crate::vectors::new_doubles;

pub fn model_evaluator<'a>(
    target: &Robj,
    session: &Robj,
    workers: &'a Workers,
) -> Result<ModelEvaluator<'a>> {
    let stop_early = field(session, "early_rejection").as_bool() != Some(false);
    ModelEvaluator::new(from_r(target)?, stop_early, workers)
}

fn evaluations_to_r(evaluations: &Evaluations) -> Result<Robj> {
    let mut values = new_doubles(evaluations.values.len())?;
    values.as_real_slice_mut().expect("it is double").copy_from_slice(&evaluations.values);
    let failures = List::from_values(evaluations.failures.iter().map(to_r));
    Ok(list!(values = values, failures = failures).into())
}

#[extendr]
fn rust_streams(seed: Robj, count: Robj) -> Robj {
    respond(|| {
        let mut streams = new_doubles(from_r(&count)?)?;
        let places = streams.as_real_slice_mut().expect("it is double").iter_mut();
        places.zip(from_r::<Stream>(&seed)?.slots(0, 0)).for_each(|(place, next)| *place = next.0);
        Ok(streams)
    })
}

#[extendr]
fn rust_evaluate(target: Robj, parameters: Robj, streams: Robj, ask: Robj, session: Robj) -> Robj {
    respond(|| {
        let (workers, streams) = (workers_from_r(&session)?, streams_from_r(&streams)?);
        let ask: Ask = from_r(&ask)?;
        let batch = Batch::new(doubles(&parameters)?, &streams).asking(&ask);
        evaluations_to_r(&model_evaluator(&target, &session, &workers)?.evaluate(batch)?)
    })
}

#[extendr]
fn rust_score(measure: Robj, observed: Robj, simulated: Robj, tolerance: Robj) -> Robj {
    respond(|| {
        let (measure, tolerance): (Measure, f64) = (from_r(&measure)?, from_r(&tolerance)?);
        let (observed, simulated) = (doubles(&observed)?, doubles(&simulated)?);
        let fits = !observed.is_empty() && simulated.len().is_multiple_of(observed.len());
        ensure_intact(fits, "its simulations and its data differ in length")?;
        let mut evaluations = Evaluations::default();
        for run in simulated.chunks(observed.len()) {
            evaluations.push(&measure, run, observed, tolerance, None);
        }
        evaluations_to_r(&evaluations)
    })
}

extendr_module! {
    mod evaluate;
    fn rust_streams;
    fn rust_evaluate;
    fn rust_score;
}
