#' Print and plot priors
#'
#' @param x A [prior], or a set of [priors()].
#' @param ... Must be empty.
#' @return `format()` gives one string for each prior, `print()` gives `x` invisibly, and `plot()`
#'   gives a ggplot of the densities. A log-uniform or log-normal prior that spans orders of
#'   magnitude is drawn as the density of its base-10 logarithm.
#' @examples
#' format(prior_gamma(2, 4, upper = 3))
#' plot(priors(R0 = prior_lognormal(1, 0.5), rho = prior_beta(2, 2)))
#' @export
plot.tempera_priors <- function(x, ...) {
  check_no_dots(...)
  if (length(x) == 0) stop_tempera("There are no priors to plot.", "argument")
  curves <- lapply(x, prior_curve)
  scale <- ifelse(vapply(x, needs_log_scale, NA), " (log10)", "")
  labels <- rep(paste0(names(x), scale, "\n", format(x)), vapply(curves, nrow, 1L))
  plot_prior_curves(cbind(do.call(rbind, unname(curves)), variable = in_order(labels)), length(x)) +
    facet_variables(length(x))
}

#' @rdname plot.tempera_priors
#' @export
plot.tempera_prior <- function(x, ...) {
  check_no_dots(...)
  plot_prior_curves(prior_curve(x), 1) +
    ggplot2::labs(title = format(x), x = if (needs_log_scale(x)) "log10 of the value" else "Value")
}

#' @rdname plot.tempera_priors
#' @export
print.tempera_priors <- function(x, ...) {
  if (length(x) == 0) cat("No priors\n") else writeLines(c("Priors", prior_lines(x)))
  invisible(x)
}

#' @rdname plot.tempera_priors
#' @export
print.tempera_prior <- function(x, ...) {
  check_prior(x)
  moments <- prior_moments(x)
  values <- c(moments$mean, sqrt(moments$variance), q_prior(c(0.05, 0.95), x))
  # A narrow prior far from zero needs more digits to show its width.
  digits <- min(15, 3 + max(0, floor(log10(abs(values[1]) / values[2])), na.rm = TRUE))
  if (is.finite(values[2])) values[1] <- zapsmall(values[1:2], 8)[1]
  shown <- vapply(values, format, "", digits = digits)
  cat("Prior: ", format(x), "\n", sep = "")
  cat(sprintf("Mean %s, sd %s; 90%% between %s and %s\n", shown[1], shown[2], shown[3], shown[4]))
  invisible(x)
}

#' @rdname plot.tempera_priors
#' @export
format.tempera_priors <- function(x, ...) {
  vapply(x, format, "")
}

#' @rdname plot.tempera_priors
#' @export
format.tempera_prior <- function(x, ...) {
  check_prior(x)
  natural <- switch(x$family,
    uniform = , loguniform = c(NA, NA), beta = c(0, 1), normal = , student = c(-Inf, Inf),
    c(0, Inf)
  )
  bounds <- c(lower = x$lower, upper = x$upper)
  if (anyNA(natural)) names(bounds) <- NULL else bounds <- bounds[bounds != natural]
  values <- c(unname(unlist(x$arguments)), bounds)
  labels <- ifelse(nzchar(rlang::names2(values)), paste(names(values), "= "), "")
  family <- c(
    uniform = "Uniform", loguniform = "LogUniform", beta = "Beta", normal = "Normal",
    lognormal = "LogNormal", gamma = "Gamma", exponential = "Exponential", student = "StudentT"
  )[[x$family]]
  paste0(family, "(", toString(paste0(labels, vapply(values, format, "", digits = 6))), ")")
}

# An aligned `name ~ prior` line for each prior.
prior_lines <- function(priors) {
  paste0("  ", format(names(priors)), " ~ ", vapply(priors, format, ""))
}

# A prior that spans orders of magnitude is only a spike on a plain axis.
needs_log_scale <- function(prior) {
  quantiles <- q_prior(c(0.5, 0.95), prior)
  prior$family %in% c("loguniform", "lognormal") && quantiles[2] > 5 * quantiles[1]
}

# The density where nearly all the mass is, out to a bound when that is close by.
prior_curve <- function(prior) {
  if (needs_log_scale(prior)) {
    bounds <- as.list(log10(c(lower = prior$lower, upper = prior$upper)))
    logged <- if (prior$family == "lognormal") prior_normal else prior_uniform
    prior <- do.call(logged, c(unname(lapply(prior$arguments, `/`, log(10))), bounds))
  }
  bounds <- q_prior(c(0, 1), prior)
  limits <- q_prior(c(0.002, 0.998), prior)
  limits <- ifelse(abs(bounds - limits) < diff(limits) / 4, bounds, limits)
  # Quantiles find a narrow peak. The outer ones are left out, since a pole would flatten the rest.
  x <- c(seq(limits[1], limits[2], length.out = 301), q_prior(seq(0.1, 0.9, 0.01), prior))
  curve <- data.frame(x = x, density = d_prior(x, prior))
  curve[is.finite(curve$density), ]
}

plot_prior_curves <- function(curves, panels) {
  ggplot2::ggplot(curves, ggplot2::aes(.data$x, .data$density)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = 0, ymax = .data$density),
      fill = plot_palette[["main"]], alpha = 0.25
    ) +
    ggplot2::geom_line(colour = plot_palette[["main"]]) +
    ggplot2::scale_x_continuous(breaks = panel_breaks(facet_columns(panels))) +
    ggplot2::labs(x = "Value", y = "Prior density") +
    theme_density()
}
