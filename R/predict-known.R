# Known values, such as denominators, at the times of a prediction.

# A table of `series`, `slot`, `time` and `value`, in order of precedence. `series` is NA for a
# value that serves any output.
known_values <- function(problem, newdata, call) {
  none <- data.frame(series = character(), slot = character(), time = numeric(), value = numeric())
  own <- problem[["known"]]
  if (!is.null(own)) names(own)[names(own) == "parameter"] <- "slot"
  do.call(rbind, c(list(none), read_newdata(problem, newdata, call), list(own)))
}

newdata_times <- function(problem, newdata, call) {
  if (is.null(newdata) || is_function_model(problem$model)) {
    return(NULL)
  }
  check_class(newdata, "data.frame", "a data frame", call = call)
  column <- intersect(c(problem$time_column, "time"), names(newdata))
  if (length(column) == 0) {
    stop_data("{.arg newdata} needs a column {.field {problem$time_column}} for its times.", call)
  }
  newdata[[column[1]]]
}

# The times at which `newdata` gives a known value other than the data's.
changed_known_times <- function(problem, newdata, call) {
  given <- do.call(rbind, read_newdata(problem, newdata, call))
  key <- function(values) paste(values$slot, values$time, values$value)
  given$time[!key(given) %in% key(known_values(problem, NULL, call))]
}

# `newdata` has the layout of the data: a column per value or per level, or rows by stratum.
read_newdata <- function(problem, newdata, call) {
  if (is.null(newdata)) {
    return(list())
  }
  model <- problem$model
  time <- as_model_time(problem, newdata_times(problem, newdata, call), "newdata", call)
  slots <- setdiff(unset_parameters(model), names(problem$priors))
  strata <- intersect(names(model$strata), names(newdata))
  columns <- ifelse(slots %in% names(newdata), slots, base_name(slots))
  found <- columns %in% names(newdata)
  for (column in setdiff(intersect(names(newdata), names(model$parameter_shapes)), columns)) {
    stop_data("{.field {column}} is not a known value; to change it, use {.arg parameters}.", call)
  }
  levels <- do.call(paste, c(unname(as.list(newdata)[strata]), sep = ","))
  suffix <- if (length(strata) > 0) sprintf("[%s]", levels) else character(length(time))

  Map(function(slot, column) {
    value <- newdata[[column]]
    given <- !is.na(value) & (column == slot | suffix == "" | paste0(column, suffix) == slot)
    check_numbers(value[given], allow_empty = TRUE, arg = paste0("newdata$", column), call = call)
    if (anyDuplicated(paste(time, suffix)[given])) {
      stop_data("{.arg newdata} has more than one {.field {column}} for one time.", call)
    }
    series <- ifelse(suffix == "", NA_character_, suffix)
    data.frame(series, slot, time, value = as.double(value))[given, ]
  }, slots[found], columns[found], USE.NAMES = FALSE)
}

# Gives the panel of output `name` the values of `slots`, and keeps only the times that have them.
add_known_values <- function(panel, name, slots, known, model) {
  if (length(slots) == 0) {
    return(c(panel, list(known = list())))
  }
  level <- level_suffix(name)
  # In a long table one parameter has a value for each level, which no other level may borrow.
  known <- known[is.na(known$series) | level_suffix(known$series) %in% c("", level) |
    level_suffix(known$slot) != "", ]
  values <- lapply(slots, function(slot) {
    own <- known[known$slot == slot, ]
    own$value[match(panel$times, own$time)]
  })
  complete <- !is.na(Reduce(`+`, values, panel$times))
  panel$known <- Map(function(slot, values) {
    list(parameter = match(slot, names(model$parameter_values)) - 1L, values = values[complete])
  }, slots, values, USE.NAMES = FALSE)
  panel$slots <- slots
  panel$lacking <- panel$times[!complete]
  panel$times <- panel$times[complete]
  panel
}

# At a row of the data that lacks the value an NA is no surprise; anywhere else it needs a word.
warn_unknown_values <- function(panels, times, problem, model) {
  new_times <- setdiff(times, problem$observations$time)
  lacking <- Filter(function(panel) any(panel$lacking %in% new_times), panels)
  if (length(lacking) > 0) {
    warn_tempera(
      c(
        "{.var {model$outputs$base[lacking[[1]]$outputs + 1]}} is NA at times where
         {.var {unique(base_name(lacking[[1]]$slots))}} {?is/are} not known.",
        i = "Give values for those times in {.arg newdata}, or one for all in {.arg parameters}."
      ),
      "unknown_values"
    )
  }
}
