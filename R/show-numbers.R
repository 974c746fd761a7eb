# Numbers as they appear in tables.

# A data frame of text, which remembers the columns that held numbers. Statistics are rounded by
# what their names mean; columns that users named mean nothing.
format_table <- function(table, statistics = TRUE) {
  class(table) <- "data.frame"
  numbers <- vapply(table, is.numeric, logical(1))
  text <- Map(format_column, table, if (statistics) names(table) else "", list(table))
  structure(list2DF(text, nrow(table)), right_aligned = numbers)
}

right_aligned <- function(table) {
  attr(table, "right_aligned") %||% rep(FALSE, length(table))
}

format_column <- function(x, name, table) {
  text <- if (!is.numeric(x) || length(x) == 0) {
    as.character(x)
  } else if (grepl("^(mean|sd|estimate|q[0-9.]+)$", name)) {
    format_estimate(x, table[["mean"]] %||% x, table[["sd"]] %||% (NA * x))
  } else {
    switch(name,
      shrinkage = ,
      log_evidence = format_fixed(x, 2),
      rhat = format_fixed(x, 3),
      ess = ,
      runs = format_count(round(x)),
      mcse = format_estimate(x, NA * x, x),
      if (name == "value") format_each(x) else format(x, digits = 4, scientific = 2, trim = TRUE)
    )
  }
  ifelse(is.na(x), "", text)
}

# A row shares one last digit: the third of its mean, or the second of its sd if that is finer.
format_estimate <- function(x, mean, sd) {
  digit <- function(value) ifelse(is.finite(value) & value != 0, floor(log10(abs(value))), NA)
  # A spread that is only rounding error needs no digits.
  sd <- ifelse((sd < 1e-10 * abs(mean)) %in% TRUE, NA, sd)
  decimals <- pmax(2 - digit(pmax(abs(mean), sd)), 1 - digit(sd), 0, na.rm = TRUE)
  decimals <- ifelse(is.na(sd), pmax(2 - digit(mean), 0, na.rm = TRUE), decimals)
  tiny <- decimals > 6 & abs(x) < 1e-3 & !is.na(x)
  text <- format_fixed(x, decimals)
  text[tiny] <- sprintf("%.*e", pmax(decimals + digit(x), 1, na.rm = TRUE), x)[tiny]
  text
}

format_fixed <- function(x, decimals) {
  # Adding zero turns a rounded -0 into 0.
  text <- sprintf("%.*f", as.integer(decimals), round(x, decimals) + 0)
  prettyNum(text, big.mark = ",", decimal.mark = ".", preserve.width = "none")
}

format_each <- function(x) {
  vapply(x, format, character(1), digits = 4, scientific = 2)
}

format_share <- function(share) {
  paste0(formatC(100 * share, digits = 3, format = "fg", width = 1), "%")
}

list_values <- function(labels, values) toString(paste(labels, format_fixed(values, 2)))
