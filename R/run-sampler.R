# The samplers that Rust advances.

# Steps the Rust sampler named `sampler` from `state` to its end, and returns the fit. `spent` is
# the runs that the method has already used.
run_sampler <- function(sampler, state, problem, measure, class, method, settings = list(),
                        extras = list(), seed, backend = backend_threads(), progress = NULL,
                        max_runs = Inf, max_time = Inf, checkpoint = NULL, spent = 0,
                        notes = character(), call = rlang::caller_env()) {
  check_memory(settings[["particles"]] %||% 0, length(problem$priors), call)
  control <- run_control(backend, progress, max_time, checkpoint, call)
  fit <- new_fit(list(), problem, class, method, settings, seed, extras,
    notes = notes, finished = FALSE
  )
  fit$run <- new_run(sampler, state, measure, max_runs, spent, call)
  start_run(fit, control, call)
}

sampler_stepper <- function(fit, control, call) {
  evaluator <- new_evaluator(fit$problem, fit$run$measure, control$backend, fit$seed)
  step <- function() {
    run <- fit$run
    session <- rust_session(control$backend, control$deadline)
    result <- rust_step(run$sampler, run$state, evaluator, run$ledger, run$max_runs, session)
    result <- from_rust(result, fit$problem$model, call)
    fit <<- record_step(fit, result)
    list(
      progress = result$step$progress, runs = result$ledger$evaluations,
      ended = result$step$finished
    )
  }
  list(step = step, current = function() fit)
}

record_step <- function(fit, result) {
  step <- result$step
  fit$run[c("state", "ledger")] <- result[c("state", "ledger")]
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

complete_sample <- function(fit, call) {
  if (length(fit$samples) == 0) stop_no_sample(fit, call)
  fit <- with_failures(fit, fit$run$ledger$failures)
  if (inherits(fit, "tempera_mcmc")) with_chain_diagnostics(fit) else with_sample_checks(fit)
}
