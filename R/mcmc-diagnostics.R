# Whether chains agree, and what they are worth. The estimators are those of Vehtari, Gelman,
# Simpson, Carpenter and Bürkner (2021).

with_chain_diagnostics <- function(fit) {
  last <- fit$samples[[length(fit$samples)]]
  chains <- fit$settings$chains
  each <- function(measure) apply(last$draws, 2, function(x) measure(matrix(x, ncol = chains)))
  moved <- chain_moves(last$draws, chains)
  sizes <- each(chain_effective_size)
  last$independent_sizes <- pmin(sizes, last$distinct_size)
  last$effective_size <- min(sizes)
  last$acceptance_rate <- mean(moved)
  fit <- with_samples(fit, list(last))
  fit$chain <- rep(seq_len(chains), each = nrow(last$draws) / chains)
  fit$diagnostics[c("evaluations", "rhat", "chain_effective_sizes", "chain_acceptance")] <- list(
    fit$run$ledger$evaluations, each(chain_rhat), sizes, colMeans(moved)
  )
  fit$converged <- fit$finished && min(sizes) >= 100 && isTRUE(max(fit$diagnostics$rhat) <= 1.05)
  fit
}

# Whether each iteration after the first moved, a column per chain.
chain_moves <- function(draws, chains) {
  moved <- c(FALSE, rowSums(draws[-1, , drop = FALSE] != draws[-nrow(draws), , drop = FALSE]) > 0)
  matrix(moved, ncol = chains)[-1, , drop = FALSE]
}

# `x` has a column per chain. posterior takes draws that span under 1e-16 for constant, so they
# are scaled first. It has no estimate for chains that never move.
chain_rhat <- function(x) {
  if (nrow(x) < 4) return(NA_real_)
  rhat <- posterior::rhat(x / max(abs(x)))
  if (is.na(rhat)) Inf else rhat
}

# The number of independent draws whose mean would be as accurate, and no more than there are.
chain_effective_size <- function(x) {
  size <- suppressWarnings(posterior::ess_mean(x / max(abs(x))))
  if (is.na(size)) 1 else min(size, length(x))
}

warn_about_chains <- function(fit) {
  if (is.null(fit[["chain"]]) || !fit$finished) {
    return()
  }
  diagnostics <- fit$diagnostics
  moved <- chain_moves(fit$draws, fit$settings$chains)
  stay <- max(apply(moved, 2, function(moved) max(diff(c(0, which(moved), length(moved) + 1)))))
  size <- min(diagnostics$chain_effective_sizes)
  lowest <- min(diagnostics$chain_acceptance)
  sticks <- stay > max(50, nrow(moved) / 10) || lowest < 0.05
  if (sticks && size < max(400, 50 * ncol(moved))) {
    warn_tempera(
      c(
        "A chain sticks: one stayed in place for {stay} iteration{?s}, and one accepted only
         {signif(100 * lowest, 2)}% of its proposals.",
        i = "The {format_count(nrow(fit$draws))} draws are worth {round(size)}.",
        i = sticking_advice(fit)
      ),
      "stuck"
    )
  } else if (!fit$converged) {
    warn_tempera(
      c(
        "The chains have not converged: R-hat reaches {round(max(diagnostics$rhat), 3)}, and the
         effective size is as low as {round(size)}.",
        i = "Run more {.arg iterations}."
      ),
      "convergence"
    )
  }
}

sticking_advice <- function(fit) {
  if (inherits(fit, "tempera_abc")) {
    "Leaving a lucky run takes another. Raise {.arg replicates} or {.arg tolerance}, or use
     {.fn abc_smc}."
  } else if (!is.null(fit[["filter_particles"]])) {
    "Leaving a lucky estimate of the likelihood takes another. Raise {.arg filter_particles}."
  } else {
    "Lengthen the {.arg warmup}, or use {.fn bayes_posterior}."
  }
}
