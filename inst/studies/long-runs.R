# Whether long runs survive kills, interrupts, workers and forks, and what R functions cost.
# Run with `Rscript long-runs.R` on a Unix machine; it needs callr and future, and a few minutes.

library(tempera)

# Starts a script of these expressions in another process.
script <- function(...) {
  file <- tempfile(fileext = ".R")
  writeLines(unlist(lapply(list(quote(library(tempera)), ...), deparse)), file)
  callr::process$new(file.path(R.home("bin"), "Rscript"), file, stdout = "|", stderr = "|")
}

wait_until <- function(condition, process) {
  while (!condition()) {
    if (!process$is_alive()) stop(process$read_all_error())
    Sys.sleep(0.005)
  }
}

define_problem <- quote({
  model <- compartment_model(
    infection = flow(S, I) ~ beta * S * I / 1000, flow(I, R) ~ gamma * I,
    cases ~ Poisson(incidence(infection)),
    init = list(S = 990, I = 10)
  )
  data <- simulate(model,
    seed = 1, times = 1:30, parameters = c(beta = 0.5, gamma = 0.2), engine = engine_gillespie()
  )
  beliefs <- priors_uniform(beta = c(0, 2), gamma = c(0, 1))
  problem <- calibration(model, data[c("time", "cases")], beliefs, engine_gillespie())
})
eval(define_problem)

# Calls `is_enough()` with the runs that a process has saved and the processor time that it has
# used since, until that is TRUE or the process ends. Unlike the clock, this ignores other load.
watch <- function(process, file, is_enough) {
  force(process)
  written <- file.mtime(file)
  runs <- NULL
  while (process$is_alive()) {
    seconds <- tryCatch(sum(process$get_cpu_times()[1:2]), error = function(error) NA)
    if (!identical(file.mtime(file), written)) {
      written <- file.mtime(file)
      runs <- readRDS(file)$fit$run$ledger$evaluations
      saved_at <- seconds
    }
    if (!is.null(runs) && !is.na(seconds) && is_enough(runs, seconds - saved_at)) break
    Sys.sleep(0.005)
  }
}

# One run is killed ten times, once in each tenth of its length, and goes on after each. Steps
# differ in length, so an unbroken run is timed first.
kills <- function(method) {
  unbroken <- suppressWarnings(eval(method))
  file <- method$checkpoint <- tempfile(fileext = ".rds")
  durations <- numeric()
  watch(script(define_problem, method), file, function(runs, seconds) {
    durations[[as.character(runs)]] <<- seconds
    FALSE
  })
  unlink(file)
  durations <- durations[as.double(names(durations)) < unbroken$run$ledger$evaluations]
  step_runs <- as.double(names(durations))
  starts <- cumsum(durations) - durations
  fell <- saved <- numeric()
  for (tenth in 1:10) {
    # Starting the script again and `resume()` take turns.
    process <- script(define_problem, if (tenth %% 2 == 1) method else call("resume", file))
    watch(process, file, function(runs, seconds) {
      step <- findInterval(runs, step_runs)
      fell[tenth] <<- (starts[[step]] + min(seconds, durations[[step]])) / sum(durations)
      saved[tenth] <<- runs / unbroken$run$ledger$evaluations
      fell[[tenth]] >= (tenth - 0.5) / 10
    })
    if (!process$kill() || readRDS(file)$fit$finished) fell[tenth] <- saved[tenth] <- NA
  }
  sprintf(
    "%d kills, at %s%% of the time, with %s%% of the runs saved; identical: %s",
    sum(!is.na(fell)), toString(round(100 * fell)), toString(round(100 * saved)),
    identical(suppressWarnings(resume(file)), unbroken)
  )
}

interrupt_delay <- function(method) {
  file <- tempfile(fileext = ".rds")
  method$checkpoint <- file
  report <- quote(function(condition) cat(format(unclass(Sys.time()), digits = 15), "\n"))
  process <- script(
    define_problem, call("withCallingHandlers", method, interrupt = report), quote(cat("went on\n"))
  )
  wait_until(function() file.exists(file), process)
  Sys.sleep(1)
  sent <- unclass(Sys.time())
  process$interrupt()
  output <- process$read_all_output_lines()
  sprintf("%.3f s; script stopped: %s", as.double(output[[1]]) - sent, length(output) == 1)
}

workers <- function() {
  slow <- function_model(function(parameters) {
    Sys.sleep(0.005)
    rnorm(1, parameters[["mu"]])
  })
  problem <- calibration(slow, 1, priors(mu = prior_normal(0, 2)))
  fit <- function(backend) abc_smc(problem, distance_l1(), 0.5, 600, seed = 1, backend = backend)
  timed <- lapply(1:2, function(count) {
    cluster <- parallel::makePSOCKcluster(count)
    future::plan(future::cluster, workers = cluster)
    on.exit({
      future::plan(future::sequential)
      parallel::stopCluster(cluster)
    })
    # Loading packages is no part of either time.
    abc_rejection(problem, distance_l1(), quantile = 1, runs = 100, backend = backend_future())
    list(seconds = system.time(result <- fit(backend_future()))[["elapsed"]], result = result)
  })
  sprintf(
    "%.1f s against %.1f s, %.2f times faster; identical to threads: %s",
    timed[[2]]$seconds, timed[[1]]$seconds, timed[[1]]$seconds / timed[[2]]$seconds,
    identical(timed[[2]]$result, fit(backend_threads()))
  )
}

forks <- function(problem) {
  threads <- backend_threads(2)
  fit <- function(seed) abc_smc(problem, distance_l1(), 280, seed = seed, backend = threads)
  parent <- lapply(1:2, fit)
  paste("identical to the parent's:", identical(parallel::mclapply(1:2, fit, mc.cores = 2), parent))
}

# All the time of a rejection sample from a simulator that does nothing.
overhead <- function(vectorised, runs) {
  f <- if (vectorised) function(parameters) parameters else function(parameters) parameters[[1]]
  problem <- calibration(function_model(f, vectorised), 0, priors_uniform(a = c(0, 1)))
  sample <- function() abc_rejection(problem, distance_l1(), tolerance = 0.01, runs = runs)
  seconds <- replicate(3, sum(system.time(sample())[1:2]))
  sprintf("%.2f microseconds a run", 1e6 * median(seconds) / runs)
}

show <- function(label, result) cat(format(label, width = 27), result, "\n")

set.seed(1)
tempered <- quote(bayes_posterior(problem, 200, 0.95, filter_particles = 64, seed = 1))
show("SIGKILL, bayes_posterior()", kills(tempered))
show("SIGKILL, abc_smc()", kills(quote(abc_smc(problem, distance_l1(), 215, 500, seed = 1))))
show("SIGKILL, particle_mcmc()", kills(quote(particle_mcmc(problem, 200, 4, 16, seed = 1))))
show("Ctrl-C, abc_smc()", interrupt_delay(quote(abc_smc(problem, distance_l1(), 0, 1e5))))
show("Ctrl-C, particle_mcmc()", interrupt_delay(quote(particle_mcmc(problem, 1e4, 4, 1e5))))
show("Two workers, 5 ms a run", workers())
show("mclapply()", forks(problem))
show("Overhead, plain", overhead(FALSE, 2e5))
show("Overhead, vectorised", overhead(TRUE, 2e6))
