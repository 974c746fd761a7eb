# What a prediction asks of the core: the outputs, and for each its times, window and known values.

# The `names` of the outputs, their `panels` and `windows`, and the data they can be compared with.
# `among` limits them to some base names.
plan_outputs <- function(problem, scenario, times, request, call, among = NULL) {
  model <- scenario$model
  outputs <- model$outputs
  rows <- output_indices(model, request$outputs, call)
  if (!is.null(among)) rows <- rows[outputs$base[rows] %in% among]
  known <- known_values(problem, request$newdata, call)
  unset <- setdiff(unset_parameters(model), colnames(scenario$draws))
  spacing <- default_prediction_window(problem, times)
  if (is.null(request$outputs)) {
    rows <- rows[can_report(model, rows, setdiff(unset, known$slot), spacing, problem$series$name)]
  }
  check_parameters_set(model, rows, c(colnames(scenario$draws), known$slot), call)

  windows <- output_windows(model, rows, spacing, call)
  reads_known <- outputs$base %in% bases_reading(model, rows, unset)
  panels <- Map(function(row, window) {
    name <- outputs$name[row]
    own_times <- if (window == Inf) since_last_times(problem, name, times) else times
    panel <- list(outputs = row - 1L, times = own_times, window = if (window > 0) window else Inf)
    slots <- if (reads_known[row]) {
      intersect(names(model$parameter_values)[output_leaves(model, row, "parameter")], unset)
    }
    add_known_values(panel, name, slots, known, model)
  }, rows, windows)
  warn_unknown_values(panels, times, problem, model)

  names <- outputs$name[rows]
  list(
    names = names, panels = join_panels(panels),
    windows = stats::setNames(replace(windows, windows == 0, NA), names),
    observed = comparable_data(problem, stats::setNames(panels, names))
  )
}

# Outputs that the fit gave no way to compute are left out, unless they are asked for.
can_report <- function(model, rows, unset, spacing, series) {
  outputs <- model$outputs[rows, ]
  lacking <- outputs$base %in% bases_reading(model, rows, unset)
  outputs$name %in% series | !(lacking | (outputs$default_window & is.na(spacing)))
}

bases_reading <- function(model, rows, slots) {
  if (length(slots) > 0) {
    bases <- unique(model$outputs$base[rows])
    Filter(function(base) any(needed_parameters(model, base)$outputs %in% slots), bases)
  }
}

# The time that each output counts over: 0 if it counts nothing, and Inf for "since_last".
output_windows <- function(model, rows, spacing, call) {
  outputs <- model$outputs[rows, ]
  windows <- ifelse(outputs$default_window, spacing, outputs$max_window)
  if (anyNA(windows)) {
    stop_window(outputs$base[is.na(windows)][1], "the times are not evenly spaced", call)
  }
  first_rows <- rows[!duplicated(outputs$base)]
  since_last <- Filter(function(row) counts_since_last(model, row), first_rows)
  replace(windows, outputs$base %in% model$outputs$base[since_last] & !outputs$default_window, Inf)
}

# An output that was not fitted counts over the same window as those that were, so that true and
# reported cases stay comparable.
default_prediction_window <- function(problem, times) {
  outputs <- problem$model$outputs
  fitted <- problem$series$name %in% outputs$name[outputs$default_window]
  if (any(fitted)) problem$series$window[fitted][1] else default_window(times)
}

# Where the counts of a "since_last" series begin and end in the data.
report_times <- function(problem, name) {
  row <- match(name, problem$model$outputs$name) - 1L
  panels <- Filter(function(panel) row %in% panel$outputs, problem_simulation(problem)$panels)
  ends <- as.double(unlist(lapply(panels, `[[`, "times")))
  starts <- as.double(unlist(lapply(panels, function(panel) panel$times - panel$window)))
  starts <- starts[is.finite(starts)]
  # A start that is also an end differs from it only by rounding.
  sort(c(ends, starts[!round(starts, 8) %in% round(ends, 8)]))
}

# The times of the data, with those of any missing "since_last" counts.
data_times <- function(problem) {
  since_last <- problem$series$name[problem$series$window %in% Inf]
  c(problem$observations$time, unlist(lapply(since_last, report_times, problem = problem)))
}

# The first count must not absorb all that came before it, and one series' rows must not cut
# another's counts short.
since_last_times <- function(problem, name, times) {
  reports <- report_times(problem, name)
  if (length(reports) == 0) reports <- sort(unique(problem$observations$time))
  others <- setdiff(problem$observations$time, reports)
  times <- setdiff(times, others[others < max(reports)])
  c(utils::tail(reports[reports < min(times, Inf)], 1), times)
}

# The stops that a prediction of every output would have.
prediction_stops <- function(problem, model, times, t0) {
  stops <- all_stops(model, problem$engine, times, default_prediction_window(problem, times), t0)
  if (!any(is.infinite(model$flat$incidences$window))) {
    return(stops)
  }
  # The last name is no series, and stands for the outputs that were not fitted.
  grids <- lapply(c(problem$series$name, ""), since_last_times, problem = problem, times = times)
  unique(c(stops, unlist(grids)))
}

# The data that cover the same stretch of time as the prediction beside them.
comparable_data <- function(problem, panels) {
  observed <- problem$observations
  comparable <- rep(TRUE, nrow(observed))
  for (name in intersect(problem$series$name[problem$series$window %in% Inf], names(panels))) {
    rows <- observed$series == name
    start <- function(grid) c(-Inf, grid)[match(observed$time[rows], grid)]
    same <- start(report_times(problem, name)) == start(panels[[name]]$times)
    comparable[rows] <- same %in% TRUE
  }
  data.frame(variable = observed$series, time = observed$time, value = observed$value)[comparable, ]
}

# Outputs that differ in nothing else share a panel.
join_panels <- function(panels) {
  panels <- Filter(function(panel) length(panel$times) > 0, panels)
  keys <- vapply(panels, function(panel) rlang::hash(panel[-1]), character(1))
  lapply(unname(split(panels, in_order(keys))), function(alike) {
    panel <- alike[[1]][c("outputs", "times", "window", "known")]
    panel$outputs <- vapply(alike, `[[`, integer(1), "outputs")
    # An output's noise must not depend on the panels before it.
    panel$noise_key <- 0L
    panel
  })
}
