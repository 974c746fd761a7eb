# Times and dates on the model's clock, and the start of a problem.

# Gives `time`, and the date at time 0 as `origin` (NULL for numbers). An origin has an offset from
# UTC if its clock measures elapsed time.
read_times <- function(column, name, origin, year, call) {
  column <- numbers_or_dates(column, name, call)
  dates <- if (!is.numeric(column) && !all(is.na(column))) read_dates(column, name, call)
  time <- dates$days %||% as.double(column)
  stop_at_row(name, time, which(is.infinite(time)), c(i = "Times must be finite."), call)
  if (is.null(dates)) {
    if (!is.null(origin)) {
      stop_argument(origin, "NULL, since the data's times are numbers", FALSE, "origin", call)
    }
    if (!inherits(column, "AsIs")) {
      check_not_coded_dates(time, name, call)
      check_not_wrapped(time, name, call, year)
    }
    return(list(time = time, origin = NULL))
  }
  first <- new_dates(min(time, na.rm = TRUE), if (dates$elapsed) dates$offset[1])
  if (!is.null(origin)) {
    if (length(origin) != 1 || !inherits(origin, c("Date", "POSIXt", "character"))) {
      stop_argument(origin, "one date", FALSE, "origin", call)
    }
    first <- first + as_model_time(list(origin = first), origin, "origin", call)
  }
  list(time = days_since(.Date(time), first), origin = first)
}

# Numbers or dates as times on the clock of a problem or of its table.
as_model_time <- function(problem, times, arg = rlang::caller_arg(times),
                          call = rlang::caller_env()) {
  if (inherits(times, c("Date", "POSIXt")) || is.character(times) || is.factor(times)) {
    if (is.null(problem[["origin"]])) {
      stop_argument(times, "numeric, since the data's times are numbers", FALSE, arg, call)
    }
    dates <- read_dates(times, arg, call)
    origin <- problem[["model"]][["origin"]] %||% problem[["origin"]]
    days <- days_since(new_dates(dates$days, dates$offset), origin)
    return(check_numbers(days, arg = arg, call = call))
  }
  unround(as.double(check_numbers(times, arg = arg, call = call)), problem[["rounding"]])
}

# Months written as years to a few decimals are the ends or middles of the model's windows, rounded.
# Gives the `step` that the times are multiples of and their `digits`, or NULL if they are exact.
find_rounding <- function(times, windows) {
  times <- times[!is.na(times)]
  digits <- Find(function(digits) all(abs(times - round(times, digits)) < 1e-10), 2:6)
  for (step in windows[windows >= 8 * 10^-(digits %||% -Inf)] / 2) {
    error <- max(abs(times - step * round(times / step)))
    if (error > 1e-10 && error <= 0.501 * 10^-digits) {
      return(list(step = step, digits = digits))
    }
  }
}

unround <- function(times, rounding) {
  if (is.null(rounding)) {
    return(times)
  }
  exact <- rounding$step * round(times / rounding$step)
  ifelse(abs(times - exact) <= 0.501 * 10^-rounding$digits, exact, times)
}

# A time as the user wrote it: a date if the clock has an origin.
show_time <- function(time, origin) {
  if (is.null(origin)) {
    return(format(time, digits = 10))
  }
  days <- as.double(origin) + time
  format(.POSIXct(round(days * 86400), "UTC"))
}

# `filled` are the times of the rows that hold something. No default may rest on the other rows,
# which users drop without a thought.
choose_t0 <- function(t0, table, filled, call) {
  if (!is.null(t0)) {
    if (length(t0) != 1) stop_argument(t0, "one number, one date or a formula", FALSE, "t0", call)
    return(as_model_time(table, t0, "t0", call))
  }
  first <- table$grid[1]
  spacing <- table$spacing
  reason <- why_no_spacing(table)
  if (is.null(reason)) {
    if (is.null(table$origin)) {
      if (first >= 0 && first <= spacing + time_slack(spacing)) {
        return(0)
      }
      reason <- "the first time ({first}) is not between 0 and one spacing ({spacing})"
    } else if (any(diff(match(filled, table$grid)) == 1)) {
      return(-spacing)
    } else {
      reason <- "no two neighbouring rows have values, so the spacing is ambiguous"
    }
  }
  stop_data(
    c(
      paste0("Give {.arg t0}, the time at which the model starts: ", reason, "."),
      i = "The first row is at {show_time(first, table$origin)}. A formula such as
           {.code t0 = ~ -tau} estimates the start.",
      whole_days_advice(table)
    ),
    call
  )
}

why_no_spacing <- function(table) {
  if (length(table$grid) == 1) {
    "there is only one time"
  } else if (is.na(table$spacing)) {
    "the times are not evenly spaced"
  }
}

# Dropping an empty first row would move t = 0, and with it all that is timed by a number.
check_first_row <- function(table, filled, t0, model, call) {
  if (is.null(table$origin) || filled[1] == table$grid[1]) {
    return()
  }
  if (is.null(t0) || is.numeric(t0) || is_formula(t0) || is_timed_by_numbers(model)) {
    stop_data(
      c(
        "The earliest row has no values, so the date from which time counts is ambiguous.",
        i = "To count from that row, give {.code origin = \"{show_time(0, table$origin)}\"}.",
        i = "To count from the first value, give
             {.code origin = \"{show_time(filled[1], table$origin)}\"}, or drop the rows before it."
      ),
      call
    )
  }
}

is_timed_by_numbers <- function(model) {
  schedules <- lapply(model$events, function(event) event$schedule[c("time", "until")])
  times <- c(lapply(model$inputs, `[[`, "time"), do.call(c, schedules))
  length(c(parameter_usage(model, "t"), parameter_usage(model, "t0"))) > 0 ||
    !all(vapply(times, function(time) is.null(time) || is_date(time), NA))
}

# Times closer than this differ only by rounding.
time_slack <- function(times) 1e-9 * max(abs(times[is.finite(times)]), 1e-6)
