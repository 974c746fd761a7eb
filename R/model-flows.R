# Lowers flows to one flat flow per level and stage, and counts the named ones.

# The `dims` of a flow, the cells that are `present`, and each term's first-stage `states` in them.
place_flow <- function(flow, scope) {
  scope$formula <- flow$formula
  if (!is.null(flow$stratum)) {
    dims <- Reduce(intersect, lapply(flow$from, function(name) scope$states[[name]]$dims))
    if (!stratum_index(flow$stratum, scope) %in% dims) {
      stop_formula("Every compartment moved must vary by {.field {flow$stratum}}.", scope, "strata")
    }
    return(list(dims = dims, present = rep(TRUE, prod(dim_sizes(dims, scope$strata)))))
  }
  terms <- c(flow$reactants, flow$products)
  ends <- lapply(terms, target_states, scope)
  dims <- field_dims(ends)
  for (i in seq_along(terms)) {
    dropped <- if (!is.null(terms[[i]]$selection)) {
      intersect(setdiff(scope$states[[terms[[i]]$name]]$dims, ends[[i]]$dims), dims)
    }
    if (length(dropped) > 0) {
      stop_formula(
        "Select the level of {.field {dim_names(dropped, scope$strata)}} in every compartment of
         the flow, or in none.",
        scope, "strata"
      )
    }
  }
  states <- align_fields(ends, dims, scope)
  present <- !is.na(Reduce(pmax.int, states))
  list(dims = dims, present = present, states = lapply(states, `[`, present))
}

# A field of state numbers in place of nodes.
target_states <- function(target, scope) {
  select_field(scope$states[[target$name]], target$selection, scope)
}

# Adds flows from the formula numbered `origin`. `from` and `to` are lists of states and amounts.
add_flows <- function(scope, origin, rates, from, to, counters = NULL) {
  count <- length(rates)
  flows <- scope$flows$add(count, rates, rep_len(origin, count))
  for (term in from) scope$reactants$add(count, flows, term$states, rep_len(term$amount, count))
  for (term in to) scope$products$add(count, flows, term$states, rep_len(term$amount, count))
  if (!is.null(counters)) scope$counted$add(count, counters, flows)
}

one_each <- function(states) list(list(states = states, amount = 1))

state_nodes <- function(states, scope) scope$state_nodes[states + 1L]

lower_flow <- function(flow, origin, place, rate, reads, scope) {
  rates <- fit_field(rate, place$dims, place$present, "the flow", scope)
  counters <- if (nzchar(flow$name)) scope$counters[[flow$name]]$nodes[place$present]
  terms <- Map(function(term, states) c(term, list(states = states)),
    c(flow$reactants, flow$products), place$states
  )
  from <- terms[seq_along(flow$reactants)]
  to <- terms[length(from) + seq_along(flow$products)]
  staged <- which(vapply(flow$from, function(name) scope$states[[name]]$stages > 1, NA))
  if (length(staged) == 0) {
    return(add_flows(scope, origin, rates, from, to, counters))
  }
  if (sum(term_amounts(from[staged])) > 1) {
    stop_formula("A flow can take only one unit from compartments that have stages.", scope)
  }
  source <- from[[staged]]
  chain <- scope$states[[source$name]]
  totals <- scope$total_nodes[source$states + 1L]
  hazards <- add_operation(scope, "per_capita", rates, totals)
  stages <- seq_len(chain$stages)
  if (flow$stages > 0) {
    hazards <- add_operation(scope, "*", add_constants(scope, flow$stages), hazards)
    scope$progress$add(length(rates), source$states, hazards, rep_len(origin, length(rates)))
    stages <- chain$stages
  }
  for (stage in stages) {
    shift <- (stage - 1L) * length(chain$nodes)
    from[[staged]]$states <- source$states + shift
    shares <- add_operation(scope, "*", hazards, state_nodes(source$states + shift, scope))
    if (stage == 1 && !source$name %in% reads) {
      # A rate blind to its source goes on when that is empty, taking what enters stage 1.
      shares <- add_operation(scope, "ifelse", totals, shares, rates)
    }
    arrivals <- if (flow$stages > 0) to else keep_stage(to, source$name, shift)
    add_flows(scope, origin, shares, from, arrivals, counters)
  }
}

# A unit that is on both sides, as an infector is or someone who changes level, keeps its stage.
keep_stage <- function(products, name, shift) {
  same <- match(name, term_names(products))
  if (is.na(same) || shift == 0) {
    return(products)
  }
  kept <- one_each(products[[same]]$states + shift)
  products[[same]]$amount <- products[[same]]$amount - 1
  c(products[term_amounts(products) > 0], kept)
}

# Units pass from stage to stage at the summed hazard of the marked flows.
lower_progress <- function(scope) {
  marked <- scope$progress$columns()
  if (length(marked$state) == 0) {
    return()
  }
  states <- sort(unique(marked$state))
  sorted <- order(marked$state)
  groups <- match(marked$state[sorted], states)
  hazards <- add_grouped(scope, "sum", marked$hazard[sorted], groups, length(states))
  origins <- marked$origin[match(states, marked$state)]
  cell <- rep(seq_along(states), scope$state_stages[states + 1L] - 1L)
  strides <- scope$state_strides[states + 1L][cell]
  from <- states[cell] + (sequence(scope$state_stages[states + 1L] - 1L) - 1L) * strides
  rates <- add_operation(scope, "*", hazards[cell], state_nodes(from, scope))
  add_flows(scope, origins[cell], rates, one_each(from), one_each(from + strides))
}

lower_transfer <- function(flow, origin, rate, scope) {
  stratum <- stratum_index(flow$stratum, scope)
  if (!identical(matrix_stratum(rate, scope), stratum)) {
    stop_formula(
      c(
        "{.fn transfer} needs a from-by-to matrix of per-capita rates.",
        i = "Give it in {.arg parameters}, with the levels of {.field {flow$stratum}} as its row
             and column names."
      ),
      scope, "strata"
    )
  }
  column <- stratum + length(scope$strata)
  for (name in flow$from) {
    chain <- scope$states[[name]]
    dims <- c(chain$dims, column)
    hazards <- fit_field(rate, dims, TRUE, name, scope)
    from <- spread_field(chain, dims, scope)
    to <- spread(chain$nodes, replace(chain$dims, chain$dims == stratum, column), dims, scope)
    moves <- which(hazards != zero_node & from != to)
    if (length(moves) == 0) next
    counted <- if (nzchar(flow$name)) scope$counters[[flow$name]]
    counters <- if (!is.null(counted)) spread_field(counted, dims, scope)[moves]
    for (shift in (seq_len(chain$stages) - 1L) * length(chain$nodes)) {
      sources <- from[moves] + shift
      rates <- add_operation(scope, "*", hazards[moves], state_nodes(sources, scope))
      add_flows(scope, origin, rates, one_each(sources), one_each(to[moves] + shift), counters)
    }
  }
}

# The field of `incidence(flow, window)`, or of `cumulative(flow)` when there is no window. Only
# flows that some formula counts get counters.
count_field <- function(flow, window, scope) {
  place <- scope$places[[flow]]
  if (is.null(place)) {
    stop_formula(
      c(
        "No flow is named {.var {flow}}.",
        suggest_name(flow, setdiff(names(scope$places), "")),
        i = "Name a flow as in {.code {flow} = flow(A, B) ~ rate}."
      ),
      scope
    )
  }
  fill <- function(values) {
    new_field(replace(rep(NA_integer_, length(place$present)), place$present, values), place$dims)
  }
  count <- sum(place$present)
  scope$counters[[flow]] <- scope$counters[[flow]] %||% fill(scope$counter_numbers$add(count))
  counters <- scope$counters[[flow]]$nodes[place$present]
  scope$traits[["count"]] <- 1
  if (is.null(window)) {
    return(fill(add_leaves(scope, "cumulative", counters)))
  }
  if (window == 0) scope$traits[["default_window"]] <- 1
  if (is.finite(window)) scope$traits[["max_window"]] <- max(scope$traits[["max_window"]], window)
  fill(add_leaves(scope, "incidence", scope$incidences$add(count, counters, rep(window, count))))
}

finish_flows <- function(scope) {
  in_order <- function(table) {
    columns <- table$columns()
    lapply(columns, `[`, order(columns[[1]], method = "radix"))
  }
  list(
    flows = list(
      rate = scope$flows$columns()$rate,
      reactants = in_order(scope$reactants), products = in_order(scope$products)
    ),
    counters = in_order(scope$counted), incidences = scope$incidences$columns()
  )
}
