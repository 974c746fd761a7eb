all_engines <- function(dt = 0.25) {
  list(
    ode = engine_ode(), difference = engine_difference(dt),
    chain_binomial = engine_chain_binomial(dt), gillespie = engine_gillespie()
  )
}

exact_ode <- function() engine_ode(rtol = 1e-10, atol = 1e-10)

# For models whose rates are meant not to depend on their sources.
quiet_model <- function(...) suppressMessages(compartment_model(...))

# The mean of `draws` is within 4.5 standard errors of `expected`.
expect_mean <- function(draws, expected) {
  error <- stats::sd(draws) / sqrt(length(draws))
  testthat::expect_lte(abs(mean(draws) - expected), 4.5 * error + 1e-9)
}

expect_variance <- function(draws, expected) {
  count <- length(draws)
  expect_mean((draws - mean(draws))^2 * count / (count - 1), expected)
}

# The values of one row of a simulation, without `run` and `time`.
row_values <- function(runs, row = 1) unlist(runs[row, -(1:2), drop = FALSE], use.names = FALSE)

by_level <- function(values, rows, columns = rows) {
  matrix(values, length(rows), byrow = TRUE, dimnames = list(rows, columns))
}

# Evaluates `call("~", left, right)`, as if the formula had been typed.
as_formula <- function(left, right) eval(call("~", left, right), baseenv())

# The largest relative error in `values`, however small they are.
worst_ratio <- function(values, expected) max(abs(values / expected - 1))
