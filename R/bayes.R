#' The Bayesian posterior of a model's observation models
#'
#' Samples the prior times the likelihood by tempered sequential Monte Carlo, and estimates the
#' evidence on the way. Every series needs an observation model, such as `cases ~ Poisson(...)`.
#'
#' With a stochastic engine, a particle filter estimates the likelihood. Each particle keeps its
#' estimate until it moves, so the posterior and the evidence are exact all the same.
#'
#' @inheritSection gibbs_posterior Modes
#' @inheritSection moves_adaptive When the sampler stops
#' @inheritParams gibbs_posterior
#' @inheritParams sampler-arguments
#' @param starts The number of starts, or the starting points, of a search for a better optimum
#'   outside the sample. With 0 there is none.
#' @param filter_particles For a stochastic engine, the size of the particle filter. By default it
#'   is chosen from the variance of the log-likelihood near the mode.
#' @return A fit of class `tempera_bayes`. `$log_evidence` is the log marginal likelihood, and
#'   `$log_evidence_se` its Monte Carlo error. Each particle's `.value` is minus its log-likelihood.
#' @seealso [gibbs_posterior()] when there is only a loss, or the observation model is in doubt.
#' @examples
#' seir <- compartment_model(
#'   flow(S, E) ~ R0 / 1.1 * S * I / 370,
#'   onset = flow(E, I) ~ E / 1.5,
#'   flow(I, R) ~ I / 1.1,
#'   cases ~ Poisson(rho * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' beliefs <- priors(R0 = prior_uniform(1, 5), rho = prior_beta(2, 2))
#' bayes_posterior(calibration(seir, school_flu, beliefs), seed = 1)
#' @export
bayes_posterior <- function(problem, particles = 1000, target_cess = 0.5, resample_threshold = NULL,
                            moves = moves_adaptive(), filter_particles = NULL, starts = 0,
                            seed = NULL, backend = backend_threads(), progress = NULL,
                            max_runs = Inf, max_time = Inf, checkpoint = NULL, ...) {
  check_no_dots(...)
  call <- rlang::current_env()
  problem <- check_problem(problem)
  tuning <- smc_tuning(particles, target_cess, resample_threshold, moves)
  search <- optimum_stages(starts, problem, call, by_likelihood = TRUE)
  seed <- resolve_seed(seed)
  likelihood <- plan_likelihood(problem, filter_particles, call)
  if (!is.null(search) && is_stochastic(problem$engine)) {
    stop_tempera(
      "{.arg starts} needs a deterministic engine: a particle filter's estimate has no optimum.",
      "argument"
    )
  }
  filter <- if (!is.null(likelihood$filter_particles)) likelihood["filter_particles"]
  settings <- c(smc_settings(temperature_path(), tuning), filter)
  settings$stages <- c(search, likelihood$stages)
  run_sampler("smc", settings, problem, likelihood$measure,
    class = "tempera_bayes", method = "Bayesian posterior",
    shown = c(smc_shown(tuning), filter), extras = filter,
    seed = seed, backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint
  )
}
