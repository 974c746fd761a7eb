#' A covariate that changes with time
#'
#' Gives a model an input, such as mobility or rainfall, that formulas use by the name it has in
#' `inputs`. No engine steps over a change in it.
#'
#' @param time Distinct times, as numbers or dates, in any order. Text is read as in
#'   [calibration()], so a week or a month is its last day: for a value that holds through a month,
#'   give the day on which it starts. Dates need data or output times that are dates too.
#' @param value A value for each time. For an input that varies by level, a matrix or data frame
#'   with a row for each time and a column named after each level of one stratum.
#' @param interpolation `"constant"` holds each value until the next time, and `"linear"` joins
#'   the values by straight lines.
#' @param outside What happens before the first time and after the last: `"error"` refuses to run
#'   there, and `"hold"` keeps the nearest value.
#' @param ... Must be empty.
#' @return An object of class `tempera_time_series`, for the `inputs` of [compartment_model()] or
#'   of a scenario.
#' @export
#' @examples
#' model <- compartment_model(
#'   flow(S, I) ~ 0.5 * mobility * S * I / 1000,
#'   flow(I, R) ~ 0.2 * I,
#'   init = list(S = 990, I = 10),
#'   inputs = list(mobility = time_series(c(0, 10, 20), c(1, 0.3, 0.8), outside = "hold"))
#' )
#' simulate(model, times = c(10, 20, 30))
time_series <- function(time, value, interpolation = c("constant", "linear"),
                        outside = c("error", "hold"), ...) {
  check_no_dots(...)
  time <- read_schedule(time, "time", environment())
  check_given(value)
  interpolation <- check_choice(interpolation, c("constant", "linear"))
  outside <- check_choice(outside, c("error", "hold"))
  value <- plain_numbers(value, "value", list(call = environment()))
  check_numbers(value)
  if (NROW(value) != length(time) || length(dim(value)) > 2) {
    stop_tempera("{.arg time} has {length(time)} value{?s}, but {.arg value} has {NROW(value)}.",
      "argument"
    )
  }
  if (anyDuplicated(time)) {
    stop_tempera("{.arg time} holds {format(time[anyDuplicated(time)])} twice.", "argument")
  }
  if (!is.matrix(value)) value <- matrix(value)
  rownames(value) <- NULL
  order <- order(time)
  structure(
    list(
      time = structure(time[order], offset = attr(time, "offset")[order]),
      value = value[order, , drop = FALSE],
      interpolation = interpolation, outside = outside
    ),
    class = "tempera_time_series"
  )
}

#' @export
format.tempera_time_series <- function(x, ...) {
  check_intact(x, series_rules)
  paste0(
    length(x$time), if (length(x$time) == 1) " time" else " times",
    " from ", format(min(x$time)), " to ", format(max(x$time)), ", ", x$interpolation,
    if (x$outside == "hold") ", held outside"
  )
}

#' @export
print.tempera_time_series <- function(x, ...) {
  cat("<time series> ", format(x, ...), "\n", sep = "")
  invisible(x)
}

is_date <- function(x) inherits(x, "Date")

check_times <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  check_numbers(if (is_date(x)) unclass(x) else x, arg = arg, call = call)
  invisible(x)
}

# The times of an input or event, which are read as those of data are.
read_schedule <- function(x, arg, call) {
  if (missing(x)) check_given(x, arg, call)
  if (is.character(x) || is.factor(x)) x <- numbers_or_dates(x, arg, call)
  if (is.character(x) || inherits(x, c("factor", "Date", "POSIXt"))) {
    dates <- read_dates(x, arg, call)
    x <- new_dates(dates$days, dates$offset)
  }
  check_times(x, arg, call)
  if (!inherits(x, c("Date", "AsIs"))) check_not_wrapped(as.double(x), arg, call)
  plain_times(x)
}

# `offset` is how far each is ahead of UTC, in days, where that is known.
new_dates <- function(days, offset = NULL) structure(.Date(as.double(days)), offset = offset)

plain_times <- function(x) if (is_date(x)) new_dates(x, attr(x, "offset")) else as.double(x)

# Until a model has an origin its dates are only placeholders, and it refuses to run.
days_since <- function(time, origin) {
  if (!is_date(time) || is.null(origin)) {
    return(as.double(time))
  }
  days <- as.double(time) - as.double(origin)
  shift <- attr(origin, "offset") - attr(time, "offset")
  if (length(shift) > 0) days <- days + shift
  # Days since 1970 hold a time of day only to a microsecond.
  seconds <- round(days * 86400)
  whole <- which(abs(days * 86400 - seconds) < 1e-5)
  replace(days, whole, seconds[whole] / 86400)
}

has_dates <- function(model) {
  times <- c(lapply(model$inputs, `[[`, "time"), do.call(c, lapply(model$events, `[[`, "schedule")))
  any(vapply(times, is_date, NA))
}

read_inputs <- function(inputs, call) {
  if (is.null(inputs)) {
    return(list())
  }
  check_class(inputs, "list", "a named list of {{.fn time_series}}", call = call)
  check_named(inputs, call = call)
  for (name in names(inputs)) {
    read_name(name, "an input", list(call = call))
    check_class(inputs[[name]], "tempera_time_series", "made by `time_series()`",
      arg = paste0("inputs$", name), call = call
    )
    check_intact(inputs[[name]], series_rules, call)
  }
  inputs
}

# One flat input for each column of each series.
lower_inputs <- function(model, scope) {
  flat <- list()
  for (name in names(model$inputs)) {
    series <- model$inputs[[name]]
    columns <- stats::setNames(seq_len(ncol(series$value)), colnames(series$value))
    levels <- match_levels(columns, name, scope)
    if (!all(levels$given)) stop_missing_levels(levels, name, scope)
    nodes <- add_leaves(scope, "input", length(flat) + seq_along(columns) - 1)
    scope$fields[[name]] <- with_trait(new_field(nodes, levels$dims), "time")
    flat <- c(flat, lapply(levels$values, function(column) {
      list(
        time = days_since(series$time, model$origin), value = unname(series$value[, column]),
        linear = series$interpolation == "linear"
      )
    }))
  }
  flat
}

input_range <- function(series, origin) {
  if (series$outside == "hold") c(-Inf, Inf) else range(days_since(series$time, origin))
}

earliest_input <- function(model) {
  max(-Inf, vapply(model$inputs, function(series) input_range(series, model$origin)[1], 0))
}

# `from` is NULL when the start is estimated: a run that starts too early then fails by itself.
check_input_range <- function(model, from, to, call = rlang::caller_env()) {
  check_origin(model, call)
  for (name in names(model$inputs)) {
    covered <- input_range(model$inputs[[name]], model$origin)
    needed <- c(from, to)
    slack <- 1e-10 * pmax.int(abs(needed), 1)
    beyond <- needed[needed + slack < covered[1] | needed - slack > covered[2]]
    if (length(beyond) > 0) {
      if (is_date(model$inputs[[name]]$time)) {
        covered <- model$origin + covered
        beyond <- model$origin + beyond
      }
      stop_tempera(
        c(
          "Input {.var {name}} covers times {format(covered[1])} to {format(covered[2])}, but the
           run needs it at {format(beyond[1])}.",
          i = "Extend the series, or give {.fn time_series} {.code outside = \"hold\"} to keep its
               end values."
        ),
        "input_range",
        call = call
      )
    }
  }
  invisible()
}

check_origin <- function(model, call) {
  if (model$needs_origin) {
    stop_tempera(
      c(
        "The model's inputs or events use dates, but the times are numbers.",
        i = "Use dates for both, or numbers for both."
      ),
      "argument",
      call = call
    )
  }
}

series_rules <- alist(
  time = is_finite(unclass(x$time)) && !is.unsorted(x$time, strictly = TRUE),
  value = is_finite(x$value) && nrow(x$value) == length(x$time),
  interpolation = x$interpolation %in% c("constant", "linear"),
  outside = x$outside %in% c("error", "hold")
)
