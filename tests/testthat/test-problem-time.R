level <- arrivals_model(cases ~ Poisson(X))
at <- cases_at
day <- as.Date("2024-02-26")

# The mean of each observation at 10 arrivals a day: exact, or within five standard errors.
expect_means <- function(model, data, expected, ...) {
  stepped <- list(engine_difference(0.5), engine_chain_binomial(1))
  for (engine in c(stepped, list(engine_ode(), engine_gillespie()))) {
    replicates <- if (is_stochastic(engine)) 400
    problem <- arrivals_problem(model, data, engine = engine, replicates = replicates, ...)
    allowed <- if (is_stochastic(engine)) 5 * sqrt(expected / 400) else 1e-6 * expected
    expect_true(all(abs(measure_at(problem, 10) - expected) <= allowed), label = format(engine))
  }
}

test_that("t0 has a default only where the times imply one", {
  expect_equal(arrivals_problem(level, at(c(7, 14)))$t0, 0)
  expect_equal(arrivals_problem(level, at(seq(0, 1, 0.1)))$t0, 0)
  expect_equal(arrivals_problem(level, at(day + c(14, 0, 7)))$t0, -7)
  expect_refusal(arrivals_problem(level, at(2001:2005)), "Give `t0`.*2001")
  expect_refusal(arrivals_problem(level, at(c(1, 2, 4))), "Give `t0`.*evenly")
  expect_refusal(arrivals_problem(level, at(1:3), t0 = 2), "at 1 is before `t0`")
  expect_refusal(arrivals_problem(level, at(1:3), t0 = day), "`t0` must be numeric")
})

test_that("a count absorbs neither the burn-in nor a dropped row", {
  expect_means(counts_model(7), at(c(7, 21)), c(70, 70), t0 = -30)
  expect_means(counts_model(), at(c(7, 14, 21, 28), c(1, 1, NA, 1)), c(70, 70, 70), t0 = -30)
})

test_that("an ambiguous window is an error that offers both cures", {
  both <- "window = [17].*since_last"
  expect_refusal(arrivals_problem(counts_model(), at(c(1, 2, 4))), both)
  expect_refusal(arrivals_problem(counts_model(), at(7), t0 = 0), both)
  daily <- data.frame(time = 1:14, cases = 1, deaths = c(rep(NA, 6), 1))
  two <- function(deaths) arrivals_model(cases ~ Poisson(incidence(arrival)), deaths)
  expect_refusal(arrivals_problem(two(deaths ~ Poisson(incidence(arrival))), daily), both)
  expected <- c(rep(10, 14), 70, 70)
  expect_means(two(deaths ~ Poisson(incidence(arrival, 7))), daily, expected)
  expect_means(two(deaths ~ Poisson(incidence(arrival, "since_last"))), daily, expected)
})

test_that("one report out of turn does not make a weekly series daily", {
  model <- arrivals_model(deaths ~ incidence(arrival))
  data <- data.frame(time = 1:29, deaths = replace(rep(NA, 29), c(7 * 1:4, 29), 70))
  expect_refusal(arrivals_problem(model, data), "one value in 7 rows.*window = 7")
})

test_that("monthly counts cover their own month, also after a missing one", {
  ends <- seq(as.Date("2024-02-01"), by = "month", length.out = 6) - 1
  days <- c(31, 29, 31, 30, 31, 30)
  start <- as.Date("2023-12-31")
  model <- counts_model("since_last")
  expect_means(model, at(ends), 10 * days, t0 = start)
  for (lost in c(1, 3)) {
    data <- at(ends, replace(rep(1, 6), lost, NA))
    expect_refusal(arrivals_problem(model, data, t0 = start), "ambiguous.*since = ")
    expect_means(model, data, 10 * days[-lost], t0 = start, since = ends)
    expect_means(model, data[-lost, ], 10 * days[-lost], t0 = start, since = ends)
  }
  expect_means(model, at(ends[2]), 290, t0 = start, since = ends)
})

test_that("a window that starts before t0 is an error for an observed value", {
  expect_refusal(arrivals_problem(counts_model(), at(0:3)), "before `t0`.* -1 or earlier")
  expect_refusal(arrivals_problem(counts_model(7), at(c(3, 10))), "before `t0`")
  expect_refusal(arrivals_problem(counts_model("since_last"), at(0:3)), "earlier `t0`")
  expect_means(counts_model(), at(0:2, c(NA, 1, 1)), c(10, 10))
})

test_that("data are matched by time, not by position", {
  expect_means(level, at(day + c(9, 0, 4)), c(30, 70, 120), t0 = day - 3)
  expect_means(level, at(day + 500 + c(0, 4, 9)), c(30, 70, 120), t0 = day + 497)
  expect_means(level, at(5), 50, t0 = 0)
})

test_that("shuffled rows and shifted dates give the same fit, and one row is enough", {
  fit <- function(data, t0) bayes_posterior(arrivals_problem(level, data, t0 = t0), 200, seed = 1)
  data <- at(day + c(0, 4, 9), c(28, 75, 117))
  moved <- transform(data[c(3, 1, 2), ], time = time + 400)
  expect_identical(fit(moved, day + 397)$draws, fit(data, day - 3)$draws)
  one_row <- point_fit(arrivals_problem(level, at(5, 60), t0 = 0), seed = 1)
  expect_equal(coef(one_row), c(rate = 12), tolerance = 1e-4)
})

test_that("an estimated start is a parameter", {
  beliefs <- priors_uniform(rate = c(0, 30), tau = c(0, 50))
  problem <- calibration(level, at(day + c(0, 7)), beliefs, t0 = ~ -tau)
  expect_equal(measure_at(problem, c(10, 2.5)), c(25, 95))
  expect_output(print(problem), "t0 = -tau; t is days since 2024-02-26")
  expect_refusal(arrivals_problem(level, at(1:2), t0 = ~ -tau), "`tau` has no prior")
})

test_that("date-times count calendar days across a change to summer time", {
  midnights <- as.POSIXct(format(as.Date("2024-03-30") + 0:3), tz = "Europe/London")
  problem <- arrivals_problem(counts_model(), at(midnights))
  expect_equal(problem$observations$time, 0:3)
  expect_equal(problem$origin, as.Date("2024-03-30"))
})

test_that("times off an engine's grid are refused", {
  for (engine in list(engine_difference(1), engine_chain_binomial(1))) {
    expect_refusal(
      arrivals_problem(level, at(c(1, 2.5)), t0 = 0, engine = engine), "2.5.*`dt`.*column time"
    )
  }
})

test_that("inputs must cover the data", {
  model <- compartment_model(
    flow(NULL, X) ~ rate * rain, cases ~ Poisson(X),
    init = list(), inputs = list(rain = time_series(day + c(-1, 2, 127), c(1, 2, 2)))
  )
  expect_equal(measure_at(arrivals_problem(model, at(day + c(0, 127)), t0 = -1), 1), c(1, 253))
  expect_refusal(arrivals_problem(model, at(day + c(0, 130)), t0 = -1), "`rain` covers")
})
