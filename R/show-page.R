# A page says what an object is, once, for both the console and a document: a `title`, a `caveat`
# that must not be missed, named `facts`, a `table` of text, and `notes`. Any part may be NULL.

print_page <- function(page) {
  facts <- page[["facts"]]
  table <- page[["table"]]
  heading <- c(
    cli::style_bold(page[["title"]]),
    cli::col_red(strwrap(page[["caveat"]])),
    if (length(facts) > 0) unlist(Map(hanging_lines, format(paste0(names(facts), ":")), facts))
  )
  writeLines(c(heading, if (length(heading) > 0 && !is.null(table)) ""))
  if (!is.null(table)) {
    for (j in which(!right_aligned(table))) {
      padded <- format(c(names(table)[j], table[[j]]))
      table[[j]] <- padded[-1]
      names(table)[j] <- padded[1]
    }
    print(table, row.names = FALSE)
  }
  notes <- page[["notes"]]
  if (length(notes) > 0) writeLines(c("", unlist(lapply(notes, hanging_lines, label = "*"))))
}

hanging_lines <- function(label, text) {
  indent <- nchar(label, "width") + 1
  strwrap(
    text, max(getOption("width"), indent + 30),
    initial = paste0(label, " "), prefix = strrep(" ", indent)
  )
}

# Pandoc's Markdown becomes HTML, PDF and Word alike.
page_markdown <- function(page) {
  facts <- page[["facts"]]
  facts <- sprintf("*%s:* %s", escape_markdown(names(facts)), escape_markdown(facts))
  c(
    paste(
      c(sprintf("**%s**", escape_markdown(c(page[["title"]], page[["caveat"]]))), facts),
      collapse = "\\\n"
    ),
    if (!is.null(page[["table"]])) table_markdown(page[["table"]]),
    paste(sprintf("- %s", escape_markdown(page[["notes"]])), collapse = "\n")
  )
}

table_markdown <- function(table) {
  cells <- as.data.frame(lapply(table, escape_markdown), col.names = seq_along(table))
  lines <- knitr::kable(
    cells, "pipe",
    col.names = escape_markdown(names(table)), align = ifelse(right_aligned(table), "r", "l"),
    row.names = FALSE
  )
  # Pandoc sizes the columns of a wide table by this rule, where escapes should not count.
  widths <- mapply(function(x, name) max(nchar(c(name, x), "width")), table, names(table))
  rules <- sprintf(ifelse(right_aligned(table), "%s:", ":%s"), strrep("-", widths + 1))
  lines[2] <- paste0("|", paste0(rules, "|", collapse = ""))
  paste(lines, collapse = "\n")
}

escape_markdown <- function(text) {
  text <- gsub("\\s+", " ", trimws(as.character(text)))
  text <- gsub("([\\\\`*_{}<>#$~^@&\"']|-(?=-)|:(?=//)|\\.(?=\\.))", "\\\\\\1", text, perl = TRUE)
  # R Markdown reads an escaped bracket as the start of an equation, and kable() rewrites a bar.
  entities <- c("[" = "&#91;", "]" = "&#93;", "|" = "&#124;")
  for (mark in names(entities)) text <- gsub(mark, entities[[mark]], text, fixed = TRUE)
  text
}

# `blocks` are paragraphs of Markdown. Documents that are not Markdown get the console's text.
knit_blocks <- function(x, blocks) {
  format <- knitr::opts_knit$get("out.format") %||% "markdown"
  if (format != "markdown") {
    return(knitr::normal_print(x))
  }
  knitr::asis_output(paste0("\n\n", paste(blocks[nzchar(blocks)], collapse = "\n\n"), "\n\n"))
}
