# Dates and date-times as days since 1970. Text is read only when every row agrees on one meaning.

# Gives `days`, the `offset` of each from UTC where all are known, and whether the days measure
# `elapsed` time, and not what clocks showed.
read_dates <- function(dates, name, call) {
  read <- if (inherits(dates, "Date")) {
    list(days = as.double(dates))
  } else if (inherits(dates, "POSIXt")) {
    clock <- as.POSIXlt(dates)
    days <- as.double(as.Date(clock)) + (clock$hour + (clock$min + clock$sec / 60) / 60) / 24
    list(days = days, offset = round(days * 86400 - as.double(as.POSIXct(dates))) / 86400)
  } else if (is.character(dates) || is.factor(dates)) {
    text_dates(clean_text(dates), name, call)
  } else {
    stop_data("{.field {name}} must hold numbers or dates, not {.cls {class(dates)[1]}}.", call)
  }
  if (!inherits(dates, "AsIs")) check_century(read$days, name, call)
  given <- is.finite(read$days)
  if (is.null(read$offset) || !any(given) || anyNA(read$offset[given])) {
    return(list(days = read$days, elapsed = FALSE))
  }
  on_one_clock(read$days, read$offset)
}

# Reports at fixed times of day keep to the clocks when those change, so that a day stays a day.
# Any other times are instants, and are put on the clock of the earliest.
on_one_clock <- function(days, offset) {
  instants <- days - offset
  by_clock <- common_step(days)
  if (by_clock == 86400 || by_clock > common_step(instants)) {
    return(list(days = days, offset = offset, elapsed = FALSE))
  }
  first <- offset[which.min(instants)]
  list(days = days + (first - offset), offset = rep(first, length(days)), elapsed = TRUE)
}

# The most seconds that divide both a day and every distance between the times.
common_step <- function(days) {
  days <- days[is.finite(days)]
  seconds <- unique(round((days - days[1]) * 86400) %% 86400)
  steps <- rev(which(86400 %% seq_len(86400) == 0))
  Find(function(step) all(seconds %% step == 0), steps)
}

# as.Date() takes 14 for the year 14, and with no format reads 30/01/2024 as 0030-01-20.
check_century <- function(days, name, call) {
  early <- which(is.finite(days) & days < as.double(as.Date("0100-01-01")))
  if (length(early) > 0) {
    advice <- c(
      x = "Either its year had two digits, or its day seems to have been read as the year.",
      i = "Write years in full, or give {.fn as.Date} the format of the text: {.val %d/%m/%Y} for
           30/01/2014, and {.val %d/%m/%y} for 30/01/14.",
      i = "If the first century is meant, wrap the dates in {.fn I}."
    )
    stop_at_row(name, format(.Date(days)), early, advice, call)
  }
}

date_formats <- local({
  months <- c("%m", "%b", "%B")
  list(
    year_first = c(paste0("%Y-", months, "-%d"), "%G-w%V-%u", "%Gw%V%u"),
    day_first = paste0("%d-", months, "-%Y"),
    month_first = paste0(months, "-%d-%Y"),
    weeks = c("%G-w%V", "%Gw%V"),
    months = c(paste0("%Y-", months), paste0(months, "-%Y"))
  )
})
clock_formats <- c("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%.f%p")
offset_formats <- c("%:z", "%z", "%:::z")

text_dates <- function(text, name, call) {
  distinct <- unique(text[!is.na(text)])
  parts <- date_parts(distinct)
  read <- function(reader, text, formats) from_rust(reader(as.list(text), as.list(formats)))
  clock <- read(rust_read_clocks, parts$clock, clock_formats) + parts$next_day
  offset <- read(rust_read_offsets, parts$offset, offset_formats)
  # jiff would take a year of fewer digits as it stands.
  clock[!grepl("[0-9]{4}", parts$date) | (nzchar(parts$offset) & is.na(offset))] <- NA
  readings <- lapply(date_formats, function(formats) {
    read(rust_read_dates, parts$date, formats) + clock
  })
  unread <- vapply(readings, function(days) sum(is.na(days)), 1)
  complete <- unique(readings[unread == 0])
  if (length(complete) != 1) {
    culprit <- if (length(complete) == 0) {
      which(is.na(readings[[which.min(unread)]]))
    } else {
      which(complete[[1]] != complete[[2]])
    }
    stop_unread_date(text, match(distinct[culprit[1]], text), length(complete) > 1, name, call)
  }
  rows <- match(text, distinct)
  list(days = complete[[1]][rows], offset = offset[rows])
}

# Cuts text into date, clock and offset, and spells each in the one way that the formats know.
date_parts <- function(text) {
  replace <- function(text, pattern, by = "") gsub(pattern, by, text, perl = TRUE)
  text <- replace(tolower(text), "^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? +|\\[[^]]*\\]$")
  date <- replace(text, ",?[ t]+[0-9]{1,2}:.*")
  time <- replace(substring(text, nchar(date) + 1), "^,?[ t]+| ")
  time <- replace(replace(time, "(utc|gmt)(?=[-+])"), "(z|utc|gmt)$", "+00:00")
  clock <- replace(replace(time, "[-+].*"), "(?<=[.][0-9]{9})[0-9]+")
  midnight <- grepl("^24:00(:00([.]0+)?)?$", clock)
  date <- replace(replace(date, "(?<=[0-9])(st|nd|rd|th)\\b"), "\\bsept\\b", "sep")
  list(
    date = replace(date, "[-/., ]+", "-"), clock = ifelse(midnight | clock == "", "00:00", clock),
    next_day = midnight, offset = replace(time, "^[^-+]*")
  )
}

stop_unread_date <- function(text, row, ambiguous, name, call) {
  given <- unique(text[!is.na(text)])
  cures <- date_conversions(given)
  advice <- c(
    x = if (ambiguous) {
      "Either the day or the month could come first."
    } else {
      "That is neither a number nor a date with a four-digit year, written as the others are."
    },
    i = if (length(cures) > 0) {
      "Convert the column first, with {if (length(cures) > 1) 'the one that is meant of'}
       {.code {cures}}."
    } else {
      "If the row is a note or a total, drop it. Otherwise write every row in one of the forms
       2024-03-31, 2024-03-31T09:30+01:00, 2024-W13 and 2024-03."
    }
  )
  stop_at_row(name, text, row, advice, call)
}

# R code for each way to convert all of `text`, so that no advice is given that fails.
date_conversions <- function(text) {
  if (all(grepl("^[0-9]{4}[-/ ]([0-4]?[0-9]|5[0-3])$", text))) {
    return("sub(\"[-/ ]\", \"-W\", x)")
  }
  marks <- regmatches(text[1], gregexpr("[-/., ]+", text[1]))[[1]][1:2]
  month <- if (grepl("^[^:]*[[:alpha:]]{3}", text[1])) "%b" else "%m"
  year <- if (grepl("^[^:]*[0-9]{4}", text[1])) "%Y" else "%y"
  orders <- list(c("%d", month, year), c(month, "%d", year), c(year, month, "%d"))
  formats <- vapply(orders, function(order) paste0(order, c(marks, ""), collapse = ""), "")
  # as.Date() ignores what follows its format, such as the end of a year that it took for a day.
  dates <- paste0(sub("[ T][0-9]{1,2}:.*", "", substr(text, 1, 100)), "|")
  works <- vapply(formats, function(format) {
    converted <- as.Date(dates, paste0(format, "|"))
    !anyNA(converted) && !anyDuplicated(converted)
  }, NA)
  sprintf("as.Date(x, format = \"%s\")", formats[works])
}
