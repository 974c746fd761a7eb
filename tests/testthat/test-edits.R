# An edit to one of the package's objects either takes effect or is refused.

withr::local_options(tempera.threads = 1, `rlang:::disable_trace_capture` = TRUE)
objects <- good_objects()

# `x` after the assignment `edit`.
edited <- function(x, edit) {
  eval(substitute(edit))
  x
}

test_that("a model follows its edited parameter values", {
  decay <- compartment_model(flow(X, NULL) ~ k * X, init = list(X = 1), parameters = list(k = 1))
  left <- function(model) simulate(model, times = 1, engine = exact_ode())$X
  expect_equal(left(edited(decay, x$parameter_values["k"] <- 2)), exp(-2))
  expect_equal(left(edited(decay, x[["parameter_values"]] <- list(k = 3L))), exp(-3))
  expect_refusal(decay$parameter_values["q"] <- 2, "`q` is not a parameter")
  expect_refusal(decay$parameter_values["k"] <- "2", "not \"2\"")
  expect_refusal(decay$parameter_values <- 2, "must keep `k`")
  expect_equal(left(decay), exp(-1))
})

test_that("a model follows its edited formulas, initial state, inputs and events", {
  decay <- compartment_model(
    flow(X, NULL) ~ k * u * X,
    init = list(X = 1), parameters = list(k = 1), inputs = list(u = time_series(0:1, c(1, 1)))
  )
  left <- function(model) simulate(model, times = 1, engine = exact_ode())$X
  expect_equal(left(edited(decay, x$init <- list(X = 3))), 3 * exp(-1))
  expect_equal(left(edited(decay, x$inputs$u$value[] <- 2)), exp(-2))
  expect_equal(left(edited(decay, x["events"] <- list(list(at_time(0.5, X ~ 4))))), 4 * exp(-0.5))
  squared <- edited(decay, x$formulas[[1]] <- flow(X, NULL) ~ u * X^2)
  expect_equal(left(squared), 1 / 2)
  expect_length(squared$parameter_values, 0)
  expect_equal(left(edited(decay, x$formulas <- c(x$formulas, k ~ 3))), exp(-3))
  expect_equal(left(decay), exp(-1))
})

test_that("an edit to a model is checked as a new model is", {
  model <- objects$model
  expect_refusal(model$parameters$beta <- 2, "parameters of a model cannot be edited")
  expect_refusal(model$flows[[1]]$rate <- quote(S), "flows of a model cannot be edited")
  expect_refusal(model$init$Q <- 2, "`Q` is not a compartment")
  expect_refusal(model$events <- list(1), "at_time")
  expect_refusal(utils::modifyList(model, list(inputs = list(u = 1))), "inputs")
  expect_refusal(model$inputs$u <- time_series(1:2, 3:4), "No formula uses")
  expect_identical(model, objects$model)
})

test_that("a problem follows an edit to its model, engine, start, times and windows", {
  model <- compartment_model(
    arrival = flow(NULL, X) ~ rate * t, seen ~ Poisson(p * X), cases ~ Poisson(incidence(arrival)),
    init = list(), parameters = list(p = 1)
  )
  problem <- arrivals_problem(model, data.frame(time = 2:3, seen = 1, cases = 1), t0 = 0)
  means <- function(x) measure_at(check_problem(x), 2)
  expect_equal(means(problem), c(4, 9, 3, 5))
  expect_equal(means(edited(problem, x$model$parameter_values["p"] <- 2)), c(8, 18, 3, 5))
  expect_equal(means(edited(problem, x$model$init <- list(X = 1))), c(5, 10, 3, 5))
  expect_equal(means(edited(problem, x$engine <- engine_difference(1))), c(2, 6, 2, 4))
  expect_equal(means(edited(problem, x$t0 <- 1)), c(3, 8, 3, 5))
  expect_equal(means(edited(problem, x$observations$time <- c(3, 4, 3, 4))), c(9, 16, 5, 7))
  expect_equal(means(edited(problem, x$series$window[2] <- 2)), c(4, 9, 4, 8))
  expect_equal(means(problem), c(4, 9, 3, 5))
})

test_that("an edit at odds with the rest of a problem is refused", {
  refused <- function(x, part) expect_refusal(point_fit(x), paste0("edited: .*", part))
  problem <- objects$problem
  refused(edited(problem, x$model <- sir_model(deaths ~ Poisson(incidence(recovery)))), "series")
  refused(edited(problem, x$t0 <- ~ -beta), "t0")
  refused(edited(problem, x$priors <- priors(delta = objects$prior)), "priors")
  refused(edited(problem, x$priors$beta$max <- 2), "max")
  refused(edited(problem, x$observations$time <- 6:1), "observations")
  refused(edited(problem, x$observations$value[2] <- NA), "observations")
  refused(edited(problem, x$series$window <- -7), "series")
  refused(edited(problem, x$data <- objects$reports), "data")
  expect_refusal(point_fit(edited(problem, x$t0 <- 3)), "is before `t0`")
  expect_refusal(
    predict(edited(objects$fit, x$problem$model$parameter_values["gamma"] <- NA)),
    "`gamma` has no prior and no value"
  )
})

test_that("a problem follows its edited values and priors", {
  problem <- arrivals_problem(arrivals_model(seen ~ X), data.frame(time = 1:2, seen = c(3, 6)))
  best <- function(problem) coef(point_fit(problem, starts = 1, seed = 1))[["rate"]]
  expect_equal(best(edited(problem, x$observations$value <- c(5, 10))), 5, tolerance = 1e-4)
  expect_equal(best(edited(problem, x$priors$rate$lower <- 4)), 4, tolerance = 1e-4)
})

test_that("a spoilt part of any small object is refused by name", {
  timed <- function(...) compartment_model(flow(X, NULL) ~ u * X, init = list(), ...)
  kinds <- list(
    list(
      list(engine_ode(), engine_difference(1), engine_chain_binomial(1), engine_gillespie()),
      alist(format(x), simulate(model, times = 1:2, engine = x))
    ),
    list(
      list(prior_normal(0, 1), prior_beta(2, 2), prior_exponential(1)),
      alist(capture.output(x), plot(x), calibration(model, reports, priors(beta = x)))
    ),
    list(
      list(distance_l1(), distance_series(), distance_summaries("total"), epidemic_summaries()),
      alist(capture.output(print(x)), abc_rejection(runs, x, quantile = 0.5))
    ),
    list(list(time_series(1:2, 3:4)), alist(format(x), timed(inputs = list(u = x)))),
    list(list(at_time(1, X ~ 0)), alist(format(x), timed(events = x)))
  )
  spoilt <- list(NULL, NA, list(NULL))
  for (kind in kinds) {
    for (object in kind[[1]]) {
      cases <- expand.grid(part = c(names(object), "extra"), value = seq_along(spoilt))
      cases <- cases[cases$part != "extra" | cases$value > 1, ]
      unnamed <- Map(function(part, value) {
        scope <- rlang::env(objects, x = `[[<-`(object, part, value = value), timed = timed)
        outcomes <- vapply(kind[[2]], outcome_of, "", scope)
        paste(kind[[2]], part, outcomes)[grepl("^RAW", outcomes) | !grepl(part, outcomes)]
      }, as.character(cases$part), spoilt[cases$value])
      expect_equal(unlist(unnamed, use.names = FALSE), character())
    }
  }
})
