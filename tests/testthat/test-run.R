test_that("a budget of runs holds within a step, and keeps the last complete sample", {
  whole <- fit_location()
  budget <- whole$samples[[2]]$evaluations + 100
  calls <- 0
  problem <- location_problem(function(parameters) calls <<- calls + 1)
  expect_warning(fit <- fit_location(problem, max_runs = budget), "max_runs",
    class = "tempera_warning_unfinished"
  )
  expect_lte(calls, budget)
  expect_false(fit$finished)
  expect_identical(fit$diagnostics$stop_reason, "max_runs")
  expect_identical(fit$samples, whole$samples[1:2])
  expect_output(print(fit), "not the posterior")
  expect_identical(results_of(resume(fit)), results_of(whole))
})

test_that("a budget too small for a first sample is an error, and can be resumed", {
  expect_error(fit_location(max_runs = 10), "max_runs", class = "tempera_error_no_sample")
  expect_identical(resume()$draws, fit_location()$draws)
  file <- withr::local_tempfile()
  expect_error(fit_location(max_runs = 10, checkpoint = file), class = "tempera_error_no_sample")
  for (method in list(print, summary, coef, plot, predict)) {
    expect_error(method(readRDS(file)$fit), class = "tempera_error_no_sample")
  }
})

test_that("max_time ends a run within a step", {
  whole <- fit_location()
  stall_at <- whole$samples[[1]]$evaluations + 5
  calls <- 0
  problem <- location_problem(function(parameters) {
    calls <<- calls + 1
    if (calls == stall_at) Sys.sleep(2)
  })
  allowed <- as.difftime(2, units = "secs")
  expect_warning(fit <- fit_location(problem, max_time = allowed), "max_time")
  expect_equal(calls, stall_at)
  expect_identical(fit$draws, whole$samples[[1]]$draws)
  expect_identical(results_of(resume(fit)), results_of(whole))
})

test_that("an interrupt or an error keeps the last complete step", {
  whole <- fit_location()
  endings <- list(interrupted = rlang::interrupt, error = function() stop("broken"))
  for (reason in names(endings)) {
    problem <- location_problem(on_call(whole$samples[[2]]$evaluations + 5, endings[[reason]]))
    outcome <- tryCatch(suppressMessages(fit_location(problem)),
      interrupt = function(condition) "interrupted", error = function(condition) "error"
    )
    expect_identical(outcome, reason)
    expect_identical(last_fit()$diagnostics$stop_reason, reason)
    expect_identical(last_fit()$samples, whole$samples[1:2])
    expect_identical(results_of(resume()), results_of(whole))
  }
})

test_that("Ctrl-C stops compiled code, and the script that called it", {
  skip_on_cran()
  skip_on_os("windows")
  file <- withr::local_tempfile()
  process <- in_new_process(start = callr::r_bg, bquote({
    model <- compartment_model(flow(NULL, X) ~ rate, flow(X, NULL) ~ X, init = list(X = 0))
    data <- data.frame(time = 1:50, X = 1e5)
    problem <- calibration(model, data, priors_uniform(rate = c(1e5, 2e5)), engine_gillespie())
    tryCatch(
      abc_smc(problem, distance_l1(), tolerance = 0, checkpoint = .(file)),
      interrupt = function(condition) "interrupted"
    )
  }))
  withr::defer(process$kill())
  while (process$is_alive() && !file.exists(file)) Sys.sleep(0.05)
  Sys.sleep(0.5)
  process$interrupt()
  process$wait(60000)
  expect_identical(process$get_result(), "interrupted")
})

test_that("a collapsed sample gets a warning, and an error that shows it", {
  level <- list(
    level = 1, parameters = rep(1:12, 100), weights = rep(1 / 1200, 1200), values = numeric(1200),
    independent_sizes = 1200
  )
  problem <- location_problem()
  fit <- new_fit(list(new_sample(level, problem, 1200)), problem, "tempera_gibbs", "Gibbs")
  expect_warning(warn_about_run(fit), "12 distinct", class = "tempera_warning_collapse")
  expect_equal(summary(fit)$mcse, sd(1:12) / sqrt(12), tolerance = 0.1)

  # Only a few prior draws are possible, and moves find no others.
  speckled <- function_model(function(x) if ((x[["a"]] * 1e9) %% 1 < 0.002) 0 else 1)
  problem <- calibration(speckled, 0, priors_uniform(a = c(0, 1)))
  expect_warning(
    abc_rejection(problem, distance_l1(), tolerance = 0, runs = 5000, seed = 1),
    class = "tempera_warning_collapse"
  )
})

test_that("failed runs are counted and reported", {
  failed <- 0
  model <- function_model(function(x) {
    if (x[["a"]] > 0.3) failed <<- failed + 1
    if (x[["a"]] > 0.3) NaN else 0
  })
  problem <- calibration(model, 0, priors_uniform(a = c(0, 1)))
  expect_warning(fit <- gibbs_posterior(problem, eta = 1, seed = 1), "not numbers")
  expect_equal(fit$diagnostics$failed_runs, failed)
})

test_that("progress shows when asked for, but never while knitting", {
  withr::local_options(cli.progress_show_after = 0, cli.progress_clear = FALSE)
  expect_match(capture_messages(fit_location(progress = TRUE)), "runs", all = FALSE)
  expect_silent(fit_location(progress = FALSE))
  withr::local_options(knitr.in.progress = TRUE)
  expect_silent(fit_location(progress = TRUE))
})

test_that("set.seed() decides a run with no seed", {
  first <- withr::with_seed(1, fit_location(seed = NULL))
  expect_identical(withr::with_seed(1, fit_location(seed = NULL))$draws, first$draws)
  expect_identical(fit_location(seed = first$seed)$draws, first$draws)
  expect_false(identical(fit_location(seed = -1)$draws, fit_location(seed = 1)$draws))
})

test_that("bad settings are refused by name", {
  bad <- list(
    seed = 1.5, seed = NA, max_runs = 0, max_time = -1, max_time = "1h", checkpoint = 1,
    backend = 2, progress = "yes"
  )
  for (i in seq_along(bad)) {
    expect_error(do.call(fit_location, bad[i]), names(bad)[[i]], class = "tempera_error")
  }
})
