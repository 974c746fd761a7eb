# The outputs of a model: a row for each level of each compartment, definition and observation.

lower_outputs <- function(model, observation_plans, scope) {
  plain <- c(names(model$compartments), names(model$definitions))
  parts <- lapply(plain, function(name) {
    field <- scope$fields[[name]]
    # A matrix serves other formulas, but has no column of its own.
    if (has_columns(field$dims, scope$strata)) field$nodes <- integer()
    output_part(name, field$dims, list(field$nodes), field$traits, scope)
  })
  observed <- Map(function(name, plans) {
    fields <- lapply(plans, lower_formula, "An output", scope)
    dims <- field_dims(fields)
    check_fits(list(dims = dims), seq_along(scope$strata), name, scope)
    traits <- Reduce(pmax, lapply(fields, `[[`, "traits"))
    output_part(name, dims, align_fields(fields, dims, scope), traits, scope)
  }, names(model$observations), observation_plans)
  parts <- c(parts, observed)
  column <- function(name) unlist(lapply(parts, `[[`, name), use.names = FALSE)
  sizes <- lengths(lapply(parts, `[[`, "names"))
  traits <- vapply(parts, `[[`, no_traits, "traits", USE.NAMES = FALSE)
  trait <- function(name) rep(traits[match(name, names(no_traits)), ], sizes)
  counts <- lengths(model[c("compartments", "definitions", "observations")])
  kind <- rep(rep(c("compartment", "definition", "observation"), counts), sizes)
  families <- c(rep("none", length(plain)), vapply(model$observations, `[[`, "", "family"))
  family <- rep(unname(families), sizes)
  table <- list(
    name = column("names"), base = rep(c(plain, names(model$observations)), sizes), kind = kind,
    family = family, derived = kind == "definition" & rep(colSums(traits) == 0, sizes),
    default_window = trait("default_window") > 0, max_window = trait("max_window")
  )
  check_distinct(table$name, "output", scope$call)
  levels <- lapply(seq_along(scope$strata), function(dim) {
    unlist(lapply(parts, part_levels, dim, scope$strata), use.names = FALSE)
  })
  list(
    flat = list(
      families = as.list(unique(family)), family = match(family, unique(family)) - 1L,
      arguments = column("arguments")
    ),
    table = new_frame(table, sum(sizes)),
    levels = new_frame(stats::setNames(levels, as.character(names(scope$strata))), sum(sizes))
  )
}

output_part <- function(name, dims, arguments, traits, scope) {
  present <- which(!is.na(Reduce(pmax.int, arguments)))
  scope$output_count <- scope$output_count + length(present)
  if (scope$output_count > model_limits$names) {
    stop_limit("outputs, counting every level", "names", scope$call)
  }
  padded <- matrix(zero_node, 3, length(present))
  for (i in seq_along(arguments)) padded[i, ] <- arguments[[i]][present]
  names <- if (length(present) > 0) cell_names(name, dims, scope$strata)[present]
  list(names = names, dims = dims, present = present, arguments = padded, traits = traits)
}

part_levels <- function(part, dim, strata) {
  if (dim %in% part$dims && length(part$present) > 0) {
    cell_levels(dim, part$dims, strata)[part$present]
  } else {
    rep(NA_character_, length(part$present))
  }
}

check_distinct <- function(names, what, call) {
  if (anyDuplicated(names)) {
    stop_tempera("More than one {what} is named {.var {names[anyDuplicated(names)]}}.", "name",
      call = call
    )
  }
}

# Unlike data.frame(), this copies no column.
new_frame <- function(columns, rows) {
  attributes(columns) <- list(
    names = names(columns), class = "data.frame", row.names = .set_row_names(as.integer(rows))
  )
  columns
}

# The rows of `model$outputs` that some names pick: `I` gives all its levels, and `I[old]` one.
output_indices <- function(model, outputs, call = rlang::caller_env()) {
  table <- unclass(model$outputs)
  if (is.null(outputs)) {
    return(seq_along(table$name))
  }
  if (!is.character(outputs) || length(outputs) == 0 || !all(validEnc(outputs))) {
    stop_argument(outputs, "names of compartments, definitions or outputs", TRUE, "outputs", call)
  }
  rows <- match(outputs, table$name)
  if (anyNA(rows)) {
    unknown <- outputs[is.na(rows) & !outputs %in% table$base]
    if (length(unknown) > 0) {
      stop_tempera(
        c(
          "The model has no output {.var {unknown[1]}}.",
          suggest_name(unknown[1], union(table$base, table$name))
        ),
        "name",
        call = call
      )
    }
    rows <- as.list(rows)
    whole <- is.na(rows)
    rows[whole] <- lapply(outputs[whole], function(base) which(table$base == base))
    rows <- unlist(rows)
  }
  if (length(rows) > 1) unique.default(rows) else rows
}
