//! Rules of the core that R code follows too.

use extendr_api::prelude::*;
use tempera_core::error::{FailureCount, ensure_intact};
use tempera_core::evaluate::ReplicateSummary;
use tempera_core::infer::smc::Annealing;
use tempera_core::limits::TIME_BLUR;

use crate::convert::{doubles, from_r, respond, to_r};

// `runs` has a row for each of `count` replicates, and a column for each observation.
#[extendr]
fn rust_summarise_replicates(summary: Robj, runs: Robj, count: Robj) -> Robj {
    respond(|| {
        let (summary, mut runs): (ReplicateSummary, _) =
            (from_r(&summary)?, doubles(&runs)?.to_vec());
        let columns = runs.chunks_mut(from_r(&count)?);
        Ok(columns.map(|column| summary.of(column)).collect::<Vec<_>>().into())
    })
}

#[extendr]
fn rust_merge_failures(counts: Robj) -> Robj {
    respond(|| {
        let mut merged = Vec::new();
        from_r::<Vec<FailureCount>>(&counts)?.into_iter().for_each(|it| it.add_to(&mut merged));
        Ok(List::from_values(merged.iter().map(to_r)).into())
    })
}

#[extendr]
fn rust_reweight(annealing: Robj, from: f64, to: f64, values: Robj, weights: Robj) -> Robj {
    respond(|| {
        let (values, mut weights) = (doubles(&values)?, doubles(&weights)?.to_vec());
        ensure_intact(values.len() == weights.len(), "its values and weights differ in number")?;
        let gain = from_r::<Annealing>(&annealing)?.reweight(Some(from), to, values, &mut weights);
        Ok(list!(weights = weights, log_gain = gain).into())
    })
}

#[extendr]
fn rust_time_blur() -> f64 {
    TIME_BLUR
}

extendr_module! {
    mod rules;
    fn rust_summarise_replicates;
    fn rust_merge_failures;
    fn rust_reweight;
    fn rust_time_blur;
}
