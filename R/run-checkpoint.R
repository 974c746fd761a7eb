# A checkpoint is a file that holds the fit so far.

# The file of one call. `stamp` is how the file was when this call last read or wrote it.
new_checkpoint <- function(path, call) {
  if (is.null(path)) return(NULL)
  refuse <- function(message) stop_tempera(message, "checkpoint", call = call)
  path <- link_target(path)
  if (!dir.exists(dirname(path))) {
    refuse("The checkpoint's folder {.file {dirname(path)}} does not exist.")
  }
  if (!rust_is_replaceable(enc2utf8(path))) {
    refuse("The checkpoint {.file {path}} must be an ordinary file, or a link to one.")
  }
  rlang::new_environment(list(path = path, stamp = NULL, due = -Inf, has_failed = FALSE))
}

# Absolute, since a simulator may change the working directory. `normalizePath()` alone would not
# follow a link to a file that is yet to be written.
link_target <- function(path) {
  for (hop in 1:40) {
    path <- file.path(normalizePath(dirname(path), mustWork = FALSE), basename(path))
    link <- Sys.readlink(path)
    if (is.na(link) || !nzchar(link)) break
    path <- if (startsWith(link, "/")) link else file.path(dirname(path), link)
  }
  path
}

file_stamp <- function(path) c(file.size(path), unclass(file.mtime(path)))

# Writes a checkpoint, unless that would take over a tenth of the time: a run that grows with every
# step would otherwise spend time quadratic in its size. Quick writes are never skipped.
offer_checkpoint <- function(fit, control, call) {
  file <- control$checkpoint
  began <- seconds_now()
  if (is.null(file) || began < file$due) return()
  write_checkpoint(fit, control, call)
  seconds <- seconds_now() - began
  file$due <- if (seconds > 0.1) began + 10 * seconds else -Inf
}

write_checkpoint <- function(fit, control, call) {
  file <- control$checkpoint
  if (is.null(file) || file$has_failed) return()
  # The run ends if this write fails, and must not try again on its way out.
  file$has_failed <- TRUE
  fit <- control$with_reads(fit)
  saved <- structure(list(format_version = format_version, fit = fit), class = "tempera_checkpoint")
  refuse <- function(cause) {
    stop_tempera(
      c(
        "Cannot write the checkpoint {.file {file$path}}, which is left as it was.",
        i = "Make room or choose another file, then {.fn resume} the run."
      ),
      "checkpoint",
      parent = cause, call = call
    )
  }
  strictly <- function(code) tryCatch(stop_after_warning(code), error = refuse)
  partial <- tempfile(partial_prefix(file$path), dirname(file$path), "")
  on.exit(unlink(partial, expand = FALSE))
  strictly(write_whole(saved, partial))
  # Another process may have taken the path since this one last looked.
  if (!identical(file_stamp(file$path), file$stamp)) claim_checkpoint(file, fit, call)
  stamp <- file_stamp(partial)
  # A rename within one folder is atomic.
  strictly(file.rename(partial, file$path))
  file$stamp <- stamp
  file$has_failed <- FALSE
  if (fit$finished) remove_partial_files(file$path)
}

# R reports a full disk or a failed rename by no more than a warning. Leaving `close()` at that
# warning would keep its connection open.
stop_after_warning <- function(code) {
  warned <- NULL
  on.exit(if (!is.null(warned)) stop(warned, call. = FALSE))
  withCallingHandlers(code, warning = function(condition) {
    warned <<- conditionMessage(condition)
    invokeRestart("muffleWarning")
  })
}

write_whole <- function(x, path) {
  connection <- file(path, "wb")
  # saveRDS() warns of any package environment that a user's function holds.
  tryCatch(suppressWarnings(saveRDS(x, connection)), finally = close(connection))
}

partial_prefix <- function(path) paste0(basename(path), ".partial-")

# What killed processes left behind. A file that changed in the last minute may still be in use.
remove_partial_files <- function(path) {
  files <- list.files(dirname(path), "[.]partial-[0-9a-f]+$", all.files = TRUE, full.names = TRUE)
  files <- files[startsWith(basename(files), partial_prefix(path))]
  unlink(files[which(file.mtime(files) < Sys.time() - 60)], expand = FALSE)
}

# The file may hold a checkpoint, or a fit or table that the user saved.
read_checkpoint <- function(path, call) {
  if (!file.exists(path)) {
    stop_tempera("There is no file {.file {path}}.", "checkpoint", call = call)
  }
  saved <- tryCatch(suppressWarnings(readRDS(path)), error = function(error) NULL)
  if (!inherits(saved, c("tempera_checkpoint", "tempera_fit", "tempera_table"))) {
    stop_tempera(
      "{.file {path}} is not a checkpoint: it is damaged, or holds something else.", "checkpoint",
      call = call
    )
  }
  check_format(saved, call)
}

# The saved fit of the same run as `fit`, or NULL if the file is free. Another run's work is never
# returned or overwritten. The settings in `ignore` may differ.
claim_checkpoint <- function(file, fit, call, ignore = character()) {
  path <- file$path
  stamp <- file_stamp(path)
  remove_partial_files(path)
  saved <- if (isTRUE(file.size(path) > 0)) read_checkpoint(path, call)
  is_checkpoint <- inherits(saved, "tempera_checkpoint")
  differs <- if (is_checkpoint) run_differences(saved$fit, fit, ignore)
  if (!is.null(saved) && (!is_checkpoint || length(differs) > 0)) {
    stop_tempera(
      c(
        if (!is_checkpoint) {
          "{.file {path}} already holds a saved fit or table."
        } else if ("problem" %in% differs) {
          "{.file {path}} is the checkpoint of another problem."
        } else {
          "{.file {path}} is the checkpoint of a run that differs in its {differs}."
        },
        i = "Continue that run with {.fn resume}, or delete the file, or choose another."
      ),
      "checkpoint",
      call = call
    )
  }
  check_same_reads(saved$fit$run[["reads"]], fit$run[["reads"]], call)
  takes_over <- is_checkpoint && !identical(saved$fit$run$ledger, fit$run$ledger)
  if (takes_over && is.null(saved$fit$run[["reads"]])) check_same_work(saved$fit, fit, path, call)
  file$stamp <- stamp
  saved$fit
}
