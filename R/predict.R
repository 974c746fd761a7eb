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
#' @section Stochastic models:
#' When a particle filter gave the likelihood, each run follows a path that the filter drew given
#' the data. When ABC fitted a compartment model on a stochastic engine, each run repeats one that
#' the fit kept, with its simulated observations. Either way it goes on from the last observation
#' with random numbers of its own. For an adjusted fit, or one whose runs this release cannot
#' repeat, the model is run at each draw until it comes within the tolerance, which can take about
#' as long as the fit did. A [function_model()] has no state to go on from, and is run afresh.
#'
#' A scenario leaves that past as it was. New parameters and inputs apply after the last
#' observation. An event may be at that time or later, and an earlier one is an error. To ask what
#' would have happened, use `from = "start"`, for the baseline too.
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
#' @param events A list of [at_time()] events.
#' @param keep_events `TRUE` adds `events` to the model's own, and `FALSE` puts them in their place.
#'   It is needed when the model has events and `events` holds only new ones. Otherwise `events` is
#'   the whole list, as in `c(model$events, list(...))`, or `list()` for none.
#' @param ndraws The number of runs.
#' @param seed The seed. For `predict()` it defaults to the fit's own, so that predictions repeat
#'   and are paired; for `prior_predictive()` it is drawn from R's generator.
#' @param outputs Names of the compartments, definitions and outputs to report; by default all.
#'   Their values do not depend on which others are asked for.
#' @param noise Whether to add the noise of the observation models. `FALSE` gives their means.
#' @param newdata A data frame with a time column named as the data's, and a column for each known
#'   value.
#' @param from `"filtered"` goes on from a past that agrees with the data, and is the default for
#'   the stochastic fits described below. `"start"` runs the model afresh.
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
                                noise = TRUE, newdata = NULL, from = NULL, keep_events = NULL,
                                backend = backend_threads()) {
  check_no_dots(...)
  object <- check_fit(object)
  call <- rlang::current_env()
  events <- scenario_events(object$problem$model, events, keep_events, call)
  changes <- list(parameters = parameters, inputs = inputs, events = events)
  request <- list(
    times = times, outputs = outputs, noise = noise, newdata = newdata, backend = backend,
    kept_noise = noise
  )
  prediction <- predict_fit(object, ndraws, seed, from, changes, request, call)
  warn_if_unfinished(object)
  prediction
}

predict_fit <- function(fit, ndraws, seed, from, changes, request, call) {
  check_count(ndraws, max = max_draws, allow_null = TRUE, call = call)
  check_flag(request$noise, arg = "noise", call = call)
  check_backend(request$backend, call)
  seeds <- prediction_seeds(seed %||% fit$seed, call)
  request$seed <- seeds[2]
  rows <- resample_rows(fit$weights, ndraws %||% default_ndraws(fit, request$noise), seeds[1])

  is_scenario <- changes_values(changes) || !is.null(changes$events)
  continues <- continues_runs(fit, from, call)
  if (is_scenario && is.null(from) && keeps_runs(fit)) {
    check_scenario_acts(fit, prediction_times(fit$problem, request, call)$values, changes, call)
  }
  if (continues) {
    request$history <- run_history(fit, rows, seeds[3], request$backend, call)
    rows <- request$history$rows
  }
  prediction <- predict_draws(fit$problem, fit$draws[rows, , drop = FALSE], changes, request, call)
  if (is_scenario && continues) {
    inform_tempera(
      c(
        "Runs keep a past that agrees with the data, so the scenario applies at and after the last
         observation.",
        i = "To apply it throughout, use {.code from = \"start\"} here and for the baseline."
      ),
      "filtered_scenario"
    )
  }
  label_prediction(prediction, list(
    title = prediction_title(fit, is_scenario), caveat = fit_caveat(fit),
    note = if (continues) continued_note(is_scenario)
  ))
}

#' @rdname predict.tempera_fit
#' @param problem A problem, from [calibration()].
#' @export
prior_predictive <- function(problem, times = NULL, ndraws = 1000, seed = NULL, ...,
                             outputs = NULL, noise = TRUE, newdata = NULL,
                             backend = backend_threads()) {
  check_no_dots(...)
  problem <- check_problem(problem)
  check_count(ndraws, max = max_draws)
  check_flag(noise)
  call <- rlang::current_env()
  check_backend(backend, call)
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

# Seeds that pick the draws, drive the runs, and redraw kept runs. None is the sampler's.
prediction_seeds <- function(seed, call) {
  from_rust(rust_streams(resolve_seed(seed, call), 3))
}

default_ndraws <- function(fit, noise) {
  if (is_point(fit) && !is_random(fit$problem, noise)) 1 else 1000
}

is_random <- function(problem, noise) {
  is_function_model(problem$model) || is_stochastic(problem$engine) ||
    (noise && length(problem$model$observations) > 0)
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

label_prediction <- function(prediction, labels) {
  new_prediction(prediction, c(labels, attr(prediction, "about")))
}

# Runs of the fitted series to hold against the data. Their noise is fresh: that of a kept run was
# selected for being close to the data, and would make the intervals too narrow.
predict_series <- function(fit, outputs = NULL, ndraws = NULL, seed = NULL, noise = TRUE,
                           call = rlang::caller_env()) {
  fit <- check_fit(fit, call)
  series <- if (!is_function_model(fit$problem$model)) fit$problem$series$name
  request <- list(outputs = outputs %||% series, noise = noise, backend = backend_threads())
  predict_fit(fit, ndraws, seed, NULL, list(), request, call)
}
