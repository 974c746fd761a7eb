#' Use any R simulator as a model
#'
#' Wraps a function from parameters to simulated data, so that [calibration()] and every method
#' that needs only a simulator or a loss can fit it.
#'
#' R's generator is seeded for each run (for each call, if `vectorised`), so `f` may draw random
#' numbers freely and should not call [set.seed()]. Your own random state is left as it was.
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
  check_no_dots(...)
  check_format(x)
  code <- deparse(x$f, control = "useSource")
  shown <- 12
  c(
    paste0("A model from ", if (x$vectorised) "a vectorised" else "an", " R function:"),
    paste0("  ", utils::head(code, shown)),
    if (length(code) > shown) "  ..."
  )
}

# The runs in one call of a vectorised model. Results depend on it, so no backend may change it.
chunk_runs <- 250L

# The values that match the observations, a column per run. A failed run's are NaN.
simulate_function_job <- function(job, parameters, streams, deadline) {
  rownames(parameters) <- job$names
  run <- function(parameters, streams) {
    run_function_model(job$model, parameters, streams, job$output_length, deadline)
  }
  replicates <- job$replicates
  if (is.null(replicates)) {
    return(observed_rows(run(parameters, streams), job))
  }
  simulated <- matrix(NaN, length(job$rows), length(streams))
  sets <- seq_along(streams)
  if (replicates$only_if_random) {
    first <- run(parameters, streams)
    simulated <- observed_rows(first, job)
    sets <- which(attr(first, "is_random"))
  }
  # Each parameter set gets calls of its own, so that all of them see the same random numbers.
  common <- if (length(sets) > 0) from_rust(rust_streams(replicates$stream, replicates$count))
  summarise <- if (replicates$summary == "mean") rowMeans else row_medians
  for (set in sets) {
    runs <- run(parameters[, rep(set, replicates$count), drop = FALSE], common)
    summary <- summarise(observed_rows(runs, job))
    simulated[, set] <- if (anyNA(summary)) NaN else summary
  }
  simulated
}

observed_rows <- function(simulated, job) {
  if (length(job$rows) < job$output_length) simulated <- simulated[job$rows, , drop = FALSE]
  if (!is.finite(sum(simulated))) simulated[, colSums(!is.finite(simulated)) > 0] <- NaN
  simulated
}

row_medians <- function(x) {
  if (anyNA(x)) {
    return(rep(NaN, nrow(x)))
  }
  sorted <- matrix(x[order(row(x), x)], ncol(x))
  middle <- (ncol(x) + 1) / 2
  (sorted[floor(middle), ] + sorted[ceiling(middle), ]) / 2
}

# The `size` values of each run, a column per run; `parameters` has a named row per parameter.
# The attribute `is_random` marks the runs that drew from R's generator.
# It changes that generator, so call it within `keeping_random_state()`.
run_function_model <- function(model, parameters, streams, size, deadline = Inf) {
  f <- model$f
  global <- globalenv()
  simulated <- matrix(NaN, size, length(streams))
  is_random <- logical(length(streams))
  if (model$vectorised) {
    for (runs in split_runs(length(streams), chunk_runs)) {
      if (deadline < Inf) check_deadline(deadline)
      global$.Random.seed <- state <- rust_random_seed(streams[[runs[[1]]]], FALSE)
      values <- f(t(parameters[, runs, drop = FALSE]))
      simulated[, runs] <- t(as_chunk(values, length(runs), size))
      is_random[runs] <- !identical(global$.Random.seed, state)
    }
    return(`attr<-`(simulated, "is_random", is_random))
  }
  # A single parameter would lose its name if the column were taken directly.
  theta <- stats::setNames(numeric(nrow(parameters)), rownames(parameters))
  dimnames(parameters) <- NULL
  for (run in seq_along(streams)) {
    if (deadline < Inf) check_deadline(deadline)
    global$.Random.seed <- state <- rust_random_seed(streams[[run]], FALSE)
    theta[] <- parameters[, run]
    values <- f(theta)
    if (length(values) != size || !is.numeric(values)) check_run(values, size, theta)
    simulated[, run] <- values
    is_random[run] <- !identical(global$.Random.seed, state)
  }
  `attr<-`(simulated, "is_random", is_random)
}

check_run <- function(values, size, theta) {
  failed <- is_numbers(values) && length(values) == 1 && is.na(values)
  if (!failed && !(is.logical(values) && length(values) == size)) {
    stop_returned("simulator", size, values,
      i = "Every result must be as long as the data.",
      i = escape_braces(paste0(
        "The parameters were ", toString(paste(names(theta), "=", signif(theta, 6))), "."
      ))
    )
  }
}

as_chunk <- function(values, runs, size) {
  if (is.data.frame(values)) values <- as.matrix(values)
  # R drops the dimensions of a single row or column.
  shape <- dim(values) %||% if (size == 1) c(length(values), 1) else c(1, length(values))
  if (!is_numbers(values) || !identical(as.double(shape), as.double(c(runs, size)))) {
    stop_tempera(
      c(
        "The vectorised simulator must return a numeric matrix with a row per run ({runs}) and a
         column per value of the data ({size}).",
        x = if (is.matrix(values)) {
          "It returned a {nrow(values)} by {ncol(values)} {mode(values)} matrix."
        } else {
          "It returned {describe_value(values)}."
        }
      ),
      "user_function",
      call = NULL
    )
  }
  dim(values) <- shape
  values
}
