# What must hold of a problem, which may have been saved or edited since it was made.

check_problem <- function(problem, arg = rlang::caller_arg(problem), call = rlang::caller_env()) {
  check_class(problem, "tempera_problem", "made by {.fn calibration}", arg = arg, call = call)
  check_format(problem, call)
}

problem_rules <- alist(
  priors = all(
    is_prior_set(x$priors), vapply(x$priors, is_prior, NA), rlang::is_dictionaryish(x$priors)
  ),
  observations = all(
    has_fields(x$observations, c("series", "time", "value", "weight")),
    is_finite(x$observations$value), is_finite(x$observations$weight, min = 0)
  ),
  series = has_fields(x$series, c("name", "window")) &&
    all(x$observations$series %in% x$series$name),
  loss = is.function(x$loss) || x$loss %in% c("sse", "rmse", "mae") ||
    (x$loss == "nll" && !"none" %in% series_families(x)),
  normalize = rlang::is_bool(x$normalize) && !(x$normalize && identical(x$loss, "nll")),
  replicates = is.null(x[["replicates"]]) || is_count(x[["replicates"]], 1, Inf, FALSE),
  replicate_summary = x$replicate_summary %in% c("mean", "median"),
  origin = is.null(x$origin) || is.finite(unclass(x$origin))
)

function_problem_rules <- alist(
  engine = is.null(x[["engine"]]),
  t0 = is.null(x[["t0"]]),
  output_length = is_count(x$output_length, 1, Inf, FALSE),
  observations = all(x$observations$time %in% seq_len(x$output_length))
)

#' @export
check_parts.tempera_problem <- function(x, call) {
  x$model <- check_part(x, "model", call)
  check_rules(x, problem_rules, call)
  others <- c("format_version", "model", "known", "time_column", "unused_columns", "rounding")
  check_known_parts(x, c(names(c(problem_rules, function_problem_rules)), others), call)
  for (prior in unique(unclass(x$priors))) check_intact(prior, prior_rules, call)
  if (is_function_model(x$model)) {
    check_rules(x, function_problem_rules, call)
  } else {
    check_engine(x$engine, call)
    problem_simulation(x, call)
  }
  x
}
