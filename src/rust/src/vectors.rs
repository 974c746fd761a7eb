//! Large R vectors. extendr's constructors let R jump across Rust's frames when memory runs out.

use std::mem::MaybeUninit;

use extendr_api::prelude::*;
use extendr_ffi::{REAL, Rf_allocVector, SEXPTYPE};
use tempera_core::{Error, Result};

use crate::jumps::without_jumps;

/// A double vector of zeros.
pub fn new_doubles(length: usize) -> Result<Robj> {
    // SAFETY: the closure owns nothing, and the slice is that of a new vector that is not empty.
    unsafe {
        let allocate = || Rf_allocVector(SEXPTYPE::REALSXP, length as _);
        let vector = without_jumps(allocate).map_err(|_| Error::out_of_memory(length))?;
        if length > 0 {
            let values = std::slice::from_raw_parts_mut(REAL(vector.get()).cast(), length);
            prefer_huge_pages(values);
            values.fill(MaybeUninit::new(0.0));
        }
        Ok(vector)
    }
}

/// Faulting a large result in by small pages can take a sixth of the time of computing it.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(values: &[MaybeUninit<f64>]) {
    const HUGE_PAGE: usize = 1 << 21;
    let bytes = values.as_ptr_range();
    let (start, end) = (bytes.start.addr().next_multiple_of(HUGE_PAGE), bytes.end.addr());
    if start + HUGE_PAGE <= end {
        let first = bytes.start.with_addr(start).cast_mut().cast();
        // SAFETY: the range lies within the vector, and advice changes no contents.
        unsafe { libc::madvise(first, (end - start) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &[MaybeUninit<f64>]) {}
