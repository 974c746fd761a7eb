//! Evaluators that R describes: a compiled model, or an R function that takes a batch.

use extendr_api::prelude::*;
use rand::RngExt;
use tempera_core::error::ensure_intact;
use tempera_core::evaluate::{Abilities, Batch, Evaluations, Evaluator, Measure};
use tempera_core::stream::{Purpose, Stream};
use tempera_core::workers::Workers;
use tempera_core::{Error, Result};

use crate::convert::{doubles, field, from_r, to_r};
use crate::evaluate::model_evaluator;

/// Reads what `new_evaluator()` made.
pub fn evaluator_from_r<'a>(
    evaluator: &'a Robj,
    session: &'a Robj,
    workers: &'a Workers,
) -> Result<Box<dyn Evaluator + 'a>> {
    let part = |name| Some(field(evaluator, name)).filter(|part| !part.is_null());
    let model = || model_evaluator(&field(evaluator, "target"), session, workers);
    let Some(function) = field(evaluator, "callback").as_function() else {
        return Ok(Box::new(model()?));
    };
    let abilities = match (part("abilities"), part("target")) {
        (Some(declared), _) => from_r(&declared)?,
        // Each worker runs the same compiled model.
        (None, Some(_)) => model()?.abilities(),
        (None, None) => from_r::<Measure>(&field(evaluator, "measure"))?
            .abilities(field(evaluator, "observed").len(), 1),
    };
    Ok(Box::new(Callback { function, abilities, session, workers }))
}

/// The function keeps its own conditions for `from_rust()`, and gives `NULL` after one that ends
/// the call, since R must never jump across Rust's frames.
struct Callback<'a> {
    function: Function,
    abilities: Abilities,
    session: &'a Robj,
    workers: &'a Workers,
}

impl Evaluator for Callback<'_> {
    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        self.workers.check()?;
        let streams: Vec<f64> = batch.streams.iter().map(|stream| stream.0).collect();
        let arguments = pairlist!(batch.parameters, streams, to_r(batch.ask), self.session.clone());
        let reply = self.function.call(arguments).ok().filter(|reply| !reply.is_null());
        let reply = reply.ok_or(Error::Callback)?;
        let values = doubles(&field(&reply, "values"))?.to_vec();
        let count =
            batch.runs() * batch.ask.width(self.abilities, batch.parameters.len() / batch.runs());
        ensure_intact(values.len() == count, "a batch lacks values")?;
        Ok(Evaluations { values, failures: from_r(&field(&reply, "failures"))? })
    }
}

// A `.Random.seed` for one run. `set.seed()` is slower, and its 32 bits would repeat within a fit.
#[extendr]
fn rust_random_seed(stream: f64, scoring: bool, kinds: i32) -> Vec<i32> {
    const TWISTER_WORDS: usize = 624;
    let mut state = vec![0; 2 + TWISTER_WORDS];
    state[..2].copy_from_slice(&[kinds, TWISTER_WORDS as i32]);
    let purpose = if scoring { Purpose::Noise } else { Purpose::Dynamics };
    Stream(stream).generator_for(purpose).fill(&mut state[2..]);
    state
}

extendr_module! {
    mod callback;
    fn rust_random_seed;
}
