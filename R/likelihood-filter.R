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
  tune_filter(problem, sets, target_sd, new_budget(resolve_seed(seed), control, call))
}

# Past this a single filter takes about a second, so only the user may ask for more.
most_chosen_particles <- 32768

tune_filter <- function(problem, sets, target_sd, budget) {
  announce(budget, "sizing the particle filter")
  if (length(problem$priors) == 0) sets <- matrix(0, 0, 1)
  failures <- list()
  # A row for each of `replicates` log-likelihoods, and a column for each set.
  estimate <- function(sets, particles, replicates = 1) {
    stream <- as.double(sample.int(.Machine$integer.max, 1))
    runs <- perform(budget, function(work) {
      ledger <- budget$ledger
      ledger$evaluations <- ledger$evaluations + ncol(sets) * replicates
      if (ledger$evaluations > budget$max_runs) {
        stop_tempera("The budget of runs is spent.", "max_runs", call = budget$call)
      }
      result <- evaluate_likelihood(
        problem, filter_measure(particles), sets, replicates, stream, budget$backend, budget$call
      )
      list(result = result, ledger = ledger)
    })
    failures <<- runs$failures
    matrix(replace(-runs$values, is.na(runs$values), -Inf), replicates)
  }
  with_stream(derived_seed(budget$seed, "filter"), {
    sets <- sets %||% search_for_mode(problem$priors, estimate)
    if (is.null(sets)) stop_all_failed(count_failures(failures), problem$model, budget$call)
    particles_for_sd(sets, target_sd, estimate)
  })
}

# The best parameter sets of a cross-entropy search, or NULL if no prior draw explains the data.
# It works on the scale where the priors are standard normals.
search_for_mode <- function(priors, estimate) {
  dimension <- length(priors)
  count <- max(48, 12 * dimension)
  as_sets <- function(z) {
    p <- stats::pnorm(pmin(pmax(z, -8), 8))
    do.call(rbind, lapply(seq_len(dimension), function(j) q_prior(p[j, ], priors[[j]])))
  }
  draw <- function(rows) matrix(stats::rnorm(rows * count), rows)
  score <- function(z, particles) drop(estimate(as_sets(z), particles)) - colSums(z^2) / 2

  for (particles in c(128, 128, 128, 512, 2048, 8192)) {
    z <- draw(dimension)
    scores <- score(z, particles)
    if (any(scores > -Inf)) break
  }
  level <- -Inf
  for (round in 1:20) {
    best <- utils::head(order(-scores), min(count %/% 4, sum(scores > -Inf)))
    if (length(best) == 0) {
      return(NULL)
    }
    elite <- z[, best, drop = FALSE]
    if (length(best) == count %/% 4) {
      if (stats::median(scores[best]) < level + 1) break
      level <- stats::median(scores[best])
    }
    # Wider than the elite, so that the search does not shrink faster than it travels.
    steps <- (elite - rowMeans(elite)) %*% draw(length(best)) * 1.3 / sqrt(length(best))
    if (length(best) <= dimension) steps <- steps + 0.2 * draw(dimension)
    z <- cbind(elite, rowMeans(elite) + steps)
    scores <- c(scores[best], score(z[, -seq_along(best), drop = FALSE], particles))
  }
  as_sets(utils::head(elite, c(dimension, 6)))
}

# The variance falls as one over the particles, once it is small and no estimate is zero.
particles_for_sd <- function(sets, target_sd, estimate) {
  replicates <- max(2, ceiling(48 / ncol(sets)))
  particles <- 128
  repeat {
    logs <- estimate(sets, particles, replicates)
    variances <- apply(logs, 2, stats::var)
    usable <- is.finite(variances)
    variance <- if (mean(usable) >= 0.5) mean(variances[usable]) else Inf
    if (variance <= 3 || 4 * particles >= most_chosen_particles) break
    particles <- 4 * particles
  }
  wanted <- max(particles * variance / target_sd^2, if (any(logs == -Inf)) 2 * particles, 64)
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
  as.integer(32 * ceiling(min(wanted, most_chosen_particles) / 32))
}
