#' Hand a fit to posterior and bayesplot
#'
#' `posterior::as_draws_df(fit)` and its siblings (`as_draws()`, `as_draws_matrix()`,
#' `as_draws_array()`, `as_draws_list()` and `as_draws_rvars()`) convert a fit's parameters and
#' derived quantities. Most functions of posterior and bayesplot ignore weights, so a weighted
#' sample is first resampled to equal weights. Markov chains keep their chains and their order.
#'
#' R-hat and effective sizes computed from a resample say nothing of its accuracy: use the `mcse`
#' of [summary()][summary.tempera_fit].
#'
#' @param x A fit, such as the result of [abc_smc()] or [gibbs_posterior()].
#' @param weighted Whether to keep every draw with its weight, in `.log_weight`, and not resample.
#' @param ndraws The size of the resample. By default, that of the sample.
#' @param seed The seed of the resample. By default the fit's own, so that it is always the same.
#' @param ... Must be empty.
#' @return A draws object of the posterior package.
#' @family results
#' @examples
#' coin <- function_model(function(p) rbinom(nrow(p), 10, p[, "p"]), vectorised = TRUE)
#' problem <- calibration(coin, 3, priors_uniform(p = c(0, 1)))
#' fit <- abc_smc(problem, distance_l1(), tolerance = 0, particles = 200, seed = 1)
#' posterior::as_draws_df(fit)
#' @name fit-draws
NULL

# The linter cannot see generics of packages that are only suggested.
# nolint start: object_name_linter.

#' @rdname fit-draws
#' @exportS3Method posterior::as_draws
as_draws.tempera_fit <- function(x, weighted = FALSE, ndraws = NULL, seed = NULL, ...) {
  check_no_dots(...)
  x <- check_fit(x)
  check_flag(weighted)
  check_count(ndraws, allow_null = TRUE)
  if (weighted && !is.null(ndraws)) {
    stop_tempera("{.arg ndraws} sizes a resample, which {.code weighted = TRUE} skips.", "argument")
  }
  draws <- avoid_names(fit_variables(x), c(".chain", ".iteration", ".draw", ".log_weight"))
  warn_if_unfinished(x)
  if (!is.null(ndraws) || (!weighted && !has_equal_weights(x))) {
    rows <- resample_rows(x$weights, ndraws %||% nrow(draws), resolve_seed(seed %||% x$seed))
    return(posterior::as_draws_df(as.data.frame(draws[rows, , drop = FALSE])))
  }
  frame <- as.data.frame(draws)
  frame$.chain <- x[["chain"]]
  if (weighted) frame$.log_weight <- log(x$weights)
  posterior::as_draws_df(frame)
}

#' @exportS3Method posterior::as_draws_df
as_draws_df.tempera_fit <- as_draws.tempera_fit

#' @exportS3Method posterior::as_draws_matrix
as_draws_matrix.tempera_fit <- function(x, ...) {
  posterior::as_draws_matrix(posterior::as_draws(x, ...))
}

#' @exportS3Method posterior::as_draws_array
as_draws_array.tempera_fit <- function(x, ...) {
  posterior::as_draws_array(posterior::as_draws(x, ...))
}

#' @exportS3Method posterior::as_draws_list
as_draws_list.tempera_fit <- function(x, ...) {
  posterior::as_draws_list(posterior::as_draws(x, ...))
}

#' @exportS3Method posterior::as_draws_rvars
as_draws_rvars.tempera_fit <- function(x, ...) {
  posterior::as_draws_rvars(posterior::as_draws(x, ...))
}

# nolint end

# bayesplot calls as.array() on what it does not know, so it takes a fit as it is.
#' @export
as.array.tempera_fit <- function(x, ...) {
  unclass(posterior::as_draws_array(x, ...))
}

# Renames the variables that the columns `taken` would replace.
avoid_names <- function(draws, taken) {
  old <- intersect(colnames(draws), taken)
  if (length(old) > 0) {
    new <- utils::tail(make.unique(c(colnames(draws), old), "_"), length(old))
    warn_tempera(
      "{.var {old}} {?is/are} called {.var {new}} here, since the name has another use.", "renamed"
    )
    colnames(draws)[match(old, colnames(draws))] <- new
  }
  draws
}
