#' The posterior of a synthetic likelihood
#'
#' At each parameter set, simulates `replicates` data sets, and estimates from them the probability
#' or density of the observed summaries. It needs no tolerance, and the summaries may be skewed,
#' discrete or have several modes, as those of outbreaks that can die out do. The sampler is that of
#' [bayes_posterior()].
#'
#' * Where runs often hit the observed value of a summary exactly, the estimate is the share that
#'   do, which is unbiased. The runs from the priors decide which summaries are matched so.
#' * The other summaries get one Gaussian (Wood 2010), at each set where they look Gaussian,
#'   if need be after a square root or a log.
#' * Elsewhere the Gaussian is fitted only to the runs near the data (Loader 1996). This is an
#'   approximation, which is best with few summaries and improves with more `replicates`.
#'
#' A summary that has one value in all runs of a parameter set rules that set out, unless it is the
#' observed value. Failed runs lower a set's likelihood by their share.
#'
#' @param problem A problem made by [calibration()], whose simulations are random.
#' @param summaries As in [distance_summaries()]: names of [epidemic_summaries()], a function of a
#'   data set, the result of [learn_summaries()], or a list of these.
#' @param replicates The runs for each parameter set: by default 100 for each summary, and at least
#'   200. With few, the fit cannot be local, and is close to one Gaussian.
#' @param particles The size of the sample.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_synthetic`. Its `log_evidence` is that of the summaries, and not
#'   of the data: a probability for discrete summaries, and a density for continuous ones.
#' @references Wood, S.N. (2010). Statistical inference for noisy nonlinear ecological dynamic
#'   systems. *Nature* 466, 1102-1104.
#'
#'   Loader, C.R. (1996). Local likelihood density estimation. *Annals of Statistics* 24, 1602-1618.
#' @examples
#' model <- compartment_model(death = flow(X, NULL) ~ rate * X, deaths ~ incidence(death),
#'   init = list(X = 100)
#' )
#' data <- data.frame(time = 1:4, deaths = c(27, 18, 15, 9))
#' problem <- calibration(model, data, priors(rate = prior_gamma(2, 4)), engine_gillespie())
#' synthetic_posterior(problem, "total", particles = 200, seed = 1)
#' @export
synthetic_posterior <- function(problem, summaries, replicates = NULL, particles = 500,
                                max_runs = Inf, max_time = Inf, checkpoint = NULL, seed = NULL,
                                backend = backend_threads(), progress = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  summaries <- resolve_summaries(summaries, problem, call)
  count <- length(summaries$names)
  replicates <- replicates %||% max(200, 100 * count)
  # A covariance needs more runs than summaries.
  check_count(replicates, min = count + 2, max = 1e6)
  seed <- resolve_seed(seed)

  in_rust <- !is.null(summaries$description)
  settings <- synthetic_settings(summaries, replicates, particles, call)
  run_sampler(
    "synthetic", settings, problem,
    measure = if (in_rust) "draws" else summaries_measure(summaries$parts, count),
    class = "tempera_synthetic", method = "Synthetic likelihood posterior",
    shown = list(
      summaries = toString(summaries$names, 60), replicates = replicates, particles = particles
    ),
    extras = list(summaries = summaries),
    seed = seed, backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint, call = call
  )
}

synthetic_settings <- function(summaries, replicates, particles, call) {
  likelihood <- list(
    observed = as.double(summaries$observed), replicates = as.integer(replicates),
    summaries = summaries$description %||% list()
  )
  list(particles = smc_tuning(particles, call = call)$particles, likelihood = likelihood)
}

summaries_measure <- function(parts, count) {
  force(parts)
  f <- function(simulated, observed) summarise_run(parts, simulated)
  list(custom = list(reads = "draws", f = f, width = count, label = "summary function"))
}
