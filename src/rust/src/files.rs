//! What R cannot tell about a file.

use std::io::ErrorKind;

use extendr_api::prelude::*;

// To R, a device or a pipe looks like an empty file, and a rename would replace it.
#[extendr]
fn rust_is_replaceable(path: &str) -> bool {
    match std::fs::symlink_metadata(path) {
        Ok(metadata) => metadata.is_file(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

extendr_module! {
    mod files;
    fn rust_is_replaceable;
}
