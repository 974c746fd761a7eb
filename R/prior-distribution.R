#' Density, distribution function, quantiles and draws of a prior
#'
#' These work like R's own [stats::dnorm()] and its kin, and allow for the prior's bounds.
#'
#' @param x,q Values of the parameter.
#' @param p Probabilities.
#' @param n The number of draws, at most 100 million.
#' @param prior A [prior].
#' @param log Whether to give the logarithm of the density.
#' @param seed A whole number, or `NULL` to take one from R's generator, so that [set.seed()] works.
#' @param ... Must be empty.
#' @return A numeric vector. `d_prior()`, `p_prior()` and `q_prior()` keep the names and dimensions
#'   of their first argument, and give `NA` for `NA`.
#' @examples
#' prior <- prior_normal(3, 2, lower = 1)
#' d_prior(c(0, 1, 3), prior)
#' p_prior(3, prior)
#' q_prior(c(0.05, 0.95), prior)
#' r_prior(3, prior, seed = 1)
#' @export
d_prior <- function(x, prior, log = FALSE, ...) {
  check_no_dots(...)
  check_flag(log)
  log_density <- map_prior(rust_prior_log_density, x, prior)
  if (log) log_density else exp(log_density)
}

#' @rdname d_prior
#' @export
p_prior <- function(q, prior, ...) {
  check_no_dots(...)
  map_prior(rust_prior_cdf, q, prior)
}

#' @rdname d_prior
#' @export
q_prior <- function(p, prior, ...) {
  check_no_dots(...)
  quantiles <- map_prior(rust_prior_quantile, p, prior)
  check_numbers(as.double(replace(p, is.na(p), 0)), 0, 1, allow_empty = TRUE, arg = "p")
  quantiles
}

#' @rdname d_prior
#' @export
r_prior <- function(n, prior, seed = NULL, ...) {
  check_no_dots(...)
  check_count(n, min = 0, max = 1e8)
  check_prior(prior)
  seed <- resolve_seed(seed)
  from_rust(rust_prior_draws(prior_description(prior), as.integer(n), seed))
}

# The values at standard normal scores `z`, and back. Both are accurate in either tail.
prior_from_normal <- function(z, prior) map_prior(rust_prior_from_normal, z, prior)

prior_to_normal <- function(x, prior) map_prior(rust_prior_to_normal, x, prior)

prior_moments <- function(prior) {
  from_rust(rust_prior_moments(prior_description(prior)))
}

prior_variance <- function(prior) prior_moments(prior)$variance

map_prior <- function(entry, values, prior, arg = rlang::caller_arg(values),
                      call = rlang::caller_env()) {
  check_given(values, arg, call)
  check_prior(prior, call = call)
  if (!is.numeric(values) && !(is.logical(values) && all(is.na(values)))) {
    stop_argument(values, "numbers", FALSE, arg, call)
  }
  result <- from_rust(entry(prior_description(prior), as.double(values)), call = call)
  result[is.na(values)] <- values[is.na(values)]
  attributes(result) <- attributes(values)[c("names", "dim", "dimnames")] |>
    Filter(f = Negate(is.null))
  result
}

# A column, with a named row for each prior.
prior_medians <- function(priors) cbind(vapply(priors, q_prior, 0, p = 0.5))
