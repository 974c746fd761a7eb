test_that("every sampler goes on from a checkpoint to the unbroken result", {
  coin <- three_of_ten()
  survivors <- survivors_problem()
  methods <- list(
    function(...) fit_location(...),
    function(...) fit_location(moves = moves_random_walk(), ...),
    function(...) abc_smc(coin, distance_l1(), tolerance = 0, particles = 500, seed = 1, ...),
    function(...) abc_smc(coin, distance_l1(), 0, 200, method = "population", seed = 1, ...),
    function(...) abc_smc(coin, distance_l1(), 0, 200, method = "move", seed = 1, ...),
    function(...) abc_mcmc(coin, distance_l1(), 1, iterations = 500, seed = 1, ...),
    function(...) particle_mcmc(survivors, 200, filter_particles = 32, seed = 1, ...),
    function(...) synthetic_posterior(survivors, "total", 20, particles = 100, seed = 1, ...)
  )
  for (method in methods) {
    file <- withr::local_tempfile()
    whole <- method()
    # The third write begins, and the run ends as if its process had been killed there.
    kill <- on_call(3, function() rlang::signal("killed", "killed"))
    suppressMessages(trace("write_checkpoint", as.call(list(kill)), print = FALSE, where = resume))
    outcome <- tryCatch(method(checkpoint = file), killed = function(condition) "killed")
    suppressMessages(untrace("write_checkpoint", where = resume))
    expect_identical(outcome, "killed")
    expect_identical(results_of(resume(file)), results_of(whole))
    expect_true(readRDS(file)$fit$finished)
    expect_identical(results_of(resume(file)), results_of(whole))
  }
})

test_that("the same call goes on from its checkpoint", {
  file <- withr::local_tempfile()
  calls <- 0
  problem <- location_problem(function(parameters) calls <<- calls + 1)
  partial <- suppressWarnings(fit_location(problem, max_runs = 700, checkpoint = file))
  calls <- 0
  fit <- fit_location(problem, checkpoint = file)
  expect_equal(calls, fit$diagnostics$evaluations - partial$diagnostics$evaluations)
  expect_identical(results_of(fit), results_of(fit_location()))
})

test_that("an ABC fit goes on to a lower tolerance", {
  for (method in c("recycle", "population", "move")) {
    loose <- abc_smc(three_of_ten(), distance_l1(), tolerance = 2, method = method, seed = 1)
    fit <- resume(loose, tolerance = 0)
    expect_true(fit$finished)
    expect_identical(fit$tolerance, 0)
    expect_mean_and_sd(fit, "p", 1 / 3, sqrt(4 * 8 / 12^2 / 13))
    expect_lt(abs(fit$log_evidence + log(11)), 0.2)
  }
  expect_error(resume(loose, tolerance = 3), "below", class = "tempera_error")
  expect_error(resume(fit_location(), tolerance = 0), "abc_smc", class = "tempera_error")
})

test_that("ABC with no tolerance goes lower under a larger budget", {
  problem <- calibration(
    function_model(function(x) rnorm(nrow(x), x), TRUE), 0, priors(a = prior_normal(0, 1))
  )
  first <- abc_smc(problem, distance_l1(), particles = 100, max_runs = 3000, seed = 1)
  expect_identical(resume(first), first)
  second <- resume(first, max_runs = 30000)
  expect_true(second$finished)
  expect_lt(second$tolerance, first$tolerance / 3)
  expect_lte(second$diagnostics$evaluations, 30000)
})

test_that("a checkpoint of another run is refused, and left as it is", {
  file <- withr::local_tempfile()
  scaled <- function(factor) {
    force(factor)
    location_problem(function(parameters) factor)
  }
  fit <- fit_location(scaled(1), checkpoint = file)
  saved <- tools::md5sum(file)
  refused <- function(code, pattern) expect_error(code, pattern, class = "tempera_error_checkpoint")
  refused(fit_location(location_problem(data = 1:3), checkpoint = file), "another problem")
  refused(fit_location(scaled(2), checkpoint = file), "another problem")
  refused(fit_location(scaled(1), checkpoint = file, seed = 2), "seed")
  refused(fit_location(scaled(1), checkpoint = file, target_cess = 0.8), "settings")
  refused(resume(file, problem = scaled(2)), "another problem")
  refused(resume(fit_location(), checkpoint = file), "another problem")
  expect_identical(tools::md5sum(file), saved)
  expect_identical(resume(file, problem = scaled(1))$draws, fit$draws)
})

test_that("missing, damaged and foreign files are refused", {
  file <- withr::local_tempfile()
  expect_error(resume(file), "no file", class = "tempera_error")
  expect_error(fit_location(checkpoint = file.path(file, "x")), "folder", class = "tempera_error")

  fit <- suppressWarnings(fit_location(max_runs = 700, checkpoint = file))
  writeBin(readBin(file, "raw", file.size(file) / 2), file)
  expect_error(resume(file), "damaged", class = "tempera_error")
  saveRDS(1:3, file)
  expect_error(fit_location(checkpoint = file), "something else", class = "tempera_error")

  edited <- function(...) resume(utils::modifyList(fit, list(...)))
  expect_error(edited(format_version = 99L), "Update", class = "tempera_error_format")
  expect_error(edited(run = list(ledger = NULL)), class = "tempera_error_damaged")
  expect_error(
    edited(run = list(settings = list(particles = "x"))),
    class = "tempera_error_damaged"
  )
  expect_error(edited(run = list(sampler = "x")), class = "tempera_error_damaged")
  expect_error(resume(fit, max_runs = 10), "already spent", class = "tempera_error")
  expect_error(resume(at_level(fit_location(), fit$levels[[1]])), class = "tempera_error")
})
