# The R side of every call into Rust.

# What outlives a call: the last fit, and the conditions that users' functions raised under Rust.
the <- new.env(parent = emptyenv())

# The value of an entry point, or its error as a condition.
from_rust <- function(result, call = rlang::caller_env()) {
  force(result)
  release_held()
  if (!is.null(result[["condition"]])) stop(result[["condition"]])
  error <- result[["error"]]
  if (is.null(error)) result[["value"]] else stop_from_rust(error, result$message, call)
}

release_held <- function() {
  held <- the$held
  the$held <- NULL
  release_conditions(held)
}

stop_from_rust <- function(error, message, call) {
  switch(error$kind,
    interrupted = rlang::interrupt(),
    bug = stop_tempera(c("{message}", i = "Please report it, with the code that led to it."), "bug",
      call = call
    )
  )
  stop_tempera("{message}", c(error$kind, if (error$kind == "off_grid") "input"), call = call)
}

# The settings of one call. `deadline` is on the clock of `seconds_now()`.
rust_session <- function(backend, deadline = Inf) {
  if (!inherits(backend, "tempera_backend")) check_backend(backend, call = rlang::caller_env())
  list(
    threads = backend[["threads"]],
    max_seconds = if (deadline < Inf) deadline - seconds_now(),
    instruction_set = getOption("tempera.instruction_set"),
    early_rejection = getOption("tempera.early_rejection", TRUE),
    deadline = deadline
  )
}

seconds_now <- function() unclass(Sys.time())

check_deadline <- function(deadline) {
  if (seconds_now() >= deadline) {
    stop_tempera("The time allowed is spent.", "max_time", call = NULL)
  }
}
