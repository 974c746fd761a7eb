#' Learn summaries from a reference table
#'
#' Semi-automatic ABC (Fearnhead and Prangle 2012): each parameter is regressed on the simulated
#' data, and its fitted value becomes a summary. That gives one summary for each parameter, an
#' estimate of its posterior mean.
#'
#' Outbreaks that die out follow no line that also fits those that take off, and their fitted values
#' can pass for those of the data. A run has died out if its total is under a tenth of the data's,
#' where totals cannot be negative. Such runs are left out of the regression, and
#' [distance_summaries()] then compares the total too, unless you give it numbers as `scale`.
#'
#' @param table A table from [reference_table()]. Its failed runs are left out.
#' @param summaries The features to regress on, as in [distance_summaries()]. The default is every
#'   observation, and the learnt summaries then run in Rust. Features such as
#'   `function(x) c(x, sqrt(x))` allow a relation that is not linear.
#' @param ... Must be empty.
#' @return Summaries for [distance_summaries()], [adjust_regression()] or [synthetic_posterior()].
#'   They are also a function from a data set to the estimates. [coef()] gives the coefficients, a
#'   column for each parameter, and [print()] the share of its variance that is explained.
#' @references Fearnhead P and Prangle D (2012). Constructing summary statistics for approximate
#'   Bayesian computation: semi-automatic approximate Bayesian computation. *Journal of the Royal
#'   Statistical Society: Series B* 74(3), 419-474.
#' @family ABC methods
#' @examples
#' noisy <- function_model(function(p) rnorm(4, p[["theta"]]))
#' problem <- calibration(noisy, c(0.3, 1.9, 1.1, 1.7), priors(theta = prior_normal(0, 1)))
#' table <- reference_table(problem, runs = 5000, seed = 1)
#'
#' # The posterior mean is the sum of the four values over five.
#' learnt <- learn_summaries(table)
#' coef(learnt)
#' coef(abc_rejection(table, distance_summaries(learnt), quantile = 0.05))
#' @export
learn_summaries <- function(table, summaries = NULL, ...) {
  check_no_dots(...)
  table <- check_table(table)
  features <- if (!is.null(summaries)) resolve_summaries(summaries, table$problem)
  labels <- features$names %||% observation_labels(table$problem)
  if (length(labels) > max_regressors) {
    stop_tempera(
      c(
        "A regression on {format_count(length(labels))} values is past the limit of
         {format_count(max_regressors)}.",
        i = "Give {.arg summaries} that make fewer features of them."
      ),
      "limit"
    )
  }
  died <- died_out(table)
  runs <- which(!died)
  if (length(runs) < 10 * (length(labels) + 1)) runs <- seq_along(died)
  regression <- regress_parameters(table_moments(table, runs, features), length(labels))
  dimnames(regression$coefficients) <- list(c("(Intercept)", labels), colnames(table$parameters))
  new_learnt_summaries(c(regression, list(
    features = features, observations = nrow(table$simulations), died_out = sum(died, na.rm = TRUE)
  )))
}

max_regressors <- 5000

# Whether each run died out; NA if it failed. Noise may take a total a little below zero, but where
# totals take either sign, a small one is no different in kind.
died_out <- function(table) {
  totals <- colSums(table$simulations)
  small <- sum(table$problem$observations$value) / 10
  totals < small & small > 0 & !any(totals < -small, na.rm = TRUE)
}

# The mean and covariance of the features, then the parameters. Batches spare a copy of the table.
table_moments <- function(table, used, features) {
  origin <- NULL
  count <- sums <- products <- 0
  for (batch in split_runs(length(used), batch_runs(table$problem))) {
    runs <- used[batch]
    values <- table$simulations[, runs, drop = FALSE]
    if (!is.null(features)) values <- apply_summaries(features, values)
    values <- rbind(values, t(table$parameters[runs, , drop = FALSE]))
    values <- values[, is.finite(colSums(values)), drop = FALSE]
    if (ncol(values) == 0) next
    # Sums about a run of the table lose no precision, and are exactly zero for a constant.
    origin <- origin %||% values[, 1]
    values <- values - origin
    count <- count + ncol(values)
    sums <- sums + rowSums(values)
    products <- products + tcrossprod(values)
  }
  shift <- sums / count
  list(count = count, mean = origin + shift, covariance = products / count - tcrossprod(shift))
}

regress_parameters <- function(moments, regressors, call = rlang::caller_env()) {
  if (moments$count < 2 * regressors + 2) {
    stop_tempera(
      "A regression on {regressors} value{?s} needs more than the table's {moments$count} usable
       run{?s}.",
      "too_few",
      call = call
    )
  }
  x <- seq_len(regressors)
  variances <- diag(moments$covariance)
  scales <- sqrt(ifelse(variances[x] > 0, variances[x], 1))
  cross <- moments$covariance[x, -x, drop = FALSE]
  correlation <- moments$covariance[x, x, drop = FALSE] / tcrossprod(scales)
  slopes <- qr.coef(qr(correlation, tol = 1e-10), cross / scales) / scales
  # A value that is constant, or that follows from the others, adds nothing.
  slopes[is.na(slopes)] <- 0
  list(
    coefficients = rbind(moments$mean[-x] - colSums(slopes * moments$mean[x]), slopes),
    explained = colSums(slopes * cross) / variances[-x], runs = moments$count
  )
}

new_learnt_summaries <- function(learnt) {
  force(learnt)
  summarise <- function(data) {
    if (!is.numeric(data) || length(data) != learnt$observations) {
      stop_argument(data, paste(learnt$observations, "numbers"), FALSE, "data", NULL)
    }
    if (!is.null(learnt$features)) data <- summarise_run(learnt$features$parts, as.double(data))
    colSums(c(1, data) * learnt$coefficients)
  }
  structure(summarise, class = c("tempera_learnt_summaries", "tempera_summaries", "function"))
}

#' @export
coef.tempera_learnt_summaries <- function(object, ...) {
  check_no_dots(...)
  environment(object)$learnt$coefficients
}

#' @export
print.tempera_learnt_summaries <- function(x, ...) {
  learnt <- environment(x)$learnt
  cli::cat_line(c(
    cli::pluralize(
      "Summaries learnt from {format_count(learnt$runs)} runs, by regression on ",
      "{nrow(learnt$coefficients) - 1} value{?s}"
    ),
    if (isTRUE(learnt$died_out > 0)) {
      paste0("Runs that died out: ", format_count(learnt$died_out), ". Distances add the total.")
    },
    "Share of each parameter's variance that is explained:",
    sprintf("  %s  %.2f", format(colnames(learnt$coefficients)), learnt$explained)
  ))
  invisible(x)
}
