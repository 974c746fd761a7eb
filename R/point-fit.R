#' The parameters of least loss
#'
#' Minimises the problem's loss within the priors' bounds. With observation models and the default
#' loss, that is maximum likelihood. The priors' densities choose the starts, and do not enter the
#' loss.
#'
#' Each start is the best of its own group of draws from the priors; in every second group, the
#' draws are spread over three decades towards their lower bounds. The starts then advance side by
#' side by an evolution strategy with covariance adaptation, which reads only the order of the
#' losses. So it needs no derivatives, and suits `"mae"`, a user's loss, and the steps in the loss
#' of a stochastic engine's `replicates`. Failed runs rank last. The best start is then restarted
#' until it gains nothing.
#'
#' If a budget or Ctrl-C ends the search, the fit is the best point so far, and [resume()] goes on.
#'
#' @section Undetermined parameters:
#' The search ends by looking for other values with the same loss. It moves each parameter alone,
#' which finds those that have no effect, and those whose loss is flat on a stretch or to one side.
#' It then holds each at another value and refits the rest, which finds those that are determined
#' only in combination, such as the factors of a product. For random runs, "the same" allows for the
#' roughness of the loss, and only a wide stretch counts as flat.
#'
#' Such parameters are named in a warning and in `$undetermined`. Their values are one choice among
#' many, and the tables of `print()`, `summary()` and `tidy()` gain a column `determined`, which is
#' `NA` for a quantity that is derived from them. `logLik()` counts one degree of freedom for each
#' combination that is determined. A parameter that is not named may still be very uncertain, and
#' separate minima of equal loss show only in `$starts`.
#'
#' @param problem A problem made by [calibration()].
#' @param starts The number of starts; or the starting points, as a named vector or a data frame
#'   with a row for each.
#' @param x,object A point fit.
#' @param type `"fit"` shows the data beside the model. `"starts"` shows the loss at which each
#'   start ended: several at the least loss suggest that it is the global minimum.
#' @param variables The outputs to plot.
#' @param ... Must be empty.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_point`, for `coef()`, `predict()`, `plot()` and, when the loss is
#'   `"nll"`, `logLik()` and `AIC()`. It holds the least `$loss`, whether the search `$converged`,
#'   the names of the parameters `$on_bound` and `$undetermined`, and `$starts`, a data frame of
#'   where each start ended.
#' @seealso [gibbs_posterior()] and [bayes_posterior()] for the uncertainty.
#' @examples
#' seir <- compartment_model(
#'   flow(S, E) ~ R0 / 1.1 * S * I / 370,
#'   onset = flow(E, I) ~ E / 1.5,
#'   flow(I, R) ~ I / 1.1,
#'   cases ~ Poisson(rho * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(seir, school_flu, priors_uniform(R0 = c(1, 5), rho = c(0, 1)))
#' fit <- point_fit(problem, seed = 1)
#' fit
#' AIC(fit)
#' @order 1
#' @export
point_fit <- function(problem, starts = 10, seed = NULL, backend = backend_threads(),
                      progress = NULL, max_runs = Inf, max_time = Inf, checkpoint = NULL, ...) {
  check_no_dots(...)
  call <- rlang::current_env()
  problem <- loss_problem(problem)
  seed <- resolve_seed(seed)
  starts <- check_starts(starts, problem, call = call)
  run_sampler("point", starts, problem, loss_measure(problem),
    class = "tempera_point", method = "Point fit", shown = point_shown(starts, problem),
    seed = seed, backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint, call = call
  )
}

most_starts <- 10000

# The `starts` to draw, and the `given` ones with a column for each. Without a problem, given
# starts are left to be checked later.
check_starts <- function(starts, problem = NULL, min = 1, call = rlang::caller_env()) {
  if (!is.list(starts) && is.null(names(starts)) && is.null(colnames(starts))) {
    check_count(starts, min = min, max = most_starts, call = call)
    return(list(starts = as.integer(starts), given = numeric()))
  }
  if (is.null(problem)) {
    return(NULL)
  }
  given <- parameter_sets(starts, problem, "starts", call = call)
  check_count(ncol(given), max = most_starts, arg = "nrow(starts)", call = call)
  for (name in rownames(given)) {
    bounds <- q_prior(c(0, 1), problem$priors[[name]])
    if (any(given[name, ] < bounds[1] | given[name, ] > bounds[2])) {
      stop_tempera(
        "A start of {.var {name}} is outside its prior's bounds, {bounds[1]} to {bounds[2]}.",
        "argument",
        call = call
      )
    }
  }
  list(starts = 0L, given = as.vector(given))
}

point_shown <- function(starts, problem) {
  count <- starts$starts + length(starts$given) %/% length(problem$priors)
  c(list(starts = count, given = starts$given), replicate_settings(problem))
}

point_task <- function(problem, starts, seed) {
  settings <- c(starts, list(noise = loss_noise(problem, seed)))
  new_task("point", settings, problem, loss_measure(problem), seed)
}

#' @export
stage_task.tempera_point <- function(stage, fit, call) {
  point_task(fit$problem, fit$run$settings, fit$seed)
}

#' @export
completed.tempera_point <- function(fit, call) {
  if (length(fit$samples) == 0) stop_no_sample(fit, call)
  with_search(fit, fit$run$found, fit$run$ledger)
}

#' @export
unfinished_caveat.tempera_point <- function(fit) {
  "The search stopped early: there may be a lower loss."
}

exhausted_note <- "The search reached its limit of generations while the loss was still falling."

# `found` is shaped as Rust's `PointFit`.
with_search <- function(fit, found, ledger) {
  labels <- names(fit$problem$priors)
  level <- list(level = 1, parameters = found$parameters, weights = 1, values = found$loss)
  fit <- with_samples(fit, list(new_sample(level, fit$problem, ledger$evaluations)))
  ends <- matrix(found$ends, ncol = length(labels), byrow = TRUE, dimnames = list(NULL, labels))
  ends <- data.frame(ends, .loss = found$end_losses, check.names = FALSE)
  fit[c("loss", "converged", "on_bound", "starts")] <- list(
    found$loss, found$converged, labels[found$on_bound + 1],
    `rownames<-`(ends[order(ends$.loss), ], NULL)
  )
  fit <- with_undetermined(fit, found)
  notes <- c(bound_note(fit$on_bound), if (fit$finished && !fit$converged) exhausted_note)
  with_note(with_failures(fit, ledger$failures), notes)
}

#' @export
warn_about_run.tempera_point <- function(fit) {
  warn_about_undetermined(fit)
  warn_about_search(fit)
}

warn_about_search <- function(fit) {
  warn_if_unfinished(fit)
  if (fit$finished && !fit$converged) warn_tempera(exhausted_note, "not_converged")
  fit
}

bound_note <- function(on_bound) {
  if (length(on_bound) > 0) paste0("The fit is on a bound of ", toString(on_bound), ".")
}
