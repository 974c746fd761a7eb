# A checkpoint is the fit so far, with fingerprints of the inputs that began it.

# `offer()` writes a checkpoint, unless that would take over a tenth of the time: a run that grows
# with every step would otherwise spend time quadratic in its size. Quick writes are never skipped.
checkpoint_saver <- function(control, call) {
  due <- -Inf
  behind <- FALSE
  offer <- function(fit) {
    began <- seconds_now()
    behind <<- began < due
    if (!behind) {
      write_checkpoint(fit, control, call)
      seconds <- seconds_now() - began
      due <<- if (seconds > 0.1) began + 10 * seconds else -Inf
    }
  }
  list(offer = offer, is_behind = function() behind)
}

write_checkpoint <- function(fit, control, call) {
  path <- control$checkpoint
  if (is.null(path)) {
    return(invisible())
  }
  checkpoint <- structure(
    list(format_version = format_version, inputs = control$inputs, fit = fit),
    class = "tempera_checkpoint"
  )
  # A rename within one directory is atomic. The next write replaces what a kill leaves behind.
  partial <- paste0(path, ".partial")
  on.exit(unlink(partial, expand = FALSE))
  refuse <- function(cause) {
    stop_tempera("Cannot write the checkpoint {.file {path}}.", "checkpoint",
      parent = cause, call = call
    )
  }
  write <- function() {
    # saveRDS() warns of any package environment that a user's function holds.
    suppressWarnings(saveRDS(checkpoint, partial, compress = FALSE))
    withCallingHandlers(file.rename(partial, path), warning = function(w) stop(conditionMessage(w)))
  }
  tryCatch(write(), error = refuse)
  invisible()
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

# The fit to go on from, or NULL if the file is free. Another run's work is never overwritten.
claim_checkpoint <- function(path, inputs, call) {
  if (!dir.exists(dirname(path))) {
    stop_tempera("The checkpoint's folder {.file {dirname(path)}} does not exist.", "checkpoint",
      call = call
    )
  }
  if (!file.exists(path) || file.size(path) == 0) {
    return(NULL)
  }
  saved <- read_checkpoint(path, call)
  differs <- names(inputs)[!vapply(names(inputs), function(part) {
    identical(inputs[[part]], saved[["inputs"]][[part]])
  }, NA)]
  if (length(differs) > 0) {
    stop_tempera(
      c(
        if (!inherits(saved, "tempera_checkpoint")) {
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
  saved$fit
}

# A simulator may change the working directory.
absolute <- function(path) {
  file.path(normalizePath(dirname(path), mustWork = FALSE), basename(path))
}
