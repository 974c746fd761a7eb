//! Keeps the latest simulation, since reading and compiling one take longer than a small run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use extendr_api::prelude::*;
use tempera_core::Result;
use tempera_core::model::Simulation;
use tempera_core::simulator::Simulator;

use crate::convert::{doubles, field, from_r};

static LATEST: Mutex<Option<Compiled>> = Mutex::new(None);

pub struct Compiled {
    ticket: Option<f64>,
    pub simulation: Simulation,
    pub simulator: Simulator,
}

impl Compiled {
    /// Descriptions that have the same `ticket` may differ only in their `parameters`.
    pub fn from_r(description: &Robj) -> Result<Self> {
        let ticket = field(description, "ticket").as_real();
        let latest = ticket.and_then(|_| LATEST.lock().ok()?.take());
        let simulation = match latest.filter(|latest| latest.ticket == ticket) {
            None => from_r(description)?,
            Some(latest) => {
                let parameters = doubles(&field(description, "parameters"))?.to_vec();
                let bits = |values: &[f64]| values.iter().map(|x| x.to_bits()).collect::<Vec<_>>();
                if bits(&parameters) == bits(&latest.simulation.parameters) {
                    return Ok(latest);
                }
                Simulation { parameters, ..latest.simulation }
            }
        };
        Ok(Self { ticket, simulator: Simulator::compile(&simulation)?, simulation })
    }

    pub fn keep(self) {
        if let (Some(_), Ok(mut latest)) = (self.ticket, LATEST.lock()) {
            *latest = Some(self);
        }
    }
}

// A number that no other call gets.
#[extendr]
fn rust_new_ticket() -> f64 {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    ISSUED.fetch_add(1, Ordering::Relaxed) as f64
}

extendr_module! {
    mod kept;
    fn rust_new_ticket;
}
