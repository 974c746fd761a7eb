#' Simulate a model
#'
#' Runs a model, with the noise of its observation models. One seed gives one result for any number
#' of threads, and run 3 is the same run whatever `nsim` is.
#'
#' A rate that is negative or not finite is an error, as is any other failed run. One call returns
#' at most 500 million values.
#'
#' @param object A model made by [compartment_model()].
#' @param nsim The number of runs.
#' @param seed A whole number. By default one is drawn from R's generator, so [set.seed()] works.
#' @param ... Must be empty.
#' @param times Increasing output times, which may include `t0`. With dates, `t` counts days from
#'   the first.
#' @param parameters Values that add to or replace the model's: a named list or vector, or a data
#'   frame with a row for each run. A name is a whole parameter or one level, such as `beta[old]`.
#' @param engine How to run the model; see [engines].
#' @param t0 The start: a number, a date, or a one-sided formula of parameters, such as `~ -tau`.
#' @param outputs The names of the columns to return, by default all. `"I"` gives every level of a
#'   stratified compartment, and `"I[old]"` one.
#' @param backend The threads to use; see [backend_threads()].
#' @return A data frame with `run`, `time` and a column for each compartment, definition and output.
#' @importFrom stats simulate
#' @export
#' @examples
#' sir <- compartment_model(
#'   infection = flow(S, I) ~ beta * S * I / 1000,
#'   flow(I, R) ~ gamma * I,
#'   cases ~ Poisson(incidence(infection)),
#'   init = list(S = 990, I = 10),
#'   parameters = list(beta = 0.6, gamma = 0.2)
#' )
#' simulate(sir, nsim = 2, seed = 1, times = c(7, 14), engine = engine_gillespie())
#' simulate(sir, times = 30, parameters = data.frame(beta = c(0.3, 0.6)), outputs = "R")
simulate.tempera_model <- function(object, nsim = 1, seed = NULL, ..., times, parameters = NULL,
                                   engine = engine_ode(), t0 = 0, outputs = NULL,
                                   backend = backend_threads()) {
  call <- environment()
  check_no_dots(...)
  if (!missing(nsim)) check_count(nsim)
  check_engine(engine)
  check_times(times)
  # Without its class, the model's parts are read without dispatch.
  model <- unclass(check_model(object, call))
  dates <- if (is_date(times)) times
  if (!is.null(dates) || !missing(t0)) {
    model <- start_model(model, t0, dates, call)
    t0 <- if (is_formula(t0)) 0 else days_since(t0, model$origin)
    times <- days_since(times, model$origin)
  }
  times <- as.double(times)
  first <- if (is.null(model$start)) t0
  check_output_times(times, first, call)
  if (length(model$inputs) > 0) check_input_range(model, first, times[length(times)], call)

  varying <- matrix(0, 0, 1)
  if (is.data.frame(parameters)) {
    model <- split_parameters(model, names(parameters), call)
    varying <- parameters_by_run(model, parameters, nsim, call)
    nsim <- max(nsim, ncol(varying))
  } else if (!is.null(parameters)) {
    model <- set_parameters(model, parameters, call)
  }
  rows <- output_indices(model, outputs, call)
  free <- dimnames(varying)[[1]]
  if (anyNA(model$parameter_values)) check_parameters_set(model, rows, free, call)
  check_output_size(as.double(nsim) * length(times) * length(rows), call)

  panel <- list(
    outputs = rows - 1L, times = times, window = panel_window(model, rows, times, call),
    known = list()
  )
  simulation <- new_simulation(model, engine, t0, free, list(panel), call)
  streams <- from_rust(rust_streams(resolve_seed(seed), as.double(nsim)))
  result <- rust_simulate(simulation, varying, streams, TRUE, NULL, rust_session(backend))
  result <- from_rust(result, model)
  if (length(result$failed) > 0) stop_failed_runs(result, model, call)
  if (!is.null(dates)) result$time <- rep(dates, nsim)
  simulation_frame(result, .subset2(model$outputs, "name")[rows])
}

check_model <- function(model, call) {
  if (!is.list(model) || is.null(.subset2(model, "parameter_values"))) {
    if (inherits(model, "tempera_function_model")) {
      stop_tempera("A function model has no times or engine; call its function.", "argument",
        call = call
      )
    }
    stop_tempera("The model is damaged, or was not made by {.fn compartment_model}.", "damaged",
      call = call
    )
  }
  if (!identical(.subset2(model, "format_version"), format_version)) check_format(model, call)
  check_model_parts(model, call)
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

# Refuses before the runs' streams are allocated.
check_output_size <- function(values, call) {
  if (values > rust_max_values()) {
    stop_tempera(
      c(
        "The result would hold {format_count(values)} values; the limit is
         {rust_max_values() / 1e6} million.",
        i = "Ask for fewer runs, times or {.arg outputs}."
      ),
      "limit",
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

# The spacing of evenly spaced times, or NA.
default_window <- function(times) {
  count <- length(times)
  if (count < 2) {
    return(NA_real_)
  }
  spacing <- (times[count] - times[1]) / (count - 1)
  rounding <- 1e-8 * spacing + 4 * .Machine$double.eps * max(abs(times[c(1, count)]))
  if (max(abs(times[-1] - times[-count] - spacing)) <= rounding) spacing else NA_real_
}

panel_window <- function(model, rows, times, call) {
  needed <- .subset2(model$outputs, "default_window")[rows]
  if (!any(needed)) {
    return(Inf)
  }
  window <- default_window(times)
  if (is.na(window)) {
    reason <- if (length(times) == 1) "there is only one time" else "the times are unevenly spaced"
    stop_window(model$outputs$base[rows[needed][1]], reason, call)
  }
  window
}

stop_window <- function(name, reason, call = rlang::caller_env()) {
  stop_tempera(
    c(
      "The window of {.fn incidence} in {.var {name}} is ambiguous, because {reason}.",
      i = "For a fixed length, such as a week, write {.code incidence(flow, window = 7)}.",
      i = "For everything since the previous time, write {.code window = \"since_last\"}."
    ),
    "window",
    call = call
  )
}

# What Rust needs to run a model. `free` names the slots that vary by run.
new_simulation <- function(model, engine, t0, free, panels, call = rlang::caller_env()) {
  check_origin(model, call)
  values <- model$parameter_values
  slots <- match(free, names(values))
  names(values) <- NULL
  values[is.na(values)] <- 0
  values[slots] <- 0
  list(
    model = model$flat, engine = engine_description(engine),
    t0 = if (is.numeric(t0)) as.double(t0) else 0, parameters = values, free = slots - 1L,
    panels = panels
  )
}

simulation_frame <- function(result, names) {
  columns <- c(result[c("run", "time")], result$columns)
  names(columns) <- c("run", "time", names)
  new_frame(columns, length(result$run))
}
