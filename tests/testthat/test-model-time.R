# Whatever changes with time: events, inputs, forcing, noise and the start.

test_that("an output at an event's time shows the state after it", {
  model <- compartment_model(
    flow(X, Y) ~ 0 * X,
    init = list(X = 10),
    events = list(at_time(2, X ~ Y, Y ~ X), at_time(2, Y ~ 2 * Y), at_time(c(0, 4), X ~ X + 1))
  )
  for (engine in all_engines()) {
    out <- simulate(model, times = 0:4, engine = engine)
    expect_equal(out$X, c(11, 11, 0, 0, 1))
    expect_equal(out$Y, c(0, 0, 22, 22, 22))
  }
})

test_that("events repeat, and their times can be parameters", {
  model <- compartment_model(
    flow(X, NULL) ~ 0.1 * X,
    init = list(), events = at_time(~first, X ~ X + 100, every = ~gap, until = 9)
  )
  schedules <- data.frame(first = c(1, 0.3, 9), gap = c(4, 2.5, 1))
  left <- function(doses) sum(100 * exp(-0.1 * (12 - doses)))
  expected <- c(left(c(1, 5, 9)), left(c(0.3, 2.8, 5.3, 7.8)), left(9))
  expect_equal(simulate(model, times = 12, parameters = schedules)$X, expected, tolerance = 1e-5)
  for (engine in Filter(is_stochastic, all_engines(1))) {
    runs <- simulate(model, 400, 1, times = 12, parameters = schedules[2, ], engine = engine)
    expect_mean(runs$X, expected[2])
  }
  expect_error(
    simulate(model, times = 12, parameters = list(first = 1, gap = 0)), "every gap",
    class = "tempera_error"
  )
})

test_that("an event before the start is refused, unless it repeats after it", {
  build <- function(...) {
    compartment_model(flow(X, NULL) ~ 0 * X, init = list(), events = at_time(..., X ~ X + 1))
  }
  for (engine in all_engines()) {
    run <- function(model, ...) simulate(model, times = 10, engine = engine, ...)$X
    expect_refusal(run(build(c(5, -1))), "`at 5, -1: X ~ X \\+ 1` is before the start \\(t0 = 0")
    expect_refusal(run(build(2), t0 = 3), "before the start \\(t0 = 3")
    expect_refusal(run(build(-9, every = 2, until = -1)), "before the start")
    expect_refusal(run(build(~tau), parameters = c(tau = -1)), "before the start")
    expect_refusal(run(build(2), t0 = ~tau, parameters = c(tau = 3)), "before the start")
    expect_equal(run(build(-9, every = 4)), 2)
  }
  expect_equal(simulate(build(0.3), times = 1, t0 = 0.1 + 0.2)$X, 1)
  days <- as.Date("2020-03-01") + 0:2
  problem <- function(...) calibration(build(days[1] - 5), list2DF(list(time = days, X = 1:3)), ...)
  expect_refusal(problem(priors()), "before the start \\(t0 = 2020-02-29")
  expect_equal(problem(priors(), t0 = days[1] - 5)$t0, -5)
})

test_that("forcing by sinpi() adds no stops to a stepped engine", {
  model <- compartment_model(flow(NULL, X) ~ 1 + sinpi(t / 1.3) + cospi(t / 7)^2, init = list())
  steps <- 0:19
  expect_equal(
    simulate(model, times = 20, engine = engine_difference(1))$X,
    sum(1 + sinpi(steps / 1.3) + cospi(steps / 7)^2)
  )
})

test_that("an event adds to the first stage, and takes from every stage", {
  build <- function(event) {
    compartment_model(
      flow(A, B, stages = 3) ~ A / 3,
      strata = list(age = c("young", "old")), init = list(A = 1000), events = list(event)
    )
  }
  staying <- function(time) 1000 * pgamma(time, 3, lower.tail = FALSE)
  run <- function(event, ...) simulate(build(event), ..., times = c(2, 4), outputs = "A")
  out <- run(at_time(2, A[age = "old"] ~ A[age = "old"] + 500), engine = exact_ode())
  expect_equal(row_values(out, 2), staying(4) + c(0, staying(2) / 2))
  out <- run(at_time(2, A ~ A / 4), engine = exact_ode())
  expect_equal(row_values(out, 2), rep(staying(4) / 4, 2))
  for (engine in all_engines()) {
    runs <- run(at_time(2, A = c(old = 50, young = 7)), nsim = 100, seed = 1, engine = engine)
    expect_equal(runs$`A[old]`[runs$time == 2], rep(50, 100))
    expect_equal(runs$`A[young]`[runs$time == 2], rep(7, 100))
    expect_error(run(at_time(2, A ~ A - 5000), engine = engine), "event sets `A\\[young\\]`")
  }
})

test_that("a share moved by an event keeps the total whole", {
  model <- compartment_model(
    flow(S, V) ~ 0 * S,
    init = list(S = 101), events = list(at_time(1, S ~ S / 2, V ~ V + S / 2, every = 1))
  )
  for (engine in Filter(is_stochastic, all_engines())) {
    out <- simulate(model, times = 1:5, engine = engine)
    expect_equal(out$S + out$V, rep(101, 5))
    expect_equal(out$S, round(out$S))
  }
})

test_that("inputs are interpolated as approx() does, also by level", {
  time <- c(3, 0, 1, 10)
  value <- cbind(old = c(4, 1, 0, 2), young = 1:4)
  at <- c(0, 0.5, 1, 2.9, 3, 7, 10)
  for (method in c("constant", "linear")) {
    model <- compartment_model(
      y ~ u,
      strata = list(age = c("young", "old")), inputs = list(u = time_series(time, value, method))
    )
    out <- simulate(model, times = at)
    expect_equal(out$`y[old]`, approx(time, value[, "old"], at, method)$y)
    expect_equal(out$`y[young]`, approx(time, value[, "young"], at, method)$y)
  }
})

test_that("Gillespie is exact when rates vary with time", {
  seasonal <- compartment_model(flow(NULL, X) ~ 3 * (1 + sinpi(t / 2)), init = list())
  ramp <- compartment_model(
    flow(NULL, X) ~ u,
    init = list(), inputs = list(u = time_series(c(0, 2, 3), c(0, 0, 8), "linear"))
  )
  weekdays <- compartment_model(flow(NULL, X) ~ 20 * (t %% 1 > 0.9), init = list())
  cases <- list(list(seasonal, 9 + 6 / pi), list(ramp, 4), list(weekdays, 6))
  for (case in cases) {
    expect_equal(simulate(case[[1]], times = 3)$X, case[[2]], tolerance = 1e-5)
    counts <- simulate(case[[1]], 10000, 1, times = 3, engine = engine_gillespie())$X
    expect_mean(counts, case[[2]])
    expect_variance(counts, case[[2]])
  }
})

test_that("the start can be a formula of parameters", {
  model <- compartment_model(
    arrive = flow(NULL, X) ~ 2, age ~ t - t0, total ~ cumulative(arrive),
    init = list()
  )
  starts <- data.frame(tau = c(0.3, 4, 7.6))
  for (engine in Filter(Negate(is_stochastic), all_engines(1))) {
    out <- simulate(model, times = 2, t0 = ~ -tau, parameters = starts, engine = engine)
    expect_equal(out$age, 2 + starts$tau)
    expect_equal(out$total, 2 * (2 + starts$tau))
  }
  expect_refusal(simulate(model, times = 2, t0 = ~tau, parameters = c(tau = 3)), "start time `tau`")
})

test_that("dates in inputs, events and times count from the first time", {
  day <- as.Date("2020-03-01") + 0:4
  model <- compartment_model(
    flow(NULL, X) ~ u, clock ~ t,
    inputs = list(u = time_series(day[c(1, 3, 5)] - 1, c(1, 10, 0), outside = "hold")),
    init = list(), events = list(at_time(day[4], X ~ 0))
  )
  out <- simulate(model, times = day, t0 = day[1] - 1)
  expect_equal(out$time, day)
  expect_equal(out$clock, 0:4)
  expect_equal(out$X, c(1, 2, 12, 0, 0))
  expect_error(simulate(model, times = 1:3), "dates", class = "tempera_error")
})

test_that("gamma noise has mean 1 and the variance of a gamma process", {
  model <- compartment_model(
    flow(NULL, X) ~ 100 * gamma_noise(0.3), flow(NULL, Y) ~ 100 * shared,
    flow(NULL, Z) ~ 100 * shared, shared ~ gamma_noise(0.3),
    init = list()
  )
  for (dt in c(0.25, 1)) {
    runs <- simulate(model, 10000, 1, times = 2, engine = engine_chain_binomial(dt))
    extra <- 100^2 * 0.3^2 * 2
    expect_mean(runs$X, 200)
    expect_variance(runs$X, 200 + extra)
    expect_mean((runs$X - 200) * (runs$Y - 200), 0)
    expect_mean((runs$Y - 200) * (runs$Z - 200), extra)
  }
  expect_equal(simulate(model, times = 2)$X, 200)
  expect_error(simulate(model, times = 2, engine = engine_gillespie()), class = "tempera_error")
})

test_that("a scenario replaces inputs and events, and keeps the parameters", {
  model <- compartment_model(
    flow(NULL, X) ~ u,
    init = list(), inputs = list(u = time_series(c(0, 9), c(1, 1))),
    events = list(at_time(~tau, X ~ 0)), parameters = list(tau = 3)
  )
  final <- function(...) simulate(update_model(model, ...), times = 5)$X
  expect_equal(final(), 2)
  expect_equal(final(parameters = list(tau = 4)), 1)
  expect_equal(final(events = list(), parameters = list(tau = 4)), 5)
  expect_equal(final(events = list(at_time(1, X ~ x1)), parameters = list(x1 = 20)), 24)
  expect_equal(final(inputs = list(u = time_series(c(0, 9), c(3, 3)))), 6)
  expect_error(final(inputs = list(v = time_series(0, 1))), "no input `v`", class = "tempera_error")
})

test_that("bad inputs and events are refused", {
  expect_refusal(time_series(1:3, 1:2), "3 values")
  expect_refusal(time_series(c(1, 1), 1:2), "twice")
  expect_refusal(time_series(1:2, c(1, NA)), "NA")
  expect_refusal(time_series(1:2, 1:2, "linaer"), "linear")
  expect_refusal(at_time(1), "something to set")
  expect_refusal(at_time(NA, X ~ 1), "time")
  expect_refusal(at_time(1, X ~ 1, until = 3), "every")
  expect_refusal(at_time(1, X ~ 1, every = 0), "above 0")
  build <- function(...) compartment_model(flow(X, NULL) ~ beta * X, init = list(), ...)
  expect_refusal(build(events = list(at_time(1, beta ~ 0))), "not a compartment")
  expect_refusal(build(events = list(at_time(~X, X ~ 0))), "cannot depend on a compartment")
  expect_refusal(build(events = list(X ~ 0)), "at_time")
  expect_refusal(build(inputs = list(bta = time_series(0, 1))), "Did you mean `beta`")
  expect_refusal(build(inputs = list(beta = 1:3)), "time_series")
})

test_that("an epidemic seeded below the absolute tolerance still grows at its rate", {
  model <- compartment_model(
    flow(S, I) ~ 0.2 * S * I,
    init = list(S ~ 1 - seed, I ~ seed)
  )
  times <- c(60, 90, 120)
  for (seed in c(1e-5, 1e-10)) {
    logistic <- stats::plogis(stats::qlogis(seed) + 0.2 * times)
    run <- simulate(model, times = times, parameters = list(seed = seed))
    expect_equal(run$I / logistic, rep(1, 3), tolerance = 1e-4)
  }
})

test_that("the ODE does not step over a wave that is sharpened into a pulse", {
  # Over half a period, cos^n has the integral B(1/2, (n + 1) / 2).
  power <- compartment_model(
    flow(X, NULL) ~ cos(pi * (t - 100) / 200)^20000 * X, init = list(X = 1000)
  )
  expected <- 1000 * exp(-200 / pi * beta(0.5, 10000.5))
  expect_equal(simulate(power, times = 190)$X, expected, tolerance = 1e-4)
  von_mises <- compartment_model(
    flow(X, NULL) ~ exp(1e4 * (sinpi(t / 100) - 1)) * X, init = list(X = 1000)
  )
  expected <- 1000 * exp(-200 * besselI(1e4, 0, expon.scaled = TRUE))
  expect_equal(simulate(von_mises, times = 190)$X, expected, tolerance = 1e-4)
})
