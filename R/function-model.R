#' Use any R simulator as a model
#'
#' Wraps a function from parameters to simulated data, so that [calibration()] and every method
#' that needs only a simulator or a loss can fit it.
#'
#' R's generator is seeded for each run (for each call, if `vectorised`), so `f` may draw random
#' numbers freely. It must not call [set.seed()]: the methods that need independent runs refuse
#' that. Your own random state is left as it was.
#'
#' A loss needs the same value whenever it reads the same parameters. So where `f` draws random
#' numbers, [gibbs_posterior()] and [point_fit()] summarise the problem's `replicates` (by default
#' 20), with the same random numbers at every parameter value. A simulator with a generator of its
#' own should seed it from R's, as in `seed = sample.int(1e9, 1)`.
#'
#' A run that returns `NA`, `NaN` or an infinite value has failed: it gets no weight, and is
#' counted and reported. An error in `f` ends the fit, and reaches you unchanged. Warnings and
#' messages are passed on after each step of a sampler, at most 50 alike from one batch.
#'
#' @param f A function that takes a named numeric vector of parameters, and returns a numeric
#'   vector as long as the data.
#' @param vectorised If `TRUE`, `f` takes a matrix with a row per run and a named column per
#'   parameter, and returns a matrix with a row per run. It is called on up to 250 runs at once,
#'   in groups that are the same on every backend.
#' @param ... Must be empty.
#' @return A model, for [calibration()].
#' @seealso [backend_future()] to share the runs of a slow simulator among processes.
#' @examples
#' coin <- function_model(function(parameters) rbinom(1, 10, parameters[["p"]]))
#' problem <- calibration(coin, 3, priors_uniform(p = c(0, 1)))
#' abc_smc(problem, distance_l1(), tolerance = 0, seed = 1)
#'
#' # The same model, many runs at once
#' function_model(function(parameters) {
#'   cbind(rbinom(nrow(parameters), 10, parameters[, "p"]))
#' }, vectorised = TRUE)
#' @export
function_model <- function(f, vectorised = FALSE, ...) {
  check_no_dots(...)
  check_function(f)
  check_flag(vectorised)
  if (!is.primitive(f) && length(formals(f)) == 0) {
    stop_tempera("{.arg f} must take the parameters as its first argument.", "argument")
  }
  structure(
    list(format_version = format_version, f = f, vectorised = vectorised),
    class = c("tempera_function_model", "tempera_model")
  )
}

#' @export
format.tempera_function_model <- function(x, ...) {
  x <- check_format(x)
  code <- deparse(x$f, control = "useSource")
  shown <- 12
  c(
    paste0("A model from ", if (x$vectorised) "a vectorised" else "an", " R function:"),
    paste0("  ", utils::head(code, shown)),
    if (length(code) > shown) "  ..."
  )
}

is_function_model <- function(model) {
  inherits(model, "tempera_function_model")
}

#' @export
check_parts.tempera_function_model <- function(x, call) {
  check_rules(x, alist(f = is.function(x[["f"]]), vectorised = rlang::is_bool(x$vectorised)), call)
  x
}
