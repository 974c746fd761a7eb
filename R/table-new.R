#' A reference table of runs from the prior
#'
#' Draws parameters from the priors, simulates a data set for each, and keeps them all. Any
#' tolerance, share, summary or distance can then be read from the table by [abc_rejection()] with
#' no further runs. It is also the pilot study for [learn_summaries()].
#'
#' A table takes 8 bytes for each simulated value, and holds at most 500 million of them. For more
#' runs than that, give [abc_rejection()] the problem: it keeps only the runs that it accepts.
#'
#' After Ctrl-C or an error, [last_fit()] gives the table of the runs so far, as does a budget that
#' ends. It can be used as it is, or continued by [resume()].
#'
#' @inheritParams abc_smc
#' @param runs The number of runs.
#' @inheritParams sampler-arguments
#' @return A `tempera_table`, with [print()], [plot()][plot.tempera_table] and [as.data.frame()]
#'   methods. `$parameters` has a row for each run. `$simulations` has a column for each run and a
#'   row for each observation; a failed run's values are `NaN`.
#' @family ABC methods
#' @examples
#' successes <- function_model(function(p) rbinom(1, 10, p[["chance"]]))
#' problem <- calibration(successes, 3, priors(chance = prior_uniform(0, 1)))
#' table <- reference_table(problem, runs = 5000, seed = 1)
#' table
#'
#' # The exact posterior is Beta(4, 8), whose mean is 1/3.
#' coef(abc_rejection(table, distance_l1(), tolerance = 0))
#' @export
reference_table <- function(problem, runs = 1e5, seed = NULL, backend = backend_threads(),
                            progress = NULL, max_runs = Inf, max_time = Inf, checkpoint = NULL,
                            ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  check_count(runs)
  control <- run_control(backend, progress, max_time, checkpoint, call)
  table <- list(
    format_version = format_version, method = "Reference table", problem = problem,
    settings = list(runs = as.double(runs)), seed = resolve_seed(seed), finished = FALSE,
    diagnostics = list(stop_reason = NULL), parameters = NULL, simulations = NULL,
    streams = numeric(), failures = list()
  )
  table$run <- new_run("table", table$settings, "draws", max_runs, 0, call)
  start_run(structure(table, class = "tempera_table"), control, call)
}

# The table is filled in place, so it needs its own memory and no more.
#' @export
new_stepper.tempera_table <- function(fit, control, call) {
  table <- fit
  problem <- table$problem
  runs <- table$settings$runs
  simulations <- allocate_table(nrow(problem$observations), runs, call)
  parameters <- allocate_table(runs, length(problem$priors), call)
  colnames(parameters) <- names(problem$priors)
  streams <- numeric(runs)
  store <- function(done, batch) {
    places <- done + seq_along(batch$streams)
    simulations[, places] <<- batch$values
    parameters[places, ] <<- batch$parameters
    streams[places] <<- batch$streams
  }
  store(0, c(table[c("parameters", "streams")], list(values = table$simulations)))
  run <- table$run
  run_batch <- prior_runner(problem, run$measure, table$seed, control, call)
  step_size <- step_sizer(problem, control$backend)

  step <- function() {
    done <- run$ledger$evaluations
    batch <- run_batch(done, step_size(run, done, runs - done))
    store(done, batch)
    run$ledger <<- with_batch(run$ledger, batch)
    done <- run$ledger$evaluations
    list(progress = done / runs, runs = done, ended = done == runs)
  }
  current <- function() {
    done <- seq_len(run$ledger$evaluations)
    table[c("run", "failures", "finished")] <- list(run, run$ledger$failures, length(done) == runs)
    table[c("parameters", "simulations", "streams")] <- if (table$finished) {
      list(parameters, simulations, streams)
    } else {
      list(parameters[done, , drop = FALSE], simulations[, done, drop = FALSE], streams[done])
    }
    table
  }
  list(step = step, current = current)
}

#' @export
completed.tempera_table <- function(fit, call) {
  table <- fit
  if (length(table$streams) == 0) stop_no_sample(table, call)
  if (table$finished) {
    check_some_ran(table$failures, length(table$streams), table$problem, call)
    table$run <- NULL
  }
  table
}

#' @export
has_own_parts.tempera_table <- function(fit) {
  done <- length(check_table(fit, call = NULL)$streams)
  isTRUE(fit$settings[["runs"]] >= done) && isTRUE(fit$run$ledger[["evaluations"]] == done)
}

#' @export
warn_about_run.tempera_table <- function(fit) {
  table <- fit
  if (!table$finished) {
    warn_tempera(
      c("{table_caveat(table)}", i = "{describe_stop(table)}", i = "{.fn resume} continues it."),
      "unfinished"
    )
  }
  warn_about_failures(tabulate_failures(table$failures, table$problem$model), length(table$streams))
  table
}

table_caveat <- function(table) {
  if (isFALSE(table[["finished"]])) {
    sprintf(
      "The table is unfinished: it has %s of its %s runs.", format_count(length(table$streams)),
      format_count(table$settings$runs)
    )
  }
}

allocate_table <- function(rows, columns, call) {
  values <- as.double(rows) * columns
  refuse <- function(cause = NULL) {
    stop_tempera(
      c(
        "A table of {format_count(values)} values ({signif(values * 8e-9, 2)} GB) is too large.",
        i = "Use fewer runs, or give {.fn abc_rejection} the problem, which stores no table."
      ),
      "limit",
      parent = cause, call = call
    )
  }
  if (values > rust_max_values()) refuse()
  withCallingHandlers(matrix(0, rows, columns), error = refuse)
}

check_table <- function(table, arg = rlang::caller_arg(table), call = rlang::caller_env()) {
  check_class(table, "tempera_table", "a table made by `reference_table()`", arg = arg, call = call)
  table <- check_format(table, call)
  runs <- length(table[["streams"]])
  has_shape <- function(x, shape) is.double(x) && identical(dim(x), shape)
  intact <- has_shape(table[["parameters"]], c(runs, length(table$problem$priors))) &&
    has_shape(table[["simulations"]], c(nrow(table$problem$observations), runs))
  if (!intact) {
    stop_tempera("The object is damaged: the table's parts do not fit together.", "damaged",
      call = call
    )
  }
  table
}

# The resolved `distance`, and its `values` for every run of the table.
table_distances <- function(table, distance, call) {
  distance <- resolve_distance(distance, table$problem,
    simulations = table$simulations, call = call
  )
  values <- score_simulations(distance$measure, table$simulations, table$streams, table$problem)
  list(distance = distance, values = values)
}

#' @export
check_parts.tempera_table <- function(x, call) {
  x$problem <- check_part(x, "problem", call)
  check_rules(x, alist(failures = is.list(x$failures)), call)
  x
}
