#' @export
print.tempera_model <- function(x, ...) {
  cat(format(x, ...), sep = "\n")
  invisible(x)
}

#' @export
format.tempera_model <- function(x, ...) {
  x <- check_format(x)
  formulas <- function(parts) function(i) expression_text(parts[[i]]$formula)
  values <- x$parameter_values[!is.na(x$parameter_values)]
  unset <- unset_parameters(x)
  shown <- utils::head(names(x$compartments), printed_lines)
  equations <- model_equations(x, shown)
  c(
    cli::pluralize(
      "<tempera model> {length(x$compartments)} compartment{?s}, {length(x$flows)} flow{?s}"
    ),
    print_section("Strata", x$strata, function(i) {
      paste0(names(x$strata)[i], ": ", toString(x$strata[[i]], 70))
    }),
    print_section("Flows", x$flows, function(i) flow_line(x$flows[[i]])),
    print_section("Equations", x$compartments, function(i) {
      equation_line(x, shown[i], equations[[i]])
    }),
    print_section("Definitions", x$definitions, formulas(x$definitions)),
    print_section("Observations", x$observations, formulas(x$observations)),
    print_section("Initial state", x$init, function(i) {
      sub(" ~ ", " = ", expression_text(x$init[[i]], 90), fixed = TRUE)
    }),
    print_section("Inputs", x$inputs, function(i) {
      paste0(names(x$inputs)[i], ": ", format(x$inputs[[i]]))
    }),
    print_section("Events", x$events, function(i) format(x$events[[i]])),
    if (!is.null(x$start)) paste("Start: t0 =", expression_text(x$start[[2]])),
    print_list("Fixed parameters", c(
      sprintf("%s = %.6g", names(values), values), sprintf("%s (matrix)", names(x$matrices))
    )),
    print_list("Free parameters", if (length(unset) > 0) unset else "none")
  )
}

printed_lines <- 30

print_section <- function(title, items, line) {
  hidden <- length(items) - printed_lines
  lines <- vapply(seq_len(min(length(items), printed_lines)), line, "")
  if (hidden > 0) lines <- c(lines, paste("... and", hidden, "more"))
  if (length(items) > 0) c(paste0(title, ":"), paste0("  ", lines))
}

print_list <- function(title, items) {
  hidden <- length(items) - printed_lines
  items <- c(utils::head(items, printed_lines), if (hidden > 0) paste("and", hidden, "more"))
  line <- paste0(title, ": ", toString(items))
  if (length(items) > 0) strwrap(line, getOption("width"), exdent = 2)
}

flow_line <- function(flow) {
  paste0(
    if (nzchar(flow$name)) paste0(flow$name, ": "), flow_label(flow),
    if (flow$stages > 1) paste0(" (", flow$stages, " stages)"),
    if (is.null(flow$stratum)) " at rate " else " at per-capita rates ", expression_text(flow$rate)
  )
}

flow_label <- function(flow) {
  if (is.null(flow$stratum)) {
    paste(side_label(flow$reactants), "->", side_label(flow$products))
  } else {
    paste(toString(flow$from), "between levels of", flow$stratum)
  }
}

side_label <- function(terms) {
  labels <- vapply(terms, function(term) {
    paste0(if (term$amount != 1) paste(term$amount, "* "), term$label)
  }, "")
  if (length(terms) == 0) "outside" else paste(labels, collapse = " + ")
}

equation_line <- function(model, name, equation) {
  compartment <- model$compartments[[name]]
  strata <- dim_names(compartment$dims, model$strata)
  transfers <- Filter(function(flow) !is.null(flow$stratum), model$flows)
  moved <- name %in% unlist(lapply(transfers, `[[`, "from"))
  paste0(
    "d", name, if (length(strata) > 0) paste0("[", paste(strata, collapse = ","), "]"), "/dt = ",
    expression_text(equation), if (moved) " + transfers",
    if (compartment$stages > 1) paste0("  (in ", compartment$stages, " stages)")
  )
}

# The net rate of change of each compartment, as a call, leaving out transfers. A flow that touches
# only some levels is written as `at(levels, rate)`.
model_equations <- function(model, compartments = names(model$compartments)) {
  equations <- stats::setNames(vector("list", length(compartments)), compartments)
  for (flow in model$flows) {
    if (!is.null(flow$stratum) || !any(c(flow$from, flow$to) %in% compartments)) next
    terms <- c(flow$reactants, flow$products)
    labels <- vapply(terms, `[[`, "", "label")
    changes <- c(-term_amounts(flow$reactants), term_amounts(flow$products))
    for (term in terms[!duplicated(labels) & term_names(terms) %in% compartments]) {
      change <- sum(changes[labels == term$label])
      if (change == 0) next
      rate <- term_rate(model, flow, term)
      equations[[term$name]] <- add_term(equations[[term$name]], change, rate)
    }
  }
  lapply(equations, function(equation) equation %||% 0)
}

term_rate <- function(model, flow, term) {
  rate <- flow$rate
  if (!is.null(term$selection)) {
    return(call("at", str2lang(term$label), rate))
  }
  whole <- Filter(function(other) is.null(other$selection), c(flow$reactants, flow$products))
  dims <- field_dims(model$compartments[term_names(whole)])
  over <- dim_names(setdiff(dims, model$compartments[[term$name]]$dims), model$strata)
  if (length(over) > 0) call("sum", rate, over = over) else rate
}

add_term <- function(sum, change, rate) {
  if (called_name(rate) %in% c("+", "-")) rate <- call("(", rate)
  if (abs(change) != 1) rate <- call("*", abs(change), rate)
  if (!is.null(sum)) {
    call(if (change > 0) "+" else "-", sum, rate)
  } else if (change > 0) {
    rate
  } else {
    negate_product(rate)
  }
}

# Puts the sign on the first factor, so that the product prints without brackets.
negate_product <- function(x, depth = 20) {
  if (depth == 0 || !called_name(x) %in% c("*", "/")) {
    return(call("-", x))
  }
  x[[2]] <- negate_product(x[[2]], depth - 1)
  x
}
