# Writes src/Makevars from its template. Two environment variables serve daily work:
#   DEBUG             builds cargo's dev profile, and keeps it in src/rust/target
#   CARGO_TARGET_DIR  builds in that folder, and keeps it
# Otherwise all that cargo makes goes to src/rust/scratch, which is removed after linking.

source("tools/msrv.R")

debug <- !tolower(Sys.getenv("DEBUG")) %in% c("", "false", "0")
offline <- !debug && file.exists("src/rust/vendor.tar.xz")
windows <- .Platform$OS.type == "windows"
windows_target <- if (R.version$arch == "aarch64") {
  "aarch64-pc-windows-gnullvm"
} else {
  "x86_64-pc-windows-gnu"
}
if (windows) check_rust_target(rust[["rustc"]], windows_target)

target_dir <- Sys.getenv("CARGO_TARGET_DIR")
if (!nzchar(target_dir)) {
  target_dir <- if (debug) "rust/target" else "rust/scratch/target"
}

# Leaves out the code that is never called. A build that is not kept also drops its local symbols.
kept <- debug || nzchar(Sys.getenv("CARGO_TARGET_DIR"))
link_flags <- switch(Sys.info()[["sysname"]],
  Linux = paste0("-Wl,--gc-sections,--exclude-libs,ALL,--strip-debug", if (!kept) ",--discard-all"),
  Darwin = "-Wl,-dead_strip",
  ""
)

values <- c(
  TARGET_DIR = target_dir,
  LIBDIR = if (debug) "debug" else "release",
  PROFILE = if (debug) "" else "--release",
  OFFLINE = if (offline) "true" else "false",
  CRAN_FLAGS = if (offline) "-j 2 --offline --config rust/vendor-config.toml" else "",
  LINK_FLAGS = link_flags,
  WINDOWS_TARGET = windows_target,
  CARGO = rust[["cargo"]],
  RUSTC = rust[["rustc"]],
  # R reads xz by itself, so no xz program is needed.
  UNPACK = sprintf(
    "\"%s\" --vanilla -e \"untar('rust/vendor.tar.xz', exdir = '$(SCRATCH)', tar = 'internal')\"",
    file.path(R.home("bin"), "Rscript")
  )
)

makevars <- if (windows) "src/Makevars.win" else "src/Makevars"
text <- readLines(paste0(makevars, ".in"))
for (name in names(values)) {
  text <- gsub(paste0("@", name, "@"), values[[name]], text, fixed = TRUE)
}

# A binary connection keeps the line endings that make needs on Windows.
connection <- file(makevars, open = "wb")
writeLines(text, connection)
close(connection)
