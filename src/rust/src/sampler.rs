//! One step of any sampler. R keeps the state between steps.

use extendr_api::prelude::*;
use tempera_core::infer::abc::{Population, Recycle};
use tempera_core::infer::mcmc::Mcmc;
use tempera_core::infer::point::PointSearch;
use tempera_core::infer::smc::Smc;
use tempera_core::infer::synthetic::Synthetic;
use tempera_core::infer::{Context, Sampler};
use tempera_core::{Error, Result};

use crate::callback::evaluator_from_r;
use crate::convert::{from_r, respond, to_r};
use crate::session::workers_from_r;

fn advance<S: Sampler>(state: &Robj, context: &mut Context<'_>) -> Result<Robj> {
    let mut sampler: S = from_r(state)?;
    let step = sampler.step(context)?;
    Ok(list!(state = to_r(&sampler), step = to_r(&step), ledger = to_r(&context.ledger)).into())
}

/// Runs `work` with the evaluator, budget and threads that R describes.
pub fn with_context(
    evaluator: &Robj,
    ledger: &Robj,
    max_runs: &Robj,
    session: &Robj,
    work: impl FnOnce(&mut Context<'_>) -> Result<Robj>,
) -> Result<Robj> {
    let workers = workers_from_r(session)?;
    let mut evaluator = evaluator_from_r(evaluator, session, &workers)?;
    let mut context = Context::new(evaluator.as_mut(), &workers);
    context.ledger = from_r(ledger)?;
    context.max_runs = from_r::<f64>(max_runs)? as u64;
    work(&mut context)
}

#[extendr]
fn rust_step(
    sampler: Robj,
    state: Robj,
    evaluator: Robj,
    ledger: Robj,
    max_runs: Robj,
    session: Robj,
) -> Robj {
    respond(|| {
        with_context(&evaluator, &ledger, &max_runs, &session, |context| {
            let advance: fn(&Robj, &mut Context<'_>) -> Result<Robj> = match sampler.as_str() {
                Some("smc") => advance::<Smc>,
                Some("recycle") => advance::<Recycle>,
                Some("population") => advance::<Population>,
                Some("mcmc") => advance::<Mcmc<Smc>>,
                Some("abc_mcmc") => advance::<Mcmc<Recycle>>,
                Some("synthetic") => advance::<Synthetic<Smc>>,
                Some("point") => advance::<PointSearch>,
                _ => return Err(Error::Damaged("it names no known sampler.".into())),
            };
            advance(&state, context)
        })
    })
}

extendr_module! {
    mod sampler;
    fn rust_step;
}
