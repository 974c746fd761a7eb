# The R side of every call into Rust.

# What outlives a call: the last fit, and the conditions that users' functions raised under Rust.
the <- new.env(parent = emptyenv())

# The value of an entry point, or its error as a condition. `model` words the failures of runs.
from_rust <- function(result, model = NULL, call = rlang::caller_env()) {
  force(result)
  if (!is.null(the$held)) {
    held <- the$held
    the$held <- NULL
    release_conditions(held)
  }
  if (!is.null(result[["condition"]])) stop(result[["condition"]])
  error <- result[["error"]]
  if (is.null(error)) result[["value"]] else stop_from_rust(error, result$message, model, call)
}

stop_from_rust <- function(error, message, model, call) {
  switch(error$kind,
    interrupted = rlang::interrupt(),
    run = stop_tempera("{describe_failure(error$detail, model)}", "run",
      failure = error$detail, call = call
    ),
    all_failed = stop_all_failed(error$detail, model, call),
    bug = stop_tempera(c("{message}", i = "Please report it, with the code that led to it."), "bug",
      call = call
    )
  )
  stop_tempera("{message}", c(error$kind, if (error$kind == "off_grid") "input"), call = call)
}

stop_all_failed <- function(counts, model, call) {
  failures <- tabulate_failures(counts, model)
  if (nrow(failures) == 0) {
    stop_tempera(
      c(
        "No run could have given the data: every loss or distance was infinite.",
        i = "Check that the priors and the observation models allow every observed value."
      ),
      "all_failed",
      call = call
    )
  }
  stop_tempera(
    c("Every run failed, or could not have given the data.", failure_bullets(failures)),
    "all_failed",
    failures = failures, call = call
  )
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
