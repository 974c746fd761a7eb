for (kind in names(both_moves())) {
  moves <- both_moves()[[kind]]

  test_that(paste("3 successes of 10 turn Beta(2, 2) into Beta(5, 9):", kind), {
    model <- compartment_model(flow(A, B) ~ A, y ~ Binomial(10, p), init = list(A = 1))
    problem <- calibration(model, data.frame(time = 1, y = 3), priors(p = prior_beta(2, 2)), t0 = 0)
    fit <- bayes_posterior(problem, 4000, moves = moves, seed = 1)
    expect_posterior(fit, 5 / 14, sqrt(45 / (14^2 * 15)))
    expect_log_evidence(fit, log(16 / 143))
  })

  test_that(paste("the boarding school's posterior agrees with quadrature:", kind), {
    fit <- bayes_posterior(school_problem(), moves = moves, seed = 1)
    expect_posterior(fit, c(1.735, 0.542, 0.138), c(0.053, 0.045, 0.075), c(5, 5, 10), 5e-4)
    expect_log_evidence(fit, -67.24)
  })

  test_that(paste("a particle filter inside gives the exact posterior:", kind), {
    # Survivors of a pure death are binomial, and so is a report of them.
    model <- compartment_model(flow(X, NULL) ~ mu * X, y ~ Binomial(X, 0.5), init = list(X = 40))
    problem <- calibration(model, data.frame(time = 1, y = 9), priors_uniform(mu = c(0, 3)),
      engine = engine_gillespie(), t0 = 0
    )
    fit <- bayes_posterior(problem, 2000, moves = moves, filter_particles = 4, seed = 1)
    moment <- function(power) {
      stats::integrate(function(mu) mu^power * stats::dbinom(9, 40, exp(-mu) / 2) / 3, 0, 3)$value
    }
    mean <- moment(1) / moment(0)
    expect_posterior(fit, mean, sqrt(moment(2) / moment(0) - mean^2), kurtosis = 4)
    expect_log_evidence(fit, log(moment(0)))
  })
}

test_that("one seed gives one result on any threads and instruction set", {
  problem <- school_problem()
  run <- function(threads) {
    backend <- backend_threads(threads)
    eta <- eta_bootstrap(1, replicates = 20, starts = 2)
    list(
      bayes_posterior(problem, 300, seed = 1, backend = backend)[c("samples", "log_evidence")],
      gibbs_posterior(problem, eta, 100, seed = 1, backend = backend)[c("eta", "draws")]
    )
  }
  expected <- run(1)
  for (set in rust_instruction_sets()) {
    expect_identical(rlang::with_options(run(2), tempera.instruction_set = set), expected)
  }
})

test_that("a budget that covers only the tempering gives a sample that is not called converged", {
  problem <- school_problem()
  whole <- bayes_posterior(problem, 200, seed = 1)
  budget <- whole$diagnostics$evaluations - 300
  expect_warning(fit <- bayes_posterior(problem, 200, seed = 1, max_runs = budget), "temperature 1")
  expect_false(fit$converged)
  expect_lte(fit$diagnostics$evaluations, budget)
  expect_identical(resume(fit)$draws, whole$draws)
})

test_that("a problem with no likelihood is pointed elsewhere", {
  expect_error(bayes_posterior(mean_problem(1)), "gibbs_posterior", class = "tempera_error")
})
