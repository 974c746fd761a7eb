//! Gives the crate a hash of the core's sources, with which it stamps the samplers' states.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_files(path, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in ["core/src", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
        hash_files(Path::new(path), &mut hasher)?;
    }
    println!("cargo::rustc-env=TEMPERA_SOURCES={}", hasher.finish());
    Ok(())
}
