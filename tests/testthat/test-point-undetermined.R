undetermined_fit <- function(problem, names, ...) {
  expect_warning(
    fit <- point_fit(problem, seed = 1, ...), toString(names),
    class = "tempera_warning_undetermined"
  )
  expect_equal(fit$undetermined, names)
  fit
}

lockdown_problem <- function(..., engine = engine_ode()) {
  model <- compartment_model(
    infection = flow(S, I) ~ contacts * risk * ifelse(t > 60, effect, 1) * S * I / 1000,
    flow(I, R) ~ I / 4, flow(R, D) ~ ageing * R,
    beta ~ contacts * risk, cases ~ Poisson(rho * incidence(infection)),
    init = list(S = 990, I = 10),
    parameters = list(contacts = 2, risk = 0.3, effect = 1, rho = 0.5, ageing = 0.1)
  )
  data <- simulate(model, times = 1:25, seed = 1)[c("time", "cases")]
  calibration(model, data, priors_uniform(...), engine)
}

test_that("an effect that starts after the data end is named wherever the fit is shown", {
  fit <- undetermined_fit(lockdown_problem(risk = 0:1, effect = 0:1), "effect")
  expect_output(print(fit), "Undetermined by the data: effect")
  expect_output(print(summary(fit)), "Undetermined by the data: effect")
  expect_equal(summary(fit)$determined, c(TRUE, FALSE, TRUE))
  expect_equal(attr(stats::logLik(fit), "df"), 1)
  skip_if_not_installed("generics")
  expect_equal(generics::tidy(fit)$determined, c(TRUE, FALSE, TRUE))
})

test_that("a parameter that reaches the loss only through the solver's error is named", {
  undetermined_fit(lockdown_problem(risk = 0:1, ageing = c(0, 3)), "ageing")
})

test_that("a loss that is flat on a stretch or to one side is named", {
  undetermined_fit(mean_problem(c(1, 4, 4.5, 9), loss = "mae"), "mu")
  undetermined_fit(vectorised_problem(function(p) pmin(p, 2), 3, priors_uniform(a = c(0, 9))), "a")
})

test_that("the factors of a product are named, and count as one degree of freedom", {
  problem <- lockdown_problem(contacts = c(0, 9), risk = 0:1, rho = 0:1)
  fit <- undetermined_fit(problem, c("contacts", "risk"))
  expect_equal(summary(fit)$determined, c(FALSE, FALSE, TRUE, NA))
  reduced <- point_fit(lockdown_problem(risk = 0:1, rho = 0:1), seed = 1)
  expect_equal(stats::AIC(fit), stats::AIC(reduced), tolerance = 1e-6)

  model <- compartment_model(flow(X, NULL) ~ 0 * X, y ~ Poisson(a * b * c), init = list(X = 1))
  beliefs <- priors_uniform(a = c(0, 50), b = c(0.95, 1.05), c = c(1, 1.2))
  problem <- calibration(model, data.frame(time = 1:2, y = 5:6), beliefs)
  fit <- undetermined_fit(problem, c("a", "b", "c"))
  expect_equal(attr(stats::logLik(fit), "df"), 1)
})

test_that("weak and strongly correlated parameters are not named", {
  weak <- function(p) cbind(p[, "a"], 1e-3 * p[, "b"], 0)
  beliefs <- priors_uniform(a = c(0, 3), b = 0:1)
  expect_silent(point_fit(vectorised_problem(weak, c(1, 5e-4, 10), beliefs), seed = 1))
  line <- function(p) outer(p[, "a"], 2021:2030) + p[, "b"]
  beliefs <- priors_uniform(a = c(-10, 10), b = c(-1e4, 1e4))
  expect_silent(point_fit(vectorised_problem(line, 1:10 + sin(1:10), beliefs), 2, seed = 1))
})

test_that("the steps of a random loss neither hide a ridge nor pass for a flat stretch", {
  pose <- function(...) lockdown_problem(..., engine = engine_chain_binomial(0.5))
  expect_silent(point_fit(pose(risk = 0:1, rho = 0:1), 2, seed = 1))
  undetermined_fit(pose(risk = 0:1, effect = 0:1), "effect", starts = 2)
  undetermined_fit(pose(contacts = c(0, 9), risk = 0:1), c("contacts", "risk"), starts = 2)
  coin <- vectorised_problem(function(p) rbinom(nrow(p), 10, p), 3, priors_uniform(p = 0:1))
  expect_silent(point_fit(coin, 1, seed = 1))
})
