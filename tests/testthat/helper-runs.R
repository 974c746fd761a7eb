# A normal mean under a wide prior. `before` is called at the start of each run.
location_problem <- function(before = function(parameters) NULL, data = c(1.2, 0.7, 1.1)) {
  model <- function_model(function(parameters) {
    before(parameters)
    rep(parameters[["mu"]], 3)
  })
  calibration(model, data, priors(mu = prior_normal(0, 10)))
}

fit_location <- function(problem = location_problem(), ..., seed = 1) {
  gibbs_posterior(problem, eta = 50, particles = 200, seed = seed, ...)
}

# A function that calls `action` on its `count`-th call.
on_call <- function(count, action) {
  calls <- 0
  function(...) {
    calls <<- calls + 1
    if (calls == count) action()
  }
}

# All of a fit but its problem's functions, which are never identical to copies of themselves, and
# the record of what they read.
results_of <- function(fit) {
  fit$run$reads <- NULL
  unclass(fit)[names(fit) != "problem"]
}

three_of_ten <- function() {
  model <- function_model(vectorised = TRUE, function(parameters) {
    stats::rbinom(nrow(parameters), 10, parameters[, "p"])
  })
  calibration(model, 3, priors_uniform(p = c(0, 1)))
}

# Of 20 units that die at a constant rate, each is seen with probability 0.8.
seen_alive <- c(13, 9, 8, 4, 4)

survivors_problem <- function(engine = engine_gillespie(), seen = seen_alive, ...) {
  model <- compartment_model(
    flow(X, NULL) ~ rate * X, seen ~ Binomial(X, p),
    init = list(X = 20), parameters = list(p = 0.8)
  )
  data <- data.frame(time = seq_along(seen), seen = seen)
  calibration(model, data, priors(rate = prior_gamma(2, 4)), engine = engine, ...)
}

# Its exact likelihood, by the forward algorithm.
survivors_likelihood <- function(rate, seen = seen_alive) {
  transition <- outer(0:20, 0:20, function(from, to) stats::dbinom(to, from, exp(-rate)))
  forward <- as.double(0:20 == 20)
  for (count in seen) {
    forward <- drop(forward %*% transition)
    if (!is.na(count)) forward <- forward * stats::dbinom(count, 0:20, 0.8)
  }
  sum(forward)
}

survivors_posterior <- function() {
  density <- Vectorize(function(rate) survivors_likelihood(rate) * stats::dgamma(rate, 2, 4))
  moment <- function(k) stats::integrate(function(x) x^k * density(x), 0, 2, abs.tol = 0)$value
  mean <- moment(1) / moment(0)
  list(mean = mean, sd = sqrt(moment(2) / moment(0) - mean^2), log_evidence = log(moment(0)))
}

# The sample of `variable` has this mean, within four Monte Carlo errors, and this sd.
expect_mean_and_sd <- function(fit, variable, mean, sd, tolerance = 0.1) {
  row <- summary(fit)[summary(fit)$variable == variable, ]
  testthat::expect_lt(abs(row$mean - mean), 4 * row$mcse)
  testthat::expect_lt(row$mcse, sd / 5)
  testthat::expect_lt(abs(row$sd / sd - 1), tolerance)
}
