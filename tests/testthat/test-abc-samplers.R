identity_problem <- function(f = identity) {
  calibration(function_model(function(p) f(p[, 1]), TRUE), 0, priors(x = prior_uniform(0, 1)))
}

outcome <- function(fit) fit[c("samples", "diagnostics")]

for (method in c("recycle", "population", "move")) {
  test_that(paste(method, "goes below a distance that most runs share"), {
    problem <- identity_problem(function(x) ifelse(x > 0.4, 10, x))
    fit <- abc_smc(problem, distance_l1(), 0.1, method = method, seed = 1)
    expect_equal(fit$tolerance, 0.1)
    expect_abc_moments(fit, 0.05, 0.1 / sqrt(12))
    open <- abc_smc(problem, distance_l1(), NULL, 200, 20000, method = method, seed = 1)
    expect_lt(open$tolerance, 0.1)
    expect_true(open$finished)
  })

  test_that(paste(method, "keeps to its budget, and gives the last complete sample"), {
    runs <- 0
    problem <- identity_problem(function(x) {
      runs <<- runs + length(x)
      1 + x + runif(length(x))
    })
    expect_warning(
      fit <- abc_smc(problem, distance_l1(), 0.5, max_runs = 5000, method = method, seed = 1),
      class = "tempera_warning_unfinished"
    )
    expect_lte(runs, 5000)
    expect_lte(fit$diagnostics$evaluations, runs)
    expect_equal(fit$diagnostics$stop_reason, "max_runs")
    expect_false(fit$finished)
    expect_true(all(fit$values[fit$weights > 0] <= fit$tolerance))
  })

  test_that(paste(method, "resumes to a lower tolerance"), {
    first <- abc_smc(successes_problem(), distance_l1(), 2, method = method, seed = 1)
    second <- resume(first, tolerance = 0)
    expect_equal(second$levels[seq_along(first$levels)], first$levels)
    expect_abc_moments(second, 1 / 3, sqrt(32 / 1872))
    expect_lt(abs(second$log_evidence - log(1 / 11)), 0.25)
  })

  test_that(paste(method, "gives one result on any threads, instructions and early rejection"), {
    problem <- outbreak_problem()
    fit <- function(threads = 1, ...) {
      withr::local_options(list(tempera.threads = threads, ...))
      outcome(abc_smc(problem, distance_l1(), 85, 300, method = method, seed = 1))
    }
    expected <- fit(tempera.early_rejection = FALSE)
    expect_identical(fit(2, tempera.early_rejection = TRUE), expected)
    for (set in rust_instruction_sets()) {
      expect_identical(fit(tempera.instruction_set = set), expected)
    }
  })
}

test_that("a scheduled level has the full effective size", {
  fit <- abc_smc(successes_problem(), distance_l1(), c(3, 1, 0), seed = 1)
  expect_equal(fit$levels, c(3, 1, 0))
  expect_true(all(fit$diagnostics$effective_sizes >= 1000))
  expect_lt(abs(at_level(fit, 1)$log_evidence - log(3 / 11)), 0.15)
})

test_that("with no tolerance, a larger budget goes lower at the same effective size", {
  fit <- abc_smc(normal_problem(1), distance_l1(), particles = 400, max_runs = 10000, seed = 1)
  longer <- resume(fit, max_runs = 50000)
  expect_equal(c(fit$diagnostics$evaluations, longer$diagnostics$evaluations), c(10000, 50000))
  expect_lt(longer$tolerance, fit$tolerance / 3)
  expect_gte(1 / sum(longer$weights^2), 400)
  expect_abc_moments(longer, 0.5, sqrt(0.5))
})

test_that("a simulator that never hits ends with a message that says so", {
  far <- identity_problem(function(x) rep(7, length(x)))
  expect_warning(
    fit <- abc_smc(far, distance_l1(), 1, particles = 50, seed = 1),
    class = "tempera_warning_unfinished"
  )
  expect_match(fit$diagnostics$notes, "None of 50000 runs came within 1 .* closest was 7")
  expect_error(
    abc_smc(far, distance_l1(), c(2, 1), particles = 50, method = "population", seed = 1),
    "Only 0 of 50000 runs",
    class = "tempera_error"
  )
  expect_error(
    abc_rejection(far, distance_l1(), 1, accept = 500, seed = 1), "closest was at 7",
    class = "tempera_error_no_hits"
  )
})

test_that("failed runs are counted, and stay in the evidence's denominator", {
  problem <- identity_problem(function(x) ifelse(x > 0.3, NaN, 0))
  for (method in list(abc_smc, abc_rejection)) {
    expect_warning(
      fit <- method(problem, distance_l1(), 0, seed = 1),
      class = "tempera_warning_failed_runs"
    )
    expect_abc_moments(fit, 0.15, 0.3 / sqrt(12))
    expect_lt(abs(fit$log_evidence - log(0.3)), 0.12)
    expect_error(
      method(problem, function(simulated, observed) NA, 0),
      class = "tempera_error_all_failed"
    )
  }
})

test_that("settings that a method cannot use are refused", {
  refused <- function(pattern, ...) {
    expect_error(abc_smc(successes_problem(), ...), pattern, class = "tempera_error_argument")
  }
  refused("distance")
  refused("brackets", distance_l1)
  refused("particles", distance_l1(), particels = 10)
  refused("must fall", distance_l1(), c(1, 2))
  refused("min_acceptance", distance_l1(), 1, min_acceptance = 0.1)
  refused("finite", distance_l1(), max_runs = Inf)
  refused("1000 runs", distance_summaries("total", "mad"), max_runs = 500)
})
