# The samplers that Rust advances.

# Steps the Rust sampler named `sampler` to its end, and returns the fit. Rust reads `settings`, and
# the fit prints `shown`. `spent` is the runs that the method has already used.
run_sampler <- function(sampler, settings, problem, measure, class, method, shown = list(),
                        extras = list(), seed, backend = backend_threads(), progress = NULL,
                        max_runs = Inf, max_time = Inf, checkpoint = NULL, spent = 0,
                        notes = character(), call = rlang::caller_env()) {
  check_has_priors(problem)
  check_memory(shown[["particles"]] %||% 0, length(problem$priors), call)
  control <- run_control(backend, progress, max_time, checkpoint, call)
  fit <- new_fit(list(), problem, class, method, shown, seed, extras,
    notes = notes, finished = FALSE
  )
  fit$run <- new_run(sampler, settings, measure, max_runs, spent, call)
  start_run(fit, control, call)
}

#' @export
new_stepper.tempera_fit <- function(fit, control, call) {
  step_task <- NULL
  step <- function() {
    stage <- present_stage(fit)
    step_task <<- step_task %||% task_stepper(stage_task(stage %||% fit, fit, call), control, call)
    result <- step_task(fit$run)
    stepped <- fit
    stepped$run[c("cache", "found", "ledger")] <- result[c("cache", "found", "ledger")]
    if (is.null(stage)) {
      stepped <- record_step(stepped, result)
    } else if (result$step$finished) {
      stepped <- end_stage(stage, stepped, call)
      step_task <<- NULL
    }
    fit <<- stepped
    list(
      progress = if (is.null(stage)) result$step$progress else 0, label = stage[["label"]],
      runs = result$ledger$evaluations, ended = is.null(stage) && result$step$finished
    )
  }
  list(step = step, current = function() fit)
}

# One of Rust's samplers with all that it reads. `samples` are those that it has given so far.
new_task <- function(sampler, settings, problem, measure, seed, samples = list()) {
  list(
    sampler = sampler, problem = problem, measure = measure, seed = seed, samples = samples,
    settings = c(settings, list(space = space_of(problem), seed = seed))
  )
}

# A function that takes a task one step on from a run's `cache`, `found`, `ledger` and `max_runs`.
task_stepper <- function(task, control, call) {
  evaluator <- new_evaluator(task$problem, task$measure, control$backend, task$seed)
  held <- held_samples(task$samples)
  function(run) {
    run$held <- c(held, list(found = run[["found"]]))
    session <- rust_session(control$backend, control$deadline)
    result <- rust_step(task$sampler, task$settings, run, evaluator, session)
    from_runs(result, evaluator$model, call)
  }
}

# Shaped as Rust's `Held`, which a sampler reads only if it has no cache.
held_samples <- function(samples) {
  last <- if (length(samples) > 0) samples[[length(samples)]]
  if (!is.null(last)) last$parameters <- as.vector(t(last$draws))
  last$draws <- NULL
  list(levels = vapply(samples, `[[`, 0, "level"), sample = Filter(Negate(is.null), last))
}

record_step <- function(fit, result) {
  step <- result$step
  if (!is.null(step$level)) {
    sample <- new_sample(step$level, fit$problem, result$ledger$evaluations)
    fit <- with_samples(fit, c(fit$samples[fit$levels != sample$level], list(sample)))
  }
  fit$diagnostics$evaluations <- result$ledger$evaluations
  fit$diagnostics$notes <- union(fit$diagnostics$notes, as.character(step$notes))
  fit$diagnostics["stop_reason"] <- list(step$stop_reason)
  # With no tolerance to reach, stopping where the sampler can go no further is finishing.
  fell_short <- !is.null(step$stop_reason) && is.numeric(fit$settings[["tolerance"]])
  fit$finished <- step$finished && !fell_short
  fit
}

#' @export
completed.tempera_fit <- function(fit, call) {
  if (length(fit$samples) == 0) stop_no_sample(fit, call)
  if (!fit$finished) fit$converged <- FALSE
  with_sample_checks(with_failures(fit, fit$run$ledger$failures))
}
