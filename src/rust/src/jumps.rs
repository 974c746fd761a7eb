//! Calls into R that may end in an error or an interrupt. R leaves those by a long jump, which must
//! not cross Rust's frames.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

use extendr_api::prelude::*;
use extendr_ffi::{R_BaseEnv, R_NilValue, SEXP};

#[expect(improper_ctypes, reason = "R objects are opaque pointers")]
unsafe extern "C" {
    fn R_CheckUserInterrupt();
    fn R_ParseEvalString(code: *const c_char, environment: SEXP) -> SEXP;
    fn R_ToplevelExec(function: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> c_int;
    fn R_withCallingErrorHandler(
        body: unsafe extern "C" fn(*mut c_void) -> SEXP,
        body_data: *mut c_void,
        handler: unsafe extern "C" fn(SEXP, *mut c_void) -> SEXP,
        handler_data: *mut c_void,
    ) -> SEXP;
}

struct Attempt<F> {
    body: F,
    value: SEXP,
    error: Option<Robj>,
}

/// The value of `body`; or the error that it raised, or `None` for an interrupt. `R_tryCatch` would
/// not do: it evaluates R code before its handlers are in place, and that code can be interrupted.
///
/// # Safety
/// This must be R's thread, and `body` must hold nothing that needs dropping while it calls R.
pub unsafe fn without_jumps<F: Fn() -> SEXP>(body: F) -> std::result::Result<Robj, Option<Robj>> {
    // SAFETY, for all three: `attempt` points to the local below, which outlives them.
    unsafe extern "C" fn run<F: Fn() -> SEXP>(attempt: *mut c_void) -> SEXP {
        unsafe { ((*attempt.cast::<Attempt<F>>()).body)() }
    }
    unsafe extern "C" fn keep<F>(error: SEXP, attempt: *mut c_void) -> SEXP {
        unsafe {
            (*attempt.cast::<Attempt<F>>()).error = Some(Robj::from_sexp(error));
            // This goes to `R_ToplevelExec` without printing the error.
            R_ParseEvalString(c"invokeRestart('abort')".as_ptr(), R_BaseEnv)
        }
    }
    unsafe extern "C" fn watch<F: Fn() -> SEXP>(attempt: *mut c_void) {
        unsafe {
            let value = R_withCallingErrorHandler(run::<F>, attempt, keep::<F>, attempt);
            (*attempt.cast::<Attempt<F>>()).value = value;
        }
    }
    let mut attempt = Attempt { body, value: std::ptr::null_mut(), error: None };
    // SAFETY: every jump ends in `R_ToplevelExec`, which allocates nothing once it has the value.
    unsafe {
        match R_ToplevelExec(watch::<F>, (&raw mut attempt).cast()) {
            0 => Err(attempt.error),
            _ => Ok(Robj::from_sexp(attempt.value)),
        }
    }
}

thread_local! {
    static POLLED_ERROR: Cell<Option<Robj>> = const { Cell::new(None) };
}

/// Whether R wants the call to end: for Ctrl-C, or for an error such as that of `setTimeLimit()`.
pub fn interrupt_pending() -> bool {
    // SAFETY: `Workers` calls this only on R's thread.
    let outcome = unsafe {
        without_jumps(|| {
            R_CheckUserInterrupt();
            R_NilValue
        })
    };
    outcome.map_err(|error| POLLED_ERROR.set(error)).is_err()
}

/// The error, if any, for which `interrupt_pending` ended this call.
pub fn take_polled_error() -> Option<Robj> {
    POLLED_ERROR.take()
}
