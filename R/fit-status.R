# What a fit's sample is. Every table and plot takes its wording from here, so that none can
# present an unfinished sample as the posterior.

# "posterior", "earlier" (a temperature below 1 that the user asked for) or "unfinished".
fit_status <- function(fit) {
  if (isTRUE(fit$finished)) {
    "posterior"
  } else if (identical(fit$diagnostics$stop_reason, "earlier_level")) {
    "earlier"
  } else {
    "unfinished"
  }
}

sample_label <- function(fit) {
  switch(fit_status(fit),
    posterior = "Posterior",
    earlier = "Intermediate sample",
    unfinished = "Unfinished sample"
  )
}

fit_title <- function(fit) {
  switch(fit_status(fit),
    posterior = fit$method,
    earlier = paste0("Intermediate sample (", fit$method, ")"),
    unfinished = paste0("Unfinished fit (", fit$method, ")")
  )
}

# A sentence on what the sample is instead of the posterior, or on the values that a point fit
# leaves undetermined; otherwise NULL.
fit_caveat <- function(fit) {
  if (fit_status(fit) == "posterior") undetermined_note(fit) else unfinished_caveat(fit)
}

unfinished_caveat <- function(fit) UseMethod("unfinished_caveat")

#' @export
unfinished_caveat.tempera_abc <- function(fit) {
  level <- format(fit$tolerance, digits = 3)
  paste0("The run stopped early, at tolerance ", level, ": this is not the posterior asked for.")
}

#' @export
unfinished_caveat.tempera_fit <- function(fit) {
  level <- fit$levels[length(fit$levels)]
  if (isTRUE(level == 1)) {
    "The run reached the posterior, but stopped before the last moves that enlarge its sample."
  } else {
    # Enough digits that a temperature just short of 1 does not round to it.
    level <- format(level, digits = min(17, max(3, 1 - floor(log10(abs(1 - level))))))
    paste0("This is the sample at temperature ", level, " of 1, not the posterior.")
  }
}

# For results that are bare numbers, and so cannot carry a label.
warn_if_unfinished <- function(fit) {
  if (fit_status(fit) == "unfinished") {
    warn_tempera(
      c("The fit is unfinished. {fit_caveat(fit)}", i = "{describe_stop(fit)}"), "unfinished"
    )
  }
}

is_abc <- function(fit) {
  !is.null(fit[["tolerance"]])
}

is_mcmc <- function(fit) {
  !is.null(fit[["chain"]])
}

has_equal_weights <- function(fit) {
  min(fit$weights) > (1 - 1e-9) * max(fit$weights)
}

is_point <- function(fit) {
  inherits(fit, "tempera_point")
}
