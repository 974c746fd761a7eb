# A sampler's private state is only a cache: without it, a run goes on from its results.

without_cache <- function(fit) {
  fit$run["cache"] <- list(NULL)
  fit
}

cut_short <- function(method, share) {
  whole <- method()
  partial <- suppressWarnings(method(max_runs = round(share * whole$diagnostics$evaluations)))
  list(whole = whole, partial = partial)
}

# Going on costs about what was left, and so less than starting again.
expect_work_kept <- function(fit, runs) {
  testthat::expect_true(fit$finished)
  more <- fit$diagnostics$evaluations - runs$partial$diagnostics$evaluations
  testthat::expect_lt(more, 0.8 * runs$whole$diagnostics$evaluations)
}

# The chance of success, after 30 in 100 trials.
thirty_of_100 <- function() {
  model <- function_model(function(p) stats::rbinom(nrow(p), 100, p[, "p"]), vectorised = TRUE)
  calibration(model, 30, priors_uniform(p = c(0, 1)))
}

expect_beta_31_71 <- function(fit) {
  expect_mean_and_sd(fit, "p", 31 / 102, sqrt(31 * 71 / 102^2 / 103))
  if (!is.null(fit$log_evidence)) testthat::expect_lt(abs(fit$log_evidence + log(101)), 0.25)
}

test_that("a tempered sample goes on to the posterior and its evidence", {
  precision <- 300 + 1 / 100
  log_evidence <- -50 * 0.14 + log(2 * pi / 300) / 2 + dnorm(1, 0, sqrt(100 + 1 / 300), log = TRUE)
  for (moves in list(moves_adaptive(), moves_random_walk())) {
    runs <- cut_short(function(...) {
      gibbs_posterior(location_problem(), 50, moves = moves, seed = 1, ...)
    }, 0.7)
    fit <- resume(without_cache(runs$partial))
    expect_work_kept(fit, runs)
    earlier <- which(runs$partial$levels < 1)
    expect_identical(fit$samples[earlier], runs$partial$samples[earlier])
    expect_mean_and_sd(fit, "mu", 300 / precision, 1 / sqrt(precision))
    expect_lt(abs(fit$log_evidence - log_evidence), 0.3)
  }
})

test_that("an ABC sample goes on to its target, and then to a lower one", {
  for (method in c("recycle", "population", "move")) {
    run <- function(...) abc_smc(thirty_of_100(), distance_l1(), 1, method = method, seed = 1, ...)
    runs <- cut_short(run, 0.7)
    fit <- resume(without_cache(runs$partial))
    # Most of the moves' work here is the proof of convergence, which only the cache holds.
    if (method != "move") expect_work_kept(fit, runs)
    earlier <- which(runs$partial$levels > 1)
    expect_identical(fit$samples[earlier], runs$partial$samples[earlier])
    expect_beta_31_71(resume(without_cache(fit), tolerance = 0))
  }
})

test_that("chains go on from their last states, in the warm-up and after it", {
  run <- function(...) {
    abc_mcmc(thirty_of_100(), distance_l1(), 0, 1000, 8, 20, warmup = 1500, seed = 1, ...)
  }
  for (share in c(0.4, 0.8)) {
    runs <- cut_short(run, share)
    fit <- resume(without_cache(runs$partial))
    expect_work_kept(fit, runs)
    expect_beta_31_71(fit)
  }
  earlier <- runs$partial$draws[runs$partial$chain == 2, ]
  expect_identical(fit$draws[fit$chain == 2, ][seq_along(earlier)], earlier)
})

test_that("a synthetic likelihood goes on to the posterior", {
  run <- function(...) synthetic_posterior(problem, "total", 50, seed = 1, ...)
  model <- function_model(function(p) stats::rnorm(nrow(p), p[, "a"]), vectorised = TRUE)
  problem <- calibration(model, 3, priors(a = prior_normal(0, 10)))
  runs <- cut_short(run, 0.7)
  fit <- resume(without_cache(runs$partial))
  expect_work_kept(fit, runs)
  expect_mean_and_sd(fit, "a", 3 / 1.01, sqrt(1 / 1.01))
})

test_that("a search goes on from its best points, and rejection from its runs", {
  runs <- cut_short(function(...) point_fit(location_problem(), seed = 1, ...), 0.5)
  step <- suppressWarnings(
    resume(without_cache(runs$partial), max_runs = runs$partial$diagnostics$evaluations + 100)
  )
  expect_lte(step$loss, runs$partial$loss)
  expect_equal(coef(resume(step)), c(mu = 1), tolerance = 1e-6)

  runs <- cut_short(function(...) {
    abc_rejection(thirty_of_100(), distance_l1(), quantile = 0.01, runs = 3e5, seed = 1, ...)
  }, 0.8)
  expect_identical(results_of(resume(without_cache(runs$partial))), results_of(runs$whole))
})

test_that("a cache that is damaged, or is another sampler's, is dropped", {
  partial <- suppressWarnings(fit_location(max_runs = 700))
  cache <- partial$run$cache
  flipped <- replace(cache, 100, xor(cache[100], as.raw(1)))
  restamped <- replace(cache, length(cache), xor(cache[length(cache)], as.raw(1)))
  expected <- results_of(resume(without_cache(partial)))
  expect_false(identical(results_of(resume(partial)), expected))
  foreign <- point_fit(location_problem(), seed = 1)$run$cache
  for (other in list(flipped, restamped, foreign, cache[1:3], "x")) {
    partial$run$cache <- other
    expect_identical(results_of(resume(partial)), expected)
  }
})

test_that("moves that stopped for low acceptance go on to a lower tolerance", {
  for (target in list(NULL, 0)) {
    stopped <- suppressWarnings(abc_smc(thirty_of_100(), distance_l1(), target,
      method = "move", min_acceptance = 0.2, seed = 1
    ))
    expect_identical(stopped$diagnostics$stop_reason, "min_acceptance")
    fit <- resume(stopped, tolerance = 0)
    expect_true(fit$finished)
    expect_beta_31_71(fit)
  }
})

test_that("a new target may lie above the runs that a schedule was already after", {
  cut <- on_call(6000, function() stop("cut"))
  model <- function_model(function(p) {
    cut()
    p[["a"]]
  })
  problem <- calibration(model, 0, priors_uniform(a = c(-100, 100)))
  expect_error(abc_smc(problem, distance_l1(), c(90, 1e-9), 200, seed = 1), "cut")
  expect_identical(last_fit()$tolerance, 90)
  fit <- resume(tolerance = 60)
  expect_mean_and_sd(fit, "a", 0, 60 / sqrt(3))
  expect_lt(abs(fit$log_evidence - log(0.6)), 0.1)
})
