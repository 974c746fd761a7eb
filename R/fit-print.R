#' @export
print.tempera_fit <- function(x, ...) {
  print_page(fit_page(x))
  invisible(x)
}

#' @export
print.tempera_summary <- function(x, digits = NULL, ...) {
  page <- summary_page(x)
  if (!is.null(digits)) page$table <- NULL
  print_page(page)
  if (!is.null(digits)) print(as.data.frame(x), digits = digits, ...)
  invisible(x)
}

summary_page <- function(x) {
  list(caveat = attr(x, "caveat"), table = format_table(x), notes = attr(x, "about")$note)
}

# Taking rows or columns must not shed the label of an unfinished fit.
#' @export
`[.tempera_summary` <- function(x, ...) {
  part <- NextMethod()
  if (is.data.frame(part)) attr(part, "caveat") <- attr(x, "caveat")
  part
}

fit_page <- function(fit) {
  fit <- check_fit(fit)
  diagnostics <- fit$diagnostics
  failures <- diagnostics[["failures"]]
  stopped <- !is.null(diagnostics$stop_reason) && fit_status(fit) != "earlier"
  list(
    title = fit_title(fit),
    caveat = fit_caveat(fit),
    facts = fit_facts(fit),
    table = format_table(summarise_fit(fit)),
    notes = c(
      if (stopped) describe_stop(fit),
      sprintf("Failed runs (%s): %s", format_count(failures$count), failures$cause),
      diagnostics$notes
    )
  )
}

fit_facts <- function(fit) {
  settings <- c(fit$settings, list(seed = fit$seed))
  settings <- settings[lengths(settings) > 0]
  values <- vapply(settings, format_setting, character(1))
  evidence <- fit[["log_evidence"]]
  c(
    Sample = describe_sample(fit),
    Tolerance = if (is_abc(fit)) format(fit$tolerance, digits = 4),
    Eta = if (inherits(fit, "tempera_gibbs")) format(fit$eta, digits = 4),
    `Model runs` = format_count(fit$diagnostics$evaluations),
    `Log evidence` = if (fit_status(fit) == "posterior" && is_number(evidence)) {
      format_evidence(evidence, fit[["log_evidence_se"]] %||% NA)
    },
    Settings = toString(paste(names(values), "=", values))
  )
}

format_evidence <- function(evidence, se) {
  paste0(format_fixed(evidence, 2), ifelse(is.na(se), "", sprintf(" (se %.2g)", se)))
}

describe_sample <- function(fit) {
  draws <- format_count(sum(fit$weights > 0))
  if (is_mcmc(fit)) {
    cli::pluralize("{draws} draws in {length(unique(fit$chain))} chain{?s}")
  } else {
    weighted <- if (!has_equal_weights(fit)) " weighted"
    steps <- if (length(fit$levels) > 1) paste(", after", length(fit$levels), "steps")
    paste0(draws, weighted, " draws", steps)
  }
}

format_setting <- function(value) {
  text <- if (is.numeric(value)) {
    vapply(value, format, character(1), digits = 4, scientific = 15)
  } else if (is.function(value)) {
    "a function"
  } else {
    format(value)
  }
  if (length(text) == 1) text else paste0("(", toString(text), ")")
}
