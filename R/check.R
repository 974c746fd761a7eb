# Argument checks. Each returns its argument invisibly, and builds nothing unless it fails, so
# they are cheap enough for calls that take microseconds. All of them catch a missing argument.

check_given <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (missing(x)) {
    stop_tempera("{.arg {arg}} is missing, and has no default.", "argument", call = call)
  }
  invisible()
}

# `min` and `max` are allowed values; `above` and `below` are not.
check_number <- function(x, min = -Inf, max = Inf, above = NULL, below = NULL,
                         allow_infinite = FALSE, allow_null = FALSE,
                         arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  valid <- is_number(x) && (allow_infinite || is.finite(x)) && in_range(x, min, max, above, below)
  if (!valid && !(allow_null && is.null(x))) {
    kind <- if (allow_infinite) "a number" else "a finite number"
    stop_argument(x, paste0(kind, range_phrase(min, max, above, below)), allow_null, arg, call)
  }
  invisible(x)
}

check_count <- function(x, min = 1, max = .Machine$integer.max, allow_infinite = FALSE,
                        allow_null = FALSE, arg = rlang::caller_arg(x),
                        call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  valid <- if (is.null(x)) allow_null else is_count(x, min, max, allow_infinite)
  if (!valid) {
    shown_max <- if (max < .Machine$integer.max || is_count(x, max, Inf, FALSE)) max else Inf
    stop_argument(x, paste0("a whole number", range_phrase(min, shown_max)), allow_null, arg, call)
  }
  invisible(x)
}

# A numeric vector with no NA.
check_numbers <- function(x, min = -Inf, max = Inf, allow_infinite = FALSE, allow_empty = FALSE,
                          allow_null = FALSE, arg = rlang::caller_arg(x),
                          call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (allow_null && is.null(x)) {
    return(invisible(x))
  }
  if (!is.numeric(x) || (length(x) == 0 && !allow_empty)) {
    stop_argument(x, "one or more numbers", allow_null, arg, call)
  }
  bad <- (if (allow_infinite) is.na(x) else !is.finite(x)) | x < min | x > max
  if (any(bad)) {
    stop_tempera(
      c(
        "{.arg {arg}} must hold {if (!allow_infinite) 'finite '}numbers{range_phrase(min, max)}.",
        x = "Element {which(bad)[1]} is {describe_value(x[[which(bad)[1]]])}."
      ),
      "argument",
      call = call
    )
  }
  invisible(x)
}

check_flag <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    stop_argument(x, "TRUE or FALSE", FALSE, arg, call)
  }
  invisible(x)
}

check_string <- function(x, allow_null = FALSE, arg = rlang::caller_arg(x),
                         call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (!(is_string(x) && nzchar(x)) && !(allow_null && is.null(x))) {
    stop_argument(x, "a single string", allow_null, arg, call)
  }
  invisible(x)
}

check_function <- function(x, allow_null = FALSE, arg = rlang::caller_arg(x),
                           call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (!is.function(x) && !(allow_null && is.null(x))) {
    stop_argument(x, "a function", allow_null, arg, call)
  }
  invisible(x)
}

# Returns the choice. As in match.arg(), the whole vector of choices stands for the first.
check_choice <- function(x, choices, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (identical(x, choices) || (is_string(x) && x %in% choices)) {
    return(invisible(x[[1]]))
  }
  stop_tempera(
    c(
      "{.arg {arg}} must be {or_list(choices)}, not {describe_value(x)}.",
      if (is_string(x)) suggest_name(x, choices)
    ),
    "argument",
    call = call
  )
}

# `what` completes "must be", as in "a problem made by `calibration()`".
check_class <- function(x, class, what = paste("an object of class", class[[1]]),
                        allow_null = FALSE, arg = rlang::caller_arg(x),
                        call = rlang::caller_env()) {
  if (missing(x)) check_given(x, arg, call)
  if (!inherits(x, class) && !(allow_null && is.null(x))) {
    stop_argument(x, cli::format_inline(what), allow_null, arg, call)
  }
  invisible(x)
}

# Call as `check_no_dots(...)`. The dots are never evaluated.
check_no_dots <- function(..., .call = rlang::caller_env()) {
  if (...length() == 0) {
    return(invisible())
  }
  unknown <- setdiff(...names(), c("", NA))
  if (length(unknown) == 0) {
    stop_tempera("Got {n} unnamed argument{?s} too many.", "argument",
      call = .call, .envir = list2env(list(n = ...length()))
    )
  }
  known <- setdiff(names(formals(sys.function(sys.parent()))), "...")
  stop_tempera(
    c("Unknown argument{?s} {.arg {unknown}}.", suggest_name(unknown[[1]], known)),
    "argument",
    call = .call
  )
}

# Every element has a name of its own.
check_named <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  labels <- rlang::names2(x)
  if (!all(nzchar(labels))) {
    stop_tempera(
      "Every element of {.arg {arg}} needs a name; element {which(!nzchar(labels))[1]} has none.",
      "argument",
      call = call
    )
  }
  if (anyDuplicated(labels)) {
    stop_tempera(
      "{.arg {arg}} names {.val {labels[anyDuplicated(labels)]}} more than once.", "argument",
      call = call
    )
  }
  invisible(x)
}

# A "Did you mean" bullet to splice into a message, or nothing when no candidate is close.
suggest_name <- function(name, candidates) {
  closest <- closest_name(name, candidates)
  if (is.null(closest)) {
    return(character())
  }
  c(i = paste0("Did you mean `", escape_braces(closest), "`?"))
}

# The candidate that `name` most likely misspells, or NULL.
closest_name <- function(name, candidates) {
  if (length(candidates) == 0 || is.na(name) || !validEnc(name) || nchar(name) > 200) {
    return(NULL)
  }
  edits <- utils::adist(name, candidates, ignore.case = TRUE)[1, ]
  best <- which.min(edits)
  if (length(best) == 1 && edits[best] <= (nchar(name) + 1) %/% 3) candidates[[best]]
}

is_number <- function(x) is.numeric(x) && length(x) == 1 && !is.na(x)

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

is_count <- function(x, min, max, allow_infinite) {
  is_number(x) && x == trunc(x) && x >= min && if (is.finite(x)) x <= max else allow_infinite
}

in_range <- function(x, min, max, above, below) {
  x >= min && x <= max && (is.null(above) || x > above) && (is.null(below) || x < below)
}

stop_argument <- function(x, expected, allow_null, arg, call) {
  stop_tempera(
    "{.arg {arg}} must be {expected}{if (allow_null) ' or NULL'}, not {describe_value(x)}.",
    "argument",
    call = call
  )
}

range_phrase <- function(min, max, above = NULL, below = NULL) {
  show <- function(limit) format(limit, big.mark = ",", decimal.mark = ".", scientific = 8)
  parts <- c(
    if (!is.null(above)) paste("above", show(above)),
    if (min > -Inf) paste("at least", show(min)),
    if (!is.null(below)) paste("below", show(below)),
    if (max < Inf) paste("at most", show(max))
  )
  if (length(parts) == 0) "" else paste0(" (", paste(parts, collapse = " and "), ")")
}

or_list <- function(words) {
  words <- encodeString(words, quote = "\"")
  last <- length(words)
  if (last < 2) words else paste(toString(words[-last]), "or", words[last])
}

# What a user passed, in a few words.
describe_value <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.function(x)) {
    "a function"
  } else if (is.object(x) || !is.atomic(x)) {
    paste("an object of class", class(x)[[1]])
  } else if (length(x) != 1) {
    paste("a", mode(x), if (is.matrix(x)) "matrix" else "vector", "of length", length(x))
  } else if (is.character(x)) {
    strtrim(encodeString(x, quote = "\""), 60)
  } else {
    format(x[[1]], digits = 15)
  }
}

is_formula <- function(x) is.call(x) && identical(x[[1]], quote(`~`)) && length(x) %in% 2:3

# A bare NA is logical, and a fair way to say that a run failed.
is_numbers <- function(x) is.numeric(x) || is.logical(x)
