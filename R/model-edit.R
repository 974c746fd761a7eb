# Assignment to a part of a model, which is then checked as a new model is.

#' @export
`$<-.tempera_model` <- function(x, name, value) { # nolint: object_name_linter.
  accept_edit(x, NextMethod())
}

#' @export
`[[<-.tempera_model` <- function(x, ..., value) accept_edit(x, NextMethod())

#' @export
`[<-.tempera_model` <- function(x, ..., value) accept_edit(x, NextMethod())

editable_parts <- c("formulas", "strata_of", "init", "inputs", "events", "parameter_values")

accept_edit <- function(before, after) {
  is_changed <- function(part) !identical(.subset2(before, part), .subset2(after, part))
  changed <- Filter(is_changed, setdiff(union(names(after), names(before)), "format_version"))
  if (length(changed) == 0 || inherits(before, "tempera_function_model")) {
    return(after)
  }
  for (part in setdiff(changed, editable_parts)) {
    stop_tempera(
      c(
        "The {.field {part}} of a model cannot be edited.",
        i = "Edit its {.or {.field {editable_parts}}}, or make the model again."
      ),
      "damaged",
      call = NULL
    )
  }
  model <- check_model(before, call = NULL)
  values <- if ("parameter_values" %in% changed) edited_values(before, after)
  edited <- rlang::set_names(setdiff(changed, "parameter_values"))
  edits <- lapply(edited, function(part) .subset2(after, part))
  if (length(edits) == 0) {
    return(update_model(model, values, call = NULL))
  }
  model <- settle_model(with_parts(model, edits), values, call = NULL)
  check_inputs_used(model, call = NULL)
  drop_unread_parameters(model)
}

edited_values <- function(before, after) {
  dropped <- setdiff(names(before$parameter_values), names(after$parameter_values))
  if (length(dropped) > 0) {
    stop_tempera(
      c(
        "The model's {.field parameter_values} must keep {.var {dropped}}.",
        i = "To leave a parameter without a value, make it {.code NA}."
      ),
      "damaged",
      call = NULL
    )
  }
  after$parameter_values
}

# Otherwise a prior could be given to a parameter that no longer does anything.
drop_unread_parameters <- function(model) {
  table <- parameter_table(model)
  read <- setdiff(unlist(model$reads), defined_names(model))
  settle_model(store_parameters(model, table[names(table) %in% read], NULL), list(), call = NULL)
}

# How the package itself sets the parts of a model.
with_parts <- function(model, parts) {
  `oldClass<-`(replace(unclass(model), names(parts), parts), oldClass(model))
}
