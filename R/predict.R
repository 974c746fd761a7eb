#' Predictive runs, forecasts and scenarios
#'
#' `predict()` runs the model at draws from a fit, with the noise of its engine and observation
#' models. Times past the data give a forecast. Changed `parameters`, `inputs` or `events` give a
#' scenario. `prior_predictive()` runs it at draws from the priors, which shows before any fit
#' whether they allow anything like the data.
#'
#' @section Scenarios:
#' Predictions from one fit with the same `ndraws` and `seed` are paired: run `i` of each has the
#' same draw and the same random numbers. [compare_scenarios()] gives their differences.
#'
#' @section Fits by particle filter:
#' When a particle filter gave the likelihood, each run follows a path that the filter drew given
#' the data, and goes on from where that path ends. A scenario then takes effect only after the last
#' observation. To ask what would have happened, use `from = "start"`, for the baseline too.
#'
#' @section An estimated start:
#' `times` may begin before the start of some runs. Until it starts, a run stays at its initial
#' state and counts nothing.
#'
#' @section Windows and known values:
#' Each series keeps the window it was fitted with, so a weekly count stays weekly at any `times`.
#' A count `"since_last"` starts at the previous time, or for the first time at the previous report,
#' and is `NA` on rows of the data that did not report it. An output that reads a known value, such
#' as a denominator, uses the data's; give those of other times in `newdata`.
#'
#' @param object A fit or a [point_fit()].
#' @param times The times to report: numbers or, if the data have dates, dates. By default, those of
#'   `newdata` or else of the data. For a [function_model()], positions in its result.
#' @param parameters A named list of new values for fixed or estimated parameters. A formula gives a
#'   value for each draw, as in `list(beta = ~ 0.5 * beta)`.
#' @param inputs A named list of [time_series()] that replace the model's.
#' @param events A list of [at_time()] events that replaces all of the model's. To add to
#'   them, pass `c(model$events, list(...))`.
#' @param ndraws The number of runs.
#' @param seed The seed. For `predict()` it defaults to the fit's own, so that predictions repeat
#'   and are paired; for `prior_predictive()` it is drawn from R's generator.
#' @param outputs Names of the compartments, definitions and outputs to report; by default all.
#' @param noise Whether to add the noise of the observation models. `FALSE` gives their means.
#' @param newdata A data frame with a time column named as the data's, and a column for each known
#'   value.
#' @param from `"filtered"`, the default for a fit by particle filter, or `"start"`.
#' @param backend Where runs are computed: [backend_threads()] or [backend_future()].
#' @param ... Must be empty.
#' @return A data frame with `run`, `time` and a column per output, which has
#'   [summary()][summary.tempera_prediction] and `plot()` methods. `time` holds dates when `times`
#'   does. For a function model, `time` is the position and the one output is `value`. A run that
#'   fails is `NA`, with a warning.
#' @family predictions
#' @examples
#' model <- compartment_model(
#'   onset = flow(S, I) ~ beta * S * I / 370,
#'   flow(I, R) ~ 0.5 * I,
#'   cases ~ Poisson(0.4 * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(model, school_flu[1:14, ], priors_uniform(beta = c(0.5, 1.5)))
#' fit <- bayes_posterior(problem, particles = 300, seed = 1)
#' forecast <- predict(fit, times = 1:40, ndraws = 200)
#' plot(forecast)
#'
#' slower <- predict(fit, times = 1:40, ndraws = 200, parameters = list(beta = ~ 0.8 * beta))
#' compare_scenarios(forecast, slower)
#' @export
predict.tempera_fit <- function(object, times = NULL, parameters = NULL, inputs = NULL,
                                events = NULL, ndraws = NULL, seed = NULL, ..., outputs = NULL,
                                noise = TRUE, newdata = NULL, from = NULL,
                                backend = backend_threads()) {
  check_no_dots(...)
  check_fit(object)
  check_count(ndraws, max = max_draws, allow_null = TRUE)
  check_flag(noise)
  call <- rlang::current_env()
  seeds <- prediction_seeds(seed %||% object$seed, call)
  ndraws <- ndraws %||% if (is_point(object) && !is_random(object$problem, noise)) 1 else 1000
  draws <- object$draws[resample_rows(object$weights, ndraws, seeds[1]), , drop = FALSE]

  changes <- list(parameters = parameters, inputs = inputs, events = events)
  is_scenario <- length(parameters) + length(inputs) > 0 || !is.null(events)
  particles <- filter_size(object, from, call)
  request <- list(
    times = times, outputs = outputs, noise = noise, newdata = newdata, seed = seeds[2],
    filter_particles = particles, backend = backend
  )
  prediction <- predict_draws(object$problem, draws, changes, request, call)
  warn_if_unfinished(object)
  if (is_scenario && !is.null(particles)) {
    inform_tempera(
      c(
        "Runs go on from the filtered states, so the scenario applies after the last observation.",
        i = "To apply it throughout, use {.code from = \"start\"} here and for the baseline."
      ),
      "filtered_scenario"
    )
  }
  label_prediction(prediction, list(
    title = prediction_title(object, is_scenario), caveat = fit_caveat(object),
    note = if (!is.null(particles)) filtered_note(is_scenario)
  ))
}

#' @rdname predict.tempera_fit
#' @param problem A problem, from [calibration()].
#' @export
prior_predictive <- function(problem, times = NULL, ndraws = 1000, seed = NULL, ...,
                             outputs = NULL, noise = TRUE, newdata = NULL,
                             backend = backend_threads()) {
  check_no_dots(...)
  check_problem(problem)
  check_count(ndraws, max = max_draws)
  check_flag(noise)
  call <- rlang::current_env()
  seeds <- prediction_seeds(seed, call)
  request <- list(
    times = times, outputs = outputs, noise = noise, newdata = newdata, seed = seeds[2],
    backend = backend
  )
  draws <- prior_draws(problem$priors, ndraws, seeds[1])
  prediction <- predict_draws(problem, draws, list(), request, call)
  label_prediction(prediction, list(title = "Prior predictive runs"))
}

max_draws <- 1e7

# One seed picks the draws and the other drives the runs. Neither is the one the sampler used.
prediction_seeds <- function(seed, call) {
  from_rust(rust_streams(resolve_seed(seed, call), 2))
}

is_random <- function(problem, noise) {
  is_function_model(problem$model) || is_stochastic(problem$engine) ||
    (noise && length(problem$model$observations) > 0)
}

# The size of the filter that draws each run's past, or NULL for runs from the start.
filter_size <- function(fit, from, call) {
  particles <- fit[["filter_particles"]]
  if (is.null(from)) {
    return(particles)
  }
  from <- check_choice(from, c("filtered", "start"), call = call)
  if (from == "filtered" && is.null(particles)) {
    stop_tempera(
      c(
        "This fit has no filtered states.",
        i = "They come from {.fn particle_mcmc}, or {.fn bayes_posterior} on a stochastic engine."
      ),
      "argument",
      call = call
    )
  }
  if (from == "filtered") particles
}

prediction_title <- function(fit, is_scenario) {
  title <- if (is_point(fit)) {
    "Runs at the point estimate"
  } else if (fit_status(fit) == "posterior") {
    "Posterior predictive runs"
  } else {
    paste("Runs from an", tolower(sample_label(fit)))
  }
  if (is_scenario) paste(title, "under a scenario") else title
}

filtered_note <- function(is_scenario) {
  paste0(
    "Runs are conditioned on the data up to the last observation",
    if (is_scenario) ", and the scenario applies after it", "."
  )
}

label_prediction <- function(prediction, labels) {
  new_prediction(prediction, c(labels, attr(prediction, "about")))
}

# Runs of the fitted series, for a caller that labels an unfinished fit itself.
predict_series <- function(fit, outputs = NULL, ...) {
  series <- if (!is_function_model(fit$problem$model)) fit$problem$series$name
  suppressWarnings(
    stats::predict(fit, outputs = outputs %||% series, ...),
    classes = "tempera_warning_unfinished"
  )
}
