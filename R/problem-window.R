# The stretch of time that each count covers.

# Adds `window`: NA for a series with no incidence(), Inf for "since_last", or else its length.
# `spans` is set where a "since_last" series has missing counts, and holds each value's own window.
add_window <- function(series, since_last, model, table, call) {
  given <- model$outputs$max_window[series$output]
  series$window <- if (given > 0) given else NA_real_
  places <- match(series$time, table$grid)
  if (model$outputs$default_window[series$output]) {
    series$window <- default_window(table$grid)
    reason <- why_no_spacing(table$grid) %||% why_coarser(diff(places))
    if (!is.null(reason)) stop_window(series$name, reason, call)
  } else if (since_last) {
    series$window <- Inf
    if (has_missing_counts(places, table$grid)) series$spans <- c(Inf, diff(table$grid))[places]
  }
  series
}

# `gaps` count the rows from each value to the next. One report out of turn does not make a weekly
# series daily.
why_coarser <- function(gaps) {
  if (!any(gaps == 1)) {
    return("the series never has values on neighbouring rows")
  }
  usual <- which.max(tabulate(gaps))
  if (usual > 2 && sum(gaps == usual) >= max(3, 2 / 3 * length(gaps))) {
    paste("the series mostly has one value in", usual, "rows")
  }
}

# Uneven times leave no way but "since_last" to say "since the row before".
has_missing_counts <- function(places, grid) {
  skips <- diff(c(0, places)) > 1
  any(skips) && mean(skips[-1]) < 0.5 && length(places) > 1 && is.na(default_window(grid))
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

check_start <- function(series, model, t0, table, call) {
  first <- series$time[1]
  slack <- time_slack(c(first, t0))
  windows <- c(series$window, model$outputs$max_window[series$output], series[["spans"]][1])
  needed <- first - max(0, windows[is.finite(windows)])
  fault <- if (first < t0 - slack) {
    c("is before {.arg t0}", "Give an earlier {.arg t0}, or drop the rows before it.")
  } else if (needed < t0 - slack) {
    c(
      "counts over a window that starts before {.arg t0}",
      "Give a {.arg t0} of {show_time(needed, table$origin)} or earlier, or make that value NA."
    )
  } else if (identical(series$window, Inf) && first <= t0 + slack && series$value[1] != 0) {
    c("counts over no time, since it is at {.arg t0}", "Give an earlier {.arg t0}.")
  }
  if (!is.null(fault)) {
    value <- "The value of {.field {series$column}} at {show_time(first, table$origin)}"
    stop_data(c(paste(value, fault[1], "({show_time(t0, table$origin)})."), i = fault[2]), call)
  }
}
