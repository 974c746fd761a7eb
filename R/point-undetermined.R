# The parameters of a point fit that the data do not determine. Rust finds them.

# Shaped as Rust's `Noise`. A solver's error over a run is several times that of a step.
loss_noise <- function(problem, seed) {
  list(
    solver = 10 * (problem[["engine"]][["rtol"]] %||% 0),
    random = has_stochastic_engine(problem) || draws_random_numbers(problem, seed)
  )
}

# Only a run can tell. Whatever else goes wrong in it is for the search to report.
draws_random_numbers <- function(problem, seed) {
  if (!is_function_model(problem$model)) {
    return(FALSE)
  }
  run <- function() {
    run_function_model(problem$model, prior_medians(problem$priors), seed, problem$output_length)
  }
  simulated <- tryCatch(
    keeping_random_state(suppressMessages(suppressWarnings(run()))),
    error = function(error) NULL
  )
  any(!is.na(attr(simulated, "ends")))
}

with_undetermined <- function(fit, found) {
  labels <- names(fit$problem$priors)
  combined <- as.integer(unlist(found[["combined"]])) + 1L
  fit$undetermined <- labels[sort(c(as.integer(unlist(found[["flat"]])) + 1L, combined))]
  fit$diagnostics[c("combined", "redundant")] <-
    list(labels[combined], length(found[["redundant"]]))
  fit
}

warn_about_undetermined <- function(fit) {
  if (length(fit[["undetermined"]]) > 0) {
    warn_tempera(
      c(
        "{undetermined_note(fit)}",
        i = "Give values in the model in place of priors, add data, or see the range of values with
             {.fn bayes_posterior} or {.fn gibbs_posterior}."
      ),
      "undetermined"
    )
  }
}
