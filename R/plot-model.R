#' Draw a model as a flow diagram
#'
#' Each compartment is a box and each flow an arrow. A stratified compartment is one box, marked
#' with its strata; transfers between its levels are not drawn.
#'
#' @param x A model, from [compartment_model()].
#' @param labels What to write by each arrow: its `"rates"`, its `"names"`, or `"none"`. A long rate
#'   is cut short; give it a definition, such as `lambda ~ ...`, to keep it legible.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examples
#' sirs <- compartment_model(
#'   flow(S, I) ~ beta * S * I / N,
#'   flow(I, R) ~ gamma * I,
#'   flow(R, S) ~ omega * R,
#'   N ~ S + I + R,
#'   init = list(S = 99, I = 1)
#' )
#' plot(sirs)
#' @export
plot.tempera_model <- function(x, labels = c("rates", "names", "none"), ...) {
  check_no_dots(...)
  labels <- check_choice(labels, c("rates", "names", "none"))
  x <- check_format(x)
  if (length(x$compartments) == 0) {
    stop_tempera("The model has no compartments to draw.", "argument")
  }
  if (length(x$compartments) > 100 || length(x$flows) > 1000) {
    stop_tempera("A diagram can hold at most 100 compartments and 1,000 flows.", "limit")
  }
  edges <- diagram_edges(x, labels)
  boxes <- place_boxes(names(x$compartments), edges)
  boxes$note <- vapply(x$compartments, box_note, character(1), x$strata)
  arrows <- route_arrows(edges, boxes)
  # Text has a fixed size, so it is scaled to the width of a page that the diagram fills.
  limits <- range(boxes$x, arrows$paths$x, arrows$labels$x) + c(-0.4, 0.4)
  limits <- mean(limits) + c(-0.5, 0.5) * max(diff(limits), 4.2)
  scale <- min(4.6 / diff(limits), 3.4 / diff(range(boxes$y, arrows$paths$y)))
  fit <- pmin(1, 3.5 / nchar(boxes$name, "width"))

  ggplot2::ggplot(boxes, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_path(
      ggplot2::aes(group = .data$edge), arrows$paths,
      colour = "grey30", linewidth = 0.45,
      arrow = ggplot2::arrow(20, ggplot2::unit(2.4 * scale, "mm"), type = "closed")
    ) +
    ggplot2::geom_tile(
      width = 2 * box_half[["x"]], height = 2 * box_half[["y"]],
      fill = "#E1EEF6", colour = plot_palette[["main"]], linewidth = 0.5
    ) +
    ggplot2::geom_text(
      ggplot2::aes(y = .data$y + 0.035 * nzchar(.data$note), label = .data$name),
      size = 4.2 * scale * pmax(fit, 0.45), fontface = "bold"
    ) +
    ggplot2::geom_text(
      ggplot2::aes(y = .data$y - 0.085, label = .data$note),
      size = 2.3 * scale * pmin(1, 10 / nchar(boxes$note, "width")), colour = "grey30"
    ) +
    ggplot2::geom_text(
      ggplot2::aes(label = .data$label, hjust = .data$hjust, vjust = .data$vjust), arrows$labels,
      size = 2.9 * scale, lineheight = 0.95
    ) +
    ggplot2::coord_fixed(xlim = limits, clip = "off") +
    ggplot2::scale_y_continuous(expand = ggplot2::expansion(add = 0.2)) +
    ggplot2::theme_void() +
    ggplot2::theme(plot.background = ggplot2::element_rect(fill = "white", colour = NA))
}

box_note <- function(compartment, strata) {
  toString(c(
    if (compartment$stages > 1) paste(compartment$stages, "stages"),
    if (length(compartment$dims) > 0) paste("by", toString(names(strata)[compartment$dims]))
  ))
}

# A row for each pair of compartments that flows join: `from` and `to` (NA for the outside) and a
# `label`. A reaction joins what it uses up to what it makes.
diagram_edges <- function(model, labels) {
  flows <- Filter(function(flow) is.null(flow$stratum), model$flows)
  edges <- lapply(flows, function(flow) {
    amounts <- c(-term_amounts(flow$reactants), term_amounts(flow$products))
    change <- tapply(amounts, in_order(c(flow$from, flow$to)), sum)
    side <- function(changed) if (any(changed)) names(change)[changed] else NA_character_
    label <- switch(labels, rates = expression_text(flow$rate, 60), names = flow$name, none = "")
    data.frame(
      expand.grid(from = side(change < 0), to = side(change > 0), stringsAsFactors = FALSE), label
    )
  })
  none <- data.frame(from = character(), to = character(), label = character())
  edges <- do.call(rbind, c(list(none), edges))
  edges <- edges[!is.na(edges$from) | !is.na(edges$to), ]
  pair <- in_order(paste(edges$from, edges$to, sep = "\r"))
  joined <- vapply(split(edges$label, pair), function(labels) {
    paste(labels[nzchar(labels)], collapse = " + ")
  }, character(1))
  edges <- edges[!duplicated(pair), ]
  edges$label <- unname(joined)
  edges
}
