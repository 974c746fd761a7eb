# The format of saved objects. Only the methods of `from_format_1()` know an earlier one.

# Raise this when a specification or a result changes its shape, and add a step to `upgrade()`.
format_version <- 2L

upgrade <- function(x, call = rlang::caller_env()) {
  version <- if (is.list(x)) .subset2(x, "format_version")
  if (!is_number(version) || version < 1) stop_damaged(x, "it has no format version", call)
  if (version > format_version) {
    stop_tempera(
      c(
        "The object was saved in format {version}, and this version of tempera reads formats up to
         {format_version}.",
        i = "Update tempera to read it."
      ),
      "format",
      call = call
    )
  }
  if (version < 2) x <- unless_damaged(from_format_1(x, call), x, call)
  x
}

from_format_1 <- function(x, call) UseMethod("from_format_1")
