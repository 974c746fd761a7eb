# If a change of shape breaks these, raise the format version: users hold such files too.

stored <- function(kind) test_path("fixtures", "format-1", paste0(kind, ".rds"))

test_that("a stored model simulates", {
  runs <- simulate(readRDS(stored("model")), times = 2, parameters = list(rate = 0.3))
  expect_equal(runs$X, 20 * exp(-0.6), tolerance = 1e-5)
})

test_that("a stored problem has its likelihood", {
  estimate <- log_likelihood(readRDS(stored("problem")), c(rate = 0.3), 20000, seed = 1)
  expect_lt(abs(estimate - log(survivors_likelihood(0.3))), 0.1)
})

test_that("a stored fit prints, predicts and goes on to a lower tolerance", {
  fit <- readRDS(stored("fit"))
  expect_output(print(fit), "rate")
  expect_true(all(predict(fit, times = 6:7, ndraws = 20, seed = 1)$seen %in% 0:20))
  expect_lte(max(resume(fit, tolerance = 5)$values), 5)
})

test_that("stored chains give their posterior", {
  exact <- survivors_posterior()
  expect_mean_and_sd(readRDS(stored("chains")), "rate", exact$mean, exact$sd, tolerance = 0.2)
})

test_that("a stored table gives a rejection sample", {
  fit <- abc_rejection(readRDS(stored("table")), distance_l1(), tolerance = 12)
  fresh <- abc_rejection(survivors_problem(), distance_l1(), tolerance = 12, runs = 20000, seed = 2)
  expect_mean_and_sd(fit, "rate", coef(fresh)[["rate"]], summary(fresh)$sd, tolerance = 0.25)
})

test_that("a stored checkpoint goes on to the posterior", {
  file <- withr::local_tempfile()
  file.copy(stored("checkpoint"), file, copy.mode = FALSE)
  expect_false(readRDS(file)$fit$finished)
  exact <- survivors_posterior()
  expect_mean_and_sd(resume(file), "rate", exact$mean, exact$sd, tolerance = 0.2)
})

test_that("an object of a later format is refused", {
  later <- function(kind) `[[<-`(readRDS(stored(kind)), "format_version", format_version + 1L)
  refused <- function(code) expect_error(code, "Update tempera", class = "tempera_error_format")
  refused(simulate(later("model"), times = 1, parameters = list(rate = 1)))
  refused(log_likelihood(later("problem"), c(rate = 1)))
  refused(summary(later("fit")))
  refused(abc_rejection(later("table"), distance_l1(), tolerance = 12))
  refused(resume(later("checkpoint")))
})

test_that("a fit predicts the same in a new R process", {
  skip_on_cran()
  fit <- abc_smc(survivors_problem(), distance_l1(), tolerance = 8, particles = 200, seed = 1)
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  forecast <- bquote(c(predict(readRDS(.(file)), times = 1:8, seed = 1)))
  expect_identical(in_new_process(forecast), c(predict(fit, times = 1:8, seed = 1)))
})
