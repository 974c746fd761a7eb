# What is derived from a problem's specification: above all, the request that Rust runs.

# `all_stops` is set only on the package's own working copy of a problem.
problem_simulation <- function(problem, call = rlang::caller_env()) {
  key <- .subset(problem, c("model", "engine", "observations", "series", "known", "t0", "origin"))
  key$free <- as.character(names(problem$priors))
  simulation <- recall("problems", key)
  if (is.null(simulation)) {
    simulation <- unless_damaged(derive_simulation(problem, call), problem, call)
    size <- 10 * nrow(problem$observations) + sum(lengths(simulation$model$graph))
    remember("problems", key, simulation, size)
  }
  simulation$all_stops <- problem[["all_stops"]]
  simulation
}

derive_simulation <- function(problem, call) {
  model <- problem$model
  check_rules(problem, simulation_rules, call)
  series <- problem_series(problem)
  t0 <- if (is.null(model$start)) problem$t0
  if (!is.null(t0)) {
    for (one in series) check_start(one, model, t0, problem$origin, call)
    check_event_times(model, t0, call)
  }
  check_input_range(model, t0, max(problem$observations$time), call)
  check_problem_parameters(problem, series, call)

  panels <- unlist(lapply(series, series_panels), recursive = FALSE)
  simulation <- new_simulation(model, problem$engine, t0, names(problem$priors), panels, call)
  # A series split at its missing counts takes each window from its panel.
  for (one in Filter(function(one) !is.null(one[["spans"]]), series)) {
    read <- output_leaves(model, one$output, "incidence")
    simulation$model$incidences$window[read[is.infinite(model$flat$incidences$window[read])]] <- 0
  }
  simulation
}

# What joins the model to the rest. `calibration()` makes these true; an edit may not keep them so.
simulation_rules <- alist(
  t0 = if (is.null(x$model$start)) is_finite(x$t0) && length(x$t0) == 1 else is_start_of(x),
  origin = is.null(x$origin) || x$origin == x$model$origin,
  priors = all(names(x$priors) %in% names(x$model$parameter_values)),
  series = has_windows_of(x$series, x$model),
  observations = is_finite(x$observations$time) && is.numeric(x$observations$span) &&
    identical(rle(x$observations$series)$values, x$series$name),
  known = is.null(x[["known"]]) || has_fields(x$known, c("series", "parameter", "time", "value"))
)

# The model's copy has had its `!!` values inserted.
is_start_of <- function(problem) {
  t0 <- problem$t0
  is_formula(t0) && ("!" %in% all.names(t0) || identical(t0[[2]], problem$model$start[[2]]))
}

# The data give a window only where the model leaves it open.
has_windows_of <- function(series, model) {
  rows <- match(series$name, model$outputs$name)
  own <- ifelse(counts_since_last(model, rows), Inf, model$outputs$max_window[rows])
  window <- replace(series$window, is.na(series$window), 0)
  all(ifelse(model$outputs$default_window[rows], window > 0 & window < Inf, window == own))
}

# Each series as a list, with its observations and its known values at their times.
problem_series <- function(problem) {
  observations <- problem$observations
  series <- problem$series
  slots <- names(problem$model$parameter_values)
  known <- problem[["known"]]
  by_series <- function(table) split(seq_len(NROW(table)), factor(table$series, series$name))
  Map(
    function(i, output, rows, known_rows) {
      time <- as.double(observations$time[rows])
      parameters <- known$parameter[known_rows]
      list(
        column = series$column[i], window = as.double(series$window[i]), output = output,
        time = time, value = observations$value[rows],
        spans = if (!anyNA(observations$span[rows])) observations$span[rows],
        known = lapply(unique(parameters), function(slot) {
          own <- known_rows[parameters == slot]
          values <- known$value[own][match(time, known$time[own])]
          list(parameter = match(slot, slots) - 1L, values = as.double(values))
        })
      )
    },
    seq_len(nrow(series)), match(series$name, problem$model$outputs$name), by_series(observations),
    by_series(known)
  )
}

check_problem_parameters <- function(problem, series, call) {
  model <- problem$model
  for (one in series) {
    if (anyNA(one$known, recursive = TRUE)) stop_damaged_part(problem, "known", call)
    if (is.unsorted(one$time, strictly = TRUE)) stop_damaged_part(problem, "observations", call)
  }
  outputs <- vapply(series, `[[`, 1L, "output")
  given <- c(names(problem$priors), known_parameters(problem))
  unset <- setdiff(unset_parameters(model), given)
  if (length(unset) > 0) {
    read <- unlist(leaves_by_output(model, outputs, "parameter"))
    needed <- c(needed_parameters(model, outputs)$dynamics, names(model$parameter_values)[read])
    for (slot in intersect(unset, needed)) stop_unset(slot, model, NULL, character(), call)
  }
}

known_parameters <- function(problem) unique(problem[["known"]]$parameter)

# The observation model of each series, or "none".
series_families <- function(problem) {
  if (inherits(problem$model, "tempera_function_model")) {
    return("none")
  }
  outputs <- problem$model$outputs
  outputs$family[match(problem$series$name, outputs$name)]
}

# For each observation, the place of its time among all those observed.
observation_positions <- function(problem) {
  time <- problem$observations$time
  match(time, sort(unique(time)))
}

note_problem_step <- function(problem) {
  if (!is.null(problem$engine[["dt"]])) {
    medians <- prior_medians(problem$priors)
    times <- sort(unique(problem$observations$time))
    note_coarse_step(
      problem$model, problem_simulation(problem), problem$engine, times, medians, "calibration"
    )
  }
}
