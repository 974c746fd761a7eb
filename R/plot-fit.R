#' Plot a fit
#'
#' @param x A fit, such as the result of [abc_smc()] or [gibbs_posterior()].
#' @param type What to show:
#'
#'   * `"posterior"`: the density of each parameter and derived quantity beside its prior, above a
#'     bar for the median and the 90% interval.
#'   * `"pairs"`: draws of each pair of parameters, which show what the data cannot tell apart.
#'     With more than eight variables, their correlations.
#'   * `"fit"`: the data over the bands of runs from the posterior. [predict()][predict.tempera_fit]
#'     gives more control. The noise of the observation models is fresh, also for ABC's kept runs.
#'   * `"diagnostics"`: the sampler's progress by step; for Markov chains, their traces; for a
#'     sample made in one step, the distances it kept.
#' @param variables Names of the parameters and derived quantities to show or, for `"fit"`, of the
#'   outputs. `"beta"` stands for all the levels of a stratified parameter.
#' @param ... Must be empty.
#' @return A ggplot, to which you can add layers, labels and themes.
#' @family results
#' @examples
#' model <- compartment_model(
#'   onset = flow(S, I) ~ beta * S * I / 370,
#'   flow(I, R) ~ gamma * I,
#'   cases ~ Poisson(0.4 * incidence(onset)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(model, school_flu, priors_uniform(beta = c(0, 2), gamma = c(0.1, 1)))
#' fit <- bayes_posterior(problem, particles = 300, seed = 1)
#' plot(fit)
#' plot(fit, "fit") + ggplot2::labs(x = "Day of the outbreak")
#' @export
plot.tempera_fit <- function(x, type = c("posterior", "pairs", "fit", "diagnostics"),
                             variables = NULL, ...) {
  check_no_dots(...)
  x <- check_fit(x)
  type <- check_choice(type, c("posterior", "pairs", "fit", "diagnostics"))
  call <- rlang::current_env()
  plot <- switch(type,
    posterior = plot_posterior(x, fit_variables(x, variables, call)),
    pairs = plot_pairs(x, fit_variables(x, variables %||% colnames(x$draws), call)),
    fit = plot_fit(x, variables),
    diagnostics = plot_diagnostics(x, variables, call)
  )
  if (fit_status(x) == "posterior") {
    return(plot)
  }
  plot + ggplot2::labs(title = fit_title(x), subtitle = fit_caveat(x))
}

# The data beside runs of a fit or a point fit.
plot_fit <- function(x, outputs = NULL) {
  plot(predict_series(x, outputs), outputs = outputs)
}

plot_posterior <- function(fit, draws) {
  label <- sample_label(fit)
  posterior <- sample_curves(draws, fit$weights, fit$problem$priors, label)
  curves <- rbind(prior_curves(fit$problem, posterior), posterior)
  colours <- stats::setNames(plot_palette[c("main", "prior")], c(label, "Prior"))

  intervals <- summarise_sample(draws, fit$weights, c(0.05, 0.5, 0.95))
  intervals$variable <- in_order(colnames(draws))
  intervals$group <- label
  peaks <- tapply(curves$density, factor(curves$variable, colnames(draws)), max)
  intervals$density <- -0.06 * as.vector(peaks)

  plot_curves(curves, colnames(draws), colours, filled = label) +
    ggplot2::geom_pointrange(
      ggplot2::aes(x = .data$q50, xmin = .data$q5, xmax = .data$q95), intervals,
      size = if (ncol(draws) > 12) 0.1 else 0.25, linewidth = 0.7, orientation = "y",
      show.legend = FALSE, na.rm = TRUE
    ) +
    ggplot2::labs(title = fit_title(fit), caption = "Bars: median and 90% interval")
}

plot_pairs <- function(fit, draws) {
  if (ncol(draws) == 1) {
    return(plot_posterior(fit, draws))
  }
  if (ncol(draws) > 8) {
    return(plot_correlations(fit, draws))
  }
  variables <- colnames(draws)
  shown <- draws[resample_rows(fit$weights, min(1500, nrow(draws)), fit$seed), , drop = FALSE]
  pairs <- utils::combn(length(variables), 2)
  points <- data.frame(
    across = rep(factor(variables[pairs[1, ]], variables), each = nrow(shown)),
    down = rep(factor(variables[pairs[2, ]], variables), each = nrow(shown)),
    x = c(shown[, pairs[1, ]]),
    y = c(shown[, pairs[2, ]])
  )
  panels <- length(variables) - 1
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(
      colour = plot_palette[["main"]], alpha = 0.3, size = 1.6 / panels^0.8, shape = 16,
      na.rm = TRUE
    ) +
    ggplot2::facet_grid(down ~ across, scales = "free", switch = "both") +
    ggplot2::scale_x_continuous(breaks = panel_breaks(panels)) +
    ggplot2::scale_y_continuous(breaks = panel_breaks(panels)) +
    ggplot2::labs(title = fit_title(fit), x = NULL, y = NULL, caption = "Equally weighted draws") +
    theme_tempera() +
    ggplot2::theme(
      strip.placement = "outside",
      strip.text.y.left = ggplot2::element_text(angle = if (panels > 3) 0 else 90),
      panel.grid.major = ggplot2::element_blank(),
      axis.ticks = ggplot2::element_line(colour = "grey60", linewidth = 0.3),
      axis.line = ggplot2::element_line(colour = "grey60", linewidth = 0.3),
      text = ggplot2::element_text(size = if (panels > 4) 9 else 11)
    )
}

plot_correlations <- function(fit, draws) {
  variables <- colnames(draws)
  defined <- is.finite(rowSums(draws))
  correlations <- stats::cov.wt(draws[defined, ], fit$weights[defined], cor = TRUE)$cor
  below <- lower.tri(correlations)
  cells <- data.frame(
    x = factor(variables[col(below)[below]], variables),
    y = factor(variables[row(below)[below]], rev(variables)),
    correlation = correlations[below]
  )
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y, fill = .data$correlation)) +
    ggplot2::geom_tile(colour = "white") +
    ggplot2::scale_fill_gradient2(
      low = plot_palette[["accent"]], mid = "grey96", high = plot_palette[["main"]],
      limits = c(-1, 1)
    ) +
    ggplot2::labs(
      title = fit_title(fit), x = NULL, y = NULL, fill = "Correlation",
      caption = "To see the draws, name up to eight in `variables`"
    ) +
    theme_tempera() +
    ggplot2::theme(
      axis.text = ggplot2::element_text(size = if (length(variables) > 20) 7 else 9),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5),
      panel.grid.major = ggplot2::element_blank(),
      legend.position = "right"
    )
}
