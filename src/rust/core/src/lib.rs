//! Engines and samplers for compartmental models, with no knowledge of R.

// Kernels index several rows by one counter, which also lets the compiler drop their bounds checks.
#![allow(clippy::needless_range_loop)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "std is the tests' oracle"))]

pub mod engine;
pub mod error;
pub mod evaluate;
pub mod family;
pub mod filter;
pub mod history;
pub mod infer;
pub mod lanes;
pub mod limits;
pub mod model;
pub mod observe;
pub mod prior;
pub mod shared_slice;
pub mod simulator;
pub mod stream;
pub mod weights;
pub mod workers;

pub use error::{Error, Result};
