# Tells the user when the step of an engine changes how long units stay in the compartments.

stay_tolerance <- 0.1

# `sets` has a named row for each parameter that replaces the model's, and a column for each run.
note_coarse_step <- function(model, simulation, engine, times, sets, caller) {
  sets <- extreme_sets(sets)
  values <- matrix(simulation$parameters, length(simulation$parameters), ncol(sets))
  values[simulation$free + 1L, ] <- sets
  record <- step_record(list(caller, engine, model$flat), rbind(values, max(times), min(times)))
  if (is.null(record)) {
    return()
  }
  chains <- stage_chains(model, simulation, times, sets)
  if (is.null(chains)) {
    return()
  }
  exact <- mean_stays(chains, 1 / chains$hazards)
  implied <- function(dt) mean_stays(chains, stepped_stay(chains$hazards, dt, engine$name))
  is_coarse <- function(dt) any(implied(dt) > (1 + stay_tolerance) * exact, na.rm = TRUE)
  # A whole fraction of the step keeps the output times on its grid.
  finer <- engine$dt / sort(outer(c(1, 2, 4, 5), 10^(0:15)))
  enough <- Find(Negate(is_coarse), finer)
  if (isTRUE(enough < min(engine$dt, record$advised))) {
    record$advised <- enough
    inform_stays(exact, implied(engine$dt), engine, enough, caller)
  }
}

# The mean time in a state, which is left only at the end of a step.
stepped_stay <- function(hazard, dt, engine) {
  if (engine == "difference") pmax(1 / hazard, dt) else dt / -expm1(-hazard * dt)
}

# The runs in which a parameter is at its least or greatest stand for a batch.
extreme_sets <- function(sets) {
  if (ncol(sets) == 1) {
    return(sets)
  }
  runs <- unique(c(1, max.col(sets, "first"), max.col(-sets, "first")))
  sets[, utils::head(runs, 20), drop = FALSE]
}

# What has been said of a model, or NULL if it has been judged over a range that holds these
# `values`. So a loop of calls seldom pays for the check, and hears again only of a smaller step.
step_record <- function(key, values) {
  record <- Find(function(record) identical(record$key, key), the$step_records)
  if (is.null(record)) {
    record <- list2env(list(key = key, low = Inf, high = -Inf), parent = emptyenv())
    the$step_records <- c(record, utils::head(the$step_records, 7))
  }
  if (isTRUE(all(values >= record$low & values <= record$high))) {
    return(NULL)
  }
  for (run in seq_len(ncol(values))) {
    record$low <- pmin.int(record$low, values[, run])
    record$high <- pmax.int(record$high, values[, run])
  }
  record
}

# For each state, a row of its total `hazards` and of the share that goes `onward` to its next
# stage, with a column for each run and time. NULL if the rates cannot be worked out.
stage_chains <- function(model, simulation, times, sets) {
  flat <- simulation$model
  exits <- single_exits(flat$flows)
  if (length(exits$flow) == 0) {
    return(NULL)
  }
  hazards <- exit_hazards(simulation, exits, times, sets)
  if (is.null(hazards)) {
    return(NULL)
  }
  labels <- state_names(model)
  products <- flat$flows$products
  into <- products$state[match(exits$flow, products$flow)]
  is_onward <- !is.na(into) & labels[into + 1L] == labels[exits$state + 1L]
  total <- rowsum(hazards, exits$state)
  list(
    labels = labels[sort(unique(exits$state)) + 1L], hazards = total,
    onward = rowsum(hazards * is_onward, exits$state) / total
  )
}

# The flows that use up one unit of one state and nothing else, which are the ones that compete.
single_exits <- function(flows) {
  terms <- Map(c, flows$reactants, flows$products)
  amounts <- c(flows$reactants$amount, -flows$products$amount)
  key <- terms$flow * (max(terms$state, 0) + 1) + terms$state
  net <- c(rowsum(amounts, key, reorder = FALSE))
  used <- which(!duplicated(key))[net > 0]
  flow <- terms$flow[used]
  single <- net[net > 0] == 1 & !flow %in% flow[duplicated(flow)]
  list(flow = flow[single], state = terms$state[used][single])
}

# The per-capita rate of each exit, in the initial state, at a few of the times. A trace is put in
# every empty state. An exit whose per-capita rate depends on its size has no mean stay, and gets 0.
exit_hazards <- function(simulation, exits, times, sets) {
  flat <- simulation$model
  scope <- list(graph = reopen_graph(flat$graph))
  trace <- add_leaves(scope, "parameter", flat$parameters)
  occupied <- add_operation(scope, ">", flat$initial, zero_node)
  flat$initial <- add_operation(scope, "ifelse", occupied, flat$initial, trace)
  sources <- add_leaves(scope, "state", exits$state)
  nodes <- add_operation(scope, "per_capita", flat$flows$rate[exits$flow + 1L], sources)
  flat$outputs <- list(
    families = list("none"), family = integer(length(nodes)),
    arguments = c(rbind(nodes, zero_node, zero_node))
  )
  flat$flows$rate[] <- zero_node
  flat[c("graph", "events", "parameters")] <-
    list(finish_graph(scope$graph), list(), flat$parameters + 1L)
  times <- unique(times[round(seq(1, length(times), length.out = 5))])
  frozen <- list(
    model = flat, engine = engine_description(engine_ode()), t0 = simulation$t0,
    parameters = c(simulation$parameters, 0), free = c(simulation$free, flat$parameters - 1L),
    panels = list(list(outputs = seq_along(nodes) - 1L, times = times, window = 1, known = list()))
  )
  sets <- cbind(rbind(sets, 1e-6), rbind(sets, 2e-6))
  session <- rust_session(backend_threads(1))
  result <- rust_simulate(frozen, sets, numeric(ncol(sets)), FALSE, NULL, session)
  columns <- result[["value"]]$columns
  if (is.null(columns)) {
    return(NULL)
  }
  both <- matrix(unlist(columns), length(nodes), byrow = TRUE)
  first <- seq_len(ncol(both) / 2)
  hazards <- both[, first, drop = FALSE]
  steady <- abs(both[, -first] - hazards) < 0.01 * hazards
  replace(hazards, is.na(steady) | !steady, 0)
}

reopen_graph <- function(graph) {
  table <- new_graph()
  # Both begin with the node of zero.
  operations <- unlist(graph$operations)[graph$operation[-1] + 1L]
  table$add(length(operations), operations, graph$value[-1], graph$arity[-1], graph$operands)
  table
}

# The mean stay in each level of each compartment: that in each stage, times the chance to reach it.
mean_stays <- function(chains, stage_stays) {
  labels <- chains$labels
  reached <- array(1, dim(stage_stays))
  sorted <- order(match(labels, labels))
  for (i in which(duplicated(labels[sorted]))) {
    before <- sorted[i - 1]
    reached[sorted[i], ] <- reached[before, ] * chains$onward[before, ]
  }
  rowsum(reached * stage_stays, labels, reorder = FALSE)
}

inform_stays <- function(exact, implied, engine, enough, caller) {
  ratios <- replace(implied / exact, !is.finite(implied / exact), 0)
  worst <- cbind(seq_len(nrow(ratios)), max.col(ratios, "first"))
  coarse <- which(ratios[worst] > 1 + stay_tolerance)
  shown <- utils::head(coarse[order(-ratios[worst][coarse])], 5)
  labels <- rownames(exact)[shown] # nolint: object_usage_linter.
  stays <- signif(cbind(implied[worst], exact[worst])[shown, , drop = FALSE], 3)
  line <- "{.var {labels[%d]}}: %s in place of %s."
  lines <- sprintf(line, seq_along(shown), stays[, 1], stays[, 2])
  inform_tempera(
    c(
      paste0(
        "A step of {.code dt = {engine$dt}} lengthens the mean stays by over a tenth",
        if (caller == "calibration") ", at the medians of the priors", ":"
      ),
      rlang::set_names(lines, "*"),
      "*" = if (length(coarse) > 5) "And {length(coarse) - 5} more.",
      i = "With {.code dt = {enough}}, all are within a tenth of what the rates say."
    ),
    "coarse_step",
    dt = enough
  )
}

note_plan_step <- function(plan, engine) {
  if (!is.null(.subset2(engine, "dt"))) {
    times <- plan$simulation$panels[[1]]$times
    note_coarse_step(plan$model, plan$simulation, engine, times, plan$varying, "simulate")
  }
}
