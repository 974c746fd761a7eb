# Text that cli must show as it is, and not read as markup.
escape_braces <- function(text) gsub("([{}])", "\\1\\1", text)

format_count <- function(count) {
  format(count, big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE)
}

code_text <- function(text) paste0("`", text, "`")
