#' Continue a run
#'
#' `resume()` continues a run that a budget, Ctrl-C, an error or a killed process ended, and gives
#' the result that the unbroken run would have given. It also runs a fit longer whose particles
#' have not converged, and takes a finished [abc_smc()] fit on to a lower tolerance.
#'
#' A run that another version of tempera saved goes on from the sample, the chains or the best
#' points that it holds. Its result is as valid, but is not the unbroken run's to the last digit.
#'
#' `last_fit()` gives the last complete step of this session's latest run, however it ended. That
#' may be an unfinished [reference_table()]; a finished table is not kept, to spare its memory.
#'
#' A function that reads global variables needs them again in a new R session: a checkpoint holds
#' the function, but not your workspace. If one has changed, the run is refused, since its result
#' would mix two posteriors. Those that the function itself changes, such as counters, may differ.
#'
#' @param x A fit or an unfinished table, or the path of a checkpoint or of a saved one. The default
#'   is the latest run of this session.
#' @param tolerance For an [abc_smc()] fit, a lower tolerance to go on to. A `"move"` fit that
#'   had no tolerance, or stopped for its `min_acceptance`, goes on without that limit.
#' @param problem If given, the run is refused unless it is a run of this problem. Its simulator
#'   then replaces the saved copy, which matters for one that calls compiled code.
#' @param max_runs The most model runs in all, those already spent included. By default a run keeps
#'   its budget. If that is what stopped it, or `tolerance` is given, [abc_smc()] gets as much again
#'   (at least 1,000 runs a particle), and other methods run to their end.
#' @param checkpoint The file in which to save the run after each step. By default it is `x`, if
#'   that is a checkpoint.
#' @inheritParams sampler-arguments
#' @return A fit or a table. Its element `finished` says whether it reached its end.
#' @examples
#' model <- function_model(function(parameters) rep(parameters[["mu"]], 3))
#' problem <- calibration(model, c(1.2, 0.7, 1.1), priors(mu = prior_normal(0, 10)))
#'
#' file <- tempfile(fileext = ".rds")
#' partial <- suppressWarnings(
#'   gibbs_posterior(problem, eta = 50, particles = 200, max_runs = 700, checkpoint = file)
#' )
#' last_fit()$levels
#'
#' resume(file)
#' unlink(file)
#' @export
resume <- function(x = NULL, tolerance = NULL, problem = NULL, max_runs = NULL, max_time = Inf,
                   checkpoint = NULL, backend = backend_threads(), progress = NULL, ...) {
  check_no_dots(...)
  call <- rlang::current_env()
  saved <- if (is.character(x)) read_checkpoint(check_string(x), call) else x %||% latest_run(call)
  from_checkpoint <- inherits(saved, "tempera_checkpoint")
  fit <- check_resumable(if (from_checkpoint) check_format(saved)$fit else saved, call)
  if (from_checkpoint && is.character(x)) checkpoint <- checkpoint %||% x
  control <- run_control(backend, progress, max_time, checkpoint, call)
  if (!is.null(problem)) fit$problem <- check_same_problem(problem, fit, call)
  if (!is.null(checkpoint)) claim_checkpoint(control$checkpoint, fit, call, ignore = "tolerance")

  unsettled <- fit$finished && length(unsettled_variables(fit)) > 0
  is_new_task <- !is.null(tolerance) || (unsettled && is_abc(fit))
  fit <- with_budget(fit, renew_budget(fit, max_runs, is_new_task, call))
  if (unsettled) fit$finished <- FALSE
  if (!is.null(tolerance)) fit <- with_tolerance(fit, tolerance, call)
  continue_run(fit, control, call)
}

#' @rdname resume
#' @export
last_fit <- function(...) {
  check_no_dots(...)
  call <- rlang::current_env()
  completed(latest_run(call), call)
}

latest_run <- function(call) {
  the$last_fit %||% stop_tempera("No sampler has run in this session.", "no_fit", call = call)
}

check_resumable <- function(fit, call) {
  check_class(fit, c("tempera_fit", "tempera_table"), "a fit, a table or the path of a checkpoint",
    arg = "x", call = call
  )
  fit <- check_format(fit, call)
  run <- fit[["run"]]
  if (is.null(run)) {
    stop_tempera(
      c(
        "{.arg x} cannot be continued.",
        i = "An adjusted fit, an earlier level, and a finished table or rejection sample cannot."
      ),
      "argument",
      call = call
    )
  }
  intact <- is.list(run) && all(
    is_number(run[["max_runs"]]), is.list(run[["ledger"]]), length(run[["measure"]]) == 1,
    inherits(fit[["problem"]], "tempera_problem"), rlang::is_bool(fit[["finished"]]),
    is.list(fit[["diagnostics"]]), is_number(fit[["seed"]]), has_own_parts(fit),
    is.list(run[["settings"]]), is_number(run[["stages_done"]])
  )
  if (!intact || !is_number(run$ledger[["evaluations"]])) {
    stop_tempera("The object is damaged: parts of its run are missing.", "damaged", call = call)
  }
  fit
}

has_own_parts <- function(fit) UseMethod("has_own_parts")

# Rust checks the settings of its own samplers.
#' @export
has_own_parts.tempera_fit <- function(fit) is.list(fit[["samples"]])

check_same_problem <- function(problem, fit, call) {
  problem <- check_problem(problem, call = call)
  if (length(differing_parts(problem, fit$problem)) > 0) {
    stop_tempera("{.arg x} is a run of another problem.", "checkpoint", call = call)
  }
  problem
}

# A run whose end was its budget goes on under a larger one.
with_budget <- function(fit, max_runs) {
  if (max_runs > fit$run$max_runs && identical(fit$diagnostics$stop_reason, "max_runs")) {
    fit$finished <- FALSE
  }
  fit$run$max_runs <- max_runs
  fit
}

renew_budget <- function(fit, max_runs, retargeted, call) {
  spent <- fit$run$ledger$evaluations
  if (!is.null(max_runs)) {
    check_count(max_runs, max = Inf, allow_infinite = TRUE, call = call)
    if (max_runs <= spent) {
      stop_tempera(
        "{.arg max_runs} counts the {format_count(spent)} runs already spent, so it must be more.",
        "argument",
        call = call
      )
    }
    as.double(max_runs)
  } else if (!retargeted && (fit$finished || !identical(fit$diagnostics$stop_reason, "max_runs"))) {
    fit$run$max_runs
  } else {
    spent + further_runs(fit)
  }
}

# The runs that a fit gets when it has spent its budget, or has a new target.
further_runs <- function(fit) UseMethod("further_runs")

#' @export
further_runs.default <- function(fit) Inf

with_tolerance <- function(fit, tolerance, call) UseMethod("with_tolerance")

#' @export
with_tolerance.default <- function(fit, tolerance, call) {
  stop_tempera("Only a fit from {.fn abc_smc} can go on to a lower {.arg tolerance}.", "argument",
    call = call
  )
}
