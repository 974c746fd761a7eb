# What a calibration of eta needs of a problem.

# Refuses a calibration that cannot suit the problem, and gives the runs that it took to tell.
check_calibration <- function(choice, problem, seed, backend, call) {
  is_matching <- choice$method == "information"
  if (is_matching) {
    check_smooth(problem, seed, backend, call)
  } else {
    check_enough_pairs(choice, problem, call)
  }
  observation_blocks(problem, choice$block_length, call)
  if (is_matching && is_function_model(problem$model)) 2 else 0
}

check_smooth <- function(problem, seed, backend, call) {
  cause <- if (is.function(problem$loss)) {
    "it cannot know the curvature of a loss that is a function"
  } else if (problem$loss == "rmse") {
    "loss \"rmse\" is the root of a sum"
  } else if (problem$loss == "mae") {
    "loss \"mae\" has no curvature"
  } else if (has_stochastic_engine(problem)) {
    "the engine is stochastic"
  } else if (is_function_model(problem$model) && is_random_function(problem, seed, backend)) {
    "the model's function is stochastic"
  }
  if (!is.null(cause)) {
    stop_tempera(
      c(
        "{.fn eta_information} needs a sum of smooth terms, and {cause}.",
        i = "Use {.fn eta_bootstrap} or a number for {.arg eta}; or else loss {.val sse} or
             {.val nll} with a deterministic engine."
      ),
      "eta",
      call = call
    )
  }
}

is_random_function <- function(problem, seed, backend) {
  problem$replicates <- NULL
  evaluator <- new_evaluator(problem, "means", backend, seed)
  medians <- vapply(problem$priors, q_prior, numeric(1), p = 0.5)
  run <- function(stream) evaluate_runs(evaluator, medians, stream, Inf, backend)$values
  !identical(run(1), run(2))
}

check_enough_pairs <- function(choice, problem, call) {
  needed <- ceiling(1 / (2 * (1 - choice$level) * length(problem$priors)) - 1e-9)
  if (choice$replicates < needed) {
    stop_tempera(
      "A {.arg level} of {choice$level} needs at least {needed} {.arg replicates}, and is better
       served by hundreds.", "eta",
      call = call
    )
  }
}

# Residuals no larger than a solver's error say nothing about noise.
check_residuals <- function(fit, call) {
  loss <- loss_description(fit$problem)
  if (is.function(loss) || loss$kind == "nll") {
    return(invisible())
  }
  observed <- fit$problem$observations$value
  series <- fit$problem$observations$series
  variation <- stats::ave(observed, series, FUN = function(y) diff(range(y)))
  rounded <- observed + 1e-6 * variation + 1e-10 * abs(observed)
  least <- from_rust(rust_score(list(loss = loss), observed, matrix(rounded), Inf), call = call)
  if (fit$loss <= max(least$values, 1e-24)) {
    stop_tempera(
      c(
        "The residuals are zero: the model fits the data exactly, so they cannot choose eta.",
        i = "Give {.arg eta} a number."
      ),
      "eta",
      call = call
    )
  }
}
