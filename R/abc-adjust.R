#' Regression adjustment of an ABC posterior
#'
#' Corrects each kept draw for how far its run missed the data, by a local linear regression of the
#' parameters on the summaries (Beaumont, Zhang and Balding 2002). Where that relation is close to
#' linear, a loose tolerance then gives nearly the posterior of a tight one.
#'
#' The regression is on the scale where each prior is a standard normal, so no draw leaves its
#' prior's bounds. Closer runs count for more, by Epanechnikov's kernel. Residuals are scaled up by
#' their leverage, so that many summaries do not narrow the posterior by overfitting.
#'
#' Fits do not store their runs, so each is simulated again from its random stream. A
#' [function_model()] that is vectorised, or that does not use R's generator, cannot repeat a run.
#' It is run at each draw until it comes within the tolerance again, which gives the same posterior
#' for about as many runs as the fit took. Only [abc_rejection()] stores such a model's runs.
#'
#' @param fit A fit from [abc_rejection()] or [abc_smc()].
#' @param summaries What to regress on, as in [distance_summaries()]. The default is the summaries
#'   of the fit's distance, or else every observation.
#' @param seed The seed of any new runs. By default the fit's own.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_abc` with the adjusted draws.
#' @references Beaumont MA, Zhang W and Balding DJ (2002). Approximate Bayesian computation in
#'   population genetics. *Genetics* 162(4), 2025-2035.
#' @family ABC methods
#' @examples
#' noisy <- function_model(function(p) p[["theta"]] + rnorm(1))
#' problem <- calibration(noisy, 2, priors(theta = prior_normal(0, 1)))
#' loose <- abc_rejection(problem, distance_l1(), quantile = 0.5, runs = 4000, seed = 1)
#'
#' # The exact posterior has mean 1 and standard deviation 0.71.
#' summary(loose)
#' summary(adjust_regression(loose))
#' @export
adjust_regression <- function(fit, summaries = NULL, seed = NULL, backend = backend_threads(),
                              progress = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  fit <- check_adjustable(fit)
  seed <- resolve_seed(seed %||% fit$seed)
  check_backend(backend)
  shows_progress(progress)
  problem <- fit$problem
  summaries <- if (is.null(summaries)) {
    fit[["distance"]][["summaries"]]
  } else {
    resolve_summaries(summaries, problem)
  }
  runs <- kept_runs(fit, seed, backend, call)
  simulations <- runs$simulations
  gaps <- if (is.null(summaries)) {
    t(simulations - problem$observations$value)
  } else {
    t(apply_summaries(summaries, simulations) - summaries$observed)
  }
  weights <- fit$weights * epanechnikov(runs$values) * is.finite(rowSums(gaps))
  kept <- weights > 0
  weights <- weights[kept] / sum(weights)
  normals <- map_priors(fit$draws[kept, , drop = FALSE], problem$priors, prior_to_normal)
  regression <- regress_to_data(normals, gaps[kept, , drop = FALSE], weights, call)

  # Draws that were dependent before the regression still are.
  independence <- pmin(fit$independent_sizes * sum(fit$weights^2), 1)
  level <- list(
    level = fit$tolerance, weights = weights, values = runs$values[kept],
    parameters = t(map_priors(regression$adjusted, problem$priors, prior_from_normal)),
    log_evidence = fit$log_evidence, independent_sizes = regression$sizes * independence
  )
  adjusted <- new_fit(
    list(new_sample(level, problem, fit$diagnostics$evaluations + runs$spent)), problem,
    class = c("tempera_adjusted", "tempera_abc"),
    method = paste(fit$method, "with regression adjustment"),
    settings = c(fit$settings, list(regressors = regression$rank - 1)), seed = fit$seed,
    extras = list(distance = fit[["distance"]]), notes = fit$diagnostics$notes,
    stop_reason = fit$diagnostics$stop_reason, finished = fit$finished
  )
  failures <- c("failed_runs", "failures")
  adjusted$diagnostics[failures] <- fit$diagnostics[failures]
  warn_about_collapse(adjusted)
  adjusted
}

check_adjustable <- function(fit, call = rlang::caller_env()) {
  check_class(fit, "tempera_abc", "a fit from `abc_rejection()` or `abc_smc()`", call = call)
  fit <- check_fit(fit, call)
  if (inherits(fit, "tempera_adjusted")) {
    stop_tempera("{.arg fit} is already adjusted.", "argument", call = call)
  }
  if (is.null(fit[["streams"]])) {
    stop_tempera("Only a fit from {.fn abc_rejection} or {.fn abc_smc} can be adjusted.",
      "unrepeatable",
      call = call
    )
  }
  fit
}

# The kernel ends one step past the farthest distance, so that runs which tie there keep a weight.
epanechnikov <- function(distances) {
  distinct <- sort(unique(distances[is.finite(distances)]))
  if (length(distinct) == 1) {
    return(as.double(is.finite(distances)))
  }
  pmax(1 - (distances / (max(abs(distinct)) + min(diff(distinct))))^2, 0, na.rm = TRUE)
}

map_priors <- function(values, priors, f) {
  for (column in seq_along(priors)) values[, column] <- f(values[, column], priors[[column]])
  values
}

# The draws as they would be at gaps of zero, and the independent size of each column's mean.
regress_to_data <- function(normals, gaps, weights, call) {
  root <- sqrt(weights)
  decomposition <- qr(root * cbind(rep(1, length(root)), gaps))
  rank <- decomposition$rank
  size <- if (length(weights) > 0) 1 / sum(weights^2) else 0
  if (size < 2 * rank + 2) {
    stop_tempera(
      c(
        "A regression on {ncol(gaps)} summar{?y/ies} needs more than the {round(size)} effective
         draws of this fit.",
        i = "Keep more runs, or give fewer {.arg summaries}."
      ),
      "too_few",
      call = call
    )
  }
  warn_about_extrapolation(gaps)
  basis <- qr.Q(decomposition)[, seq_len(rank), drop = FALSE]
  # The weight of each draw in the intercept, which is the fitted value at the data.
  first <- backsolve(qr.R(decomposition), diag(1, rank, 1), k = rank, transpose = TRUE)
  influence <- root * drop(basis %*% first)
  # A draw at a bound of its prior is infinite on this scale.
  normals <- pmin(pmax(normals, -38), 38)
  unexplained <- pmax(1 - rowSums(basis^2), 1e-8)
  residuals <- qr.resid(decomposition, root * normals) / root / sqrt(unexplained)
  list(
    adjusted = sweep(residuals, 2, colSums(influence * normals), `+`), rank = rank,
    sizes = pmax(colSums(weights * residuals^2) / colSums((influence * residuals)^2), 1,
      na.rm = TRUE
    )
  )
}

warn_about_extrapolation <- function(gaps) {
  outside <- sum(colSums(gaps <= 0) == 0 | colSums(gaps >= 0) == 0)
  if (outside > 0) {
    warn_tempera(
      c(
        "The data lie outside the range of the kept runs in {outside} of {ncol(gaps)}
         summar{?y/ies}.",
        i = "The adjustment extrapolates there. The model may be unable to give these data."
      ),
      "extrapolation"
    )
  }
}
