//! What samplers see of a model: an evaluator from parameters and streams to values.

pub mod distance;
mod evaluator;
mod gradient;
pub mod loss;
mod measure;
mod model;
mod pace;
pub mod summary;

pub use evaluator::{Abilities, Ask, Batch, Evaluations, Evaluator, FnEvaluator};
pub use measure::Measure;
pub use model::{ModelEvaluator, ReplicateSummary, Target};
use pace::Pace;
