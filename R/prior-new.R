#' Prior distributions
#'
#' Each function describes what is known about one parameter before the data. Collect them with
#' [priors()].
#'
#' `lower` and `upper` scale a beta prior, and truncate every other. A truncated prior keeps the
#' arguments of the distribution before truncation, so the mean of `prior_normal(3, 2, lower = 1)`
#' is above 3; printing a prior shows its own mean, standard deviation and central interval.
#' Truncation stays accurate far into a tail, as in `prior_normal(0, 1, lower = 40)`.
#'
#' @param lower,upper The bounds.
#' @param shape1,shape2,shape Shapes, as in [stats::dbeta()] and [stats::dgamma()], from `1e-8` to
#'   `1e12`.
#' @param mean,sd The mean and standard deviation, before truncation.
#' @param meanlog,sdlog The mean and standard deviation of the logarithm, before truncation.
#' @param df,location,scale The degrees of freedom, centre and scale of Student's t. With `df = 1`
#'   and `lower = 0` it is the half-Cauchy.
#' @param rate The rate, as in [stats::dgamma()] and [stats::dexp()].
#' @param ... Must be empty.
#' @return A prior, of class `tempera_prior`, which prints and plots.
#' @seealso [d_prior()] for the density, distribution function, quantiles and random draws.
#' @examples
#' prior_normal(3, 2, lower = 1)
#' prior_loguniform(1e-6, 1e-2)
#' plot(prior_beta(2, 5, lower = 0.5, upper = 1))
#' @name prior
NULL

#' @rdname prior
#' @export
prior_uniform <- function(lower, upper, ...) {
  check_no_dots(...)
  check_finite_bounds(lower, upper, "uniform")
  new_prior("uniform", list(), lower, upper)
}

#' @rdname prior
#' @export
prior_loguniform <- function(lower, upper, ...) {
  check_no_dots(...)
  check_finite_bounds(lower, upper, "log-uniform")
  if (lower <= 0) {
    stop_tempera(
      c(
        "A log-uniform prior needs {.arg lower} above 0, not {lower}.",
        i = "For a parameter that can come near 0, use {.fn prior_lognormal} or {.fn prior_gamma}."
      ),
      "prior"
    )
  }
  new_prior("loguniform", list(), lower, upper)
}

#' @rdname prior
#' @export
prior_beta <- function(shape1, shape2, lower = 0, upper = 1, ...) {
  check_no_dots(...)
  check_shape(shape1)
  check_shape(shape2)
  check_finite_bounds(lower, upper, "beta")
  new_prior("beta", list(shape1 = shape1, shape2 = shape2), lower, upper)
}

#' @rdname prior
#' @export
prior_normal <- function(mean, sd, lower = -Inf, upper = Inf, ...) {
  check_no_dots(...)
  check_number(mean)
  check_number(sd, above = 0)
  check_bounds(lower, upper)
  new_prior("normal", list(mean = mean, sd = sd), lower, upper)
}

#' @rdname prior
#' @export
prior_student <- function(df, location = 0, scale = 1, lower = -Inf, upper = Inf, ...) {
  check_no_dots(...)
  check_shape(df)
  check_number(location)
  check_number(scale, above = 0)
  check_bounds(lower, upper)
  new_prior("student", list(df = df, location = location, scale = scale), lower, upper)
}

#' @rdname prior
#' @export
prior_lognormal <- function(meanlog, sdlog, lower = 0, upper = Inf, ...) {
  check_no_dots(...)
  check_number(meanlog, min = -700, max = 700)
  check_number(sdlog, above = 0)
  check_positive_bounds(lower, upper, "log-normal")
  new_prior("lognormal", list(meanlog = meanlog, sdlog = sdlog), max(lower, 0), upper)
}

#' @rdname prior
#' @export
prior_gamma <- function(shape, rate, lower = 0, upper = Inf, ...) {
  check_no_dots(...)
  check_shape(shape)
  check_number(rate, above = 0)
  check_positive_bounds(lower, upper, "gamma")
  new_prior("gamma", list(shape = shape, rate = rate), max(lower, 0), upper)
}

#' @rdname prior
#' @export
prior_exponential <- function(rate, lower = 0, upper = Inf, ...) {
  check_no_dots(...)
  check_number(rate, above = 0)
  check_positive_bounds(lower, upper, "exponential")
  new_prior("exponential", list(rate = rate), max(lower, 0), upper)
}

new_prior <- function(family, arguments, lower, upper, call = rlang::caller_env()) {
  prior <- structure(
    list(
      family = family, arguments = lapply(arguments, as.double),
      lower = as.double(lower), upper = as.double(upper)
    ),
    class = "tempera_prior"
  )
  check_prior(prior, call = call)
  prior
}

# The prior as the core reads it.
prior_description <- function(prior) {
  family <- prior[["family"]]
  arguments <- prior[["arguments"]]
  if (identical(family, "exponential")) {
    family <- list(gamma = c(list(shape = 1), arguments))
  } else if (length(arguments) > 0) {
    family <- stats::setNames(list(arguments), family)
  }
  list(family = family, lower = prior[["lower"]], upper = prior[["upper"]])
}

# Every method that estimates comes through here.
check_has_priors <- function(problem) {
  if (length(problem$priors) == 0) {
    stop_tempera("The problem has no priors, so there is nothing to estimate.", "argument",
      call = NULL
    )
  }
}

check_prior <- function(prior, arg = rlang::caller_arg(prior), call = rlang::caller_env()) {
  if (missing(prior)) check_given(prior, arg, call)
  if (!is_prior(prior)) {
    stop_argument(prior, "a prior, such as `prior_normal(0, 1)`", FALSE, arg, call)
  }
  check_intact(prior, prior_rules, call)
  # Only the core can tell whether the bounds leave any mass.
  from_rust(rust_prior_cdf(prior_description(prior), double()), call = call)
  invisible(prior)
}

is_prior <- function(x) inherits(x, "tempera_prior") && is.list(x)

check_shape <- function(shape, arg = rlang::caller_arg(shape), call = rlang::caller_env()) {
  check_number(shape, above = 0, arg = arg, call = call)
  check_number(shape, min = 1e-8, max = 1e12, arg = arg, call = call)
}

check_bounds <- function(lower, upper, call = rlang::caller_env()) {
  check_number(lower, allow_infinite = TRUE, call = call)
  check_number(upper, allow_infinite = TRUE, call = call)
  if (lower >= upper) {
    stop_tempera(
      c(
        "{.arg lower} ({lower}) must be below {.arg upper} ({upper}).",
        i = if (lower == upper) "To fix a parameter, put it in the model's {.arg parameters}."
      ),
      "prior",
      call = call
    )
  }
}

check_finite_bounds <- function(lower, upper, family, call = rlang::caller_env()) {
  check_bounds(lower, upper, call)
  if (!is.finite(as.double(upper) - lower)) {
    stop_tempera(
      c(
        "A {family} prior needs finite bounds, not {lower} and {upper}.",
        i = "For an unbounded parameter, use {.fn prior_normal}, {.fn prior_lognormal},
             {.fn prior_gamma} or {.fn prior_exponential}."
      ),
      "prior",
      call = call
    )
  }
}

check_positive_bounds <- function(lower, upper, family, call = rlang::caller_env()) {
  check_bounds(lower, upper, call)
  if (upper <= 0) {
    stop_tempera(
      c(
        "The {family} distribution has no mass below {.arg upper} ({upper}).",
        i = "For a negative parameter, use {.fn prior_normal} or {.fn prior_uniform}."
      ),
      "prior",
      call = call
    )
  }
}

prior_arguments <- list(
  uniform = character(), loguniform = character(), beta = c("shape1", "shape2"),
  normal = c("mean", "sd"), lognormal = c("meanlog", "sdlog"), gamma = c("shape", "rate"),
  exponential = "rate", student = c("df", "location", "scale")
)

prior_rules <- alist(
  family = x$family %in% names(prior_arguments),
  arguments = is.list(x$arguments) && all(vapply(x$arguments, is_number, NA)) &&
    identical(as.character(names(x$arguments)), prior_arguments[[x$family]]),
  lower = is_number(x$lower),
  upper = is_number(x$upper)
)
