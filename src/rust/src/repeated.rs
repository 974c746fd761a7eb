//! The `run` and `time` columns, which are ALTREP and take memory only if R asks for all of it.
//! Writing them out adds up to half to the time of many ODE runs. extendr's own ALTREP classes go on
//! reading their state after R has written to the vector, so these use R's interface directly.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use extendr_api::prelude::*;
use extendr_ffi::*;
use tempera_core::{Error, Result};

use crate::jumps::without_jumps;
use crate::vectors::new_doubles;

/// `rep(times, runs)`, or without `times`, `rep(1:runs, each = rows)`.
pub fn repeated(times: Option<&[f64]>, rows: usize, runs: usize) -> Result<Robj> {
    thread_local! {
        static CLASSES: Cell<Option<[SEXP; 2]>> = const { Cell::new(None) };
    }
    let values = [&[rows as f64, runs as f64], times.unwrap_or_default()].concat();
    let mut state = new_doubles(values.len())?;
    state.as_real_slice_mut().expect("it is double").copy_from_slice(&values);
    // SAFETY: this is R's thread, R keeps its classes for good, and `state` is protected.
    let column = unsafe {
        without_jumps(|| {
            let classes = CLASSES.get().unwrap_or_else(|| register_classes());
            CLASSES.set(Some(classes));
            let class = R_altrep_class_t { ptr: classes[usize::from(times.is_some())] };
            R_new_altrep(class, state.get(), R_NilValue)
        })
    };
    column.map_err(|_| Error::out_of_memory(values.len()))
}

/// Columns can outlive the package, so the code of their methods must stay in memory.
#[cfg(unix)]
fn keep_library_loaded() {
    let mut library = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `library` when it succeeds. The handle is never closed.
    unsafe {
        if libc::dladdr(length as *const c_void, library.as_mut_ptr()) != 0 {
            libc::dlopen(library.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}

#[cfg(windows)]
fn keep_library_loaded() {
    const PIN_BY_ADDRESS: u32 = 0x1 | 0x4;
    unsafe extern "system" {
        fn GetModuleHandleExW(
            flags: u32,
            address: *const c_void,
            module: *mut *mut c_void,
        ) -> c_int;
    }
    // SAFETY: the address lies in this library.
    unsafe {
        GetModuleHandleExW(PIN_BY_ADDRESS, length as *const c_void, &mut std::ptr::null_mut())
    };
}

/// The classes of `run` and of `time`. They have no serialised form, so R saves plain vectors.
unsafe fn register_classes() -> [SEXP; 2] {
    // Given the library, R would disable these classes on unloading it, and with them the columns.
    keep_library_loaded();
    let (package, library) = (c"tempera".as_ptr(), std::ptr::null_mut());
    // SAFETY: the methods have the signatures that R_ext/Altrep.h gives.
    unsafe {
        let run = R_make_altinteger_class(c"tempera_run".as_ptr(), package, library);
        let time = R_make_altreal_class(c"tempera_time".as_ptr(), package, library);
        R_set_altinteger_Elt_method(run, Some(run_at));
        R_set_altreal_Elt_method(time, Some(time_at));
        [run, time].map(|class| {
            R_set_altrep_Length_method(class, Some(length));
            R_set_altvec_Dataptr_method(class, Some(expand));
            R_set_altvec_Dataptr_or_null_method(class, Some(expanded));
            class.ptr
        })
    }
}

// SAFETY, for the methods below: R calls them only on vectors from `repeated`, whose first datum
// is the state, and whose second is `NULL` or the expanded vector. They own nothing, so R may jump
// out of them.

/// The rows of a run, the number of runs, and the times.
unsafe fn state<'a>(column: SEXP) -> (usize, usize, &'a [f64]) {
    let state = unsafe {
        let state = R_altrep_data1(column);
        std::slice::from_raw_parts(REAL(state), Rf_xlength(state) as usize)
    };
    (state[0] as usize, state[1] as usize, &state[2..])
}

unsafe extern "C" fn length(column: SEXP) -> R_xlen_t {
    let (rows, runs, _) = unsafe { state(column) };
    (rows * runs) as R_xlen_t
}

unsafe extern "C" fn expanded(column: SEXP) -> *const c_void {
    unsafe {
        match R_altrep_data2(column) {
            vector if vector == R_NilValue => std::ptr::null(),
            vector if TYPEOF(vector) == SEXPTYPE::REALSXP => REAL(vector).cast(),
            vector => INTEGER(vector).cast(),
        }
    }
}

unsafe extern "C" fn expand(column: SEXP, _writable: Rboolean) -> *mut c_void {
    unsafe {
        if expanded(column).is_null() {
            Rf_protect(column);
            let vector = Rf_protect(Rf_allocVector(TYPEOF(column), length(column)));
            let (rows, runs, times) = state(column);
            for run in 0..runs {
                if TYPEOF(column) == SEXPTYPE::REALSXP {
                    REAL(vector).add(run * rows).copy_from(times.as_ptr(), rows);
                } else {
                    let part = INTEGER(vector).add(run * rows).cast();
                    std::slice::from_raw_parts_mut(part, rows)
                        .fill(MaybeUninit::new(run as c_int + 1));
                }
            }
            R_set_altrep_data2(column, vector);
            Rf_unprotect(2);
        }
        expanded(column).cast_mut()
    }
}

unsafe extern "C" fn run_at(column: SEXP, row: R_xlen_t) -> c_int {
    unsafe {
        match expanded(column).cast::<c_int>() {
            values if values.is_null() => (row as usize / state(column).0) as c_int + 1,
            values => *values.offset(row),
        }
    }
}

unsafe extern "C" fn time_at(column: SEXP, row: R_xlen_t) -> f64 {
    unsafe {
        let (rows, _, times) = state(column);
        match expanded(column).cast::<f64>() {
            values if values.is_null() => times[row as usize % rows],
            values => *values.offset(row),
        }
    }
}
