//! The threads, instruction set and time limit of one call from R.

use extendr_api::prelude::*;
use serde::Deserialize;
use tempera_core::lanes::instruction_sets;
use tempera_core::workers::Workers;
use tempera_core::{Error, Result};

use crate::convert::from_r;
use crate::jumps::interrupt_pending;

#[derive(Deserialize)]
struct Session {
    threads: usize,
    max_seconds: Option<f64>,
    instruction_set: Option<String>,
}

pub fn workers_from_r(session: &Robj) -> Result<Workers> {
    let session: Session = from_r(session)?;
    let sets = instruction_sets();
    let wanted = session.instruction_set.as_deref().unwrap_or(sets[0].0);
    let Some(&(_, level)) = sets.iter().find(|set| set.0 == wanted) else {
        let names = sets.iter().map(|set| set.0).collect::<Vec<_>>().join(", ");
        return Err(Error::Input(format!(
            "The option `tempera.instruction_set` is \"{wanted}\", but this machine can run: {names}."
        )));
    };
    Ok(Workers::new(session.threads)
        .with_level(level)
        .interrupted_by(interrupt_pending)
        .with_time_limit(session.max_seconds.unwrap_or(f64::INFINITY)))
}

#[extendr]
fn rust_instruction_sets() -> Vec<&'static str> {
    instruction_sets().into_iter().map(|set| set.0).collect()
}

extendr_module! {
    mod session;
    fn rust_instruction_sets;
}
