# Which column holds which output. A series is a list: its `name`, the row of its `output` in the
# model, its `column`, all the `columns` it reads, its `rows` in order of time, their `time` and
# `value`, and its `blank_rows`. Later steps add `known`, `window` and `weight`.

match_series <- function(model, table, requested, call) {
  outputs <- model$outputs
  if (is.null(requested)) {
    observed <- outputs$kind == "observation"
    candidates <- if (any(observed)) which(observed) else seq_len(nrow(outputs))
    matches <- find_columns(outputs, candidates, table)
    check_near_misses(matches, model, table, call)
    matches <- matches[!is.na(matches$column), ]
    if (nrow(matches) == 0) stop_no_series(outputs[candidates, ], table, call)
  } else {
    matches <- requested_columns(outputs, requested, table, call)
  }
  levels <- table_levels(model$strata, table, call)
  by_column <- split(matches$output, in_order(matches$column))
  series <- Map(function(outputs, column) read_series(outputs, column, levels, model, table, call),
    unname(by_column), names(by_column)
  )
  series <- unlist(series, recursive = FALSE)
  series <- series[order(match(vapply(series, `[[`, 1L, "output"), matches$output))]
  empty <- lengths(lapply(series, `[[`, "rows")) == 0
  used <- vapply(series[!empty], `[[`, "", "column")
  blank <- setdiff(matches$column, used)
  if (all(empty)) stop_data("Column{?s} {.field {blank}} {?has/have} no values.", call)
  if (length(blank) > 0) {
    inform_tempera("Column{?s} {.field {blank}} {?has/have} no values, and {?is/are} left out.")
  }
  series[!empty]
}

# For each name, the column that has it, also as read.csv() would have changed it; or NA.
column_named <- function(names, table) {
  is_column <- function(labels) {
    found <- lapply(valid_text(labels), function(label) table$positions[[label]])
    lengths(found) > 0 & labels != table$time_column
  }
  changed <- make.names(names)
  changed[changed %in% changed[duplicated(changed)] | !is_column(changed)] <- NA
  ifelse(is_column(names), names, changed)
}

find_columns <- function(outputs, candidates, table) {
  column <- column_named(outputs$name[candidates], table)
  bases <- unique(outputs$base[candidates])
  long <- column_named(bases, table)[match(outputs$base[candidates], bases)]
  # A column of totals may sit beside the columns of a wide table.
  wide <- outputs$base[candidates] %in% outputs$base[candidates][!is.na(column)]
  data.frame(output = candidates, column = as.character(ifelse(wide, column, long)))
}

requested_columns <- function(outputs, requested, table, call) {
  if (!is.character(requested) || length(requested) == 0 || anyNA(requested)) {
    stop_argument(requested, "names of outputs", TRUE, "series", call)
  }
  one <- function(column, name) {
    renamed <- nzchar(name)
    if (!renamed) name <- column
    rows <- which(outputs$name == name | outputs$base == name)
    if (length(rows) == 0) {
      stop_data(
        c(
          "{.arg series} names {.var {name}}, which is not an output of the model.",
          suggest_name(name, c(outputs$base, outputs$name)),
          i = "To read an output from another column, write {.code c(output = \"column\")}."
        ),
        call
      )
    }
    found <- find_columns(outputs, rows, table)
    if (renamed) found$column <- column_named(column, table)
    if (all(is.na(found$column))) {
      hint <- suggest_name(column, names(table$columns))
      stop_data(c("{.arg data} has no column {.field {column}}.", hint), call)
    }
    found[!is.na(found$column), ]
  }
  matches <- do.call(rbind, Map(one, unname(valid_text(requested)), rlang::names2(requested)))
  twice <- outputs$name[matches$output[duplicated(matches$output)]]
  if (length(twice) > 0) stop_data("{.arg series} names {.var {twice}} more than once.", call)
  matches
}

# The level in each row, for every stratum that the table has a column for.
table_levels <- function(strata, table, call) {
  present <- intersect(names(strata), names(table$columns))
  lapply(stats::setNames(nm = present), function(stratum) {
    text <- valid_text(as.character(table_column(table, stratum, call)))
    known <- strata[[stratum]]
    cleaned <- clean_text(text)
    alike <- known[match(cleaned, clean_text(known), incomparables = NA)]
    ifelse(text %in% known, text, ifelse(is.na(alike), cleaned, alike))
  })
}

# The series of `outputs`, which all read `column`: one in a wide table, one a level in a long one.
read_series <- function(outputs, column, levels, model, table, call) {
  values <- column_numbers(table, column, call)
  rows <- order(table$time, na.last = NA)
  own <- lapply(model$output_levels, function(level) as.character(level[outputs]))
  own <- own[!vapply(own, anyNA, NA)]
  if (model$outputs$family[outputs[1]] %in% count_families) values <- snap_to_whole(values)
  if (length(outputs) > 1) check_long_table(own, column, levels, model, outputs, table, call)
  shared <- intersect(names(own), names(levels))
  for (name in shared) check_levels(levels[[name]], which(!is.na(values)), name, model, call)
  groups <- if (length(shared) == 0) {
    rep(list(rows), length(outputs))
  } else {
    key <- function(columns) do.call(paste, c(unname(columns[shared]), sep = "\r"))
    split(rows, factor(key(levels)[rows], key(own)))
  }
  other <- levels[!names(levels) %in% shared]
  Map(function(output, group) {
    blank <- is.na(values[group])
    rows <- distinct_times(group[!blank], values, column, other, table, call)
    list(
      name = model$outputs$name[output], output = output, column = column, columns = column,
      rows = rows, time = table$time[rows], value = values[rows],
      blank_rows = group[blank & !table$time[group] %in% table$time[rows]]
    )
  }, outputs, unname(groups))
}

check_long_table <- function(own, column, levels, model, outputs, table, call) {
  absent <- setdiff(names(own)[lengths(lapply(own, unique)) > 1], names(levels))
  if (length(absent) > 0) {
    stop_data(
      c(
        "Column {.field {column}} is for a stratified output, but {.arg data} has no column
         {.field {absent[1]}}.",
        suggest_name(absent[1], names(table$columns)),
        i = "Add that column, or have a column for each level, such as
             {.field {model$outputs$name[outputs[1]]}}. If the values are totals, use {.fn sum} in
             the model."
      ),
      call
    )
  }
  if (anyDuplicated(model$outputs$base[outputs]) == 0) {
    stop_data("{.arg series} reads column {.field {column}} for more than one output.", call)
  }
}

check_levels <- function(level, rows, stratum, model, call) {
  known <- model$strata[[stratum]]
  unknown <- rows[!level[rows] %in% known]
  advice <- c(
    i = "The levels of {.field {stratum}} are {.val {known}}. Recode the row, or drop it.",
    if (length(unknown) > 0) suggest_name(level[unknown[1]], known)
  )
  stop_at_row(stratum, level, unknown, advice, call)
}

# A total that a long table repeats beside every level of the `other` strata counts once.
distinct_times <- function(rows, values, column, other, table, call) {
  time <- table$time[rows]
  again <- which(diff(time) <= time_slack(time)) + 1
  if (length(again) == 0) {
    return(rows)
  }
  if (length(other) > 0 && all(values[rows[again]] == values[rows[again - 1]]) &&
    !anyDuplicated(data.frame(time, lapply(other, `[`, rows)))) {
    return(rows[-again])
  }
  stop_data(
    c(
      "Column {.field {column}} has duplicate values for {.field {table$time_column}}
       {show_time(time[again[1]], table$origin)}, in rows {rows[again[1] - 1:0]}.",
      i = "Keep one row for each time, or add them up. If the rows are for different groups, give
           the model a stratum named as the column of groups."
    ),
    call
  )
}
