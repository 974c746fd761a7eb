# A prediction is a data frame of runs, with an attribute `about`:
#   title, caveat, note  its labels
#   series               the outputs that were fitted
#   observed             the data that it can be compared with: variable, time, value
#   windows              by output, the time that a count covers; Inf since the time before
#   draws, seed          each run's parameters before any scenario, and the source of its noise

new_prediction <- function(runs, about) {
  structure(runs, class = c("tempera_prediction", "data.frame"), about = about)
}

#' @export
`[.tempera_prediction` <- function(x, ...) {
  part <- NextMethod()
  if (!is.data.frame(part)) {
    part
  } else if (all(c("run", "time") %in% names(part)) && length(part) > 2) {
    new_prediction(part, attr(x, "about"))
  } else {
    structure(part, class = "data.frame", about = NULL)
  }
}

#' @export
print.tempera_prediction <- function(x, ...) {
  print_page(prediction_page(x))
  invisible(x)
}

prediction_page <- function(x) {
  about <- attr(x, "about")
  shown <- if (nrow(x) > 30) 6 else nrow(x)
  list(
    title = about$title,
    caveat = about$caveat,
    facts = c(
      Runs = format_count(length(unique(x$run))),
      Times = if (nrow(x) > 0) {
        paste0(length(unique(x$time)), ", from ", format(min(x$time)), " to ", format(max(x$time)))
      }
    ),
    table = format_table(x[seq_len(shown), seq_len(min(length(x), 12)), drop = FALSE], FALSE),
    notes = c(
      about$note,
      if (length(x) > 12) paste("More columns:", toString(names(x)[-(1:12)], width = 200)),
      if (shown < nrow(x)) {
        paste("The first", shown, "of", format_count(nrow(x)), "rows; summary() gives intervals.")
      }
    )
  )
}

prediction_outputs <- function(x) {
  setdiff(names(x)[vapply(x, is.numeric, logical(1))], c("run", "time"))
}

#' Summarise and plot a prediction
#'
#' @param object,x The result of [predict()][predict.tempera_fit] or [prior_predictive()].
#' @param probs The probabilities of the quantiles to report.
#' @param outputs Names of the compartments, definitions or outputs to show. `"I"` stands for all
#'   the levels of a stratified one. By default `summary()` takes all of them, and `plot()` the
#'   series that were fitted.
#' @param levels The probability that each band holds.
#' @param runs How many single runs to draw over the bands. Bands are pointwise, so where the timing
#'   of a peak is uncertain they look flatter than any run.
#' @param data Whether to show the data.
#' @param ... Must be empty.
#' @return `summary()` gives a data frame with a row for each output and time: `variable`, `time`,
#'   `mean`, `sd` and the quantiles. `plot()` gives a ggplot of the median, the bands and the data,
#'   with a panel for each series and stratum.
#' @family predictions
#' @examples
#' model <- compartment_model(
#'   onset = flow(S, I) ~ beta * S * I / 370,
#'   flow(I, R) ~ 0.5 * I,
#'   cases ~ Poisson(0.4 * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(model, school_flu, priors_uniform(beta = c(0.5, 1.5)))
#' runs <- prior_predictive(problem, ndraws = 200, seed = 1)
#' head(summary(runs, outputs = "cases"))
#' plot(runs, outputs = c("cases", "I"), runs = 10)
#' @export
summary.tempera_prediction <- function(object, probs = c(0.05, 0.5, 0.95), outputs = NULL, ...) {
  check_no_dots(...)
  probs <- check_probs(probs)
  outputs <- match_variables(outputs, prediction_outputs(object))
  new_summary(summarise_prediction(object, outputs, probs), attr(object, "about")$caveat)
}

summarise_prediction <- function(x, outputs, probs) {
  layout <- run_layout(x)
  statistics <- lapply(outputs, function(name) summarise_runs(layout$arrange(x[[name]]), probs))
  data.frame(
    variable = rep(outputs, each = length(layout$times)), time = rep(layout$times, length(outputs)),
    do.call(rbind, statistics)
  )
}

# The increasing `times`, and a function to `arrange` a column with a row per time and a column per
# run.
run_layout <- function(x) {
  if (nrow(x) == 0) stop_tempera("The prediction has no rows.", "argument", call = NULL)
  times <- x$time[x$run == x$run[1]]
  runs <- nrow(x) %/% length(times)
  regular <- !is.unsorted(x$run) && !is.unsorted(times, strictly = TRUE) &&
    identical(unclass(x$time), rep(unclass(times), runs))
  if (regular) {
    return(list(times = times, arrange = function(values) matrix(values, ncol = runs)))
  }
  # The user has dropped or reordered rows.
  times <- sort(unique(x$time))
  cells <- cbind(match(unclass(x$time), unclass(times)), match(x$run, sort(unique(x$run))))
  empty <- matrix(NA_real_, length(times), max(cells[, 2]))
  list(times = times, arrange = function(values) replace(empty, cells, values))
}
