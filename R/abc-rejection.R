#' Approximate Bayesian computation by rejection
#'
#' Keeps the draws from the prior whose runs come closest to the data. The draws are independent and
#' equally weighted. From a [reference_table()] it takes no further runs. When few runs would be
#' kept, [abc_smc()] reaches the same posterior for far less.
#'
#' Say what to keep in one of these ways:
#'
#' | Arguments | Kept |
#' |---|---|
#' | `tolerance` | Every run whose distance is at most this |
#' | `quantile` | That share of the runs, the closest, and any that tie with the last of them |
#' | `tolerance` and `accept` | The first `accept` runs within the tolerance |
#' | `accept` | That many of the runs, the closest, and any that tie with the last of them |
#'
#' A failed run is never kept, but counts among the runs. With one seed, a problem and its reference
#' table hold the same runs.
#'
#' A run that a budget or Ctrl-C ends gives a smaller sample: the runs so far that are within the
#' tolerance, or else the same share of them. [resume()] continues it.
#'
#' @param x A problem from [calibration()], or a table from [reference_table()].
#' @inheritParams abc_smc
#' @param tolerance The largest distance to keep.
#' @param quantile The share of the runs to keep.
#' @param runs For a problem, the number of runs: 100,000 by default. With `tolerance` and `accept`
#'   it is the most to spend: by default 10,000 for each run to keep, and 100,000 to find the first.
#' @param accept The number of runs to keep.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_abc`. `$tolerance` is the tolerance, given or implied.
#'   `$diagnostics$acceptance_rates` is the share of the runs within it, and `$log_evidence` the log
#'   of that share.
#' @family ABC methods
#' @examples
#' successes <- function_model(function(p) rbinom(1, 10, p[["chance"]]))
#' problem <- calibration(successes, 3, priors(chance = prior_uniform(0, 1)))
#' abc_rejection(problem, distance_l1(), tolerance = 0, accept = 300, seed = 1)
#' @export
abc_rejection <- function(x, distance, tolerance = NULL, quantile = NULL, runs = NULL,
                          accept = NULL, seed = NULL, backend = backend_threads(),
                          progress = NULL, max_runs = Inf, max_time = Inf, checkpoint = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  check_class(x, c("tempera_problem", "tempera_table"),
    what = "a problem made by `calibration()`, or a table made by `reference_table()`"
  )
  from_table <- inherits(x, "tempera_table")
  x <- if (from_table) check_table(x) else check_problem(x)
  problem <- if (from_table) x$problem else x
  distance <- as_distance(distance)
  rule <- rejection_rule(tolerance, quantile, runs, accept, if (from_table) length(x$streams))
  control <- run_control(backend, progress, max_time, checkpoint, call)
  check_count(max_runs, max = Inf, allow_infinite = TRUE)
  settings <- Filter(Negate(is.null), list(
    distance = distance$label, tolerance = tolerance, quantile = quantile, accept = accept,
    runs = rule$runs
  ))
  begin <- function(distance, seed) {
    fit <- new_fit(list(), problem, c("tempera_rejection", "tempera_abc"), "ABC rejection",
      settings, seed, list(distance = distance),
      finished = FALSE
    )
    fit$run <- new_run("rejection", rule, distance$measure, max_runs, distance$runs, call)
    fit
  }
  if (from_table) {
    check_count(seed, min = -2^53, max = 2^53, allow_null = TRUE)
    if (!is.null(checkpoint)) {
      stop_tempera("A table takes no runs; {.arg checkpoint} is only for a problem.", "argument")
    }
    scored <- table_distances(x, distance, call)
    fit <- reject_from_table(begin(scored$distance, x$seed), x, scored$values, call)
    return(warn_about_run(completed(fit, call)))
  }
  check_pilot_budget(max_runs, distance, call)
  seed <- resolve_seed(seed)
  start_run(begin(resolve_distance(distance, problem, seed, backend), seed), control, call)
}

check_pilot_budget <- function(max_runs, distance, call) {
  if (identical(distance[["scale"]], "mad") && max_runs <= scale_pilot_runs) {
    stop_tempera(
      "{.arg max_runs} must exceed the {scale_pilot_runs} runs that {.code scale = \"mad\"} takes.",
      "argument",
      call = call
    )
  }
}

# The `runs` to spend at most, and what to keep: those within `tolerance`, of these the `closest`
# so many if given, and of these the `first` so many. `patience` is the runs to find one.
rejection_rule <- function(tolerance, quantile, runs, accept, table_runs,
                           call = rlang::caller_env()) {
  check_number(tolerance, min = 0, allow_infinite = TRUE, allow_null = TRUE, call = call)
  check_number(quantile, above = 0, max = 1, allow_null = TRUE, call = call)
  check_count(runs, max = 2^53, allow_null = TRUE, call = call)
  check_count(accept, allow_null = TRUE, call = call)
  refuse <- function(message) stop_tempera(message, "argument", call = call)
  if (is.null(quantile) == is.null(c(tolerance, accept))) {
    refuse("Say what to keep: {.arg quantile}, or else {.arg tolerance}, {.arg accept} or both.")
  }
  if (isTRUE(runs != table_runs)) {
    refuse("The table has {format_count(table_runs)} runs; {.arg runs} is only for a problem.")
  }
  until <- !is.null(tolerance) && !is.null(accept)
  most <- table_runs %||% runs %||% max(1e5, if (until) 1e4 * accept)
  if (isTRUE(accept > most)) {
    refuse("Cannot {.arg accept} {format_count(accept)} of {format_count(most)} runs.")
  }
  list(
    runs = most, patience = runs %||% 1e5, tolerance = tolerance %||% Inf,
    first = if (until) accept else Inf,
    # Rounding first keeps 0.07 of 100 runs from being 8.
    closest = if (!is.null(quantile)) ceiling(signif(quantile * most, 12)) else if (!until) accept
  )
}
