# A problem as the samplers read it: its parameter space, and its loss as a measure.

default_replicates <- 20L

# A checked problem whose loss is a function of the parameters.
loss_problem <- function(problem, call = rlang::caller_env()) {
  problem <- check_problem(problem, call = call)
  if (has_stochastic_engine(problem)) {
    problem$replicates <- problem[["replicates"]] %||% default_replicates
  }
  problem
}

has_stochastic_engine <- function(problem) {
  !is.null(problem[["engine"]]) && is_stochastic(problem$engine)
}

replicate_settings <- function(problem) {
  if (!is.null(problem[["replicates"]])) problem[c("replicates", "replicate_summary")]
}

# The measure that gives each run's loss.
loss_measure <- function(problem) {
  loss <- loss_description(problem)
  if (is.function(loss)) custom_loss(summed(loss), 1L) else list(loss = loss)
}

# The measure that gives the loss's term for each observation.
terms_measure <- function(problem, call) {
  loss <- loss_description(problem)
  if (!is.function(loss)) {
    return(list(terms = loss))
  }
  by_observation <- function(simulated, observed) {
    terms <- loss(simulated, observed)
    if (length(terms) == 1 && !is.na(terms)) {
      stop_tempera(
        c(
          "Blocks need a loss that returns one term for each observation, and not their total.",
          i = "Return the {length(observed)} terms, which are summed, or give {.arg eta} a number."
        ),
        "eta",
        call = call
      )
    }
    if (length(terms) == 1) rep(terms, length(observed)) else terms
  }
  custom_loss(by_observation, nrow(problem$observations), terms = TRUE)
}

custom_loss <- function(f, width, terms = FALSE) {
  list(custom = list(reads = "means", f = f, width = width, terms = terms, label = "loss"))
}

# What is neither a total nor a term for each observation goes on unchanged, to be refused.
summed <- function(loss) {
  force(loss)
  function(simulated, observed) {
    terms <- loss(simulated, observed)
    if (is.numeric(terms) && length(terms) == length(observed)) sum(terms) else terms
  }
}

# Shaped as Rust's `Space`.
space_of <- function(problem) {
  priors <- problem$priors
  list(names = as.list(names(priors)), priors = unname(lapply(priors, prior_description)))
}
