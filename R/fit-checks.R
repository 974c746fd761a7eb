# What a finished posterior is checked against: the sandwich, and the best point found.

with_sample_checks <- function(fit) {
  if (fit$finished) with_missed_optimum(with_sandwich_ratios(fit)) else fit
}

# One eta cannot suit every parameter, so the user is shown how well it suits each.
with_sandwich_ratios <- function(fit) {
  table <- fit[["calibration"]][["parameters"]]
  if (is.null(table[["sandwich_sd"]])) {
    return(fit)
  }
  table$posterior_sd <- unname(sqrt(diag(stats::vcov(fit))))
  table$ratio <- table$sandwich_sd / table$posterior_sd
  fit$calibration$parameters <- table
  with_note(fit, paste0(
    "Sandwich sd over posterior sd (above 1, the posterior is too narrow): ",
    list_values(table$variable, table$ratio), "."
  ))
}

with_missed_optimum <- function(fit) {
  optimum <- fit[["optimum"]] %||% fit[["fit"]]
  if (is.null(optimum) || !is_missed(optimum, fit)) {
    return(fit)
  }
  place <- toString(paste(colnames(optimum$draws), "=", signif(optimum$draws, 4)), width = 200)
  fit$diagnostics$missed_optimum <- paste0(
    "A multi-start fit found a better optimum outside the sample, at ", place,
    ". The sample may lack a narrow mode there."
  )
  with_note(fit, fit$diagnostics$missed_optimum)
}

warn_about_optimum <- function(fit) {
  note <- fit$diagnostics[["missed_optimum"]]
  if (!is.null(note)) {
    warn_tempera(
      c("{note}", i = "Use more particles, or compare the evidence under priors around each mode."),
      "missed_optimum"
    )
  }
}

# The priors count, since they may rightly keep the sample away from the least loss.
is_missed <- function(optimum, fit) {
  log_density <- function(draws, losses) {
    terms <- Map(d_prior, asplit(draws, 2), fit$problem$priors, log = TRUE)
    as.vector(Reduce(`+`, terms)) - (fit[["eta"]] %||% 1) * losses
  }
  kept <- fit$weights > 0
  draws <- fit$draws[kept, , drop = FALSE]
  heights <- log_density(draws, fit$values[kept])
  peak <- log_density(optimum$draws, optimum$values)
  if (!is.finite(peak) || !isTRUE(peak > max(heights))) {
    return(FALSE)
  }
  ends <- apply(draws, 2, range)
  margin <- (ends[2, ] - ends[1, ]) / 4
  is_outside <- any(optimum$draws < ends[1, ] - margin | optimum$draws > ends[2, ] + margin)
  # Under a single mode, the log density falls short of its peak by about its own variance.
  is_outside || peak > max(heights + 2, mean(heights) + 1.5 * stats::var(heights) + 3)
}
