#' Results in Quarto and R Markdown
#'
#' In a Quarto or R Markdown document, an object at the top level of a chunk becomes text, tables
#' and equations in the document's own style, in HTML, PDF and Word alike. This holds for models,
#' priors, problems, fits, predictions, their summaries and comparisons. Call `print()` on one to
#' get the console's text instead.
#'
#' Names stay text, whatever characters they hold. Progress is not shown while knitting. All these
#' objects are plain data, so chunks can be cached, and a fit with a `seed` gives the same page
#' every time.
#'
#' There are two documents to start from: a Quarto report, at
#' `system.file("report", "outbreak.qmd", package = "tempera")`, and an R Markdown template, from
#' `rmarkdown::draft("fit.Rmd", "outbreak", package = "tempera")`.
#'
#' @return The `knitr::knit_print()` methods return Markdown, marked to be inserted as it is.
#' @examplesIf rlang::is_installed("knitr")
#' cat(knitr::knit_print(priors(R0 = prior_lognormal(1, 0.5), rho = prior_beta(2, 2))))
#' @name reports
NULL

# The linter cannot see generics of packages that are only suggested.
# nolint start: object_name_linter, object_length_linter.

#' @exportS3Method knitr::knit_print
knit_print.tempera_model <- function(x, ...) {
  x <- check_format(x)
  if (is_function_model(x)) knitr::normal_print(x) else knit_blocks(x, model_markdown(x))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_prior <- function(x, ...) {
  knit_page(x, list(table = prior_table(list(x))))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_priors <- function(x, ...) {
  knit_page(x, if (length(x) > 0) list(table = prior_table(x)) else list(title = "No priors"))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_problem <- function(x, ...) {
  x <- check_problem(x)
  knit_page(x, problem_page(x))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_fit <- function(x, ...) {
  knit_page(x, if (is_point(x)) point_page(x) else fit_page(x))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_summary <- function(x, ...) {
  knit_page(x, summary_page(x))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_comparison <- function(x, ...) {
  knit_page(x, comparison_page(x))
}

#' @exportS3Method knitr::knit_print
knit_print.tempera_prediction <- function(x, ...) {
  knit_page(x, prediction_page(x))
}

# nolint end

knit_page <- function(x, page) {
  knit_blocks(x, page_markdown(page))
}

prior_table <- function(priors) {
  rows <- Map(function(prior, name) {
    prior_row(list(variable = name, label = format(prior), prior = prior), c(0.05, 0.5, 0.95))
  }, unclass(priors), rlang::names2(priors))
  table <- do.call(rbind, unname(rows))[c("variable", "fit", "mean", "sd", "q5", "q50", "q95")]
  names(table)[1:2] <- c("parameter", "prior")
  format_table(if (is.null(names(priors))) table[-1] else table)
}

problem_page <- function(problem) {
  compartmental <- !is_function_model(problem$model)
  known <- known_parameters(problem)
  unused <- problem[["unused_columns"]]
  series <- if (compartmental) trimws(first_lines(series_lines(problem)))
  list(
    title = "Calibration problem",
    facts = c(
      Model = if (!compartmental) "an R function",
      Engine = if (compartmental) format(problem$engine),
      Start = if (compartmental) t0_text(problem),
      Loss = loss_text(problem),
      Observations = format_count(nrow(problem$observations)),
      stats::setNames(sub("  +", ", ", series), rep("Series", length(series))),
      `Known from the data` = if (length(known) > 0) toString(known),
      `Columns not used` = if (length(unused) > 0) toString(unused)
    ),
    table = if (length(problem$priors) > 0) prior_table(problem$priors)
  )
}
