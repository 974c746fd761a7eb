# Runs from the prior. A run depends only on the seed and its place, so a table and a rejection
# sample hold the same runs, wherever their steps end.

# A function that evaluates the `count` runs that follow the first `done`.
prior_runner <- function(problem, measure, seed, control, call) {
  backend <- control$backend
  evaluator <- new_evaluator(problem, measure, backend, seed)
  check_has_priors(problem)
  space <- space_of(problem)
  session <- rust_session(backend)
  function(done, count, tolerance = Inf) {
    runs <- from_rust(rust_prior_runs(space, seed, as.double(done), as.double(count), session))
    result <- evaluate_runs(
      evaluator, runs$parameters, runs$streams, tolerance, backend, call, control$deadline
    )
    list(
      parameters = matrix(runs$parameters, nrow = count, byrow = TRUE), streams = runs$streams,
      values = result$values, failures = count_failures(result$failures)
    )
  }
}

# A few simulated data sets, a column each.
simulate_prior <- function(problem, runs, seed, backend, call) {
  control <- list(backend = backend, deadline = Inf)
  batch <- prior_runner(problem, "draws", seed, control, call)(0, runs)
  check_some_ran(batch$failures, runs, problem, call)
  matrix(batch$values, ncol = runs)
}
