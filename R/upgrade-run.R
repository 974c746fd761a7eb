# The runs of format 1 held their samplers' private states. The settings and results in those are
# kept, and the run goes on from them without a cache. The problem must be upgraded first.
upgrade_run <- function(fit) {
  old <- fit$run
  state <- old[["state"]]
  parts <- switch(toString(old[["sampler"]]),
    table = list(settings = fit$settings["runs"]),
    rejection = list(settings = state$rule, found = state[c("runs", "pools", "nearest")]),
    point = list(settings = old_starts(state), found = state[["fit"]]),
    smc = list(settings = old_smc(state)),
    recycle = ,
    population = list(settings = c(old_counts(state, "particles"), state["kept_share"])),
    mcmc = ,
    abc_mcmc = old_chains(state, fit$problem),
    synthetic = list(
      settings = synthetic_settings(
        fit$summaries, state$likelihood$replicates, state$sampler$particles, NULL
      ),
      found = state$likelihood[["support"]]
    ),
    stop_tempera("The object is damaged: it names no known sampler.", "damaged", call = NULL)
  )
  fit$run <- new_run(old$sampler, NULL, old$measure, old$max_runs, 0, NULL)
  parts$settings <- Filter(Negate(is.null), parts$settings)
  fit$run[c(names(parts), "ledger")] <- c(parts, list(old$ledger))
  if (inherits(fit, "tempera_abc") && old$sampler %in% c("smc", "recycle", "population")) {
    class(fit) <- c("tempera_abc_smc", class(fit))
    fit$run$settings$tolerance <- as.double(fit$settings[["tolerance"]])
  }
  with_old_stages(fit)
}

# Whole numbers came back from Rust as doubles.
old_counts <- function(state, names) lapply(state[names], as.integer)

old_starts <- function(state) {
  given <- as.double(state$given)
  list(starts = if (length(given) > 0) 0L else as.integer(state$starts), given = given)
}

old_smc <- function(state) {
  c(
    state["path"], old_counts(state, "particles"),
    state[c("target_cess", "resample_threshold", "moves")]
  )
}

old_chains <- function(state, problem) {
  likelihood <- state$likelihood
  if (is.list(likelihood)) likelihood$hits$replicates <- as.integer(likelihood$hits$replicates)
  has_pilot <- length(state$start) == 0 || length(state$proposal_sd) == 0
  settings <- c(
    list(likelihood = likelihood, pilot_particles = has_pilot * pilot_size(problem, likelihood)),
    old_counts(state, c("chains", "warmup", "iterations")), state[c("start", "proposal_sd")]
  )
  each <- function(...) unlist(lapply(state[["states"]], `[[`, c(...)))
  found <- list(
    iterations = state[["done"]], parameters = each("point", "parameters"),
    log_likelihoods = each("estimate", "log"), values = each("estimate", "value"),
    streams = each("estimate", "stream")
  )
  list(sampler = "mcmc", settings = settings, found = if (length(found$values) > 0) found)
}

# A run that was still preparing keeps the best points of its first search. One that was past that
# shows its stages by their results.
with_old_stages <- function(fit) {
  plan <- fit[["preparation"]]
  fit$preparation <- NULL
  choice <- plan[["eta"]] %||% old_choice(fit[["calibration"]])
  is_bayes <- inherits(fit, "tempera_bayes")
  search <- optimum_stages(plan[["starts"]] %||% 0, fit$problem, NULL, is_bayes)
  if (!is.null(fit[["optimum"]])) {
    search <- optimum_stages(1, fit$problem, NULL, is_bayes)
    search[[1]]$starts <- old_starts(fit$optimum$settings)
  }
  is_sized <- has_sized_filter(fit)
  stages <- c(
    if (!is.null(choice)) eta_stages(choice, fit$problem, NULL), search,
    if (isTRUE(plan[["filter"]]) || is_sized) filter_stages()
  )
  if (is_sized) {
    fit$run$chosen$measure <- fit$run$measure
    fit$run$measure <- filter_measure(NULL)
  } else {
    fit$run$settings$filter_particles <- fit[["filter_particles"]]
  }
  fit$run$settings$stages <- stages
  if (is.null(plan)) {
    fit$run$stages_done <- as.double(length(stages))
  } else if (length(plan$tasks) > 0 && inherits(stages[[1]], "tempera_stage_optimum")) {
    fit$run$found <- plan$tasks[[1]][["result"]] %||% plan$tasks[[1]]$work$fit
  }
  if (!is.null(choice) && is.null(plan)) {
    fit$run$chosen$settings$path <- fit$run$settings$path
    fit$run$settings$path <- temperature_path(NULL)
  }
  fit
}

# A chosen size of filter looks like a given one, but for the runs that the sampler did not spend.
has_sized_filter <- function(fit) {
  settings <- fit$run$settings
  particles <- settings[["particles"]] %||% settings[["pilot_particles"]]
  if (is.null(fit[["filter_particles"]])) {
    FALSE
  } else if (particles > 0 && length(fit$samples) > 0) {
    fit$samples[[1]]$evaluations > particles * (1 + fit$samples[[1]]$move_count)
  } else {
    fit$run$ledger$evaluations > sum(settings[["chains"]] * (1 + fit$run$found$iterations))
  }
}

old_choice <- function(calibration) {
  calibration[setdiff(names(calibration), c("blocks", "evaluations", "parameters"))]
}
