#' Choose the number of particles in a particle filter
#'
#' Finds the number at which the sd of the estimated log-likelihood is `target_sd` near the
#' posterior's mode. With fewer, samplers stick on lucky estimates; more cost time and gain little.
#' [bayes_posterior()] and [particle_mcmc()] make this choice themselves, and report it.
#'
#' @param problem A problem made by [calibration()], with a stochastic engine and observation
#'   models.
#' @param parameters Where to measure, as in [log_likelihood()]. By default a short search finds
#'   points near the mode.
#' @param target_sd The sd of the log-likelihood to aim for.
#' @inheritParams sampler-arguments
#' @return A whole number, which is at least 64.
#' @examples
#' model <- compartment_model(
#'   flow(X, NULL) ~ rate * X, seen ~ Binomial(X, 0.9),
#'   init = list(X = 40)
#' )
#' data <- data.frame(time = 1:4, seen = c(28, 20, 15, 9))
#' problem <- calibration(model, data, priors(rate = prior_gamma(2, 4)), engine_gillespie())
#' choose_filter_particles(problem, target_sd = 0.2, seed = 1)
#' @export
choose_filter_particles <- function(problem, parameters = NULL, target_sd = 1, seed = NULL,
                                    backend = backend_threads(), ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  check_number(target_sd, above = 0)
  if (!check_likelihood(problem, call)) {
    stop_tempera("A deterministic engine has an exact likelihood, and needs no filter.", "argument")
  }
  sets <- if (!is.null(parameters)) parameter_sets(parameters, problem, "parameters")
  control <- run_control(backend, FALSE, Inf, NULL, call)
  step <- task_stepper(filter_task(problem, sets, target_sd, resolve_seed(seed)), control, call)
  run <- new_run(NULL, NULL, NULL, Inf, 0, call)
  while (is.null(run$found)) {
    run[c("cache", "found", "ledger")] <- step(run)[c("cache", "found", "ledger")]
  }
  filter_size(run$found)
}

# Past this a single filter takes about a second, so only the user may ask for more.
most_chosen_particles <- 32768

filter_stages <- function() list(new_stage("filter", "sizing the particle filter"))

#' @export
stage_task.tempera_stage_filter <- function(stage, fit, call) {
  filter_task(fit$problem, NULL, 1, fit$seed)
}

#' @export
with_stage_result.tempera_stage_filter <- function(stage, fit, found, call) {
  fit$filter_particles <- fit$settings$filter_particles <- filter_size(found)
  fit$run$chosen$measure <- filter_measure(fit$filter_particles)
  fit
}

# `sets` are the points to measure at, a column each. With none, they are searched for.
filter_task <- function(problem, sets, target_sd, seed) {
  if (length(problem$priors) == 0) sets <- matrix(0, 0, 1)
  settings <- list(
    points = ncol(sets) %||% 0L, given = as.double(sets), target_sd = as.double(target_sd),
    most_particles = most_chosen_particles
  )
  # Each of the sampler's batches names its own size of filter.
  new_task("filter_size", settings, problem, filter_measure(1), derived_seed(seed, "filter"))
}

filter_size <- function(wanted) {
  if (wanted > most_chosen_particles) {
    warn_tempera(
      c(
        "Even {format_count(most_chosen_particles)} filter particles leave the log-likelihood
         noisy, so a sampler will mix badly.",
        i = "The model may be unable to follow the data. Try an observation model with more spread,
             or give {.arg filter_particles}."
      ),
      "filter"
    )
  }
  as.integer(32 * ceiling(min(max(wanted, 64), most_chosen_particles) / 32))
}
