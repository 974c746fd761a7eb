#' @export
print.tempera_table <- function(x, ...) {
  x <- check_table(x)
  failures <- tabulate_failures(x$failures, x$problem$model)
  size <- structure(8 * (length(x$simulations) + length(x$parameters)), class = "object_size")
  cli::cat_line(c(
    sprintf("Reference table of %s runs from the prior", format_count(length(x$streams))),
    table_caveat(x),
    paste("  Parameters:", toString(colnames(x$parameters), width = 70)),
    paste("  Values a run:", format_count(nrow(x$simulations))),
    paste("  Memory:", format(size, units = "auto", standard = "SI")),
    paste("  Seed:", format(x$seed, scientific = FALSE)),
    sprintf("  Failed: %s. %s", format_count(failures$count), failures$cause)
  ))
  invisible(x)
}

#' @export
as.data.frame.tempera_table <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  x <- check_table(x)
  simulations <- t(x$simulations)
  colnames(simulations) <- observation_labels(x$problem)
  data.frame(x$parameters, simulations, row.names = row.names, check.names = FALSE)
}

observation_labels <- function(problem) {
  sprintf("%s[%s]", problem$observations$series, signif(problem$observations$time, 7))
}

#' Plot a reference table
#'
#' Two plots that help to choose a tolerance. The acceptance curve shows what a tolerance costs: the
#' share of runs from the prior that it keeps. The posterior against the tolerance shows what it
#' buys: lower it until the posterior stops moving, or until the cost is too high.
#'
#' @param x A table from [reference_table()].
#' @inheritParams abc_smc
#' @param type `"acceptance"`, or `"posterior"` for each parameter's median with its 50% and 90%
#'   intervals. The posterior is drawn for tolerances that keep at least 50 runs.
#' @param tolerance Tolerances to mark with a line.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examples
#' counts <- function_model(function(p) rpois(5, p[["rate"]]))
#' problem <- calibration(counts, c(3, 5, 4, 6, 2), priors(rate = prior_uniform(0, 20)))
#' table <- reference_table(problem, runs = 2000, seed = 1)
#' plot(table, distance_l1(), type = "posterior", tolerance = 10)
#' @export
plot.tempera_table <- function(x, distance = distance_l1(), type = c("acceptance", "posterior"),
                               tolerance = NULL, ...) {
  check_no_dots(...)
  x <- check_table(x)
  # The plot of a fit takes its type second, so this one may too.
  if (is.character(distance) && (missing(type) || !is.character(type))) {
    second <- distance
    distance <- if (missing(type)) distance_l1() else type
    type <- second
  }
  type <- check_choice(type, c("acceptance", "posterior"))
  check_numbers(tolerance, allow_null = TRUE)
  scored <- table_distances(x, distance, rlang::current_env())
  closest <- order(scored$values)[seq_len(sum(is.finite(scored$values)))]
  if (length(closest) == 0) stop_no_hits(Inf, length(scored$values), Inf, rlang::current_env())
  sorted <- scored$values[closest]
  plot <- if (type == "acceptance") {
    plot_acceptance(sorted, length(scored$values))
  } else {
    plot_against_tolerance(sorted, x$parameters[closest, , drop = FALSE])
  }
  plot +
    ggplot2::geom_vline(
      xintercept = as.double(tolerance), colour = plot_palette[["accent"]], linetype = "dashed"
    ) +
    ggplot2::labs(x = "Tolerance", subtitle = paste("Distance:", scored$distance$label))
}

# Tolerances that keep from `fewest` runs up to 99% of them, evenly spaced in the log of the count.
# The last 1% would stretch the axis over distances that nobody chooses.
tolerance_ladder <- function(sorted, fewest, steps) {
  most <- ceiling(0.99 * length(sorted))
  ranks <- round(exp(seq(log(min(fewest, most)), log(most), length.out = steps)))
  tolerance <- unique(sorted[sort(c(ranks, round(seq(ranks[[1]], most, length.out = steps / 4))))])
  data.frame(tolerance = tolerance, kept = findInterval(tolerance, sorted))
}

plot_acceptance <- function(sorted, runs) {
  curve <- tolerance_ladder(sorted, 1, 400)
  curve$share <- curve$kept / runs
  draw <- if (nrow(curve) > 1) ggplot2::geom_step else ggplot2::geom_point
  ggplot2::ggplot(curve, ggplot2::aes(.data$tolerance, .data$share)) +
    draw(colour = plot_palette[["main"]]) +
    ggplot2::scale_y_log10(labels = format_share) +
    ggplot2::labs(y = "Share of runs kept") +
    theme_tempera()
}

plot_against_tolerance <- function(sorted, parameters) {
  ladder <- tolerance_ladder(sorted, 50, 32)
  probs <- c(q5 = 0.05, q25 = 0.25, q50 = 0.5, q75 = 0.75, q95 = 0.95)
  bands <- do.call(rbind, lapply(colnames(parameters), function(name) {
    quantiles <- vapply(ladder$kept, function(kept) {
      weighted_quantile(parameters[seq_len(kept), name], rep(1, kept), probs)
    }, probs)
    data.frame(variable = name, ladder, t(quantiles))
  }))
  bands$variable <- in_order(bands$variable)
  colour <- plot_palette[["main"]]
  band <- function(lower, upper) {
    limits <- ggplot2::aes(ymin = .data[[lower]], ymax = .data[[upper]])
    if (nrow(ladder) == 1) {
      return(ggplot2::geom_linerange(limits, colour = colour, alpha = 0.25, linewidth = 3))
    }
    ggplot2::geom_ribbon(limits, fill = colour, alpha = 0.2)
  }
  draw <- if (nrow(ladder) > 1) ggplot2::geom_line else ggplot2::geom_point
  ggplot2::ggplot(bands, ggplot2::aes(.data$tolerance, .data$q50)) +
    band("q5", "q95") +
    band("q25", "q75") +
    draw(colour = colour) +
    ggplot2::scale_x_continuous(breaks = panel_breaks(facet_columns(ncol(parameters)))) +
    ggplot2::labs(y = "Posterior", caption = "The median, with 50% and 90% intervals.") +
    theme_tempera() +
    facet_variables(ncol(parameters))
}
