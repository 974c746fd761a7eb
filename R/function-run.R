# Calls a function model's simulator, on the streams of its runs.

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
    simulated <- run(parameters, streams)
    if (!identical(job$measure, "means")) check_not_reseeded(attr(simulated, "ends"), streams)
    return(observed_rows(simulated, job))
  }
  simulated <- matrix(NaN, length(job$rows), length(streams))
  sets <- seq_along(streams)
  if (replicates$only_if_random) {
    first <- run(parameters, streams)
    simulated <- observed_rows(first, job)
    sets <- which(!is.na(attr(first, "ends")))
  }
  # Each parameter set gets calls of its own, so that all of them see the same random numbers.
  common <- if (length(sets) > 0) from_rust(rust_streams(replicates$stream, replicates$count))
  for (set in sets) {
    runs <- run(parameters[, rep(set, replicates$count), drop = FALSE], common)
    runs <- t(observed_rows(runs, job))
    summary <- from_rust(rust_summarise_replicates(replicates$summary, runs, nrow(runs)))
    simulated[, set] <- if (anyNA(summary)) NaN else summary
  }
  simulated
}

observed_rows <- function(simulated, job) {
  if (length(job$rows) < job$output_length) simulated <- simulated[job$rows, , drop = FALSE]
  if (!is.finite(sum(simulated))) simulated[, colSums(!is.finite(simulated)) > 0] <- NaN
  simulated
}

# The `size` values of each run, a column per run; `parameters` has a named row per parameter.
# The attribute `ends` has a word of the generator's state after each run, or NA if it drew none.
# It changes R's generator, so call it within `keeping_random_state()`.
run_function_model <- function(model, parameters, streams, size, deadline = Inf) {
  run <- if (model$vectorised) run_in_chunks else run_one_by_one
  run(model$f, parameters, streams, size, deadline)
}

run_in_chunks <- function(f, parameters, streams, size, deadline) {
  global <- globalenv()
  simulated <- matrix(NaN, size, length(streams))
  ends <- rep(NA_real_, length(streams))
  for (runs in split_runs(length(streams), chunk_runs)) {
    if (deadline < Inf) check_deadline(deadline)
    global$.Random.seed <- state <- stream_state(streams[[runs[[1]]]])
    values <- f(t(parameters[, runs, drop = FALSE]))
    simulated[, runs] <- t(as_chunk(values, length(runs), size))
    end <- global$.Random.seed
    if (!identical(end, state)) ends[runs] <- sum(end[4], 0, na.rm = TRUE) + seq_along(runs)
  }
  `attr<-`(simulated, "ends", ends)
}

run_one_by_one <- function(f, parameters, streams, size, deadline) {
  global <- globalenv()
  simulated <- matrix(NaN, size, length(streams))
  ends <- rep(NA_real_, length(streams))
  # A single parameter would lose its name if the column were taken directly.
  theta <- stats::setNames(numeric(nrow(parameters)), rownames(parameters))
  dimnames(parameters) <- NULL
  for (run in seq_along(streams)) {
    if (deadline < Inf) check_deadline(deadline)
    global$.Random.seed <- state <- stream_state(streams[[run]])
    theta[] <- parameters[, run]
    values <- f(theta)
    if (length(values) != size || !is.numeric(values)) check_run(values, size, theta)
    simulated[, run] <- values
    end <- global$.Random.seed
    if (!identical(end, state)) ends[run] <- sum(end[4], 0, na.rm = TRUE)
  }
  `attr<-`(simulated, "ends", ends)
}

# Runs from different streams end in one state only if the function seeds the generator itself.
check_not_reseeded <- function(ends, streams) {
  ends <- ends[!is.na(ends) & !duplicated(streams)]
  if (sum(duplicated(ends)) > length(ends) / 4) {
    stop_tempera(
      c(
        "The simulator draws the same random numbers in every run, so the result would be wrong.",
        i = "Remove {.fn set.seed} from it, and give the method a {.arg seed}."
      ),
      "user_function",
      call = NULL
    )
  }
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

# The indices 1 to `count`, in consecutive groups of `size`.
split_runs <- function(count, size) {
  starts <- seq.int(1, by = size, length.out = ceiling(count / size))
  lapply(starts, function(start) start:min(start + size - 1, count))
}

stop_returned <- function(label, expected, value, ...) {
  stop_tempera(
    c("The {label} must return {expected} number{?s}, not {describe_value(value)}.", ...),
    "user_function",
    call = NULL
  )
}
