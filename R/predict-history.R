# Runs of a stochastic model that go on from a past which agrees with the data. A `history` holds
# either the `particles` of the filter that draws each past, or the `streams` and `simulations` of
# the runs that ABC kept.

keeps_runs <- function(fit) {
  is_abc(fit) && !is_function_model(fit$problem$model) && is_stochastic(fit$problem$engine)
}

# Whether runs go on from the last observation, and do not begin at the start.
continues_runs <- function(fit, from, call) {
  can_continue <- !is.null(fit[["filter_particles"]]) || keeps_runs(fit)
  if (is.null(from)) {
    return(can_continue)
  }
  from <- check_choice(from, c("filtered", "start"), call = call)
  if (from == "filtered" && !can_continue) {
    stop_tempera(
      c(
        "This fit has no filtered states or kept runs.",
        i = "They come from {.fn particle_mcmc}, {.fn bayes_posterior} or ABC, on a stochastic
             engine."
      ),
      "argument",
      call = call
    )
  }
  from == "filtered"
}

# The `history` of runs at these `rows` of the draws, with the rows that it could serve.
run_history <- function(fit, rows, seed, backend, call) {
  if (!keeps_runs(fit)) {
    return(list(rows = rows, particles = as.integer(fit$filter_particles)))
  }
  distinct <- unique(rows)
  place <- match(rows, distinct)
  fit$draws <- fit$draws[distinct, , drop = FALSE]
  fit[c("values", "streams")] <- list(fit$values[distinct], fit[["streams"]][distinct])
  fit$weights <- tabulate(place) / length(rows)
  # Paths hold every counter, so the runs must repeat with every counter.
  fit$problem$all_stops <- numeric()
  kept <- kept_runs(fit, seed, backend, call)
  lost <- is.na(kept$streams[place])
  if (any(lost)) {
    warn_tempera(
      "{sum(lost)} of {length(rows)} draws gave no run within the tolerance, so other draws take
       their place.",
      "lost_runs"
    )
    place[lost] <- rep_len(place[!lost], sum(lost))
  }
  list(
    rows = distinct[place], streams = kept$streams[place], simulations = kept$simulations,
    columns = place
  )
}

last_observed <- function(problem) max(problem$observations$time)

# A function that gives Rust's `history` for some of the runs.
history_arguments <- function(history, problem, draws, model, past, times) {
  if (is.null(history)) {
    return(function(runs) NULL)
  }
  as_fitted <- if (length(past) > 0) {
    prediction_simulation(problem, problem$model, draws, past, times)
  }
  shared <- list(
    target = new_job(problem, "draws", 0)$target, particles = history[["particles"]],
    event_origins = fitted_events(model, problem$model), as_fitted = as_fitted
  )
  function(runs) {
    own <- list(parameters = t(draws[runs, , drop = FALSE]), streams = history[["streams"]][runs])
    c(shared, own)
  }
}

# For each flat event of a scenario's model, its index among those of the fitted one, or NULL.
fitted_events <- function(model, fitted) {
  keys <- function(model) make.unique(event_keys(model$events)[model$event_origins])
  lapply(match(keys(model), keys(fitted)) - 1L, function(index) if (!is.na(index)) index)
}

# The panels that read `outputs` up to the last observation, with the fit's parameters and inputs.
past_panels <- function(problem, draws, outputs, times, request, call) {
  request$outputs <- NULL
  fitted <- list(model = problem$model, draws = draws)
  plan <- suppressWarnings(
    plan_outputs(problem, fitted, times, request, call, among = base_name(outputs)),
    classes = "tempera_warning_unknown_values"
  )
  end <- last_observed(problem)
  panels <- lapply(plan$panels, function(panel) {
    is_past <- panel$times <= end + rust_time_blur() * abs(end)
    panel$times <- panel$times[is_past]
    for (i in seq_along(panel$known)) panel$known[[i]]$values <- panel$known[[i]]$values[is_past]
    panel
  })
  Filter(function(panel) length(panel$times) > 0, panels)
}

# `columns`, with the values that `past` has. A scenario may have given levels to an output.
with_past <- function(columns, past) {
  sources <- ifelse(names(columns) %in% names(past), names(columns), base_name(names(columns)))
  for (i in which(sources %in% names(past))) {
    known <- !is.na(past[[sources[i]]])
    columns[[i]][known] <- past[[sources[i]]][known]
  }
  columns
}

# The noise of a kept run is part of what brought it within the tolerance.
with_kept_noise <- function(columns, problem, history, times, observed) {
  noisy <- problem$series$name[series_families(problem) != "none"]
  for (name in intersect(noisy, names(columns))) {
    shown <- intersect(observed$time[observed$variable == name], times)
    rows <- which(problem$observations$series == name & problem$observations$time %in% shown)
    values <- matrix(columns[[name]], length(times))
    values[match(problem$observations$time[rows], times), ] <-
      history$simulations[rows, history$columns]
    columns[[name]] <- c(values)
  }
  columns
}

# A scenario with no time after the data can only be meant for runs from the start.
check_scenario_acts <- function(fit, times, changes, call) {
  if (is.null(changes$events) && max(times) <= last_observed(fit$problem)) {
    stop_tempera(
      c(
        "This scenario would change nothing, since runs keep their past up to the last
         observation.",
        i = "To apply it throughout, use {.code from = \"start\"} here and for the baseline.",
        i = "To apply it from then on, ask for later {.arg times}."
      ),
      "argument",
      call = call
    )
  }
}

continued_note <- function(is_scenario) {
  paste0(
    "Runs are conditioned on the data up to the last observation",
    if (is_scenario) ", and the scenario applies after it", "."
  )
}
