# The work before a sampler, and the point fit, can be stopped and continued like any run.

local_function <- function(name, replacement, frame = parent.frame()) {
  original <- utils::getFromNamespace(name, "tempera")
  utils::assignInNamespace(name, replacement, "tempera")
  withr::defer(utils::assignInNamespace(name, original, "tempera"), frame)
}

scattered_problem <- function(before = function() NULL) {
  f <- function(p) {
    before()
    p[, rep(1:2, 10), drop = FALSE]
  }
  data <- withr::with_seed(1, stats::rnorm(20))
  vectorised_problem(f, data, priors_uniform(a = c(-5, 5), b = c(-5, 5)))
}

test_that("a point fit that is cut short gives its best point, and resumes to the whole", {
  problem <- school_problem()
  whole <- point_fit(problem, seed = 1)
  file <- withr::local_tempfile()
  expect_warning(
    partial <- point_fit(problem, seed = 1, max_runs = 1000, checkpoint = file),
    "lower loss",
    class = "tempera_warning_unfinished"
  )
  expect_lte(partial$diagnostics$evaluations, 1000)
  expect_gt(partial$loss, whole$loss)
  expect_equal(partial$loss, -log_likelihood(problem, partial$draws))
  expect_output(print(partial), "Unfinished")
  expect_identical(results_of(resume(partial)), results_of(whole))
  expect_identical(results_of(point_fit(problem, seed = 1, checkpoint = file)), results_of(whole))
})

test_that("a bootstrap that is interrupted repeats little, and ends as an unbroken one", {
  # The failure is set off from where the checkpoint does not look.
  withr::local_options(batches = 0)
  withr::local_envvar(LAST_BATCH = 0)
  problem <- scattered_problem(function() {
    options(batches = getOption("batches") + 1)
    if (getOption("batches") == Sys.getenv("LAST_BATCH")) stop("cut")
  })
  run <- function(...) gibbs_posterior(problem, eta_bootstrap(1, 0.9, 40, 2), 100, seed = 1, ...)
  whole <- run()
  batches <- getOption("batches")

  local_function("calibration_pause", function() 0)
  file <- withr::local_tempfile()
  options(batches = 0)
  Sys.setenv(LAST_BATCH = batches - 30)
  expect_error(run(checkpoint = file), "cut")
  expect_error(last_fit(), class = "tempera_error_no_sample")
  expect_equal(readRDS(file)$fit$run$stages_done, 1)
  parts <- c("draws", "eta", "coverage", "calibration", "diagnostics")
  options(batches = 0)
  Sys.setenv(LAST_BATCH = 100)
  expect_identical(resume()[parts], whole[parts])
  options(batches = 0)
  expect_identical(run(checkpoint = file)[parts], whole[parts])
  options(batches = 0)
  expect_identical(run(checkpoint = file)[parts], whole[parts])
  expect_equal(getOption("batches"), 0)
})

test_that("the choice of a filter's size keeps to the budget and the checkpoint", {
  problem <- survivors_problem()
  for (method in list(bayes_posterior, particle_mcmc)) {
    run <- function(...) suppressWarnings(method(problem, 100, seed = 1, ...))
    whole <- run()
    file <- withr::local_tempfile()
    expect_error(run(max_runs = 100, checkpoint = file), class = "tempera_error_max_runs")
    expect_equal(readRDS(file)$fit$run$ledger$evaluations, 96)
    expect_identical(results_of(run(checkpoint = file)), results_of(whole))
    local({
      local_function("filter_task", function(...) stop("The choice was made already."))
      expect_identical(results_of(run(checkpoint = file)), results_of(whole))
    })
  }
})

test_that("a bad checkpoint or calibration is refused before any work, and loses none", {
  problem <- scattered_problem(function() stop("A run was made."))
  earlier <- fit_location()
  file <- file.path(withr::local_tempfile(), "fit.rds")
  expect_error(gibbs_posterior(problem, eta_bootstrap(1), checkpoint = file), "does not exist")
  expect_error(gibbs_posterior(problem, eta_bootstrap(15)), "more blocks")
  expect_identical(last_fit()$draws, earlier$draws)
})
