//! From a run's trace to its observations: windows, noise and log densities.

mod adjoint;
mod data;
mod observer;
mod reader;
mod scores;
mod sliding_sum;

pub use adjoint::{ObserverAdjoint, SlopeReader};
pub use data::Data;
pub use observer::Observer;
pub(crate) use reader::arguments_of;
pub use reader::{Reader, Reading, Readout};
