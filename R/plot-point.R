#' @rdname point_fit
#' @export
plot.tempera_point <- function(x, type = c("fit", "starts"), variables = NULL, ...) {
  check_no_dots(...)
  x <- check_format(x)
  if (check_choice(type, c("fit", "starts")) == "fit") plot_fit(x, variables) else plot_starts(x)
}

plot_starts <- function(fit) {
  outcomes <- c("Reached the least loss" = "main", "Ended elsewhere" = "accent")
  starts <- data.frame(
    rank = seq_len(nrow(fit$starts)), loss = ifelse(reaches_least(fit), fit$loss, fit$starts$.loss),
    outcome = names(outcomes)[2 - reaches_least(fit)]
  )
  ggplot2::ggplot(starts, ggplot2::aes(.data$rank, .data$loss, colour = .data$outcome)) +
    ggplot2::geom_point(size = 2) +
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))) +
    scale_groups(stats::setNames(plot_palette[outcomes], names(outcomes))) +
    ggplot2::labs(title = "Where each start ended", x = "Start, by rank", y = "Loss") +
    theme_tempera()
}
