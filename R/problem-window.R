# The stretch of time that each count covers. That is the table's spacing, the model's own window,
# or the time since the last report, wherever the NAs are: their pattern can only raise a question.

# Adds `window`: NA for a series with no incidence(), Inf for "since_last", or else its length.
# `spans` is set where a "since_last" series has missing counts, and holds each value's own window.
add_window <- function(series, since_last, since, model, table, call) {
  given <- model$outputs$max_window[series$output]
  series$window <- if (given > 0) given else NA_real_
  places <- match(series$time, table$grid)
  if (model$outputs$default_window[series$output]) {
    series$window <- table$spacing
    reason <- why_no_spacing(table) %||% why_coarser(places, table)
    if (!is.null(reason)) {
      stop_window(series$name, reason, call, series$time, whole_days_advice(table))
    }
  } else if (since_last) {
    series$window <- Inf
    if (is.null(since)) check_na_is_carried(series, places, table, call)
    if (is.numeric(since)) series$spans <- spans_since(series$time, since)
  }
  series
}

# Why a value after NAs may cover them, or NULL. Values that go missing by chance leave scattered
# gaps, and seldom so many as these in a row or in step.
why_coarser <- function(places, table) {
  skipped <- diff(places) - 1
  if (!any(skipped == 0)) {
    return("the series never has values on neighbouring rows")
  }
  found <- regular_gaps(places, table$spacing) %||% sparse_stretch(skipped)
  if (!is.null(found)) {
    from <- show_time(table$grid[places[found$first]], table$origin)
    paste("from", from, "the series has", found$pattern)
  }
}

# Gaps of one size that skip six rows in all, and follow each other directly or, as weekends do,
# a week apart.
regular_gaps <- function(places, spacing) {
  skipped <- diff(places) - 1
  for (size in setdiff(skipped, 0)) {
    gaps <- which(skipped == size)
    for (period in c(size + 1, if (spacing == 1) 7)) {
      repeats <- lapply(period * seq_len(max(1, ceiling(6 / size) - 1)), `+`, places[gaps])
      regular <- gaps[Reduce(`&`, lapply(repeats, `%in%`, places[gaps]))]
      if (length(regular) > 0) {
        what <- if (period == size + 1) "one value" else "a gap"
        return(list(first = regular[1], pattern = paste(what, "in", period, "rows")))
      }
    }
  }
}

# Values with no neighbour on either side, among long gaps. An outage leaves no such value.
sparse_stretch <- function(skipped) {
  stretches <- split(which(skipped > 0), cumsum(skipped == 0)[skipped > 0])
  sparse <- Find(function(gaps) {
    has_lone_value <- length(gaps) > 1 || gaps %in% c(1, length(skipped))
    has_lone_value && (max(skipped[gaps]) >= 6 || sum(skipped[gaps]) >= 10)
  }, stretches)
  if (!is.null(sparse)) list(first = sparse[1], pattern = "values only now and then")
}

# Uneven rows may be the dates on which reports were due, and an NA among them a lost count.
check_na_is_carried <- function(series, places, table, call) {
  after_na <- which(diff(c(0, places)) > 1)
  if (is.na(table$spacing) && length(after_na) > 0 && any(diff(places) == 1)) {
    stop_tempera(
      c(
        "The value of {.var {series$name}} at {show_time(series$time[after_na[1]], table$origin)}
         follows a row without one, so what it counts is ambiguous.",
        i = "If it holds everything since the previous value, give {.code since = \"value\"}.",
        i = "If a count is missing, give the times at which reports were due, as in
             {.code since = data[[{encodeString(table$time_column, quote = '\"')}]]}."
      ),
      "window",
      call = call
    )
  }
}

# How long before each of `times` a report was last due, or NULL if none was missed.
spans_since <- function(times, due) {
  due <- c(-Inf, sort(c(due, times)))
  starts <- due[findInterval(times - time_slack(times), due)]
  if (any(starts > c(-Inf, times[-length(times)]) + time_slack(times))) times - starts
}

# For each series: NULL, "value", or the times at which its reports were due.
read_since <- function(since, series, since_last, model, table, call) {
  if (!is.null(since) && !any(since_last)) {
    stop_tempera("{.arg since} needs a series that counts {.val since_last}.", "argument",
      call = call
    )
  }
  if (!is.list(since) || inherits(since, "POSIXlt")) {
    return(rep(list(read_due_times(since, table, call)), length(series)))
  }
  check_named(since, call = call)
  outputs <- model$outputs[vapply(series, `[[`, 1L, "output"), ]
  for (name in setdiff(names(since), c(outputs$name[since_last], outputs$base[since_last]))) {
    stop_tempera("{.arg since} names {.var {name}}, which is not a {.val since_last} series.",
      "argument",
      call = call
    )
  }
  since <- lapply(since, read_due_times, table, call)
  since[ifelse(outputs$name %in% names(since), outputs$name, outputs$base)]
}

read_due_times <- function(x, table, call) {
  if (is.null(x) || identical(x, "value")) {
    return(x)
  }
  has_times <- (is.atomic(x) || inherits(x, "POSIXlt")) && any(grepl("[0-9]", clean_text(x)))
  if (!has_times) stop_argument(x, "\"value\", or numbers or dates", FALSE, "since", call)
  as_model_time(table, numbers_or_dates(x[!is.na(clean_text(x))], "since", call), "since", call)
}

# The series as the core's panels: one, or one for each stretch of equal `spans`.
series_panels <- function(series) {
  panel <- function(at, window) {
    known <- lapply(series$known, function(known) {
      list(parameter = known$parameter, values = known$values[at])
    })
    list(outputs = series$output - 1L, times = series$time[at], window = window, known = known)
  }
  if (is.null(series[["spans"]])) {
    return(list(panel(seq_along(series$time), if (is.na(series$window)) Inf else series$window)))
  }
  stretches <- rle(series$spans)
  at <- split(seq_along(series$time), rep(seq_along(stretches$lengths), stretches$lengths))
  Map(panel, unname(at), stretches$values)
}

check_start <- function(series, model, t0, origin, call) {
  first <- series$time[1]
  slack <- time_slack(c(first, t0))
  windows <- c(series$window, model$outputs$max_window[series$output], series[["spans"]][1])
  needed <- first - max(0, windows[is.finite(windows)])
  fault <- if (first < t0 - slack) {
    c("is before {.arg t0}", "Give an earlier {.arg t0}, or drop the rows before it.")
  } else if (needed < t0 - 1e-12 * max(abs(first), first - needed)) {
    # Rounded down, so that the advice can be typed as it is shown.
    if (is.null(origin) && as.double(show_time(needed, NULL)) > needed + slack / 1e4) {
      needed <- needed - abs(needed) * 1e-9
    }
    c(
      "counts over a window that starts before {.arg t0}",
      "Give a {.arg t0} of {show_time(needed, origin)} or earlier, or make that value NA."
    )
  } else if (identical(series$window, Inf) && first <= t0 + slack && series$value[1] != 0) {
    c("counts over no time, since it is at {.arg t0}", "Give an earlier {.arg t0}.")
  }
  if (!is.null(fault)) {
    value <- "The value of {.field {series$column}} at {show_time(first, origin)}"
    stop_data(c(paste(value, fault[1], "({show_time(t0, origin)})."), i = fault[2]), call)
  }
}
