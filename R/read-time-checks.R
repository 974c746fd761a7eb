# Times that cannot be meant as they stand. Wrapping numbers in I() passes these checks.

numbers_as_they_are <- c(i = "To use the numbers as they are, wrap them in {.fn I}.")

# Numbers that spell dates would give a clock that jumps, or starts a century early.
check_not_coded_dates <- function(time, name, call) {
  given <- time[!is.na(time)]
  cure <- if (are_whole_in(given, 18000101, 21991231) && are_whole_in(given %% 100, 1, 31)) {
    "{.code as.Date(as.character(x), \"%Y%m%d\")}"
  } else if (are_whole_in(given, 190001, 210053) && are_whole_in(given %% 100, 1, 53)) {
    paste0(
      "{.code paste0(x %/% 100, \"-W\", x %% 100)} for ISO weeks",
      if (all(given %% 100 <= 12)) ", or {.code paste0(x %/% 100, \"-\", x %% 100)} for months"
    )
  } else if (grepl("date", name, ignore.case = TRUE) && are_whole_in(floor(given), 20000, 80000)) {
    "{.code as.Date(x, origin = \"1899-12-30\")}, if a spreadsheet wrote it"
  }
  if (!is.null(cure)) {
    advice <- c(i = paste0("That seems to stand for a date. Replace the column with ", cure, "."))
    stop_at_row(name, time, which(!is.na(time)), c(advice, numbers_as_they_are), call)
  }
}

are_whole_in <- function(x, low, high) length(x) > 0 && all(x >= low & x <= high & x == round(x))

# Sorting weeks 51, 52, 1 and 2 would put the end of a winter before its start. `year` is the
# table's column of years, if it has one.
check_not_wrapped <- function(time, name, call, year = NULL) {
  given <- unique(time[!is.na(time)])
  is_month <- grepl("month", name, ignore.case = TRUE) && all(given <= 12)
  if (length(given) < 2 || !are_whole_in(given, 1, 53) || grepl("day", name, ignore.case = TRUE)) {
    return()
  }
  period <- if (is_month) 12 else max(52, given)
  is_named <- is_month || grepl("week|wk", name, ignore.case = TRUE)
  if (is.numeric(year)) check_one_year(time, year, if (is_month) "-" else "-W", name, call)
  start <- start_by_gap(sort(given), period, is_named) %||% start_by_order(given, period) %||%
    start_by_order(rev(given), period)
  if (!is.null(start)) {
    advice <- c(i = "It probably follows {max(given)}, in a new year. Count on past the year's end
      with {.code ifelse(x < {start}, x + {period}, x)}{if (period == 52) ' (53 in a long year)'},
      or use dates.")
    stop_at_row(name, time, which.min(time), c(advice, numbers_as_they_are), call)
  }
}

check_one_year <- function(time, year, mark, name, call) {
  if (is.unsorted(time[order(year, time)], na.rm = TRUE)) {
    advice <- c(i = "The numbers start again in a new year. Replace the column with
      {.code paste0(year, \"{mark}\", x)}.")
    stop_at_row(name, time, which.min(time), c(advice, numbers_as_they_are), call)
  }
}

# The first number of the old year, if the numbers lie much closer together across the year's end.
start_by_gap <- function(sorted, period, is_named) {
  gaps <- diff(sorted)
  across <- sorted[1] + period - sorted[length(sorted)]
  like_weeks <- is_named || (across <= 2 && stats::median(c(across, gaps)) == 1)
  if (like_weeks && max(gaps) > across + period / 12) sorted[which.max(gaps) + 1]
}

# A whole year has no gap, so only the order of its rows shows where it starts.
start_by_order <- function(given, period) {
  fall <- which(diff(given) < 0)
  is_rotated <- length(fall) == 1 && length(given) > 2 && given[1] > given[length(given)]
  if (is_rotated && given[fall] == period && given[fall + 1] == 1) given[1]
}

# For errors that uneven times cause, where the hours may be only when each report was filed.
whole_days_advice <- function(table) {
  if (is.null(table$origin) || common_step(table$grid) == 86400) {
    return()
  }
  text <- clean_text(table$columns[[table$time_column]])[!is.na(table$time)]
  days <- sub("[ T][0-9]+:.*", "", text)
  if (any(days != text) && length(unique(days)) == length(table$grid)) {
    c(i = "If each row reports a whole day, drop the hours: replace the column of times
      with {.code sub(\"[ T][0-9]+:.*\", \"\", x)}.")
  }
}
