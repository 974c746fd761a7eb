# What R and its packages promise of every method, and of compiled code.

decay_model <- function() {
  compartment_model(flow(X, NULL) ~ g * X, init = list(X = 1000), parameters = list(g = 1))
}

test_that("every object prints inside a list that is given print's own arguments", {
  objects <- c(as.list(good_objects()), list(
    engine_ode(), at_time(1, S ~ 0), function_model(identity), backend_threads(1)
  ))
  for (object in Filter(is.object, objects)) {
    expect_output(suppressWarnings(print(list(object), digits = 3, quote = FALSE)))
  }
})

test_that("tidy() exponentiates as broom does, and augment() takes the data", {
  skip_if_not_installed("generics")
  data <- data.frame(time = c(3, 1, 2, 4), cases = c(14, 9, NA, 10), note = c("c", "a", "b", "d"))
  problem <- inflow_problem(inflow_model(cases = cases ~ Poisson(incidence(arrive))), data[1:2])
  fit <- fit_of(problem, list(rate = c(8, 12)))
  expect_equal(generics::tidy(fit, exponentiate = FALSE)$estimate, 10)
  expect_equal(
    unlist(generics::tidy(fit, conf.level = 0.2, exponentiate = TRUE)[-1], use.names = FALSE),
    c(exp(10), sqrt(8), exp(9.2), exp(10.8))
  )
  rows <- generics::augment(fit, data = data, newdata = NULL)
  expect_equal(rows$note, c("a", "c", "d"))
  expect_equal(rows$cases, rows$observed)
  expect_refusal(generics::augment(fit, data = data[-1, ]), "lacks 1 observation")
  expect_refusal(generics::augment(fit, newdata = data), "predict")
})

test_that("augment() finds the rows of a long table with dates", {
  skip_if_not_installed("generics")
  model <- compartment_model(
    arrive = flow(NULL, X) ~ rate, cases ~ Poisson(incidence(arrive)),
    init = list(X = 0), strata = list(age = c("young", "old"))
  )
  data <- data.frame(
    time = as.Date("2020-03-01") + c(2, 1, 1, 2), age = c("old", "young", "old", "young"),
    cases = 1:4
  )
  problem <- calibration(model, data, priors_uniform(rate = c(0, 9)), t0 = as.Date("2020-03-01"))
  rows <- generics::augment(fit_of(problem, list(rate = 1:2)), data = data)
  expect_equal(rows$cases, rows$observed)
  expect_equal(rows$series, paste0("cases[", rows$age, "]"))
})

test_that("simulate() gives the seed attribute of lm's method, which repeats its runs", {
  line <- lm(dist ~ speed, cars)
  for (runs in list(
    function(...) simulate(decay_model(), 3, times = 1, engine = engine_gillespie(), ...),
    function(...) simulate(function_model(function(p) runif(1)), 3, parameters = c(a = 1), ...)
  )) {
    expect_identical(attr(runs(seed = 4), "seed"), attr(simulate(line, seed = 4), "seed"))
    withr::with_preserve_seed({
      first <- runs()
      assign(".Random.seed", attr(first, "seed"), globalenv())
      expect_identical(runs(), first)
    })
  }
})

test_that("a parameter with the name of a special column keeps its draws", {
  beliefs <- priors_uniform(.chain = c(0, 1), .weight = c(0, 1))
  problem <- calibration(function_model(sum), 1, beliefs)
  fit <- fit_of(problem, list(.chain = 1:3 / 4, .weight = 3:1 / 4))
  expect_warning(draws <- posterior::as_draws_df(fit), class = "tempera_warning_renamed")
  expect_equal(draws$.chain_1, 1:3 / 4)
  expect_warning(frame <- as.data.frame(fit), class = "tempera_warning_renamed")
  expect_equal(frame$.weight_1, 3:1 / 4)
})

test_that("a parameter's value is edited with $ in silence", {
  model <- decay_model()
  expect_silent(model$parameter_values$g <- 0.4)
  expect_equal(simulate(model, times = 1, engine = exact_ode())$X, 1000 * exp(-0.4))
  expect_identical(model$parameter_values, c(g = 0.4))
  compiled <- compiler::cmpfun(function(x) {
    x$inner$parameter_values$g <- 2
    x$inner$parameter_values
  })
  expect_identical(expect_silent(compiled(list(inner = model))), c(g = 2))
})

test_that("an unfinished fit is never said to be at temperature 1 of 1", {
  caveat <- function(level) {
    fit_caveat(structure(list(finished = FALSE, levels = c(0.1, level)), class = "tempera_fit"))
  }
  expect_match(caveat(0.99996), "temperature 0.99996 of 1", fixed = TRUE)
  expect_match(caveat(1), "before its particles had converged")
})

test_that("a gamma prior far from the data gives the conjugate posterior", {
  model <- compartment_model(flow(NULL, X) ~ rate, y ~ Poisson(rate), init = list(X = 0))
  problem <- calibration(model, data.frame(time = 1:10, y = 1e4), priors(rate = prior_gamma(2, 1)))
  table <- summary(bayes_posterior(problem, particles = 400, seed = 1))
  expect_lt(abs(table$mean - 100002 / 11), 4 * table$mcse)
  expect_equal(table$sd, sqrt(100002) / 11, tolerance = 0.1)
  scores <- c(31, 59.9, 60, 134, 900)
  expect_equal(
    prior_from_normal(scores, prior_gamma(2, 1)),
    qgamma(pnorm(-scores, log.p = TRUE), 2, lower.tail = FALSE, log.p = TRUE)
  )
})

test_that("simulators draw with R's default kinds of generator, however many there are", {
  kinds <- withr::with_preserve_seed({
    set.seed(1, "default", "default", "default")
    .Random.seed[[1]]
  })
  model <- function_model(function(p) globalenv()$.Random.seed[[1]])
  expect_equal(simulate(model, parameters = c(a = 1))$value, kinds)

  # A release with a fourth kind, which it codes in the next digit.
  later <- generator_kinds
  environment(later) <- rlang::env(environment(later), RNGkind = function(a, b, c, fourth = NULL) {
    if (identical(fourth, "default")) assign(".Random.seed", 110403L, globalenv())
    character(4)
  })
  expect_identical(later(), 110403L)
  rlang::local_bindings(generator_kinds = 110403L, .env = the)
  expect_identical(stream_state(1)[[1]], 110403L)
})

test_that("simulations outlive the unloading of the package", {
  skip_on_cran()
  expect_equal(c(55 * 20, 10 * 210), in_new_process(quote({
    model <- compartment_model(flow(X, NULL) ~ X, init = list(X = 1))
    runs <- simulate(model, 20, times = 1:10)
    pkgload::unload("tempera")
    c(sum(runs$time), sum(runs$run))
  })))
})

test_that("the error of a time limit can be caught while Rust runs", {
  skip_on_cran()
  expect_identical(c("error", "works"), in_new_process(quote({
    model <- compartment_model(flow(X, Y) ~ X, flow(Y, X) ~ Y, init = list(X = 1e4))
    runs <- function(n) simulate(model, n, times = 100, engine = engine_gillespie())
    runs(1)
    outcome <- tryCatch(
      {
        setTimeLimit(elapsed = 0.3)
        runs(1e5)
      },
      error = function(e) if (grepl("time limit", conditionMessage(e))) "error",
      interrupt = function(e) "interrupt"
    )
    c(outcome, if (nrow(runs(1)) == 1) "works")
  })))
})

test_that("the default number of threads heeds the limits that the session is given", {
  withr::local_options(tempera.threads = NULL)
  threads <- function() backend_threads()$threads
  skip_if(threads() == 1)
  expect_identical(withr::with_options(list(mc.cores = 1), threads()), 1L)
  expect_identical(withr::with_envvar(c(SLURM_CPUS_PER_TASK = 1), threads()), 1L)
  expect_identical(withr::with_envvar(c(OMP_THREAD_LIMIT = 1), threads()), 1L)
  expect_gt(threads(), 1)
  skip_on_cran()
  skip_if_not_installed("future")
  before <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(before))
  code <- call("{", loading_code(), quote(tempera::backend_threads()$threads))
  count <- future::future(code, substitute = FALSE, globals = FALSE, seed = NULL)
  expect_identical(future::value(count), 1L)
})

test_that("a result that R cannot allocate gives a classed error", {
  skip_on_cran()
  expect_true("tempera_error_limit" %in% in_new_process(quote({
    model <- compartment_model(flow(X, NULL) ~ X, init = list(X = 1))
    mem.maxVSize(400)
    class(tryCatch(simulate(model, 1e5, times = 1:1000), error = identity))
  })))
})
