//! The calibrations of eta. Each gives its `result`, or the `work` to go on from.

use extendr_api::prelude::*;
use tempera_core::Error;
use tempera_core::infer::eta::{Bootstrap, Information};

use crate::convert::{from_r, respond, to_r};
use crate::sampler::with_context;

#[extendr]
fn rust_calibrate(
    method: Robj,
    request: Robj,
    evaluator: Robj,
    ledger: Robj,
    max_runs: Robj,
    session: Robj,
) -> Robj {
    respond(|| {
        with_context(&evaluator, &ledger, &max_runs, &session, |context| {
            let progress = match method.as_str() {
                Some("information") => {
                    list!(result = to_r(&from_r::<Information>(&request)?.run(context)?)).into()
                }
                Some("bootstrap") => to_r(&from_r::<Bootstrap>(&request)?.run(context)?),
                _ => return Err(Error::Damaged("it names no known method.".into())),
            };
            Ok(list!(progress = progress, ledger = to_r(&context.ledger)).into())
        })
    })
}

extendr_module! {
    mod calibrate;
    fn rust_calibrate;
}
