test_that("a problem and its table hold the same runs, however they are kept", {
  rules <- list(list(tolerance = 90), list(quantile = 0.01), list(accept = 40))
  for (problem in list(outbreak_problem(), normal_problem(c(1, 2)))) {
    table <- reference_table(problem, 30000, seed = 3)
    for (rule in c(rules, list(list(tolerance = 90, accept = 40)))) {
      direct <- rlang::exec(abc_rejection, problem, distance_l1(), !!!rule, runs = 30000, seed = 3)
      stored <- rlang::exec(abc_rejection, table, distance_l1(), !!!rule)
      expect_identical(direct[c("draws", "values")], stored[c("draws", "values")])
    }
  }
})

test_that("a share keeps that many runs, and every run that ties with the last", {
  problem <- normal_problem(1)
  expect_equal(nrow(abc_rejection(problem, distance_l1(), quantile = 0.07, runs = 1000)$draws), 70)

  table <- reference_table(successes_problem(), 5000, seed = 1)
  fit <- abc_rejection(table, distance_l1(), quantile = 0.15)
  share <- mean(table$simulations %in% 2:4)
  expect_equal(fit$tolerance, 1)
  expect_equal(c(nrow(fit$draws) / 5000, exp(fit$log_evidence)), c(share, share))
  expect_match(fit$diagnostics$notes, "all that tie")
})

test_that("a budget that ends before enough runs are kept gets a warning", {
  problem <- successes_problem()
  expect_warning(
    fit <- abc_rejection(problem, distance_l1(), 0, runs = 1100, accept = 500, seed = 1),
    class = "tempera_warning_few_accepted"
  )
  expect_equal(fit$diagnostics$evaluations, 1100)
  expect_lt(nrow(fit$draws), 150)
})

test_that("rejection needs one rule for what to keep", {
  table <- reference_table(successes_problem(), 100, seed = 1)
  refused <- function(...) {
    expect_error(abc_rejection(table, distance_l1(), ...), class = "tempera_error_argument")
  }
  refused()
  refused(tolerance = 1, quantile = 0.1)
  refused(tolerance = 1, runs = 50)
  refused(accept = 101)
})

test_that("a table prints, plots and converts, and a damaged or huge one is refused", {
  table <- reference_table(outbreak_problem(), 2000, seed = 1)
  expect_output(print(table), "2,000 runs")
  expect_equal(as.data.frame(table)[["cases[3]"]], table$simulations[3, ])

  distances <- colSums(abs(table$simulations - school_flu$cases))
  curve <- plot(table, distance_l1())$data
  expect_equal(curve$share, ecdf(distances)(curve$tolerance))
  plot <- plot(table, "posterior", tolerance = 100)
  first <- plot$data[1, ]
  expect_equal(first$q50, median(table$parameters[distances <= first$tolerance, "R0"]))
  expect_equal(nrow(ggplot2::ggplot_build(plot)$layout$layout), 2)

  expect_error(reference_table(outbreak_problem(), 1e9), class = "tempera_error_limit")
  table$simulations <- table$simulations[-1, ]
  expect_error(abc_rejection(table, distance_l1(), 100), class = "tempera_error_damaged")
})

test_that("the adjustment repeats a compartment model's runs, and says when it cannot", {
  problem <- outbreak_problem()
  distance <- distance_summaries(c("total", "peak_time"), "mad")
  loose <- abc_rejection(problem, distance, quantile = 0.2, runs = 10000, seed = 1)
  tight <- abc_smc(problem, distance, loose$tolerance / 5, particles = 300, seed = 1)
  sds <- function(fit) sqrt(diag(vcov(fit)))
  expect_true(all(abs(sds(adjust_regression(loose)) - sds(tight)) < abs(sds(loose) - sds(tight))))

  # As in a fit from a release whose engine used its streams differently.
  elsewhere <- loose
  elsewhere$streams <- rev(loose$streams)
  expect_equal(sds(adjust_regression(elsewhere)), sds(adjust_regression(loose)), tolerance = 0.1)

  for (vectorised in c(FALSE, TRUE)) {
    shift <- 0
    model <- function_model(function(p) rnorm(length(p), p + shift), vectorised)
    problem_of_shift <- calibration(model, 1, priors(theta = prior_normal(0, 1)))
    fit <- abc_smc(problem_of_shift, distance_l1(), 1, particles = 100, seed = 1)
    shift <- 100
    expect_error(adjust_regression(fit), "changed", class = "tempera_error_unrepeatable")
  }
  few <- abc_rejection(problem, distance_l1(), accept = 40, runs = 1000, seed = 1)
  expect_error(adjust_regression(few), class = "tempera_error_too_few")
  far <- abc_rejection(normal_problem(9), distance_l1(), quantile = 0.5, runs = 1000, seed = 1)
  suppressWarnings(classes = "tempera_warning_collapse", {
    expect_warning(adjust_regression(far), class = "tempera_warning_extrapolation")
  })
})
