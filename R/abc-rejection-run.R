# Rejection, a step at a time. The size of a batch depends only on the runs before it, and the
# cutoff and the decision to stop change only between batches. The clock cuts batches into steps,
# and so changes no result.

# The run has `found` the `pools` of runs that it holds, out of `runs`, and the `nearest` distance.
# Its cache says that `pruned` were left when the pools were last thinned to those within `bound`,
# that the present batch ends at `batch_end`, and that its runs stop early past `cutoff`.
rejection_state <- function(run) {
  found <- run[["found"]] %||% list(runs = 0, pools = list(), nearest = Inf)
  rule <- run$settings
  cache <- list(
    release = getNamespaceVersion("tempera"), pruned = 0, bound = rule$tolerance,
    batch_end = found$runs, cutoff = Inf
  )
  is_ours <- identical(names(run[["cache"]]), names(cache)) && identical(run$cache[1], cache[1])
  held <- sum(lengths(lapply(found$pools, `[[`, "values")))
  c(found, list(rule = rule, held = held), if (is_ours) run$cache else cache)
}

#' @export
has_own_parts.tempera_rejection <- function(fit) is_number(fit$run[["settings"]][["runs"]])

#' @export
new_stepper.tempera_rejection <- function(fit, control, call) {
  problem <- fit$problem
  run_batch <- distance_runner(problem, fit$run$measure, fit$seed, control, call)
  step_size <- step_sizer(problem, control$backend)
  step <- function() {
    state <- rejection_state(fit$run)
    rule <- state$rule
    if (state$runs == state$batch_end) state <- begin_batch(state, problem)
    count <- step_size(fit$run, state$runs, state$batch_end - state$runs)
    stepped <- with_runs(fit, state, run_batch(state$runs, count, state$cutoff))
    state <- rejection_state(stepped$run)
    last <- if (state$held > 0) rule$runs else min(rule$patience, rule$runs)
    ended <- state$runs == state$batch_end && (state$runs >= last || state$held >= rule$first)
    fit <<- if (ended) finish_rejection(stepped, call) else stepped
    list(
      progress = max(state$runs / rule$runs, state$held / rule$first),
      runs = fit$run$ledger$evaluations, ended = ended
    )
  }
  list(step = step, current = function() fit)
}

# A table is one batch.
reject_from_table <- function(fit, table, distances, call) {
  batch <- list(
    parameters = table$parameters, streams = table$streams, values = distances,
    simulations = if (keeps_simulations(table$problem)) table$simulations,
    failures = with_distance_failures(table$failures, distances)
  )
  state <- rejection_state(fit$run)
  finish_rejection(with_runs(fit, state, batch, state$rule$closest), call)
}

begin_batch <- function(state, problem) {
  rule <- state$rule
  # The closest so far bound the final tolerance, so farther runs can stop early.
  if (!is.null(rule$closest) && state$held >= 2 * max(rule$closest, state$pruned)) {
    closest <- keep_runs(bind_runs(state$pools), state$bound, rule$closest)
    state$pools <- list(closest)
    state$held <- state$pruned <- length(closest$values)
    state$bound <- max(closest$values)
  }
  # Until a run is kept, all run to their end, so that a failure can say how close they came.
  state$cutoff <- if (state$held > 0) state$bound else Inf
  count <- min(next_batch_runs(rule, state$runs, state$held), batch_runs(problem))
  state$batch_end <- min(state$runs + count, rule$runs)
  state
}

with_runs <- function(fit, state, batch, closest = NULL) {
  fit$run$found <- list(
    runs = state$runs + length(batch$streams),
    pools = c(state$pools, list(keep_runs(batch, state$bound, closest))),
    nearest = min(state$nearest, batch$values, na.rm = TRUE)
  )
  fit$run$cache <- state[c("release", "pruned", "bound", "batch_end", "cutoff")]
  fit$run$ledger <- with_batch(fit$run$ledger, batch)
  fit
}

# About as many runs as the missing hits should take, in whole chunks.
next_batch_runs <- function(rule, runs, held) {
  if (rule$first == Inf) {
    return(Inf)
  }
  expected <- (rule$first - held) * (runs + 1) / (held + 1)
  chunk_runs * ceiling(min(expected, max(4 * runs, rule$first)) / chunk_runs)
}

# A simulator outside the package may not repeat a run, which adjust_regression() would need.
keeps_simulations <- function(problem) is_function_model(problem$model)

# As prior_runner(), with distances for `values`.
distance_runner <- function(problem, measure, seed, control, call) {
  if (!keeps_simulations(problem)) {
    return(prior_runner(problem, measure, seed, control, call))
  }
  run_batch <- prior_runner(problem, "draws", seed, control, call)
  function(done, count, tolerance) {
    batch <- run_batch(done, count)
    batch$simulations <- matrix(batch$values, ncol = count)
    batch$values <- score_simulations(measure, batch$simulations, batch$streams, problem)
    batch$failures <- with_distance_failures(batch$failures, batch$values)
    batch
  }
}

# The runs within `tolerance`, and of those the `closest` so many with any that tie.
keep_runs <- function(pool, tolerance, closest = NULL) {
  kept <- which(pool$values <= tolerance & is.finite(pool$values))
  if (length(kept) > (closest %||% Inf)) {
    values <- pool$values[kept]
    kept <- kept[values <= sort(values, partial = closest)[[closest]]]
  }
  select_runs(pool, kept)
}

select_runs <- function(pool, runs) {
  list(
    parameters = pool$parameters[runs, , drop = FALSE], streams = pool$streams[runs],
    values = pool$values[runs], simulations = pool$simulations[, runs, drop = FALSE]
  )
}

bind_runs <- function(pools) {
  binders <- list(parameters = rbind, streams = c, values = c, simulations = cbind)
  Map(function(bind, name) do.call(bind, lapply(pools, `[[`, name)), binders, names(binders))
}
