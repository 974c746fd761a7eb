#' The usual summaries of an epidemic curve
#'
#' These summaries are computed in Rust as the model runs. With several series, each is taken of
#' every series, and named as in `total[deaths]`.
#'
#' | Name | Value |
#' |---|---|
#' | `total` | The sum of the values |
#' | `peak_time` | The first time of the largest value |
#' | `peak_size` | The largest value |
#' | `early_count` | The sum of the first `early` values |
#' | `growth_rate` | The least-squares slope of `log(1 + value)` on time, over the same values |
#' | `last_day` | The last time with a value above zero, or the first time if there is none |
#'
#' Times are the model's. For a [function_model()] they are the positions 1, 2, and so on.
#'
#' @param which Names from the table. They can also be given directly wherever summaries are
#'   expected.
#' @param early How many observations make up the start of a series.
#' @param ... Must be empty.
#' @return Summaries, for [distance_summaries()], [adjust_regression()], [learn_summaries()] and
#'   [synthetic_posterior()].
#' @family distances
#' @examples
#' distance_summaries(epidemic_summaries(c("total", "growth_rate"), early = 10), scale = "mad")
#' @export
epidemic_summaries <- function(which = c(
                                 "total", "peak_time", "peak_size", "early_count", "growth_rate",
                                 "last_day"
                               ), early = 5, ...) {
  check_no_dots(...)
  new_epidemic_summaries(which, early, "which", rlang::current_env())
}

new_epidemic_summaries <- function(which, early, arg, call) {
  known <- eval(formals(epidemic_summaries)$which)
  if (!is.character(which) || length(which) == 0) {
    stop_argument(which, "one or more names of summaries", FALSE, arg, call)
  }
  for (name in which) check_choice(name, known, arg, call)
  check_count(early, min = if ("growth_rate" %in% which) 2 else 1, call = call)
  structure(list(which = unique(unname(which)), early = early), class = "tempera_summaries")
}

#' @export
print.tempera_summaries <- function(x, ...) {
  cat("<summaries> ", describe_summaries(summary_parts(x)[[1]]), "\n", sep = "")
  invisible(x)
}

describe_summaries <- function(part) {
  if (inherits(part, "tempera_learnt_summaries")) {
    "learnt summaries"
  } else if (is.function(part)) {
    "summaries of your own"
  } else {
    toString(part$which)
  }
}

# Whatever a user may give as summaries, as a list of functions and `tempera_summaries`.
summary_parts <- function(summaries, call = rlang::caller_env()) {
  parts <- if (rlang::is_bare_list(summaries) && length(summaries)) summaries else list(summaries)
  lapply(parts, function(part) {
    if (identical(part, epidemic_summaries)) {
      epidemic_summaries()
    } else if (is.character(part)) {
      new_epidemic_summaries(part, formals(epidemic_summaries)$early, "summaries", call)
    } else if (is.function(part)) {
      part
    } else if (inherits(part, "tempera_summaries") && is.list(part)) {
      check_known_parts(part, c("which", "early"), call)
      new_epidemic_summaries(part[["which"]], part[["early"]], "summaries$which", call)
    } else {
      expected <- "names of summaries, a function, learnt summaries or a list of these"
      stop_argument(part, expected, FALSE, "summaries", call)
    }
  })
}

# Ties summaries to a problem. Gives their `names`, their `observed` values, their `parts`, and the
# `description` of them all for Rust, which is NULL when any needs R.
resolve_summaries <- function(summaries, problem, call = rlang::caller_env()) {
  check_given(summaries, call = call)
  data <- as.double(problem$observations$value)
  given <- summary_parts(summaries, call)
  parts <- Map(
    function(part, label) {
      if (inherits(part, "tempera_learnt_summaries")) {
        learnt_part(part, problem, call)
      } else if (is.function(part)) {
        function_part(part, data, label)
      } else {
        epidemic_part(part, problem, call)
      }
    },
    unname(given), rlang::names2(given)
  )
  names <- unlist(lapply(parts, `[[`, "names"))
  names <- make.unique(ifelse(nzchar(names), names, paste0("summary", seq_along(names))))
  observed <- stats::setNames(summarise_run(parts, data), names)
  if (!all(is.finite(observed))) {
    stop_tempera(
      "The summary {.val {names[!is.finite(observed)][1]}} of the data is not a finite number.",
      "summaries",
      call = call
    )
  }
  descriptions <- lapply(parts, `[[`, "description")
  description <- if (all(lengths(descriptions) > 0)) do.call(c, descriptions)
  list(names = names, observed = observed, parts = parts, description = description)
}

# The summaries of each column of `simulated`, in a column. A failed run's are NaN.
apply_summaries <- function(summaries, simulated) {
  values <- do.call(rbind, lapply(summaries$parts, function(part) {
    if (is.null(part[["f"]])) {
      described_summaries(part$description, simulated)
    } else {
      map_runs(simulated, part$f, length(part$names))
    }
  }))
  rownames(values) <- summaries$names
  values
}

# A matrix of `f`'s `width` values for each run. Failed runs never reach `f`.
map_runs <- function(simulated, f, width) {
  values <- matrix(NaN, width, ncol(simulated))
  for (run in which(!columns_with_na(simulated))) values[, run] <- f(simulated[, run])
  replace(values, is.na(values), NaN)
}

summarise_run <- function(parts, data) {
  values <- NULL
  for (part in parts) {
    f <- part[["f"]]
    values <- c(values, if (is.null(f)) described_summaries(part$description, data) else f(data))
  }
  values
}

described_summaries <- function(description, simulated) {
  values <- from_rust(rust_summaries(description, simulated, NROW(simulated)))
  matrix(values, nrow = length(description))
}

function_part <- function(f, data, label) {
  observed <- f(data)
  width <- length(observed)
  labels <- if (width == 1 && nzchar(label)) label else rlang::names2(observed)
  list(names = labels, f = checked_summary(f, width))
}

checked_summary <- function(f, width) {
  force(f)
  force(width)
  function(data) {
    values <- f(data)
    if (length(values) == 0 || !is_numbers(values)) {
      stop_tempera(
        "A summary function must return numbers, not {describe_value(values)}.", "user_function",
        call = NULL
      )
    }
    if (length(values) != width) {
      stop_tempera(
        "A summary function gave {length(values)} value{?s} for a run, but {width} for the data.",
        "user_function",
        call = NULL
      )
    }
    as.double(values)
  }
}

epidemic_part <- function(summaries, problem, call) {
  rows <- series_rows(problem)
  if ("growth_rate" %in% summaries$which && any(lengths(rows) < 2)) {
    stop_tempera("A growth rate needs at least two observations in each series.", "summaries",
      call = call
    )
  }
  series <- rep(seq_along(rows), each = length(summaries$which))
  names <- rep(summaries$which, length(rows))
  description <- Map(
    function(row, name) {
      if (name %in% c("early_count", "growth_rate")) row <- utils::head(row, summaries$early)
      statistic <- switch(name,
        total = ,
        early_count = "total",
        peak_size = name,
        stats::setNames(list(list(times = as.double(problem$observations$time[row]))), name)
      )
      list(start = row[1] - 1L, length = length(row), statistic = statistic)
    },
    unname(rows)[series], names
  )
  if (length(rows) > 1) names <- sprintf("%s[%s]", names, names(rows)[series])
  list(names = names, description = description)
}
