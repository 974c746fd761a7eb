# Densities of samples beside their priors. A table of curves has the columns `variable`, `group`,
# `x` and `density`.

sample_curves <- function(draws, weights, priors, group) {
  curves <- lapply(colnames(draws), function(name) {
    x <- draws[, name]
    prior <- priors[[name]]
    bounds <- if (is.null(prior)) sign_bounds(x) else q_prior(c(0, 1), prior)
    # A sample from elsewhere need not respect these priors.
    if (any(x < bounds[1] | x > bounds[2], na.rm = TRUE)) bounds <- sign_bounds(x)
    label_curve(weighted_density(x, weights, bounds), name, group)
  })
  do.call(rbind, curves)
}

# With no prior to give bounds, a quantity that is never negative at least stays so.
sign_bounds <- function(x) {
  c(if (all(x >= 0, na.rm = TRUE)) 0 else -Inf, Inf)
}

label_curve <- function(curve, variable, group) {
  data.frame(variable = rep(variable, nrow(curve)), group = rep(group, nrow(curve)), curve)
}

# The priors of the variables in `curves`, around the range that those curves cover.
prior_curves <- function(problem, curves, variables = unique(curves$variable), group = "Prior") {
  priors <- problem$priors
  implied <- implied_priors(problem, variables)

  prior_curve <- function(name) {
    sample <- curves[curves$variable == name, ]
    prior <- priors[[name]]
    if (is.null(prior)) {
      x <- implied[, name]
      limits <- curve_limits(range(sample$x), range(x, finite = TRUE))
      curve <- weighted_density(x, bounds = sign_bounds(x), limits = limits)
    } else {
      limits <- curve_limits(range(sample$x), q_prior(c(0.001, 0.999), prior))
      bounds <- q_prior(c(0, 1), prior)
      x <- seq(max(limits[1], bounds[1]), min(limits[2], bounds[2]), length.out = 256)
      curve <- data.frame(x = x, density = d_prior(x, prior))
    }
    # A prior that is infinite at a bound would flatten the sample beside it.
    label_curve(curve[curve$density <= 3 * max(sample$density), ], name, group)
  }
  do.call(rbind, lapply(intersect(variables, c(names(priors), colnames(implied))), prior_curve))
}

# The sample's range, widened towards the prior's by no more than keeps the sample legible.
curve_limits <- function(sample, prior) {
  widest <- sample + c(-1, 1) * diff(sample) / 3
  c(min(sample[1], max(prior[1], widest[1])), max(sample[2], min(prior[2], widest[2])))
}

# `colours` is named by group; the groups in `filled` are shaded.
plot_curves <- function(curves, variables, colours, filled) {
  curves$variable <- factor(curves$variable, variables)
  curves$group <- in_order(curves$group)
  panels <- length(variables)
  ggplot2::ggplot(curves, ggplot2::aes(.data$x, .data$density, colour = .data$group)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = 0, ymax = .data$density, fill = .data$group),
      curves[curves$group %in% filled, ],
      alpha = 0.18, colour = NA, show.legend = FALSE
    ) +
    ggplot2::geom_line(linewidth = if (panels > 12) 0.45 else 0.7) +
    scale_groups(colours) +
    ggplot2::scale_x_continuous(breaks = panel_breaks(facet_columns(panels))) +
    ggplot2::labs(x = "Value", y = "Density") +
    theme_density() +
    facet_variables(panels)
}
