# The package's objects are plain lists, so they can be edited or cut short. Each kind has rules,
# which are named after the part that they are about, and must be TRUE of `x`.

# A model, problem, table, fit or checkpoint, in the present format. Every entry goes on with this.
check_format <- function(x, call = rlang::caller_env()) {
  check_parts(upgrade(x, call), call)
}

# Gives `x`, with the objects that it holds in the present format too.
check_parts <- function(x, call) UseMethod("check_parts")

#' @export
check_parts.default <- function(x, call) x

check_part <- function(x, part, call) {
  if (!inherits(x[[part]], paste0("tempera_", part))) stop_damaged_part(x, part, call)
  check_format(x[[part]], call)
}

# For an object with a rule for every part. Any other part is an edit that nothing would read.
check_intact <- function(x, rules, call = rlang::caller_env()) {
  check_rules(x, rules, call)
  check_known_parts(x, names(rules), call)
}

# For `code` that reads the parts of `x`, and fails in R's own way only if they are spoilt.
unless_damaged <- function(code, x, call) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "tempera_error")) {
      stop_damaged(x, "its parts do not fit together", call, parent = error)
    }
  })
}

check_rules <- function(x, rules, call) {
  scope <- list(x = unclass(x))
  part <- NULL
  fails <- function(name) {
    part <<- name
    !isTRUE(eval(rules[[name]], scope))
  }
  failed <- tryCatch(!is.na(Position(fails, names(rules))), error = function(error) TRUE)
  if (failed) stop_damaged_part(x, part, call)
}

check_known_parts <- function(x, known, call) {
  unknown <- names(x)[!names(x) %in% known]
  if (length(unknown) > 0) {
    stop_damaged(x, "nothing reads its part {.field {unknown[1]}}", call)
  }
}

stop_damaged_part <- function(x, part, call) {
  stop_damaged(x, "its {.field {part}} is missing, invalid or at odds with its other parts", call)
}

stop_damaged <- function(x, cause, call, parent = NULL, .envir = parent.frame()) {
  kinds <- c(
    "function_model", "model", "engine", "time_series", "event", "prior", "problem", "distance",
    "table", "fit"
  )
  kind <- chartr("_", " ", c(kinds[paste0("tempera_", kinds) %in% class(x)], "object")[1])
  stop_tempera(
    c(
      paste0("The ", kind, " is damaged or edited: ", cause, "."),
      i = "To change it, make it again with the function that made it."
    ),
    "damaged",
    parent = parent, call = call, .envir = .envir
  )
}

has_fields <- function(table, names) is.data.frame(table) && all(names %in% names(table))

is_finite <- function(x, min = -Inf) is.numeric(x) && length(x) > 0 && all(is.finite(x) & x >= min)
