# The runs that release 0.2.0 saved go on from the work that they hold.

format_1 <- function(kind) test_path("fixtures", "format-1", paste0(kind, ".rds"))

go_on <- function(kind, ...) suppressWarnings(resume(readRDS(format_1(kind)), max_runs = 1e7, ...))

test_that("unfinished samples keep their levels, and end where the finished ones did", {
  for (kind in c("gibbs", "bayes", "filter", "recycle", "move", "population", "synthetic")) {
    before <- readRDS(format_1(paste0("unfinished-", kind)))
    whole <- readRDS(format_1(kind))
    fit <- go_on(paste0("unfinished-", kind))
    expect_true(fit$finished, label = kind)
    expect_identical(fit$samples[[1]], before$samples[[1]], label = kind)
    now <- summary(fit)[1, ]
    then <- summary(whole)[1, ]
    expect_lt(abs(now$mean - then$mean), 4 * sqrt(now$mcse^2 + then$mcse^2), label = kind)
  }
})

test_that("unfinished chains do only the iterations that were left", {
  for (kind in paste0("unfinished-", c("pmcmc", "abc-mcmc"))) {
    before <- readRDS(format_1(kind))$run
    fit <- go_on(kind)
    expect_identical(nrow(fit$draws), 200L)
    more <- fit$diagnostics$evaluations - before$ledger$evaluations
    expect_lte(more, 2 * (300 - before$state$done))
  }
})

test_that("runs that were still preparing go on to the same choices", {
  for (kind in c("information", "bootstrap", "starts", "sizing")) {
    fit <- go_on(paste0("preparing-", kind))
    whole <- readRDS(format_1(kind))
    expect_true(fit$finished)
    expect_equal(fit[["eta"]], whole[["eta"]], tolerance = 1e-3)
    expect_equal(fit[["optimum"]]$loss, whole[["optimum"]]$loss, tolerance = 1e-6)
    expect_identical(is.null(fit$filter_particles), is.null(whole$filter_particles))
  }
})

test_that("finished ABC fits go on to a lower tolerance", {
  for (kind in c("recycle", "move", "population")) {
    lower <- 0.75 * readRDS(format_1(kind))$tolerance
    fit <- go_on(kind, tolerance = lower)
    expect_true(fit$finished)
    expect_lte(max(fit$values), lower)
  }
})

test_that("an upgraded run has the settings that its call gives now", {
  problem <- survivors_problem()
  levels <- readRDS(format_1("gibbs"))$problem
  smc <- function(f, ...) f(..., particles = 100, seed = 1)
  fits <- suppressWarnings(list(
    sizing = smc(bayes_posterior, problem),
    filter = smc(bayes_posterior, problem, filter_particles = 32),
    starts = smc(bayes_posterior, survivors_problem(engine_ode()), starts = 2),
    information = smc(gibbs_posterior, levels, eta_information(1, starts = 2)),
    bootstrap = smc(gibbs_posterior, levels, eta_bootstrap(1, replicates = 20, starts = 2)),
    recycle = smc(abc_smc, problem, distance_l1(), 8),
    move = smc(abc_smc, problem, distance_l1(), 8, method = "move"),
    synthetic = smc(synthetic_posterior, problem, epidemic_summaries("total"), replicates = 30),
    `abc-mcmc` = abc_mcmc(problem, distance_l1(), 8, 100, chains = 2, seed = 1),
    pmcmc = particle_mcmc(problem, 100, 2, filter_particles = 32, seed = 1),
    point = point_fit(survivors_problem(engine_ode()), seed = 1)
  ))
  for (kind in names(fits)) {
    files <- Filter(file.exists, format_1(paste0(c("", "unfinished-", "preparing-"), kind)))
    if (kind == "point") files <- format_1("unfinished-point")
    for (file in files) {
      saved <- upgrade(readRDS(file))
      if (inherits(saved, "tempera_checkpoint")) saved <- saved$fit
      expect_identical(run_differences(saved, fits[[kind]]), character(), label = basename(file))
    }
  }
})
