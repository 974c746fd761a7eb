//! Large R vectors. extendr's own constructors let R jump across Rust's frames when memory runs out.

use std::mem::MaybeUninit;

use extendr_api::prelude::*;
use extendr_ffi::{INTEGER, REAL, Rf_allocVector, SEXP, SEXPTYPE};
use tempera_core::{Error, Result};

use crate::jumps::without_jumps;

/// A double vector of zeros.
pub fn new_doubles(length: usize) -> Result<Robj> {
    // SAFETY: the type and the accessor agree, and every value is written.
    unsafe {
        new_vector(SEXPTYPE::REALSXP, REAL, length, |values| values.fill(MaybeUninit::new(0.0)))
    }
}

/// `rep(1:runs, each = rows)`.
pub fn run_column(rows: usize, runs: usize) -> Result<Robj> {
    // SAFETY: as above.
    unsafe {
        new_vector(SEXPTYPE::INTSXP, INTEGER, rows * runs, |values| {
            for (part, run) in values.chunks_mut(rows.max(1)).zip(1..) {
                part.fill(MaybeUninit::new(run));
            }
        })
    }
}

/// `rep(times, runs)`.
pub fn time_column(times: &[f64], runs: usize) -> Result<Robj> {
    // SAFETY: as above.
    unsafe {
        new_vector(SEXPTYPE::REALSXP, REAL, times.len() * runs, |values| {
            for part in values.chunks_mut(times.len().max(1)) {
                part.iter_mut()
                    .zip(times)
                    .for_each(|(place, &time)| *place = MaybeUninit::new(time));
            }
        })
    }
}

/// # Safety
/// `data` must be R's accessor for vectors of `kind`, and `fill` must write every value.
unsafe fn new_vector<T>(
    kind: SEXPTYPE,
    data: unsafe extern "C" fn(SEXP) -> *mut T,
    length: usize,
    fill: impl FnOnce(&mut [MaybeUninit<T>]),
) -> Result<Robj> {
    // SAFETY: the closure owns nothing, and the slice is that of a new vector that is not empty.
    unsafe {
        let allocate = || Rf_allocVector(kind, length as _);
        let vector = without_jumps(allocate).map_err(|_| Error::out_of_memory(length))?;
        if length > 0 {
            let values = std::slice::from_raw_parts_mut(data(vector.get()).cast(), length);
            prefer_huge_pages(values);
            fill(values);
        }
        Ok(vector)
    }
}

/// Faulting a large result in by small pages can take a sixth of the time of computing it.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(values: &[T]) {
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
fn prefer_huge_pages<T>(_: &[T]) {}
