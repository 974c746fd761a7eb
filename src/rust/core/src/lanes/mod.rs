//! A register machine that runs each instruction over many lanes, one simulation a lane.
//!
//! Kernels are generic over the instruction set, which is chosen at run time. They use only
//! operations that round alike everywhere, and no fused multiply-add, so every set gives the same
//! bits. A lane's results never depend on its neighbours.

mod counts;
mod instruction_set;
mod laws;
mod machine;
pub mod math;
mod op;
mod program;
pub mod random;
mod registers;
mod set;
mod trigonometry;

pub(crate) use instruction_set::dispatch;
pub use instruction_set::instruction_sets;
pub use machine::Machine;
pub use op::Op;
pub use program::{Instruction, Layout, Program};
pub(crate) use registers::in_parts;
pub use registers::{CHUNK, Chunk, MAX_CHUNKS, Row, View, has_wide_registers};
pub use set::LaneSet;

/// Eight lanes of numbers.
pub type Floats<S> = fearless_simd::f64x8<S>;
/// Eight lanes of truth values.
pub type Mask<S> = fearless_simd::mask64x8<S>;
type Bits<S> = fearless_simd::u64x8<S>;
