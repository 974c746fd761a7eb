# The settings of Rust's chains, from a user's arguments, and the fit that they give.

max_chain_values <- 2e7

mcmc_settings <- function(problem, likelihood, iterations, chains, warmup, start, proposal_sd, seed,
                          call) {
  check_count(iterations, min = 2, call = call)
  check_count(chains, max = 1e4, call = call)
  check_count(warmup, min = 0, call = call)
  values <- (as.double(iterations) + warmup) * chains * (length(problem$priors) + 2)
  if (values > max_chain_values) {
    stop_tempera(
      c(
        "The chains would hold {format_count(values)} numbers, and the limit is
         {format_count(max_chain_values)}.",
        i = "Use fewer {.arg iterations} or {.arg chains}."
      ),
      "limit",
      call = call
    )
  }
  check_memory((as.double(iterations) + warmup) * chains, length(problem$priors), call)
  list(
    likelihood = likelihood,
    pilot_particles = pilot_size(problem, likelihood) * (is.null(start) || is.null(proposal_sd)),
    chains = as.integer(chains), warmup = as.integer(warmup), iterations = as.integer(iterations),
    start = if (is.null(start)) numeric() else chain_starts(start, problem, chains, seed, call),
    proposal_sd = if (is.null(proposal_sd)) numeric() else step_sds(proposal_sd, problem, call)
  )
}

pilot_size <- function(problem, likelihood) {
  dimension <- max(3, length(problem$priors))
  # Exact likelihoods are cheap, and their posteriors often lie along ridges that need detail.
  is_exact <- identical(likelihood, "direct") && !is_stochastic(problem$engine)
  max(20 * dimension, if (is_exact) min(80 * dimension, 1000))
}

mcmc_shown <- function(settings) settings[c("iterations", "chains", "warmup", "proposal_sd")]

#' @export
completed.tempera_mcmc <- function(fit, call) {
  fit <- NextMethod()
  # Until the warm-up ends, the only samples are the pilot's.
  has_draws <- isTRUE(fit$run$found$iterations > fit$run$settings$warmup)
  if (has_draws) with_chain_diagnostics(fit) else fit
}

#' @export
warn_about_run.tempera_mcmc <- function(fit) {
  warn_about_ending(fit)
  warn_about_chains(fit)
  invisible(fit)
}

#' @export
unfinished_caveat.tempera_mcmc <- function(fit) {
  if (is_mcmc(fit)) "The chains stopped early: this is not the posterior." else NextMethod()
}

# Chain after chain.
chain_starts <- function(start, problem, chains, seed, call) {
  labels <- names(problem$priors)
  if (inherits(start, "tempera_fit")) start <- draw_starts(start, chains, seed)
  if (is.numeric(start) && is.null(attributes(start)) && length(start) == length(labels)) {
    names(start) <- labels
  }
  start <- parameter_sets(start, problem, "start", call = call)
  if (!ncol(start) %in% c(1, chains)) {
    stop_tempera("{.arg start} has {ncol(start)} rows for {chains} chain{?s}.", "argument",
      call = call
    )
  }
  for (label in labels) {
    outside <- !is.finite(d_prior(start[label, ], problem$priors[[label]], log = TRUE))
    if (any(outside)) {
      stop_tempera(
        "{.arg start} puts {.var {label}} at {start[label, which(outside)[1]]}, which is not inside
         its prior.",
        "argument",
        call = call
      )
    }
  }
  rep_len(start, length(labels) * chains)
}

draw_starts <- function(fit, chains, seed) {
  if (!is.matrix(fit[["draws"]])) {
    return(stats::coef(fit))
  }
  rows <- with_stream(
    derived_seed(seed, "starts"),
    sample.int(nrow(fit$draws), chains, replace = TRUE, prob = fit$weights)
  )
  fit$draws[rows, , drop = FALSE]
}

step_sds <- function(proposal_sd, problem, call) {
  labels <- names(problem$priors)
  if (is.list(proposal_sd)) proposal_sd <- unlist(proposal_sd)
  check_numbers(proposal_sd, min = 0, call = call)
  if (!is.null(names(proposal_sd))) {
    proposal_sd <- parameter_sets(proposal_sd, problem, "proposal_sd", call = call)
  }
  if (!length(proposal_sd) %in% c(1, length(labels)) || any(proposal_sd == 0)) {
    stop_tempera(
      "{.arg proposal_sd} must be one number above 0, or one for each of {.var {labels}}.",
      "argument",
      call = call
    )
  }
  rep_len(as.double(proposal_sd), length(labels))
}
