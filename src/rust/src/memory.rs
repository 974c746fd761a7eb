//! A failed allocation aborts the process, so large jobs ask first.

use extendr_api::prelude::*;
use tempera_core::limits::MAX_VALUES;

// Whether this process could reserve `bytes`. No page is touched, so it is quick at any size.
#[extendr]
fn rust_can_allocate(bytes: f64) -> bool {
    let mut block = Vec::<u8>::new();
    let reserved = block.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(&block);
    reserved
}

// The most values that one result may hold.
#[extendr]
fn rust_max_values() -> f64 {
    MAX_VALUES as f64
}

extendr_module! {
    mod memory;
    fn rust_can_allocate;
    fn rust_max_values;
}
