# A scenario is a changed `model`, and the `draws` of the parameters that still vary by run.

apply_scenario <- function(problem, draws, changes, call) {
  parameters <- read_changes(changes$parameters, call)
  model <- problem$model
  # A prior overrides a value, so a value found here afterwards is the scenario's.
  model$parameter_values[colnames(draws)] <- NA
  model <- update_model(model, parameters$values, changes$inputs, changes$events, call = call)
  model <- split_parameters(model, names(parameters$formulas), call)

  free <- carry_draws(draws, model)
  free <- free[, is.na(model$parameter_values[colnames(free)]), drop = FALSE]
  for (name in names(parameters$formulas)) {
    slots <- parameter_slots(model, name)
    if (length(slots) == 0) stop_not_changeable(name, model, call)
    for (slot in slots) {
      values <- evaluate_change(
        parameters$formulas[[name]], name, fitted_values(problem, draws, slot), nrow(draws), call
      )
      free <- cbind(free[, colnames(free) != slot, drop = FALSE], values)
      colnames(free)[ncol(free)] <- slot
    }
  }
  list(model = model, draws = free)
}

changes_values <- function(changes) length(changes$parameters) + length(changes$inputs) > 0

# The whole list of a scenario's events, or NULL if they are the model's.
scenario_events <- function(model, events, keep_events, call) {
  if (!is.null(keep_events)) check_flag(keep_events, call = call)
  if (is.null(events) && !isFALSE(keep_events)) {
    return(NULL)
  }
  events <- read_events(events %||% list(), call)
  own <- model[["events"]]
  is_own <- event_keys(events) %in% event_keys(own)
  if (is.null(keep_events) && min(length(own), length(events)) > 0 && !any(is_own)) {
    stop_tempera(
      c(
        "The model has {length(own)} event{?s} of its own, which {.arg events} leaves out.",
        i = "To add to {cli::qty(length(own))}{?it/them}, use {.code keep_events = TRUE}.",
        i = "To replace {cli::qty(length(own))}{?it/them}, use {.code keep_events = FALSE}."
      ),
      "argument",
      call = call
    )
  }
  if (isTRUE(keep_events)) c(own, events[!is_own]) else c(list(), events)
}

event_keys <- function(events) {
  vapply(events, function(event) deparse1(unclass(event), control = "exact"), "")
}

# The scenario's `values`, and its one-sided `formulas`. `beta ~ x` is short for `beta = ~ x`.
read_changes <- function(parameters, call) {
  if (rlang::is_formula(parameters)) parameters <- list(parameters)
  if (is.list(parameters) && !is.data.frame(parameters)) {
    for (i in which(vapply(parameters, rlang::is_formula, logical(1), lhs = TRUE))) {
      names(parameters)[i] <- deparse1(parameters[[i]][[2]])
      parameters[[i]] <- parameters[[i]][-2]
    }
  }
  parameters <- as_parameter_list(parameters, call)
  is_formula <- vapply(parameters, rlang::is_formula, logical(1))
  for (name in names(parameters)[!is_formula]) {
    if (is.atomic(parameters[[name]]) && anyNA(parameters[[name]])) {
      stop_tempera("The scenario's value of {.var {name}} is NA.", "argument", call = call)
    }
  }
  list(values = parameters[!is_formula], formulas = parameters[is_formula])
}

# A scenario may give levels to a parameter that was estimated as one number; each takes its draws.
carry_draws <- function(draws, model) {
  slots <- lapply(colnames(draws), parameter_slots, model = model)
  carried <- draws[, rep(seq_along(slots), lengths(slots)), drop = FALSE]
  colnames(carried) <- unlist(slots)
  carried
}

# Every parameter as it was fitted. A stratified one stands for its value at the level of `slot`.
fitted_values <- function(problem, draws, slot) {
  values <- as.list(problem$model$parameter_values)
  values[colnames(draws)] <- as.data.frame(draws)
  bases <- base_name(names(values))
  level <- level_suffix(slot)
  at_level <- nzchar(level) & names(values) == paste0(bases, level)
  values[bases[at_level]] <- values[at_level]
  # Otherwise R would find a function such as `beta()`, or a variable of the user's.
  values[setdiff(bases, names(values))] <- NA_real_
  values
}

evaluate_change <- function(formula, name, fitted, runs, call) {
  # As in a model's formulas, min() and max() work within a run, and not across the draws.
  scope <- list2env(list(min = pmin, max = pmax), parent = environment(formula) %||% baseenv())
  values <- tryCatch(eval(formula[[2]], fitted, scope), error = function(error) {
    stop_tempera("Cannot compute {.var {name}} as {.code {deparse1(formula[[2]])}}.", "argument",
      parent = error, call = call
    )
  })
  if (!is.numeric(values) || !length(values) %in% c(1, runs) || anyNA(values)) {
    stop_tempera(
      c(
        "The scenario's {.var {name}} must be a number for each run.",
        x = "{.code {deparse1(formula[[2]])}} is
             {if (is.numeric(values) && anyNA(values)) 'NA' else describe_value(values)}."
      ),
      "argument",
      call = call
    )
  }
  rep_len(as.double(values), runs)
}

stop_not_changeable <- function(name, model, call) {
  if (name %in% names(model$matrices)) {
    stop_tempera("{.var {name}} is a matrix; give its new value, not a formula.", "argument",
      call = call
    )
  }
  stop_unknown_parameter(name, names(model$parameter_values), model, list(call = call))
}

change_function_draws <- function(draws, parameters, call) {
  parameters <- read_changes(parameters, call)
  fitted <- as.list(as.data.frame(draws))
  for (name in c(names(parameters$values), names(parameters$formulas))) {
    if (!name %in% colnames(draws)) {
      stop_tempera(
        c("{.var {name}} is not a parameter of the model.", suggest_name(name, colnames(draws))),
        "name",
        call = call
      )
    }
    formula <- parameters$formulas[[name]]
    draws[, name] <- if (is.null(formula)) {
      check_number(parameters$values[[name]], arg = name, call = call)
    } else {
      evaluate_change(formula, name, fitted, nrow(draws), call)
    }
  }
  draws
}
