# The look that every plot shares.

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
plot_palette <- c(
  main = "#0072B2", accent = "#D55E00", prior = "#8C8C8C", data = "#1A1A1A"
)

# `n` colours for unordered groups. Past the palette's seven, viridis is the safe choice.
plot_colours <- function(n) {
  okabe_ito <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
  if (n <= length(okabe_ito)) okabe_ito[seq_len(n)] else grDevices::hcl.colors(n, "viridis")
}

# One scale, and so one legend, for both lines and fills. `colours` is named by group.
scale_groups <- function(colours, name = NULL) {
  ggplot2::scale_colour_manual(
    name = name, values = colours, breaks = names(colours), aesthetics = c("colour", "fill")
  )
}

theme_tempera <- function() {
  ggplot2::theme_minimal(base_size = 11) +
    ggplot2::theme(
      panel.grid.minor = ggplot2::element_blank(),
      panel.grid.major = ggplot2::element_line(colour = "grey92", linewidth = 0.3),
      panel.spacing.x = ggplot2::unit(1.2, "lines"),
      strip.text = ggplot2::element_text(face = "bold", size = ggplot2::rel(0.9)),
      strip.clip = "off",
      plot.title.position = "plot",
      plot.subtitle = ggplot2::element_text(colour = "grey30"),
      plot.caption = ggplot2::element_text(colour = "grey30"),
      plot.background = ggplot2::element_rect(fill = "white", colour = NA),
      legend.position = "bottom",
      legend.margin = ggplot2::margin(),
      legend.box.spacing = ggplot2::unit(0.3, "lines")
    )
}

# Densities of different parameters share no scale, so their heights get no axis.
theme_density <- function() {
  theme_tempera() +
    ggplot2::theme(
      axis.text.y = ggplot2::element_blank(),
      panel.grid.major.y = ggplot2::element_blank()
    )
}

# A panel for each of the `n` levels of the column `variable`, with labels that do not collide.
facet_variables <- function(n, scales = "free", columns = facet_columns(n)) {
  list(
    ggplot2::facet_wrap("variable", scales = scales, ncol = columns),
    if (n > 12) ggplot2::theme(text = ggplot2::element_text(size = 9))
  )
}

facet_columns <- function(n) {
  if (n <= 3) n else ceiling(sqrt(n))
}

# A breaks function that gives fewer labels as `panels` side by side leave less room.
panel_breaks <- function(panels) {
  most <- if (panels <= 1) 8 else if (panels <= 3) 5 else 3
  function(limits) {
    for (n in rev(seq_len(most))) {
      breaks <- pretty(limits, n)
      breaks <- breaks[breaks >= limits[1] & breaks <= limits[2]]
      if (length(breaks) <= most) break
    }
    if (length(breaks) >= 2 || !is.numeric(limits)) breaks else inner_breaks(limits)
  }
}

# Two round values, a fifth of the way in from each end.
inner_breaks <- function(limits) {
  width <- diff(limits)
  if (width > 0) round(limits + c(0.2, -0.2) * width, ceiling(-log10(width / 4))) else limits[1]
}

# Keeps panels and legends in order of appearance.
in_order <- function(x) {
  factor(x, levels = unique(x))
}

format_axis <- function(x) {
  format(x, big.mark = ",", decimal.mark = ".", scientific = 4, trim = TRUE)
}

# Sentences for a subtitle, which ggplot2 does not wrap.
wrap_text <- function(sentences) {
  if (length(sentences) > 0) paste(strwrap(sentences, 85), collapse = "\n")
}
