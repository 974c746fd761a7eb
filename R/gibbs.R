#' The Gibbs posterior of a loss
#'
#' Samples \eqn{\pi(\theta) \propto \mathrm{prior}(\theta) \exp(-\eta\, \mathrm{loss}(\theta))},
#' where the loss is the problem's, with its weights. It needs no model of the noise. When the loss
#' is the negative log-likelihood this is the fractional posterior, and `eta = 1` gives the Bayesian
#' one.
#'
#' The sampler draws particles from the priors, and raises a temperature from 0 to 1. Each step goes
#' as far as keeps a conditional effective sample size of `target_cess` (Zhou, Johansen and Aston
#' 2016), reweights, resamples and moves. A run that fails gets no weight, and is reported.
#'
#' With a stochastic engine, the loss reads the summary of the problem's `replicates` (20 if it
#' names none). They use the same random numbers at every parameter value, which `seed` sets.
#'
#' @section Modes:
#' Tempering alone loses a mode that is narrow, or that has little mass until the end. So where the
#' loss has a gradient (see [moves_adaptive()]), the sampler climbs from up to 96 starts, and
#' proposes moves to the peaks that it finds, which then get their true share of the sample. A fit
#' with several modes says so. A mode that no climb reaches is still lost, and no diagnostic shows
#' that.
#'
#' R functions, stochastic engines and the random walk have no such search. For them, `starts` looks
#' for a mode with [point_fit()], and warns if it finds a better optimum outside the sample. The fit
#' keeps that search as `$optimum`.
#'
#' @inheritSection moves_adaptive When the sampler stops
#'
#' @param problem A problem made by [calibration()].
#' @param eta The weight of the data against the priors: a number above 0, [eta_information()] or
#'   [eta_bootstrap()]. Too large an eta makes the posterior too narrow, so it has no default. For a
#'   sum of squares with independent normal noise of sd \eqn{\sigma}, \eqn{1 / (2\sigma^2)} gives
#'   the Bayesian posterior.
#' @param particles The number of particles.
#' @param target_cess The share of the particles that each step keeps. More gives more, smaller
#'   steps.
#' @param resample_threshold Resample when the effective size falls below this share of the
#'   particles. The default is 1 (always) for adaptive moves, and 0.5 for the random walk.
#' @param moves [moves_adaptive()] or [moves_random_walk()].
#' @param starts The number of starts, or the starting points, of a search for a better optimum
#'   outside the sample. With 0 there is none, unless a calibration of eta has made one.
#' @param ... Must be empty.
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_gibbs`, with `$eta`, the temperatures `$levels`, and
#'   `$log_evidence`, the log of the integral of the prior times `exp(-eta * loss)`, with its
#'   Monte Carlo error `$log_evidence_se`. For what a calibration adds, see [eta_information()].
#' @seealso `vignette("gibbs", package = "tempera")`
#' @examples
#' seir <- compartment_model(
#'   flow(S, E) ~ R0 / 1.1 * S * I / 370,
#'   onset = flow(E, I) ~ E / 1.5,
#'   flow(I, R) ~ I / 1.1,
#'   cases ~ rho * incidence(onset),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(seir, school_flu, priors_uniform(R0 = c(1, 5), rho = c(0, 1)))
#' gibbs_posterior(problem, eta = 0.1, seed = 1)
#' gibbs_posterior(problem, eta_information(block_length = 2), seed = 1)
#' @export
gibbs_posterior <- function(problem, eta, particles = 1000, target_cess = 0.5,
                            resample_threshold = NULL, moves = moves_adaptive(), starts = 0,
                            seed = NULL, backend = backend_threads(), progress = NULL,
                            max_runs = Inf, max_time = Inf, checkpoint = NULL, ...) {
  check_no_dots(...)
  call <- rlang::current_env()
  problem <- loss_problem(problem)
  check_eta(eta)
  tuning <- smc_tuning(particles, target_cess, resample_threshold, moves)
  search <- optimum_stages(starts, problem, call)
  seed <- resolve_seed(seed)
  choice <- if (!is.numeric(eta)) eta
  spent <- if (is.null(choice)) 0 else check_calibration(choice, problem, seed, backend, call)
  given <- if (is.null(choice)) list(eta = as.double(eta))
  settings <- smc_settings(temperature_path(given$eta), tuning)
  settings$stages <- c(if (!is.null(choice)) eta_stages(choice, problem, call), search)
  run_sampler("smc", settings, problem, loss_measure(problem),
    class = "tempera_gibbs", method = "Gibbs posterior",
    shown = c(
      list(eta = if (is.numeric(eta)) eta else format(eta)), smc_shown(tuning),
      replicate_settings(problem)
    ),
    extras = given, spent = spent, seed = seed,
    backend = backend, progress = progress, max_runs = max_runs, max_time = max_time,
    checkpoint = checkpoint
  )
}
