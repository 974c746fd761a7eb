//! From a run's trace to its observations: windows, observation models, and the particle filter.

mod data;
mod family;
mod filter;
mod observer;
mod reader;
mod sliding_sum;

pub use data::Data;
pub use family::Family;
pub use filter::Filter;
pub use observer::Observer;
pub use reader::{Reader, Reading, Readout};
