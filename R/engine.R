#' Ways to run a model
#'
#' One model runs on any engine. The first two are deterministic and the others stochastic.
#'
#' * `engine_ode()` solves the differential equations with an adaptive step, and changes to a stiff
#'   method when a run needs one and the model has at most 1,000 equations.
#' * `engine_difference()` moves `rate * dt` at each step, scaled down where a source would be
#'   overdrawn.
#' * `engine_chain_binomial()` draws the exits from each compartment together, leaving with
#'   probability `1 - exp(-hazard * dt)`. Inflows are Poisson.
#' * `engine_gillespie()` simulates every event exactly, also when rates depend on time.
#'
#' A unit leaves only at the end of a step, so the chain binomial turns a mean stay of `1 / hazard`
#' into `dt / (1 - exp(-hazard * dt))`, about half a step more for each stage. Difference equations
#' keep a mean stay unless it is shorter than a step. When a stay is over a tenth too long,
#' `simulate()` and [calibration()] give a message of class `tempera_message_coarse_step`, with a
#' `dt` that would do. They judge the rates in the initial state, with estimated parameters at the
#' medians of their priors. For one model, the message is repeated only to advise a smaller step.
#'
#' A run fails, with its reason, after 100 million events, 10 million steps, or a million scheduled
#' events or jumps of its rates in time.
#'
#' @section Small values:
#' The deterministic engines keep counts and states accurate in relative terms far into an
#' epidemic's tail, and between epidemics. In the ODE a value below `atol` is held to a relative
#' error of `10 * rtol` a step, down to 1e-280. A value that rises from zero is held to it from
#' `atol / 1000` on, so the first counts out of 20 or more stages are rough while below 1e-20.
#'
#' A flow from an empty source moves nothing, whatever its formula then gives. In a rate or an
#' observation model, a share of an empty group, such as `I / (S + I + R)`, is 0.
#'
#' @section Conditions on the state:
#' The ODE finds the moment at which a comparison such as `I > 500` changes, or a rounded value of
#' at most 100 does. Where the rates on both sides push the state back, it stays at the threshold,
#' and each side acts for the share of the time that keeps it there. An output that repeats the
#' comparison then shows either side. A condition that acts through another compartment makes the
#' state swing about its threshold, and swings smaller than `100 * rtol` of the threshold are
#' averaged.
#'
#' @param rtol,atol The relative and absolute error allowed in each step. If a compartment
#'   starts between 0 and 1, as the seed of a model in proportions does, `atol` is in units of the
#'   smallest such.
#' @param dt The length of a step. Output times must be whole numbers of steps after `t0`.
#' @return An object of class `tempera_engine`, for the `engine` argument of
#'   [`simulate()`][simulate.tempera_model] and of a calibration.
#' @examples
#' decay <- compartment_model(flow(X, NULL) ~ 0.5 * X, init = list(X = 100))
#' simulate(decay, times = 1:2, engine = engine_ode())
#' simulate(decay, times = 1:2, engine = engine_difference(dt = 0.5))
#' simulate(decay, times = 1:2, engine = engine_chain_binomial(dt = 0.25), seed = 1)
#' simulate(decay, times = 1:2, engine = engine_gillespie(), seed = 1)
#' @name engines
NULL

#' @rdname engines
#' @export
engine_ode <- function(rtol = 1e-6, atol = 1e-6, ...) {
  check_no_dots(...)
  if (!missing(rtol)) check_number(rtol, min = 1e-14, below = 1)
  if (!missing(atol)) check_number(atol, above = 0)
  new_engine(list(name = "ode", rtol = as.double(rtol), atol = as.double(atol)))
}

#' @rdname engines
#' @export
engine_difference <- function(dt, ...) {
  check_no_dots(...)
  check_number(dt, above = 0)
  new_engine(list(name = "difference", dt = as.double(dt)))
}

#' @rdname engines
#' @export
engine_chain_binomial <- function(dt, ...) {
  check_no_dots(...)
  check_number(dt, above = 0)
  new_engine(list(name = "chain_binomial", dt = as.double(dt)))
}

#' @rdname engines
#' @param ... Must be empty.
#' @export
engine_gillespie <- function(...) {
  check_no_dots(...)
  new_engine(list(name = "gillespie"))
}

new_engine <- function(settings) `class<-`(settings, "tempera_engine")

# The settings of each engine, and what each must stay below.
engine_limits <- list(
  ode = c(rtol = 1, atol = Inf), difference = c(dt = Inf), chain_binomial = c(dt = Inf),
  gillespie = double()
)

check_engine <- function(engine, call = rlang::caller_env()) {
  if (!inherits(engine, "tempera_engine")) {
    stop_argument(engine, "an engine, such as `engine_ode()`", FALSE, "engine", call)
  }
  name <- if (is.list(engine)) .subset2(engine, "name")
  limits <- if (is_string(name)) engine_limits[[name]]
  if (is.null(limits)) stop_damaged_part(engine, "name", call)
  for (setting in names(limits)) {
    value <- .subset2(engine, setting)
    valid <- is_number(value) && value > 0 && value < limits[[setting]]
    if (!valid) stop_damaged_part(engine, setting, call)
  }
  if (length(engine) > length(limits) + 1) check_known_parts(engine, c("name", names(limits)), call)
  invisible(engine)
}

is_stochastic <- function(engine) engine$name %in% c("chain_binomial", "gillespie")

engine_description <- function(engine) {
  engine <- unclass(engine)
  if (length(engine) == 1) engine$name else `names<-`(list(engine[-1]), engine$name)
}

#' @export
format.tempera_engine <- function(x, ...) {
  check_engine(x)
  switch(x$name,
    ode = sprintf("ODE (rtol = %g, atol = %g)", x$rtol, x$atol),
    difference = sprintf("difference equations (dt = %g)", x$dt),
    chain_binomial = sprintf("chain binomial (dt = %g)", x$dt),
    gillespie = "Gillespie"
  )
}

#' @export
print.tempera_engine <- function(x, ...) {
  cat("<engine> ", format(x, ...), "\n", sep = "")
  invisible(x)
}
