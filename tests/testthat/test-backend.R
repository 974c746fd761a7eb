test_that("the number of threads follows the option, and R CMD check's limit", {
  withr::local_options(tempera.threads = 7)
  withr::local_envvar("_R_CHECK_LIMIT_CORES_" = NA)
  expect_output(print(backend_threads()), "7 threads")
  withr::local_envvar("_R_CHECK_LIMIT_CORES_" = "TRUE")
  expect_identical(c(backend_threads()$threads, backend_threads(4)$threads), c(2L, 2L))
  expect_error(backend_threads(0), class = "tempera_error")
  withr::local_options(tempera.threads = "many")
  expect_error(backend_threads(), "tempera.threads", class = "tempera_error")
})

test_that("results do not depend on the number of threads", {
  problem <- survivors_problem()
  fits <- lapply(list(backend_threads(1), backend_threads(4)), function(backend) {
    list(
      particle_mcmc(problem, 200, seed = 1, backend = backend),
      abc_mcmc(problem, distance_l1(), 8, 500, replicates = 10, seed = 1, backend = backend),
      synthetic_posterior(problem, "total", 20, particles = 100, seed = 1, backend = backend)
    )
  })
  expect_identical(fits[[1]], fits[[2]])
})

test_that("a fit in a forked process finishes, after a threaded fit in its parent", {
  skip_on_os("windows")
  problem <- survivors_problem()
  fit <- function(seed) {
    abc_smc(problem, distance_l1(), 6, seed = seed, backend = backend_threads(2), max_time = 60)
  }
  expected <- lapply(1:2, fit)
  forked <- parallel::mclapply(1:2, fit, mc.cores = 2)
  expect_identical(lapply(forked, results_of), lapply(expected, results_of))
})

test_that("workers give the results of threads, and pass on what users' functions raise", {
  skip_on_cran()
  local_workers(2)
  expect_same <- function(method) {
    expect_identical(method(backend = backend_future())$samples, method()$samples)
  }
  survivors <- survivors_problem()
  expect_same(function(...) abc_smc(survivors, distance_l1(), 10, 200, seed = 1, ...))
  expect_same(function(...) abc_smc(three_of_ten(), distance_l1(), 1, 200, seed = 1, ...))

  expect_same_runs <- function(fit, ...) {
    runs <- function(...) suppressWarnings(predict(fit, ndraws = 600, ...))
    expect_identical(runs(..., backend = backend_future()), runs(...))
  }
  filtered <- fit_of(survivors, list(rate = 1:9 / 10), extras = list(filter_particles = 50))
  expect_same_runs(filtered, times = 1:8)
  expect_same_runs(filtered, from = "start", parameters = list(rate ~ rate - 0.25))
  kept <- abc_smc(survivors, distance_l1(), 10, 200, seed = 1)
  suppressMessages(expect_same_runs(kept, times = 1:8, parameters = list(rate ~ rate / 2)))
  expect_same_runs(fit_of(three_of_ten(), list(p = 1:9 / 10)))
  process <- function_model(evalq(function(x) Sys.getpid(), globalenv()))
  process <- calibration(process, 0, priors_uniform(a = c(0, 1)))
  processes <- prior_predictive(process, ndraws = 4, backend = backend_future())$value
  expect_length(setdiff(processes, Sys.getpid()), 2)

  # As in a script: functions in the workspace, reached through a list, that read its variables.
  withr::defer(rm("tempera_shift", "tempera_parts", envir = globalenv()))
  simulator <- evalq(envir = globalenv(), {
    tempera_shift <- 2
    tempera_parts <- list(noise = function() rnorm(1, tempera_shift))
    function(x) x[["a"]] + tempera_parts$noise()
  })
  shifted <- calibration(function_model(simulator), 2, priors(a = prior_normal(0, 1)))
  gap <- function(simulated, observed) abs(simulated - observed) + runif(1, 0, 0.01)
  expect_same(function(...) abc_smc(shifted, gap, 1, 100, seed = 1, ...))

  # The package's own wrapper of a distance calls it `f` too.
  withr::defer(rm("f", envir = globalenv()))
  halved <- evalq(envir = globalenv(), {
    f <- function(x) abs(x) / tempera_shift
    function(simulated, observed) f(simulated - observed)
  })
  expect_same(function(...) abc_smc(three_of_ten(), halved, 1, 100, seed = 1, ...))

  on_workers <- function(f) {
    environment(f) <- globalenv()
    problem <- calibration(function_model(f), 1, priors_uniform(a = c(0, 1)))
    abc_rejection(problem, distance_l1(), tolerance = 5, runs = 30, backend = backend_future())
  }
  expect_identical(on_workers(function(x) backend_threads()$threads)$values, numeric(30))
  expect_length(capture_warnings(on_workers(function(x) nchar(warning("hot")))), 30)
  expect_identical(
    tryCatch(on_workers(function(x) stop(errorCondition("no", class = "mine"))), error = identity),
    errorCondition("no", class = "mine")
  )
})

test_that("a killed worker gives a clear error, and leaves the checkpoint good", {
  skip_on_cran()
  skip_on_os("windows")
  file <- withr::local_tempfile()
  # A worker dies once the checkpoint holds a sample.
  crash <- eval(envir = globalenv(), bquote(function(parameters) {
    if (Sys.getpid() != .(Sys.getpid()) && file.size(.(file)) > 0 &&
      length(readRDS(.(file))$fit$samples) > 0) {
      tools::pskill(Sys.getpid(), tools::SIGKILL)
    }
    rep(parameters[["mu"]], 3)
  }))
  problem <- calibration(function_model(crash), c(1.2, 0.7, 1.1), priors(mu = prior_normal(0, 10)))
  local({
    local_workers(1)
    expect_error(
      fit_location(problem, checkpoint = file, backend = backend_future()), "worker",
      class = "tempera_error_worker"
    )
  })
  expect_identical(results_of(resume(file)), results_of(fit_location()))
})
