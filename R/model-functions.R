# The functions of the formula language. A call becomes a plan: the `operands` to lower first, and
# how to `build` its field from theirs.

unary_operations <- c(
  "!", "abs", "sqrt", "exp", "expm1", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos",
  "atan", "sinh", "cosh", "tanh", "floor", "ceiling", "trunc", "sign", "gamma", "lgamma", "sinpi",
  "cospi"
)

binary_operators <- c("*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "==", "!=", "&", "|")

# Operations that Rust has, with R's names for their arguments.
operation_signatures <- c(
  sapply(c(unary_operations, "log", "round"), function(name) function(x) NULL),
  sapply(c(binary_operators, "+", "-"), function(name) function(e1, e2) NULL),
  atan2 = function(y, x) NULL,
  ifelse = function(test, yes, no) NULL,
  plogis = function(q) NULL,
  qlogis = function(p) NULL
)

# Functions, and longer forms of Rust's operations, that are written in the language itself.
composite_functions <- list(
  "(" = function(x) x,
  "&&" = function(x, y) x & y,
  "||" = function(x, y) x | y,
  "if" = function(condition, yes, no) ifelse(condition, yes, no),
  as.numeric = function(x) x,
  as.double = function(x) x,
  as.integer = function(x) trunc(x),
  mean = function(x) sum(x) / sum(x^0),
  xor = function(x, y) (x | y) & !(x & y),
  log = function(x, base) {
    ifelse(base == 10, log10(x), ifelse(base == 2, log2(x), log(x) / log(base)))
  },
  # Adding a large number and taking it away rounds `x`. With `round()` or `%%`, the engines would
  # stop at every period to look for a jump.
  tanpi = function(x) {
    rest <- x - ((x + 3 * 2^51) - 3 * 2^51)
    finite <- ifelse(rest == 0.25 | rest == -0.25, 4 * rest, tan(pi * rest))
    ifelse(rest == 0.5 | rest == -0.5, 0 / 0, finite)
  },
  asinh = function(x) sign(x) * log1p(abs(x) + abs(x) / (1 / abs(x) + sqrt(1 / x^2 + 1))),
  acosh = function(x) log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)),
  atanh = function(x) (log1p(x) - log1p(-x)) / 2,
  factorial = function(x) gamma(x + 1),
  lfactorial = function(x) lgamma(x + 1),
  plogis = function(q, location = 0, scale = 1) plogis((q - location) / scale),
  qlogis = function(p, location = 0, scale = 1) location + scale * qlogis(p),
  # As R does: the nearer of the two candidates in double precision, and the even one on a tie.
  round = function(x, digits) {
    scale <- 10^floor(digits + 0.5)
    whole <- floor(abs(x) * scale)
    down <- whole / scale
    up <- ceiling(abs(x) * scale) / scale
    lean <- (abs(x) - down) - (up - abs(x))
    sign(x) * ifelse(lean < 0 | (lean == 0 & whole %% 2 == 0), down, up)
  },
  signif = function(x, digits = 6) {
    places <- pmax(round(digits), 1) - 1 - floor(log10(abs(x)))
    scale <- 10^abs(places)
    ifelse(x == 0, 0, ifelse(places < 0, round(x / scale) * scale, round(x * scale) / scale))
  }
)

plan_call <- function(x, scope) {
  name <- called_name(x)
  count <- length(x) - 1
  signature <- operation_signatures[[name]]
  composite <- composite_functions[[name]]
  if (count == 1 && name %in% c("+", "-")) {
    list(operands = list(x[[2]]), build = function(fields) {
      if (name == "-") map_fields("neg", fields, scope) else fields[[1]]
    })
  } else if (!is.null(signature) && (is.null(composite) || count == 1)) {
    plain <- is.null(names(x)) && count == length(formals(signature))
    list(
      operands = if (plain) as.list(x)[-1] else match_arguments(x, signature, scope),
      build = function(fields) map_fields(name, fields, scope)
    )
  } else if (!is.null(composite)) {
    operands <- match_arguments(x, composite, scope)
    list(operands = operands, build = function(fields) {
      lower_body(body(composite), stats::setNames(fields, names(operands)), scope)
    })
  } else {
    (special_plans[[name]] %||% stop_unknown_function)(x, scope)
  }
}

lower_body <- function(body, locals, scope) {
  if (is.symbol(body)) {
    return(locals[[as.character(body)]])
  }
  for (step in if (called_name(body) == "{") as.list(body)[-1] else list(body)) {
    assigns <- called_name(step) == "<-"
    field <- lower_plan(plan_expression(if (assigns) step[[3]] else step, scope), scope, locals)
    if (assigns) locals[[as.character(step[[2]])]] <- field
  }
  field
}

stop_unknown_function <- function(x, scope) {
  name <- called_name(x)
  if (name %in% names(observation_families)) {
    stop_formula(
      "{.fn {name}} must be the whole right side of an output, as in {.code y ~ {name}(...)}.",
      scope
    )
  }
  known <- c(operation_signatures, composite_functions, special_plans, observation_families)
  stop_formula(
    c(
      "Unknown function {.code {expression_text(x[[1]], 60)}}.",
      suggest_name(name, grep("^[[:alpha:]]", names(known), value = TRUE)),
      i = "{.code ?compartment_model} lists the functions that formulas can use."
    ),
    scope
  )
}

unnamed_operands <- function(x, scope) {
  if (length(x) < 2 || any(nzchar(names(x)))) {
    stop_formula("{.fn {called_name(x)}} takes one or more values, without names.", scope)
  }
  as.list(x)[-1]
}

plan_extreme <- function(x, scope) {
  name <- called_name(x)
  list(operands = unnamed_operands(x, scope), build = function(fields) {
    if (!startsWith(name, "p") && length(field_dims(fields)) > 0) {
      stop_formula(
        c("{.fn {name}} cannot take stratified values.", i = "Use {.fn p{name}}, level by level."),
        scope, "strata"
      )
    }
    Reduce(function(a, b) map_fields(sub("^p", "", name), list(a, b), scope), fields)
  })
}

plan_sum <- function(x, scope) {
  over <- NULL
  if ("over" %in% names(x)) {
    strata <- vapply(read_items(x[["over"]]), read_name, "", "a stratum", scope)
    over <- join_dims(vapply(strata, stratum_index, 0L, scope, USE.NAMES = FALSE))
    x[["over"]] <- NULL
  }
  list(operands = unnamed_operands(x, scope), build = function(fields) {
    totals <- lapply(fields, function(field) {
      if (has_columns(field$dims, scope$strata)) {
        stop_formula(c("{.fn sum} cannot take a matrix.", i = "Use {.code %*%}."), scope, "strata")
      }
      absent <- dim_names(setdiff(over, field$dims), scope$strata)
      if (length(absent) > 0) {
        stop_formula("The value summed does not vary by {.field {absent}}.", scope, "strata")
      }
      sum_field(field, over %||% field$dims, scope)
    })
    if (length(totals) == 1) totals[[1]] else map_fields("sum", totals, scope)
  })
}

plan_choose <- function(x, scope) {
  arguments <- match_arguments(x, function(n, k) NULL, scope)
  if (!is_whole_literal(arguments$k) || arguments$k > 30) {
    stop_formula("{.fn choose} needs {.arg k} as a whole number from 1 to 30.", scope)
  }
  product <- quote(n)
  for (j in seq_len(arguments$k)[-1]) product <- bquote(.(product) * (n - .(j - 1)) / .(j))
  list(operands = arguments["n"], build = function(fields) {
    lower_body(product, list(n = fields[[1]]), scope)
  })
}

plan_selection <- function(x, scope) {
  if (length(x) < 3) stop_arguments(x, c("x", "levels"), scope)
  selection <- read_selection(as.list(x)[-(1:2)], scope)
  if (is.symbol(x[[2]])) {
    # Indexing a parameter is what says that it varies by level.
    name <- as.character(x[[2]])
    scope$indexed[[name]] <- join_dims(scope$indexed[[name]], vapply(selection, `[[`, 0L, "dim"))
  }
  list(operands = list(x[[2]]), build = function(fields) {
    select_field(fields[[1]], selection, scope)
  })
}

# `c(young = a, old = b)` gives a value for each level that it names.
plan_levels <- function(x, scope) {
  operands <- as.list(x)[-1]
  if (length(operands) == 0 || !all(nzchar(rlang::names2(operands))) || is.null(scope$strata)) {
    stop_formula("{.fn c} needs a stratum's levels as names: {.code c(young = 1, old = 2)}.", scope)
  }
  dim <- match_stratum(names(operands), "", expression_text(x, 40), scope)
  list(operands = operands, build = function(fields) {
    others <- field_dims(fields)
    if (dim %in% others) stop_formula("Each value in {.fn c} is for one level.", scope, "strata")
    nodes <- do.call(rbind, lapply(fields, spread_field, others, scope))
    nodes <- nodes[match(scope$strata[[dim]], names(operands)), ]
    dims <- join_dims(dim, others)
    new_field(spread(as.vector(nodes), c(dim, others), dims, scope), dims)
  })
}

plan_gamma_noise <- function(x, scope) {
  list(operands = match_arguments(x, function(sd) NULL, scope), build = function(fields) {
    scope$traits[["noise"]] <- 1
    field <- fields[[1]]
    present <- !is.na(field$nodes)
    field$nodes[present] <- add_operation(scope, "gamma_noise", field$nodes[present],
      value = scope$noises$add(sum(present))
    )
    field
  })
}

plan_count <- function(x, scope) {
  cumulative <- called_name(x) == "cumulative"
  signature <- if (cumulative) function(flow) NULL else function(flow, window = NULL) NULL
  arguments <- match_arguments(x, signature, scope)
  flow <- read_name(arguments$flow, "a flow", scope)
  window <- if (!cumulative) read_window(arguments$window, scope)
  list(operands = list(), build = function(fields) count_field(flow, window, scope))
}

# As Rust takes it: 0 is the spacing of the times, and Inf the time since the last.
read_window <- function(window, scope) {
  if (is.null(window)) {
    0
  } else if (identical(window, "since_last")) {
    Inf
  } else if (is_number(window) && is.finite(window) && window > 0) {
    as.double(window)
  } else {
    stop_formula(
      c(
        "{.arg window} must be a positive number or {.val since_last}.",
        i = "To take it from a variable, write {.code window = !!days}."
      ),
      scope
    )
  }
}

special_plans <- list(
  min = plan_extreme, max = plan_extreme, pmin = plan_extreme, pmax = plan_extreme,
  sum = plan_sum, choose = plan_choose, "[" = plan_selection, gamma_noise = plan_gamma_noise,
  c = plan_levels, incidence = plan_count, cumulative = plan_count,
  "%*%" = function(x, scope) {
    list(operands = match_arguments(x, function(x, y) NULL, scope), build = function(fields) {
      multiply_matrix(fields[[1]], fields[[2]], scope)
    })
  },
  t = function(x, scope) {
    list(operands = match_arguments(x, function(x) NULL, scope), build = function(fields) {
      transpose_field(fields[[1]], scope)
    })
  }
)
