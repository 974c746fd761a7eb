# The scripts that configure runs, which only the source tree has.

# A copy of what configure reads, with a home and a PATH that hold made-up releases of Rust.
local_source <- function(on_path, in_home, frame = parent.frame()) {
  skip_on_os("windows")
  root <- test_path("..", "..")
  skip_if_not(file.exists(file.path(root, "tools", "config.R")), "needs the source tree")
  copy <- withr::local_tempdir(.local_envir = frame)
  dir.create(file.path(copy, "src", "rust"), recursive = TRUE)
  file.copy(file.path(root, c("DESCRIPTION", "tools")), copy, recursive = TRUE)
  file.copy(file.path(root, "src", "Makevars.in"), file.path(copy, "src"))
  versions <- c(bin = on_path, `.cargo/bin` = in_home)
  for (folder in names(versions)) {
    dir.create(file.path(copy, folder), recursive = TRUE)
    for (tool in c("cargo", "rustc")) {
      program <- file.path(copy, folder, tool)
      writeLines(c("#!/bin/sh", paste("echo", tool, versions[[folder]], "$1")), program)
      Sys.chmod(program)
    }
  }
  path <- strsplit(Sys.getenv("PATH"), ":")[[1]]
  path <- c(file.path(copy, "bin"), file.path(copy, ".cargo", "bin"), path)
  withr::local_envvar(
    HOME = copy, PATH = paste(path, collapse = ":"), DEBUG = NA, CARGO_TARGET_DIR = NA,
    .local_envir = frame
  )
  withr::local_dir(copy, .local_envir = frame)
}

output_of <- function(program, ...) {
  paste(suppressWarnings(system2(program, c(...), stdout = TRUE, stderr = TRUE)), collapse = "\n")
}
rscript <- file.path(R.home("bin"), "Rscript")

test_that("a build passes over an old cargo, and unpacks its crates without an xz program", {
  local_source("1.63.0", "9.0.0")
  dir.create("vendor")
  writeLines("kept", "vendor/crate")
  utils::tar("src/rust/vendor.tar.xz", "vendor", compression = "xz", tar = "internal")
  writeLines(c("#!/bin/sh", "exit 1"), "bin/xz")
  Sys.chmod("bin/xz")
  output_of(rscript, "tools/config.R")
  expect_match(output_of("make", "-s -C src -f Makevars rust_build"), "cargo 9.0.0 build")
  expect_identical(readLines("src/rust/scratch/vendor/crate"), "kept")
})

test_that("a missing Rust target is named, with the command that adds it", {
  local_source("9.0.0", "9.0.0")
  code <- "source('tools/msrv.R'); check_rust_target(rust[['rustc']], 'x86_64-pc-windows-gnu')"
  expect_match(output_of(rscript, "-e", shQuote(code)), "rustup target add x86_64-pc-windows-gnu")
})
