#' The sample at an earlier level
#'
#' A sequential sampler passes through a series of levels, `fit$levels`: temperatures that rise to
#' 1, or ABC tolerances that fall. `at_level()` returns the sample at one of them, and runs no
#' model.
#'
#' A level between two stored ones is read by reweighting the earlier of the two, which is exact
#' but leaves a smaller effective size.
#'
#' @param fit A fit, such as the result of [abc_smc()] or [gibbs_posterior()].
#' @param level A temperature or a tolerance, from the first to the last of `fit$levels`.
#' @param ... Must be empty.
#' @return A fit, whose `diagnostics$evaluations` is the number of runs spent to reach the level.
#'   An ABC sample is the ABC posterior at its tolerance. A sample at a temperature below 1 is no
#'   posterior, and its tables and plots call it an intermediate sample.
#' @family results
#' @examples
#' coin <- function_model(function(p) rbinom(nrow(p), 100, p[, "p"]), vectorised = TRUE)
#' problem <- calibration(coin, 30, priors_uniform(p = c(0, 1)))
#' fit <- abc_smc(problem, distance_l1(), tolerance = c(20, 10, 2), particles = 200, seed = 1)
#' fit$levels
#' at_level(fit, 10)
#' @export
at_level <- function(fit, level, ...) {
  check_no_dots(...)
  check_class(fit, "tempera_fit", "a fit")
  fit <- check_fit(fit)
  check_number(level, allow_infinite = TRUE)
  levels <- fit$levels
  stored <- which(levels == level | abs(levels - level) < 1e-12 * abs(level))
  if (length(levels) %in% stored) {
    return(fit)
  }
  if (length(stored) > 0) {
    samples <- fit$samples[seq_len(max(stored))]
  } else {
    check_level_range(level, levels)
    samples <- fit$samples[if (is_abc(fit)) levels > level else levels < level]
    samples[[length(samples)]] <- reweight_sample(samples[[length(samples)]], level, fit)
  }

  earlier <- with_samples(fit, samples)
  earlier$run <- NULL
  earlier$diagnostics$notes <- character()
  earlier$finished <- is_abc(fit)
  earlier$diagnostics["stop_reason"] <- list(if (!is_abc(fit)) "earlier_level")
  earlier
}

check_level_range <- function(level, levels, call = rlang::caller_env()) {
  if (level < min(levels) || level > max(levels)) {
    stop_tempera(
      c(
        "The fit has no sample at level {level}.",
        i = "It holds {?only/the} level{?s} {as.character(signif(levels, 4))}.",
        i = "{.arg level} is a temperature or a tolerance; for a step, pass {.code fit$levels[i]}."
      ),
      "argument",
      call = call
    )
  }
}

reweight_sample <- function(sample, level, fit, call = rlang::caller_env()) {
  annealing <- if (is_abc(fit)) {
    list(tolerance = list(min_acceptance = 0))
  } else {
    temperature_path(fit[["eta"]] %||% 1)
  }
  moved <- from_rust(rust_reweight(annealing, sample$level, level, sample$values, sample$weights))
  kept <- which(moved$weights > 0)
  if (length(kept) == 0) {
    stop_tempera("No draw of the level before is within {level}.", "argument", call = call)
  }
  share <- kish_size(moved$weights) / kish_size(sample$weights)

  sample$level <- level
  sample$draws <- sample$draws[kept, , drop = FALSE]
  sample$values <- sample$values[kept]
  sample$streams <- sample[["streams"]][kept]
  sample$weights <- moved$weights[kept]
  sample$log_evidence <- sample$log_evidence + moved$log_gain
  sample$unsettled <- NULL
  sample$effective_size <- kish_size(sample$weights)
  sample$independent_sizes <- sample$independent_sizes * min(share, 1)
  sample$distinct_size <- sample$distinct_size * min(share, 1)
  sample
}
