jump_engines <- list(engine_gillespie(), engine_chain_binomial(0.5))

quietly <- function(code) suppressMessages(code, classes = "tempera_message_filtered_scenario")

by_run <- function(runs, output) matrix(runs[[output]], ncol = max(runs$run))

filtered_fit <- function(engine, events = list()) {
  model <- compartment_model(
    arrive = flow(NULL, A) ~ rate,
    cases ~ Poisson(rho * effort * incidence(arrive)),
    init = list(A = 0), parameters = list(rho = 0.5, when = 2)[c(TRUE, length(events) > 0)],
    inputs = list(effort = time_series(c(0, 10), c(1, 1))), events = events
  )
  problem <- inflow_problem(model, data.frame(time = 1:4, cases = c(4, 6, 5, 3)), engine = engine)
  fit_of(problem, list(rate = c(10, 10)), extras = list(filter_particles = 30))
}

test_that("an event at the last observed time acts from then on, and an earlier one is refused", {
  for (engine in jump_engines) {
    fit <- filtered_fit(engine)
    runs <- function(...) quietly(predict(fit, 1:6, ndraws = 20, ...))
    before <- by_run(runs(), "A")
    emptied <- runs(events = at_time(4, A ~ 0))
    expect_equal(by_run(emptied, "A"), before - outer(1:6 >= 4, before[4, ]))
    expect_equal(emptied$cases, runs()$cases)
    early <- list(at_time(3, A ~ 0), at_time(1, A ~ 0, every = 4), at_time(~ rate / 5, A ~ 0))
    for (event in early) {
      expect_error(runs(events = event), "from = \"start\"", class = "tempera_error_input")
    }
  }
})

test_that("the model's own events happen once, and cannot be moved into or out of the past", {
  fit <- filtered_fit(engine_gillespie(), list(at_time(4, A ~ A + 1000), at_time(~when, A ~ A + 1)))
  runs <- function(...) by_run(quietly(predict(fit, 1:6, ndraws = 20, ...)), "A")
  expect_equal(runs(events = at_time(4, A ~ A + 7), keep_events = TRUE), runs() + 7 * (1:6 >= 4))
  expect_equal(runs(events = list()), runs())
  expect_error(runs(parameters = list(when = 5)), "moves an event", class = "tempera_error_input")
  expect_error(runs(parameters = list(when = 1)), "t = 1", class = "tempera_error_input")
})

test_that("what only an observation model reads changes the future alone", {
  for (engine in jump_engines) {
    fit <- filtered_fit(engine)
    cases <- function(...) by_run(quietly(predict(fit, 1:6, ndraws = 20, ...)), "cases")
    expect_equal(cases(parameters = list(rho = 0)), cases() * (1:6 <= 4))
    none <- list(effort = time_series(c(0, 10), c(0, 0)))
    expect_equal(cases(inputs = none), cases() * (1:6 <= 4))
    expect_equal(
      cases(parameters = list(rho ~ 2 * rho), noise = FALSE),
      cases(noise = FALSE) * (1 + (1:6 > 4))
    )
  }
})

# A Poisson process, seen without error at time 2. Given A(2) = 6, the rate is Gamma(8, 3), A(1) is
# binomial, and the next day's count is negative binomial.
counted_problem <- function(engine) {
  model <- compartment_model(flow(NULL, A) ~ rate, init = list(A = 0))
  beliefs <- priors(rate = prior_gamma(2, 1))
  calibration(model, data.frame(time = 2, A = 6), beliefs, engine, t0 = 0)
}

expect_exact_forecast <- function(fit) {
  runs <- by_run(predict(fit, 1:3, ndraws = 4000), "A")
  expect_equal(runs[2, ], rep(6, 4000))
  expect_equal(c(mean(runs[1, ]), var(runs[1, ])), c(3, 1.5), tolerance = 0.1)
  expect_equal(c(mean(runs[3, ] - 6), var(runs[3, ])), c(8 / 3, 32 / 9), tolerance = 0.1)
}

test_that("the forecast of every kind of ABC fit is the exact one", {
  for (engine in jump_engines) {
    problem <- counted_problem(engine)
    for (method in eval(formals(abc_smc)$method)) {
      expect_exact_forecast(abc_smc(problem, distance_l1(), 0, method = method, seed = 1))
    }
    expect_exact_forecast(abc_rejection(problem, distance_l1(), 0, runs = 2e4, seed = 1))
    table <- reference_table(problem, runs = 2e4, seed = 1)
    expect_exact_forecast(abc_rejection(table, distance_l1(), 0))
    expect_exact_forecast(abc_mcmc(problem, distance_l1(), 0, replicates = 3, seed = 1))
  }
})

test_that("a fit whose runs do not repeat draws them again", {
  fit <- abc_rejection(counted_problem(engine_gillespie()), distance_l1(), 0, runs = 2e4, seed = 1)
  fit$streams <- rev(fit$streams)
  expect_exact_forecast(fit)
  fit$draws[] <- 1e-9
  fit$diagnostics$evaluations <- 100
  expect_error(predict(fit), "from = \"start\"", class = "tempera_error_unrepeatable")
})

test_that("earlier levels and adjusted fits go on from runs within their tolerance", {
  fit <- abc_smc(counted_problem(engine_gillespie()), distance_l1(), c(4, 1), seed = 1)
  expect_equal(range(predict(at_level(fit, 4), 2)$A), c(2, 10))
  expect_equal(range(predict(at_level(fit, 2), 2)$A), c(4, 8))
  expect_equal(range(predict(adjust_regression(fit), 2)$A), c(5, 7))
})

test_that("copies of one kept run have independent futures", {
  fit <- abc_rejection(counted_problem(engine_gillespie()), distance_l1(), 0, runs = 200, seed = 1)
  fit$weights <- as.double(seq_along(fit$weights) == 1)
  runs <- by_run(predict(fit, 1:3, ndraws = 4000), "A")
  expect_length(unique(runs[1, ]), 1)
  expect_equal(c(mean(runs[3, ] - 6), var(runs[3, ])), rep(fit$draws[[1]], 2), tolerance = 0.08)
})

test_that("a kept run is repeated at times between the data's, in small and large models", {
  for (places in c(1, 120)) {
    model <- compartment_model(
      arrive = flow(NULL, A) ~ rate * (1 + sin(t)) / !!places, flow(A, NULL) ~ 0.3 * A,
      total ~ sum(A), daily ~ sum(incidence(arrive, window = 1)),
      cases ~ Poisson(sum(incidence(arrive, window = 3))),
      init = list(A = 0), strata = list(place = paste0("p", seq_len(places))),
      events = at_time(2, A ~ 0)
    )
    data <- data.frame(time = c(3, 6), total = c(8, 5), cases = c(45, 12))
    problem <- inflow_problem(model, data, engine = engine_gillespie(), t0 = 0,
      series = c("total", "cases"), loss = "sse"
    )
    fit <- abc_rejection(problem, distance_l1(), quantile = 0.1, runs = 300, seed = 1)
    runs <- function(...) {
      predict(fit, 1:8, ndraws = length(fit$values), outputs = c("total", "daily", "cases"), ...)
    }
    seen <- rbind(by_run(runs(), "total")[c(3, 6), ], by_run(runs(), "cases")[c(3, 6), ])
    expect_equal(sort(colSums(abs(seen - c(data$total, data$cases)))), sort(fit$values))
    means <- runs(noise = FALSE)
    expect_equal(colSums(by_run(means, "daily")[4:6, ]), by_run(means, "cases")[6, ])
    expect_true(all(by_run(means, "total")[2, ] == 0) && all(by_run(means, "daily")[1, ] > 0))
  }
})

test_that("a scenario on an ABC fit keeps the past, and one that could not act is refused", {
  fit <- abc_rejection(counted_problem(engine_gillespie()), distance_l1(), 0, runs = 2e3, seed = 1)
  final <- function(...) unique(quietly(predict(fit, ndraws = 50, ...))$A)
  expect_equal(final(2:3, parameters = list(rate = 0)), 6)
  expect_equal(final(3, parameters = list(rate = 0), events = at_time(2, A ~ 2 * A)), 12)
  expect_equal(final(parameters = list(rate = 0), from = "start"), 0)
  expect_error(final(parameters = list(rate = 0)), "from = ", class = "tempera_error_argument")
})

test_that("the fit is held against the data with kept paths and fresh noise", {
  model <- inflow_model(cases = cases ~ Poisson(incidence(arrive, window = 1)))
  data <- data.frame(time = 1, cases = 10)
  problem <- inflow_problem(model, data, engine = engine_gillespie(), t0 = 0)
  fit <- abc_rejection(problem, distance_l1(), 0, runs = 3e4, seed = 1)
  expect_equal(unique(predict(fit)$cases), 10)
  # Under a flat prior the true count is nearly Gamma(11, 1), and the noise adds its mean.
  expect_equal(var(predict_series(fit, ndraws = 4000)$cases), 22, tolerance = 0.15)
})

test_that("a count that no flow feeds stays at zero in a continued run", {
  model <- compartment_model(
    flow(NULL, A) ~ rate, ageing = transfer(A, "age") ~ rates, aged ~ cumulative(ageing),
    total ~ sum(A), strata = list(age = c("young", "old")), init = list(A = 0),
    parameters = list(rates = matrix(c(-1, 0, 1, 0), 2, dimnames = rep(list(c("young", "old")), 2)))
  )
  data <- data.frame(time = 1:2, total = c(20, 40))
  problem <- inflow_problem(model, data, engine = engine_gillespie())
  fit <- abc_rejection(problem, distance_l1(), quantile = 0.5, runs = 200, seed = 1)
  runs <- predict(fit, 1:3, ndraws = 20)
  expect_equal(runs$`aged[old]`, numeric(60))
  expect_true(all(runs$`aged[young]` <= runs$`A[old]`) && any(runs$`aged[young]` > 0))
})
