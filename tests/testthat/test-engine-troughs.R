test_that("a state that falls to 1e-80 comes back on time, also in a stiff model", {
  seasonal <- list(flow(I, 2 * I) ~ (2 - sin(t / 100)) * I, flow(I, NULL) ~ 2 * I)
  exchange <- list(flow(A, B) ~ 1e5 * (1 + I) * A, flow(B, A) ~ 1e5 * B)
  times <- seq(20, 620, by = 20)
  expected <- 100 * exp(100 * (cos(times / 100) - 1))
  plain <- compartment_model(!!!seasonal, init = list(I = 100))
  stiff <- compartment_model(!!!seasonal, !!!exchange, init = list(I = 100, A = 1e6))
  expect_lt(min(expected), 1e-80)
  expect_lt(worst_ratio(simulate(plain, times = times)$I, expected), 2e-3)
  expect_lt(worst_ratio(simulate(stiff, times = times)$I, expected), 2e-3)
})

test_that("epidemics recur as they do when deSolve follows the logarithms", {
  skip_if_not_installed("deSolve")
  model <- compartment_model(
    flow(S, E) ~ 2 * S * I / 1e6, flow(E, I) ~ E / 2, flow(I, R) ~ I / 2, flow(R, S) ~ R / 3000,
    init = list(S = 1e6 - 20, E = 10, I = 10)
  )
  slopes <- function(t, y, ...) {
    s <- y[[1]]
    ratio <- exp(y[[3]] - y[[2]])
    recovered <- 1e6 - s - exp(y[[2]]) - exp(y[[3]])
    list(c(
      recovered / 3000 - 2 * s * exp(y[[3]]) / 1e6, 2 * s * ratio / 1e6 - 0.5, 0.5 / ratio - 0.5
    ))
  }
  times <- seq(0, 5000, by = 25)
  logs <- deSolve::lsoda(c(1e6 - 20, log(10), log(10)), times, slopes, rtol = 1e-11, atol = 1e-11)
  expected <- exp(logs[, 4])
  expect_lt(min(expected), 1e-30)
  expect_gt(max(expected[times > 1000]), 1000)
  expect_lt(worst_ratio(simulate(model, times = times)$I, expected), 0.01)
})

test_that("a trough ends when an event restocks the susceptibles, or a loss wanes", {
  restocked <- compartment_model(
    flow(S, I) ~ S * I / 1e9, flow(I, NULL) ~ I,
    events = at_time(100, S ~ 2e9), init = list(I = 1)
  )
  expect_lt(worst_ratio(simulate(restocked, times = c(90, 200))$I, exp(c(-90, 0))), 1e-3)
  waning <- compartment_model(
    flow(I, 2 * I) ~ I, flow(I, NULL) ~ A * I, flow(A, NULL) ~ A / 100, init = list(I = 1, A = 3)
  )
  times <- c(110, 280)
  expected <- exp(times + 300 * expm1(-times / 100))
  expect_lt(worst_ratio(simulate(waning, times = times)$I, expected), 1e-3)
})

test_that("an epidemic seeded by a trickle of imports grows at its rate", {
  model <- compartment_model(flow(NULL, I) ~ 1e-10 + 0.5 * I, init = list(I = 0))
  times <- c(20, 40, 60)
  expect_lt(worst_ratio(simulate(model, times = times)$I, 2e-10 * expm1(times / 2)), 1e-3)
})

test_that("a jump in the inflow of a nearly empty state does not stop the run", {
  model <- compartment_model(
    flow(X, NULL) ~ X, flow(NULL, X) ~ ifelse(Y > 100, 5, 0), flow(NULL, Y) ~ 1,
    init = list(X = 1)
  )
  expect_equal(simulate(model, times = 102)$X, 5 * (1 - exp(-2)), tolerance = 1e-4)
})
