//! Weighted quantiles and summaries, so that R and the samplers share one definition.

use extendr_api::prelude::*;
use tempera_core::error::ensure_intact;
use tempera_core::infer::describe::describe_variables;
use tempera_core::weights::weighted_quantiles;

use crate::convert::{doubles, respond};
use crate::session::workers_from_r;

#[extendr]
fn rust_weighted_quantile(x: Robj, weights: Robj, probs: Robj) -> Robj {
    respond(|| {
        let (x, weights) = (doubles(&x)?, doubles(&weights)?);
        ensure_intact(x.len() == weights.len(), "its draws and weights differ in number")?;
        Ok(weighted_quantiles(x, weights, doubles(&probs)?).into())
    })
}

#[extendr]
fn rust_describe(values: Robj, weights: Robj, probs: Robj, session: Robj) -> Robj {
    respond(|| {
        let (values, weights) = (doubles(&values)?, doubles(&weights)?);
        let matched = !weights.is_empty() && values.len().is_multiple_of(weights.len());
        ensure_intact(matched, "its draws and weights differ in number")?;
        let workers = workers_from_r(&session)?;
        Ok(describe_variables(values, weights, doubles(&probs)?, &workers)?.into())
    })
}

extendr_module! {
    mod quantile;
    fn rust_weighted_quantile;
    fn rust_describe;
}
