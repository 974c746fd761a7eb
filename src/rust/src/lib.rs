//! The boundary with R: conversion, interrupts and callbacks. The numerics are in `tempera-core`.

use extendr_api::prelude::*;

mod abc;
mod callback;
mod convert;
mod dates;
mod evaluate;
mod files;
mod jumps;
mod memory;
mod prior;
mod quantile;
mod repeated;
mod rules;
mod sampler;
mod session;
mod simulate;
mod vectors;

extendr_module! {
    mod tempera;
    use abc;
    use dates;
    use files;
    use memory;
    use prior;
    use callback;
    use rules;
    use sampler;
    use quantile;
    use evaluate;
    use session;
    use simulate;
}
