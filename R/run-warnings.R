# What a user must be told about a fit.

#' @export
warn_about_run.tempera_fit <- function(fit) {
  warn_about_ending(fit)
  warn_about_convergence(fit)
  warn_about_collapse(fit)
  warn_about_optimum(fit)
  invisible(fit)
}

warn_about_ending <- function(fit) {
  if (!fit$finished) {
    warn_tempera(
      c(
        "The fit is unfinished. {fit_caveat(fit)}",
        i = "{describe_stop(fit)}",
        i = if (!identical(fit$diagnostics$stop_reason, "min_acceptance")) {
          "{.fn resume} continues it."
        }
      ),
      "unfinished"
    )
  }
  warn_about_failures(fit$diagnostics$failures, fit$diagnostics$evaluations)
}

warn_about_failures <- function(failures, runs) {
  if (nrow(failures) > 0) {
    warn_tempera(
      c(
        "{format_count(sum(failures$count))} of {format_count(runs)} runs failed, and got no
         weight.",
        failure_bullets(failures)
      ),
      "failed_runs"
    )
  }
}

warn_about_convergence <- function(fit) {
  note <- if (fit$finished) unsettled_note(fit)
  if (!is.null(note)) warn_tempera(c("{note}", i = "{.fn resume} runs it longer."), "convergence")
}

warn_about_collapse <- function(fit) {
  size <- fit$samples[[length(fit$samples)]]$distinct_size
  if (size < 20 || size < min(50, sum(fit$weights > 0) / 10)) {
    warn_tempera(
      c(
        "The sample has collapsed: it is worth {round(size)} distinct particle{?s}.",
        i = "Its means and intervals have a large Monte Carlo error; see {.field mcse} in
             {.fn summary}.",
        i = "Use more particles or runs, or a less demanding target."
      ),
      "collapse"
    )
  }
}
