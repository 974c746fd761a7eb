# A model with other parameters, inputs (replaced by name), events (all replaced), start or date
# origin. `start = FALSE` makes an estimated start fixed again.
update_model <- function(model, parameters = NULL, inputs = NULL, events = NULL, start = NULL,
                         origin = NULL, call = rlang::caller_env()) {
  parameters <- as_parameter_list(parameters, call)
  model <- unclass(model)
  inputs <- read_inputs(inputs, call)
  for (name in setdiff(names(inputs), names(model$inputs))) {
    stop_tempera(
      c("The model has no input {.var {name}}.", suggest_name(name, names(model$inputs))), "name",
      call = call
    )
  }
  model$inputs[names(inputs)] <- inputs
  if (!is.null(events)) model$events <- read_events(events, call)
  if (!is.null(start)) {
    model["start"] <- list(if (!isFALSE(start)) read_one_sided(start, "t0", call))
  }
  if (!is.null(origin)) model$origin <- plain_times(origin)
  settle_model(`oldClass<-`(model, "tempera_model"), parameters, call)
}

set_parameters <- function(model, parameters, call) {
  # Single numbers for known slots are the common case, and must take only microseconds.
  slots <- match(names(parameters), names(model$parameter_values))
  by_slot <- length(slots) > 0 && !anyNA(slots) && !anyDuplicated.default(slots)
  if (by_slot && are_plain_numbers(parameters)) {
    values <- replace(model$parameter_values, slots, unlist(parameters, use.names = FALSE))
    return(with_parts(model, list(parameter_values = values)))
  }
  parameters <- as_parameter_list(parameters, call)
  if (length(parameters) == 0) {
    return(model)
  }
  site <- list(strata = model$strata, call = call)
  table <- merge_parameters(parameter_table(model), parameters, model, site)
  settle_model(store_parameters(model, table, call), list(), call)
}

# Whether a list or vector holds only single, bare numbers.
are_plain_numbers <- function(values) {
  for (value in if (is.vector(values)) values else list(NULL)) {
    if (!is.numeric(value) || length(value) != 1 || !is.null(attributes(value))) {
      return(FALSE)
    }
  }
  TRUE
}
