#' What a scenario averts
#'
#' Compares scenarios with a baseline run by run. Run `i` of every prediction has the same draw of
#' the parameters, so the interval of a difference is the uncertainty of the effect itself, and is
#' often far narrower than those of its two sides.
#'
#' Each run is first reduced to one number, its `measure`:
#'
#' * `"total"`: the sum over the times. It is the default for an output that counts with
#'   `incidence()`. Where windows overlap, as with weekly counts predicted every day, each is
#'   counted once, back from the last time.
#' * `"final"`: the value at the last time, and the default for any other output.
#' * `"peak"`: the largest value.
#'
#' The levels of a stratified output are given singly, and summed. Predictions include the noise of
#' the observation models; make them with `noise = FALSE` to leave it out of the intervals.
#'
#' @param baseline A prediction, from [predict()][predict.tempera_fit].
#' @param ... Predictions from the same fit, with the same `times`, `ndraws` and `seed`, named as
#'   they should be labelled.
#' @param outputs Names of the outputs to compare; by default, the series that were fitted.
#' @param measure `"total"`, `"final"` or `"peak"`; by default, chosen for each output.
#' @param probs The probabilities of the quantiles to report.
#' @param x A comparison of scenarios.
#' @param level The probability that a band holds.
#' @return A data frame with the columns `variable`, `measure`, `scenario`, `quantity`, `mean`, `sd`
#'   and the quantiles. `quantity` is `"value"`, `"averted"` (the baseline minus the scenario) or
#'   `"% averted"`, which leaves out runs whose baseline is 0. `plot()` gives a ggplot of the
#'   scenarios' bands.
#' @family predictions
#' @examples
#' model <- compartment_model(
#'   onset = flow(S, I) ~ beta * ifelse(t >= 10, contact, 1) * S * I / 370,
#'   flow(I, R) ~ 0.5 * I,
#'   cases ~ Poisson(0.4 * incidence(onset)),
#'   init = list(S = 369, I = 1), parameters = list(contact = 1)
#' )
#' problem <- calibration(model, school_flu, priors_uniform(beta = c(0.5, 1.5)))
#' fit <- bayes_posterior(problem, particles = 300, seed = 1)
#' effect <- compare_scenarios(
#'   predict(fit, ndraws = 200),
#'   closure = predict(fit, ndraws = 200, parameters = list(contact = 0.5))
#' )
#' effect
#' plot(effect)
#' @export
compare_scenarios <- function(baseline, ..., outputs = NULL, measure = NULL,
                              probs = c(0.05, 0.5, 0.95)) {
  check_class(baseline, "tempera_prediction", "a prediction from {.fn predict}")
  scenarios <- labelled_dots(...)
  if (length(scenarios) == 0) {
    stop_tempera("Give at least one scenario to compare with {.arg baseline}.", "argument")
  }
  if (!is.null(measure)) measure <- check_choice(measure, c("total", "final", "peak"))
  probs <- check_probs(probs)
  outputs <- match_variables(outputs %||% default_outputs(baseline), prediction_outputs(baseline))
  for (name in names(scenarios)) check_paired(scenarios[[name]], baseline, name, outputs)

  predictions <- c(list(baseline = baseline), scenarios)
  call <- rlang::current_env()
  sets <- output_sets(outputs)
  rows <- Map(scenario_rows, sets, names(sets), list(predictions), list(measure), list(probs),
    list(call)
  )
  about <- attr(baseline, "about")
  about$title <- "Scenarios"
  about$note <- unique(unlist(lapply(scenarios, function(x) attr(x, "about")$note)))
  structure(
    new_summary(do.call(rbind, c(unname(rows), make.row.names = FALSE)), about$caveat),
    class = c("tempera_scenarios", "tempera_summary", "data.frame"), about = about,
    predictions = lapply(predictions, function(x) x[c("run", "time", outputs)])
  )
}

check_paired <- function(scenario, baseline, name, outputs, call = rlang::caller_env()) {
  check_class(scenario, "tempera_prediction", "a prediction from {.fn predict}",
    arg = name, call = call
  )
  ours <- attr(scenario, "about")
  theirs <- attr(baseline, "about")
  same <- function(a, b) length(a) == length(b) && all(a == b)
  difference <- if (!identical(ours$draws, theirs$draws) || !identical(ours$seed, theirs$seed)) {
    "fit, {.arg ndraws} and {.arg seed}"
  } else if (!same(scenario$run, baseline$run) || !same(scenario$time, baseline$time)) {
    "runs and {.arg times}"
  } else if (!identical(ours$from, theirs$from) || !identical(ours$noise, theirs$noise)) {
    "{.arg from} and {.arg noise}"
  } else if (!all(outputs %in% names(scenario))) {
    "{.arg outputs}"
  }
  if (!is.null(difference)) {
    stop_tempera(
      c(
        "{.arg {name}} is not paired with the baseline.",
        i = paste0("Predict both with the same ", difference, ".")
      ),
      "argument",
      call = call
    )
  }
}

# Each output alone, and then the levels of each stratified one together.
output_sets <- function(outputs) {
  strata <- split(outputs, in_order(base_name(outputs)))
  strata <- strata[lengths(strata) > 1]
  names(strata) <- sprintf("sum(%s)", names(strata))
  c(stats::setNames(as.list(outputs), outputs), strata)
}

scenario_rows <- function(outputs, variable, predictions, measure, probs, call) {
  window <- unname(attr(predictions[[1]], "about")$windows[outputs[1]]) %||% NA
  measure <- measure %||% if (is.na(window)) "final" else "total"
  values <- lapply(predictions, measure_runs, outputs, measure, window, call)
  baseline <- values[[1]]
  effects <- lapply(values[-1], function(value) {
    averted <- baseline - value
    list(value, averted, ifelse(baseline == 0, NA, 100 * averted / baseline))
  })
  data.frame(
    variable = variable, measure = measure,
    scenario = rep(names(predictions), c(1, lengths(effects))),
    quantity = c("value", rep(c("value", "averted", "% averted"), length(effects))),
    summarise_runs(do.call(rbind, c(list(baseline), unlist(unname(effects), FALSE))), probs)
  )
}

# One number per run, for the sum of `outputs`.
measure_runs <- function(x, outputs, measure, window, call) {
  layout <- run_layout(x)
  times <- as.numeric(layout$times)
  values <- layout$arrange(Reduce(`+`, unclass(x)[outputs]))
  reported <- rowSums(!is.na(values)) > 0
  if (!any(reported)) {
    return(rep(NA_real_, ncol(values)))
  }
  values <- values[reported, , drop = FALSE]
  switch(measure,
    final = values[nrow(values), ],
    peak = values[cbind(max.col(t(values), "first"), seq_len(ncol(values)))],
    total = colSums(values[tiling_rows(times[reported], window, outputs[1], call), , drop = FALSE])
  )
}

# The times whose windows follow one another without gap or overlap, back from the last.
tiling_rows <- function(times, window, output, call) {
  if (!is.finite(window)) {
    return(seq_along(times))
  }
  steps <- (max(times) - times) / window
  rows <- which(abs(steps - round(steps)) < 1e-8)
  if (length(rows) < floor(max(steps) + 1e-8) + 1) {
    stop_tempera(
      c(
        "{.code {output}} counts over windows of {window}, which leave gaps between these times.",
        i = "For a total, predict at {.arg times} that are {window} apart."
      ),
      "argument",
      call = call
    )
  }
  rows
}

#' @rdname compare_scenarios
#' @export
plot.tempera_scenarios <- function(x, outputs = NULL, level = 0.9, ...) {
  check_no_dots(...)
  check_number(level, above = 0, below = 1)
  predictions <- attr(x, "predictions")
  if (is.null(predictions)) {
    stop_tempera("To plot a comparison, keep all of its columns.", "argument")
  }
  about <- attr(x, "about")
  available <- prediction_outputs(predictions[[1]])
  outputs <- match_variables(outputs %||% first_panels(available), available)
  bands <- Map(prediction_bands, predictions, list(outputs), level, names(predictions))
  colours <- stats::setNames(plot_colours(length(predictions)), names(predictions))
  plot_bands(do.call(rbind, bands), outputs, about, colours) +
    data_layers(about$observed, outputs, range(predictions[[1]]$time))
}
