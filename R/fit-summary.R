#' Summarise a fit
#'
#' A fit is a weighted sample, and every statistic here uses its weights.
#'
#' A *derived quantity* is a definition in the model that depends on parameters alone, such as
#' `R0 ~ beta / gamma`. It is computed for each draw, so it comes with its uncertainty.
#'
#' A fit that stopped early (after an interrupt, `max_runs` or `max_time`) is not the posterior.
#' Its tables and plots say so, and these functions give a warning.
#'
#' @param object,x A fit, such as the result of [abc_smc()] or [gibbs_posterior()].
#' @param probs The probabilities of the quantiles to report.
#' @param variables,parm Names of parameters or derived quantities. `"beta"` stands for all the
#'   levels of a stratified parameter. `parm` may also hold positions.
#' @param level The probability that the interval holds.
#' @param row.names,optional Ignored.
#' @param derived Whether to add a column for each derived quantity.
#' @param ... Must be empty.
#' @return `summary()` gives a data frame with a row for each parameter and derived quantity:
#'
#'   * `mean`, `sd`, and the quantiles `q5`, `q50` and `q95`.
#'   * `shrinkage`, the share of the prior's variance that the data removed. Near 0, the data say
#'     little about the parameter. A derived quantity's prior variance comes from 10,000 draws; its
#'     shrinkage is `NA` if the most extreme of them decide it.
#'   * `mcse`, the Monte Carlo standard error of `mean`: how much it would vary between seeds.
#'   * For Markov chains, `rhat` (below 1.01 when the chains agree) and the effective size `ess`.
#'
#'   `coef()` gives the parameters' means, `vcov()` their covariance matrix, and `confint()` a
#'   matrix of central credible intervals. `as.data.frame()` gives a row for each draw, with a
#'   column for each parameter, `.weight` (which sums to 1), `.value` (the draw's loss or distance)
#'   and, for Markov chains, `.chain`.
#' @family results
#' @examples
#' model <- compartment_model(
#'   onset = flow(S, I) ~ beta * S * I / 370,
#'   flow(I, R) ~ gamma * I,
#'   R0 ~ beta / gamma,
#'   cases ~ Poisson(0.4 * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(model, school_flu, priors_uniform(beta = c(0, 2), gamma = c(0.1, 1)))
#' fit <- bayes_posterior(problem, particles = 300, seed = 1)
#' summary(fit)
#' coef(fit)
#' confint(fit, "R0", level = 0.9)
#' vcov(fit)
#' head(as.data.frame(fit))
#' @export
summary.tempera_fit <- function(object, probs = c(0.05, 0.5, 0.95), variables = NULL, ...) {
  check_no_dots(...)
  object <- check_fit(object)
  table <- summarise_fit(object, check_probs(probs), variables)
  warn_if_unfinished(object)
  new_summary(table, fit_caveat(object))
}

new_summary <- function(table, caveat) {
  structure(table, class = c("tempera_summary", "data.frame"), caveat = caveat)
}

summarise_fit <- function(fit, probs = c(0.05, 0.5, 0.95), variables = NULL,
                          call = rlang::caller_env()) {
  force(probs)
  draws <- fit_variables(fit, variables, call)
  table <- data.frame(variable = colnames(draws), summarise_sample(draws, fit$weights, probs))
  table$shrinkage <- shrinkage(table, list(fit$problem))
  table$mcse <- monte_carlo_errors(table, fit)
  if (is_mcmc(fit)) {
    parameter <- match(table$variable, colnames(fit$draws))
    table$rhat <- unname(fit$diagnostics$rhat[parameter])
    table$ess <- unname(fit$diagnostics$chain_effective_sizes[parameter])
  }
  table
}

# A derived quantity is taken to be known no better than the worst of the parameters.
monte_carlo_errors <- function(table, fit) {
  sizes <- fit$independent_sizes[match(table$variable, colnames(fit$draws))]
  table$sd / sqrt(ifelse(is.na(sizes), min(fit$independent_sizes), sizes))
}

# Each variable has the prior that the first of `problems` to know it gives.
shrinkage <- function(table, problems) {
  shares <- rep(NA_real_, nrow(table))
  for (problem in rev(unique(problems))) {
    estimated <- table$variable %in% names(problem$priors)
    variances <- vapply(problem$priors, prior_variance, numeric(1))
    variances[is.infinite(variances)] <- NA
    shares[estimated] <- table$sd[estimated]^2 / variances[table$variable[estimated]]
    implied <- implied_priors(problem, table$variable[!estimated])
    for (name in colnames(implied)) {
      row <- match(name, table$variable)
      shares[row] <- variance_share(table$sd[row]^2, implied[, name])
    }
  }
  1 - shares
}

# A ratio such as `beta / gamma` may have no prior variance. The share is NA if it hangs on the
# most extreme of the `draws`.
variance_share <- function(variance, draws) {
  draws <- draws[is.finite(draws)]
  ends <- stats::quantile(draws, c(0.001, 0.999), names = FALSE)
  shares <- variance / c(stats::var(draws), stats::var(pmin(pmax(draws, ends[1]), ends[2])))
  if (isTRUE(diff(shares) < 0.1 * max(shares[1], 1))) shares[1] else NA_real_
}

#' @rdname summary.tempera_fit
#' @export
coef.tempera_fit <- function(object, ...) {
  check_no_dots(...)
  object <- check_fit(object)
  warn_if_unfinished(object)
  weighted_means(object$draws, object$weights)
}

#' @rdname summary.tempera_fit
#' @export
vcov.tempera_fit <- function(object, ...) {
  check_no_dots(...)
  object <- check_fit(object)
  warn_if_unfinished(object)
  stats::cov.wt(object$draws, object$weights)$cov
}

#' @rdname summary.tempera_fit
#' @export
confint.tempera_fit <- function(object, parm = NULL, level = 0.95, ...) {
  check_no_dots(...)
  check_number(level, above = 0, below = 1)
  object <- check_fit(object)
  parameters <- colnames(object$draws)
  if (is.numeric(parm)) {
    check_numbers(parm, min = 1, max = length(parameters))
    parm <- parameters[parm]
  }
  available <- c(parameters, names(derived_outputs(object$problem)))
  draws <- fit_variables(object, match_variables(parm %||% parameters, available, "parm"))
  warn_if_unfinished(object)
  probs <- interval_probs(level)
  intervals <- as.matrix(summarise_sample(draws, object$weights, probs)[quantile_names(probs)])
  dimnames(intervals) <- list(colnames(draws), paste(signif(100 * probs, 10), "%"))
  intervals
}

# nolint start: object_name_linter. The generic names its arguments.

#' @rdname summary.tempera_fit
#' @export
as.data.frame.tempera_fit <- function(x, row.names = NULL, optional = FALSE, ..., derived = FALSE) {
  # data.frame() passes `stringsAsFactors` to every method.
  if (!identical(...names(), "stringsAsFactors")) check_no_dots(...)
  check_flag(derived)
  x <- check_fit(x)
  draws <- fit_variables(x, if (!derived) colnames(x$draws))
  frame <- as.data.frame(avoid_names(draws, c(".weight", ".value", ".chain")))
  warn_if_unfinished(x)
  frame$.weight <- x$weights
  frame$.value <- x$values
  frame$.chain <- x[["chain"]]
  frame
}

# nolint end
