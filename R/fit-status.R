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

# A sentence on what the sample is instead of the posterior, on why it may not be, or on the values
# that a point fit leaves undetermined; otherwise NULL.
fit_caveat <- function(fit) {
  if (fit_status(fit) != "posterior") {
    unfinished_caveat(fit)
  } else {
    unsettled_note(fit) %||% undetermined_note(fit)
  }
}

# The parameters whose chains had not mixed, or were still drifting, when the sampler gave up.
unsettled_variables <- function(fit) {
  colnames(fit[["draws"]])[unlist(lapply(utils::tail(fit[["samples"]], 1), `[[`, "unsettled")) + 1]
}

unsettled_note <- function(fit) {
  variables <- unsettled_variables(fit)
  if (length(variables) > 0) {
    paste0(
      "The sampler has not converged for ", toString(variables, width = 120),
      ". The spreads may be too narrow, and `mcse` too small."
    )
  }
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
    "The run reached temperature 1, but stopped before its particles had converged."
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

stop_no_sample <- function(fit, call, detail = NULL) {
  stop_tempera(
    c(
      "The run stopped before it had a first sample.",
      i = "{describe_stop(fit)}",
      i = detail,
      i = "{.fn resume} continues it, and needs no argument for the latest run."
    ),
    c(fit$diagnostics$stop_reason, "no_sample"),
    call = call
  )
}

describe_stop <- function(fit) {
  reason <- fit$diagnostics$stop_reason %||% "checkpoint"
  switch(reason,
    max_runs = paste0(
      "The budget of ", format_count(fit$run$max_runs %||% fit$diagnostics$evaluations),
      " runs (max_runs) was too small to go further."
    ),
    max_time = "The time allowed (max_time) ran out.",
    interrupted = "The run was interrupted.",
    error = "An error ended the run.",
    checkpoint = "It was saved while the run went on.",
    min_acceptance = "Too few moves were accepted (min_acceptance) to go further.",
    paste0("The sampler stopped early (", reason, ").")
  )
}

undetermined_note <- function(fit) {
  if (length(fit[["undetermined"]]) == 0) {
    return(NULL)
  }
  combined <- fit$diagnostics$combined
  flat <- setdiff(fit$undetermined, combined)
  paste(collapse = " ", c(
    if (length(flat) > 0) paste0("Undetermined by the data: ", toString(flat), "."),
    if (length(combined) > 0) {
      paste0("Undetermined, except in combination: ", toString(combined), ".")
    },
    "Other values fit as well."
  ))
}
