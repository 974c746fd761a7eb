# Runs a problem's model at some draws, and lays the runs out as a prediction.

# `changes` are a scenario's; `request` holds the other arguments of `predict()`.
predict_draws <- function(problem, draws, changes, request, call) {
  times <- prediction_times(problem, request, call)
  streams <- from_rust(rust_streams(request$seed, nrow(draws)))
  run <- if (is_function_model(problem$model)) run_function_draws else run_model_draws
  runs <- run(problem, draws, changes, times, streams, request, call)

  index <- list(
    run = rep.int(seq_len(nrow(draws)), rep.int(length(times$values), nrow(draws))),
    time = times$show(rep(times$values, nrow(draws)))
  )
  runs$observed$time <- times$show(runs$observed$time)
  new_prediction(new_frame(c(index, runs$columns), length(index$run)), list(
    series = runs$series, observed = runs$observed, windows = runs$windows, draws = draws,
    seed = request$seed, noise = request$noise,
    from = if (is.null(request[["history"]])) "start" else "filtered",
    time_label = times$label
  ))
}

# The increasing model times (`values`), a function to `show` such times as the user gave them, and
# a `label` for their axis.
prediction_times <- function(problem, request, call) {
  times <- request$times %||% newdata_times(problem, request$newdata, call)
  dated <- !is.null(problem$origin) && !is.numeric(times)
  values <- if (!is.null(times)) {
    if (length(times) == 0) stop_argument(times, "one or more times", TRUE, "times", call)
    as_model_time(problem, times, "times", call)
  } else if (is_function_model(problem$model)) {
    seq_len(problem$output_length)
  } else {
    data_times(problem)
  }
  list(
    values = sort(unique(as.double(values))),
    show = if (dated) function(time) problem$origin + time else identity,
    label = if (dated) "Date" else if (is_function_model(problem$model)) "Position" else "Time"
  )
}

run_model_draws <- function(problem, draws, changes, times, streams, request, call) {
  scenario <- apply_scenario(problem, draws, changes, call)
  model <- scenario$model
  times <- times$values
  t0 <- if (is.null(model$start)) problem$t0
  check_output_times(times, t0, call)
  check_input_range(model, t0 %||% times[1], max(times), call)
  plan <- plan_outputs(problem, scenario, times, request, call)
  check_output_size(as.double(length(times)) * length(streams) * length(plan$names), call)

  history <- request[["history"]]
  past <- if (!is.null(history) && changes_values(changes)) {
    past_panels(problem, draws, plan$names, times, request, call)
  }
  simulation <- prediction_simulation(problem, model, scenario$draws, plan$panels, times)
  simulation$all_stops <- prediction_stops(problem, model, times, t0)
  history_of <- history_arguments(history, problem, draws, model, past, times)
  share <- run_sharer(request$backend, model)
  parts <- share(length(streams), rust_session(request$backend), rust_simulate, function(runs) {
    parameters <- t(scenario$draws[runs, , drop = FALSE])
    list(simulation, parameters, streams[runs], request$noise, history_of(runs))
  })
  parts <- lapply(parts, from_runs, model, call)
  result <- join_parts(if (is.null(history)) parts else lapply(parts, `[[`, "whole"))
  report_failures(result, length(streams), model, call)
  columns <- panel_columns(result, plan$panels, times, length(streams), model)
  for (name in setdiff(plan$names, names(columns))) {
    columns[[name]] <- rep(NA_real_, length(times) * length(streams))
  }
  if (length(past) > 0) {
    read <- join_parts(lapply(parts, `[[`, "past"))
    columns <- with_past(columns, panel_columns(read, past, times, length(streams), problem$model))
  }
  if (isTRUE(request[["kept_noise"]]) && !is.null(history[["simulations"]])) {
    same <- !plan$observed$time %in% changed_known_times(problem, request$newdata, call)
    columns <- with_kept_noise(columns, problem, history, times, plan$observed[same, ])
  }
  if (!is.null(history) && length(result$failed) > 0) {
    failed <- rep(seq_along(streams) %in% result$failed, each = length(times))
    columns <- lapply(columns, replace, failed, NA)
  }
  list(
    columns = columns[plan$names], series = problem$series$name, windows = plan$windows,
    observed = plan$observed
  )
}

prediction_simulation <- function(problem, model, draws, panels, times) {
  t0 <- if (is.null(model$start)) problem$t0
  simulation <- new_simulation(model, problem$engine, t0, colnames(draws), panels)
  first <- as.double(min(problem$observations$time))
  if (times[1] < first) simulation$first_observed <- first
  simulation
}

# The results of `rust_simulate()` for consecutive runs, as one.
join_parts <- function(parts) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  each <- function(name) lapply(parts, `[[`, name)
  runs <- vapply(each("run"), function(run) run[[length(run)]], 0)
  list(
    columns = do.call(Map, c(list(c), each("columns"))),
    failed = unlist(Map(`+`, each("failed"), cumsum(runs) - runs)),
    failures = do.call(c, each("failures"))
  )
}

# Each panel's outputs on the common `times`, NA where the panel has none.
panel_columns <- function(result, panels, times, runs, model) {
  rows <- lapply(panels, `[[`, "outputs")
  panel_times <- rep(lapply(panels, `[[`, "times"), lengths(rows))
  columns <- Map(function(values, own) {
    if (!identical(own, times)) values <- c(matrix(values, ncol = runs)[match(times, own), ])
    if (anyNA(values)) values[is.na(values)] <- NA
    values
  }, result$columns, panel_times)
  stats::setNames(columns, model$outputs$name[unlist(rows) + 1])
}

report_failures <- function(result, runs, model, call) {
  if (length(result$failed) == 0) {
    return()
  }
  if (length(result$failed) == runs) stop_failed_runs(result, model, call)
  warn_tempera(
    c(
      "{length(result$failed)} of {runs} runs failed. They are NA, and summaries leave them out.",
      failure_bullets(tabulate_failures(count_failures(result$failures), model))
    ),
    "failed_runs"
  )
}

run_function_draws <- function(problem, draws, changes, times, streams, request, call) {
  unused <- c(changes[c("inputs", "events")], request["newdata"])
  unused <- c(names(Filter(Negate(is.null), unused)), if (!request$noise) "noise")
  if (length(unused) > 0) {
    stop_tempera("{.arg {unused}} cannot apply to a function model.", "argument", call = call)
  }
  match_variables(request$outputs, "value", "outputs", call)
  size <- problem$output_length
  if (!all(times$values %in% seq_len(size))) {
    stop_tempera(
      "For a function model, {.arg times} are positions in its result, from 1 to {size}.",
      "argument",
      call = call
    )
  }
  check_output_size(as.double(size) * length(streams), call)
  draws <- change_function_draws(draws, changes$parameters, call)
  share <- run_sharer(request$backend, problem$model)
  parts <- share(length(streams), rust_session(request$backend), run_function_part, function(runs) {
    list(problem$model, t(draws[runs, , drop = FALSE]), streams[runs], size)
  })
  simulated <- do.call(cbind, parts)
  failed <- which(columns_with_na(simulated[problem$observations$time, , drop = FALSE]))
  simulated[, failed] <- NA
  failures <- rep(list(list(cause = "value", index = 0L)), length(failed))
  report_failures(list(failed = failed, failures = failures), length(streams), problem$model, call)
  list(
    columns = list(value = c(simulated[times$values, ])), series = "value",
    observed = data.frame(variable = "value", problem$observations[c("time", "value")])
  )
}

run_function_part <- function(model, parameters, streams, size, session) {
  keeping_random_state(run_function_model(model, parameters, streams, size, session$deadline))
}
