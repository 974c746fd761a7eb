fit_by <- function(method, problem, tolerance) {
  if (method == "rejection") {
    abc_rejection(problem, distance_l1(), tolerance, accept = 2000, seed = 1)
  } else {
    abc_smc(problem, distance_l1(), tolerance, particles = 2000, method = method, seed = 1)
  }
}

for (method in c("recycle", "population", "move", "rejection")) {
  test_that(paste(method, "gives Beta(4, 8) for three successes in ten, and the evidence"), {
    exact <- fit_by(method, successes_problem(), 0)
    expect_abc_moments(exact, 1 / 3, sqrt(4 * 8 / (12^2 * 13)))
    expect_lt(abs(exact$log_evidence - log(1 / 11)), 0.2)
    expect_true(exact$finished)
    expect_equal(unique(exact$values), 0)

    # Two, three and four successes are equally likely, and their posteriors mix.
    near <- fit_by(method, successes_problem(), 1)
    expect_abc_moments(near, 1 / 3, sqrt(mean(3:5 * 4:6) / (12 * 13) - 1 / 9))
    expect_lt(abs(near$log_evidence - log(3 / 11)), 0.15)
  })

  test_that(paste(method, "keeps both parts of Sisson's mixture"), {
    simulator <- function(p) rnorm(nrow(p), p[, 1], ifelse(runif(nrow(p)) < 0.5, 1, 0.1))
    problem <- calibration(function_model(simulator, TRUE), 0, priors_uniform(theta = c(-10, 10)))
    fit <- fit_by(method, problem, 0.25)
    # The square of theta has a standard deviation of 1.13.
    error <- 1.13 / sqrt(min(fit$independent_sizes, 2000))
    expect_lt(abs(vcov(fit)[[1]] - (0.505 + 0.25^2 / 3)), 4 * error)
    expect_lt(abs(fit$log_evidence - log(0.025)), 0.25)
  })
}

test_that("regression adjustment gives the exact normal posterior at any tolerance", {
  table <- reference_table(normal_problem(1.6), 20000, seed = 1)
  for (share in c(0.05, 0.5, 1)) {
    adjusted <- adjust_regression(abc_rejection(table, distance_l1(), quantile = share))
    expect_abc_moments(adjusted, 0.8, sqrt(0.5))
  }
})

test_that("regression adjustment works on the runs of every sampler and simulator", {
  # This one ignores R's generator, as compiled code might.
  noise <- qnorm(seeded_uniforms(1e5, 1))
  used <- 0
  own_generator <- function_model(function(p) p[["theta"]] + noise[used <<- used + 1])
  problems <- list(
    normal_problem(1.6, vectorised = FALSE), normal_problem(1.6),
    calibration(own_generator, 1.6, priors(theta = prior_normal(0, 1)))
  )
  for (problem in problems) {
    for (method in c("recycle", "population", "move")) {
      fit <- abc_smc(problem, distance_l1(), 2, method = method, seed = 1)
      adjusted <- adjust_regression(fit)
      expect_abc_moments(adjusted, 0.8, sqrt(0.5))
      expect_lte(max(adjusted$values), 2)
    }
  }
})

test_that("many regressors do not narrow the adjusted posterior, and its mcse is honest", {
  observed <- rep(c(0, 1), 20)
  found <- vapply(1:40, function(seed) {
    fit <- abc_rejection(normal_problem(observed), distance_l2(), Inf, runs = 200, seed = seed)
    unlist(summary(adjust_regression(fit))[c("mean", "sd", "mcse")])
  }, numeric(3))
  expect_equal(mean(found["sd", ]) * sqrt(41), 1, tolerance = 0.05)
  error <- sqrt(mean((found["mean", ] - 20 / 41)^2))
  expect_equal(mean(found["mcse", ]) / error, 1, tolerance = 0.35)
})

test_that("adjusted draws stay within the prior's bounds", {
  problem <- normal_problem(-1.5, prior_uniform(0, 3))
  fit <- abc_rejection(problem, distance_l1(), quantile = 0.9, runs = 4000, seed = 1)
  draws <- adjust_regression(fit)$draws
  expect_true(all(draws >= 0 & draws <= 3))
  expect_lt(mean(draws), mean(fit$draws) - 0.5)
})

test_that("the summary learnt for a normal mean has coefficients 1 / (n + 1)", {
  observed <- c(0.3, 1.9, 1.1, 1.7)
  table <- reference_table(normal_problem(observed), 50000, seed = 1)
  learnt <- learn_summaries(table)
  expect_lt(max(abs(coef(learnt)[, "theta"] - c(0, rep(0.2, 4)))), 0.008)
  by_lm <- lm(table$parameters ~ t(table$simulations))
  expect_equal(unname(coef(learnt)[, 1]), unname(coef(by_lm)))
  expect_equal(learnt(observed), c(theta = 1), tolerance = 0.02)
  expect_output(print(learnt), "theta  0.80")
  fit <- abc_rejection(table, distance_summaries(learnt), quantile = 0.02)
  expect_abc_moments(fit, 1, sqrt(0.2))

  # A constant feature and a repeated one add nothing.
  from_features <- learn_summaries(table, function(x) c(1, sum(x), 2 * sum(x)))
  expect_equal(from_features(observed), c(theta = 1), tolerance = 0.02)
  expect_abc_moments(abc_rejection(table, from_features, quantile = 0.02), 1, sqrt(0.2))
  expect_error(abc_smc(normal_problem(1), learnt), "learnt on 4", class = "tempera_error")
})

test_that("runs that die out do not pass for the data under learnt summaries", {
  # Half of the runs give 0, and the rest 100 + (theta, -theta) + N(0, 1). The posterior mean is a
  # third of the difference, which is 0 both for the data and for a run that died out.
  model <- function_model(vectorised = TRUE, function(p) {
    rbinom(nrow(p), 1, 0.5) * matrix(100 + rnorm(2 * nrow(p), cbind(p, -p)), nrow(p))
  })
  problem <- calibration(model, c(100, 100), priors(theta = prior_normal(0, 1)))
  table <- reference_table(problem, 40000, seed = 1)
  learnt <- learn_summaries(table)
  expect_equal(unname(coef(learnt)[-1, ]), c(1, -1) / 3, tolerance = 0.03)
  expect_output(print(learnt), "died out")
  for (distance in list(learnt, distance_summaries(list(learnt, "total"), "mad"))) {
    fit <- abc_rejection(table, distance, quantile = 0.01)
    expect_named(fit$distance$scales, c("theta", "total"))
    expect_true(all(fit$simulations > 0))
    expect_abc_moments(fit, 0, sqrt(1 / 3))
  }
})

test_that("giving up runs that fall behind leaves the posterior and the evidence exact", {
  model <- compartment_model(flow(X, NULL) ~ 0 * X, y ~ Normal(theta, 1), init = list(X = 1))
  data <- data.frame(time = 1:32, y = c(0.5, 1.5))
  problem <- calibration(model, data, priors(theta = prior_normal(0, 1)), engine_difference(1))
  # The squared distance is a non-central chi-squared.
  density <- function(x) dnorm(x) * pchisq(5^2, 32, ncp = 8 + 32 * (x - 1)^2)
  moment <- function(k) integrate(function(x) x^k * density(x), -1, 3, abs.tol = 0)$value
  mean <- moment(1) / moment(0)
  fit <- abc_smc(problem, distance_l2(), 5, particles = 4000, seed = 1)
  # The same distance as a function cannot stop early, and so keeps other runs.
  l2 <- function(simulated, observed) sqrt(sum((simulated - observed)^2))
  draws <- function(distance) abc_smc(problem, distance, 5, particles = 300, seed = 1)$draws
  expect_false(isTRUE(all.equal(draws(distance_l2()), draws(l2))))
  expect_abc_moments(fit, mean, sqrt(moment(2) / moment(0) - mean^2))
  expect_lt(abs(fit$log_evidence - log(moment(0))), 4 / sqrt(4000))
})
