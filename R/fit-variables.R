# The variables of a fit: its parameters, and the quantities that its model derives from them.

# A column per variable, or only those that `variables` names.
fit_variables <- function(fit, variables = NULL, call = rlang::caller_env()) {
  fit <- check_fit(fit, call = call)
  derived <- derived_outputs(fit$problem)
  chosen <- match_variables(variables, c(colnames(fit$draws), names(derived)), call = call)
  derived <- derived[names(derived) %in% chosen]
  cbind(fit$draws, derived_draws(fit$problem, fit$draws, derived))[, chosen, drop = FALSE]
}

# The elements of `available` that are wanted. `beta` stands for all of `beta[young]`, `beta[old]`.
match_variables <- function(wanted, available, arg = rlang::caller_arg(wanted),
                            call = rlang::caller_env()) {
  if (is.null(wanted)) {
    return(available)
  }
  if (!is.character(wanted) || length(wanted) == 0 || anyNA(wanted)) {
    stop_argument(wanted, "one or more names", TRUE, arg, call)
  }
  bases <- base_name(available)
  unknown <- setdiff(wanted, c(available, bases))
  if (length(unknown) > 0) {
    stop_tempera(
      c(
        "Unknown name {.code {unknown[1]}} in {.arg {arg}}.",
        i = "The choices are {.code {unique(bases)}}.",
        suggest_name(unknown[1], available)
      ),
      "argument",
      call = call
    )
  }
  unique(unlist(lapply(wanted, function(name) available[available == name | bases == name])))
}

# The rows of the model's outputs, by name, that are functions of estimated parameters and of
# nothing else that varies.
derived_outputs <- function(problem) {
  model <- problem$model
  if (is_function_model(model)) {
    return(integer())
  }
  free <- names(problem$priors)
  unknown <- setdiff(unset_parameters(model), free)
  rows <- which(model$outputs$derived & model$outputs$kind == "definition")
  uncertain <- vapply(rows, function(row) {
    used <- needed_parameters(model, row)$outputs
    any(used %in% free) && !any(used %in% unknown)
  }, logical(1))
  stats::setNames(rows, model$outputs$name[rows])[uncertain]
}

# Derived quantities do not change in time, so a run that ends where it starts gives them.
derived_draws <- function(problem, draws, outputs) {
  if (length(outputs) == 0) {
    return(NULL)
  }
  panel <- list(outputs = unname(outputs) - 1L, times = 0, window = 1, known = list())
  simulation <- new_simulation(problem$model, engine_ode(), 0, colnames(draws), list(panel))
  simulation$model$start <- NULL
  simulation$model$events <- list()
  session <- rust_session(backend_threads())
  result <- from_runs(
    rust_simulate(simulation, t(draws), numeric(nrow(draws)), FALSE, NULL, session), problem$model
  )
  do.call(cbind, stats::setNames(result$columns, names(outputs)))
}

# Draws from the priors of those `variables` that are derived, a column each; NULL if none is.
implied_priors <- function(problem, variables) {
  derived <- if (length(variables) > 0) derived_outputs(problem)
  derived <- derived[names(derived) %in% variables]
  if (length(derived) > 0) derived_draws(problem, prior_draws(problem$priors, 1e4, 1), derived)
}

# A column of `n` draws per prior.
prior_draws <- function(priors, n, seed) {
  uniforms <- matrix(seeded_uniforms(n * length(priors), seed), n, byrow = TRUE)
  draws <- lapply(seq_along(priors), function(j) q_prior(uniforms[, j], priors[[j]]))
  do.call(cbind, stats::setNames(draws, names(priors)))
}

# NULL when all is determined. What is derived from undetermined values may or may not be, so is NA.
are_determined <- function(fit, variables) {
  undetermined <- fit[["undetermined"]]
  if (length(undetermined) == 0) {
    return(NULL)
  }
  model <- fit$problem$model
  is_affected <- function(row) any(needed_parameters(model, row)$outputs %in% undetermined)
  affected <- names(Filter(is_affected, derived_outputs(fit$problem)))
  replace(!variables %in% undetermined, variables %in% affected, NA)
}
