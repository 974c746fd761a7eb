#' Distances for approximate Bayesian computation
#'
#' ABC keeps a run when its distance from the data is at most the tolerance. A run is a whole
#' simulated data set, with the noise of its observation models, and is compared with the data
#' value by value. Missing observations are left out.
#'
#' | Distance | Value, for gaps `simulated - observed` |
#' |---|---|
#' | `distance_l1()` | The sum of the absolute gaps |
#' | `distance_l2()` | The square root of the sum of the squared gaps |
#' | `distance_weighted()` | The sum of the absolute gaps, each times its weight |
#' | `distance_median()` | The median absolute gap, which a few bad days cannot decide |
#' | `distance_loss()` | The problem's `loss`, with its `weights` and `normalize` |
#' | `distance_series()` | The worst series' `metric`, relative to the size of its data |
#'
#' These distances only grow as a run goes on, so a run ends as soon as it passes the tolerance.
#' That changes no result. [distance_summaries()] compares features of the data instead.
#'
#' Any `function(simulated, observed)` that returns one number is also a distance. Both arguments
#' are numeric vectors: series after series, each in order of time. The function is called from R
#' once for each run.
#'
#' @param weights A weight for each observation that is not missing, series after series and each
#'   in order of time. The default, `1 / (abs(observed) + 1)`, measures relative error; it lets the
#'   days with no cases dominate when there are many of them.
#' @param metric `"rmse"` or `"mae"`. Each series' gaps are divided by the root mean square of its
#'   observed values (or by 1 if they are all zero), so series in different units count alike.
#' @param ... Must be empty.
#' @return A distance, for [abc_smc()], [abc_rejection()] and [abc_mcmc()].
#' @family distances
#' @name distances
#' @examples
#' counts <- function_model(function(p) rpois(5, p[["rate"]]))
#' problem <- calibration(counts, c(3, 5, 4, 30, 2), priors(rate = prior_uniform(0, 20)))
#' table <- reference_table(problem, runs = 2000, seed = 1)
#'
#' # One outlier pulls a squared distance, and hardly moves the median.
#' coef(abc_rejection(table, distance_l2(), quantile = 0.05))
#' coef(abc_rejection(table, distance_median(), quantile = 0.05))
#'
#' largest_gap <- function(simulated, observed) max(abs(simulated - observed))
#' coef(abc_rejection(table, largest_gap, quantile = 0.05))
NULL

#' @rdname distances
#' @export
distance_l1 <- function(...) {
  check_no_dots(...)
  new_distance("l1", "L1")
}

#' @rdname distances
#' @export
distance_l2 <- function(...) {
  check_no_dots(...)
  new_distance("l2", "L2")
}

#' @rdname distances
#' @export
distance_weighted <- function(weights = NULL, ...) {
  check_no_dots(...)
  check_numbers(weights, min = 0, allow_null = TRUE)
  if (!is.null(weights) && all(weights == 0)) {
    stop_tempera("{.arg weights} are all zero, so every run would match the data.", "argument")
  }
  new_distance("weighted", "weighted L1", weights = weights)
}

#' @rdname distances
#' @export
distance_median <- function(...) {
  check_no_dots(...)
  new_distance("median", "median absolute gap")
}

#' @rdname distances
#' @export
distance_loss <- function(...) {
  check_no_dots(...)
  new_distance("loss", "the problem's loss")
}

#' @rdname distances
#' @export
distance_series <- function(metric = c("rmse", "mae"), ...) {
  check_no_dots(...)
  metric <- check_choice(metric, c("rmse", "mae"))
  new_distance("series", paste("relative", metric, "of the worst series"), metric = metric)
}

#' A distance between summaries of the data
#'
#' Compares a few features of a run with those of the data. Runs then match far more often, but
#' what the summaries leave out is lost: no tolerance, not even zero, brings it back.
#'
#' @param summaries The features to compare: names of [epidemic_summaries()], the result of that
#'   function or of [learn_summaries()], a function from a data set (a numeric vector, series after
#'   series) to a numeric vector, or a list of any of these.
#' @param scale What each summary's gap is divided by, so that none dominates through its units.
#'   * `"observed"`: the absolute value of the observed summary, plus one.
#'   * `"mad"`: the summary's median absolute deviation ([mad()]) over runs from the prior. They
#'     are those of the [reference table][reference_table], or else 1,000 extra runs. Where most
#'     runs tie, so that it is zero, the mean absolute deviation stands in.
#'   * Positive numbers: one for all the summaries, or one for each, matched by name if named.
#'
#'   The default is `"mad"` for learnt summaries, and `"observed"` otherwise.
#' @param metric `"l1"` adds up the absolute scaled gaps, and `"l2"` takes their Euclidean length.
#' @param ... Must be empty.
#' @inherit distances return
#' @family distances
#' @examples
#' distance_summaries(c("total", "peak_time", "peak_size", "early_count"))
#' distance_summaries(function(x) c(mean = mean(x), sd = sd(x)), scale = "mad")
#' @export
distance_summaries <- function(summaries, scale = NULL, metric = c("l1", "l2"), ...) {
  check_no_dots(...)
  check_given(summaries)
  parts <- summary_parts(summaries)
  metric <- check_choice(metric, c("l1", "l2"))
  scale <- scale %||% if (inherits(summaries, "tempera_learnt_summaries")) "mad" else "observed"
  if (is.numeric(scale)) {
    check_numbers(scale, min = 0)
    if (any(scale == 0)) stop_tempera("{.arg scale} must be above 0.", "argument")
  } else {
    scale <- check_choice(scale, c("observed", "mad"))
    parts <- with_needed_total(parts)
  }
  label <- sprintf(
    "%s between %s (scale: %s)", toupper(metric), toString(vapply(parts, describe_summaries, "")),
    if (is.numeric(scale)) toString(signif(scale, 3), width = 40) else scale
  )
  new_distance("summaries", label, summaries = parts, scale = scale, metric = metric)
}

new_distance <- function(kind, label, ...) {
  structure(list(kind = kind, label = label, ...), class = "tempera_distance")
}

#' @export
print.tempera_distance <- function(x, ...) {
  cat("<distance> ", as_distance(x)$label, "\n", sep = "")
  invisible(x)
}

as_distance <- function(distance, call = rlang::caller_env()) {
  check_given(distance, call = call)
  if (inherits(distance, "tempera_summaries")) {
    return(distance_summaries(distance))
  }
  if (is.function(distance)) {
    check_distance_function(distance, call)
    return(new_distance("function", "a function of your own", f = distance))
  }
  check_class(distance, "tempera_distance",
    "a distance such as {.code distance_l1()}, or a {.code function(simulated, observed)}",
    call = call
  )
  check_intact(distance, distance_rules, call)
  if (distance$kind == "summaries") summary_parts(distance$summaries, call)
  distance
}

check_distance_function <- function(f, call) {
  arguments <- names(formals(args(f) %||% function(...) NULL))
  constructors <- list(
    distance_l1, distance_l2, distance_weighted, distance_median, distance_loss, distance_series,
    distance_summaries
  )
  is_constructor <- any(vapply(constructors, identical, NA, f))
  if (is_constructor || (length(arguments) < 2 && !"..." %in% arguments)) {
    stop_tempera(
      c(
        "A function given as {.arg distance} must take two arguments: simulated and observed.",
        i = "A built-in distance needs its brackets, as in {.code distance_l1()}."
      ),
      "argument",
      call = call
    )
  }
}

distance_metrics <- list(series = c("rmse", "mae"), summaries = c("l1", "l2"))

distance_rules <- alist(
  kind = x$kind %in% c("l1", "l2", "weighted", "median", "loss", "series", "summaries", "function"),
  label = is_string(x$label),
  weights = is.null(x$weights) ||
    (x$kind == "weighted" && is_finite(x$weights, min = 0) && any(x$weights > 0)),
  metric = is.null(c(x$metric, distance_metrics[[x$kind]])) ||
    x$metric %in% distance_metrics[[x$kind]],
  summaries = if (x$kind == "summaries") length(x$summaries) > 0 else is.null(x$summaries),
  scale = if (x$kind != "summaries") {
    is.null(x$scale)
  } else {
    (is_finite(x$scale) && all(x$scale > 0)) || x$scale %in% c("observed", "mad")
  },
  f = is.function(x[["f"]]) == (x$kind == "function")
)
