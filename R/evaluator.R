# An evaluator turns parameters (a column per run) and streams into `values` (run after run) and
# `failures`. It is a `target` that Rust runs alone, or a `callback` to R around a job.
# A batch's `ask` is Rust's `Ask`. R passes it on as it is, and reads only its `tolerance`.

# `measure` is the description of one of Rust's measures, or `list(custom = list(reads, f, width,
# terms, label))` for an R function of the simulated "means" or "draws" and the observed values.
# Such a function declares its `abilities`, and Rust knows those of its own measures.
new_evaluator <- function(problem, measure, backend, seed) {
  job <- new_job(problem, measure, seed)
  evaluate <- if (inherits(backend, "tempera_backend_future")) {
    future_evaluate(job, backend)
  } else if (needs_r(job)) {
    function(...) evaluate_job(job, ...)
  }
  list(
    model = problem$model, target = job$target, measure = measure, observed = job$observed,
    abilities = job$custom[intersect(c("width", "terms"), names(job$custom))],
    evaluate = evaluate, callback = if (!is.null(evaluate)) as_callback(evaluate)
  )
}

evaluate_runs <- function(evaluator, parameters, streams, tolerance = Inf,
                          backend = backend_threads(), call = rlang::caller_env(), deadline = Inf) {
  if (length(streams) == 0) {
    return(list(values = numeric(), failures = list()))
  }
  session <- rust_session(backend, deadline)
  if (!is.double(parameters)) parameters <- as.double(parameters)
  ask <- list(tolerance = as.double(tolerance))
  if (is.null(evaluator$evaluate)) {
    result <- rust_evaluate(evaluator$target, parameters, streams, ask, session)
    from_runs(result, evaluator$model, call)
  } else {
    evaluator$evaluate(parameters, streams, ask, session)
  }
}

# All that a process needs to evaluate runs, as plain data.
new_job <- function(problem, measure, seed) {
  kind <- if (is.character(measure)) measure else names(measure)
  custom <- if (kind == "custom") measure$custom
  reads_means <- (custom[["reads"]] %||% kind) %in% c("means", "arguments", "loss", "terms")
  # Only its runs can tell whether the loss of a function model needs replicates.
  is_function <- is_function_model(problem$model)
  count <- problem[["replicates"]] %||% if (is_function && kind != "means") default_replicates
  replicates <- if (reads_means && !is.null(count)) {
    list(
      count = as.integer(count), summary = problem[["replicate_summary"]] %||% "mean", stream = seed
    )
  }
  observed <- as.double(problem$observations$value)
  job <- list(
    names = names(problem$priors), observed = observed, measure = measure, custom = custom
  )
  if (is_function) {
    if (!is.null(replicates)) replicates$only_if_random <- is.null(problem[["replicates"]])
    return(c(job, list(
      model = problem$model, replicates = replicates,
      output_length = problem[["output_length"]], rows = problem$observations$time
    )))
  }
  job$target <- list(
    simulation = problem_simulation(problem), observed = observed,
    measure = custom[["reads"]] %||% measure, replicates = replicates
  )
  job
}

needs_r <- function(job) is.null(job[["target"]]) || !is.null(job$custom)

# Simulated values held at once. It bounds the memory of a batch whose runs R scores.
piece_values <- 2^20

evaluate_job <- function(job, parameters, streams, ask, session) {
  if (!needs_r(job)) {
    return(evaluate_target(job, parameters, streams, ask, session))
  }
  dim(parameters) <- c(length(job$names), length(streams))
  run_values <- job[["output_length"]] %||% length(job$observed)
  piece_runs <- chunk_runs * max(1, piece_values %/% (chunk_runs * run_values))
  pieces <- keeping_random_state(lapply(split_runs(length(streams), piece_runs), function(runs) {
    evaluate_piece(job, parameters[, runs, drop = FALSE], streams[runs], ask, session)
  }))
  join_evaluations(pieces)
}

evaluate_target <- function(job, parameters, streams, ask, session) {
  if (session$deadline < Inf) session$max_seconds <- session$deadline - seconds_now()
  from_rust(rust_evaluate(job$target, parameters, streams, ask, session), call = NULL)
}

evaluate_piece <- function(job, parameters, streams, ask, session) {
  if (is.null(job[["target"]])) {
    simulated <- simulate_function_job(job, parameters, streams, session$deadline)
    if (is.null(job$custom)) {
      scores <- rust_score(job$measure, job$observed, simulated, ask$tolerance)
      return(from_rust(scores, call = NULL))
    }
    causes <- NULL
  } else {
    runs <- evaluate_target(job, parameters, streams, list(tolerance = Inf), session)
    simulated <- matrix(runs$values, ncol = length(streams))
    causes <- runs$failures
  }
  score_in_r(job, simulated, causes, streams, ask$tolerance, session$deadline)
}

# `causes` says why each column of NaN in `simulated` failed, where that is known.
score_in_r <- function(job, simulated, causes, streams, tolerance, deadline) {
  f <- job$custom$f
  width <- job$custom[["width"]] %||% 1L
  observed <- job$observed
  global <- globalenv()
  values <- matrix(NaN, width, length(streams))
  unsimulated <- columns_with_na(simulated)
  for (run in which(!unsimulated)) {
    if (deadline < Inf) check_deadline(deadline)
    global$.Random.seed <- stream_state(streams[[run]], scoring = TRUE)
    value <- f(simulated[, run], observed)
    if (length(value) != width || !is_numbers(value)) {
      stop_returned(job$custom[["label"]] %||% "function of the simulated values", width, value)
    }
    values[, run] <- value
  }
  failed <- columns_with_na(values)
  values[, failed] <- NaN
  if (tolerance < Inf) values[which(values > tolerance)] <- Inf
  failures <- rep(list(list(cause = "value", index = 0L, time = NaN, value = NaN)), sum(failed))
  if (length(causes) > 0 && length(causes) == sum(unsimulated)) {
    failures[unsimulated[failed]] <- causes
  }
  list(values = as.vector(values), failures = failures)
}

columns_with_na <- function(x) if (anyNA(x)) colSums(is.na(x)) > 0 else logical(ncol(x))

join_evaluations <- function(parts) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  list(
    values = unlist(lapply(parts, `[[`, "values")),
    failures = do.call(c, lapply(parts, function(part) as.list(part$failures)))
  )
}
