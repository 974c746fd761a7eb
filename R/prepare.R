# The work before a sampler can start: choosing eta, finding the least loss, and sizing a filter.
# It shares the sampler's seed, budget and checkpoint. Until it is done, the fit holds a
# `preparation`: what is to be found, and its `tasks` so far, over which a resumed run is replayed.

new_preparation <- function(eta = NULL, starts = 0, filter = FALSE) {
  plan <- list(eta = eta, starts = if (asks_for_search(starts)) starts, filter = if (filter) TRUE)
  if (any(lengths(plan) > 0)) list(preparation = c(plan, list(tasks = list())))
}

asks_for_search <- function(starts) !is_number(starts) || !is.null(names(starts)) || starts > 0

is_preparing <- function(fit) !is.null(fit[["preparation"]])

continue_preparation <- function(fit, control, call) {
  fit <- take_steps(fit, control, call)
  found <- fit$preparation$found
  if (is.null(found)) stop_no_sample(fit, call)
  fit$preparation <- NULL
  fit$run$ledger$failures <- list()
  fit <- with_note(fit, found[["notes"]])
  found$notes <- NULL
  fit[names(found)] <- found
  if (!is.null(found[["eta"]])) fit$run$state$path <- temperature_path(found$eta)
  if (!is.null(found[["filter_particles"]])) {
    fit$settings$filter_particles <- found$filter_particles
    fit$run$measure <- filter_measure(found$filter_particles)
  }
  continue_run(fit, control, call)
}

preparation_stepper <- function(fit, control, call) {
  keep <- function(tasks) {
    fit$preparation$tasks <<- tasks
    fit$run$ledger <<- tasks[[length(tasks)]]$ledger
    write_checkpoint(fit, control, call)
  }
  step <- function() {
    plan <- fit$preparation
    budget <- new_budget(fit$seed, control, call, fit$run, plan$tasks, keep)
    found <- if (is.null(plan$eta)) list() else calibrate_eta(plan$eta, fit$problem, budget)
    if (!is.null(plan$starts)) found$optimum <- find_optimum(loss_of(fit), plan$starts, budget)
    if (isTRUE(plan$filter)) found$filter_particles <- tune_filter(fit$problem, NULL, 1, budget)
    fit$preparation$found <<- found
    list(progress = 0, runs = budget$ledger$evaluations, ended = TRUE)
  }
  list(step = step, current = function() fit)
}

# The problem whose loss the fit's sampler tempers.
loss_of <- function(fit) {
  problem <- fit$problem
  if (inherits(fit, "tempera_bayes")) problem[c("loss", "normalize")] <- list("nll", FALSE)
  problem
}

# What tasks draw on. `keep` is given the tasks whenever one has advanced.
new_budget <- function(seed, control, call, run = new_run(NULL, NULL, NULL, Inf, 0, call),
                       tasks = list(), keep = identity) {
  own <- list(seed = seed, call = call, tasks = tasks, begun = 0, keep = keep)
  rlang::new_environment(c(control, run[c("max_runs", "ledger")], own))
}

# Shows what the calling function is doing, until it returns.
announce <- function(budget, label, frame = parent.frame()) {
  if (budget$progress) cli::cli_progress_message(paste("Working:", label), .envir = frame)
}

# The result of the next task. `advance` takes its `work` so far, NULL at first, and gives a new
# `ledger` with either more `work` or the `result`.
perform <- function(budget, advance) {
  index <- budget$begun <- budget$begun + 1
  repeat {
    task <- if (index <= length(budget$tasks)) budget$tasks[[index]]
    budget$ledger <- task[["ledger"]] %||% budget$ledger
    if (!is.null(task[["result"]])) {
      return(task$result)
    }
    check_deadline(budget$deadline)
    budget$tasks[[index]] <- advance(task[["work"]])
    budget$keep(budget$tasks)
  }
}

# Calls `entry`, which is `rust_step()` or `rust_calibrate()`, within the budget.
spend <- function(budget, entry, method, request, evaluator) {
  session <- rust_session(budget$backend, budget$deadline)
  reply <- entry(method, request, evaluator, budget$ledger, budget$max_runs, session)
  from_rust(reply, evaluator$model, budget$call)
}
