#' Arguments that the methods share
#'
#' Every method takes `seed`, `backend` and `progress`. Those that advance in steps also take a
#' budget and a checkpoint.
#'
#' When a budget ends a run, the result is its last complete step, with a warning, and with
#' `fit$finished` set to `FALSE`. After Ctrl-C or an error, [last_fit()] gives the same.
#' [resume()] continues either, to the result that an unbroken run would have given. The choice of
#' eta or of a filter's size is part of the run.
#'
#' @param seed A whole number. `NULL` draws one from R's generator, so [set.seed()] works too. On
#'   one platform, one seed gives one result on every backend.
#' @param backend Where runs are computed: [backend_threads()] or [backend_future()].
#' @param progress Whether a long run shows a progress bar. `NULL` shows one in an interactive
#'   session. There is never one in a knitted document.
#' @param max_runs The most model runs to spend.
#' @param max_time The most time to spend, in seconds or as a [difftime].
#' @param checkpoint The path of a file, such as `"fit.rds"`, in which to save the run after each
#'   step (less often if it is so large that saving would slow the run). The file is replaced
#'   atomically, so a killed process or a full disk leaves a good one. If it already holds this very
#'   run (the same problem, settings and seed, and the same values of the variables that your
#'   functions read), the run goes on from there, so a script can simply be started again. A file
#'   that holds anything else is refused. Changes to files, packages or compiled code that your
#'   functions use are not noticed.
#' @param ... Must be empty.
#' @name sampler-arguments
NULL

# What a fit or a table holds so that it can go on:
# * `sampler`, `settings` and `measure`: with the problem and the seed, they decide the result, and
#   running never changes them. `settings$stages` is the work that comes before the sampler.
# * `stages_done`, and what they have `chosen` in place of settings or of the measure.
# * `ledger`: the runs spent, starting from `spent`, and those that failed.
# * `found`: any result of the present sampler besides its samples.
# * `cache`: its private state, which makes resuming exact. It goes on without one too.
new_run <- function(sampler, settings, measure, max_runs, spent, call) {
  check_count(max_runs, max = Inf, allow_infinite = TRUE, call = call)
  list(
    sampler = sampler, settings = settings, measure = measure, max_runs = as.double(max_runs),
    ledger = list(evaluations = as.double(spent), failures = list()), stages_done = 0,
    chosen = list(), found = NULL, cache = NULL
  )
}

# How to run, as opposed to what to run. None of it changes the result, so no fit keeps it.
run_control <- function(backend, progress, max_time, checkpoint, call) {
  check_backend(backend, call)
  if (inherits(max_time, "difftime")) max_time <- as.double(max_time, units = "secs")
  check_number(max_time, above = 0, allow_infinite = TRUE, call = call)
  check_string(checkpoint, allow_null = TRUE, call = call)
  list(
    backend = backend, progress = shows_progress(progress, call),
    deadline = seconds_now() + max_time, checkpoint = new_checkpoint(checkpoint, call)
  )
}

# Runs a new fit or table to its end, or goes on from its checkpoint.
start_run <- function(fit, control, call) {
  if (!is.null(control$checkpoint)) {
    saved <- claim_checkpoint(control$checkpoint, fit, call)
    if (!is.null(saved)) fit <- with_budget(with_functions_of(saved, fit), fit$run$max_runs)
  }
  continue_run(fit, control, call)
}

continue_run <- function(fit, control, call) {
  if (!fit$finished) fit$diagnostics["stop_reason"] <- list(NULL)
  warn_about_run(completed(take_steps(fit, control, call), call))
}

# Gives two functions. `step()` advances the run, and gives its `progress`, its `runs` and whether
# it has `ended`. `current()` gives the run as plain data, as of its last complete step.
new_stepper <- function(fit, control, call) UseMethod("new_stepper")

# The result that the user gets of a run.
completed <- function(fit, call) UseMethod("completed")

# Tells the user what is wrong with a result, and returns it.
warn_about_run <- function(fit) UseMethod("warn_about_run")

take_steps <- function(fit, control, call) {
  control$with_reads <- reads_watcher(fit, call)
  stepper <- new_stepper(fit, control, call)
  bar <- if (control$progress) start_progress(fit$method)
  reason <- "error"
  keep <- function() {
    fit <- remember_run(control$with_reads(stopped(stepper$current(), reason)))
    write_checkpoint(fit, control, call)
    fit
  }
  # However this function is left, the last complete step is kept.
  on.exit(keep())
  ended <- fit$finished
  withCallingHandlers(
    while (!ended) {
      offer_checkpoint(stepper$current(), control, call)
      step <- try_step(stepper, control)
      if (is.character(step)) {
        reason <- step
        break
      }
      if (!is.null(bar)) update_progress(bar, step$progress, step$runs, step[["label"]])
      ended <- step$ended
    },
    interrupt = function(condition) {
      reason <<- "interrupted"
      inform_tempera(
        "Interrupted. {.code last_fit()} gives the last complete step; {.fn resume} continues it.",
        "interrupted"
      )
    }
  )
  on.exit()
  if (!is.null(bar)) cli::cli_progress_done(bar$id)
  keep()
}

# The result of one step, or the name of the budget that ended it.
try_step <- function(stepper, control) {
  tryCatch(
    {
      check_deadline(control$deadline)
      stepper$step()
    },
    tempera_error_max_runs = function(error) "max_runs",
    tempera_error_max_time = function(error) "max_time"
  )
}

stopped <- function(fit, reason) {
  if (!fit$finished && is.null(fit$diagnostics$stop_reason)) fit$diagnostics$stop_reason <- reason
  fit
}

# A finished table is not kept, or its gigabytes could never be freed.
remember_run <- function(fit) {
  if (!inherits(fit, "tempera_table") || !fit$finished) {
    the$last_fit <- fit
  } else if (inherits(the$last_fit, "tempera_table")) {
    the$last_fit <- NULL
  }
  fit
}
