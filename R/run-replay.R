# A run from an early release has no record of what its functions read. Some of its model runs are
# repeated instead, to see whether the functions still give what it holds.

# Before `fit` takes over the work of such a `saved` run, it has to be shown to be the same run.
check_same_work <- function(saved, fit, path, call) {
  if (length(run_functions(fit)) == 0) return()
  reads <- lapply(list(saved, fit), function(run) values_read(run_functions(run)))
  # Variables that are not global were saved with their functions.
  if (!reads[[1]]$has_globals && length(differing_parts(reads[[1]], reads[[2]])) == 0) return()
  repeats <- repeats_work(with_functions_of(saved, fit), call)
  if (isFALSE(repeats)) stop_other_work(call)
  if (is.na(repeats)) {
    stop_tempera(
      c(
        "{.file {path}} is from an earlier version of tempera, and does not show whether the
         variables that your functions read have changed.",
        i = "If they have not, continue it once with {.fn resume}. Otherwise delete the file."
      ),
      "checkpoint",
      call = call
    )
  }
}

stop_other_work <- function(call) {
  stop_tempera(
    c(
      "The saved run is of another problem: your functions no longer give the values it holds.",
      i = "Restore the variables that they read, or start a new run."
    ),
    "checkpoint",
    call = call
  )
}

# NA if the run holds nothing that could tell.
repeats_work <- function(fit, call) {
  held <- held_runs(fit)
  if (length(held$values) == 0) return(NA)
  backend <- backend_threads()
  evaluator <- new_evaluator(fit$problem, fit$run$measure, backend, fit$seed)
  values <- evaluate_runs(evaluator, t(held$draws), held$streams, Inf, backend, call)$values
  # Another release's solver may differ within its tolerance, and its random runs wholly.
  is_ours <- !is_function_model(fit$problem$model)
  slack <- if (is_ours) 1e-4 else 1e-10
  if (isTRUE(all.equal(values, as.vector(held$values), tolerance = slack))) return(TRUE)
  if (held$is_exact && !(is_ours && is_stochastic(fit$problem$engine))) FALSE else NA
}

# A table's first runs, or draws from the first and last levels, which span prior and posterior.
held_runs <- function(fit) {
  if (inherits(fit, "tempera_table")) {
    rows <- seq_len(min(length(fit$streams), chunk_runs))
    return(list(
      draws = fit$parameters[rows, , drop = FALSE], streams = fit$streams[rows],
      values = fit$simulations[, rows], is_exact = TRUE
    ))
  }
  if (!inherits(fit, c("tempera_gibbs", "tempera_point", "tempera_abc"))) return(NULL)
  samples <- unique(c(utils::head(fit$samples, 1), utils::tail(fit$samples, 1)))
  # An unfinished rejection sample is still in its pools.
  pools <- if (inherits(fit, "tempera_rejection")) fit$run$found$pools
  each <- function(name) lapply(c(samples, pools), `[[`, name)
  draws <- do.call(rbind, c(each("draws"), each("parameters")))
  values <- unlist(each("values"))
  usable <- which(is.finite(values))
  rows <- usable[unique(round(seq(1, length(usable), length.out = min(length(usable), 100))))]
  streams <- unlist(each("streams"))
  # The runs of a vectorised model draw their random numbers in groups, which a sample breaks up.
  has_streams <- !is.null(streams) && run_unit(fit$problem$model) == 1
  list(
    # A loss has the same random numbers in every run, whatever its stream.
    draws = draws[rows, , drop = FALSE], streams = streams[rows] %||% as.double(rows),
    values = values[rows], is_exact = has_streams || !is_abc(fit)
  )
}
