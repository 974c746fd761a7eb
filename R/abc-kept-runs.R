# The simulated data behind each draw of an ABC fit.

# The `simulations`, a column for each draw, their distances as `values`, their `streams`, and the
# new runs `spent`.
kept_runs <- function(fit, seed, backend, call) {
  if (!is.null(fit[["simulations"]])) {
    return(list(simulations = fit$simulations, values = fit$values, spent = 0))
  }
  evaluator <- new_evaluator(fit$problem, "draws", backend, fit$seed)
  run <- function(rows, streams) {
    parameters <- t(fit$draws[rows, , drop = FALSE])
    runs <- evaluate_runs(evaluator, parameters, streams, Inf, backend, call)
    simulations <- matrix(runs$values, ncol = length(streams))
    values <- score_simulations(fit$distance$measure, simulations, streams, fit$problem)
    list(simulations = simulations, values = values, streams = streams, spent = 0)
  }
  # An adjusted fit has no streams, since its draws are not those that were run.
  if (run_unit(fit$problem$model) == 1 && !is.null(fit[["streams"]])) {
    rows <- seq_along(fit$streams)
    runs <- run(rows, fit$streams)
    live <- fit$weights > 0
    # Another release's solver may differ within its tolerance, and its random runs wholly.
    is_ours <- !is_function_model(fit$problem$model)
    slack <- if (is_ours) 1e-4 else 1.5e-8
    if (isTRUE(all.equal(runs$values[live], fit$values[live], tolerance = slack))) {
      return(runs)
    }
    # A simulator that repeats itself, but not the fit, is no longer the one that was fitted.
    if (!is_ours && identical(runs, run(rows, fit$streams))) stop_changed_simulator(call)
  }
  redraw_runs(fit, run, seed, call)
}

# The first run at a draw to come within the tolerance has the distribution of the run that was
# kept. A draw that seldom hits was as seldom kept, so on average this costs no more than the fit.
redraw_runs <- function(fit, run, seed, call) {
  # Copies of a particle share its run.
  keys <- fit[["streams"]] %||% seq_along(fit$weights)
  original <- match(keys, keys)
  pending <- unique(original[fit$weights > 0])
  simulations <- matrix(NaN, nrow(fit$problem$observations), length(original))
  values <- kept <- rep(NaN, length(original))
  seed <- derived_seed(seed, "redraw")
  spent <- 0
  tries <- 1
  while (length(pending) > 0 && spent < 20 * fit$diagnostics$evaluations) {
    rows <- rep(pending, tries)
    streams <- from_rust(rust_streams(seed, length(rows) + 1))
    seed <- streams[[1]]
    runs <- run(rows, streams[-1])
    hits <- which(runs$values <= fit$tolerance & is.finite(runs$values))
    hits <- hits[!duplicated(rows[hits])]
    simulations[, rows[hits]] <- runs$simulations[, hits]
    values[rows[hits]] <- runs$values[hits]
    kept[rows[hits]] <- runs$streams[hits]
    spent <- spent + length(rows)
    pending <- setdiff(pending, rows[hits])
    tries <- min(ceiling(1.25 * tries), ceiling(batch_runs(fit$problem) / length(pending)))
  }
  # A draw that still has no run is left out.
  if (sum(fit$weights[original %in% pending]) > 0.1) {
    if (is_function_model(fit$problem$model)) stop_changed_simulator(call)
    stop_tempera(
      c(
        "In {format_count(spent)} runs, over a tenth of the fit's draws never came within its
         tolerance.",
        i = "Use a fit that is not adjusted, or fit again. To predict without the data's past, use
             {.code from = \"start\"}."
      ),
      "unrepeatable",
      call = call
    )
  }
  list(
    simulations = simulations[, original, drop = FALSE], values = values[original],
    streams = kept[original], spent = spent
  )
}

stop_changed_simulator <- function(call) {
  stop_tempera(
    c(
      "The adjustment needs the runs that this fit kept, and the simulator no longer gives them.",
      i = "Has it, or a variable that it reads, changed since the fit?"
    ),
    "unrepeatable",
    call = call
  )
}
