#' A scheduled change to compartments
#'
#' Sets compartments at given times: an introduction, a cull, a vaccination round. An output at
#' that time shows the state after the event.
#'
#' All the values of one event are worked out from the state just before it, so
#' `at_time(30, S ~ 0.4 * S, V ~ V + 0.6 * S)` moves 60% of `S` to `V`. Events at the same time
#' happen in the order listed.
#'
#' `init` is the state at `t0`, so an event before `t0` is an error; where either time is estimated,
#' such a run fails. An event that repeats may begin earlier, and acts at its times from `t0` on.
#'
#' In a compartment with stages, the value is the new total: a rise enters the first stage, and a
#' fall takes from every stage in proportion. A stratified compartment is set level by level, or in
#' part, as in `S[age = "old"] ~ 0`.
#'
#' @param time One or more numbers or dates, or a one-sided formula of parameters, such as
#'   `~ t_cull`, for a time that can be estimated.
#' @param ... What to set, as formulas such as `X ~ X + 10`, or values such as `X = 50`.
#' @param every The period of an event that repeats from `time` on: a number or a one-sided formula.
#' @param until The latest time for a repeat: a number, a date or a one-sided formula.
#' @return An object of class `tempera_event`, for the `events` of [compartment_model()] or of a
#'   scenario.
#' @export
#' @examples
#' dosing <- compartment_model(
#'   flow(drug, NULL) ~ 0.1 * drug,
#'   init = list(drug = 0),
#'   events = list(at_time(8, drug ~ drug + 100, every = 8, until = 24))
#' )
#' simulate(dosing, times = seq(4, 32, by = 4))
at_time <- function(time, ..., every = NULL, until = NULL) {
  call <- environment()
  check_given(time)
  assignments <- read_assignments(flatten_lists(rlang::list2(...)), call)
  if (length(assignments) == 0) {
    stop_tempera("An event needs something to set, such as {.code X ~ 50}.", "argument")
  }
  if (!is_formula(every)) check_number(every, above = 0, allow_null = TRUE)
  if (is.null(every) && !is.null(until)) {
    stop_tempera("{.arg until} ends a repeating event, so it needs {.arg every}.", "argument")
  }
  schedule <- Filter(Negate(is.null), list(time = time, every = every, until = until))
  if (is.null(time)) check_times(time)
  schedule <- Map(function(x, arg) {
    if (is_formula(x)) {
      return(read_one_sided(x, arg, call))
    }
    x <- read_schedule(x, arg, call)
    if (arg == "until") check_number(as.double(x), arg = arg, call = call)
    x
  }, schedule, names(schedule))
  structure(list(schedule = schedule, assignments = assignments), class = "tempera_event")
}

read_one_sided <- function(formula, arg, call) {
  if (!is_formula(formula) || length(formula) != 2) {
    stop_tempera("A formula for {.arg {arg}} must be one-sided, as {.code ~ tau} is.", "argument",
      call = call
    )
  }
  read_formula(formula, call)
}

#' @export
format.tempera_event <- function(x, ...) {
  check_intact(x, event_rules)
  times <- vapply(x$schedule, function(time) {
    if (is.call(time)) expression_text(time[[2]]) else toString(as.character(time), 60)
  }, "")
  words <- c(time = "at", every = "every", until = "until")[names(times)]
  paste0(
    paste(words, times, collapse = ", "), ": ",
    toString(vapply(x$assignments, expression_text, ""))
  )
}

#' @export
print.tempera_event <- function(x, ...) {
  cat("<event> ", format(x, ...), "\n", sep = "")
  invisible(x)
}

read_events <- function(events, call) {
  events <- unname(flatten_lists(events))
  for (event in events) {
    check_class(event, "tempera_event", "a list of events made by `at_time()`",
      arg = "events", call = call
    )
    check_intact(event, event_rules, call)
  }
  times <- vapply(events, function(event) length(event$schedule$time), 0)
  if (sum(times) > model_limits$events) stop_limit("listed times of events", "events", call)
  events
}

event_formulas <- function(event) c(unname(Filter(is.call, event$schedule)), event$assignments)

plan_event <- function(event, scope) {
  list(
    fixed = Filter(Negate(is.call), event$schedule),
    schedule = lapply(Filter(is.call, event$schedule), function(formula) {
      plan_formula(formula[[2]], formula, scope)
    }),
    assignments = plan_assignments(event$assignments, scope)
  )
}

# One flat event for each time.
lower_event <- function(plan, origin, scope) {
  nodes <- c(
    lapply(plan$fixed, function(time) add_constants(scope, days_since(time, origin))),
    lapply(plan$schedule, function(time) {
      scalar_node(lower_formula(time, "The time of an event", scope), scope)
    })
  )
  set <- spread_over_stages(lower_assignments(plan$assignments, "An event", scope), scope)
  scope$event_values <- scope$event_values + as.double(length(nodes$time)) * length(set$states)
  if (scope$event_values > model_limits$event_values) {
    stop_limit("values set by events, counting every listed time and level", "event_values",
      scope$call
    )
  }
  last <- if (is.null(nodes$every)) nodes$time else nodes$until
  periods <- if (is.null(last)) nodes$every else period_unless_past(nodes$every, last, scope)
  Map(function(time, every) c(list(time = time, every = every, until = nodes$until), set),
    nodes$time, periods
  )
}

# An event whose `last` time is before the start gets a period of -Inf, which fails the run.
period_unless_past <- function(every, last, scope) {
  node <- function(...) add_operation(scope, ...)
  start <- scope$fields$t0$nodes
  blur <- node("*", add_constants(scope, rust_time_blur()), node("abs", start))
  earliest <- node("-", start, blur)
  every <- every %||% add_constants(scope, Inf)
  node("ifelse", node("<", last, earliest), add_constants(scope, -Inf), every)
}

# Refuses at once what would fail every run of a problem.
check_event_times <- function(model, t0, call) {
  for (event in model$events) {
    last <- event$schedule[[if (is.null(event$schedule$every)) "time" else "until"]]
    if (!is.call(last) && any(days_since(last, model$origin) < t0 - rust_time_blur() * abs(t0))) {
      stop_tempera("{event_failure_text(event, -Inf, show_time(t0, model$origin))}", "event",
        call = call
      )
    }
  }
}

event_failure_text <- function(event, period, start) {
  cause <- if (identical(period, -Inf)) {
    paste0("is before the start (t0 = ", start, "). Start earlier, or put its effect in `init`.")
  } else {
    paste0("has a time or period that cannot be used (", format(period, digits = 6), ").")
  }
  paste("The event", code_text(format(event)), cause)
}

event_rules <- alist(
  schedule = "time" %in% names(x$schedule) && is.list(x$schedule) &&
    all(names(x$schedule) %in% c("time", "every", "until")) &&
    all(vapply(x$schedule, function(time) is_formula(time) || is_finite(unclass(time)), NA)),
  assignments = length(x$assignments) > 0 && all(vapply(x$assignments, is_formula, NA)) &&
    all(lengths(x$assignments) == 3)
)
