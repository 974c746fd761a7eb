test_that("a model prints its equations and its free parameters", {
  model <- compartment_model(
    infection = flow(S, I) ~ beta * S * I / N, flow(I, R, stages = 2) ~ gamma * I,
    flow(2 * R, NULL) ~ a * R - b * R, N ~ S + I + R, cases ~ Poisson(incidence(infection)),
    init = list(S ~ 100 - I0, I ~ I0), parameters = list(gamma = 0.25)
  )
  expect_equal(setdiff(c(
    "  dS/dt = -beta * S * I/N",
    "  dI/dt = beta * S * I/N - gamma * I  (in 2 stages)",
    "  dR/dt = gamma * I - 2 * (a * R - b * R)",
    "  cases ~ Poisson(incidence(infection))",
    "Fixed parameters: gamma = 0.25",
    "Free parameters: beta, a, b, I0"
  ), capture.output(print(model))), character())
})

test_that("names are parameters, whatever the caller's environment holds", {
  beta <- 100
  model <- compartment_model(y ~ beta + c + gamma + T + N + pi) # nolint: T_and_F_symbol_linter.
  expect_equal(unset_parameters(model), c("beta", "c", "gamma", "T", "N"))
  values <- c(beta = 1, c = 2, gamma = 3, T = 4, N = 5)
  expect_equal(simulate(model, times = 0, parameters = values)$y, 15 + pi)
})

test_that("!! inserts numbers, names and expressions, so lapply() can build a model", {
  names <- c("A", "B", "C")
  flows <- lapply(1:2, function(i) {
    flow(!!names[i], !!as.name(names[i + 1])) ~ !!i * !!as.name(names[i])
  })
  total <- Reduce(function(a, b) call("+", a, b), lapply(names, as.name))
  model <- compartment_model(flows, list(list(twice ~ 2 * !!total), NULL), init = c(A = 10))
  out <- simulate(model, times = 1, engine = exact_ode())
  expect_equal(c(out$A, out$B, out$twice), c(10 / exp(1), 10 * (exp(-1) - exp(-2)), 20))
})

test_that("a model holds no environment, and runs the same after a round trip", {
  build <- function() {
    ballast <- runif(1e5)
    compartment_model(
      flow(X, NULL) ~ !!length(ballast) / 1e5 * X * u,
      init = list(X ~ x0), parameters = list(x0 = 50, tau = 1),
      inputs = list(u = time_series(0:5, rep(1, 6))), events = list(at_time(~tau, X ~ X + 5))
    )
  }
  model <- build()
  environments <- 0
  bytes <- serialize(model, NULL, refhook = function(x) {
    environments <<- environments + 1
    NULL
  })
  expect_equal(environments, 0)
  expect_identical(build(), model)
  run <- function(model) simulate(model, 3, 1, times = 1:5, engine = engine_gillespie())
  expect_identical(run(unserialize(bytes)), run(model))
})

test_that("definitions can come in any order, and derived ones are marked", {
  model <- compartment_model(
    a ~ b + X, b ~ 2 * R0, R0 ~ beta / gamma, late ~ t * beta, flow(X, NULL) ~ X,
    init = list(X ~ b), parameters = list(beta = 3, gamma = 2)
  )
  expect_equal(row_values(simulate(model, times = 0)), c(3, 6, 3, 1.5, 0))
  expect_equal(model$outputs$name[model$outputs$derived], c("b", "R0"))
})

test_that("reactions take and give whole multiples", {
  model <- compartment_model(
    flow(2 * P, P2) ~ 0.01 * choose(P, 2), flow(P2 + Q, 3 * Z + Q) ~ 0.1 * P2 * Q,
    init = list(P = 101, Q = 2)
  )
  for (engine in all_engines()) {
    runs <- simulate(model, 20, 1, times = 1:10, engine = engine)
    expect_equal(runs$P + 2 * runs$P2 + 2 * runs$Z / 3, rep(101, 200))
    expect_equal(runs$Q, rep(2, 200))
    expect_gt(max(runs$Z), 30)
  }
})

test_that("marked flows share the stages, and unmarked flows leave from every stage", {
  model <- compartment_model(
    flow(A, B, stages = 3) ~ 0.1 * A, flow(A, C, stages = 3) ~ 0.4 * A,
    death = flow(A, NULL) ~ 0.2 * A, dead ~ cumulative(death),
    init = list(A = 1)
  )
  out <- simulate(model, times = c(2, 200), engine = exact_ode())
  expect_equal(out$A[1], pgamma(2, 3, 1.5, lower.tail = FALSE) * exp(-0.4))
  through <- (1.5 / 1.7)^3
  expect_equal(c(out$B[2], out$C[2], out$dead[2]), c(0.2 * through, 0.8 * through, 1 - through))
})

test_that("an infector keeps its stage when infection is written as a reaction", {
  run <- function(infection) {
    model <- compartment_model(infection, flow(I, R, stages = 3) ~ I / 4, init = c(S = 99, I = 1))
    simulate(model, times = 1:30, engine = exact_ode())
  }
  expect_equal(
    run(flow(S + I, 2 * I) ~ S * I / 200), run(flow(S, I) ~ S * I / 200), ignore_attr = "seed"
  )
})

test_that("a rate that reaches its source through a definition gets no message", {
  expect_silent(compartment_model(flow(A, B) ~ leaving, leaving ~ 2 * A, init = list(A = 1)))
  expect_message(compartment_model(flow(I, R) ~ gamma, init = list()), "flow\\(I, R\\) ~ gamma")
})

test_that("a faulty formula is shown, with its cause", {
  refuses <- function(pattern, ..., init = list()) {
    expect_refusal(compartment_model(..., init = init), pattern)
  }
  refuses("Unknown function `exq`.*~ exq\\(A\\).*Did you mean `exp`", flow(A, B) ~ exq(A))
  refuses("Did you mean `Poisson`", y ~ poisson(3))
  refuses("whole right side", y ~ 2 * Poisson(3))
  refuses("takes `mean` and `size`", y ~ NegBinomial(3))
  refuses("wrong arguments", y ~ Normal(mu = 1, sd = 2))
  refuses("wrong arguments", y ~ exp(1, 2))
  refuses("No flow is named `onsets`.*`onset`", onset = flow(A, B) ~ A, y ~ incidence(onsets))
  refuses("`window` must be", f = flow(A, B) ~ A, y ~ incidence(f, window = -1))
  refuses("A rate cannot depend on `incidence", f = flow(A, B) ~ A * x, x ~ incidence(f))
  refuses("`[ab]` is defined in terms of itself", z ~ a, a ~ b + 1, b ~ a)
  refuses("`A` is defined more than once", flow(A, B) ~ A, A ~ 3)
  refuses("More than one flow is named `f`", f = flow(A, B) ~ A, f = flow(B, A) ~ B)
  refuses("`t` is reserved", flow(t, B) ~ 1)
  refuses("`time` is reserved", time ~ t)
  refuses("`y` has an observation model", y ~ Poisson(1), z ~ y)
  refuses("share one number of stages", flow(A, B, stages = 2) ~ A, flow(A, C, stages = 3) ~ A)
  refuses("stages = !!k", flow(A, B, stages = k) ~ A)
  refuses("whole number", flow(1.5 * A, B) ~ A)
  refuses("Did you mean `flow`", flows(A, B) ~ A)
  refuses("two-sided", ~A)
  refuses("Unknown argument `parameter`.*`parameters`", y ~ a, parameter = list(a = 1))
  refuses("`gama` is not a parameter.*`gamma`", y ~ gamma, parameters = list(gama = 1))
  refuses("`Sus` is not a compartment", flow(S, I) ~ S, init = list(Sus = 1))
  refuses("`S` must be set to a finite number", flow(S, I) ~ S, init = list(S = -1))
  refuses("`S` is set twice", flow(S, I) ~ S, init = list(S = 1, S ~ 2))
  refuses("cannot depend on a compartment", flow(S, I) ~ S, N ~ S + I, init = list(S ~ N - 1))
  refuses("Could not insert.*nowhere", y ~ !!nowhere)
  refuses("not a function", y ~ 1 + !!mean)
  refuses("missing values", y ~ NA_real_)
  refuses("100% \\{odd\\}", y ~ "100% {odd}")
  expect_error(compartment_model(flow(A, B) ~ A), "init", class = "tempera_error")
})

test_that("odd names stay text", {
  model <- compartment_model(
    `a {flow}` = flow(`100%s`, `{x}`) ~ `r[1]` * `100%s`, y ~ cumulative(`a {flow}`),
    init = list(`100%s` = 1)
  )
  out <- simulate(model, times = 1, parameters = list(`r[1]` = 1))
  expect_named(out, c("run", "time", "100%s", "{x}", "y"))
  expect_output(print(model), "d{x}/dt", fixed = TRUE)
  expect_error(simulate(model, times = 1), "`r[1]`", fixed = TRUE, class = "tempera_error")
  expect_error(simulate(model, times = 1, parameters = list(`r[1]` = -1)), "100%s", fixed = TRUE)
})

test_that("long sums and chains of definitions work, up to a stated limit", {
  add <- function(terms) Reduce(function(a, b) call("+", a, b), terms)
  total <- add(lapply(1:5000, function(i) call("*", i, quote(a))))
  model <- compartment_model(y ~ !!total, parameters = list(a = 2))
  expect_equal(simulate(model, times = 0)$y, 5000 * 5001)
  expect_lt(max(nchar(format(model))), 300)

  name <- function(i) as.name(paste0("x", i))
  chain <- lapply(1000:1, function(i) as_formula(name(i), call("+", name(i - 1), 1)))
  model <- compartment_model(chain, parameters = list(x0 = 0))
  expect_equal(simulate(model, times = 0, outputs = "x1000")$x1000, 1000)

  deep <- add(as.list(1:6100))
  too_deep <- y ~ !!deep
  expect_error(compartment_model(too_deep), "6,000", class = "tempera_error_limit")
  doubled <- Reduce(function(x, i) call("+", x, x), 1:17, as.call(c(quote(sum), as.list(1:20))))
  expect_error(compartment_model(as_formula(quote(y), doubled)), class = "tempera_error_limit")
  expect_error(
    compartment_model(flow(A, B) ~ A, init = list(), strata = list(a = 1:1e4, b = 1:1e4)),
    "100,000", class = "tempera_error_limit"
  )
  expect_error(
    compartment_model(flow(A, B, stages = 1e12) ~ A, init = list()),
    class = "tempera_error_limit"
  )
})

test_that("what is past a limit is refused before it is built", {
  limited <- function(code, pattern) expect_refusal(code, paste("at most [0-9,]+", pattern))
  wide <- list(a = 1:1001, b = -(1:1000))
  limited(compartment_model(y ~ 1, strata = list(a = 1:1e8)), "levels")
  limited(compartment_model(y ~ p[a, b], strata = wide), "parameters")
  limited(compartment_model(y ~ p[a] * q[b], strata = wide), "outputs")
  pulsed <- function(times, ...) {
    compartment_model(flow(X, NULL) ~ X, init = list(), events = at_time(times, X ~ 1), ...)
  }
  limited(pulsed(0:1e5), "listed times")
  limited(pulsed(1:5000, strata = wide["a"]), "values set by events")
  doubled <- Reduce(function(x, i) call("+", x, x), 1:60, quote(a))
  limited(compartment_model(y ~ !!doubled), "terms")
})
