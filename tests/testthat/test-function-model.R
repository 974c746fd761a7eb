simulate_runs <- function(f, streams, ..., data = c(0, 0), vectorised = FALSE, measure = "draws",
                          a = rep(1, length(streams))) {
  problem <- calibration(function_model(f, vectorised), data, priors_uniform(a = c(0, 9)), ...)
  evaluate_runs(new_evaluator(problem, measure, backend_threads(), 1), a, as.double(streams))
}

test_that("a run's random numbers come from its stream alone, and are independent", {
  noise <- function(parameters) rnorm(2)
  values <- matrix(simulate_runs(noise, 1:5000)$values, 2)
  expect_identical(simulate_runs(noise, 3)$values, values[, 3])
  expect_gt(ks.test(values, "pnorm")$p.value, 0.001)
  expect_lt(abs(cor(values[1, -1], values[1, -5000])), 4 / sqrt(5000))
})

test_that("the user's generator neither changes results nor is changed", {
  expected <- simulate_runs(function(parameters) rnorm(2), 1:3)
  withr::local_seed(1, .rng_kind = "L'Ecuyer-CMRG", .rng_normal_kind = "Box-Muller")
  before <- .Random.seed
  expect_identical(simulate_runs(function(parameters) rnorm(2), 1:3), expected)
  expect_error(simulate_runs(function(parameters) stop(runif(1)), 1))
  expect_identical(.Random.seed, before)

  rm(".Random.seed", envir = globalenv())
  fit_location()
  expect_false(exists(".Random.seed", globalenv()))
  expect_identical(RNGkind()[1:2], c("L'Ecuyer-CMRG", "Box-Muller"))
  RNGkind("default", "default")
})

test_that("a vectorised model gets named columns, in chunks", {
  sizes <- integer()
  values <- simulate_runs(vectorised = TRUE, streams = 1:600, a = 1:600, function(parameters) {
    sizes <<- c(sizes, nrow(parameters))
    cbind(parameters[, "a"], runif(nrow(parameters)))
  })$values
  expect_identical(sizes, c(250L, 250L, 100L))
  expect_equal(values[c(TRUE, FALSE)], 1:600)
  expect_false(anyDuplicated(values[c(FALSE, TRUE)]) > 0)
})

test_that("a missing observation drops its value, whatever the simulator put there", {
  runs <- simulate_runs(function(parameters) c(1, NaN, 3), 1, data = c(0, NA, 0))
  expect_identical(runs$values, c(1, 3))
  expect_length(runs$failures, 0)
})

test_that("NA, NaN and infinite values fail their run alone", {
  results <- list(c(1, 2), NA, c(1, NaN), c(Inf, 2), c(NA, 1L))
  largest <- list(custom = list(reads = "draws", f = function(simulated, observed) max(simulated)))
  for (measure in list(list(distance = "l1"), largest)) {
    runs <- simulate_runs(function(x) results[[x[["a"]]]], 1:5, a = 1:5, measure = measure)
    expect_identical(is.nan(runs$values), c(FALSE, TRUE, TRUE, TRUE, TRUE))
    expect_length(runs$failures, 4)
  }
})

test_that("replicates use common random numbers", {
  for (vectorised in c(FALSE, TRUE)) {
    f <- function(x) if (vectorised) x[, "a"] + rexp(nrow(x)) else x[["a"]] + rexp(1)
    summarise <- function(summary) {
      simulate_runs(f, 1:2,
        data = 0, a = c(0, 5), vectorised = vectorised, measure = "means", replicates = 2000,
        replicate_summary = summary
      )$values
    }
    expect_equal(diff(summarise("mean")), 5)
    expect_lt(abs(summarise("mean")[[1]] - 1), 4 / sqrt(2000))
    expect_lt(abs(summarise("median")[[1]] - log(2)), 4 / sqrt(2000))
  }
})

test_that("a random function's loss has common random numbers by default", {
  for (vectorised in c(FALSE, TRUE)) {
    f <- function(x) if (vectorised) x[, "a"] + rnorm(nrow(x)) else x[["a"]] + rnorm(1)
    problem <- calibration(function_model(f, vectorised), 0, priors_uniform(a = c(-5, 5)))
    # The mean of the noise shifts the posterior. Fresh noise would widen it to an sd of 1.005.
    fit <- gibbs_posterior(problem, eta = 50, particles = 200, seed = 1)
    expect_equal(summary(fit)$sd, 0.1, tolerance = 0.2)
    expect_lt(abs(coef(fit) - coef(point_fit(problem, starts = 1, seed = 1))), 0.04)
  }
})

test_that("default replicates are spent only where the function is random", {
  calls <- numeric()
  f <- function(x) {
    calls <<- c(calls, x[["a"]])
    if (x[["a"]] > 1) rnorm(1) else 3
  }
  loss <- list(loss = list(kind = "sse", weights = 1))
  losses <- function(...) simulate_runs(f, 1:3, data = 0, a = 1:3, measure = loss, ...)$values
  by_default <- losses()
  expect_equal(sum(calls == 1), 1)
  expect_equal(by_default[1], 9)
  expect_equal(by_default, losses(replicates = 20))
})

test_that("a simulator that fixes its own seed is refused where runs must be independent", {
  for (vectorised in c(FALSE, TRUE)) {
    seeded <- function(seed) {
      model <- function_model(vectorised = vectorised, function(p) {
        set.seed(seed())
        rbinom(length(p), 10, p)
      })
      calibration(model, 3, priors_uniform(p = c(0, 1)))
    }
    reject <- function(problem) abc_rejection(problem, distance_l1(), 0, runs = 2000, seed = 1)
    expect_refusal(reject(seeded(function() 1)), "set.seed")
    expect_mean(reject(seeded(function() sample.int(1e9, 1)))$draws, 1 / 3)
  }
})

test_that("a function model is formatted as its code", {
  expect_match(format(function_model(function(x) x[["a"]]))[1], "an R function")
  expect_output(print(function_model(function(x) x[, "a"], TRUE)), 'vectorised.*x\\[, "a"\\]')
})

test_that("a long batch is simulated and scored in turns, not held whole", {
  simulated <- 0
  held <- 0
  scored <- 0
  f <- function(parameters) {
    simulated <<- simulated + 1
    held <<- max(held, simulated - scored)
    numeric(5000)
  }
  count <- list(custom = list(reads = "means", f = function(...) scored <<- scored + 1))
  expect_equal(simulate_runs(f, 1:600, data = numeric(5000), measure = count)$values, 1:600)
  expect_equal(held, 250)
})

test_that("a result of the wrong shape or type gets a clear error", {
  refused <- function(f, pattern, ...) {
    expect_error(simulate_runs(f, 1:3, ...), pattern, class = "tempera_error_user_function")
  }
  refused(function(x) 1:3, "must return 2 numbers.*length 3.*a = 1")
  refused(function(x) NULL, "not NULL")
  refused(function(x) c("a", "b"), "character")
  refused(function(x) list(1, 2), "list")
  refused(function(x) matrix(0, 2, nrow(x)), "2 by 3", vectorised = TRUE)
  refused(function(x) numeric(6), "row per run", vectorised = TRUE)
  expect_error(function_model("f"), class = "tempera_error")
  expect_error(function_model(function() 1), class = "tempera_error")
})

test_that("a user's error reaches them unchanged", {
  errors <- list(errorCondition("100% {a} %s", class = "mine", n = 1:3), simpleCondition("odd"))
  for (raised in errors) {
    problem <- location_problem(on_call(300, function() stop(raised)))
    expect_identical(tryCatch(fit_location(problem), condition = identity), raised)
  }
})

test_that("simulate() gives each run its own parameters and stream", {
  for (vectorised in c(FALSE, TRUE)) {
    f <- if (vectorised) function(x) x %*% t(1:2) else function(x) x[["a"]] * 1:2
    model <- function_model(f, vectorised)
    expect_equal(
      simulate(model, parameters = data.frame(a = c(1, 10))),
      data.frame(run = c(1, 1, 2, 2), time = c(1, 2, 1, 2), value = c(1, 2, 10, 20)),
      ignore_attr = "seed"
    )
  }
  uniform <- function_model(function(x) runif(1))
  noisy <- function(nsim) simulate(uniform, nsim, seed = 1, parameters = c(a = 1))
  expect_identical(noisy(50)$value[1:5], noisy(5)$value)
  expect_error(simulate(model), "parameters", class = "tempera_error")
})

test_that("a user's warnings and messages reach their handlers", {
  speak <- function() {
    warning(warningCondition("careful", class = "my_warning"))
    message("hello")
  }
  problem <- location_problem(on_call(300, speak))
  expect_message(expect_warning(fit <- fit_location(problem), class = "my_warning"), "hello")
  expect_identical(results_of(fit), results_of(fit_location()))
})

test_that("a simulator that warns in every run does not hide a rare warning", {
  rare <- on_call(199, function() warning("rare"))
  heard <- capture_warnings(fit <- fit_location(location_problem(function(parameters) {
    warning("common")
    rare()
  })))
  expect_true("rare" %in% heard)
  expect_lt(length(heard), fit$diagnostics$evaluations / 2)
})

test_that("a simulator that only fails says so", {
  problem <- calibration(function_model(function(x) NaN), 1, priors_uniform(a = c(0, 1)))
  expect_error(gibbs_posterior(problem, eta = 1), "not numbers", class = "tempera_error_all_failed")
})
