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
  function(parameters, streams, tolerance, session) {
    dim(parameters) <- c(length(job$names), length(streams))
    join_evaluations(share(length(streams), session, evaluate_job, function(runs) {
      list(job, parameters[, runs, drop = FALSE], streams[runs], tolerance)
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
  needs <- find_needs(list(model[["f"]], measure))
  unit <- run_unit(model)
  function(count, session, work, arguments) {
    parts <- split_runs(count, unit * ceiling(count / unit / future_jobs(backend)))
    session$threads <- backend$worker_threads
    launch <- function(runs) {
      # Clocks differ between machines, so a worker is told the time left.
      session$max_seconds <- session$deadline - seconds_now()
      task <- list(.tempera_work = work_on, .tempera_task = list(work, arguments(runs), session))
      future::future(
        quote(do.call(.tempera_work, .tempera_task)),
        substitute = FALSE, seed = NULL, packages = needs$packages, globals = c(needs$globals, task)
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
work_on <- function(work, arguments, session) {
  rlang::local_options(tempera.threads = session$threads)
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

# The global variables and packages that the functions in `parts` use. Their local variables travel
# with them. future's own search would miss functions in lists, and mix up variables of one name.
find_needs <- function(parts) {
  functions_in <- function(x) rapply(x, list, "function", how = "unlist")
  needs <- list(globals = list(), packages = "tempera")
  pending <- functions_in(parts)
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
