# Tails and tiny values are compared by ratio, which expect_equal() does not do.
expect_ratio_one <- function(actual, expected, tolerance = 1e-9) {
  testthat::expect_lt(max(abs(actual / expected - 1)), tolerance)
}

probabilities <- c(1e-12, 1e-5, 0.01, 0.3, 0.51, 0.9, 0.9999)

test_that("untruncated priors equal R's distributions", {
  cases <- list(
    unif = list(prior_uniform, c(0, 7)), norm = list(prior_normal, c(3, 2)),
    lnorm = list(prior_lognormal, c(-1, 2)), exp = list(prior_exponential, 5),
    gamma = list(prior_gamma, c(0.05, 3)), gamma = list(prior_gamma, c(4, 0.4)),
    gamma = list(prior_gamma, c(2e6, 10)), beta = list(prior_beta, c(2, 2)),
    beta = list(prior_beta, c(0.1, 3)), beta = list(prior_beta, c(3e5, 7e5)),
    beta = list(prior_beta, c(0.5, 1e5))
  )
  for (i in seq_along(cases)) {
    arguments <- as.list(cases[[i]][[2]])
    prior <- do.call(cases[[i]][[1]], arguments)
    in_r <- function(prefix, x) do.call(paste0(prefix, names(cases)[i]), c(list(x), arguments))
    x <- in_r("q", probabilities)
    expect_ratio_one(q_prior(probabilities, prior), x)
    expect_ratio_one(p_prior(x, prior), in_r("p", x))
    expect_ratio_one(d_prior(x, prior), in_r("d", x))
  }
})

test_that("Student priors equal R's t and Cauchy distributions", {
  for (df in c(0.5, 1, 4, 3000)) {
    prior <- prior_student(df, 3, 2)
    t <- qt(probabilities, df)
    expect_ratio_one(q_prior(probabilities, prior), 3 + 2 * t, 1e-7)
    expect_ratio_one(p_prior(3 + 2 * t, prior), pt(t, df))
    expect_ratio_one(d_prior(3 + 2 * t, prior), dt(t, df) / 2)
  }
  half <- prior_student(1, 0, 5, lower = 0)
  expect_ratio_one(d_prior(c(0.1, 1e6), half), 2 * dcauchy(c(0.1, 1e6), 0, 5))
  expect_equal(prior_moments(half), list(mean = Inf, variance = Inf))
  expect_equal(prior_moments(prior_student(4, 3, 2)), list(mean = 3, variance = 8))
  expect_output(print(prior_student(2, 0.25)), "Mean 0.25, sd Inf")
})

test_that("log-uniform and scaled beta priors follow their change of variable", {
  prior <- prior_loguniform(1e-6, 100)
  x <- c(2e-6, 0.01, 99)
  expect_ratio_one(d_prior(x, prior), 1 / (x * log(1e8)))
  expect_ratio_one(p_prior(x, prior), log(x / 1e-6) / log(1e8))
  expect_ratio_one(q_prior(probabilities, prior), 1e-6 * 1e8^probabilities)

  prior <- prior_beta(2, 5, lower = -3, upper = 1)
  expect_ratio_one(d_prior(c(-2, 0), prior), dbeta(c(0.25, 0.75), 2, 5) / 4)
  expect_ratio_one(q_prior(probabilities, prior), -3 + 4 * qbeta(probabilities, 2, 5))
})

test_that("truncation is accurate far into a tail", {
  cases <- list(
    list("norm", prior_normal, c(0, 1), c(1, 10, 40, 200)),
    list("gamma", prior_gamma, c(0.001, 1), c(0.5, 50, 3000)),
    list("gamma", prior_gamma, c(5000, 2), c(2500, 4000)),
    list("lnorm", prior_lognormal, c(0, 0.1), c(2, 1000))
  )
  for (case in cases) {
    in_r <- function(prefix, x, ...) {
      do.call(paste0(prefix, case[[1]]), c(list(x, ...), case[[3]]))
    }
    log_survival <- function(x) in_r("p", x, lower.tail = FALSE, log.p = TRUE)
    for (lower in case[[4]]) {
      prior <- case[[2]](case[[3]][1], case[[3]][2], lower = lower)
      p <- c(0.01, 0.5, 0.999)
      x <- q_prior(p, prior)
      expect_ratio_one(-expm1(log_survival(x) - log_survival(lower)), p, 1e-8)
      expect_ratio_one(p_prior(x, prior), p, 1e-8)
      expect_ratio_one(d_prior(x, prior), exp(in_r("d", x, log = TRUE) - log_survival(lower)))
    }
  }
  prior <- prior_gamma(300, 1, upper = 1)
  expect_equal(log(p_prior(0.9, prior)), diff(pgamma(c(1, 0.9), 300, log.p = TRUE)))
})

test_that("normal scores match R's in both tails", {
  z <- c(-25, -8, -1, 0.3, 8, 25)
  tail <- pnorm(-abs(z), log.p = TRUE)
  x <- prior_from_normal(z, prior_gamma(3, 2))
  expect_equal(mapply(pgamma, x, 3, 2, lower.tail = z < 0, log.p = TRUE), tail, tolerance = 1e-10)
  expect_equal(prior_to_normal(x, prior_gamma(3, 2)), z, tolerance = 1e-10)
  x <- prior_from_normal(z, prior_beta(20, 400))
  expect_equal(mapply(pbeta, x, 20, 400, lower.tail = z < 0, log.p = TRUE), tail, tolerance = 1e-10)
})

test_that("moments match closed forms", {
  expect_equal(prior_moments(prior_normal(0, 1, lower = 10))$mean, 10.098093, tolerance = 1e-7)
  expect_equal(prior_variance(prior_normal(0, 2, lower = 0)), 4 * (1 - 2 / pi))
  expect_equal(prior_moments(prior_gamma(0.001, 0.001)), list(mean = 1, variance = 1000))
  expect_equal(prior_variance(prior_lognormal(0, 3)), expm1(9) * exp(9))
  expect_equal(prior_variance(prior_beta(2, 2, upper = 10)), 5)
  expect_equal(prior_moments(prior_loguniform(1, 100))$mean, 99 / log(100))
})

test_that("values at and beyond the bounds are R's", {
  x <- c(-Inf, -1, 0, 1, 2, Inf, NA, NaN)
  for (shape in c(0.5, 1, 2)) {
    expect_equal(d_prior(x, prior_gamma(shape, 3)), dgamma(x, shape, 3))
    expect_equal(p_prior(x, prior_gamma(shape, 3)), pgamma(x, shape, 3))
    expect_equal(d_prior(x, prior_beta(3, shape)), dbeta(x, 3, shape))
    expect_equal(p_prior(x, prior_beta(shape, 3)), pbeta(x, shape, 3))
  }
  expect_equal(d_prior(x, prior_lognormal(0, 1)), dlnorm(x))
  expect_equal(p_prior(x, prior_normal(0, 1)), pnorm(x))
  expect_equal(p_prior(x, prior_loguniform(1, 2)), punif(x, 1, 2))
  expect_identical(q_prior(c(a = 0, b = 1), prior_normal(3, 2, lower = 1)), c(a = 1, b = Inf))
  expect_error(q_prior(1.5, prior_normal(0, 1)), "1.5", class = "tempera_error")
})

test_that("draws follow the prior and the seed", {
  prior <- prior_gamma(2, 3, lower = 1)
  draws <- r_prior(20000, prior, seed = 1)
  truncated <- function(x) (pgamma(x, 2, 3) - pgamma(1, 2, 3)) / (1 - pgamma(1, 2, 3))
  expect_gt(ks.test(draws, truncated)$p.value, 0.001)
  expect_identical(r_prior(5, prior, seed = 1), draws[1:5])
  expect_identical(withr::with_seed(2, r_prior(5, prior)), withr::with_seed(2, r_prior(5, prior)))
  expect_identical(r_prior(0, prior), double())
})
