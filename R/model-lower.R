# Turns a model's formulas into the flat description that Rust compiles, and lists its outputs.
# The `scope` holds what is being built, and is the site for errors.

lower_model <- function(model, parameters, call) {
  scope <- new_scope(model, call)
  plans <- plan_model(model, scope)
  model$reads <- summarise_reads(plans)
  model <- declare_parameters(model, parameters, scope)
  add_states(model$compartments, scope)
  add_parameters(model, scope)
  inputs <- lower_inputs(model, scope)
  places <- lapply(model$flows, place_flow, scope)
  flow_names <- vapply(model$flows, `[[`, "", "name")
  scope$places <- list2env(stats::setNames(places, flow_names)[nzchar(flow_names)], hash = TRUE)

  for (i in order_definitions(model, scope)) {
    scope$fields[[names(model$definitions)[i]]] <-
      lower_formula(plans$definitions[[i]], "A definition", scope)
  }
  outputs <- lower_outputs(model, plans$observations, scope)
  for (i in seq_along(model$flows)) {
    flow <- model$flows[[i]]
    rate <- lower_formula(plans$rates[[i]], "A rate", scope)
    if (is.null(flow$stratum)) {
      lower_flow(flow, i, places[[i]], rate, model$reads$rates[[i]], scope)
    } else {
      lower_transfer(flow, i, rate, scope)
    }
  }
  lower_progress(scope)
  initial <- lower_initial(plans$init, scope)
  events <- lapply(plans$events, lower_event, model$origin, scope)
  start <- lower_start(plans$start, model, scope)

  model$flat <- c(
    list(
      graph = finish_graph(scope$graph), parameters = length(model$parameter_values),
      initial = initial, start = start, inputs = inputs, events = c(list(), do.call(c, events)),
      outputs = outputs$flat
    ),
    finish_flows(scope)
  )
  model$outputs <- outputs$table
  model$output_levels <- outputs$levels
  model$flow_origins <- scope$flows$columns()$origin
  model$event_origins <- rep(seq_along(events), lengths(events))
  model$needs_origin <- is.null(model$origin) && has_dates(model)
  model
}

new_scope <- function(model, call) {
  terms <- function() new_table(flow = integer(), state = integer(), amount = double())
  names_to <- function() new.env(parent = emptyenv())
  scope <- list2env(parent = emptyenv(), list(
    call = call, strata = model$strata, graph = new_graph(),
    output_count = 0, event_values = 0,
    fields = names_to(), states = names_to(), counters = names_to(), indexed = names_to(),
    flows = new_table(rate = integer(), origin = integer()),
    reactants = terms(), products = terms(),
    progress = new_table(state = integer(), hazard = integer(), origin = integer()),
    counted = new_table(counter = integer(), flow = integer()),
    incidences = new_table(counter = integer(), window = double()),
    counter_numbers = new_table(), noises = new_table()
  ))
  scope$fields$t <- with_trait(new_field(add_leaves(scope, "time", 0)), "time")
  scope$fields$t0 <- with_trait(new_field(add_leaves(scope, "start", 0)), "start")
  scope$fields$pi <- new_field(add_constants(scope, pi))
  scope
}

plan_model <- function(model, scope) {
  list(
    rates = lapply(model$flows, function(flow) plan_formula(flow$rate, flow$formula, scope)),
    definitions = lapply(model$definitions, function(definition) {
      plan_formula(definition$expression, definition$formula, scope)
    }),
    observations = lapply(model$observations, function(output) {
      lapply(output$arguments, plan_formula, output$formula, scope)
    }),
    init = plan_assignments(model$init, scope),
    events = lapply(model$events, plan_event, scope),
    start = if (!is.null(model$start)) plan_formula(model$start[[2]], model$start, scope)
  )
}

# The names that each rate, definition and observation model reads, and those that set states.
summarise_reads <- function(plans) {
  each <- function(plans) lapply(plans, `[[`, "reads")
  all <- function(plans) unique(as.character(unlist(each(plans), use.names = FALSE)))
  event_plans <- lapply(plans$events, function(event) c(event$schedule, event$assignments))
  list(
    rates = each(plans$rates), definitions = each(plans$definitions),
    observations = lapply(plans$observations, all),
    settings = all(c(plans$init, do.call(c, event_plans), list(plans$start)))
  )
}

# `names`, with all that the definitions among them read in turn.
reachable_names <- function(model, names) {
  definitions <- model$reads$definitions
  found <- fresh <- unique(names)
  while (length(fresh) > 0) {
    read <- unlist(definitions[match(fresh, names(definitions), 0L)], use.names = FALSE)
    fresh <- setdiff(read, found)
    found <- c(found, fresh)
  }
  found
}

# An order in which each definition follows those that it reads.
order_definitions <- function(model, scope) {
  reads <- model$reads$definitions
  reader <- rep(seq_along(reads), lengths(reads))
  read <- match(unlist(reads, use.names = FALSE), names(reads))
  waiting <- tabulate(reader[!is.na(read)], length(reads))
  readers <- split(reader, factor(read, seq_along(reads)))
  order <- which(waiting == 0)
  done <- 0
  while (done < length(order)) {
    done <- done + 1
    freed <- readers[[order[done]]]
    waiting[freed] <- waiting[freed] - 1L
    freed <- freed[waiting[freed] == 0]
    order[length(order) + seq_along(freed)] <- freed
  }
  if (done < length(reads)) {
    # Following unmet reads for long enough must end inside a cycle.
    unmet <- !is.na(read) & waiting[read] > 0
    following <- read[unmet][match(seq_along(reads), reader[unmet])]
    stuck <- Reduce(function(at, step) following[at], seq_along(reads), which.max(waiting))
    scope$formula <- model$definitions[[stuck]]$formula
    stop_formula("{.var {names(reads)[stuck]}} is defined in terms of itself.", scope)
  }
  order
}

lower_start <- function(plan, model, scope) {
  if (is.null(plan)) {
    return(NULL)
  }
  start <- scalar_node(lower_formula(plan, "The start time", scope), scope)
  earliest <- earliest_input(model)
  if (earliest == -Inf) {
    return(start)
  }
  # A run that would start before an input does fails, so that the input is never extrapolated.
  covered <- add_operation(scope, ">=", start, add_constants(scope, earliest))
  add_operation(scope, "ifelse", covered, start, add_constants(scope, -Inf))
}
