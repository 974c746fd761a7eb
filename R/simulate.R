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
#'   stratified compartment, and `"I[old]"` one. Their values do not depend on which are asked for.
#' @param backend The threads to use; see [backend_threads()].
#' @return A data frame with `run`, `time` and a column for each compartment, definition and output.
#'   Its `"seed"` attribute is as [stats::simulate()] describes.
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
  if (missing(times)) check_given(times)
  request <- list(
    model = object, times = times, engine = engine, t0 = t0, has_t0 = !missing(t0),
    outputs = outputs
  )
  plan <- simulation_plan(request, parameters %||% list(), nsim, call)
  nsim <- max(as.double(nsim), dim(plan$varying)[2])
  check_output_size(nsim * plan$values, call)
  start <- seed_attribute(seed)
  note_plan_step(plan, engine)
  streams <- from_rust(rust_streams(resolve_seed(seed), nsim))
  result <- rust_simulate(plan$simulation, plan$varying, streams, TRUE, NULL, rust_session(backend))
  result <- from_runs(result, plan$model)
  if (length(result$failed) > 0) stop_failed_runs(result, plan$model, call)
  if (!is.null(plan$dates)) result$time <- rep(plan$dates, nsim)
  `attr<-`(simulation_frame(result, plan$names), "seed", start)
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

# The spacing of evenly spaced times, or NA.
default_window <- function(times) {
  count <- length(times)
  if (count < 2) {
    return(NA_real_)
  }
  spacing <- (times[count] - times[1]) / (count - 1)
  rounding <- 1e-8 * spacing + 4 * .Machine$double.eps * max(abs(times[c(1, count)]))
  if (isTRUE(max(abs(times[-1] - times[-count] - spacing)) <= rounding)) spacing else NA_real_
}

panel_window <- function(model, rows, times, call) {
  needed <- .subset2(model$outputs, "default_window")[rows]
  if (!any(needed)) {
    return(Inf)
  }
  window <- default_window(times)
  if (is.na(window)) {
    reason <- if (length(times) == 1) "there is only one time" else "the times are unevenly spaced"
    stop_window(model$outputs$base[rows[needed][1]], reason, call, times)
  }
  window
}

# The times, and the start of every window that an output could count over. Stops change a
# Gillespie run and the rounding of others, so runs have them all, whichever outputs are asked for.
all_stops <- function(model, engine, times, window, t0) {
  widths <- unique.default(model$flat$incidences$window)
  widths[widths == 0] <- window
  # An output whose window is off a stepped engine's grid is refused only if it is asked for.
  steps <- widths / (engine[["dt"]] %||% widths)
  widths <- widths[which(abs(steps - round(steps)) < 1e-6)]
  starts <- rep(times, length(widths)) - rep(widths, each = length(times))
  unique.default(c(times, starts[starts > (t0 %||% -Inf)]))
}

# `times` suggest a length for the window.
stop_window <- function(name, reason, call = rlang::caller_env(), times = NULL, advice = NULL) {
  stop_tempera(
    c(
      "The window of {.fn incidence} in {.var {name}} is ambiguous, because {reason}.",
      i = "If every value covers the same length of time, give it, as in
           {.code incidence(flow, window = {usual_gap_text(times)})}.",
      i = "For everything since the previous value, write {.code window = \"since_last\"}.",
      advice
    ),
    "window",
    call = call
  )
}

# As code, so that months in years are 1 / 12.
usual_gap_text <- function(times) {
  if (length(times) < 2) {
    return("7")
  }
  gaps <- diff(times)
  middle <- stats::quantile(gaps, 0.5, type = 1)
  gap <- mean(gaps[gaps >= 0.8 * middle & gaps <= 1.2 * middle])
  if (gap < 0.6) {
    return(paste("1 /", round(1 / gap)))
  }
  format(if (isTRUE(abs(round(gap) - gap) < 0.2 * gap)) round(gap) else signif(gap, 3))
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
