#' The log-likelihood of a problem's observation models
#'
#' With a deterministic engine the value is exact. With a stochastic engine it is the log of a
#' bootstrap particle filter's estimate. That estimate is unbiased for the likelihood itself, so
#' combine several as `log(mean(exp(x)))`, and not by `mean(x)`.
#'
#' @param problem A problem made by [calibration()], whose series all have observation models.
#' @param parameters A named vector or list, or a data frame with a row per parameter set. It must
#'   give every parameter that has a prior, and may change those that the model fixes.
#' @param filter_particles The particles of the filter, for a stochastic engine; by default 1,000.
#' @param replicates The number of independent estimates for each parameter set.
#' @inheritParams sampler-arguments
#' @return A number for each parameter set and replicate, with a set's replicates together. It is
#'   `-Inf` where the data are impossible, or no particle could explain them; and `NaN`, with a
#'   warning, where a run failed.
#' @examples
#' model <- compartment_model(
#'   flow(X, NULL) ~ rate * X, seen ~ Poisson(X),
#'   init = list(X = 40)
#' )
#' data <- data.frame(time = 1:4, seen = c(31, 20, 17, 9))
#' beliefs <- priors(rate = prior_gamma(2, 4))
#' log_likelihood(calibration(model, data, beliefs), data.frame(rate = c(0.2, 0.3, 0.4)))
#'
#' stochastic <- calibration(model, data, beliefs, engine = engine_gillespie())
#' log_likelihood(stochastic, c(rate = 0.3), replicates = 5, seed = 1)
#' @export
log_likelihood <- function(problem, parameters = list(), filter_particles = NULL, replicates = 1,
                           seed = NULL, backend = backend_threads(), ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  check_count(replicates, max = 1e6)
  check_backend(backend)
  filtered <- check_likelihood(problem, call)
  if (filtered) filter_particles <- filter_particles %||% 1000
  # An exact value draws nothing from the user's generator.
  seed <- resolve_seed(seed %||% if (!filtered) 0)
  measure <- plan_likelihood(problem, filter_particles, call)$measure

  fixed <- setdiff(names(problem$model$parameter_values), known_parameters(problem))
  sets <- parameter_sets(parameters, problem, "parameters", fixed)
  problem$priors <- rlang::rep_named(as.character(rownames(sets)), list(NULL))

  columns <- rep(seq_len(ncol(sets)), each = replicates)
  streams <- from_rust(rust_streams(seed, length(columns)), call = call)
  evaluator <- new_evaluator(problem, measure, backend, seed)
  runs <- evaluate_runs(evaluator, sets[, columns], streams, Inf, backend, call)
  counts <- count_failures(runs$failures)
  if (length(runs$failures) == length(runs$values)) stop_all_failed(counts, problem$model, call)
  if (length(counts) > 0) {
    bullets <- failure_bullets(tabulate_failures(counts, problem$model))
    warn_tempera(c("Some runs failed, and give NaN.", bullets), "failed_runs")
  }
  -runs$values
}

max_filter_particles <- 1e6

# The `measure` that gives minus the log-likelihood. A stochastic engine also has its
# `filter_particles`, or else the `stages` that choose them.
plan_likelihood <- function(problem, filter_particles, call) {
  check_count(filter_particles, max = max_filter_particles, allow_null = TRUE, call = call)
  if (!check_likelihood(problem, call)) {
    loss <- list(kind = "nll", weights = as.double(problem$observations$weight))
    return(list(measure = list(loss = loss)))
  }
  list(
    measure = filter_measure(filter_particles),
    stages = if (is.null(filter_particles)) filter_stages(),
    filter_particles = if (!is.null(filter_particles)) as.integer(filter_particles)
  )
}

filter_measure <- function(particles) list(filter = list(particles = as.integer(particles)))

# Refuses a problem that has no likelihood, and says whether it needs a filter.
check_likelihood <- function(problem, call) {
  without <- problem$series$name[series_families(problem) == "none"]
  is_function <- inherits(problem$model, "tempera_function_model")
  if (is_function || length(without) > 0) {
    stop_tempera(
      c(
        if (is_function) {
          "A {.fn function_model} has no likelihood."
        } else {
          "There is no likelihood, since {.var {without}} {?has/have} no observation model."
        },
        i = if (!is_function) "Give the model one, such as {.code cases ~ Poisson(mean)}.",
        i = "{.fn gibbs_posterior}, {.fn abc_smc} and {.fn synthetic_posterior} need none."
      ),
      "likelihood",
      call = call
    )
  }
  filtered <- is_stochastic(problem$engine)
  if (filtered && any(problem$observations$weight != 1)) {
    stop_tempera("A particle filter cannot weight observations; drop {.arg weights}.", "likelihood",
      call = call
    )
  }
  filtered
}
