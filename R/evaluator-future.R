# Batches on the workers of the user's `future::plan()`.

future_jobs <- function(backend) {
  workers <- future::nbrOfWorkers()
  backend$jobs %||% if (is.finite(workers)) workers else 16L
}

# Runs may be shared out only in multiples of this, or a vectorised model's results would change.
run_unit <- function(model) if (isTRUE(model[["vectorised"]])) chunk_runs else 1L

# A function like `evaluate_job()` that shares each batch among the workers.
future_evaluate <- function(job, backend) {
  share <- run_sharer(backend, job$model, job$measure)
  function(parameters, streams, ask, session) {
    dim(parameters) <- c(length(job$names), length(streams))
    join_evaluations(share(length(streams), session, evaluate_job, function(runs) {
      list(job, parameters[, runs, drop = FALSE], streams[runs], ask)
    }))
  }
}

# A function that splits `count` runs into parts, and lists the result of `work` for each. `work`
# takes the `arguments()` of its part, and a `session`. Threads take all the runs as one part.
run_sharer <- function(backend, model, measure = NULL) {
  if (!inherits(backend, "tempera_backend_future")) {
    return(function(count, session, work, arguments) {
      list(rlang::exec(work, !!!arguments(seq_len(count)), session = session))
    })
  }
  reads <- function_reads(list(model[["f"]], measure))
  setting <- worker_setting(reads)
  unit <- run_unit(model)
  function(count, session, work, arguments) {
    parts <- split_runs(count, unit * ceiling(count / unit / future_jobs(backend)))
    session$threads <- backend$worker_threads
    launch <- function(runs) {
      # Clocks differ between machines, so a worker is told the time left.
      session$max_seconds <- session$deadline - seconds_now()
      task <- list(work, arguments(runs), session, setting)
      future::future(
        quote(do.call(.tempera_work, .tempera_task)),
        substitute = FALSE, seed = NULL, packages = union("tempera", reads$packages),
        globals = list(.tempera_work = work_on, .tempera_task = task), conditions = character()
      )
    }
    outcomes <- keeping_random_state(tryCatch(
      lapply(lapply(parts, launch), future::value),
      error = function(error) stop_worker(error)
    ))
    release_conditions(do.call(c, lapply(outcomes, `[[`, "conditions")))
    lapply(outcomes, `[[`, "value")
  }
}

# What a worker runs. Errors come back as data, since future would add to them.
work_on <- function(work, arguments, session, setting) {
  lapply(setting$namespaces, loadNamespace)
  # A worker that shares this session's memory has them already.
  rlang::local_bindings(!!!unlike(setting$globals, globalenv()), .env = globalenv())
  rlang::local_options(!!!unlike(setting$options, options()), tempera.threads = session$threads)
  session$deadline <- seconds_now() + session$max_seconds
  hold_conditions(rlang::exec(work, !!!arguments, session = session))
}

stop_worker <- function(error) {
  stop_tempera(
    c(
      "A worker stopped, or could not run its share of a batch.",
      i = "Every worker needs tempera and the packages that your functions use.",
      i = "To go on, set {.code future::plan()} again and {.fn resume} the checkpoint or
           {.code last_fit()}."
    ),
    "worker",
    parent = error, call = NULL
  )
}

# What makes a worker's session like this one. Local variables travel with their functions.
worker_setting <- function(reads) {
  globals <- Filter(function(variable) variable$global, reads$variables)
  names(globals) <- vapply(globals, `[[`, "", "name")
  # R and packages read options too, so all those that are plain data go.
  is_data <- function(x) is.atomic(x) || (is.list(x) && all(vapply(unclass(x), is_data, NA)))
  chosen <- Filter(is_data, options())
  chosen[names(reads$options)] <- reads$options
  list(
    globals = lapply(globals[!duplicated(names(globals))], `[[`, "value"),
    options = chosen[!grepl(process_options, names(chosen))], namespaces = reads$namespaces
  )
}

# These say how a process shares out its work or talks to its user.
process_options <- "^(future|parallelly)[.]|^(mc[.]cores|Ncpus|tempera[.]threads|echo|error)$"

# The `values` that `holder` lacks, or holds with another value.
unlike <- function(values, holder) {
  is_held <- function(name) name %in% names(holder) && identical(holder[[name]], values[[name]])
  values[!vapply(names(values), is_held, NA)]
}
