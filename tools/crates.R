# The Rust crates that the library is built from. Sourced by credits.R and vendor.R.

cargo <- function(...) {
  output <- system2("cargo", c(..., "--locked --manifest-path src/rust/Cargo.toml"), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop("cargo failed.", call. = FALSE)
  output
}

# A row for each third-party crate in the lock file. `compiled` is false for those that only tests,
# unused features or systems without R ask for.
locked_crates <- function() {
  crates <- jsonlite::fromJSON(cargo("metadata --format-version 1"))$packages
  crates <- crates[!is.na(crates$source), ]
  systems <- c("unknown-linux-gnu", "apple-darwin", "pc-windows-gnullvm")
  targets <- c(outer(c("x86_64", "aarch64"), systems, paste, sep = "-"), "x86_64-pc-windows-gnu")
  tree <- cargo("tree --edges normal,build --prefix none", paste("--target", targets))
  compiled <- sub("^(\\S+) v(\\S+).*", "\\1 \\2", tree)
  crates$compiled <- paste(crates$name, crates$version) %in% compiled
  crates[order(crates$name, crates$version, method = "radix"), ]
}
