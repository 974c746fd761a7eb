# Rates that switch on the state, in the ODE.

lockdown_sir <- function(infection, ...) {
  compartment_model(infection, flow(I, R) ~ 0.5 * I, ..., init = list(S = 99990, I = 10))
}

# While I slides at 500, infections equal recoveries. Until then S and I have a first integral.
sliding_susceptibles <- function(time) {
  infected <- function(s) 1e5 - s + 1e5 / 3 * log(s / 99990)
  reached <- uniroot(function(s) infected(s) - 500, c(9e4, 99990), tol = 1e-10)$root
  began <- integrate(function(s) 1e5 / (1.5 * s * infected(s)), reached, 99990, rel.tol = 1e-10)
  reached - 250 * (time - began$value)
}

# Euler's method reads each condition as written, so with short steps it chatters along a threshold.
expect_as_short_steps <- function(model, times, outputs) {
  solved <- simulate(model, times = times, outputs = outputs)
  stepped <- simulate(model, times = times, outputs = outputs, engine = engine_difference(1e-4))
  for (name in names(solved)[-(1:2)]) {
    error <- max(abs(solved[[name]] - stepped[[name]])) / max(stepped[[name]])
    testthat::expect_lt(error, 2e-3, label = name)
  }
}

test_that("a triggered lockdown holds the infected at its threshold, however it is written", {
  expect_equal(sliding_susceptibles(100), 75234, tolerance = 1e-5)
  infections <- list(
    flow(S, I) ~ ifelse(I > 500, 0.2, 1.5) * S * I / 1e5,
    flow(S, I) ~ (0.2 * (I >= 500) + 1.5 * (I < 500)) * S * I / 1e5,
    flow(S, I) ~ S * I / ifelse(log(I / 500) > 0 & t > 1, 5e5, 1e5 / 1.5),
    flow(S, I) ~ ifelse(I / (S + I + R) <= 0.005 | S < 10, 1.5, 0.2) * S * I / 1e5,
    flow(S, I) ~ 1.5 * 0.1^floor(I / 500) * S * I / 1e5,
    flow(S, I) ~ 1.5 * 0.1^round(I / 1000) * S * I / 1e5,
    flow(S, I) ~ (0.85 - 0.65 * sign(I - 500)) * S * I / 1e5
  )
  for (infection in infections) {
    run <- simulate(lockdown_sir(infection), times = c(10, 50, 100))
    expect_equal(run$I, rep(500, 3), tolerance = 1e-5)
    expect_equal(run$S, sliding_susceptibles(run$time), tolerance = 1e-5)
  }
})

test_that("a stiff model slides too, and leaves the threshold when it no longer holds", {
  infection <- flow(S, I) ~ ifelse(I > 500, 0.2, 1.5) * S * I / 1e5
  stiff <- lockdown_sir(infection, flow(NULL, A) ~ 1e5 * I, flow(A, NULL) ~ 1e5 * A)
  times <- c(100, 260, 300, 400)
  run <- simulate(stiff, times = times)
  expect_equal(run$S[1:2], sliding_susceptibles(times[1:2]), tolerance = 1e-5)
  # From S = N / R0 on, it is an ordinary epidemic.
  expect_equal((run$I + run$S - 1e5 / 3 * log(run$S * 3 / 1e5))[3:4], rep(500 + 1e5 / 3, 2),
    tolerance = 1e-5
  )
  expect_equal(run$I, simulate(lockdown_sir(infection), times = times)$I, tolerance = 1e-3)
})

test_that("a lockdown that acts through the exposed or the admitted is followed", {
  triggered <- function(trigger) {
    compartment_model(
      infection = flow(S, E) ~ ifelse(!!trigger, 0.2, 1.5) * S * I / N, flow(E, I) ~ E / 3,
      flow(I, R) ~ 0.45 * I, flow(I, H) ~ 0.05 * I, flow(H, NULL) ~ H / 5, N ~ S + E + I + H + R,
      cases ~ incidence(infection), init = list(S = 99990, I = 10)
    )
  }
  # Euler's own swings stay large in E, so that is checked against its balance once they have died.
  for (trigger in expression(I > 500, I / N > 0.005, H > 100)) {
    expect_as_short_steps(triggered(trigger), 10 * 1:40, c("S", "I", "H", "R"))
  }
  settled <- simulate(triggered(quote(I > 500)), times = 100:200)
  expect_lt(worst_ratio(settled$E, 750), 1e-5)
  expect_lt(worst_ratio(settled$cases, 250), 1e-5)
})

test_that("a full hospital admits as many as leave, and turns the rest away", {
  model <- compartment_model(
    flow(NULL, H) ~ ifelse(H < 50, 20, 0), away = flow(NULL, D) ~ ifelse(H >= 50, 20, 0),
    flow(H, NULL) ~ H / 10, turned ~ incidence(away), init = list(H = 0)
  )
  run <- simulate(model, times = 1:10)
  full <- -10 * log(0.75)
  expect_equal(run$H, pmin(200 * -expm1(-run$time / 10), 50), tolerance = 1e-5)
  expect_equal(run$turned, 15 * pmin(pmax(run$time - full, 0), 1), tolerance = 1e-5)
})

test_that("doses that nobody is left to take go elsewhere", {
  model <- compartment_model(
    flow(NULL, S) ~ 2, flow(S, V) ~ ifelse(S > 0, 10, 0), flow(NULL, W) ~ ifelse(S > 0, 0, 10),
    init = list(S = 40)
  )
  run <- simulate(model, times = c(4, 105))
  expect_equal(c(run$S, run$V, run$W), c(8, 0, 40, 250, 0, 800), tolerance = 1e-5)
})

test_that("groups that infect each other slide at once, under seasons and events", {
  groups <- letters[1:4]
  contacts <- matrix(0.3, 4, 4, dimnames = list(groups, groups)) + diag(c(1, 0.6, 0.9, 1.4))
  expect_as_short_steps(compartment_model(
    open ~ ifelse(I > 100 + t / 2, 0.2, 1),
    flow(S, I) ~ (1 + 0.3 * sin(t / 9)) * open * S * C %*% (open * I) / 2e4, flow(I, R) ~ I / 2,
    strata = list(group = groups), parameters = list(C = contacts),
    events = at_time(c(30.5, 61.5), I ~ 2 * I), init = list(S = 2e4, I = c(a = 5))
  ), times = 5 * 1:40, outputs = c("S", "I"))
})

test_that("a brief crossing, a tie and a formula undefined beyond its threshold are exact", {
  model <- suppressMessages(compartment_model(
    flow(NULL, X) ~ 2, flow(X, NULL) ~ 2 * t, flow(NULL, above) ~ X > 10.9999,
    flow(Z, NULL) ~ Z, flow(NULL, strict) ~ Z > 0, flow(NULL, loose) ~ Z >= 0,
    flow(NULL, root) ~ ifelse(X < 10.5, (10.5 - X)^1.5, 0), init = list(X = 10)
  ))
  run <- simulate(model, times = 2)
  root <- 2 * integrate(function(u) (u^2 - 0.5)^1.5, sqrt(0.5), 1)$value
  expect_equal(c(run$above, run$strict, run$loose), c(0.02, 0, 2), tolerance = 1e-4)
  expect_equal(run$root, root, tolerance = 1e-4)
})

test_that("a run that slides is the same alone and among others", {
  model <- compartment_model(
    open ~ ifelse(I > cap, 0.2, 1), flow(S, I) ~ open * S * sum(open * I) / 2e4, flow(I, R) ~ I / 2,
    strata = list(group = c("a", "b")), init = list(S = c(a = 2e4, b = 1.5e4), I = 5)
  )
  caps <- data.frame(cap = seq(50, 900, length.out = 90))
  together <- simulate(model, times = c(20, 200), parameters = caps)
  alone <- simulate(model, times = c(20, 200), parameters = caps[77, , drop = FALSE])
  expect_identical(together$`S[b]`[together$run == 77], alone$`S[b]`)
})

test_that("the threshold of a lockdown can be estimated", {
  model <- lockdown_sir(
    flow(S, I) ~ ifelse(I > limit, 0.2, 1.5) * S * I / 1e5, ill ~ Poisson(I)
  )
  data <- data.frame(time = 20 + 1:40, ill = rep(c(480, 520), 20))
  problem <- calibration(model, data, priors(limit = prior_gamma(5, 0.01)), t0 = 0)
  found <- summary(bayes_posterior(problem, seed = 1))
  expect_lt(abs(found$mean - 20005 / 40.01), 4 * found$mcse)
  expect_equal(found$sd, sqrt(20005) / 40.01, tolerance = 0.1)
})

test_that("a run leaves its threshold for a season, and two thresholds act through each other", {
  expect_as_short_steps(compartment_model(
    flow(A, B) ~ ifelse(A < 80, 0.1, 3) * A, flow(B, A) ~ 0.4 * B * (1 + 0.99 * sin(2 * t)),
    init = list(A = 170, B = 230)
  ), times = 1:20 / 2, outputs = "A")
  expect_as_short_steps(compartment_model(
    flow(NULL, C) ~ 2, flow(C, E) ~ ifelse(C < 1, 0.1, 3) * C, flow(E, NULL) ~ E,
    flow(C, D) ~ ifelse(E > 1.5, 1, 0) * C, init = list(C = 0)
  ), times = 1:10, outputs = c("C", "D", "E"))
})
