# The observations of a fit, beside what it predicts of them.

# nolint start: object_name_linter.
#' @rdname fit-tidy
#' @exportS3Method generics::augment
augment.tempera_fit <- function(x, conf.level = 0.95, ndraws = NULL, seed = NULL, ..., data = NULL,
                                newdata = NULL) {
  check_no_dots(...)
  if (!is.null(newdata)) {
    stop_tempera(
      c("A fit cannot augment {.arg newdata}.", i = "Give {.fn predict} the new {.arg times}."),
      "argument"
    )
  }
  check_number(conf.level, above = 0, below = 1)
  x <- check_fit(x)
  has_noise <- length(x$problem$model$observations) > 0
  noisy <- predict_series(x, ndraws = ndraws, seed = seed)
  means <- if (has_noise) predict_series(x, ndraws = ndraws, seed = seed, noise = FALSE) else noisy
  warn_if_unfinished(x)

  observed <- attr(noisy, "about")$observed
  at_data <- function(runs, probs) {
    table <- summarise_prediction(runs, unique(observed$variable), probs)
    key <- function(rows) paste(rows$variable, as.numeric(rows$time))
    table[match(key(observed), key(table)), ]
  }
  fitted <- at_data(means, numeric())$mean
  probs <- interval_probs(conf.level)
  interval <- at_data(noisy, probs)[quantile_names(probs)]
  rows <- data.frame(
    series = observed$variable, time = observed$time, observed = observed$value,
    .fitted = fitted, .resid = observed$value - fitted,
    .lower = interval[[1]], .upper = interval[[2]]
  )
  if (is.null(data)) {
    return(rows)
  }
  sources <- data_rows(x$problem, data, rlang::current_env())
  added <- sources[setdiff(names(sources), names(rows))]
  data.frame(rows, added, row.names = NULL, check.names = FALSE)
}
# nolint end

# The row of `data` that each observation came from.
data_rows <- function(problem, data, call) {
  if (is.numeric(data)) data <- data.frame(value = as.vector(data))
  if (!is.data.frame(data)) stop_argument(data, "the data that were fitted", TRUE, "data", call)
  data <- as.data.frame(data)
  is_function <- is_function_model(problem$model)
  time <- seq_len(nrow(data))
  if (!is_function) {
    time <- read_table(data, problem$time_column, problem$origin, problem$model, call)$time
  }
  observations <- problem$observations
  strata <- data[intersect(names(problem$model[["strata"]]), names(data))]
  rows <- rep(NA_integer_, nrow(observations))
  for (i in seq_len(nrow(problem$series))) {
    name <- problem$series$name[[i]]
    levels <- trimws(strsplit(sub("^[^[]*\\[?(.*?)\\]?$", "\\1", name, perl = TRUE), ",")[[1]])
    column <- if (is_function) "value" else problem$series$column[[i]]
    own <- observations$series == name
    # A long table has a row for each level at each time.
    in_levels <- Reduce(`&`, lapply(strata, `%in%`, levels), length(levels) > 0)
    candidates <- which(rep_len(in_levels | !any(in_levels), nrow(data)))
    if (column %in% names(data)) candidates <- candidates[!is.na(data[[column]][candidates])]
    rows[own] <- candidates[match(observations$time[own], time[candidates])]
  }
  if (anyNA(rows)) {
    stop_tempera(
      "{.arg data} lacks {sum(is.na(rows))} observation{?s}. Give the data that were fitted.",
      "argument",
      call = call
    )
  }
  data[rows, , drop = FALSE]
}
