//! From the description that R writes to bytecode: an expression graph, rewrites of it, and a
//! compiler. Engines state their arithmetic as expressions too, so it is optimised with the model.

mod algebra;
mod bounds;
mod compile;
mod derivative;
mod description;
mod empty;
mod expr;
mod graph;
mod network;
mod simulation;
mod switches;
mod thresholds;
mod translate;

pub use bounds::ranges;
pub use compile::Compiler;
pub use derivative::{pull_back, speeds};
pub use description::*;
pub use empty::{may_be_unusable, with_empty_shares};
pub use expr::Expr;
pub use graph::{Graph, Leaf, Shape, Uses};
pub use network::Network;
pub use simulation::*;
pub use switches::Switches;
pub use thresholds::Thresholds;
pub use translate::{Noise, Translator};
