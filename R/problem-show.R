#' @export
print.tempera_problem <- function(x, ...) {
  x <- check_problem(x)
  heading <- cli::pluralize(
    "Calibration of {length(x$priors)} parameter{?s} to {nrow(x$observations)} observation{?s}"
  )
  settings <- c(
    Model = if (is.null(x$engine)) "an R function",
    Engine = if (!is.null(x$engine)) format(x$engine),
    Start = if (!is.null(x$t0)) t0_text(x),
    Loss = loss_text(x)
  )
  cli::cat_line(c(
    heading, paste0(format(paste0(names(settings), ":")), " ", settings),
    if (!is.null(x$engine)) c("Series", first_lines(series_lines(x))),
    if (length(x$priors) > 0) c("Priors", first_lines(prior_lines(x$priors))),
    wrapped_list("Known from the data", known_parameters(x)),
    wrapped_list("Columns not used", x[["unused_columns"]])
  ))
  invisible(x)
}

#' @export
as.data.frame.tempera_problem <- function(x, ...) {
  x <- check_problem(x)
  table <- x$observations[c("series", "time", "value", "weight")]
  if (!is.null(x$origin)) table$date <- x$origin + table$time
  table
}

t0_text <- function(problem) {
  origin <- problem$origin
  start <- if (is.numeric(problem$t0)) {
    date <- if (!is.null(origin)) paste0(" (", show_time(problem$t0, origin), ")")
    paste0("t0 = ", format(problem$t0), date)
  } else {
    paste0("t0 = ", deparse1(rlang::f_rhs(problem$t0)))
  }
  paste0(start, if (!is.null(origin)) paste0("; t is days since ", show_time(0, origin)))
}

loss_text <- function(problem) {
  runs <- problem$replicates %||% default_replicates
  summary <- paste0(", on the ", problem$replicate_summary, " of ", runs, " runs")
  paste0(
    if (is.function(problem$loss)) "an R function" else problem$loss,
    if (any(problem$observations$weight != 1)) ", weighted",
    if (problem$normalize) ", normalised by series",
    if (!is.null(problem$replicates) || has_stochastic_engine(problem)) summary,
    if (is.null(problem$replicates) && is.null(problem$engine)) paste(summary, "if they are random")
  )
}

series_lines <- function(problem) {
  series <- problem$series
  times <- split(problem$observations$time, factor(problem$observations$series, series$name))
  span <- vapply(times, function(time) {
    ends <- vapply(unique(range(time)), show_time, "", problem$origin)
    if (length(ends) == 1) paste("1 value at", ends) else
      paste0(length(time), " values from ", ends[1], " to ", ends[2])
  }, "")
  window <- paste0(", window ", vapply(series$window, format, ""))
  window[is.infinite(series$window)] <- ", window since_last"
  families <- series_families(problem)
  renamed <- series$column != series$name & series$column != base_name(series$name)
  paste0(
    "  ", format(series$name), "  ", span, ifelse(is.na(series$window), "", window),
    ifelse(families == "none", "", paste0(", ", families)),
    ifelse(renamed, paste0(", from column ", series$column), "")
  )
}

first_lines <- function(lines, most = 20) {
  if (length(lines) <= most) {
    return(lines)
  }
  c(lines[seq_len(most)], paste("  ... and", length(lines) - most, "more"))
}

wrapped_list <- function(label, items) {
  if (length(items) > 0) strwrap(paste0(label, ": ", toString(items, width = 300)), exdent = 2)
}
