# Numbers in users' tables, which may have come as text.

stop_data <- function(message, call, .envir = parent.frame()) {
  stop_tempera(message, "data", call = call, .envir = .envir)
}

# Does nothing if `rows` is empty. `advice` is cli markup, read in the caller's frame.
stop_at_row <- function(name, values, rows, advice, call, .envir = parent.frame()) {
  if (length(rows) > 0) {
    place <- list(.column = name, .row = rows[1], .value = describe_value(values[[rows[1]]]))
    stop_data(
      c("Column {.field {(.column)}} has {(.value)} in row {(.row)}.", advice),
      call, list2env(place, parent = .envir)
    )
  }
}

# Text that is mostly numbers is meant as numbers, so that an error points at the odd row.
numbers_or_dates <- function(x, name, call) {
  if (inherits(x, "difftime")) x <- as.double(x, units = "days")
  if (is.character(x) || is.factor(x)) {
    text <- clean_text(x)
    numbers <- mean(grepl("^[-+]?[0-9]*[.,]?[0-9]*([eE][-+]?[0-9]+)?$", text[!is.na(text)]))
    if (isTRUE(numbers >= 0.5)) {
      numbers <- text_numbers(text, name, call)
      return(if (inherits(x, "AsIs")) I(numbers) else numbers)
    }
    if (all(is.na(text))) x <- text
  }
  x
}

# Marks 3.806 among whole numbers such as 850, which is how 3806 comes out of some spreadsheets.
dots_for_thousands <- function(values) {
  fractional <- !is.na(values) & values != round(values)
  grouped <- values[fractional] * 1000
  whole <- values[!fractional & !is.na(values)]
  fractional & all(
    abs(grouped - round(grouped)) < 1e-6, grouped > 1000, any(round(grouped) %% 10 != 0),
    values < 1000, any(whole >= max(50, 10 * min(grouped, Inf) / 1000)),
    sum(whole > 0) >= max(2, 0.02 * length(grouped)),
    na.rm = TRUE
  )
}

text_numbers <- function(column, name, call) {
  text <- clean_text(column)
  plain <- grepl("^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$", text)
  bad <- which(!is.na(text) & !plain)
  if (length(bad) > 0) {
    stop_at_row(name, text, bad, c(i = number_advice(text[bad[1]], name)), call)
  }
  as.double(text)
}

number_advice <- function(text, name) {
  if (grepl("^[-+]?[0-9., '\u2019]+$", text) && grepl("[0-9]", text)) {
    "For decimal commas, read the file with {.code dec = \",\"}. For separators of thousands, remove
     them first, as in {.code as.numeric(gsub(\",\", \"\", x))}."
  } else if (plain_name(text) == plain_name(name)) {
    "That row repeats the header. Drop it."
  } else {
    "That is not a number. If it marks a missing value, read the file with {.arg na.strings};
     otherwise correct it, or drop the row."
  }
}

# Text with plain, single spaces and no padding, and NA for the usual ways to write a missing value.
clean_text <- function(column) {
  text <- trimws(gsub("[\\h\\v]+", " ", valid_text(as.character(column)), perl = TRUE))
  text[toupper(text) %in% c("", "NA", "N/A", "#N/A", "NAN", "NULL")] <- NA
  text
}

# Bytes that are not text in the session's encoding would stop any pattern match.
valid_text <- function(text) iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")

# A name without what spreadsheets and read.csv() change: case, punctuation and a leading X.
plain_name <- function(name) {
  name <- sub("^(X[.]U[.]FEFF|X|\u00ef)[.]+", "", valid_text(name))
  tolower(gsub("[^[:alnum:]]", "", name))
}
