# People arrive at `rate` a day. The dots are the outputs.
arrivals_model <- function(..., parameters = list(), strata = NULL) {
  compartment_model(
    arrival = flow(NULL, X) ~ rate, ...,
    init = list(), parameters = parameters, strata = strata
  )
}

arrivals_problem <- function(model, data, ...) {
  calibration(model, data, priors_uniform(rate = c(0, 30)), ...)
}

# One run's values of a measure, by default the mean of each observation.
measure_at <- function(problem, parameters, measure = "means") {
  evaluator <- new_evaluator(problem, measure, backend_threads(1), seed = 1)
  evaluate_runs(evaluator, as.matrix(parameters), streams = 1)$values
}

loss_at <- function(problem, parameters) {
  measure_at(problem, parameters, list(loss = loss_description(problem)))
}

expect_refusal <- function(code, pattern) {
  error <- testthat::expect_error(code, class = "tempera_error")
  testthat::expect_match(gsub("\\s+", " ", conditionMessage(error)), pattern)
}

counts_model <- function(window = NULL) {
  arrivals_model(cases ~ Poisson(incidence(arrival, window = !!window)))
}

cases_at <- function(time, cases = 1) data.frame(time = time, cases = cases)

# Runs the piece of code that an error's advice gives, found by `pattern`, with the dots in scope.
follow_advice <- function(code, pattern, ...) {
  message <- conditionMessage(testthat::expect_error(code, class = "tempera_error"))
  message <- gsub("\\s+", " ", message)
  pieces <- regmatches(message, gregexpr("`[^`]*`", message))[[1]]
  piece <- grep(pattern, gsub("`", "", pieces), value = TRUE)[1]
  eval(str2lang(piece), list(...), globalenv())
}
