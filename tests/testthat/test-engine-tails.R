# Counts far below the totals before them, and the states that feed observations.

tail_sir <- function(...) {
  compartment_model(
    infection = flow(S, I) ~ beta * S * I / 1e4, flow(I, R) ~ 0.5 * I, ...,
    init = list(S = 9990, I = 10), parameters = list(beta = 1.5)
  )
}

# New infections on each day, from the logarithms of S and I, which stay of moderate size.
sir_infections <- function(beta, days) {
  slopes <- function(t, y, ...) list(beta / 1e4 * c(-exp(y[2]), exp(y[1])) - c(0, 0.5))
  fine <- seq(0, max(days), by = 1 / 8)
  logs <- deSolve::lsoda(log(c(9990, 10)), fine, slopes, rtol = 1e-10, atol = 1e-10)
  rates <- beta / 1e4 * exp(logs[, 2] + logs[, 3])
  simpson <- c(1, 4, 2, 4, 2, 4, 2, 4, 1) / 24
  vapply(days, function(day) sum(simpson * rates[8 * day + -7:1]), 0)
}

test_that("a day's count in an epidemic's tail is right to 1%", {
  skip_if_not_installed("deSolve")
  cases <- simulate(tail_sir(cases ~ incidence(infection)), times = 1:600)$cases
  expect_lt(worst_ratio(cases[150], 2.887e-23), 0.01)
  expect_lt(worst_ratio(cases, sir_infections(1.5, 1:600)), 0.01)
  expect_lt(cases[600], 1e-100)
})

test_that("one stray late case leaves the posterior where quadrature puts it", {
  skip_if_not_installed("deSolve")
  model <- tail_sir(cases ~ NegBinomial(incidence(infection), 10))
  data <- data.frame(time = 1:150, cases = replace(round(sir_infections(1.5, 1:150)), 150, 1))
  fit <- bayes_posterior(calibration(model, data, priors_uniform(beta = c(0.6, 3))), seed = 1)
  grid <- seq(1.3, 1.65, by = 0.01)
  logs <- vapply(grid, function(beta) {
    sum(dnbinom(data$cases, 10, mu = sir_infections(beta, 1:150), log = TRUE))
  }, 0)
  exact <- cov.wt(cbind(grid), exp(logs - max(logs)), method = "ML")
  expect_lt(abs(summary(fit)$mean - exact$center), 4 * summary(fit)$mcse)
  expect_equal(summary(fit)$sd, sqrt(exact$cov[[1]]), tolerance = 0.1)
})

test_that("every kind of window keeps its accuracy, also in a stiff model", {
  decay <- list(
    death = flow(X, NULL) ~ X, arrival = flow(NULL, Y) ~ exp(-t),
    short ~ incidence(death, window = 0.01), long ~ incidence(death, window = 90),
    gap ~ incidence(death, window = "since_last"), all ~ cumulative(death),
    timed ~ incidence(arrival, window = 30)
  )
  exchange <- list(flow(A, B) ~ 1e6 * A, flow(B, A) ~ 1e6 * B)
  times <- c(100, 101, 180, 180.5, 240)
  between <- function(from) exp(-from) - exp(-times)
  for (model in list(
    compartment_model(decay, init = list(X = 1)),
    compartment_model(decay, exchange, init = list(X = 1, A = 1))
  )) {
    run <- simulate(model, times = times)
    expect_lt(worst_ratio(run$X, exp(-times)), 0.005)
    expect_lt(worst_ratio(run$short, between(times - 0.01)), 0.005)
    expect_lt(worst_ratio(run$long, between(times - 90)), 0.005)
    expect_lt(worst_ratio(run$gap, between(c(0, times[-5]))), 0.005)
    expect_lt(worst_ratio(run$all, between(0)), 1e-5)
    expect_lt(worst_ratio(run$timed, between(times - 30)), 0.005)
  }
})

test_that("a count that only time drives is followed with no state to pace the solver", {
  model <- compartment_model(
    arrival = flow(NULL, Y) ~ 1e6 * exp(-2 * t), weekly ~ incidence(arrival), init = list(Y = 0)
  )
  times <- 7 * 1:15
  expected <- 5e5 * exp(-2 * times) * expm1(14)
  expect_lt(worst_ratio(simulate(model, times = times)$weekly, expected), 0.005)
})

test_that("a source whose outflow is capped is followed into its tail", {
  model <- compartment_model(flow(H, NULL) ~ min(H, 10), init = list(H = 30))
  expect_lt(worst_ratio(simulate(model, times = 202)$H, 10 * exp(-200)), 0.005)
})

test_that("the usual ways to write a small chance do not round it to zero", {
  model <- compartment_model(
    flow(X, NULL) ~ X / 2, hazard ~ 1 - exp(-X), reed_frost ~ 1 - (1 - 0.01)^X,
    waning ~ 1 - plogis(t), init = list(X = 1)
  )
  run <- simulate(model, times = 200, engine = engine_difference(1))
  expected <- c(0.5^200, -log(0.99) * 0.5^200, plogis(-200))
  expect_lt(worst_ratio(unlist(run[c("hazard", "reed_frost", "waning")]), expected), 1e-9)
})

test_that("the first counts out of a long chain of stages are right from 1e-20 on", {
  for (stages in c(3, 10, 30)) {
    model <- compartment_model(
      onset = flow(E, I, stages = !!stages) ~ E / 10, cases ~ incidence(onset), init = list(E = 1)
    )
    times <- seq(0.25, 5, by = 0.25)
    expected <- diff(pgamma(c(0, times), stages, stages / 10))
    cases <- simulate(model, times = times)$cases
    expect_true(all(cases > 0))
    expect_lt(worst_ratio(cases[expected > 1e-20], expected[expected > 1e-20]), 0.01)
  }
})
