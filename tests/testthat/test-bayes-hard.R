# Posteriors that tempering alone gets wrong, against quadrature of their exact marginals.

grouped <- function(y) data.frame(time = 1, g = paste0("g", seq_along(y)), y = y)

by_quadrature <- function(grid, log_density) {
  logs <- vapply(grid, log_density, numeric(1))
  weights <- exp(logs - max(logs))
  mean <- weighted.mean(grid, weights)
  list(
    mean = mean, sd = sqrt(weighted.mean((grid - mean)^2, weights)),
    log_evidence = max(logs) + log(sum(weights) * (grid[2] - grid[1]))
  )
}

expect_exact <- function(fit, variable, exact) {
  row <- summary(fit)[summary(fit)$variable == variable, ]
  expect_true(fit$converged)
  expect_lt(abs(row$mean - exact$mean), 4 * row$mcse)
  expect_equal(row$sd / exact$sd, 1, tolerance = 0.1)
  expect_lt(abs(fit$log_evidence - exact$log_evidence), 4 * fit$log_evidence_se)
}

test_that("a rate times unknown sizes has its full width", {
  y <- c(90, 163, 229, 298, 376, 471, 603, 847)
  model <- compartment_model(y ~ Poisson(rho * size[g]), strata = list(g = grouped(y)$g))
  beliefs <- priors(rho = prior_uniform(0, 1), size = prior_gamma(2, 0.002))
  fit <- bayes_posterior(calibration(model, grouped(y), beliefs, t0 = 0), particles = 500, seed = 1)
  marginal <- function(rho) sum(dnbinom(y, 2, mu = 1000 * rho, log = TRUE))
  expect_exact(fit, "rho", by_quadrature(seq(0.0005, 1, by = 0.001), marginal))
})

test_that("ten signs keep their 1,024 modes, and the fit says that it has several", {
  data <- grouped(rep(1, 10))
  model <- compartment_model(y ~ Normal(a[g]^2, 0.1), strata = list(g = data$g))
  problem <- calibration(model, data, priors(a = prior_normal(0.3, 1)), t0 = 0)
  fit <- bayes_posterior(problem, particles = 500, seed = 1)
  one <- function(a) dnorm(a, 0.3, log = TRUE) + dnorm(1, a^2, 0.1, log = TRUE)
  exact <- by_quadrature(seq(-3, 3, by = 0.001), one)
  exact$log_evidence <- 10 * exact$log_evidence
  expect_exact(fit, "a[g3]", exact)
  expect_match(fit$diagnostics$notes, "several modes")
})

test_that("the search finds a period that no particle comes near", {
  time <- 1:200
  y <- sin(2 * pi * time / 7 + 1) + 0.6 * sin(2 * pi * time / 365)
  model <- compartment_model(
    y ~ Normal(a * sin(2 * pi * t / period) + b * cos(2 * pi * t / period), 0.5)
  )
  beliefs <- priors(a = prior_normal(0, 1), b = prior_normal(0, 1), period = prior_uniform(2, 400))
  fit <- bayes_posterior(calibration(model, data.frame(time, y), beliefs), seed = 1)
  marginal <- function(period) {
    waves <- cbind(sin(2 * pi * time / period), cos(2 * pi * time / period))
    precision <- 4 * crossprod(waves) + diag(2)
    pull <- 4 * crossprod(waves, y)
    sum(dnorm(y, 0, 0.5, log = TRUE)) - log(398) +
      (sum(pull * solve(precision, pull)) - log(det(precision))) / 2
  }
  expect_exact(fit, "period", by_quadrature(seq(6.9, 7.1, by = 0.0005), marginal))
})

test_that("a sampler that cannot converge says so, and resume() runs it longer", {
  # A random walk cannot go round so thin a ring.
  model <- compartment_model(y ~ Normal(a^2 + b^2, 1e-3))
  beliefs <- priors(a = prior_normal(0, 1), b = prior_normal(0, 1))
  problem <- calibration(model, data.frame(time = 1, y = 4), beliefs, t0 = 0)
  expect_warning(
    fit <- bayes_posterior(problem, particles = 300, moves = moves_random_walk(), seed = 1),
    "not converged for a, b",
    class = "tempera_warning_convergence"
  )
  expect_false(fit$converged)
  expect_output(print(fit), "not converged")
  expect_warning(longer <- resume(fit), class = "tempera_warning_convergence")
  expect_gt(longer$diagnostics$evaluations, fit$diagnostics$evaluations + 300 * 500)
})
