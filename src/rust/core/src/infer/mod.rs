//! Samplers. Each is plain data that its caller advances a step at a time, so that progress,
//! checkpoints and budgets are written once, outside them.

pub mod abc;
mod climb;
pub mod covariance;
pub mod describe;
pub mod eta;
mod landscape;
pub mod mcmc;
mod metropolis;
pub mod mixture;
pub mod point;
mod replicated;
mod sampler;
pub mod smc;
pub mod synthetic;

pub use sampler::{Context, Held, Ledger, Sample, Sampler, Step};
