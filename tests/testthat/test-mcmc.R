test_that("both exact methods give the posterior of a death process", {
  exact <- survivors_posterior()
  chains <- particle_mcmc(survivors_problem(), 2000, filter_particles = 8, seed = 1)
  expect_mean_and_sd(chains, "rate", exact$mean, exact$sd)
  expect_identical(chains$chain, rep(1:4, each = 2000))
  tempered <- bayes_posterior(survivors_problem(), seed = 1)
  expect_mean_and_sd(tempered, "rate", exact$mean, exact$sd)
  expect_lt(abs(tempered$log_evidence - exact$log_evidence), 0.2)
  expect_gte(tempered$filter_particles, 64)
})

test_that("chains find a conjugate posterior from any kind of start", {
  model <- compartment_model(flow(X, NULL) ~ 0 * X, y ~ Binomial(10, p), init = list(X = 1))
  problem <- calibration(model, data.frame(time = 1, y = 3), priors(p = prior_beta(2, 2)), t0 = 0)
  earlier <- particle_mcmc(problem, 200, seed = 2)
  settings <- list(
    list(), list(start = c(p = 0.999)), list(start = earlier), list(proposal_sd = 0.3),
    list(start = data.frame(p = 1:4 / 5), proposal_sd = c(p = 0.3))
  )
  for (setting in settings) {
    fit <- do.call(particle_mcmc, c(list(problem, 4000, seed = 1), setting))
    expect_mean_and_sd(fit, "p", 5 / 14, sqrt(5 * 9 / 14^2 / 15), tolerance = 0.05)
  }
})

test_that("chains given a start mix in ten dimensions, and stay in a mode that the pilot missed", {
  labels <- paste0("x", 1:10)
  outputs <- lapply(1:10, function(i) as.formula(sprintf("y%d ~ Normal(x%d, 0.01)", i, i)))
  model <- compartment_model(flow(X, NULL) ~ 0 * X, outputs, init = list(X = 1))
  data <- data.frame(time = 1, rlang::rep_named(paste0("y", 1:10), list(1)))
  beliefs <- do.call(priors, rlang::rep_named(labels, list(prior_normal(0, 1))))
  problem <- calibration(model, data, beliefs, engine_difference(1), t0 = 0)
  fit <- expect_silent(particle_mcmc(problem, start = rlang::rep_named(labels, 0), seed = 1))
  expect_mean_and_sd(fit, "x1", 1 / 1.0001, 0.01, tolerance = 0.15)

  model <- compartment_model(
    flow(X, NULL) ~ 0 * X, y ~ Normal(min(1e6 * abs(x - 0.5), 9), 1),
    init = list(X = 1)
  )
  problem <- calibration(model, data.frame(time = 1, y = 0), priors_uniform(x = 0:1), t0 = 0)
  fit <- particle_mcmc(problem, 2000, start = c(x = 0.5), seed = 1)
  expect_mean_and_sd(fit, "x", 0.5, 1e-6, tolerance = 0.15)
})

test_that("a chain that has not left an impossible start adds no draws from there", {
  problem <- calibration(function_model(function(x) x[, 1], TRUE), 0, priors_uniform(a = c(0, 1)))
  fit <- suppressWarnings(abc_mcmc(problem, distance_l1(), 0.1, 200, 2,
    start = data.frame(a = c(0.05, 0.9)), proposal_sd = 0.05, seed = 1
  ))
  expect_lte(max(fit$draws), 0.1)
})

test_that("no draw is impossible when every chain starts so, with no warm-up", {
  problem <- calibration(function_model(function(x) x[, 1], TRUE), 0, priors_uniform(a = c(0, 1)))
  model <- compartment_model(flow(X, NULL) ~ 0 * X, y ~ Poisson(a <= 0.1), init = list(X = 1))
  exact <- calibration(model, data.frame(time = 1, y = 1), priors_uniform(a = c(0, 1)), t0 = 0)
  for (chains in c(1, 3)) {
    settings <- list(
      iterations = 300, chains = chains, warmup = 0, start = 0.6, proposal_sd = 0.3, seed = 1
    )
    fits <- suppressWarnings(list(
      do.call(abc_mcmc, c(list(problem, distance_l1(), 0.1), settings)),
      do.call(particle_mcmc, c(list(exact), settings))
    ))
    for (fit in fits) {
      expect_lte(max(fit$draws), 0.1)
      expect_equal(nrow(fit$draws), 300 * chains)
    }
  }
})

test_that("an unfinished ABC chain has no draw outside the tolerance, or no draw at all", {
  problem <- calibration(function_model(function(x) x[, 1], TRUE), 0, priors_uniform(a = c(0, 1)))
  largest <- vapply(2^(6:13), function(runs) {
    fit <- tryCatch(
      suppressWarnings(
        abc_mcmc(problem, distance_l1(), 0.001, warmup = 0, max_runs = runs, seed = 1)
      ),
      tempera_error_no_sample = function(error) NULL
    )
    max(fit$draws, 0)
  }, 0)
  expect_lte(max(largest), 0.001)
  expect_gt(max(largest), 0)
})

test_that("chains match the boarding school's posterior by quadrature", {
  fit <- particle_mcmc(school_problem(), 3000, seed = 1)
  expect_mean_and_sd(fit, "beta", 1.735, 0.053)
  expect_mean_and_sd(fit, "gamma", 0.542, 0.045)
  expect_mean_and_sd(fit, "phi", 0.138, 0.075)
})

test_that("both exact methods give the published posterior for Tristan da Cunha", {
  skip_on_cran()
  problem <- tristan_problem()
  # Runs this short are judged by their own large errors; inst/studies has them at full length.
  chains <- suppressWarnings(
    particle_mcmc(problem, 250, warmup = 0, filter_particles = 64, seed = 1),
    classes = "tempera_warning_convergence"
  )
  fits <- list(chains, bayes_posterior(problem, particles = 64, filter_particles = 64, seed = 1))
  means <- c(7.18, 1.38, 0.71)
  widths <- c(9.16 - 5.42, 2.34 - 0.63, 0.79 - 0.64)
  for (fit in fits) {
    table <- summary(fit)
    # The published means are rounded, and have an error of their own.
    expect_lt(max((abs(table$mean - means) - 0.005) / sqrt(table$mcse^2 + (widths / 100)^2)), 4)
    expect_lt(max(abs((table$q95 - table$q5) / widths - 1)), 0.3)
  }
})

test_that("ABC chains give the closed forms, with one run a proposal or several", {
  for (replicates in c(1, 10)) {
    fit <- abc_mcmc(three_of_ten(), distance_l1(), 0, 1000, 16, replicates, seed = 1)
    expect_mean_and_sd(fit, "p", 1 / 3, sqrt(4 * 8 / 12^2 / 13))
    expect_true(all(fit$values == 0))
  }
  mixture <- function_model(vectorised = TRUE, function(x) {
    x[, "theta"] + rnorm(nrow(x), sd = sample(c(1, 0.1), nrow(x), replace = TRUE))
  })
  problem <- calibration(mixture, 0, priors_uniform(theta = c(-10, 10)))
  fit <- abc_mcmc(problem, distance_l1(), 0.5, 2000, chains = 32, replicates = 10, seed = 1)
  expect_mean_and_sd(fit, "theta", 0, sqrt(0.505 + 0.5^2 / 3), tolerance = 0.05)
})

test_that("the prior is kept when every run hits", {
  beliefs <- priors(a = prior_gamma(2, 4), b = prior_normal(0, 1, lower = 10))
  problem <- calibration(function_model(function(x) numeric(nrow(x)), TRUE), 0, beliefs)
  for (proposal_sd in list(NULL, c(0.5, 0.15))) {
    fit <- abc_mcmc(problem, distance_l1(), 0, 1000, 32, proposal_sd = proposal_sd, seed = 1)
    expect_mean_and_sd(fit, "a", 0.5, sqrt(2) / 4)
    expect_mean_and_sd(fit, "b", 10.098093, sqrt(1 - 10.098093 * 0.098093))
  }
})

test_that("a chain that sticks gets a warning, which several runs a proposal cure", {
  lucky <- function_model(function(x) rbinom(nrow(x), 1, 0.01), vectorised = TRUE)
  problem <- calibration(lucky, 1, priors_uniform(a = c(0, 1)))
  expect_warning(abc_mcmc(problem, distance_l1(), 0, 500, seed = 1), "sticks")
  expect_silent(abc_mcmc(problem, distance_l1(), 0, 500, replicates = 200, seed = 1))
})

test_that("chains that disagree get a warning", {
  expect_warning(
    abc_mcmc(three_of_ten(), distance_l1(), 10, 200, 4,
      start = data.frame(p = 1:4 / 5), proposal_sd = 0.001, seed = 1
    ),
    class = "tempera_warning_convergence"
  )
})

test_that("a simulator that never hits ends with a reason", {
  problem <- calibration(function_model(function(x) x[, 1], TRUE), 5, priors_uniform(a = c(0, 1)))
  expect_error(abc_mcmc(problem, distance_l1(), 1), "within 1 of", class = "tempera_error")
  expect_error(abc_mcmc(problem, distance_l1(), 1, 100, start = 0.5), "None of",
    class = "tempera_error"
  )
})

test_that("R-hat and effective sizes agree with theory, at any scale", {
  withr::local_seed(1)
  x <- replicate(4, as.vector(stats::arima.sim(list(ar = 0.8), 50001)))
  expect_equal(chain_effective_size(x), length(x) * 0.2 / 1.8, tolerance = 0.1)
  for (chains in list(x, x + col(x) / 2, x * col(x))) {
    expect_equal(chain_rhat(chains * 1e-30), posterior::rhat(chains))
    expect_equal(chain_effective_size(chains * 1e-30), posterior::ess_mean(chains))
  }
  stuck <- matrix(0, 100, 4)
  expect_identical(c(chain_rhat(stuck), chain_effective_size(stuck)), c(Inf, 1))
})

test_that("bad starts and sizes are refused by name", {
  refused <- function(pattern, ...) {
    expect_error(particle_mcmc(survivors_problem(), ...), pattern, class = "tempera_error")
  }
  refused("inside", start = c(rate = -1))
  refused("rte", start = c(rte = 1))
  refused("2 rows", start = data.frame(rate = 1:2))
  refused("proposal_sd", proposal_sd = c(1, 2))
  refused("limit", iterations = 1e9)
  refused("chains", chains = 0)
})
