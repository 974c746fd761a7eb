# The steps of reference tables and rejection, each a batch of runs from the prior.

# A function that gives the runs for the next step, of those `wanted` after the first `done`. Steps
# take about a second, so that a slow simulator loses little to an interrupt. They also grow with
# the runs done, so that a cost for each step, such as a scheduler's queue, is paid few times.
step_sizer <- function(problem, backend) {
  unit <- run_unit(problem$model)
  on_workers <- inherits(backend, "tempera_backend_future")
  least <- if (is_function_model(problem$model)) unit else chunk_runs * backend$threads
  if (on_workers) least <- least * future_jobs(backend)
  size <- 0
  began <- -Inf
  function(run, done, wanted) {
    timely <- size / max(seconds_now() - began, 1 / 16)
    began <<- seconds_now()
    size <<- unit * ceiling(max(least, timely, done / if (on_workers) 2 else 16) / unit)
    size <<- min(size, batch_runs(problem))
    count <- min(size, wanted)
    allowed <- run$max_runs - run$ledger$evaluations
    if (count > allowed) count <- max(unit * (allowed %/% unit), min(count, unit))
    from_rust(rust_afford(run$ledger, count, run$max_runs), call = NULL)
    count
  }
}

with_batch <- function(ledger, batch) {
  list(
    evaluations = ledger$evaluations + length(batch$streams),
    failures = add_failures(ledger$failures, batch$failures)
  )
}

# Whole chunks of a vectorised model, so that its runs do not depend on where batches end.
batch_runs <- function(problem) {
  chunks <- piece_values %/% (chunk_runs * nrow(problem$observations))
  chunk_runs * min(max(chunks, 1), 100)
}
