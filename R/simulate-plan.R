# Checks the arguments of `simulate()`, and turns them into what Rust needs.

simulation_plan <- function(request, parameters, nsim, call) {
  engine <- check_engine(request$engine, call)
  times <- request$times
  t0 <- request$t0
  check_times(times, call = call)
  model <- check_model(request$model, call)
  dates <- if (is_date(times)) c(times)
  if (!is.null(dates) || request$has_t0) {
    model <- start_model(model, t0, dates, call)
    t0 <- if (is_formula(t0)) 0 else days_since(t0, model$origin)
    times <- days_since(times, model$origin)
  }
  times <- c(as.double(times))
  first <- if (is.null(model$start)) t0
  check_output_times(times, first, call)
  if (length(model$inputs) > 0) check_input_range(model, first, times[length(times)], call)

  varying <- matrix(0, 0, 1)
  if (is.data.frame(parameters)) {
    model <- split_parameters(model, names(parameters), call)
    varying <- parameters_by_run(model, parameters, nsim, call)
  } else {
    model <- set_parameters(model, parameters, call)
  }
  # As a plain list, the model's parts are read without dispatch.
  model <- c(unclass(model), derived_parts(model, call))
  rows <- output_indices(model, request$outputs, call)
  free <- dimnames(varying)[[1]]
  if (anyNA(model$parameter_values)) check_parameters_set(model, rows, free, call)
  values <- as.double(length(times)) * length(rows)
  check_output_size(nsim * values, call)
  panel <- list(
    outputs = rows - 1L, times = times, window = panel_window(model, rows, times, call),
    known = list()
  )
  simulation <- new_simulation(model, engine, t0, free, list(panel), call)
  simulation$all_stops <- all_stops(model, engine, times, default_window(times), first)
  list(
    model = model, simulation = simulation, varying = varying, dates = dates,
    names = .subset2(model$outputs, "name")[rows], values = values
  )
}

# The model with the start and the origin of dates that a simulation asks for.
start_model <- function(model, t0, dates, call) {
  if (!is_formula(t0)) {
    check_number(if (is_date(t0)) unclass(t0) else t0, arg = "t0", call = call)
    if (is_date(t0) && is.null(dates)) {
      stop_tempera("{.arg t0} is a date, but {.arg times} are numbers.", "argument", call = call)
    }
    if (is.null(dates) && is.null(model$start)) {
      return(model)
    }
  }
  start <- if (is_formula(t0)) t0 else FALSE
  update_model(model, start = start, origin = model$origin %||% dates[1], call = call)
}

check_output_times <- function(times, t0, call) {
  if (is.unsorted(times, strictly = TRUE)) {
    stop_tempera(
      "{.arg times} must increase, but element {which(diff(times) <= 0)[1] + 1} does not.",
      "argument",
      call = call
    )
  }
  if (!is.null(t0) && times[1] < t0) {
    stop_tempera("{.arg times} begin at {times[1]}, before the start {.code t0 = {t0}}.",
      "argument",
      call = call
    )
  }
}

# A matrix with a named row for each slot that the data frame sets, and a column for each run.
parameters_by_run <- function(model, parameters, nsim, call) {
  runs <- nrow(parameters)
  if (runs == 0 || (runs > 1 && nsim > 1 && nsim != runs)) {
    stop_tempera(
      "{.arg parameters} needs a row for each run, but it has {runs} and {.arg nsim} is {nsim}.",
      "argument",
      call = call
    )
  }
  columns <- as_parameter_list(parameters, call)
  slots <- lapply(names(columns), function(name) {
    if (name %in% names(model$matrices)) {
      stop_tempera("Matrix {.var {name}} cannot vary by run.", "argument", call = call)
    }
    slots <- parameter_slots(model, name)
    if (length(slots) == 0) {
      stop_unknown_parameter(name, names(model$parameter_values), model, list(call = call))
    }
    arg <- paste0("parameters$", name)
    if (is.logical(columns[[name]])) columns[[name]] <- as.double(columns[[name]])
    check_numbers(columns[[name]], allow_infinite = TRUE, arg = arg, call = call)
    if (length(columns[[name]]) != runs) {
      stop_argument(columns[[name]], "one number for each run", FALSE, arg, call)
    }
    slots
  })
  # A column for one level refines a column for the whole.
  order <- order(lengths(slots))
  source <- rep(order, lengths(slots)[order])
  slots <- as.character(unlist(slots[order]))
  kept <- !duplicated(slots)
  values <- as.double(unlist(columns[source[kept]], use.names = FALSE))
  matrix(values, sum(kept), runs, byrow = TRUE, dimnames = list(slots[kept], NULL))
}

check_parameters_set <- function(model, rows, free, call) {
  unset <- setdiff(unset_parameters(model), free)
  if (length(unset) > 0) unset <- intersect(unset, unlist(needed_parameters(model, rows)))
  if (length(unset) == 0) {
    return()
  }
  name <- unset[1]
  known <- setdiff(c(defined_names(model), names(model$parameter_values)), c(unset, reserved_names))
  is_flow <- name %in% vapply(model$flows, `[[`, "", "name")
  stop_tempera(
    c(
      "Parameter{?s} {.var {unset}} {?has/have} no value.",
      i = "{.var {name}} appears in {.code {parameter_usage(model, name)[1]}}.",
      i = if (is_flow) "To count the flow of that name, write {.code incidence({name})}.",
      suggest_name(name, known),
      i = "Give values in {.arg parameters}."
    ),
    "parameter",
    call = call
  )
}
