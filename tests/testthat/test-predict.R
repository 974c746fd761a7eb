test_that("runs follow the weights, and leave R's generator alone", {
  fit <- fit_of(inflow_problem(), list(rate = c(2, 5, 10)), c(3, 0, 1))
  withr::local_seed(1)
  state <- .Random.seed
  runs <- predict(fit, times = c(8, 2), ndraws = 40)
  expect_identical(.Random.seed, state)
  expect_named(runs, c("run", "time", "A", "cases"))
  expect_equal(runs$time, rep(c(2, 8), 40))
  expect_equal(sort(runs$A[runs$time == 8]), rep(c(16, 80), c(30, 10)))
  table <- summary(runs, outputs = "A")
  expect_equal(table$mean, c(8, 32))
  expect_equal(table$q50, c(4, 16))
  expect_equal(summary(runs[rev(seq_len(80)), ], outputs = "A"), table)
  expect_equal(summary(runs[runs$A > 4, ], outputs = "A")$mean, c(20, 32))
  expect_equal(summary(runs[runs$time == 8, c("run", "time", "cases")])$q95, 10)
})

test_that("runs carry the observation noise, unless it is turned off", {
  problem <- inflow_problem(inflow_model(cases = cases ~ Poisson(incidence(arrive))))
  fit <- fit_of(problem, list(rate = c(10, 20)))
  cases <- predict(fit, times = 1:5, ndraws = 4000)$cases
  expect_equal(mean(cases), 15, tolerance = 0.01)
  expect_equal(var(cases), 15 + 25, tolerance = 0.04)
  expect_equal(range(predict(fit, noise = FALSE)$cases), c(10, 20))
  expect_false(identical(predict(fit, seed = 2)$cases, predict(fit, seed = 3)$cases))
})

test_that("each series keeps its window", {
  data <- data.frame(time = 1:14, cases = 10, weekly = c(rep(NA, 6), 70))
  problem <- inflow_problem(inflow_model(weekly ~ incidence(arrive, window = 7)), data)
  runs <- predict(fit_of(problem, list(rate = 10)), times = c(3, 20, 50), ndraws = 1)
  expect_equal(runs$cases, c(10, 10, 10))
  expect_equal(runs$weekly, c(NA, 70, 70))

  weekly <- inflow_problem(data = data.frame(time = c(7, 14), cases = 70))
  expect_equal(predict(fit_of(weekly, list(rate = 10)), 20:21, ndraws = 1)$cases, c(70, 70))
})

test_that("counts since the last report stay comparable with the data", {
  model <- inflow_model(cases = cases ~ incidence(arrive, window = "since_last"))
  data <- data.frame(time = c(3, 10, 12, 20, 21, 25), cases = c(30, 70, NA, 80, 10, 40))
  fit <- fit_of(inflow_problem(model, data, t0 = 0, since = data$time), list(rate = 10))
  expect_equal(predict(fit, ndraws = 1)$cases, c(30, 70, 20, 80, 10, 40))
  expect_equal(predict(fit, c(30, 32), ndraws = 1)$cases, c(50, 20))
  expect_equal(attr(predict(fit, 19:21, ndraws = 1), "about")$observed$time, 21)

  model <- inflow_model(deaths ~ incidence(arrive, window = "since_last"))
  data <- data.frame(time = 1:9, cases = 10, deaths = c(NA, NA, NA, 40, NA, NA, NA, NA, 50))
  fit <- fit_of(inflow_problem(model, data), list(rate = 10))
  expect_equal(predict(fit, ndraws = 1)$deaths, data$deaths)
})

test_that("known denominators come from the data, then from newdata", {
  model <- inflow_model(cases = positive ~ Binomial(tested, rate / 40))
  problem <- inflow_problem(model, data.frame(time = 1:3, positive = 1, tested = c(4, 8, 12)))
  fit <- fit_of(problem, list(rate = 10))
  positive <- function(...) predict(fit, ..., ndraws = 1, noise = FALSE)$positive
  expect_equal(positive(), 1:3)
  expect_warning(beyond <- positive(3:4), "tested", class = "tempera_warning_unknown_values")
  expect_equal(beyond, c(3, NA))
  expect_warning(expect_equal(positive(9), NA_real_), "newdata")
  expect_equal(positive(3:4, newdata = data.frame(time = 4, tested = 100)), c(3, 25))
  expect_equal(positive(newdata = data.frame(time = 7:6, tested = c(40, 80))), c(20, 10))
  expect_equal(positive(3:4, parameters = list(tested = 20)), c(5, 5))
})

test_that("each stratum keeps its own denominator", {
  model <- compartment_model(
    flow(NULL, A) ~ rate, positive ~ Binomial(tested, A / 100),
    init = list(A = c(young = 0, old = 0)), strata = list(age = c("young", "old"))
  )
  data <- data.frame(
    time = rep(1:2, 2), age = rep(c("old", "young"), each = 2), positive = 1, tested = 1:4 * 10
  )
  fit <- fit_of(inflow_problem(model, data), list(rate = 10))
  future <- data.frame(time = 3, age = c("young", "old"), tested = c(100, 200))
  runs <- predict(fit, 1:3, ndraws = 1, noise = FALSE, newdata = future)
  expect_equal(runs$`positive[old]`, c(1, 4, 60))
  expect_equal(runs$`positive[young]`, c(3, 8, 30))
})

test_that("dates go in and come out", {
  days <- as.Date("2020-03-01") + 0:4
  problem <- inflow_problem(data = data.frame(day = days, cases = 10), time = "day")
  fit <- fit_of(problem, list(rate = 10))
  expect_equal(predict(fit, ndraws = 1)$time, days)
  later <- predict(fit, as.Date("2020-03-10"), ndraws = 1)
  expect_equal(later$A, 100)
  expect_equal(summary(later)$time[1], as.Date("2020-03-10"))
  expect_equal(predict(fit, 9, ndraws = 1)$A, 100)
  emptied <- list(at_time(as.Date("2020-03-08"), A ~ 0))
  expect_equal(predict(fit, as.Date("2020-03-10"), events = emptied, ndraws = 1)$A, 20)
})

test_that("each run has its own estimated start", {
  problem <- calibration(
    inflow_model(), data.frame(time = 1:3, cases = 10),
    priors_uniform(rate = c(0, 30), tau = c(0, 9)),
    t0 = ~ -tau
  )
  fit <- fit_of(problem, list(rate = c(10, 10), tau = c(2, 6)))
  expect_equal(sort(predict(fit, 1, ndraws = 2)$A), c(30, 70))
})

test_that("a run stands still until its estimated start, on every engine", {
  for (engine in list(engine_ode(), engine_difference(1), engine_chain_binomial(1),
                      engine_gillespie())) {
    problem <- calibration(
      inflow_model(), data.frame(time = 1:3, cases = 10),
      priors_uniform(rate = c(0, 30), tau = c(0, 9)), engine,
      t0 = ~ -tau
    )
    fit <- fit_of(problem, list(rate = c(10, 10), tau = c(1.5, 4)))
    runs <- predict(fit, -6:1, ndraws = 2000)
    expected <- rowMeans(10 * pmax(outer(-6:1, c(1.5, 4), `+`), 0))
    expect_equal(summary(runs, outputs = "A")$mean, expected, tolerance = 0.02)
    expect_equal(summary(runs, outputs = "cases")$mean, diff(c(0, expected)), tolerance = 0.03)
    expect_equal(predict(fit, -8:-7, ndraws = 2)$A, numeric(4))
  }
})

test_that("scenarios change fixed and estimated parameters, draw by draw", {
  model <- inflow_model(seen ~ share * A, parameters = list(share = 0.5))
  fit <- fit_of(inflow_problem(model), list(rate = 1:20))
  seen <- function(...) predict(fit, 2, ndraws = 20, ...)$seen
  expect_equal(sort(seen()), 1:20)
  expect_equal(seen(parameters = c(share = 1)), 2 * seen())
  expect_equal(seen(parameters = list(rate = 3)), rep(3, 20))
  expect_equal(seen(parameters = list(rate = ~ rate * share)), seen() / 2)
  expect_equal(seen(parameters = list(rate ~ min(rate, 5))), pmin(seen(), 5))
  expect_equal(seen(events = list(at_time(1, A ~ k * A)), parameters = c(k = 3)), 2 * seen())
  expect_error(seen(parameters = list(rat = 3)), "Did you mean `rate`", class = "tempera_error")
  expect_error(seen(parameters = list(rat = ~3)), "Did you mean `rate`", class = "tempera_error")
  expect_error(seen(parameters = list(rate = NA)), "rate", class = "tempera_error")
  expect_error(seen(parameters = list(rate = -1)), "is -1", class = "tempera_error_run")
  expect_error(seen(scenario = 1), "scenario", class = "tempera_error")
  expect_warning(partly <- seen(parameters = list(rate ~ rate - 5)), "4 of 20 runs failed")
  expect_equal(sort(partly), 0:15)
})

test_that("a scenario says whether the model's events stay", {
  model <- inflow_model(events = list(at_time(1, A ~ A + 100), at_time(2.5, A ~ A + 1000)))
  fit <- fit_of(inflow_problem(model), list(rate = 10))
  final <- function(events, ...) predict(fit, 3, events = events, ndraws = 1, ...)$A
  double <- at_time(2, A ~ 2 * A)
  expect_equal(final(NULL), 1130)
  expect_error(final(list(double)), "keep_events", class = "tempera_error_argument")
  expect_error(final(double), "keep_events", class = "tempera_error_argument")
  expect_equal(final(double, keep_events = TRUE), 1250)
  expect_equal(final(c(model$events, list(double))), 1250)
  expect_equal(final(c(model$events, list(double)), keep_events = TRUE), 1250)
  expect_equal(final(double, keep_events = FALSE), 50)
  expect_equal(final(model$events[1]), 130)
  expect_equal(final(list()), 30)
  expect_equal(final(NULL, keep_events = FALSE), 30)
  expect_error(final(double, keep_events = NA), "keep_events", class = "tempera_error")
})

test_that("scenarios change inputs, and single levels", {
  model <- compartment_model(
    flow(NULL, A) ~ rate * open,
    init = list(A = c(young = 0, old = 0)), strata = list(age = c("young", "old")),
    inputs = list(open = time_series(c(0, 10), c(1, 1)))
  )
  data <- data.frame(time = 1:2, `A[old]` = 1, check.names = FALSE)
  fit <- fit_of(inflow_problem(model, data), list(rate = 10))
  final <- function(...) unlist(predict(fit, 10, ndraws = 1, ...)[3:4], use.names = FALSE)
  expect_equal(final(inputs = list(open = time_series(c(0, 4, 10), c(1, 0, 0)))), c(40, 40))
  expect_equal(final(parameters = list(`rate[old]` = 1)), c(100, 10))
  expect_equal(final(parameters = list(`rate[old]` = ~ rate / 2)), c(100, 50))
  expect_error(predict(fit, 11), "open", class = "tempera_error_input_range")
})

test_that("a function model predicts each position of its result", {
  model <- function_model(function(p) p[["a"]] * 1:3)
  problem <- calibration(model, c(2, NA, 6), priors_uniform(a = c(0, 4)))
  fit <- fit_of(problem, list(a = 2))
  expect_equal(predict(fit, ndraws = 2)$value, c(2, 4, 6, 2, 4, 6))
  expect_equal(predict(fit, 3, list(a = ~ a + 1), ndraws = 1)$value, 9)
  expect_error(predict(fit, 4), "from 1 to 3", class = "tempera_error")
  expect_error(predict(fit, events = list()), "events", class = "tempera_error")
})

test_that("prior predictive runs follow the priors", {
  table <- summary(prior_predictive(inflow_problem(), 2, 10000, seed = 1), outputs = "A")
  expect_equal(c(table$mean, table$sd, table$q95), c(30, 60 / sqrt(12), 57), tolerance = 0.02)
})

test_that("a fit by particle filter goes on from the filtered states", {
  # Perfect observation pins the state at time 2 to 0, where 4 would be typical.
  model <- inflow_model(cases = seen ~ Binomial(A, 1))
  problem <- inflow_problem(model, data.frame(time = 1:2, seen = c(0, 0)),
    engine = engine_gillespie()
  )
  fit <- fit_of(problem, list(rate = c(2, 2)), extras = list(filter_particles = 200))
  level <- function(...) summary(predict(fit, c(2, 4), ndraws = 600, ...), outputs = "A")$mean
  expect_equal(level(), c(0, 4), tolerance = 0.08)
  expect_equal(level(from = "start"), c(4, 8), tolerance = 0.08)
  expect_message(later <- level(parameters = c(rate = 10)), "after the last observation")
  expect_equal(later, c(0, 20), tolerance = 0.04)
  expect_equal(level(parameters = c(rate = 10), from = "start"), c(20, 40), tolerance = 0.04)
  expect_error(predict(fit_of(problem, list(rate = 2)), from = "filtered"), class = "tempera_error")
})
