test_that("asking for fewer outputs changes no value, on any engine", {
  model <- compartment_model(
    onset = flow(S, I) ~ beta * S * I / 500, recovery = flow(I, R) ~ 0.4 * I,
    cases ~ Poisson(incidence(onset)),
    short ~ Poisson(incidence(recovery, window = 0.5)),
    late ~ Poisson(incidence(recovery, window = "since_last")),
    seen ~ Binomial(100, I / 500),
    init = list(S = 480, I = 20)
  )
  data <- data.frame(time = 2 * 1:3, cases = c(40, 80, 100), late = c(20, NA, 150))
  engines <- list(
    engine_ode(), engine_difference(0.5), engine_chain_binomial(0.5), engine_gillespie()
  )
  for (engine in engines) {
    problem <- calibration(model, data, priors_uniform(beta = c(0.8, 1.2)), engine, t0 = 0)
    fit <- function(...) fit_of(problem, list(beta = c(0.9, 1.1)), ...)
    makers <- list(
      function(...) predict(fit(), c(5, 8, 9), ndraws = 5, ...),
      function(...) prior_predictive(problem, ndraws = 5, seed = 1, ...),
      function(...) {
        simulate(model, 5, 1, times = c(3, 5, 7), parameters = c(beta = 1), engine = engine, ...)
      }
    )
    if (is_stochastic(engine)) {
      filtered <- fit(extras = list(filter_particles = 20))
      kept <- abc_rejection(problem, distance_l1(), quantile = 0.5, runs = 200, seed = 1)
      makers <- c(
        makers, function(...) predict(filtered, c(5, 8, 9), ndraws = 5, ...),
        function(...) predict(kept, c(5, 8, 9), ndraws = 5, ...)
      )
    }
    for (make in makers) {
      whole <- make()
      for (name in c("I", "cases", "short", "late", "seen")) {
        expect_identical(make(outputs = name)[[name]], whole[[name]])
      }
    }
  }
})

test_that("a window off the engine's grid matters only to the output that has it", {
  model <- inflow_model(odd ~ incidence(arrive, window = 0.3), parameters = list(rate = 10))
  runs <- function(...) simulate(model, times = 1:2, engine = engine_difference(1), ...)
  expect_equal(runs(outputs = "cases")$cases, c(10, 10))
  expect_error(runs(), "grid", class = "tempera_error")
})
