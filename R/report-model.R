# A model as equations on a page.

model_markdown <- function(model) {
  shown <- utils::head(names(model$compartments), printed_lines)
  definitions <- utils::head(model$definitions, printed_lines)
  observations <- utils::head(model$observations, printed_lines)
  relate <- function(relation) {
    function(part, name) latex_equation(latex_name(name), relation, part$expression)
  }
  equations <- c(
    Map(rate_equation, shown, model_equations(model, shown), list(model)),
    Map(relate("="), definitions, names(definitions)),
    Map(relate("\\;\\sim\\;"), observations, names(observations))
  )
  hidden <- sum(lengths(list(model$compartments, model$definitions, model$observations))) -
    length(equations)
  page <- list(
    facts = model_facts(model),
    notes = if (hidden > 0) paste(hidden, "more equations are not shown.")
  )
  # Browsers crowd the equations of one paragraph, and LaTeX leaves too much space between two.
  gap <- if (knitr::is_html_output()) "\n\n" else "\n"
  c(paste(equations, collapse = gap), page_markdown(page))
}

rate_equation <- function(name, rate, model) {
  transfers <- Filter(function(flow) !is.null(flow$stratum) && name %in% flow$from, model$flows)
  if (length(transfers) > 0) rate <- call("+", rate, quote(transfers))
  latex_equation(sprintf("\\frac{d%s}{dt}", latex_name(name)), "=", rate)
}

model_facts <- function(model) {
  listed <- function(items) {
    hidden <- length(items) - printed_lines
    items <- c(utils::head(items, printed_lines), if (hidden > 0) paste("and", hidden, "more"))
    if (length(items) > 0) paste(items, collapse = "; ")
  }
  described <- function(parts, describe) {
    listed(sprintf("%s: %s", names(parts), vapply(parts, describe, character(1))))
  }
  flows <- model$flows
  named <- Filter(function(flow) nzchar(flow$name) && is.null(flow$stratum), flows)
  names(named) <- vapply(named, `[[`, character(1), "name")
  staged <- Filter(function(compartment) compartment$stages > 1, model$compartments)
  values <- model$parameter_values[!is.na(model$parameter_values)]
  initial <- vapply(utils::head(model$init, printed_lines + 1), expression_text, character(1), 90)
  c(
    Strata = described(model$strata, function(levels) toString(levels, width = 90)),
    `Named flows` = described(named, function(flow) sub("->", "to", flow_label(flow))),
    Stages = described(staged, function(compartment) format(compartment$stages)),
    Transfers = listed(vapply(Filter(function(flow) !is.null(flow$stratum), flows), flow_line, "")),
    `Initial state` = listed(sub(" ~ ", " = ", initial, fixed = TRUE)),
    Inputs = described(model$inputs, format),
    Events = listed(vapply(model$events, format, character(1))),
    `Fixed parameters` = listed(c(
      sprintf("%s = %.6g", names(values), values), sprintf("%s (matrix)", names(model$matrices))
    )),
    `Free parameters` = listed(unset_parameters(model))
  )
}
