# Fails once, in the run after `count`.
breaking_problem <- function(count, action) {
  before <- on_call(count + 1, action)
  model <- function_model(function(p) {
    before()
    rnorm(1, p[["theta"]])
  })
  calibration(model, 1, priors(theta = prior_normal(0, 1)))
}

prior_methods <- list(
  table = function(problem, ...) reference_table(problem, 3000, seed = 1, ...),
  tolerance = function(problem, ...) {
    abc_rejection(problem, distance_l1(), 0.5, runs = 3000, seed = 1, ...)
  },
  quantile = function(problem, ...) {
    abc_rejection(problem, distance_l1(), quantile = 0.1, runs = 3000, seed = 1, ...)
  },
  accept = function(problem, ...) {
    abc_rejection(problem, distance_l1(), 0.5, accept = 600, seed = 1, ...)
  }
)

for (name in names(prior_methods)) {
  method <- prior_methods[[name]]

  test_that(paste(name, "keeps its runs after an interrupt or an error, and goes on"), {
    whole <- method(normal_problem(1, vectorised = FALSE))
    endings <- list(interrupted = rlang::interrupt, error = function() stop("broken"))
    for (reason in names(endings)) {
      file <- withr::local_tempfile()
      problem <- breaking_problem(2000, endings[[reason]])
      tryCatch(suppressMessages(method(problem, checkpoint = file)),
        interrupt = identity, error = identity
      )
      partial <- last_fit()
      expect_false(partial$finished)
      expect_identical(partial$diagnostics$stop_reason, reason)
      expect_gt(length(partial$streams), 0)
      expect_identical(results_of(resume()), results_of(whole))
      expect_identical(results_of(resume(partial)), results_of(whole))
      expect_identical(readRDS(file)$fit$run$ledger, partial$run$ledger)
    }
  })

  test_that(paste(name, "keeps to a budget, and goes on from its checkpoint"), {
    for (problem in list(normal_problem(1), survivors_problem(seen = c(13, NA)))) {
      file <- withr::local_tempfile()
      whole <- method(problem)
      expect_warning(partial <- method(problem, max_runs = 1100, checkpoint = file), "max_runs",
        class = "tempera_warning_unfinished"
      )
      # A vectorised model runs in whole chunks.
      spent <- if (is_function_model(problem$model)) 1000 else 1100
      expect_equal(partial$run$ledger$evaluations, spent)
      expect_output(print(partial), "[Uu]nfinished")
      expect_identical(results_of(method(problem, checkpoint = file)), results_of(whole))
      expect_identical(results_of(resume(file)), results_of(whole))
    }
  })

  test_that(paste(name, "says when a budget ends before any sample, and can go on"), {
    whole <- method(normal_problem(1))
    for (budget in list(list(max_runs = 10), list(max_time = 1e-9))) {
      expect_error(rlang::exec(method, normal_problem(1), !!!budget), names(budget),
        class = "tempera_error_no_sample"
      )
      expect_identical(results_of(resume()), results_of(whole))
    }
  })
}

test_that("an unfinished table or sample is that of the runs so far", {
  problem <- normal_problem(1)
  partial <- lapply(prior_methods, function(f) suppressWarnings(f(problem, max_runs = 1000)))
  table <- reference_table(problem, 1000, seed = 1)
  expect_identical(as.data.frame(partial$table), as.data.frame(table))
  distances <- abs(table$simulations[1, ] - 1)
  expect_equal(partial$tolerance$draws[, 1], table$parameters[distances <= 0.5, 1])
  expect_equal(partial$accept$log_evidence, log(mean(distances <= 0.5)))
  expect_equal(sort(partial$quantile$values), sort(distances)[1:100])
})

test_that("max_time ends a step of a slow simulator, and keeps those before", {
  problem <- breaking_problem(100, function() Sys.sleep(2))
  expect_warning(table <- reference_table(problem, 1e4, seed = 1, max_time = 2), "max_time")
  expect_true(length(table$streams) %in% 1:101)
})

test_that("what cannot go on is refused", {
  problem <- normal_problem(1)
  refused <- function(code, class) expect_error(code, class = paste0("tempera_error_", class))
  table <- prior_methods$table(problem)
  refused(resume(table), "argument")
  refused(abc_rejection(table, distance_l1(), 1, checkpoint = "x.rds"), "argument")
  file <- withr::local_tempfile()
  for (method in prior_methods[c("table", "quantile")]) {
    unlink(file)
    partial <- suppressWarnings(method(problem, max_runs = 500, checkpoint = file))
    refused(prior_methods$accept(problem, checkpoint = file), "checkpoint")
    refused(resume(partial, tolerance = 0.01), "argument")
    partial$settings$runs <- partial$run$settings <- NULL
    refused(resume(partial), "damaged")
  }
})
