#' Tidy tables of a fit
#'
#' Methods for the generics that broom and the generics package export.
#'
#' @param x A fit or a [point_fit()].
#' @param conf.int Whether to give central credible intervals.
#' @param conf.level The probability that an interval holds.
#' @param exponentiate Whether to exponentiate the estimates and intervals, for parameters that are
#'   logs. As in broom, `std.error` stays on the log scale.
#' @param data The data frame that was fitted. Its columns are added to each observation's row.
#' @param newdata Must be `NULL`. For other times, use [predict()][predict.tempera_fit].
#' @param ndraws,seed The number of predictive runs and their seed, as in
#'   [predict()][predict.tempera_fit].
#' @param ... Must be empty.
#' @return A data frame.
#'
#'   * `tidy()` has a row per parameter and derived quantity: `term`, `estimate` (the mean),
#'     `std.error` (the sd), `conf.low` and `conf.high`.
#'   * `glance()` has one row: `method`, `finished`, `nobs`, `draws`, `ess` (the number of
#'     independent draws that would give every mean as accurately), `runs`, `failed_runs`,
#'     `log_evidence`, `eta` and `tolerance`.
#'   * `augment()` has a row per observation: `series`, `time`, `observed`, `.fitted` (the mean of
#'     the predictive runs, without the noise of the observation models), `.resid`, and `.lower` and
#'     `.upper`, which bound the predictive interval, with that noise.
#' @family results
#' @examplesIf rlang::is_installed("generics")
#' coin <- function_model(function(p) rbinom(nrow(p), 10, p[, "p"]), vectorised = TRUE)
#' problem <- calibration(coin, 3, priors_uniform(p = c(0, 1)))
#' fit <- abc_smc(problem, distance_l1(), tolerance = 0, particles = 200, seed = 1)
#' generics::tidy(fit)
#' generics::glance(fit)
#' generics::augment(fit)
#' @name fit-tidy
NULL

# The generics name these functions and their arguments.
# nolint start: object_name_linter.

#' @rdname fit-tidy
#' @exportS3Method generics::tidy
tidy.tempera_fit <- function(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...) {
  check_no_dots(...)
  x <- check_format(x)
  check_flag(conf.int)
  check_flag(exponentiate)
  check_number(conf.level, above = 0, below = 1)
  draws <- fit_variables(x)
  warn_if_unfinished(x)
  table <- summarise_sample(draws, x$weights, if (conf.int) interval_probs(conf.level))
  names(table) <- c("estimate", "std.error", if (conf.int) c("conf.low", "conf.high"))
  if (exponentiate) table[-2] <- exp(table[-2])
  if (is_point(x)) table[-1] <- NA_real_
  table$determined <- are_determined(x, colnames(draws))
  new_summary(data.frame(term = colnames(draws), table), fit_caveat(x))
}

#' @rdname fit-tidy
#' @exportS3Method generics::glance
glance.tempera_fit <- function(x, ...) {
  check_no_dots(...)
  x <- check_fit(x)
  is_posterior <- fit_status(x) == "posterior"
  data.frame(
    method = fit_title(x), finished = is_posterior, nobs = nrow(x$problem$observations),
    draws = nrow(x$draws), ess = if (is_point(x)) NA_real_ else min(x$independent_sizes),
    runs = x$diagnostics$evaluations, failed_runs = x$diagnostics$failed_runs,
    log_evidence = (if (is_posterior) x[["log_evidence"]]) %||% NA_real_,
    eta = x[["eta"]] %||% NA_real_, tolerance = x[["tolerance"]] %||% NA_real_
  )
}

# nolint end
