test_that("Gaussian summaries give the conjugate posterior and evidence", {
  design <- rbind(c(1, 0), c(1, 1), c(0, 2))
  noise <- 0.25 * (diag(3) + 0.5)
  observed <- c(0.8, 0.3, -0.6)
  model <- function_model(vectorised = TRUE, function(x) {
    x %*% t(design) + matrix(rnorm(3 * nrow(x)), ncol = 3) %*% chol(noise)
  })
  problem <- calibration(model, observed, priors(a = prior_normal(0, 1), b = prior_normal(0, 1)))
  fit <- synthetic_posterior(problem, identity, replicates = 60, particles = 400, seed = 1)

  covariance <- solve(diag(2) + t(design) %*% solve(noise, design))
  mean <- covariance %*% t(design) %*% solve(noise, observed)
  expect_mean_and_sd(fit, "a", mean[[1]], sqrt(covariance[1, 1]), tolerance = 0.15)
  expect_mean_and_sd(fit, "b", mean[[2]], sqrt(covariance[2, 2]), tolerance = 0.15)
  marginal <- noise + tcrossprod(design)
  evidence <- -(log(det(2 * pi * marginal)) + sum(observed * solve(marginal, observed))) / 2
  expect_lt(abs(fit$log_evidence - evidence), 0.3)
})

normal_mean_problem <- function() {
  model <- compartment_model(flow(X, NULL) ~ 0 * X, y ~ Normal(mu, 2), init = list(X = 1))
  calibration(model, data.frame(time = 1:4, y = c(3, 1, -1, 1)), priors(mu = prior_normal(0, 1)))
}

test_that("a built-in summary gives the same posterior as its R version", {
  fit <- synthetic_posterior(normal_mean_problem(), "total", particles = 2000, seed = 1)
  expect_mean_and_sd(fit, "mu", 0.5, sqrt(0.5), tolerance = 0.05)
  small <- function(summaries) {
    synthetic_posterior(normal_mean_problem(), summaries, 10, particles = 100, seed = 1)$draws
  }
  expect_equal(small("total"), small(sum))
})

test_that("the budget counts every replicate", {
  runs <- 0
  model <- function_model(vectorised = TRUE, function(x) {
    runs <<- runs + nrow(x)
    rnorm(nrow(x), x[, "mu"])
  })
  problem <- calibration(model, 1, priors(mu = prior_normal(0, 100)))
  expect_warning(
    synthetic_posterior(problem, "total", 20, 100, max_runs = 15000, seed = 1), "max_runs"
  )
  expect_lte(runs, 15000)
})

test_that("summaries that cannot be fitted get a clear error", {
  expect_error(
    synthetic_posterior(location_problem(), "total", 10, 50), "same value",
    class = "tempera_error"
  )
  expect_error(
    synthetic_posterior(normal_mean_problem(), identity, replicates = 4), "replicates",
    class = "tempera_error"
  )
})

# `likelihood` is exact, and the prior of the one parameter is uniform within `bounds`.
expect_exact_synthetic <- function(problem, summaries, likelihood, bounds, ...) {
  fit <- synthetic_posterior(problem, summaries, particles = 200, seed = 1, ...)
  grid <- bounds[1] + diff(bounds) * ppoints(2000)
  weights <- vapply(grid, likelihood, 0)
  exact <- stats::cov.wt(cbind(grid), weights)
  sd <- sqrt(c(exact$cov))
  expect_mean_and_sd(fit, colnames(fit$draws), exact$center[[1]], sd, tolerance = 0.2)
  tails <- grid[findInterval(c(0.05, 0.95), cumsum(weights) / sum(weights)) + 1]
  expect_lt(abs(sum(fit$weights[fit$draws < tails[1] | fit$draws > tails[2]]) - 0.1), 0.06)
  expect_lt(abs(fit$log_evidence - log(mean(weights))), 0.25)
}

# The chances that 0 to `size` susceptibles are infected, by the jumps of an SIR with one case.
final_sizes <- function(r0, size) {
  infected <- c(1, numeric(size))
  ended <- numeric(size + 1)
  for (susceptible in size:0) {
    infection <- r0 * susceptible / (r0 * susceptible + size)
    visits <- rev(stats::filter(rev(infected), 1 - infection, "recursive"))
    ended[size - susceptible + 1] <- visits[1] * (1 - infection)
    infected <- c(0, visits[-(size + 1)] * infection)
  }
  ended
}

test_that("an outbreak that can die out has its exact posterior, whether or not it did", {
  model <- compartment_model(
    infection = flow(S, I) ~ R0 * S * I / 40, flow(I, R) ~ I, cases ~ cumulative(infection),
    init = list(S = 40, I = 1)
  )
  for (total in c(0, 30)) {
    problem <- calibration(model, data.frame(time = 200, cases = total),
      priors_uniform(R0 = c(0.5, 5)), engine_gillespie(),
      t0 = 0
    )
    expect_exact_synthetic(problem, "total", function(r0) final_sizes(r0, 40)[total + 1], c(0.5, 5))
  }
})

test_that("summaries that are bimodal, skewed or widely spread counts give exact posteriors", {
  cases <- list(
    list(
      draw = function(a) rnorm(length(a), a * sample(c(-1, 1), length(a), TRUE), 0.5),
      density = function(a) mean(dnorm(2, c(-a, a), 0.5)), data = 2, bounds = c(0, 6)
    ),
    list(
      draw = function(a) rexp(length(a), a), density = function(a) dexp(0.5, a), data = 0.5,
      bounds = c(0.1, 15)
    ),
    list(
      draw = function(a) 0.5 * rnbinom(length(a), 2, mu = a),
      density = function(a) dnbinom(300, 2, mu = a), data = 150, bounds = c(10, 2000)
    )
  )
  for (case in cases) {
    problem <- vectorised_problem(function(p) case$draw(p[, 1]), case$data,
      priors_uniform(a = case$bounds)
    )
    expect_exact_synthetic(problem, "total", case$density, case$bounds)
  }
})

test_that("an atom is weighed as a probability, beside a summary with a density", {
  draw <- function(p) cbind(pmax(0, rnorm(nrow(p), p)), rnorm(nrow(p), p, 2))
  problem <- vectorised_problem(draw, c(0, 1), priors_uniform(a = c(-4, 4)))
  expect_exact_synthetic(problem, identity, function(a) pnorm(0, a) * dnorm(1, a, 2), c(-4, 4))
})
