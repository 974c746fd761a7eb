# Sets of parameters as users give them, for a likelihood or as starts.

# A matrix with a named row per parameter (those with priors first) and a column per set.
parameter_sets <- function(x, problem, arg, optional = character(), call = rlang::caller_env()) {
  if (is.matrix(x)) x <- as.data.frame(x)
  if (is.data.frame(x)) {
    # A fit's data frame also holds weights and derived quantities.
    derived <- problem$model$outputs$name[problem$model$outputs$derived]
    x <- as.list(x)[!names(x) %in% c(".weight", ".value", ".chain", derived)]
  } else {
    if (!is.list(x) && !is.numeric(x)) {
      stop_argument(x, "a named vector, a list or a data frame", FALSE, arg, call)
    }
    check_named(x, arg, call)
    x <- do.call(c, unname(Map(spread_levels, names(x), as.list(x), list(problem$model))))
  }
  check_named(x, arg, call)
  needed <- names(problem$priors)
  for (name in setdiff(names(x), c(needed, optional))) {
    stop_tempera(
      c(
        "{.arg {arg}} names {.var {name}}, which is not a parameter that it can set.",
        suggest_name(name, c(needed, optional))
      ),
      "name",
      call = call
    )
  }
  lacking <- setdiff(needed, names(x))
  if (length(lacking) > 0) {
    stop_tempera("{.arg {arg}} has no value for {.var {lacking}}.", "argument", call = call)
  }
  for (name in names(x)) {
    check_numbers(x[[name]], allow_infinite = !name %in% needed, arg = name, call = call)
  }
  if (length(setdiff(lengths(x), 1)) > 1) {
    stop_tempera("The elements of {.arg {arg}} differ in length.", "argument", call = call)
  }
  if (length(x) == 0) {
    return(matrix(0, 0, 1))
  }
  do.call(rbind, lapply(x[union(needed, names(x))], as.double))
}

# `beta = c(young = 1, old = 2)` as `beta[young]` and `beta[old]`; one number serves every level.
spread_levels <- function(name, value, model) {
  slots <- if (!inherits(model, "tempera_function_model")) parameter_slots(model, name)
  if (length(slots) < 2) {
    stats::setNames(list(value), name)
  } else if (!is.null(names(value))) {
    stats::setNames(as.list(value), sprintf("%s[%s]", name, names(value)))
  } else if (length(value) == 1) {
    rlang::rep_named(slots, list(value))
  } else {
    stats::setNames(list(value), name)
  }
}
