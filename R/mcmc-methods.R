#' Particle Markov chain Monte Carlo
#'
#' Samples the posterior of the observation models by Metropolis-Hastings. With a stochastic engine
#' a particle filter estimates the likelihood; the estimate is unbiased, so the posterior is exact.
#' With a deterministic engine this is ordinary MCMC.
#'
#' @section Starts and proposals:
#' A small run of the corresponding sequential sampler supplies the first proposal, and the starts
#' unless you give `start`. It is skipped if you give `proposal_sd` as well. Proposals mix a random
#' walk with draws from a fitted mixture, on a scale where every prior is a standard normal. They
#' adapt during the warm-up, and are then fixed. The chains' proposals are evaluated together, in
#' one batch.
#'
#' No draw is outside the tolerance or has a likelihood of zero. A chain that is still at such a
#' start after the warm-up joins another chain. If all are, the warm-up goes on until one leaves,
#' and it is an error if none has within `iterations` more.
#'
#' You get a warning when a chain sticks, when R-hat is above 1.05, or when an effective size is
#' below 100. `fit$diagnostics` holds `rhat` and `chain_effective_sizes` for each parameter, and
#' `chain_acceptance` for each chain.
#'
#' @param problem A problem made by [calibration()].
#' @param iterations The iterations to keep of each chain, after the warm-up.
#' @param chains The number of chains.
#' @param filter_particles The particles of the filter, for a stochastic engine. By default
#'   [choose_filter_particles()] chooses.
#' @param warmup The iterations of each chain to discard first.
#' @param start Where the chains start: a named vector or list of the estimated parameters, a data
#'   frame with a row per chain, or an earlier fit to draw from.
#' @param proposal_sd The sd of each parameter's step, on its own scale, for a plain random walk
#'   that does not adapt.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_mcmc`. Its `chain` gives the chain of each draw.
#' @seealso [bayes_posterior()] samples the same posterior, and also gives the evidence.
#' @examples
#' model <- compartment_model(
#'   flow(X, NULL) ~ rate * X, seen ~ Poisson(X),
#'   init = list(X = 40)
#' )
#' data <- data.frame(time = 1:4, seen = c(31, 20, 17, 9))
#' problem <- calibration(model, data, priors(rate = prior_gamma(2, 4)), engine_gillespie())
#' particle_mcmc(problem, iterations = 300, seed = 1)
#' @export
particle_mcmc <- function(problem, iterations = 1000, chains = 4, filter_particles = NULL,
                          warmup = max(200, iterations %/% 4), start = NULL, proposal_sd = NULL,
                          max_runs = Inf, max_time = Inf, checkpoint = NULL, seed = NULL,
                          backend = backend_threads(), progress = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  seed <- resolve_seed(seed)
  settings <- mcmc_settings(
    problem, "direct", iterations, chains, warmup, start, proposal_sd, seed, call
  )
  likelihood <- plan_likelihood(problem, filter_particles, call)
  settings$filter_particles <- likelihood$filter_particles
  settings$stages <- likelihood$stages
  filtered <- list(filter_particles = likelihood$filter_particles)
  run_sampler(
    "mcmc", settings, problem, likelihood$measure,
    class = c("tempera_mcmc", "tempera_bayes"),
    method = if (is_stochastic(problem$engine)) "Particle MCMC" else "MCMC",
    shown = c(mcmc_shown(settings), filtered), extras = filtered,
    seed = seed, backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint, call = call
  )
}

#' ABC by Markov chain Monte Carlo
#'
#' The chain of Marjoram et al. (2003): propose, simulate, and move only if the run is within the
#' tolerance. With several `replicates`, the share of runs within the tolerance stands in for the
#' likelihood, which leaves the target unchanged and lets the chain stick less. At a tight tolerance
#' [abc_smc()] is usually far cheaper.
#'
#' @inheritSection particle_mcmc Starts and proposals
#' @param distance A distance such as [distance_l1()], or a `function(simulated, observed)`.
#' @param tolerance The largest distance at which a run counts.
#' @param chains The number of chains. A compartment model runs several at once for little more than
#'   the cost of one.
#' @param replicates The runs for each proposal.
#' @inheritParams particle_mcmc
#' @inheritParams sampler-arguments
#' @return A fit of classes `tempera_mcmc` and `tempera_abc`. Its `chain` gives the chain of each
#'   draw.
#' @references Marjoram, P. et al. (2003). Markov chain Monte Carlo without likelihoods. *PNAS*
#'   100(26), 15324-15328.
#' @examples
#' coin <- function_model(function(parameters) rbinom(1, 10, parameters[["p"]]))
#' problem <- calibration(coin, 3, priors_uniform(p = c(0, 1)))
#' abc_mcmc(problem, distance_l1(), 0, iterations = 500, chains = 4, replicates = 10, seed = 1)
#' @export
abc_mcmc <- function(problem, distance, tolerance, iterations = 2000, chains = 16, replicates = 1,
                     start = NULL, proposal_sd = NULL, warmup = max(200, iterations %/% 4),
                     max_runs = Inf, max_time = Inf, checkpoint = NULL, seed = NULL,
                     backend = backend_threads(), progress = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  check_given(distance)
  check_number(tolerance, min = 0)
  check_count(replicates, max = 1e5)
  seed <- resolve_seed(seed)
  tolerance <- as.double(tolerance)
  hits <- list(hits = list(tolerance = tolerance, replicates = as.integer(replicates)))
  settings <- mcmc_settings(
    problem, hits, iterations, chains, warmup, start, proposal_sd, seed, call
  )
  distance <- resolve_distance(distance, problem, seed, backend, call = call)
  run_sampler(
    "mcmc", settings, problem, distance$measure,
    class = c("tempera_mcmc", "tempera_abc"), method = "ABC-MCMC",
    shown = c(list(distance = distance$label, replicates = replicates), mcmc_shown(settings)),
    extras = list(distance = distance),
    seed = seed, backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint, spent = distance$runs, call = call
  )
}
