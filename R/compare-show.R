# The table and the plot of a comparison of fits.

#' @export
print.tempera_comparison <- function(x, ...) {
  print_page(comparison_page(x))
  invisible(x)
}

# What belongs to a fit, and not to a variable, is said once above the table.
comparison_page <- function(x) {
  if (!all(c("variable", "fit", "runs") %in% names(x))) {
    return(summary_page(x))
  }
  fits <- x[!duplicated(x$fit) & !is.na(x$runs), ]
  facts <- sprintf("%s runs", format_count(fits$runs))
  shown <- !is.na(fits[["log_evidence"]])
  if (any(shown)) {
    groups <- fits$evidence_group[shown]
    facts[shown] <- paste0(
      facts[shown], ", log evidence ",
      format_evidence(fits$log_evidence[shown], fits[["log_evidence_se"]][shown] %||% NA),
      if (length(unique(groups)) > 1) sprintf(" (compare within group %s)", groups)
    )
  }
  of_fits <- c("runs", "log_evidence", "log_evidence_se", "evidence_group")
  table <- format_table(x[setdiff(names(x), of_fits)])
  table$variable[duplicated(table$variable)] <- ""
  list(
    title = "Comparison of fits", caveat = attr(x, "caveat"),
    facts = stats::setNames(facts, fits$fit), table = table
  )
}

#' @rdname compare_fits
#' @export
plot.tempera_comparison <- function(x, variables = NULL, ...) {
  check_no_dots(...)
  curves <- attr(x, "curves")
  if (is.null(curves)) {
    stop_tempera("A plot needs a comparison with all its columns, and a posterior.", "argument")
  }
  variables <- match_variables(variables, unique(x$variable))
  curves <- curves[curves$variable %in% variables, ]
  samples <- curves[is.na(curves$owner), ]
  priors <- curves[!is.na(curves$owner), ]
  points <- x[x$variable %in% variables & !is.na(x$runs) & !x$fit %in% samples$group, ]
  points$variable <- factor(points$variable, variables)
  groups <- unique(c(samples$group, points$fit))
  prior_groups <- unique(priors$group)
  colours <- c(
    stats::setNames(plot_colours(length(groups)), groups),
    stats::setNames(grDevices::gray.colors(length(prior_groups), 0.55, 0.8), prior_groups)
  )
  plot_curves(rbind(priors, samples), variables, colours, if (length(groups) <= 2) groups) +
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = .data$mean, colour = .data$fit), points,
      linetype = "dashed", show.legend = FALSE
    ) +
    ggplot2::guides(colour = ggplot2::guide_legend(nrow = ceiling(length(colours) / 5))) +
    ggplot2::labs(subtitle = wrap_text(attr(x, "caveat")))
}

# A comparison keeps curves and not fits, which may be large. A prior's curve has an `owner`.
compared_curves <- function(samples, fits, priors, prior_label) {
  # A point fit has no density; it is drawn as a line.
  samples <- Filter(function(sample) !is_point(sample$fit), samples)
  if (length(samples) == 0) {
    return(NULL)
  }
  curves <- do.call(rbind, lapply(unname(samples), function(sample) {
    sample_curves(sample$draws, sample$weights, sample$priors, sample$label)
  }))
  curves$owner <- NA_character_
  # A derived quantity has the prior that the first fit's model implies.
  derived <- setdiff(names(derived_outputs(fits[[1]]$problem)), lapply(priors, `[[`, "variable"))
  shared <- length(unique(lapply(fits, function(fit) fit$problem$priors))) == 1
  label <- if (shared) prior_label else paste("prior of", names(fits)[1])
  implied <- lapply(intersect(derived, curves$variable), function(variable) {
    list(variable = variable, owner = names(fits)[1], label = label)
  })
  priors <- Filter(function(entry) entry$variable %in% curves$variable, priors)
  prior_parts <- lapply(c(priors, implied), function(entry) {
    curve <- prior_curves(fits[[entry$owner]]$problem, curves, entry$variable, entry$label)
    curve$owner <- rep(entry$owner, nrow(curve))
    curve
  })
  do.call(rbind, c(prior_parts, list(curves)))
}
