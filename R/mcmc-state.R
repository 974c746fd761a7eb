# The first state of Rust's chains, from a user's arguments.

max_chain_values <- 2e7

mcmc_state <- function(problem, likelihood, iterations, chains, warmup, start, proposal_sd, seed,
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
    priors = prior_descriptions(problem$priors), seed = seed, likelihood = likelihood,
    chains = as.integer(chains), warmup = as.integer(warmup), iterations = as.integer(iterations),
    start = if (is.null(start)) numeric() else chain_starts(start, problem, chains, seed, call),
    proposal_sd = if (is.null(proposal_sd)) numeric() else step_sds(proposal_sd, problem, call)
  )
}

needs_pilot <- function(state) length(state$start) == 0 || length(state$proposal_sd) == 0

mcmc_settings <- function(state) {
  c(state[c("iterations", "chains", "warmup")], list(proposal_sd = state$proposal_sd))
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
