# A problem's loss, and the weight of each of its terms.

choose_loss <- function(loss, problem, normalize, call) {
  series <- problem$series
  plain <- series$name[series_families(problem) == "none"]
  if (is.null(loss) && !length(plain) %in% c(0, nrow(series))) {
    stop_tempera(
      c(
        "Choose a {.arg loss}: some series have an observation model, but not {.var {plain}}.",
        i = "{.val sse}, {.val rmse} and {.val mae} serve both kinds."
      ),
      "loss",
      call = call
    )
  }
  loss <- loss %||% if (length(plain) == 0) "nll" else "sse"
  if (is.function(loss)) {
    check_loss_function(loss, call)
    return(loss)
  }
  check_string(loss, call = call)
  check_choice(loss, c("sse", "rmse", "mae", "nll"), call = call)
  fault <- if (loss == "nll" && length(plain) > 0) {
    "Loss {.val nll} needs an observation model, such as {.fn Poisson}, for {.var {plain}}."
  } else if (loss == "nll" && normalize) {
    "{.arg normalize} scales residuals, and loss {.val nll} has none. Use {.val sse}, {.val rmse} or
     {.val mae}."
  }
  if (!is.null(fault)) stop_tempera(fault, "loss", call = call)
  loss
}

check_loss_function <- function(loss, call) {
  arguments <- names(formals(args(loss) %||% function(...) NULL))
  if (length(arguments) < 2 && !"..." %in% arguments) {
    stop_tempera(
      "A {.arg loss} function must take two arguments: the simulated and the observed values.",
      "loss",
      call = call
    )
  }
}

# The loss as the core reads it, or the user's function, with weights and normalisation inside.
loss_description <- function(problem) {
  weights <- as.double(problem$observations$weight)
  scales <- if (isTRUE(problem$normalize)) series_scales(problem$observations) else 1
  if (is.function(problem$loss)) {
    return(weighted_loss(problem$loss, weights, scales))
  }
  list(kind = problem$loss, weights = weights / scales^if (problem$loss == "mae") 1 else 2)
}

weighted_loss <- function(loss, weights, scales) {
  weighted <- any(weights != 1)
  if (!weighted && all(scales == 1)) {
    return(loss)
  }
  force(loss)
  function(simulated, observed) {
    terms <- loss(simulated / scales, observed / scales)
    if (!weighted) {
      return(terms)
    }
    if (!is.numeric(terms) || length(terms) != length(weights)) {
      stop_returned("loss", length(weights), terms, i = "{.arg weights} need a term for each.")
    }
    ifelse(weights == 0, 0, weights * terms)
  }
}

# For each observation, the root mean square of its series.
series_scales <- function(observations) {
  sqrt(stats::ave(observations$value^2, observations$series))
}

check_loss_weights <- function(problem, call) {
  observations <- problem$observations
  if (all(observations$weight == 0)) stop_data("Every observation has a weight of 0.", call)
  flat <- if (problem$normalize) unique(observations$series[series_scales(observations) == 0])
  if (length(flat) > 0) {
    stop_data(
      c(
        "{.arg normalize} cannot scale {.var {flat}}, whose values are all 0.",
        i = "Use {.arg weights} in its place."
      ),
      call
    )
  }
}

# What `weights` says about each series. A level's own entry wins over the one for all levels.
weights_by_series <- function(weights, names, call) {
  if (is.null(names(weights))) {
    return(rep(list(weights %||% 1), length(names)))
  }
  check_named(weights, call = call)
  unknown <- setdiff(names(weights), c(names, base_name(names)))
  if (length(unknown) > 0) {
    stop_tempera(
      c(
        "{.arg weights} names {.var {unknown[1]}}, which is not a series.",
        i = "The series {?is/are} {.var {names}}. Weights by row take no names."
      ),
      "argument",
      call = call
    )
  }
  key <- ifelse(names %in% names(weights), names, base_name(names))
  lapply(key, function(name) if (name %in% names(weights)) weights[[name]] else 1)
}

add_weights <- function(series, weights, table, call) {
  chosen <- weights_by_series(weights, vapply(series, `[[`, "", "name"), call)
  Map(function(one, weights) {
    if (is_string(weights)) {
      if (!weights %in% names(table$columns)) {
        stop_data("{.arg data} has no column {.field {weights}} for {.arg weights}.", call)
      }
      one$columns <- c(one$columns, weights)
      weights <- column_numbers(table, weights, call)
    }
    one$weight <- check_row_weights(weights, length(table$time), one$rows, call)
    one
  }, series, chosen)
}

# The weights of `rows`, from one weight or one for each of the data's `count` rows.
check_row_weights <- function(weights, count, rows, call) {
  if (!is.numeric(weights) || !length(weights) %in% c(1, count)) {
    expected <- paste0("named by series, or a number for each of the data's ", count, " rows")
    stop_argument(weights, expected, FALSE, "weights", call)
  }
  weights <- as.double(if (length(weights) == 1) rep(weights, length(rows)) else weights[rows])
  bad <- which(!is.finite(weights) | weights < 0)
  if (length(bad) > 0) {
    stop_tempera(
      "{.arg weights} must be finite and at least 0, but row {rows[bad[1]]} has {weights[bad[1]]}.",
      "argument",
      call = call
    )
  }
  weights
}
