# The stages that turn a calibration into a number: a point fit, and a method that reads it.
eta_stages <- function(choice, problem, call) {
  stage <- new_stage(choice$method, "choosing eta", choice = unclass(choice))
  c(optimum_stages(choice$starts, problem, call, into = "fit"), list(stage))
}

# `settings` are those of one method alone.
eta_task <- function(choice, fit, settings, problem, measure, call) {
  blocks <- observation_blocks(problem, choice$block_length, call)
  settings <- c(settings, list(fit = c(fit[["fit"]]$draws), blocks = blocks$index))
  new_task(choice$method, settings, problem, measure, fit$seed)
}

# `columns` is what the method has to say of each parameter.
with_eta <- function(fit, choice, eta, columns, notes, call) {
  blocks <- observation_blocks(fit$problem, choice$block_length, call)$count
  variable <- names(fit$problem$priors)
  fit$eta <- eta
  fit$run$chosen$settings$path <- temperature_path(eta)
  fit$calibration <- c(choice, list(
    blocks = blocks, evaluations = fit$run$ledger$evaluations,
    parameters = data.frame(variable, columns)
  ))
  few <- paste(
    "Eta rests on only", blocks, "blocks. With so few it is uncertain, and intervals tend",
    "to cover less than they claim."
  )
  with_note(fit, c(notes, if (blocks < max(30, 5 * length(variable))) few))
}

# Each observation's block, from 0. A block holds every series at its times.
observation_blocks <- function(problem, block_length, call) {
  observations <- problem$observations
  block <- (observation_positions(problem) - 1) %/% block_length
  weighted <- sort(unique(block[observations$weight > 0]))
  count <- length(weighted)
  needed <- length(problem$priors) + 1
  if (count < needed) {
    stop_tempera(
      c(
        "Calibrating eta needs more blocks than parameters, so at least {needed}.",
        x = "A {.arg block_length} of {block_length} gives {count} block{?s}.",
        i = "Shorten the blocks, or give {.arg eta} a number."
      ),
      "eta",
      call = call
    )
  }
  # A term of no weight is zero, so any block can hold it.
  list(index = match(block, weighted, nomatch = 1L) - 1L, count = count)
}

# A step of the bootstrap ends after this many seconds, so that its work can be saved.
calibration_pause <- function() 10

#' @export
stage_task.tempera_stage_information <- function(stage, fit, call) {
  check_residuals(fit[["fit"]], call)
  problem <- fit$problem
  # Finite differences magnify the solver's error.
  if (identical(problem$engine$name, "ode")) {
    problem$engine[c("rtol", "atol")] <- lapply(problem$engine[c("rtol", "atol")], min, 1e-10)
  }
  problem$replicates <- NULL
  is_likelihood <- problem$loss == "nll"
  families <- series_families(problem)[match(problem$observations$series, problem$series$name)]
  settings <- list(
    observed = as.double(problem$observations$value), weights = loss_description(problem)$weights,
    families = if (is_likelihood) as.list(families) else list()
  )
  measure <- if (is_likelihood) "arguments" else "means"
  eta_task(stage$choice, fit, settings, problem, measure, call)
}

#' @export
with_stage_result.tempera_stage_information <- function(stage, fit, found, call) {
  bound <- bound_note(fit[["fit"]]$on_bound)
  note <- sprintf("%s Information matching assumes that it is not.", bound)
  with_eta(fit, stage$choice, found$eta, list(sandwich_sd = found$sandwich_sds), note, call)
}

# No central interval holds a fit on a bound, so only the others' coverage counts.
counted_parameters <- function(point) which(!colnames(point$draws) %in% point$on_bound)

#' @export
stage_task.tempera_stage_bootstrap <- function(stage, fit, call) {
  problem <- fit$problem
  point <- fit[["fit"]]
  check_residuals(point, call)
  counted <- counted_parameters(point)
  if (length(counted) == 0) {
    stop_tempera(
      c(
        "The fit is on a bound of {.var {point$on_bound}}, where no central interval can hold it.",
        i = "Widen the priors' bounds, or give {.arg eta} a number."
      ),
      "eta",
      call = call
    )
  }
  settings <- list(
    counted = counted - 1L, kind = if (is.function(problem$loss)) "sse" else problem$loss,
    replicates = as.integer(stage$choice$replicates), level = as.double(stage$choice$level),
    pause_after = calibration_pause()
  )
  eta_task(stage$choice, fit, settings, problem, terms_measure(problem, call), call)
}

#' @export
with_stage_result.tempera_stage_bootstrap <- function(stage, fit, found, call) {
  labels <- names(fit$problem$priors)
  counted <- counted_parameters(fit[["fit"]])
  failed <- report_failed_replicates(found$failed)
  fit[c("coverage", "failed")] <- list(mean(found$coverages), failed)
  coverage <- replace(rep(NA_real_, length(labels)), counted, found$coverages)
  notes <- c(
    paste0("Bootstrap coverage at this eta: ", list_values(labels[counted], found$coverages), "."),
    sprintf("%s Coverage is counted without it.", bound_note(fit[["fit"]]$on_bound)), failed
  )
  with_eta(fit, stage$choice, found$eta, list(coverage = coverage), notes, call)
}

report_failed_replicates <- function(failures) {
  failed <- vapply(failures, function(x) paste("Replicate", x$index, "failed:", x$reason), "")
  if (length(failed) > 0) {
    warn_tempera(
      c(
        "{length(failed)} bootstrap replicate{?s} failed, and {?was/were} left out.",
        rlang::set_names(escape_braces(utils::head(failed, 5)), "x")
      ),
      "failed_replicates"
    )
  }
  failed
}
