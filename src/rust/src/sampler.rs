//! One step of any sampler. Between steps, R keeps its state as bytes that only this build reads.

use std::hash::{DefaultHasher, Hash, Hasher};

use extendr_api::prelude::*;
use tempera_core::infer::{Context, Ledger, Sampler, abc, eta, mcmc, point, smc, synthetic};
use tempera_core::{Error, Result};

use crate::callback::evaluator_from_r;
use crate::convert::{field, from_r, respond, to_r};
use crate::session::workers_from_r;

type Advance = fn(&Robj, &Robj, &mut Context<'_>) -> Result<Robj>;

const SAMPLERS: &[(&str, Advance)] = &[
    ("bootstrap", advance::<eta::Bootstrap>),
    ("filter_size", advance::<point::FilterSize>),
    ("information", advance::<eta::Information>),
    ("mcmc", advance::<mcmc::Mcmc>),
    ("point", advance::<point::PointSearch>),
    ("population", advance::<abc::Population>),
    ("recycle", advance::<abc::Recycle>),
    ("smc", advance::<smc::Smc>),
    ("synthetic", advance::<synthetic::Synthetic>),
];

/// It differs for other bytes, another sampler, or a build from other sources.
fn stamp<S>(state: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    (env!("TEMPERA_SOURCES"), std::any::type_name::<S>(), state).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}

fn write_cache<S: Sampler>(state: &S::State) -> Robj {
    let mut bytes = Vec::new();
    ciborium::into_writer(state, &mut bytes).expect("states are plain data");
    bytes.extend(stamp::<S>(&bytes));
    Raw::from_bytes(&bytes).into()
}

fn read_cache<S: Sampler>(cache: &Robj) -> Option<S::State> {
    let (state, stamped) = cache.as_raw_slice()?.split_last_chunk()?;
    (*stamped == stamp::<S>(state)).then(|| ciborium::from_reader(state).ok())?
}

fn advance<S: Sampler>(settings: &Robj, work: &Robj, context: &mut Context<'_>) -> Result<Robj> {
    let mut sampler: S = from_r(settings)?;
    let cached = read_cache::<S>(&field(work, "cache")).map(|state| *sampler.state() = state);
    if cached.is_none() || !sampler.can_go_on() {
        *sampler.state() = Default::default();
        sampler.restore(from_r(&field(work, "held"))?, context)?;
    }
    let (step, found) = (to_r(&sampler.step(context)?), to_r(&sampler.found()));
    let (cache, ledger) = (write_cache::<S>(sampler.state()), to_r(&context.ledger));
    Ok(list!(step = step, found = found, cache = cache, ledger = ledger).into())
}

// `work` has the run's `cache`, `ledger` and `max_runs`, and the results that are `held`.
#[extendr]
fn rust_step(sampler: Robj, settings: Robj, work: Robj, evaluator: Robj, session: Robj) -> Robj {
    respond(|| {
        let known = SAMPLERS.iter().find(|(name, _)| sampler.as_str() == Some(name));
        let (_, advance) = known.ok_or(Error::Damaged("it names no known sampler.".into()))?;
        let workers = workers_from_r(&session)?;
        let mut evaluator = evaluator_from_r(&evaluator, &session, &workers)?;
        let mut context = Context::new(evaluator.as_mut(), &workers);
        context.ledger = from_r(&field(&work, "ledger"))?;
        context.max_runs = from_r::<f64>(&field(&work, "max_runs"))? as u64;
        advance(&settings, &work, &mut context)
    })
}

// For the runs that R drives itself.
#[extendr]
fn rust_afford(ledger: Robj, runs: f64, max_runs: f64) -> Robj {
    respond(|| Ok(from_r::<Ledger>(&ledger)?.afford(runs as u64, max_runs as u64)?.into()))
}

extendr_module! {
    mod sampler;
    fn rust_step;
    fn rust_afford;
}
