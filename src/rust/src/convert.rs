//! Plain R data to and from the core's types.
//!
//! Errors go back as data, because extendr would use their text as a printf format.

use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind, set_hook};
use std::sync::{Mutex, Once};

use ciborium::Value;
use extendr_api::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempera_core::stream::Stream;
use tempera_core::{Error, Result};

use crate::jumps::take_polled_error;

/// Reads a description. Vectors of whole numbers must be integer, and vectors of text lists.
pub fn from_r<T: DeserializeOwned>(object: &Robj) -> Result<T> {
    extendr_api::deserializer::from_robj(object).map_err(|error| match error {
        extendr_api::Error::Other(text) => Error::Damaged(format!("{text}.")),
        _ => Error::Damaged("a part of it has the wrong type.".into()),
    })
}

/// Borrows a double vector or matrix.
pub fn doubles(object: &Robj) -> Result<&[f64]> {
    object.as_real_slice().ok_or_else(|| Error::Damaged("numbers were expected.".into()))
}

/// The element of a list with exactly this name, or `NULL`.
pub fn field(list: &Robj, name: &str) -> Robj {
    let found = list.as_list().and_then(|list| list.iter().find(|(key, _)| *key == name));
    found.map_or_else(|| ().into(), |(_, value)| value)
}

pub fn streams_from_r(streams: &Robj) -> Result<Vec<Stream>> {
    Ok(doubles(streams)?.iter().copied().map(Stream).collect())
}

/// Writes a result. extendr's own serialiser would make a list of every vector.
pub fn to_r<T: Serialize>(result: &T) -> Robj {
    from_value(&Value::serialized(result).expect("results are plain data"))
}

fn small_integer(value: &Value) -> Option<i32> {
    value.as_integer().and_then(|whole| i32::try_from(whole).ok())
}

fn from_value(value: &Value) -> Robj {
    match value {
        Value::Float(number) => number.into(),
        Value::Integer(whole) => (i128::from(*whole) as f64).into(),
        Value::Bool(flag) => flag.into(),
        Value::Text(text) => text.into(),
        Value::Array(items) => from_array(items),
        Value::Map(fields) => {
            let names = fields.iter().map(|(name, _)| name.as_text().unwrap_or_default());
            let values = fields.iter().map(|(_, value)| from_value(value));
            List::from_pairs(names.zip(values).collect::<Vec<_>>()).into()
        }
        _ => ().into(),
    }
}

fn from_array(items: &[Value]) -> Robj {
    if let Some(numbers) = items.iter().map(Value::as_float).collect::<Option<Vec<_>>>() {
        numbers.into()
    } else if let Some(wholes) = items.iter().map(small_integer).collect::<Option<Vec<_>>>() {
        wholes.into()
    } else if let Some(flags) = items.iter().map(Value::as_bool).collect::<Option<Vec<_>>>() {
        flags.into()
    } else {
        List::from_values(items.iter().map(from_value)).into()
    }
}

/// The first panic of a call, on any thread. Later ones only pass it on.
static FIRST_PANIC: Mutex<Option<String>> = Mutex::new(None);

fn note_panic(panic: &PanicHookInfo<'_>) {
    if let Ok(mut first) = FIRST_PANIC.lock() {
        first.get_or_insert_with(|| panic.to_string().replace('\n', " "));
    }
}

/// Runs an entry point, and gives `from_rust()` in R a `list(value)`, a `list(error, message)`,
/// or the `list(condition)` that R raised meanwhile.
pub fn respond(entry: impl FnOnce() -> Result<Robj>) -> Robj {
    // The hook belongs to this library alone. Its default would print the panic as well.
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| set_hook(Box::new(note_panic)));
    let outcome = catch_unwind(AssertUnwindSafe(entry));
    let panic = FIRST_PANIC.lock().ok().and_then(|mut first| first.take());
    let outcome = outcome.unwrap_or_else(|_| Err(Error::Bug(panic.unwrap_or_default())));
    if let Some(condition) = take_polled_error() {
        return list!(condition = condition).into();
    }
    match outcome {
        Ok(value) => list!(value = value).into(),
        Err(error) => list!(error = to_r(&error), message = error.to_string()).into(),
    }
}
