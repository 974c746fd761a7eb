# Finds a cargo and a rustc that are recent enough, as `rust`; or stops, saying what to install.

minimum_rust <- sub(".*rustc >= ([0-9.]+).*", "\\1", read.dcf("DESCRIPTION", "SystemRequirements"))

refuse <- function(problem, cure) {
  message("\n", problem, "\ntempera needs cargo and rustc ", minimum_rust, " or later to compile.")
  message(cure, "\n")
  quit(status = 1)
}

first_line <- function(program, arguments) {
  tryCatch(
    system2(program, arguments, stdout = TRUE)[1],
    error = function(e) NA_character_, warning = function(w) NA_character_
  )
}

find_rust <- function() {
  windows <- .Platform$OS.type == "windows"
  # rustup's folder is often missing from the PATH, or comes after that of an old system Rust.
  folders <- c(
    strsplit(Sys.getenv("PATH"), .Platform$path.sep, fixed = TRUE)[[1]],
    if (nzchar(Sys.getenv("CARGO_HOME"))) file.path(Sys.getenv("CARGO_HOME"), "bin"),
    file.path(Sys.getenv(if (windows) "USERPROFILE" else "HOME"), ".cargo", "bin")
  )
  folders <- unique(normalizePath(folders, "/", mustWork = FALSE))
  vapply(c(cargo = "cargo", rustc = "rustc"), function(tool) {
    too_old <- NULL
    for (program in Filter(file.exists, file.path(folders, paste0(tool, if (windows) ".exe")))) {
      banner <- first_line(program, "--version")
      if (!grepl("^[a-z]+ [0-9]+\\.[0-9]+", banner)) next
      version <- sub("^[a-z]+ ([0-9.]+).*", "\\1", banner)
      if (utils::compareVersion(version, minimum_rust) >= 0) {
        message("Using ", banner)
        return(program)
      }
      too_old <- c(too_old, version)
    }
    if (is.null(too_old)) {
      refuse(
        sprintf("`%s` was not found on the PATH or in ~/.cargo/bin, or does not run.", tool),
        "Install Rust from https://rustup.rs, then install tempera again."
      )
    }
    refuse(
      sprintf("`%s` is version %s, which is too old.", tool, too_old[[1]]),
      "Run `rustup update stable`, or install a current Rust from https://rustup.rs."
    )
  }, "")
}

check_rust_target <- function(rustc, target) {
  if (!isTRUE(dir.exists(first_line(rustc, c("--print", "target-libdir", "--target", target))))) {
    refuse(
      sprintf("Rust lacks the target %s, which R's tools on Windows link with.", target),
      sprintf("Run `rustup target add %s`, then install tempera again.", target)
    )
  }
}

rust <- find_rust()
