test_that("summaries use the weights", {
  fit <- fit_of(inflow_problem(), list(rate = c(2, 4, 10)), c(2, 1, 1), values = c(7, 8, 9))
  variance <- (0.5 * 2.5^2 + 0.25 * 0.5^2 + 0.25 * 5.5^2) / (1 - 0.375)
  table <- summary(fit)
  expect_named(table, c("variable", "mean", "sd", "q5", "q50", "q95", "shrinkage", "mcse"))
  expect_equal(table$mean, 4.5)
  expect_equal(table$sd, sqrt(variance))
  # The weights' midpoints are 0.25, 0.625 and 0.875.
  expect_equal(c(table$q5, table$q50, table$q95), c(2, 2 + 2 * 0.25 / 0.375, 10))
  expect_equal(table$shrinkage, 1 - variance / (30^2 / 12))
  expect_equal(table$mcse, sqrt(variance * 0.375))
  expect_equal(coef(fit), c(rate = 4.5))
  expect_equal(vcov(fit), matrix(variance, dimnames = list("rate", "rate")))
  frame <- data.frame(rate = c(2, 4, 10), .weight = c(0.5, 0.25, 0.25), .value = c(7, 8, 9))
  expect_equal(as.data.frame(fit), frame)
  expect_equal(data.frame(fit), frame)
})

test_that("equal weights give base R's statistics, also for derived quantities", {
  draws <- data.frame(beta = c(1, 2, 4, 3, 5), gamma = c(0.5, 0.2, 1, 2, 0.4))
  fit <- fit_of(sir_problem(), draws)
  r0 <- draws$beta / draws$gamma
  table <- summary(fit, probs = c(0.025, 0.25))
  expect_equal(table$variable, c("beta", "gamma", "R0"))
  expect_equal(table$mean[3], mean(r0))
  expect_equal(table$sd[3], sd(r0))
  expect_equal(table$q25[3], unname(quantile(r0, 0.25, type = 5)))
  expect_equal(vcov(fit), cov(draws))
  expect_equal(
    confint(fit, "R0", level = 0.6),
    matrix(quantile(r0, c(0.2, 0.8), type = 5), 1, dimnames = list("R0", c("20 %", "80 %")))
  )
  expect_equal(rownames(confint(fit)), c("beta", "gamma"))
  expect_equal(rownames(confint(fit, 2)), "gamma")
  expect_equal(as.data.frame(fit, derived = TRUE)$R0, r0)
})

test_that("derived quantities are exact when the start is estimated", {
  problem <- calibration(
    inflow_model(ratio ~ rate / tau), data.frame(time = 1:3, cases = 10),
    priors_uniform(rate = c(0, 30), tau = c(1, 9)),
    t0 = ~ -tau
  )
  fit <- fit_of(problem, list(rate = c(8, 12), tau = c(2, 4)))
  expect_equal(as.data.frame(fit, derived = TRUE)$ratio, c(4, 3))
})

test_that("unknown arguments and names are errors", {
  fit <- fit_of(inflow_problem(), list(rate = 1:3))
  expect_error(summary(fit, quantiles = 0.5), "quantiles", class = "tempera_error")
  expect_error(confint(fit, "rat"), "Did you mean `rate`", class = "tempera_error")
  expect_error(confint(fit, level = 95), "level", class = "tempera_error")
  expect_error(plot(fit, "pair"), "pairs", class = "tempera_error")
  expect_error(plot(fit, colour = "red"), "colour", class = "tempera_error")
})

test_that("nothing presents an unfinished fit as the posterior", {
  fit <- fit_of(
    inflow_problem(), list(rate = 1:20),
    level = 0.25, log_evidence = -3, finished = FALSE, stop_reason = "max_time"
  )
  printed <- paste(capture.output(fit), collapse = " ")
  expect_match(printed, "Unfinished.*temperature 0.25 of 1, not the posterior.*max_time")
  expect_no_match(printed, "evidence")
  for (method in list(summary, coef, confint, vcov, as.data.frame, predict)) {
    expect_warning(method(fit), "not the posterior", class = "tempera_warning_unfinished")
  }
  expect_output(print(suppressWarnings(summary(fit))[1:2]), "not the posterior")
  for (type in c("posterior", "pairs", "fit", "diagnostics")) {
    expect_match(plot(fit, type)$labels$subtitle, "not the posterior")
  }
  expect_setequal(levels(plot(fit)$data$group), c("Prior", "Unfinished sample"))
  expect_match(plot(suppressWarnings(predict(fit)))$labels$title, "unfinished")
  expect_equal(compare_fits(a = fit)$fit, c("prior", "a (unfinished)"))
})

test_that("at_level() reads stored levels and reweights between them", {
  rate <- 30 * ppoints(3000)
  loss <- (rate - 15)^2
  fit <- fit_of(inflow_problem(), list(rate = rate), extras = list(eta = 0.5))
  # A flat prior tempered by level * (rate - 15)^2 / 2 is normal, with variance 1 / level.
  tempered <- function(level, runs) {
    weights <- exp(-level * 0.5 * loss)
    level <- list(
      level = level, parameters = rate, weights = weights / sum(weights), values = loss,
      log_evidence = log(mean(weights))
    )
    new_sample(level, fit$problem, runs)
  }
  fit <- with_samples(fit, list(tempered(0.16, 300), tempered(1, 900)))

  expect_identical(at_level(fit, 1), fit)
  stored <- at_level(fit, 0.16)
  expect_equal(stored$diagnostics$evaluations, 300)
  expect_equal(expect_silent(summary(stored))$sd, 2.5, tolerance = 1e-3)
  expect_output(print(stored), "temperature 0.16 of 1, not the posterior")
  between <- at_level(fit, 0.25)
  expect_equal(summary(between)$sd, 2, tolerance = 1e-3)
  expect_equal(between$log_evidence, log(2 * sqrt(2 * pi) / 30))
  expect_error(at_level(fit, 2), "no sample at level 2", class = "tempera_error")
})

test_that("an earlier ABC level is the posterior at its tolerance", {
  fit <- fit_of(inflow_problem(), list(rate = 1:10), class = "tempera_abc")
  within <- function(tolerance) {
    kept <- as.double(seq_len(tolerance))
    level <- list(
      level = tolerance, parameters = kept, weights = rep(1 / tolerance, tolerance), values = kept,
      log_evidence = log(tolerance / 30)
    )
    new_sample(level, fit$problem, 100 / tolerance)
  }
  between <- at_level(with_samples(fit, list(within(10), within(2))), 5)
  expect_true(between$finished)
  expect_equal(between$tolerance, 5)
  expect_equal(coef(between), c(rate = 3))
  expect_equal(between$log_evidence, log(5 / 30))
})

test_that("a table shows enough digits to see the uncertainty", {
  table <- data.frame(mean = c(1.23456, 1000.123456, 2.5e-9, -1e-4), sd = c(0.5, 0.002, 3e-10, 2))
  expect_equal(format_table(table)$mean, c("1.23", "1,000.1235", "2.50e-09", "0.00"))
})

test_that("posterior gets equally weighted draws, the same each time", {
  fit <- fit_of(sir_problem(), list(beta = 1:4, gamma = rep(0.5, 4)), c(2, 0, 1, 1))
  draws <- posterior::as_draws_df(fit)
  expect_equal(posterior::variables(draws), c("beta", "gamma", "R0"))
  expect_equal(sort(draws$beta), c(1, 1, 3, 4))
  expect_equal(draws$R0, 2 * draws$beta)
  expect_identical(posterior::as_draws_df(fit), draws)
  expect_equal(dim(posterior::as_draws_array(fit, ndraws = 8)), c(8, 1, 3))
  expect_equal(weights(posterior::as_draws_matrix(fit, weighted = TRUE)), c(0.5, 0, 0.25, 0.25))
  expect_equal(as.numeric(posterior::summarise_draws(fit, "mean")$mean[1]), 2.25)

  chains <- fit_of(inflow_problem(), list(rate = 1:6), extras = list(chain = rep(1:2, each = 3)))
  expect_equal(unname(as.array(chains)[, , "rate"]), cbind(1:3, 4:6))
})

test_that("bayesplot takes a fit and its draws", {
  skip_if_not_installed("bayesplot")
  fit <- fit_of(sir_problem(), list(beta = 1:4, gamma = 1:4 / 4), c(3, 0, 0, 1))
  expect_equal(bayesplot::mcmc_intervals_data(fit, point_est = "mean")$m[1], 1.75)
  expect_equal(bayesplot::mcmc_intervals_data(posterior::as_draws_df(fit))$m[3], 4)
})

test_that("tidy(), glance() and augment() give broom's columns", {
  skip_if_not_installed("generics")
  problem <- inflow_problem(
    inflow_model(cases = cases ~ Poisson(incidence(arrive))),
    data.frame(time = c(3, 1, 2, 4), cases = c(14, 9, NA, 10))
  )
  fit <- fit_of(problem, list(rate = c(8, 12)), log_evidence = -4)
  expect_equal(
    as.list(generics::tidy(fit, conf.level = 0.2)),
    list(term = "rate", estimate = 10, std.error = sqrt(8), conf.low = 9.2, conf.high = 10.8)
  )
  expect_equal(
    as.list(generics::glance(fit)[c("finished", "nobs", "runs", "log_evidence")]),
    list(finished = TRUE, nobs = 3, runs = 100, log_evidence = -4)
  )
  rows <- generics::augment(fit, conf.level = 0.9, ndraws = 4000)
  expect_equal(rows$time, c(1, 3, 4))
  expect_equal(rows$.resid, c(-1, 4, 0))
  mixture <- (ppois(0:30, 8) + ppois(0:30, 12)) / 2
  expect_lte(max(abs(rows$.lower - sum(mixture < 0.05)), abs(rows$.upper - sum(mixture < 0.95))), 1)
})

test_that("a derived quantity shrinks from the prior that its parameters imply", {
  model <- inflow_model(total ~ rate + other, inverse ~ 1 / other)
  beliefs <- priors_uniform(rate = c(0, 30), other = c(0, 12))
  problem <- calibration(model, data.frame(time = 1:5, cases = 10), beliefs)
  shrunk <- function(other) {
    fit <- fit_of(problem, list(rate = rep(10, 1000), other = other))
    table <- summary(fit)
    compared <- compare_fits(fit = fit, frame = as.data.frame(fit, derived = TRUE))
    expect_equal(compared$shrinkage[compared$fit == "frame"], table$shrinkage)
    stats::setNames(table$shrinkage, table$variable)
  }
  unmoved <- shrunk(12 * ppoints(1000))
  expect_equal(unmoved[["total"]], 1 - 12 / (75 + 12), tolerance = 0.01)
  # The inverse of a uniform has no variance: all is removed from it, or else none can be named.
  expect_identical(unmoved[["inverse"]], NA_real_)
  expect_equal(shrunk(5 + ppoints(1000))[["inverse"]], 1, tolerance = 0.001)
})
