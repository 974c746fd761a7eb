#' How the SMC sampler moves its particles
#'
#' After each reweighting, the sampler of [gibbs_posterior()], [bayes_posterior()] and
#' `abc_smc(method = "move")` moves its particles by Metropolis-Hastings. Both kinds of moves give
#' the same posterior, and differ in the model runs that they need.
#'
#' `moves_adaptive()` works on each parameter's normal score under its prior. It fits a mixture of
#' Student t components, and makes independent draws from it. Each quarter of the particles moves by
#' the fit to the other three, which keeps the evidence unbiased. Where those draws are not enough,
#' it adds Hamiltonian moves if the loss has a gradient, and otherwise local Crank-Nicolson steps.
#' The built-in losses and likelihoods of ODE and difference models have gradients, each of which
#' counts as one run. A parameter with several modes is also drawn by itself. A step moves until no
#' parameter, nor the loss, has a correlation above 0.3 with where it began, and at most 50 times.
#' At temperature 1 the sample keeps up to 10 states of each particle. The independent draws there
#' give the evidence by bridge sampling, which replaces the product of the steps' mean weights when
#' it is the more accurate. From 10 parameters on, the fitted correlations are shrunk to remove
#' their noise (Ledoit and Wolf 2022). For ABC the mixture has twice the particles' variance.
#'
#' `moves_random_walk()` proposes on the logit scale between two bounds and on the log scale beside
#' one, with the particles' covariance times \eqn{2.38^2 / d}. If the first move of a step accepts a
#' share \eqn{a}, the step moves \eqn{\lceil \log c / \log(1 - a) \rceil} times, at least once and
#' at most 500 times, where \eqn{c} is `stay_probability` (Drovandi and Pettitt 2011). With many
#' parameters its log evidence is too high.
#'
#' @section When the sampler stops:
#' At the last temperature or tolerance the particles run on as chains, in rounds, and the last
#' round is the sample. For every parameter and for its square, each chain's round must be worth
#' several independent draws, and the chains must not have drifted since the round before. With a
#' particle filter, a synthetic likelihood or ABC, the squares are checked only for drift. Then
#' `fit$converged` is `TRUE`. After 1,000 turns of moves, or 20,000 runs of each particle, the
#' sampler gives up with a warning that names the parameters, and [resume()] runs it longer.
#' `fit$converged` is `NA` for a method that makes no such check.
#'
#' @param stay_probability The chance that a particle does not move at all in a step.
#' @param ... Must be empty.
#' @return A description of the moves, for the argument `moves`.
#' @examples
#' moves_adaptive()
#' moves_random_walk(stay_probability = 0.01)
#' @export
moves_adaptive <- function(...) {
  check_no_dots(...)
  structure(list(kind = "adaptive"), class = "tempera_moves")
}

#' @rdname moves_adaptive
#' @export
moves_random_walk <- function(stay_probability = 0.05, ...) {
  check_no_dots(...)
  check_number(stay_probability, above = 0, below = 1)
  structure(
    list(kind = "random_walk", stay_probability = as.double(stay_probability)),
    class = "tempera_moves"
  )
}

#' @export
format.tempera_moves <- function(x, ...) {
  if (x$kind == "adaptive") {
    "adaptive"
  } else {
    paste0("random walk (stay probability ", format(x$stay_probability), ")")
  }
}

#' @export
print.tempera_moves <- function(x, ...) {
  cat("SMC moves: ", format(x), "\n", sep = "")
  invisible(x)
}

# The checked settings of the SMC loop. Adaptive moves resample at every step by default.
smc_tuning <- function(particles, target_cess = 0.5, resample_threshold = NULL,
                       moves = moves_adaptive(), call = rlang::caller_env()) {
  check_count(particles, min = 2, max = 1e7, call = call)
  check_number(target_cess, above = 0, below = 1, call = call)
  check_number(resample_threshold, min = 0, max = 1, allow_null = TRUE, call = call)
  check_class(moves, "tempera_moves", "`moves_adaptive()` or `moves_random_walk()`", call = call)
  resample_threshold <- resample_threshold %||% if (moves$kind == "adaptive") 1 else 0.5
  list(
    particles = as.integer(particles), target_cess = as.double(target_cess),
    resample_threshold = as.double(resample_threshold), moves = moves
  )
}

# The settings as a fit prints them.
smc_shown <- function(tuning) {
  tuning$moves <- format(tuning$moves)
  tuning
}

# The settings of Rust's `Smc`.
smc_settings <- function(path, tuning) {
  moves <- tuning$moves
  tuning$moves <- switch(moves$kind,
    adaptive = "adaptive",
    list(random_walk = list(stay_probability = moves$stay_probability))
  )
  c(list(path = path), tuning)
}

temperature_path <- function(eta = 1) {
  list(temperature = list(eta = as.double(eta), end = 1))
}
