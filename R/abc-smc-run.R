# The samplers behind `abc_smc()`, and how their fits go on.

# The `sampler` and its `settings`, and the `method` and the settings that are `shown`.
abc_plan <- function(method, tolerance, particles, target_cess, min_acceptance, moves, call) {
  if (method == "move") {
    tuning <- smc_tuning(particles, target_cess %||% 0.5, 1, moves %||% moves_adaptive(), call)
    check_number(min_acceptance, min = 0, max = 1, allow_null = TRUE, call = call)
    # Whoever names a tolerance wants to reach it, and the budget of runs bounds the cost.
    min_acceptance <- as.double(min_acceptance %||% if (is.null(tolerance)) 0.05 else 0)
    shown <- c(list(tolerance = tolerance), smc_shown(tuning), min_acceptance = min_acceptance)
    shown$resample_threshold <- NULL
    settings <- smc_settings(tolerance_path(min_acceptance), tuning)
    plan <- list(sampler = "smc", method = "ABC-SMC with moves")
  } else {
    shown <- list(tolerance = tolerance, particles = particles)
    settings <- list(particles = as.integer(particles))
    if (method == "population") settings$kept_share <- target_cess %||% 0.5
    if (length(tolerance) <= 1) shown$target_cess <- settings$kept_share
    plan <- list(sampler = method, method = paste0("ABC-SMC (", method, ")"))
  }
  settings$tolerance <- as.double(tolerance)
  c(plan, list(settings = settings, shown = shown))
}

tolerance_path <- function(min_acceptance) list(tolerance = list(min_acceptance = min_acceptance))

# The tolerance is none, a target or a falling schedule.
#' @export
stage_task.tempera_abc_smc <- function(stage, fit, call) {
  task <- NextMethod()
  schedule <- task$settings$tolerance
  task$settings[c("schedule", "adaptive")] <- list(schedule, length(schedule) <= 1)
  task
}

# A tolerance may be out of reach, so ABC never runs without a budget unless told to.
#' @export
further_runs.tempera_abc_smc <- function(fit) {
  max(fit$run$max_runs, 1000 * fit$run$settings$particles)
}

#' @export
with_tolerance.tempera_abc_smc <- function(fit, tolerance, call) {
  check_schedule(tolerance, call)
  if (tolerance[[1]] >= (fit[["tolerance"]] %||% Inf)) {
    stop_tempera(
      "{.arg tolerance} must be below the {fit$tolerance} that the fit has reached.", "argument",
      call = call
    )
  }
  # The limit on acceptance says where to stop for want of a target, and would stop the run again.
  had_stopped <- identical(fit$diagnostics$stop_reason, "min_acceptance")
  if (fit$run$sampler == "smc" && (had_stopped || length(fit$run$settings$tolerance) == 0)) {
    fit$settings$min_acceptance <- 0
    fit$run$chosen$settings$path <- tolerance_path(0)
  }
  # The notes on where the run stopped no longer hold.
  if (had_stopped) fit$diagnostics$notes <- replicates_note(fit$problem)
  fit$run$settings$tolerance <- fit$settings$tolerance <- as.double(tolerance)
  fit$finished <- FALSE
  fit
}
