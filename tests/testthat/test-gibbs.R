for (kind in names(both_moves())) {
  moves <- both_moves()[[kind]]

  test_that(paste("a constant flow has its normal posterior and evidence:", kind), {
    fit <- gibbs_posterior(constant_flow_problem(), 0.705802, 4000, moves = moves, seed = 1)
    expect_posterior(fit, 9.933897, 0.153668)
    expect_log_evidence(fit, -18.8552)
    expect_equal(fit$levels[length(fit$levels)], 1)
    expect_length(fit$diagnostics$move_counts, length(fit$levels))
  })

  test_that(paste("a zero loss gives back every prior, whatever its bounds:", kind), {
    beliefs <- priors(
      uniform = prior_uniform(-1, 3), log = prior_loguniform(1e-3, 10),
      beta = prior_beta(0.5, 3, 2, 5), free = prior_normal(1, 2),
      above = prior_normal(0, 1, lower = 1), below = prior_normal(0, 1, upper = -1),
      lognormal = prior_lognormal(0, 1, upper = 4), gamma = prior_gamma(0.5, 2),
      exponential = prior_exponential(3, lower = 1)
    )
    fit <- gibbs_posterior(zero_loss_problem(beliefs), 1, 3000, moves = moves, seed = 1)
    expect_equal(fit$log_evidence, 0)
    expect_gt(fit$diagnostics$acceptance_rates, 0.1)
    for (name in names(beliefs)) {
      # The first 3000 rows are one state of each particle, so they are independent.
      probabilities <- p_prior(fit$draws[1:3000, name], beliefs[[name]])
      expect_gt(stats::ks.test(probabilities, "punif")$p.value, 1e-4)
    }
  })

  test_that(paste("a prior truncated ten sds out is sampled:", kind), {
    problem <- zero_loss_problem(priors(x = prior_normal(0, 1, lower = 10)))
    fit <- gibbs_posterior(problem, 1, 4000, moves = moves, seed = 1)
    expect_posterior(fit, 10.098093, sqrt(1 - 10.098093 * 0.098093), kurtosis = 9)
  })

  test_that(paste("eta is the power of a likelihood:", kind), {
    counts <- c(3, 7, 4, 6, 2, 5)
    model <- compartment_model(flow(A, B) ~ A, y ~ Poisson(rate), init = list(A = 1))
    data <- data.frame(time = 1:6, y = counts)
    problem <- calibration(model, data, priors(rate = prior_gamma(2, 1)))
    fit <- gibbs_posterior(problem, 0.4, 4000, moves = moves, seed = 1)
    shape <- 2 + 0.4 * sum(counts)
    rate <- 1 + 0.4 * 6
    expect_posterior(fit, shape / rate, sqrt(shape) / rate, kurtosis = 3 + 6 / shape)
    expect_log_evidence(fit, lgamma(shape) - shape * log(rate) - 0.4 * sum(lfactorial(counts)))
  })

  test_that(paste("failed runs get no weight, and stay in the evidence:", kind), {
    problem <- vectorised_problem(function(p) ifelse(p > 0.3, NaN, 0), 0, priors_uniform(x = 0:1))
    expect_warning(
      fit <- gibbs_posterior(problem, 1, 4000, moves = moves, seed = 1),
      class = "tempera_warning_failed_runs"
    )
    expect_lte(max(fit$draws[fit$weights > 0, ]), 0.3)
    expect_posterior(fit, 0.15, 0.3 / sqrt(12))
    expect_log_evidence(fit, log(0.3))
  })

  test_that(paste("a fit that identifies only a product shows the ridge:", kind), {
    beliefs <- priors(a = prior_lognormal(0, 1), b = prior_loguniform(1e-4, 1e4))
    problem <- vectorised_problem(function(p) cbind(p[, "a"] * p[, "b"]), 2, beliefs)
    fit <- gibbs_posterior(problem, 1e4, moves = moves, seed = 1)
    expect_lt(max(abs(fit$draws[fit$weights > 0, "a"] * fit$draws[fit$weights > 0, "b"] - 2)), 0.05)
    log_a <- stats::cov.wt(log(fit$draws[, "a", drop = FALSE]), fit$weights)$cov
    expect_equal(sqrt(c(log_a)), 1, tolerance = 0.15)
  })
}

test_that("the random walk takes the steps and moves that its settings ask for", {
  fit <- gibbs_posterior(constant_flow_problem(), 0.7, 500,
    target_cess = 0.8, resample_threshold = 0.5, moves = moves_random_walk(0.02), seed = 1
  )
  steps <- fit$diagnostics
  expect_equal(steps$effective_sizes[1], 400, tolerance = 1e-4)
  expect_equal(steps$resampled, steps$effective_sizes < 250)
  expect_setequal(steps$resampled, c(TRUE, FALSE))
  # The last level's count includes the moves that prove convergence.
  extra <- steps$move_counts - ceiling(log(0.02) / log(1 - steps$acceptance_rates))
  expect_equal(sign(extra), as.double(fit$levels == 1))
  expect_lte(steps$evaluations, 500 * (1 + sum(steps$move_counts)))
  expect_equal(nrow(fit$draws), 500)
})

test_that("particles that seldom move go on until the sample is right", {
  # Nearly every move fails, since the loss is a number only on thin stripes.
  stripes <- function(p) ifelse((p * 1e6) %% 1 < 0.01, 0, NaN)
  problem <- vectorised_problem(stripes, 0, priors_uniform(x = 0:1))
  fit <- suppressWarnings(gibbs_posterior(problem, 1, seed = 1))
  expect_mean_and_sd(fit, "x", 0.5, sqrt(1 / 12))
})

test_that("a user's loss may return terms or their total", {
  data <- c(1, 2, 4)
  losses <- list("sse", function(s, o) (s - o)^2, function(s, o) sum((s - o)^2))
  fits <- lapply(losses, function(loss) {
    gibbs_posterior(mean_problem(data, loss = loss), 1, 200, seed = 1)
  })
  expect_equal(fits[[2]]$draws, fits[[1]]$draws, tolerance = 1e-6)
  expect_equal(fits[[3]]$draws, fits[[1]]$draws, tolerance = 1e-6)
})

test_that("a stochastic engine's loss is a function of the parameters", {
  problem <- constant_flow_problem(engine_chain_binomial(1), replicates = 30)
  fit <- gibbs_posterior(problem, 0.7, 200, seed = 1)
  expect_equal(coef(fit), c(c = 9.93), tolerance = 0.05)
  expect_gt(min(fit$values), point_fit(problem, seed = 1)$loss - 1)
})

test_that("a narrow mode that the sampler lost is flagged, and a conflicting prior is not", {
  two_modes <- function(p) {
    cbind(sqrt(pmin(rowSums(p^2) / 2 + 40, rowSums((p - 3)^2) / (2 * 0.05^2))))
  }
  beliefs <- do.call(priors_uniform, rlang::rep_named(letters[1:6], list(c(-5, 5))))
  near <- rlang::rep_named(letters[1:6], 2.9)
  expect_warning(
    gibbs_posterior(vectorised_problem(two_modes, 0, beliefs), 1, 300, starts = near, seed = 1),
    class = "tempera_warning_missed_optimum"
  )
  conflict <- mean_problem(10, prior_normal(0, 0.1))
  expect_no_condition(gibbs_posterior(conflict, 1, 300, starts = 2, seed = 1))
})

test_that("bad settings are refused by name", {
  problem <- mean_problem(1:3)
  refuses <- function(code, pattern) expect_error(code, pattern, class = "tempera_error")
  refuses(gibbs_posterior(problem), "eta")
  refuses(gibbs_posterior(problem, 0), "eta_information")
  refuses(gibbs_posterior(problem, 1, particles = 1), "particles")
  refuses(gibbs_posterior(problem, 1, target_cess = 1), "target_cess")
  refuses(gibbs_posterior(problem, 1, moves = "walk"), "moves_random_walk")
  refuses(gibbs_posterior(problem, 1, partciles = 10), "particles")
  refuses(moves_random_walk(1), "stay_probability")
  failing <- vectorised_problem(function(p) p * NaN, 0, priors_uniform(x = 0:1))
  refuses(gibbs_posterior(failing, 1), "Every run failed")
})
