counted <- compartment_model(
  arrive = flow(NULL, X) ~ rate * t,
  spaced ~ incidence(arrive), weekly ~ incidence(arrive, 7),
  since ~ incidence(arrive, window = "since_last"), total ~ cumulative(arrive),
  init = list(X = 5), parameters = list(rate = 2)
)

test_that("a simulation is a data frame with a row for each run and time", {
  out <- simulate(counted, 2, times = c(0, 4, 8))
  expect_equal(out, data.frame(
    run = rep(1:2, each = 3), time = c(0, 4, 8), X = c(5, 21, 69), spaced = c(NA, 16, 48),
    weekly = c(NA, NA, 63), since = c(0, 16, 48), total = c(0, 16, 64)
  ), ignore_attr = "seed")
  chosen <- simulate(counted, times = 1, outputs = c("total", "X"))
  expect_named(chosen, c("run", "time", "total", "X"))
})

test_that("an ambiguous window must be given, if its output is asked for", {
  for (times in list(3, c(1, 2, 4))) {
    expect_refusal(simulate(counted, times = times), "window = [17].*since_last")
  }
  expect_equal(simulate(counted, times = c(1, 2, 4), outputs = "since")$since, c(1, 3, 12))
  times <- seq(0.1, 3, by = 0.1)
  expect_equal(simulate(counted, times = times)$spaced, diff(c(0, times)^2))
})

test_that("parameters come as a list, a vector or a row for each run", {
  total <- function(...) simulate(counted, ..., times = 1, outputs = "total")$total
  expect_equal(total(parameters = list(rate = 4)), 2)
  expect_equal(total(parameters = list(rate = c(estimate = 4))), 2)
  expect_equal(total(parameters = c(rate = 6L)), 3)
  expect_equal(total(parameters = data.frame(rate = c(2, 8))), c(1, 4))
  expect_equal(total(nsim = 3, parameters = data.frame(rate = 8)), c(4, 4, 4))
  expect_error(total(nsim = 3, parameters = data.frame(rate = 1:2)), "row", class = "tempera_error")
})

test_that("only the parameters that the outputs need must have values", {
  model <- compartment_model(flow(X, NULL) ~ X, y ~ Poisson(rho * X), init = list(X = 1))
  expect_equal(simulate(model, times = 0, outputs = "X")$X, 1)
  expect_error(simulate(model, times = 0), "`rho`.*Poisson\\(rho \\* X\\)", class = "tempera_error")
})

test_that("set.seed() works, and a given seed leaves R's generator alone", {
  run <- function(...) simulate(counted, 3, ..., times = 1:5, engine = engine_gillespie())
  first <- withr::with_seed(1, run())
  expect_identical(withr::with_seed(1, run()), first)
  expect_false(identical(withr::with_seed(2, run()), first))
  withr::local_seed(1)
  before <- .Random.seed
  run(seed = 3)
  expect_identical(.Random.seed, before)
})

test_that("each observation model has its mean and variance", {
  model <- compartment_model(
    poisson ~ Poisson(4), negative ~ NegBinomial(size = 2, mean = 4), binomial ~ Binomial(10, 0.3),
    beta ~ BetaBinomial(10, 0.3, 0.2), normal ~ Normal(-1, 2), lognormal ~ LogNormal(0.5, 0.4),
    gamma ~ Gamma(3, 2), student ~ StudentT(9, 1, 2)
  )
  means <- c(4, 4, 3, 3, -1, exp(0.58), 1.5, 1)
  variances <- c(4, 12, 2.1, 2.1 * 2.8, 4, expm1(0.16) * exp(1.16), 0.75, 4 * 9 / 7)
  draws <- simulate(model, 20000, 1, times = 1)[-(1:2)]
  Map(expect_mean, draws, means)
  Map(expect_variance, draws, variances)
})

test_that("a failed run is an error that shows the formula", {
  model <- compartment_model(
    flow(X, Y) ~ a * X, y ~ Binomial(X, p),
    init = list(X ~ x0), parameters = list(a = 1, p = 0.5, x0 = 10)
  )
  for (engine in all_engines()) {
    run <- function(values) simulate(model, times = 0:1, parameters = values, engine = engine)
    fails <- function(values, pattern) expect_refusal(run(values), pattern)
    fails(list(a = -1), "`flow\\(X, Y\\) ~ a \\* X` is -10 at time 0")
    fails(list(a = Inf), "is Inf")
    fails(data.frame(a = c(1, -1, 1, -2)), "run 2, the first of 2")
    fails(list(x0 = -3), "`X` starts at -3 by `X ~ x0`")
    fails(list(p = 2), "y ~ Binomial\\(X, p\\)")
  }
})

test_that("bad arguments are named", {
  refuses <- function(pattern, ...) expect_refusal(simulate(counted, ...), pattern)
  refuses("`times` is missing")
  refuses("must increase", times = c(2, 1))
  refuses("before the start", times = 1:2, t0 = 1.5)
  refuses("Did you mean `parameters`", times = 1:2, paramters = list())
  refuses("Did you mean `rate`", times = 1:2, parameters = list(rat = 1))
  refuses("Did you mean `total`", times = 1:2, outputs = "totals")
  refuses("It is a compartment", times = 1:2, parameters = list(X = 1))
  refuses("engine", times = 1:2, engine = "ode")
  refuses("nsim", times = 1:2, nsim = 0)
  refuses("500 million", times = 1:1000, nsim = 2e9)
  refuses("step", times = c(0.3, 0.6), engine = engine_difference(0.25))
  expect_error(engine_chain_binomial(), "dt", class = "tempera_error")
  expect_error(engine_ode(tol = 1), "tol", class = "tempera_error")
})

test_that("a call does not depend on the calls before it", {
  decay <- compartment_model(
    flow(X, NULL) ~ rate * X, init = list(X ~ size), parameters = list(rate = 1, size = 10)
  )
  last <- function(..., times = 1:2, model = decay) tail(simulate(model, times = times, ...)$X, 1)
  for (rate in c(1, 2, 2, 0, 3)) {
    expect_equal(last(parameters = list(rate = rate)), 10 * exp(-2 * rate), tolerance = 1e-4)
  }
  expect_error(last(parameters = list(rate = NA_real_)), class = "tempera_error")
  expect_error(last(parameters = list(rate = "1")), class = "tempera_error")
  expect_equal(last(parameters = c(size = 3)), 3 * exp(-2), tolerance = 1e-4)
  expect_equal(last(), 10 * exp(-2), tolerance = 1e-4)
  expect_error(last(parameters = list(5)), class = "tempera_error")
  expect_equal(last(t0 = 1), 10 * exp(-1), tolerance = 1e-4)
  expect_equal(last(engine = engine_difference(0.5)), 10 / 16)
  expect_equal(last(), 10 * exp(-2), tolerance = 1e-4)
  expect_equal(last(model = compartment_model(flow(X, NULL) ~ 0 * X, init = list(X = 10))), 10)

  skip_if_not_installed("data.table")
  table <- data.table::data.table(day = c(1, 2))
  last(times = table$day)
  data.table::set(table, 2L, "day", 3)
  expect_equal(last(times = table$day), 10 * exp(-3), tolerance = 1e-4)
})
