# A model's parameters. Each level of each has a slot, which can change without lowering the model
# again. Matrices are constants, so that their zeros cost nothing.
#
# A table lists parameters and matrices by name, each as its `dims` and `values`.

reserved_names <- c("t", "t0", "pi")

parameter_table <- function(model) {
  values <- unname(model$parameter_values)
  slots <- lapply(model$parameter_shapes, function(shape) {
    list(dims = shape$dims, values = values[shape$slots])
  })
  c(slots, model$matrices)
}

store_parameters <- function(model, table, call) {
  fixed <- vapply(table, function(entry) has_columns(entry$dims, model$strata), NA)
  matrices <- table[fixed]
  table <- table[!fixed]
  values <- lapply(table, `[[`, "values")
  if (sum(lengths(values)) > model_limits$names) {
    stop_limit("parameters, counting every level", "names", call)
  }
  shapes <- Map(function(entry, end) {
    list(dims = entry$dims, slots = seq.int(to = end, length.out = length(entry$values)))
  }, table, cumsum(lengths(values)))
  names <- Map(cell_names, names(table), lapply(table, `[[`, "dims"), MoreArgs = list(model$strata))
  names <- as.character(unlist(names, use.names = FALSE))
  check_distinct(names, "parameter", call)
  values <- stats::setNames(as.double(unlist(values, use.names = FALSE)), names)
  with_parts(model, list(matrices = matrices, parameter_shapes = shapes, parameter_values = values))
}

defined_names <- function(model) {
  parts <- list(model$compartments, model$definitions, model$observations, model$inputs)
  c(reserved_names, unlist(lapply(parts, names), use.names = FALSE))
}

# Every name that is read and not defined is a parameter. Those of an earlier version stay, so
# that a scenario can drop an event whose time was estimated.
declare_parameters <- function(model, parameters, scope) {
  scope$formula <- NULL
  table <- parameter_table(model)
  table <- table[!names(table) %in% defined_names(model)]
  read <- unlist(model$reads, use.names = FALSE)
  fresh <- setdiff(read, c(defined_names(model), names(table)))
  for (name in fresh) read_name(name, "a parameter", scope)
  table[fresh] <- list(list(dims = integer(), values = NA_real_))
  table <- merge_parameters(table, parameters, model, scope)
  for (name in intersect(names(scope$indexed), names(table))) {
    table[[name]] <- widen_entry(table[[name]], scope$indexed[[name]], scope)
  }
  store_parameters(model, table, scope$call)
}

widen_entry <- function(entry, dims, site) {
  dims <- join_dims(entry$dims, dims)
  list(dims = dims, values = spread(entry$values, entry$dims, dims, site))
}

as_parameter_list <- function(parameters, call) {
  if (is.null(parameters)) {
    return(list())
  }
  if (!is.list(parameters) && !is.numeric(parameters) && !is.logical(parameters)) {
    stop_argument(parameters, "a named list or vector", FALSE, "parameters", call)
  }
  check_named(parameters, "parameters", call)
  as.list(parameters)
}

merge_parameters <- function(table, parameters, model, site) {
  positions <- match(names(parameters), names(table))
  # Single levels come last, so that they refine a value given for the whole.
  for (i in order(is.na(positions))) {
    name <- names(parameters)[i]
    whole <- !is.na(positions[i])
    position <- if (whole) positions[i] else match(base_name(name), names(table))
    if (is.na(position)) stop_unknown_parameter(name, names(table), model, site)
    entry <- table[[position]]
    value <- if (whole) {
      match_levels(parameters[[i]], name, site)
    } else {
      level_value(parameters[[i]], name, entry$dims, model, site)
    }
    if (whole && !all(value$given) && identical(entry$values, NA_real_)) {
      stop_missing_levels(value, name, site)
    }
    table[[position]] <- overwrite_entry(entry, value, name, site)
  }
  table
}

overwrite_entry <- function(entry, value, name, site) {
  entry <- widen_entry(entry, value$dims, site)
  given <- if (all(value$given)) TRUE else spread(value$given, value$dims, entry$dims, site)
  entry$values[given] <- spread(value$values, value$dims, entry$dims, site)[given]
  if (has_columns(entry$dims, site$strata) && !all(is.finite(entry$values))) {
    stop_formula("Matrix {.var {name}} must hold finite numbers.", site, "argument")
  }
  entry
}

# The value of one level, named as `beta[old]`.
level_value <- function(x, name, dims, model, site) {
  found <- find_cell(name, base_name(name), dims, site$strata)
  if (is.null(found)) stop_unknown_parameter(name, names(model$parameter_values), model, site)
  x <- plain_numbers(x, name, site)
  if (length(x) != 1) stop_argument(x, "a single number", FALSE, name, site$call)
  count <- prod(dim_sizes(found$dims, site$strata))
  list(dims = found$dims, values = rep(x[[1]], count), given = seq_len(count) == found$cell)
}

stop_unknown_parameter <- function(name, known, model, site) {
  cause <- if (name %in% names(model$compartments)) {
    c(i = "It is a compartment. To vary its start, write {.code init = list({name} ~ {name}0)}.")
  } else if (name %in% names(model$inputs)) {
    c(i = "It is an input; give it in {.arg inputs}.")
  } else if (name %in% defined_names(model)) {
    c(i = "The model defines it.")
  } else {
    c(i = "No formula uses it.", suggest_name(name, known))
  }
  stop_tempera(c("{.var {name}} is not a parameter of the model.", cause), "name", call = site$call)
}

add_parameters <- function(model, scope) {
  nodes <- add_leaves(scope, "parameter", seq_along(model$parameter_values) - 1)
  fields <- c(
    lapply(model$parameter_shapes, function(shape) new_field(nodes[shape$slots], shape$dims)),
    lapply(model$matrices, function(x) new_field(add_constants(scope, x$values), x$dims))
  )
  list2env(fields, scope$fields)
}

# The slots that a name stands for: all the levels of `beta`, or just `beta[old]`.
parameter_slots <- function(model, name) {
  slots <- names(model$parameter_values)
  shape <- model$parameter_shapes[[name]]
  if (is.null(shape)) slots[slots == name] else slots[shape$slots]
}

unset_parameters <- function(model) names(which(is.na(model$parameter_values)))

# Gives a parameter its levels when a name such as `beta[old]` shows that it has them.
split_parameters <- function(model, names, call = rlang::caller_env()) {
  table <- before <- parameter_table(model)
  for (name in setdiff(names, c(names(model$parameter_values), names(table)))) {
    base <- base_name(name)
    if (base %in% names(model$parameter_shapes)) {
      found <- find_cell(name, base, table[[base]]$dims, model$strata)
      table[[base]] <- widen_entry(table[[base]], found$dims, model)
    }
  }
  if (identical(table, before)) {
    return(model)
  }
  settle_model(store_parameters(model, table, call), list(), call)
}

# The slots that the dynamics need, and those that the named or numbered `outputs` need.
needed_parameters <- function(model, outputs = NULL) {
  rows <- if (is.numeric(outputs)) outputs else output_indices(model, outputs)
  bases <- unique(model$outputs$base[rows])
  reads <- model$reads
  slots <- function(names) {
    shapes <- model$parameter_shapes
    used <- shapes[names(shapes) %in% reachable_names(model, names)]
    names(model$parameter_values)[unlist(lapply(used, `[[`, "slots"))]
  }
  observed <- reads$observations[names(reads$observations) %in% bases]
  list(
    dynamics = slots(c(unlist(reads$rates), reads$settings)),
    outputs = slots(c(bases, unlist(observed, use.names = FALSE)))
  )
}

# The text of each formula that uses a parameter.
parameter_usage <- function(model, name) {
  if (!name %in% names(model$parameter_shapes)) name <- base_name(name)
  formulas <- c(
    lapply(c(model$flows, model$definitions, model$observations), `[[`, "formula"),
    model$init, do.call(c, lapply(model$events, event_formulas)), list(model$start)
  )
  uses <- vapply(formulas, function(formula) {
    name %in% all.names(formula[[length(formula)]], functions = FALSE, unique = FALSE)
  }, NA)
  vapply(formulas[uses], expression_text, "", USE.NAMES = FALSE)
}
