# The package's objects are plain lists, so they can be edited or cut short. Each rule here is named
# after the part that it is about, and must be TRUE of `x`.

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

fit_rules <- alist(
  diagnostics = is.numeric(x$diagnostics$evaluations),
  levels = is.numeric(x$levels),
  weights = is.null(x$weights) || is.numeric(x$weights),
  draws = (is.null(x$weights) && is.null(x$draws) && !x$finished) ||
    (is.numeric(x$draws) && nrow(x$draws) == length(x$weights)),
  independent_sizes = is.null(x$draws) ||
    (is.numeric(x$independent_sizes) && length(x$independent_sizes) == ncol(x$draws))
)

prior_arguments <- list(
  uniform = character(), loguniform = character(), beta = c("shape1", "shape2"),
  normal = c("mean", "sd"), lognormal = c("meanlog", "sdlog"), gamma = c("shape", "rate"),
  exponential = "rate"
)

prior_rules <- alist(
  family = x$family %in% names(prior_arguments),
  arguments = is.list(x$arguments) && all(vapply(x$arguments, is_number, NA)) &&
    identical(as.character(names(x$arguments)), prior_arguments[[x$family]]),
  lower = is_number(x$lower),
  upper = is_number(x$upper)
)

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

series_rules <- alist(
  time = is_finite(unclass(x$time)) && !is.unsorted(x$time, strictly = TRUE),
  value = is_finite(x$value) && nrow(x$value) == length(x$time),
  interpolation = x$interpolation %in% c("constant", "linear"),
  outside = x$outside %in% c("error", "hold")
)

event_rules <- alist(
  schedule = "time" %in% names(x$schedule) && is.list(x$schedule) &&
    all(names(x$schedule) %in% c("time", "every", "until")) &&
    all(vapply(x$schedule, function(time) is_formula(time) || is_finite(unclass(time)), NA)),
  assignments = length(x$assignments) > 0 && all(vapply(x$assignments, is_formula, NA)) &&
    all(lengths(x$assignments) == 3)
)

saved_rules <- list(
  tempera_problem = problem_rules,
  tempera_fit = fit_rules,
  tempera_table = alist(failures = is.list(x$failures)),
  tempera_function_model = alist(
    f = is.function(x[["f"]]), vectorised = rlang::is_bool(x$vectorised)
  ),
  tempera_prior = prior_rules,
  tempera_distance = distance_rules,
  tempera_time_series = series_rules,
  tempera_event = event_rules
)

# All the parts that these can have. Any other is an edit that nothing would read.
known_parts <- c(
  lapply(saved_rules[paste0("tempera_", c("prior", "distance", "time_series", "event"))], names),
  list(tempera_problem = c(
    names(c(problem_rules, function_problem_rules)), "format_version", "model", "known",
    "time_column", "unused_columns", "rounding"
  ))
)

# A model, problem, table, fit or checkpoint, in the present format. Every entry goes on with this.
check_format <- function(x, call = rlang::caller_env()) {
  x <- upgrade(x, call)
  if (inherits(x, "tempera_model") && !inherits(x, "tempera_function_model")) {
    return(check_model(x, call))
  }
  if (inherits(x, "tempera_problem")) x$model <- check_part(x, "model", call)
  if (inherits(x, c("tempera_fit", "tempera_table"))) x$problem <- check_part(x, "problem", call)
  check_intact(x, call)
  if (inherits(x, "tempera_problem")) check_problem_parts(x, call)
  x
}

check_part <- function(x, part, call) {
  if (!inherits(x[[part]], paste0("tempera_", part))) stop_damaged_part(x, part, call)
  check_format(x[[part]], call)
}

check_intact <- function(x, call = rlang::caller_env()) {
  for (class in intersect(class(x), names(saved_rules))) {
    check_rules(x, saved_rules[[class]], call)
    check_known_parts(x, known_parts[[class]] %||% names(x), call)
  }
  invisible(x)
}

check_problem_parts <- function(problem, call) {
  for (prior in unique(unclass(problem$priors))) check_intact(prior, call)
  if (is_function_model(problem$model)) {
    check_rules(problem, function_problem_rules, call)
  } else {
    check_engine(problem$engine, call)
    problem_simulation(problem, call)
  }
}

# For `code` that reads the parts of `x`, and fails in R's own way only if they are spoilt.
unless_damaged <- function(code, x, call) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "tempera_error")) {
      stop_damaged(x, "its parts do not fit together", call, parent = error)
    }
  })
}

check_rules <- function(x, rules, call) {
  scope <- list(x = unclass(x))
  part <- NULL
  fails <- function(name) {
    part <<- name
    !isTRUE(eval(rules[[name]], scope))
  }
  failed <- tryCatch(!is.na(Position(fails, names(rules))), error = function(error) TRUE)
  if (failed) stop_damaged_part(x, part, call)
}

check_known_parts <- function(x, known, call) {
  unknown <- names(x)[!names(x) %in% known]
  if (length(unknown) > 0) {
    stop_damaged(x, "nothing reads its part {.field {unknown[1]}}", call)
  }
}

stop_damaged_part <- function(x, part, call) {
  stop_damaged(x, "its {.field {part}} is missing, invalid or at odds with its other parts", call)
}

stop_damaged <- function(x, cause, call, parent = NULL, .envir = parent.frame()) {
  classes <- intersect(class(x), c(names(saved_rules), "tempera_model", "tempera_engine"))
  kind <- chartr("_", " ", sub("^tempera_", "", c(classes, "object")[1]))
  stop_tempera(
    c(
      paste0("The ", kind, " is damaged or edited: ", cause, "."),
      i = "To change it, make it again with the function that made it."
    ),
    "damaged",
    parent = parent, call = call, .envir = .envir
  )
}

has_fields <- function(table, names) is.data.frame(table) && all(names %in% names(table))

is_finite <- function(x, min = -Inf) is.numeric(x) && length(x) > 0 && all(is.finite(x) & x >= min)
