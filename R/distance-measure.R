# Ties a distance to a problem. Gives the `measure` for an evaluator, a `label`, the `runs` spent
# on finding scales, and for a distance between summaries the `summaries` and their `scales`.
# `simulations` are runs from the prior that are already at hand, a column each.
resolve_distance <- function(distance, problem, seed = NULL, backend = NULL, simulations = NULL,
                             call = rlang::caller_env()) {
  distance <- as_distance(distance, call)
  observed <- problem$observations$value
  resolved <- list(measure = NULL, label = distance$label, runs = 0)
  if (distance$kind != "summaries") {
    resolved$measure <- switch(distance$kind,
      "function" = custom_distance(distance$f),
      loss = loss_distance(problem, call),
      series = series_distance(distance$metric, problem),
      weighted = weighted_distance(distance$weights, observed, call),
      list(distance = distance$kind)
    )
    return(resolved)
  }
  summaries <- resolve_summaries(distance$summaries, problem, call)
  if (identical(distance$scale, "mad") && is.null(simulations)) {
    resolved$runs <- scale_pilot_runs
    # A seed of its own keeps these runs apart from the sampler's.
    pilot_seed <- from_rust(rust_streams(seed, 1L))
    simulations <- simulate_prior(problem, scale_pilot_runs, pilot_seed, backend, call)
  }
  scales <- summary_scales(distance$scale, summaries, simulations, call)
  resolved$measure <- summaries_distance(summaries, scales, distance$metric)
  c(resolved, list(summaries = summaries, scales = scales))
}

scale_pilot_runs <- 1000

# The distance of each column of `simulations`, NaN where the run or the distance failed.
score_simulations <- function(measure, simulations, streams, problem) {
  observed <- as.double(problem$observations$value)
  if (is.null(measure[["custom"]])) {
    return(from_rust(rust_score(measure, observed, simulations, Inf))$values)
  }
  job <- list(custom = measure$custom, observed = observed)
  keeping_random_state(score_in_r(job, simulations, NULL, streams, Inf, Inf))$values
}

custom_distance <- function(f) {
  list(custom = list(reads = "draws", f = f, width = 1, label = "distance function"))
}

weighted_distance <- function(weights, observed, call) {
  weights <- weights %||% (1 / (abs(observed) + 1))
  if (length(weights) != length(observed)) {
    stop_tempera(
      c(
        "The distance has {length(weights)} weight{?s} for {length(observed)} observation{?s}.",
        i = "Give one for each value that is not missing, series after series."
      ),
      "distance",
      call = call
    )
  }
  list(distance = list(weighted = list(weights = as.double(weights))))
}

loss_distance <- function(problem, call) {
  if (identical(problem$loss, "nll")) {
    stop_tempera(
      c(
        "{.fn distance_loss} needs a loss that compares values, and this one is a likelihood.",
        i = "Give {.fn calibration} a {.arg loss} such as {.val sse}, or use {.fn distance_l1}."
      ),
      "distance",
      call = call
    )
  }
  loss <- loss_description(problem)
  if (is.function(loss)) custom_distance(summed(loss)) else list(distance = list(loss = loss))
}

series_distance <- function(metric, problem) {
  rows <- series_rows(problem)
  scales <- vapply(rows, function(row) sqrt(mean(problem$observations$value[row]^2)), 0)
  list(distance = list(series = list(
    norm = if (metric == "rmse") "l2" else "l1",
    lengths = unname(lengths(rows)),
    scales = unname(replace(scales, scales == 0, 1))
  )))
}

# The rows of each series among the problem's observations.
series_rows <- function(problem) {
  series <- as.character(problem$observations$series)
  split(seq_along(series), in_order(series))
}

summaries_distance <- function(summaries, scales, metric) {
  targets <- unname(summaries$observed)
  scales <- unname(scales)
  if (!is.null(summaries$description)) {
    return(list(distance = list(summaries = list(
      norm = metric, summaries = summaries$description, targets = targets, scales = scales
    ))))
  }
  force(metric)
  custom_distance(function(simulated, observed) {
    gaps <- (summarise_run(summaries$parts, simulated) - targets) / scales
    if (metric == "l1") sum(abs(gaps)) else sqrt(sum(gaps^2))
  })
}

summary_scales <- function(scale, summaries, simulations, call) {
  names <- summaries$names
  scales <- if (is.numeric(scale)) {
    match_scales(scale, names, call)
  } else if (scale == "observed") {
    abs(summaries$observed) + 1
  } else {
    apply(apply_summaries(summaries, simulations), 1, robust_spread)
  }
  stats::setNames(as.double(scales), names)
}

match_scales <- function(scale, names, call) {
  by_name <- !is.null(names(scale)) && length(scale) > 1
  if (!length(scale) %in% c(1, length(names)) || (by_name && !setequal(names(scale), names))) {
    stop_tempera(
      "{.arg scale} must be one number, or one for each of the summaries {.val {names}}.",
      "distance",
      call = call
    )
  }
  if (by_name) scale[names] else rep_len(scale, length(names))
}

# The median absolute deviation, or the nearest thing to it that is not zero.
robust_spread <- function(x) {
  x <- x[is.finite(x)]
  spreads <- c(stats::mad(x), mean(abs(x - stats::median(x))), 1)
  spreads[which(spreads > 0)[1]]
}

stop_no_hits <- function(tolerance, runs, nearest, call) {
  if (nearest == Inf) {
    stop_tempera(
      c(
        "None of {format_count(runs)} runs has a finite distance from the data.",
        i = "Check the model, the priors and the distance."
      ),
      "no_hits",
      call = call
    )
  }
  stop_tempera(
    c(
      "None of {format_count(runs)} runs came within {tolerance} of the data.",
      i = "The closest was at {signif(nearest, 4)}.",
      i = "Raise {.arg tolerance} or {.arg runs}, keep a {.arg quantile}, or use {.fn abc_smc}."
    ),
    "no_hits",
    call = call
  )
}
