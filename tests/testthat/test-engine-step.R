# The text of the message, or NULL. What was said earlier is forgotten.
step_message <- function(code) {
  the$step_records <- NULL
  found <- NULL
  withCallingHandlers(code, tempera_message_coarse_step = function(message) {
    found <<- c(found, gsub("\\s+", " ", conditionMessage(message)))
    invokeRestart("muffleMessage")
  })
  found
}

stays_text <- function(name, implied, exact) {
  sprintf("`%s`: %s in place of %s.", name, signif(implied, 3), signif(exact, 3))
}

short_seir <- function() {
  compartment_model(
    flow(S, E) ~ 0.9 * gamma * S * I / 1e5, flow(E, I) ~ E / 1.5, flow(I, R) ~ gamma * I,
    seen ~ Poisson(I),
    init = list(S = 99900, I = 100), parameters = list(gamma = 1 / 1.1)
  )
}

test_that("a coarse step gives the geometric mean stays, and a step that would do", {
  run <- function(dt) simulate(short_seir(), times = 1:5, engine = engine_chain_binomial(dt))
  text <- step_message(run(1))
  expect_match(text, stays_text("E", 1 / pexp(1, 1 / 1.5), 1.5), fixed = TRUE)
  expect_match(text, stays_text("I", 1 / pexp(1, 1 / 1.1), 1.1), fixed = TRUE)
  # A stay of 1.1 is 11.8% too long at 0.25, and 9.4% at 0.2.
  expect_match(text, "With `dt = 0.2`", fixed = TRUE)
  expect_length(step_message(run(0.25)), 1)
  expect_null(step_message(run(0.2)))
})

test_that("the stays of stages, strata and competing exits are those of the runs", {
  model <- compartment_model(
    flow(I, R, stages = 3) ~ gamma * I, flow(I, D) ~ 0.1 * I,
    strata = list(age = c("young", "old")), init = list(I = 1e7),
    parameters = list(gamma = c(young = 0.01, old = 0.5))
  )
  text <- step_message(
    runs <- simulate(model, times = 0:60, engine = engine_chain_binomial(1), seed = 1)
  )
  expect_no_match(text, "young")
  pattern <- "`I\\[old\\]`: ([0-9.]+) in place of ([0-9]+[.][0-9]+)"
  stays <- as.double(regmatches(text, regexec(pattern, text))[[1]][-1])
  expect_equal(stays, c(sum(runs$`I[old]`) / 1e7, (1 - (1.5 / 1.6)^3) / 0.1), tolerance = 0.005)
})

test_that("a calibration is judged at the medians of its priors", {
  pose <- function(bounds) {
    data <- data.frame(time = 1:3, seen = 9)
    calibration(short_seir(), data, priors_uniform(gamma = bounds), engine_chain_binomial(0.25))
  }
  expect_match(step_message(pose(c(1, 3))), stays_text("I", 0.25 / pexp(0.5), 0.5), fixed = TRUE)
  expect_null(step_message(pose(c(0, 1))))
})

test_that("a loop hears of a step once, and a later or rarer fast rate is not missed", {
  model <- short_seir()
  run <- function(parameters) {
    simulate(model, times = 1:2, parameters = parameters, engine = engine_chain_binomial(0.25))
  }
  expect_length(step_message(for (gamma in c(0.1, 90:99 / 100)) run(list(gamma = gamma))), 1)
  expect_length(step_message(run(data.frame(gamma = c(0.1, 0.2, 2, 0.1)))), 1)
  model <- compartment_model(flow(X, NULL) ~ ifelse(t > 1, 2, 0.1) * X, init = list(X = 9))
  expect_length(step_message(run(list())), 1)
})

test_that("difference equations change only stays that are shorter than a step", {
  run <- function(dt) simulate(short_seir(), times = 2, engine = engine_difference(dt))
  expect_null(step_message(run(1)))
  expect_match(step_message(run(2)), stays_text("I", 2, 1.1), fixed = TRUE)
})

test_that("a flow of a fixed number has no mean stay", {
  model <- suppressMessages(
    compartment_model(flow(NULL, X) ~ 9, flow(X, Y) ~ 5, init = list(X = 0))
  )
  expect_null(step_message(simulate(model, times = 1, engine = engine_chain_binomial(1))))
})
