# Groups with nobody in them.

two_places <- function(infection, ..., parameters = list()) {
  compartment_model(
    infection, flow(I, R) ~ 0.2 * I, ...,
    strata = list(place = c("town", "moor")), parameters = parameters,
    init = list(S = c(town = 990, moor = 0), I = c(town = 10, moor = 0))
  )
}

test_that("an empty place stays empty, and its neighbour is as if alone", {
  run <- simulate(two_places(flow(S, I) ~ 0.5 * S * I / N, N ~ S + I + R), times = 30)
  expect_equal(c(run$`I[town]`, run$`I[moor]`), c(71.287, 0), tolerance = 1e-4)
})

test_that("an empty source moves nothing in any engine, whatever its rate's formula", {
  places <- c("town", "moor")
  contacts <- matrix(c(1, 1, 1, 1), 2, dimnames = list(places, places))
  sizes <- list(N = c(town = 1000, moor = 0))
  models <- list(
    two_places(flow(S, I) ~ 0.5 * S * I / (S + I + R)),
    two_places(flow(S, I) ~ 0.5 * S * I / N, parameters = sizes),
    two_places(flow(S, I) ~ exp(log(0.5 * I) + log(S) - log(N)), parameters = sizes),
    two_places(flow(S, I) ~ 0.5 * S * I / N * (sin(t)^2 + cos(t)^2), parameters = sizes),
    two_places(flow(S + I, 2 * I) ~ 0.5 * S * I / N, parameters = sizes),
    two_places(flow(S, I) ~ 0.5 * S * C %*% (I / (S + I + R)), parameters = list(C = contacts))
  )
  plain <- two_places(flow(S, I) ~ 0.5 * S * I / 1000)
  for (engine in all_engines(0.125)) {
    final <- function(model) simulate(model, 200, seed = 1, times = 20, engine = engine)
    expected <- final(plain)$`R[town]`
    for (model in models) {
      runs <- final(model)
      expect_true(all(runs[c("S[moor]", "I[moor]", "R[moor]")] == 0))
      # In steps, a reaction is Poisson where a plain flow is binomial.
      expect_equal(mean(runs$`R[town]`), mean(expected), tolerance = 0.04)
    }
  }
})

test_that("many patches run though some are empty, with sizes given by run", {
  patches <- paste0("p", 1:120)
  model <- compartment_model(
    flow(X, NULL) ~ X * X / (X + Z) * size[patch] / size[patch], flow(Z, NULL) ~ Z,
    left ~ sum(X), strata = list(patch = patches),
    init = list(X = stats::setNames(rep(c(10, 0), 60), patches))
  )
  sizes <- data.frame(size = rep(1, 200), `size[p2]` = 0, check.names = FALSE)
  left <- simulate(model, seed = 1, times = 1, parameters = sizes, engine = engine_gillespie())$left
  expect_lt(abs(mean(left) - 600 * exp(-1)), 4 * sqrt(600 * exp(-1) * (1 - exp(-1)) / 200))
})

test_that("a population that can die out has its exact likelihood", {
  # Everyone is infected, so each survivor tests positive, and the last count says none is left.
  model <- compartment_model(
    flow(S, I) ~ S * I / N, flow(I, NULL) ~ mu * I, N ~ S + I, positive ~ Binomial(N, I / N),
    init = list(I = 3)
  )
  data <- data.frame(time = 1:2, positive = c(1, 0))
  exact <- dbinom(1, 3, exp(-1), log = TRUE) + log(1 - exp(-1))
  for (engine in all_engines(0.125)[3:4]) {
    problem <- calibration(model, data, priors_uniform(mu = c(0, 2)), engine = engine)
    estimate <- log_likelihood(problem, c(mu = 1), filter_particles = 20000, seed = 1)
    expect_lt(abs(estimate - exact), 0.04)
  }
})

test_that("a rate that is really not a number fails with its formula", {
  rates <- list(
    flow(A, B) ~ A * B / C, flow(A, B) ~ A * sqrt(B - 1), flow(NULL, B) ~ A * log(B) * C
  )
  for (engine in all_engines(0.125)) {
    for (rate in rates) {
      model <- compartment_model(rate, flow(C, A) ~ C, init = list(A = 5))
      error <- expect_error(
        simulate(model, times = 1, engine = engine),
        class = "tempera_error_run"
      )
      expect_match(gsub("\\s+", " ", conditionMessage(error)), deparse1(rate), fixed = TRUE)
    }
  }
})
