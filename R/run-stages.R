# The work before a sampler can start, such as choosing eta. Each stage runs one of Rust's samplers
# in the same loop as the last, and so shares its seed, budget and checkpoint.

# `label` says what is being done, for the progress bar.
new_stage <- function(kind, label, ...) {
  structure(list(label = label, ...), class = paste0("tempera_stage_", kind))
}

# NULL once the stages are done.
present_stage <- function(fit) {
  stages <- fit$run$settings[["stages"]]
  if (fit$run$stages_done < length(stages)) stages[[fit$run$stages_done + 1]]
}

# What a stage runs, from `new_task()`. The fit itself is the last stage.
stage_task <- function(stage, fit, call) UseMethod("stage_task")

# The fit with what a finished stage has `found`.
with_stage_result <- function(stage, fit, found, call) UseMethod("with_stage_result")

#' @export
stage_task.tempera_fit <- function(stage, fit, call) {
  run <- fit$run
  settings <- run$settings[names(run$settings) != "stages"]
  settings[names(run$chosen[["settings"]])] <- run$chosen[["settings"]]
  measure <- run$chosen[["measure"]] %||% run$measure
  new_task(run$sampler, settings, fit$problem, measure, fit$seed, fit$samples)
}

end_stage <- function(stage, fit, call) {
  fit <- with_stage_result(stage, fit, fit$run$found, call)
  fit$run[c("stages_done", "found", "cache")] <- list(fit$run$stages_done + 1, NULL, NULL)
  # A fit reports the failures of its own sampler.
  fit$run$ledger$failures <- list()
  fit
}
