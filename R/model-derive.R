# A model holds only its specification. The rest (`flows`, `outputs`, `flat` and so on) is derived
# when it is first read in a session.

# Everything but the values of the parameters decides what is derived.
model_structure <- c(
  "formulas", "strata", "strata_of", "init", "inputs", "events", "start", "origin", "matrices",
  "parameter_shapes"
)

model_parts <- c("format_version", model_structure, "parameter_values")

#' @export
`$.tempera_model` <- function(x, name) {
  part <- .subset2(x, name)
  # `model$parameter_values$g <- 1` first fetches the values from `*tmp*`, as the R Language
  # Definition describes. It gets a list, since `$<-` warns on a vector.
  if (name == "parameter_values" && identical(substitute(x), quote(`*tmp*`))) {
    return(as.list(part))
  }
  if (!is.null(part) || name %in% names(x) || inherits(x, "tempera_function_model")) {
    return(part)
  }
  derived_parts(x, call = NULL)[[name]] %||% .subset2(upgrade(x, call = NULL), name)
}

model_key <- function(model) {
  key <- .subset(model, model_structure)
  # Only inputs and events have dates.
  if (length(key$inputs) + length(key$events) == 0) key$origin <- NULL
  c(key, list(names(.subset2(model, "parameter_values"))))
}

derived_parts <- function(model, call) {
  recall("models", model_key(model)) %||% derive_model(upgrade(model, call), call)
}

derive_model <- function(model, call) {
  for (part in setdiff(model_parts, names(model))) stop_damaged_part(model, part, call)
  built <- unless_damaged(build_model(model, list(), call), model, call)
  if (!identical(names(built$parameter_values), names(model$parameter_values))) {
    stop_damaged_part(model, "parameter_values", call)
  }
  remember_model(model, built)
}

# The model with these `parameters`, and with a slot for each that its formulas need.
settle_model <- function(model, parameters, call) {
  if (!is.null(recall("models", model_key(model)))) {
    return(set_parameters(model, parameters, call))
  }
  built <- build_model(model, parameters, call)
  model <- structure(built[model_parts], class = "tempera_model")
  remember_model(model, built)
  model
}

remember_model <- function(model, built) {
  size <- sum(lengths(built$flat$graph), lengths(lapply(built$matrices, `[[`, "values")))
  remember("models", model_key(model), built[!names(built) %in% model_parts], size)
}

# Checks a specification, and gives it as a plain list beside all that is derived from it.
build_model <- function(model, parameters, call) {
  model <- unclass(model)
  model["strata"] <- list(read_strata(model$strata, call))
  model <- c(model, parse_formulas(model$formulas, model$strata, call))
  model$compartments <- find_compartments(
    model$flows, model$strata, model$strata_of %||% list(), call
  )
  init <- if (is.numeric(model$init)) as.list(model$init) else model$init
  model[c("formulas", "strata_of", "init", "inputs", "events")] <- list(
    written_formulas(model), strata_by_compartment(model),
    read_assignments(flatten_lists(init), call),
    read_inputs(model$inputs, call), read_events(model$events, call)
  )
  check_model_names(model, call)
  lower_model(model, as_parameter_list(parameters, call), call)
}

# The formulas with their `!!` values inserted, and without their environments.
written_formulas <- function(parsed) {
  formulas <- lapply(c(parsed$flows, parsed$definitions, parsed$observations), `[[`, "formula")
  names(formulas) <- character(length(formulas))
  names(formulas)[seq_along(parsed$flows)] <- vapply(parsed$flows, `[[`, "", "name")
  formulas
}

strata_by_compartment <- function(model) {
  dims <- lapply(model$compartments, `[[`, "dims")
  lapply(dims[lengths(dims) < length(model$strata)], function(dims) names(model$strata)[dims])
}

check_model <- function(model, call) {
  if (inherits(model, "tempera_function_model")) {
    stop_tempera("A function model has no times or engine; call its function.", "argument",
      call = call
    )
  }
  model <- upgrade(model, call)
  if (length(model) > length(model_parts)) check_known_parts(model, model_parts, call)
  if (!is.double(model$parameter_values)) stop_damaged_part(model, "parameter_values", call)
  derived_parts(model, call)
  model
}

#' @export
check_parts.tempera_model <- function(x, call) check_model(x, call)
