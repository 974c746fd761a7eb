# The fit from the runs that rejection holds.

finish_rejection <- function(fit, call) {
  state <- rejection_state(fit$run)
  if (state$held == 0) {
    check_some_ran(fit$run$ledger$failures, state$runs, fit$problem, call)
    stop_no_hits(state$rule$tolerance, state$runs, state$nearest, call)
  }
  fit <- with_kept_runs(fit)
  fit$finished <- TRUE
  fit$settings$runs <- state$runs
  fit$run$found$pools <- list()
  wanted <- state$rule$closest %||% state$rule$first
  if (nrow(fit$draws) < wanted && wanted < Inf) fit$diagnostics$stop_reason <- "max_runs"
  fit
}

#' @export
completed.tempera_rejection <- function(fit, call) {
  state <- rejection_state(fit$run)
  if (fit$finished) {
    fit$run <- NULL
    fit
  } else if (state$held > 0) {
    with_kept_runs(fit)
  } else {
    stop_no_sample(fit, call, if (state$nearest < Inf) {
      sprintf("The closest of %s runs was at %.4g.", format_count(state$runs), state$nearest)
    })
  }
}

with_kept_runs <- function(fit) {
  state <- rejection_state(fit$run)
  rule <- state$rule
  ledger <- fit$run$ledger
  # An unfinished run keeps the same share of the runs that it has.
  closest <- if (!is.null(rule$closest)) ceiling(rule$closest * state$runs / rule$runs)
  within <- keep_runs(bind_runs(state$pools), rule$tolerance, closest)
  hits <- length(within$values)
  size <- min(hits, rule$first)
  kept <- select_runs(within, seq_len(size))
  share <- hits / state$runs
  level <- list(
    level = if (is.null(closest)) rule$tolerance else max(kept$values),
    parameters = t(kept$parameters), weights = rep(1 / size, size), values = kept$values,
    streams = kept$streams, log_evidence = log(share), acceptance_rate = share
  )
  fit <- with_samples(fit, list(new_sample(level, fit$problem, ledger$evaluations)))
  fit["simulations"] <- list(kept$simulations)
  ties <- if (size > (closest %||% Inf)) ", counting all that tie" else ""
  fit$diagnostics$notes <- c(replicates_note(fit$problem), sprintf(
    "%s of %s runs (%s) are within the tolerance%s.", format_count(hits), format_count(state$runs),
    format_share(share), ties
  ))
  with_failures(fit, ledger$failures)
}

#' @export
unfinished_caveat.tempera_rejection <- function(fit) {
  "The run stopped early: the sample is smaller than was asked for."
}

#' @export
warn_about_run.tempera_rejection <- function(fit) {
  if (fit$finished && !is.null(fit$diagnostics$stop_reason)) {
    warn_tempera(
      c(
        "Only {format_count(nrow(fit$draws))} of {format_count(fit$settings$runs)} runs could be
         kept, which is fewer than were asked for.",
        i = "Allow more {.arg runs}, or use {.fn abc_smc}."
      ),
      "few_accepted"
    )
  }
  NextMethod()
}
