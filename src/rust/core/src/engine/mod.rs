//! Engines: they carry a block of runs through time, and know nothing of inference.
//!
//! Each lane has its own clock. A `Method` takes one step in every lane at once; the `Block` around
//! it handles a lane alone when it reaches an output time, a switch or an event.

mod adjoint;
mod block;
mod crossing;
mod dormand_prince;
mod dynamics;
mod gillespie;
mod implicit;
mod jump_limits;
mod method;
mod ode;
mod pass;
mod reverse_step;
mod rewind;
mod rounding;
mod sparse;
mod stepped;
mod stiff;
mod sum_tree;
mod supply;
mod switchboard;
mod tape;
mod timeline;
mod trace;
mod troughs;

pub use adjoint::Adjoint;
pub use block::{Block, Path};
pub use dynamics::{Dynamics, Tracked};
pub use rewind::Rewinder;
pub use tape::Tape;
pub use trace::{Stops, Trace};
