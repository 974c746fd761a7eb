# Columns that were probably meant as series, but match no output.

check_near_misses <- function(matches, model, table, call) {
  outputs <- model$outputs[matches$output, ]
  found <- !is.na(matches$column)
  if (sum(found) > 1 && "X" %in% matches$column) check_not_row_numbers(table, call)
  spare <- setdiff(names(table$columns), c(
    matches$column, table$time_column, names(model$strata), names(model$parameter_values),
    model$outputs$name, model$outputs$base
  ))
  spare <- spare[!vapply(table$columns[spare], inherits, NA, c("Date", "POSIXt"))]
  check_level_columns(spare, outputs[found & outputs$name != outputs$base, ], call)
  wanted <- unique(c(outputs$name[!found], setdiff(outputs$base, outputs$base[found])))
  # read.csv() calls a second `cases` column `cases.1`.
  copied <- match(plain_name(sub("[.]+[0-9]+$", "", spare)), plain_name(matches$column[found]))
  meant <- vapply(spare, misspelt_output, "", wanted, plain_name(wanted))
  meant <- ifelse(is.na(meant), outputs$name[found][copied], meant)
  near <- which(!is.na(meant))[1]
  if (!is.na(near)) {
    stop_data(
      c(
        "Column {.field {spare[near]}} nearly matches output {.var {meant[near]}}.",
        i = "To fit it, rename it, or give {.code series = c(output = \"column\")}. To leave it
             out, drop it or give {.arg series}."
      ),
      call
    )
  }
  if (any(found)) warn_partial_names(spare, wanted)
}

# read.csv() calls the row numbers that write.csv() saved `X`, a common name for a compartment.
check_not_row_numbers <- function(table, call) {
  first <- table$columns[[1]]
  if (names(table$columns)[1] == "X" && is.integer(first) && isTRUE(all(diff(first) == 1))) {
    stop_data(
      c(
        "Column {.field X} matches an output, but seems to hold row numbers.",
        i = "Drop it, or give {.arg series} to say which columns to fit."
      ),
      call
    )
  }
}

# A wide table may have a level that the model lacks.
check_level_columns <- function(columns, stratified, call) {
  stray <- columns[sub("(\\[.*\\]|[.].*[.])$", "", columns) %in% stratified$base]
  if (length(stray) > 0) {
    stop_data(
      c(
        "Column {.field {stray[1]}} is for a level that the model does not have.",
        i = "The outputs with data are {.var {stratified$name}}. Rename the column, or drop it."
      ),
      call
    )
  }
}

misspelt_output <- function(column, outputs, plain_outputs) {
  plain <- plain_name(column)
  if (length(outputs) == 0 || nchar(plain) > 200 || plain %in% c("date", "day", "week", "year")) {
    return(NA_character_)
  }
  edits <- utils::adist(plain, plain_outputs)[1, ]
  allowed <- findInterval(pmin(nchar(plain), nchar(plain_outputs)), c(4, 6))
  edits[edits > allowed] <- NA
  outputs[which.min(edits)][1]
}

# `new_deaths` may or may not be `deaths`, so it neither stops the fit nor passes in silence.
warn_partial_names <- function(columns, outputs) {
  outputs <- outputs[nchar(outputs) >= 3]
  for (column in columns) {
    inside <- outputs[vapply(plain_name(outputs), grepl, NA, plain_name(column), fixed = TRUE)]
    if (length(inside) > 0) {
      warn_tempera(
        c(
          "Column {.field {column}} is not used, and output {.var {inside[1]}} has no data.",
          i = "Give {.arg series} to say which columns to fit."
        ),
        "data"
      )
      break
    }
  }
}

stop_no_series <- function(outputs, table, call) {
  stop_data(
    c(
      "No column of {.arg data} matches an output of the model.",
      i = "The columns are {.field {names(table$columns)}}.",
      i = "The outputs that can be fitted by name are {.var {unique(outputs$base)}}.",
      i = "Rename a column, or say which is which with {.code series = c(output = \"column\")}."
    ),
    call
  )
}
