# Assignment to a part of a model. Runs read the flat model, so an edit to what it was made from
# would change what prints and nothing else.

#' @export
`$<-.tempera_model` <- function(x, name, value) { # nolint: object_name_linter.
  accept_edit(x, NextMethod())
}

#' @export
`[[<-.tempera_model` <- function(x, ..., value) accept_edit(x, NextMethod())

#' @export
`[<-.tempera_model` <- function(x, ..., value) accept_edit(x, NextMethod())

# `model$parameter_values$g <- 1` first fetches the values from `*tmp*`, as the R Language
# Definition describes. It gets a list, since `$<-` warns on a vector.
#' @export
`$.tempera_model` <- function(x, name) {
  part <- .subset2(x, name, exact = FALSE)
  is_edited <- name == "parameter_values" && identical(substitute(x), quote(`*tmp*`))
  if (is_edited) as.list(part) else part
}

# These take effect. They are checked when they are read, as is the loss of any part.
parts_read_directly <- c("format_version", "flat", "f", "vectorised")

accept_edit <- function(before, after) {
  is_changed <- function(part) !identical(.subset2(before, part), .subset2(after, part))
  changed <- Filter(is_changed, setdiff(names(after), parts_read_directly))
  ignored <- setdiff(changed, intersect("parameter_values", names(before)))
  if (length(ignored) > 0) {
    stop_tempera(
      c(
        "The {.field {ignored[1]}} of a model cannot be edited, since runs would not follow it.",
        i = "Make the model again, or give {.fn simulate} or {.fn predict} what is to change."
      ),
      "damaged",
      call = NULL
    )
  }
  if (length(changed) == 0) after else with_edited_values(after, before$parameter_values)
}

with_edited_values <- function(model, earlier) {
  values <- model$parameter_values
  dropped <- setdiff(names(earlier), names(values))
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
  update_model(with_parts(model, parameter_values = earlier), values, call = NULL)
}

# How the package itself sets the parts of a model.
with_parts <- function(model, ...) {
  parts <- list(...)
  `oldClass<-`(replace(unclass(model), names(parts), parts), oldClass(model))
}
