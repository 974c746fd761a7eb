#' Simulate from an R simulator
#'
#' Calls a [function_model()] as the fitting methods do, which is a quick way to check it.
#'
#' @param object A model made by [function_model()].
#' @param nsim The number of runs.
#' @param parameters A named vector or list, or a data frame with a row per run.
#' @inheritParams sampler-arguments
#' @return A data frame with the columns `run`, `time` (the position in the function's result) and
#'   `value`. Its `"seed"` attribute is as [stats::simulate()] describes.
#' @examples
#' model <- function_model(function(parameters) rpois(3, parameters[["mean"]]))
#' simulate(model, nsim = 2, seed = 1, parameters = c(mean = 10))
#' @export
simulate.tempera_function_model <- function(object, nsim = 1, seed = NULL, ..., parameters) {
  check_no_dots(...)
  object <- check_format(object)
  check_count(nsim)
  check_given(parameters)
  given <- colnames(parameters) %||% names(parameters)
  sets <- parameter_sets(parameters, list(model = object), "parameters", given)
  if (ncol(sets) > 1 && !nsim %in% c(1, ncol(sets))) {
    stop_tempera("{.arg parameters} has {ncol(sets)} rows for {nsim} runs.", "argument")
  }
  nsim <- max(nsim, ncol(sets))
  start <- seed_attribute(seed)
  streams <- from_rust(rust_streams(resolve_seed(seed), as.double(nsim)))
  # Only a first run can tell how long a result is.
  first <- t(sets[, 1, drop = FALSE])
  if (!object$vectorised) first <- stats::setNames(c(first), colnames(first))
  size <- max(length(with_stream(streams[[1]], object$f(first))), 1)
  check_output_size(as.double(nsim) * size, rlang::current_env())
  check_room_for_runs(nsim, size, "nsim", rlang::current_env())
  sets <- sets[, rep_len(seq_len(ncol(sets)), nsim), drop = FALSE]
  values <- keeping_random_state(run_function_model(object, sets, streams, size))
  runs <- data.frame(run = rep(seq_len(nsim), each = size), time = seq_len(size), value = c(values))
  `attr<-`(runs, "seed", start)
}
