# Batches on the workers of the user's `future::plan()`.

future_jobs <- function(backend) {
  workers <- future::nbrOfWorkers()
  backend$jobs %||% if (is.finite(workers)) workers else 16L
}

# Runs may be shared out only in multiples of this, or a vectorised model's results would change.
run_unit <- function(model) if (isTRUE(model[["vectorised"]])) chunk_runs else 1L

# A function like `evaluate_job()` that shares each batch among the workers.
future_evaluate <- function(job, backend) {
  needs <- find_needs(job)
  unit <- run_unit(job$model)
  function(parameters, streams, tolerance, session) {
    jobs <- future_jobs(backend)
    parts <- split_runs(length(streams), unit * ceiling(length(streams) / unit / jobs))
    dim(parameters) <- c(length(job$names), length(streams))
    session$threads <- backend$worker_threads
    launch <- function(runs) {
      # Clocks differ between machines, so a worker is told the time left.
      session$max_seconds <- session$deadline - seconds_now()
      arguments <- list(job, parameters[, runs, drop = FALSE], streams[runs], tolerance, session)
      future::future(
        quote(do.call(.tempera_work, .tempera_arguments)),
        substitute = FALSE, seed = NULL, packages = needs$packages,
        globals = c(needs$globals, list(.tempera_work = work_on, .tempera_arguments = arguments))
      )
    }
    outcomes <- keeping_random_state(tryCatch(
      lapply(lapply(parts, launch), future::value),
      error = function(error) stop_worker(error)
    ))
    release_conditions(do.call(c, lapply(outcomes, `[[`, "conditions")))
    join_evaluations(lapply(outcomes, `[[`, "value"))
  }
}

# What a worker runs. Errors come back as data, since future would add to them.
work_on <- function(job, parameters, streams, tolerance, session) {
  rlang::local_options(tempera.threads = session$threads)
  session$deadline <- seconds_now() + session$max_seconds
  hold_conditions(evaluate_job(job, parameters, streams, tolerance, session))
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

# The global variables and packages that the job's functions use. Their local variables travel with
# them. future's own search would miss functions inside lists, and mix up variables of one name.
find_needs <- function(job) {
  functions_in <- function(x) rapply(x, list, "function", how = "unlist")
  needs <- list(globals = list(), packages = "tempera")
  pending <- functions_in(list(job$model[["f"]], job$measure))
  seen <- list()
  while (length(pending) > 0) {
    f <- pending[[1]]
    pending <- pending[-1]
    if (is.primitive(f) || isNamespace(environment(f)) || any(vapply(seen, identical, NA, f))) next
    seen <- c(seen, f)
    found <- globals::globalsOf(f, environment(f), mustExist = FALSE, recursive = FALSE)
    homes <- vapply(attr(found, "where"), function(home) environmentName(home %||% emptyenv()), "")
    values <- unclass(found)
    attached <- startsWith(homes, "package:")
    needs$packages <- union(needs$packages, substring(homes[attached], nchar("package:") + 1))
    shared <- homes == "R_GlobalEnv" | (!attached & homes %in% search())
    needs$globals[names(values)[shared]] <- values[shared]
    pending <- c(pending, functions_in(values[shared | homes == ""]))
  }
  needs
}
