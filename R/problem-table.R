# The user's data frame as a plain list of columns with times, and its columns as numbers.

# `time` is on the model's clock, and NA in a blank row. `grid` holds the distinct times, and
# `spacing` their distance if it is even.
read_table <- function(data, time, origin, model, call) {
  if (!is.data.frame(data)) stop_argument(data, "a data frame", FALSE, "data", call)
  check_string(time, call = call)
  columns <- unclass(data)
  attributes(columns) <- list(names = valid_text(rlang::names2(data)))
  if (!time %in% names(columns)) stop_no_time_column(columns, time, call)
  check_not_shifted(data, columns, call)
  # A wide table can have thousands of columns, each of which is looked up.
  positions <- utils::hashtab()
  for (i in seq_along(columns)) {
    positions[[names(columns)[i]]] <- c(positions[[names(columns)[i]]], i)
  }
  table <- list(
    columns = columns, time_column = time, positions = positions, numbers = utils::hashtab()
  )
  is_year <- plain_name(names(columns)) == "year" & !names(columns) %in% names(model$strata)
  year <- if (any(is_year)) table_column(table, names(columns)[is_year][1], call)
  clock <- read_times(table_column(table, time, call), time, origin, year, call)
  if (all(is.na(clock$time))) stop_data("{.arg data} has no rows with a time.", call)
  clock$spacing <- default_window(sort(unique(clock$time)))
  windows <- unique(model$outputs$max_window)
  if (is.null(clock$origin)) clock$rounding <- find_rounding(clock$time, windows)
  clock$time <- unround(clock$time, clock$rounding)
  c(table, clock, list(grid = sort(unique(clock$time))))
}

# The times at which a series has a value, or some other column of numbers has.
filled_times <- function(table, series, strata) {
  others <- table$columns[!names(table$columns) %in% c(table$time_column, strata)]
  others <- Filter(function(column) is.numeric(column) && is.null(dim(column)), others)
  rows <- which(Reduce(`|`, lapply(others, Negate(is.na)), FALSE))
  sort(unique(table$time[c(rows, unlist(lapply(series, `[[`, "rows")))]))
}

table_column <- function(table, name, call) {
  found <- table$positions[[valid_text(as.vector(name))]]
  if (length(found) > 1) {
    stop_data("{.arg data} has {length(found)} columns named {.field {name}}. Keep one.", call)
  }
  column <- table$columns[[found]]
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (!is.atomic(column) || is.null(column) || length(column) != NROW(column)) {
    stop_data("Column {.field {name}} must hold one value in each row.", call)
  }
  column
}

stop_no_time_column <- function(columns, time, call) {
  labels <- names(columns)
  is_text <- vapply(columns, function(column) is.character(column) || is.factor(column), NA)
  header <- lapply(columns[is_text], function(column) {
    match(plain_name(time), plain_name(utils::head(as.character(column), 20)))
  })
  dated <- vapply(columns, inherits, NA, c("Date", "POSIXt"))
  likely <- c(
    labels[plain_name(labels) == plain_name(time)], closest_name(time, labels), labels[dated],
    grep("date|day|week|month|time|^t$", labels, ignore.case = TRUE, value = TRUE)
  )
  across <- grep("^X?[0-9]{1,4}[-/. ]W?([0-9]{1,2}|[[:alpha:]]{3,9})([-/. ][0-9]{1,4})?$", labels)
  hint <- if (length(across) > 1) {
    "Its dates are the names of columns. Give each a row, with the output's name for {.val cases}:
     {.code {reshape_code(across, time)}}."
  } else if (length(labels) == 1 && grepl("[.;|\t]", sub("^X[.]+", "", labels))) {
    "If the file's fields are not separated by commas, read it with {.fn read.csv2} or {.arg sep};
     if it begins with a title, with {.arg skip}."
  } else if (!all(is.na(unlist(header)))) {
    "The header seems to be in a row. Read the file with {.arg skip}, to pass its title."
  } else if (length(likely) > 0) {
    "Did you mean {.code time = {encodeString(likely[[1]], quote = '\"')}}?"
  } else {
    "Name the column of times with {.arg time}. If the file has a title, read it with {.arg skip}."
  }
  stop_data(
    c(
      "{.arg data} has no column {.field {time}}.",
      i = if (length(labels) > 0) "It has {.field {labels}}.", i = hint
    ),
    call
  )
}

reshape_code <- function(positions, time) {
  columns <- paste(deparse(positions, control = NULL), collapse = "")
  paste0(
    "reshape(as.data.frame(data), direction = \"long\", varying = list(", columns, "), v.names = ",
    "\"cases\", timevar = ", encodeString(time, quote = "\""), ", times = chartr(\".\", \"-\", ",
    "sub(\"^X\", \"\", names(data)[", columns, "])), idvar = \".row\")"
  )
}

# read.csv() makes row names of the first column when rows have one field more than the header.
check_not_shifted <- function(data, columns, call) {
  last <- columns[[length(columns)]]
  labels <- attr(data, "row.names")
  if (is.character(labels) && length(labels) > 0 && is.logical(last) && all(is.na(last))) {
    stop_data(
      c(
        "The columns of {.arg data} seem to be shifted: {.field {names(columns)[length(columns)]}}
         is empty, and {.val {labels[1]}} is the name of a row.",
        i = "That happens when a file's rows end with a separator and its header does not. Mend the
             file, or drop the empty column."
      ),
      call
    )
  }
}

# A column as numbers. It is read once, though every level of a long table asks for it.
column_numbers <- function(table, name, call) {
  key <- valid_text(as.vector(name))
  table$numbers[[key]] %||%
    utils::sethash(table$numbers, key, read_numbers_column(table, name, call))
}

# Text is read only where it has one meaning.
read_numbers_column <- function(table, name, call) {
  column <- table_column(table, name, call)
  if (is.character(column) || is.factor(column)) {
    values <- text_numbers(column, name, call)
  } else if (is.numeric(column) || is.logical(column)) {
    values <- as.double(column)
  } else {
    stop_data("Column {.field {name}} must hold numbers, not {.cls {class(column)[1]}}.", call)
  }
  refuse <- function(bad, ...) stop_at_row(name, values, which(bad), c(...), call)
  refuse(is.infinite(values), i = "Values must be finite. Use {.code NA} for a missing one.")
  refuse(
    !is.na(values) & is.na(table$time),
    i = "That row has no {.field {table$time_column}}. Give it one, or drop the row."
  )
  if (!inherits(column, "AsIs")) {
    as_is <- "To use the values as they are, wrap the column in {.fn I}."
    refuse(dots_for_thousands(values), i = as_is, i = "Its dot seems to separate thousands. If so,
      read the column as text, and remove the dots before converting it.")
    codes <- values %in% c(-99, -999, -9999, -99999)
    refuse(codes & all(values[!codes] >= 0, na.rm = TRUE), i = as_is, i = "It seems to be a code for
      a missing value. If so, read the file with {.arg na.strings}.")
  }
  values
}
