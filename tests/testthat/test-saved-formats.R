# Every stored object of every format, against what the release that saved it gave.

withr::local_options(tempera.threads = 1)

# The stored objects that have one of `classes`, named by their files.
stored_objects <- function(classes) {
  folder <- test_path("fixtures")
  files <- list.files(folder, recursive = TRUE)
  objects <- lapply(rlang::set_names(file.path(folder, files), files), readRDS)
  Filter(function(x) inherits(x, classes), objects)
}

results_for <- function(file) {
  readRDS(test_path("fixtures", dirname(file), "results.rds"))[[sub("\\.rds$", "", basename(file))]]
}

quietly <- function(code) suppressMessages(suppressWarnings(code))

test_that("stored problems keep their observations, windows and likelihoods", {
  problems <- stored_objects("tempera_problem")
  for (file in names(problems)) {
    problem <- problems[[file]]
    then <- results_for(file)
    expect_output(print(problem), "Calibration")
    expect_identical(as.data.frame(problem), then$observations, label = file)
    expect_s3_class(quietly(prior_predictive(problem, ndraws = 2, seed = 1)), "tempera_prediction")
    if (!is.null(then$log_likelihood)) {
      now <- c(log_likelihood(problem, then$parameters))
      expect_equal(now, then$log_likelihood, tolerance = 1e-4, label = file)
    }
  }
})

test_that("stored fits print, plot, summarise and predict, with their draws unchanged", {
  withr::local_pdf(NULL)
  fits <- stored_objects("tempera_fit")
  for (file in names(fits)) {
    fit <- fits[[file]]
    then <- results_for(file)
    expect_identical(upgrade(fit)[c("draws", "weights")], fit[c("draws", "weights")], label = file)
    expect_output(print(fit), colnames(fit$draws)[1])
    expect_equal(quietly(coef(fit)), then$coef, label = file)
    now <- c(quietly(summary(fit)))
    # A later release may estimate the errors better.
    exact <- grep("^(variable|estimate|mean|sd|q[0-9]+)$", names(then$summary), value = TRUE)
    expect_equal(now[exact], then$summary[exact], label = file)
    expect_no_error(quietly(plot(fit)))
    expect_false(anyNA(quietly(predict(fit, ndraws = 3, seed = 1))), label = file)
  }
})

test_that("stored models, tables, summaries and predictions open", {
  withr::local_pdf(NULL)
  classes <- paste0("tempera_", c("model", "table", "learnt_summaries", "prediction"))
  for (object in stored_objects(classes)) expect_output(print(object))
  for (object in stored_objects(classes[c(2, 4)])) expect_no_error(quietly(plot(object)))
  for (learnt in stored_objects(classes[3])) {
    expect_equal(learnt(1:3), colSums(c(1, 1:3) * coef(learnt)))
  }
})

test_that("a stored model predicts as it did", {
  for (file in names(stored_objects("tempera_prediction"))) {
    then <- readRDS(test_path("fixtures", file))
    model <- readRDS(test_path("fixtures", dirname(file), "model-stratified.rds"))
    times <- unique(then$time)
    draws <- as.data.frame(attr(then, "about")$draws)
    now <- simulate(model, times = times, t0 = times[1] - 7, parameters = draws, outputs = "R")
    expect_equal(now$`R[old]`, then$`R[old]`, tolerance = 1e-4)
  }
})

test_that("an upgraded problem is the one that its code makes now", {
  model <- compartment_model(
    arrival = flow(NULL, X) ~ rate, positive ~ Binomial(tested, 1 - exp(-X)),
    init = list()
  )
  data <- data.frame(time = 1:3, positive = c(4, 11, 9), tested = c(10, 20, 12))
  problem <- calibration(model, data, priors(rate = prior_gamma(2, 4)), engine_ode(rtol = 1e-8))
  old <- readRDS(test_path("fixtures", "format-1", "problem-known.rds"))
  expect_identical(upgrade(old), problem)
})

test_that("a stored model can be edited, and serves a new problem", {
  model <- readRDS(test_path("fixtures", "format-1", "model.rds"))
  model$parameter_values$p <- 0.5
  model$events <- c(model$events, list(at_time(0.5, X ~ 10)))
  data <- data.frame(time = 1, seen = 3)
  problem <- calibration(model, data, priors_uniform(rate = c(0, 2)), exact_ode(), t0 = 0)
  expect_equal(measure_at(problem, 1), 5 * exp(-0.5))
})

test_that("a damaged object of an old format gets a classed error", {
  old <- readRDS(test_path("fixtures", "format-1", "problem-dated.rds"))
  without <- function(x, part) structure(unclass(x)[names(x) != part], class = class(x))
  spoilt <- c(
    lapply(names(old), without, x = old),
    lapply(names(old$model), function(part) `[[<-`(old, "model", without(old$model, part)))
  )
  outcomes <- vapply(spoilt, function(x) {
    outcome_of(quote(log_likelihood(x, c(beta = 0.1))), environment())
  }, "")
  expect_equal(grep("^RAW", outcomes, value = TRUE), character())
  expect_match(outcomes, "damaged", all = FALSE)
})

test_that("the size of a saved problem does not grow with what is derived from it", {
  size <- function(stages) {
    model <- compartment_model(flow(X, NULL, stages = !!stages) ~ rate * X, init = list(X = 1))
    problem <- calibration(model, data.frame(time = 1:2, X = 1), priors_uniform(rate = c(0, 1)))
    length(serialize(problem, NULL))
  }
  expect_equal(size(500), size(2))
})

test_that("a model gives the same runs when the session has forgotten what it derived", {
  problem <- good_objects()$noisy
  runs <- function() prior_predictive(problem, ndraws = 3, seed = 1)
  first <- runs()
  rm(list = names(memo), envir = memo)
  expect_identical(runs(), first)
})

test_that("no entry drops the upgraded object that its check gives", {
  checks <- c("upgrade", paste0("check_", c("format", "model", "problem", "table", "fit")))
  drops <- function(code) {
    parts <- if (is.call(code)) Filter(is.call, as.list(code))
    statements <- if (rlang::is_call(code, "{")) utils::head(as.list(code), -1)
    any(vapply(statements, rlang::is_call, NA, checks), vapply(parts, drops, NA))
  }
  functions <- Filter(is.function, as.list(asNamespace("tempera")))
  expect_equal(as.character(names(Filter(function(f) drops(body(f)), functions))), character())
})

test_that("stored runs that were cut short go on from the work that they hold", {
  saved <- stored_objects(paste0("tempera_", c("fit", "table", "checkpoint")))
  for (file in grep("/(unfinished|preparing|checkpoint)", names(saved), value = TRUE)) {
    before <- saved[[file]]
    after <- quietly(resume(before, max_runs = 1e6))
    if (inherits(before, "tempera_checkpoint")) before <- before$fit
    expect_true(after$finished, label = file)
    if (grepl("-(table|rejection|point)", file)) expect_false(before$finished, label = file)
    if (inherits(before, "tempera_table")) {
      expect_identical(after$simulations[, seq_along(before$streams)], before$simulations)
      next
    }
    expect_gte(after$diagnostics$evaluations, before$diagnostics$evaluations, label = file)
    # The last level may have been part-way through its moves.
    done <- seq_along(before$samples[-1])
    draws <- function(fit) lapply(fit$samples[done], `[[`, "draws")
    expect_identical(draws(after), draws(before), label = file)

    # These have a finished twin. Each has some 25 independent draws or more.
    unbroken <- saved[[sub("unfinished-|preparing-", "", file)]]
    if (identical(after$problem, if (!is.null(unbroken[["draws"]])) upgrade(unbroken)$problem)) {
      gap <- (coef(after) - coef(unbroken)) / sqrt(diag(vcov(unbroken)))
      expect_lt(max(abs(gap)), 4 * sqrt(2 / 25), label = file)
    }
  }
})
