# Users' formulas as plain calls, and errors that show them. A `site` is anything with the
# `formula` being read and the user's `call`.

model_limits <- list(
  depth = 6000, terms = 1e6, states = 1e5, cells = 2.5e7, nodes = 5e6, names = 1e6, events = 1e5,
  event_values = 5e6
)

# The formula as a bare call with its `!!` values inserted, so that it holds no environment.
read_formula <- function(formula, call) {
  site <- list(formula = as.call(as.list(unclass(formula))), call = call)
  symbols <- scan_symbols(site$formula, call)
  if ("!" %in% symbols) {
    inserted <- tryCatch(
      # Given a formula itself, rlang would leave its left side alone.
      rlang::expr_interp(call("list", site$formula), environment(formula) %||% baseenv())[[2]],
      error = function(error) {
        stop_formula(
          c("Could not insert a value with {.code !!}.", x = "{conditionMessage(error)}"), site
        )
      }
    )
    symbols <- scan_symbols(inserted, call)
    site$formula <- inserted
  }
  if ("" %in% symbols) stop_formula("A formula has an empty argument.", site)
  site$formula
}

# The names in an expression. It is checked level by level, before anything recursive sees it.
scan_symbols <- function(expression, call) {
  level <- list(expression)
  levels <- list()
  terms <- 0
  while (length(level) > 0) {
    terms <- terms + sum(lengths(level))
    if (terms > model_limits$terms) stop_limit("terms in a formula", "terms", call)
    if (length(levels) > model_limits$depth) stop_limit("levels of nesting", "depth", call)
    parts <- unlist(lapply(level, as.vector, "list"), recursive = FALSE, use.names = FALSE)
    # Assigning into a list would make R search all of `parts`, by recursion, for a cycle.
    levels <- c(levels, list(parts))
    level <- parts[vapply(parts, is.call, NA)]
  }
  parts <- unlist(levels, recursive = FALSE)
  symbols <- vapply(parts[vapply(parts, is.symbol, NA)], as.character, "")
  if ("function" %in% symbols && any(vapply(Filter(is.call, parts), crashes_deparse, NA))) {
    # The caller is not shown, since it may hold the formula.
    stop_tempera("A formula holds a malformed {.code function}.", "formula", call = NULL)
  }
  symbols
}

crashes_deparse <- function(x) {
  called_name(x) == "function" && (length(x) < 3 || !is.pairlist(x[[2]]))
}

stop_limit <- function(what, limit, call) {
  limit <- format_count(model_limits[[limit]])
  stop_tempera("A model can have at most {limit} {what}.", "limit", call = call)
}

stop_formula <- function(message, site, class = "formula", .envir = parent.frame()) {
  where <- if (!is.null(site$formula)) c(i = "It appears in {.code {(.formula)}}.")
  context <- list2env(list(.formula = expression_text(site$formula)), parent = .envir)
  stop_tempera(c(message[1], where, message[-1]), class, call = site$call, .envir = context)
}

expression_text <- function(expression, width = 200) {
  most <- if (is.finite(width)) 10L else -1L
  lines <- deparse(expression, 500L, backtick = TRUE, control = "niceNames", nlines = most)
  text <- paste(trimws(lines), collapse = " ")
  if (nchar(text) > width) paste0(substr(text, 1, width - 3), "...") else text
}

# The arguments of `x` by the names in `signature`, with defaults, as R would match them.
match_arguments <- function(x, signature, site) {
  wanted <- formals(signature)
  given <- as.list(x)[-1]
  if (is.null(names(given)) && length(given) <= length(wanted)) {
    names(given) <- names(wanted)[seq_along(given)]
  } else {
    given <- tryCatch(as.list(match.call(signature, x, envir = emptyenv()))[-1],
      error = function(error) stop_arguments(x, names(wanted), site)
    )
  }
  arguments <- as.list(wanted)
  arguments[names(given)] <- given
  if (any(vapply(arguments, rlang::is_missing, NA))) stop_arguments(x, names(wanted), site)
  arguments
}

stop_arguments <- function(x, wanted, site) {
  stop_formula(
    c(
      "{.code {expression_text(x)}} has the wrong arguments.",
      i = "{.fn {called_name(x)}} takes {.arg {wanted}}."
    ),
    site
  )
}

# A name, written bare or as a string.
read_name <- function(x, what, site) {
  name <- if (is.symbol(x)) as.character(x) else x
  if (!is_string(name) || !is_usable_name(name)) {
    stop_formula("{.code {expression_text(x)}} is not the name of {what}.", site)
  }
  as.vector(name)
}

# R keeps `...` and `..1` for itself.
is_usable_name <- function(name) {
  nzchar(name) && nchar(name, "bytes") <= 1000 && validEnc(name) &&
    !(startsWith(name, "..") && grepl("^[.][.]([.]|[0-9]+)$", name))
}

# The items of `c(a, b)`, or the one item that stands alone.
read_items <- function(x) {
  if (called_name(x) == "c") {
    as.list(x)[-1]
  } else if (is.atomic(x) && length(x) > 0) {
    as.list(as.vector(x))
  } else {
    list(x)
  }
}

is_whole_literal <- function(x) is_number(x) && is.finite(x) && x >= 1 && x == trunc(x)
