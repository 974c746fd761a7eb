# Why a run failed, as one plain sentence. Rust knows only numbers, so the names and formulas are
# found here.
describe_failure <- function(failure, model = NULL) {
  if (failure$cause == "value" || is.null(model$flat)) {
    return("The simulated values, or their loss or distance, are not numbers.")
  }
  index <- failure$index + 1
  value <- format(failure$value, digits = 6)
  when <- if (is.finite(failure$time)) paste(" at time", format(failure$time, digits = 6)) else ""
  state <- function() code_text(state_names(model)[index])
  switch(failure$cause,
    rate = paste0(
      "The rate of ", flow_text(model, index), " is ", value, when,
      ", but a rate must be finite and not negative",
      if (value == "NaN") " (dividing by an empty group gives NaN)", "."
    ),
    initial_state = paste0(
      state(), " starts at ", value, initial_text(model, index),
      ", but a compartment must be finite and not negative."
    ),
    fractional_state = paste0(
      state(), " starts at ", format(failure$value, digits = 15),
      ", but a stochastic engine needs a whole number."
    ),
    event_value = paste0(
      "An event sets ", state(), " to ", value, when,
      ", but a compartment must be finite and not negative."
    ),
    event_time = event_failure_text(
      model$events[[model$event_origins[index]]], failure$value, format(failure$time, digits = 6)
    ),
    observation = paste0(
      "The arguments of ", output_text(model, index), " are outside their range", when, "."
    ),
    start = start_failure_text(model, value),
    steps = paste0(
      "The run passed the limit of ", format_count(failure$value), " steps or events", when,
      "; a compartment may be exploding, or a rate may be far too high."
    ),
    breaks = paste0(
      "The run has more than ", format_count(failure$value), " scheduled events and switches in ",
      "time; a period may be far too short."
    ),
    explosion = paste0(state(), " grew without bound", when, "."),
    filter = paste0(
      "None of the filter's ", value, " particles could have given the data", when, "."
    )
  )
}

flow_text <- function(model, index) {
  formula <- model$flows[[model$flow_origins[index]]]$formula
  sides <- model$flat$flows
  states <- c(
    sides$reactants$state[sides$reactants$flow == index - 1],
    sides$products$state[sides$products$flow == index - 1]
  )
  level <- if (!is.null(model$strata)) paste(" for", code_text(state_names(model)[states[1] + 1]))
  paste0(code_text(expression_text(formula)), level)
}

initial_text <- function(model, index) {
  name <- base_name(state_names(model)[index])
  formulas <- Filter(function(formula) name %in% all.names(formula[[2]]), model$init)
  if (length(formulas) == 1) paste(" by", code_text(expression_text(formulas[[1]])))
}

output_text <- function(model, index) {
  base <- model$outputs$base[index]
  name <- model$outputs$name[index]
  formula <- c(model$observations, model$definitions)[[base]]$formula %||% as.name(base)
  paste0(code_text(expression_text(formula)), if (name != base) paste(" for", code_text(name)))
}

start_failure_text <- function(model, value) {
  start <- if (!is.null(model$start)) paste0(code_text(expression_text(model$start[[2]])), " ")
  earliest <- earliest_input(model)
  if (value == "-Inf" && earliest > -Inf) {
    paste0("The start time ", start, "is before the inputs begin, at time ", earliest, ".")
  } else {
    paste0(
      "The start time ", start, "is ", value,
      ", but it must be finite and not after the first time."
    )
  }
}

# Raises the first failure among the runs of `rust_simulate()`.
stop_failed_runs <- function(result, model, call = rlang::caller_env()) {
  failed <- result$failed
  failure <- result$failures[[1]]
  stop_tempera(
    c(
      "{describe_failure(failure, model)}",
      i = if (length(failed) > 1) {
        "This is run {failed[1]}, the first of {length(failed)} that failed."
      } else if (failed > 1) {
        "This is run {failed}."
      }
    ),
    "run",
    failure = failure, call = call
  )
}
