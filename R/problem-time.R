# Times and dates on the model's clock, and the start of a problem.

# Gives `time`, and the date at time 0 as `origin` (NULL for numbers).
read_times <- function(column, name, call) {
  if (inherits(column, "difftime")) column <- as.double(column, units = "days")
  if (is.character(column) || is.factor(column)) {
    text <- clean_text(column)
    numbers <- mean(grepl("^[-+]?[0-9]*[.,]?[0-9]*([eE][-+]?[0-9]+)?$", text[!is.na(text)]))
    column <- if (isTRUE(numbers >= 0.5)) text_numbers(text, name, call) else text
  }
  dated <- !is.numeric(column) && !all(is.na(column))
  time <- if (dated) date_days(column, name, call) else as.double(column)
  stop_at_row(name, time, which(is.infinite(time)), c(i = "Times must be finite."), call)
  if (!dated) {
    if (!inherits(column, "AsIs")) {
      check_not_coded_dates(time, name, call)
      check_not_wrapped(time, name, call)
    }
    return(list(time = time, origin = NULL))
  }
  check_not_reversed(time, name, call)
  first <- min(time, na.rm = TRUE)
  list(time = time - first, origin = .Date(first))
}

# Days since 1970. A date-time counts by its own clock, so summer time changes no spacing.
date_days <- function(dates, name, call) {
  if (inherits(dates, "Date")) {
    as.double(dates)
  } else if (inherits(dates, "POSIXt")) {
    clock <- as.POSIXlt(dates)
    as.double(as.Date(clock)) + (clock$hour + (clock$min + clock$sec / 60) / 60) / 24
  } else if (is.character(dates)) {
    text_days(dates, name, call)
  } else {
    stop_data("{.field {name}} must hold numbers or dates, not {.cls {class(dates)[1]}}.", call)
  }
}

# Numbers that spell dates would give a clock that jumps, or starts a century early.
check_not_coded_dates <- function(time, name, call) {
  given <- time[!is.na(time)]
  within <- function(x, low, high) length(x) > 0 && all(x >= low & x <= high & x == round(x))
  cure <- if (within(given, 18000101, 21991231) && within(given %% 100, 1, 31)) {
    "{.code as.Date(as.character(x), \"%Y%m%d\")}"
  } else if (within(given, 190001, 210053) && within(given %% 100, 1, 53)) {
    "the date on which each week or month ends"
  } else if (grepl("date", name, ignore.case = TRUE) && within(floor(given), 20000, 80000)) {
    "{.code as.Date(x, origin = \"1899-12-30\")}, if a spreadsheet wrote it"
  }
  if (!is.null(cure)) {
    advice <- c(
      i = paste0("That seems to stand for a date. Replace the column with ", cure, "."),
      i = "To use the numbers as they are, wrap the column in {.fn I}."
    )
    stop_at_row(name, time, which(!is.na(time)), advice, call)
  }
}

# Sorting weeks 51, 52, 1 and 2 would put the end of a winter before its start.
check_not_wrapped <- function(time, name, call) {
  distinct <- unique(time[!is.na(time)])
  fall <- which(diff(distinct) < 0)
  year_ends <- c(52, 53, if (grepl("month", name, ignore.case = TRUE)) 12)
  if (length(fall) == 1 && distinct[fall] %in% year_ends && distinct[fall + 1] == 1 &&
    max(distinct) == distinct[fall]) {
    advice <- c(
      i = "It follows {distinct[fall]}, so a new year seems to begin. Count on past the year's end,
           or use dates.",
      i = "To use the numbers as they are, sort the rows."
    )
    stop_at_row(name, time, match(1, time), advice, call)
  }
}

# With no format, as.Date() reads 30/01/2024 as the 20th of January in the year 30.
check_not_reversed <- function(days, name, call) {
  if (max(days, na.rm = TRUE) < as.double(as.Date("0032-01-01")) &&
    all(as.POSIXlt(.Date(days))$mday %in% c(19, 20, NA))) {
    advice <- c(i = "Its day seems to have been read as the year. Give {.fn as.Date} a format,
      such as {.code format = \"%d/%m/%Y\"}.")
    stop_at_row(name, format(.Date(days)), which(!is.na(days)), advice, call)
  }
}

# Numbers or dates as times on a problem's clock.
as_model_time <- function(problem, times, arg = rlang::caller_arg(times),
                          call = rlang::caller_env()) {
  if (inherits(times, c("Date", "POSIXt")) || is.character(times)) {
    if (is.null(problem[["origin"]])) {
      stop_argument(times, "numeric, since the data's times are numbers", FALSE, arg, call)
    }
    days <- date_days(times, arg, call) - as.double(problem[["origin"]])
    return(check_numbers(days, arg = arg, call = call))
  }
  as.double(check_numbers(times, arg = arg, call = call))
}

# A time as the user wrote it: a date if the clock has an origin.
show_time <- function(time, origin) {
  if (is.null(origin)) {
    return(format(time, digits = 10))
  }
  days <- as.double(origin) + time
  format(.POSIXct(round(days * 86400), "UTC"))
}

choose_t0 <- function(t0, table, call) {
  if (!is.null(t0)) {
    if (length(t0) != 1) stop_argument(t0, "one number, one date or a formula", FALSE, "t0", call)
    return(as_model_time(table, t0, "t0", call))
  }
  first <- table$grid[1]
  spacing <- default_window(table$grid)
  reason <- why_no_spacing(table$grid)
  if (is.null(reason)) {
    if (!is.null(table$origin)) {
      return(-spacing)
    }
    if (first >= 0 && first <= spacing + time_slack(spacing)) {
      return(0)
    }
    reason <- "the first time ({first}) is not between 0 and one spacing ({spacing})"
  }
  stop_data(
    c(
      paste0("Give {.arg t0}, the time at which the model starts: ", reason, "."),
      i = "The first row is at {show_time(first, table$origin)}. A formula such as
           {.code t0 = ~ -tau} estimates the start."
    ),
    call
  )
}

why_no_spacing <- function(grid) {
  if (length(grid) == 1) {
    "there is only one time"
  } else if (is.na(default_window(grid))) {
    "the times are not evenly spaced"
  }
}

# Times closer than this differ only by rounding.
time_slack <- function(times) 1e-9 * max(abs(times[is.finite(times)]), 1e-6)
