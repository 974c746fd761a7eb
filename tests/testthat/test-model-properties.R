# Seeded properties of random expressions and random models.

pick <- function(x) x[[sample.int(length(x), 1)]]

random_expression <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) {
    return(pick(list(quote(a), quote(b), quote(X), quote(t), 0, 1, 2L, 0.5, 10, TRUE, quote(pi))))
  }
  functions <- list(
    c("-", "+", "!", "(", "abs", "sqrt", "exp", "log", "floor", "ceiling", "round", "sign", "atan"),
    c("+", "-", "*", "/", "^", "<", "<=", ">", ">=", "==", "!=", "&", "|", "min", "pmax", "sum"),
    c("ifelse", "max", "pmin")
  )
  arity <- sample(3, 1, prob = c(3, 6, 1))
  name <- pick(functions[[arity]])
  operands <- lapply(rep(depth - 1, arity), random_expression)
  # Two in a row would be `!!`.
  if (name == "!") operands <- list(call("+", operands[[1]], 0))
  as.call(c(as.name(name), operands))
}

# Tempera's values and R's, with a row for each row of `values`. `X` is a state, so that the
# expressions are not all worked out before the run.
both_values <- function(expressions, values) {
  formulas <- Map(as_formula, lapply(paste0("y", seq_along(expressions)), as.name), expressions)
  model <- compartment_model(formulas, flow(X, NULL) ~ 0 * X * a * b, init = list(X ~ x))
  ours <- simulate(model, times = 1.5, parameters = values)[-(1:3)]
  theirs <- lapply(expressions, function(expression) {
    vapply(seq_len(nrow(values)), function(i) {
      as.double(suppressWarnings(eval(expression, c(values[i, ], X = values$x[i], t = 1.5))))
    }, 0)
  })
  list(ours = ours, theirs = theirs)
}

expect_as_in_r <- function(expressions, values, tolerance) {
  both <- both_values(expressions, values)
  differs <- unlist(Map(function(ours, theirs) {
    same <- ours == theirs | abs(ours - theirs) <= tolerance * abs(theirs)
    !all(ifelse(is.na(theirs), is.na(ours), same %in% TRUE))
  }, both$ours, both$theirs))
  testthat::expect_equal(vapply(expressions[differs], deparse1, ""), character())
}

test_that("every function gives R's values", {
  numbers <- c(-7.5, -2, -1, -0.3, 0, 1e-9, 0.15, 0.5, 1, 2.5, 3, 10, 123.456)
  values <- transform(expand.grid(a = numbers, b = numbers), x = abs(b))
  unary <- c(
    "abs", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin",
    "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "floor", "ceiling", "trunc",
    "round", "signif", "sign", "plogis", "qlogis", "!", "-", "as.numeric", "as.double",
    "as.integer"
  )
  binary <- c(
    "+", "-", "*", "/", "^", "<", "<=", ">", ">=", "==", "!=", "&", "|", "&&", "||", "xor", "min",
    "max", "atan2", "log", "%/%"
  )
  expect_as_in_r(c(
    lapply(unary, rlang::call2, quote(a)), lapply(unary, rlang::call2, quote(X)),
    lapply(binary, rlang::call2, quote(a), quote(b)),
    lapply(binary, rlang::call2, quote(a), quote(X)),
    expression(
      round(a, 1), round(a, digits = -1), signif(a, 2), log(base = 10, x = X), if (a > b) a else X,
      ifelse(no = a, yes = b, test = X > 1), plogis(a, 1, 2), qlogis(X, scale = 3), base::exp(a),
      a %% 2, X %% -0.75, X^2, X^3, X^-1, X^0.5, 2^a
    )
  ), values, 2e-15)
  expect_as_in_r(
    expression(
      gamma(a + 0.25), lgamma(X + 3), factorial(X), lfactorial(X + 2), 2 + cospi(a), 2 + sinpi(X),
      choose(round(X), 2), choose(X + 0.25, 3)
    ),
    values, 1e-12
  )
})

test_that("cospi(), sinpi() and tanpi() are exact where R's are", {
  exact <- c(seq(-4, 4, by = 0.5), 1e9 + 0:4 / 2, -2^53, 1e300)
  calls <- lapply(c("cospi", "sinpi", "tanpi"), rlang::call2, quote(a))
  expect_as_in_r(c(calls, quote(sinpi(X)), quote(cospi(t))), list2DF(list(
    a = exact, b = 0 * exact, x = abs(exact)
  )), 0)
  expect_as_in_r(calls[3], data.frame(a = c(-0.25, 0.25, 7.75), b = 0, x = 0), 0)
  expect_as_in_r(calls, data.frame(a = c(-7.3, 1e-9, 0.2, 1e9 + 0.3), b = 0, x = 0), 1e-14)
})

test_that("random expressions give the values of eval()", {
  withr::local_seed(1)
  values <- data.frame(a = c(-1.7, 0, 2, 0.3), b = c(0.6, 3, -2, 0), x = c(4, 0.25, 0, 1.2))
  expect_as_in_r(replicate(600, random_expression(4), simplify = FALSE), values, 1e-10)
})

# A closed model whose flows are `from`, `to` and `rates`, with `size` units in all.
random_model <- function(size, shapes, stages = FALSE) {
  states <- LETTERS[seq_len(sample(2:5, 1))]
  from <- c(states, sample(states, 3, replace = TRUE))
  to <- vapply(from, function(state) pick(setdiff(states, state)), "", USE.NAMES = FALSE)
  rates <- lapply(from, function(state) {
    parts <- list(x = as.name(state), y = as.name(pick(states)), k = runif(1, 0.1, 1), n = size)
    do.call(substitute, list(pick(shapes), parts))
  })
  lefts <- Map(function(from, to) call("flow", as.name(from), as.name(to)), from, to)
  if (stages) lefts[[1]]$stages <- sample(2:4, 1)
  init <- stats::setNames(c(stats::rmultinom(1, size, runif(length(states)))), states)
  model <- quiet_model(unname(Map(as_formula, lefts, rates)), init = init)
  list(model = model, from = from, to = to, rates = rates, init = init)
}

smooth_rates <- expression(
  k * x, 2 * k * x * y / n, k * x / (1 + y / n), k * x * (1 + 0.8 * sin(2 * t)), k * x * exp(-t / 3)
)

test_that("random closed models keep their total and never go negative", {
  withr::local_seed(2)
  harsh <- expression(40 * k * x, k * n / 3, k * y, ifelse(t > 3 * k, 5 * x, 0), k * sqrt(x))
  for (i in 1:40) {
    size <- pick(c(3, 50, 400))
    model <- random_model(size, c(smooth_rates, harsh), stages = i %% 2 == 0)$model
    for (engine in all_engines(0.5)) {
      nsim <- if (is_stochastic(engine)) 5 else 1
      states <- as.matrix(simulate(model, nsim, i, times = 1:6, engine = engine)[-(1:2)])
      expect_gte(min(states), 0)
      expect_equal(rowSums(states), rep(size, 6 * nsim), tolerance = 1e-5)
      if (is_stochastic(engine)) expect_identical(states, round(states))
    }
  }
})

test_that("random models agree with deSolve", {
  skip_if_not_installed("deSolve")
  withr::local_seed(3)
  for (i in 1:20) {
    random <- random_model(1000, smooth_rates)
    states <- names(random$init)
    change <- outer(states, random$to, "==") - outer(states, random$from, "==")
    slope <- function(t, y, ...) list(change %*% vapply(random$rates, eval, 0, c(y, list(t = t))))
    expected <- deSolve::ode(random$init, 0:8, slope, rtol = 1e-11, atol = 1e-11)[, -1]
    solved <- function(engine) {
      as.matrix(simulate(random$model, times = 0:8, engine = engine)[states])
    }
    expect_lt(max(abs(solved(exact_ode()) - expected)), 1e-5)
    expect_lt(max(abs(solved(engine_ode()) - expected)), 1e-2)
  }
})

test_that("Robertson's stiff reactions agree with deSolve", {
  skip_if_not_installed("deSolve")
  model <- compartment_model(
    flow(A, B) ~ 0.04 * A, flow(B + C, A + C) ~ 1e4 * B * C, flow(2 * B, B + C) ~ 3e7 * B^2,
    init = list(A = 1)
  )
  slope <- function(t, y, parameters) {
    rates <- c(0.04 * y[1], 1e4 * y[2] * y[3], 3e7 * y[2]^2)
    list(c(rates[2] - rates[1], rates[1] - rates[2] - rates[3], rates[3]))
  }
  times <- c(0, 4 * 10^(-1:5))
  expected <- deSolve::ode(c(1, 0, 0), times, slope, rtol = 1e-10, atol = 1e-16)[-1, -1]
  out <- simulate(model, times = times[-1], engine = engine_ode(1e-7, 1e-13))
  expect_lt(max(abs(as.matrix(out[-(1:2)]) / expected - 1)), 1e-4)
})

test_that("the means of large stochastic models tend to the ODE", {
  withr::local_seed(4)
  for (i in 1:6) {
    model <- random_model(5000, smooth_rates, stages = i %% 2 == 0)$model
    limit <- row_values(simulate(model, times = 2))
    for (engine in all_engines(0.002)[-1]) {
      runs <- simulate(model, if (is_stochastic(engine)) 32 else 1, i, times = 2, engine = engine)
      # A count's sd is at most about sqrt(5000) / 2, so its mean's is 6; the steps add as much.
      expect_lt(max(abs(colMeans(runs[-(1:2)]) - limit)), 30)
    }
  }
})
