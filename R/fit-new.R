# The shape that every fit has, whichever method made it.

# A checkpoint's fit may have no sample yet.
check_fit <- function(fit, call = rlang::caller_env()) {
  fit <- check_format(fit, call)
  if (is.null(fit[["draws"]])) stop_no_sample(fit, call)
  fit
}

# `samples` come from `new_sample()`, in the order of their levels. `failures` are counts, as in a
# sampler's ledger. `extras` become elements of the fit.
new_fit <- function(samples, problem, class, method, settings = list(), seed = NULL,
                    extras = list(), failures = list(), notes = character(), stop_reason = NULL,
                    finished = TRUE) {
  fit <- list(
    format_version = format_version, method = method, problem = problem, settings = settings,
    seed = seed, finished = finished,
    diagnostics = list(evaluations = 0, stop_reason = stop_reason, notes = notes)
  )
  fit <- structure(c(fit, extras), class = c(class, "tempera_fit"))
  with_failures(with_samples(fit, samples), failures)
}

# `level` is shaped as Rust's `Level`, and `evaluations` is the runs spent to reach it.
new_sample <- function(level, problem, evaluations) {
  labels <- names(problem$priors)
  draws <- matrix(
    level[["parameters"]],
    ncol = length(labels), byrow = TRUE, dimnames = list(NULL, labels)
  )
  weights <- level[["weights"]]
  keys <- rowSums(draws)
  has_copies <- anyDuplicated(keys) > 0
  distinct_size <- 1 / sum((if (has_copies) rowsum(weights, keys, reorder = FALSE) else weights)^2)
  sizes <- level[["independent_sizes"]]
  if (length(sizes) == 0) sizes <- rep(distinct_size, length(labels))
  # Copies of a particle are no more accurate than the particle, whatever the sampler estimated.
  if (has_copies) sizes <- pmin(sizes, distinct_size)
  list(
    level = level[["level"]], draws = draws, weights = weights, values = level[["values"]],
    streams = if (length(level[["streams"]]) > 0) level[["streams"]],
    log_evidence = level[["log_evidence"]], independent_sizes = stats::setNames(sizes, labels),
    log_evidence_se = level[["log_evidence_se"]],
    unsettled = if (!is.null(level[["unsettled"]])) as.integer(level[["unsettled"]]),
    distinct_size = distinct_size, evaluations = evaluations,
    effective_size = level[["effective_size"]] %||% (1 / sum(weights^2)),
    resampled = isTRUE(level[["resampled"]]),
    acceptance_rate = level[["acceptance_rate"]] %||% NA_real_,
    move_count = level[["move_count"]] %||% 0
  )
}

# The fit whose levels are `samples`, and whose posterior is the last of them.
with_samples <- function(fit, samples) {
  each <- function(name, type = numeric(1)) vapply(samples, `[[`, type, name)
  last <- if (length(samples) > 0) samples[[length(samples)]]
  shown <- c(
    "draws", "weights", "values", "streams", "independent_sizes", "log_evidence", "log_evidence_se"
  )
  fit[shown] <- lapply(shown, function(name) last[[name]])
  fit["samples"] <- list(samples)
  fit$converged <- if (is.null(last[["unsettled"]])) NA else length(last$unsettled) == 0
  fit[["levels"]] <- each("level")
  if (inherits(fit, "tempera_abc")) fit["tolerance"] <- list(last[["level"]])
  fit$diagnostics[c("effective_sizes", "resampled", "acceptance_rates", "move_counts")] <- list(
    each("effective_size"), each("resampled", logical(1)), each("acceptance_rate"),
    each("move_count")
  )
  fit$diagnostics$evaluations <- last[["evaluations"]] %||% 0
  fit
}

with_failures <- function(fit, counts) {
  failures <- tabulate_failures(counts, fit$problem$model)
  fit$diagnostics[c("failed_runs", "failures")] <- list(sum(failures$count), failures)
  fit
}

fit_rules <- alist(
  diagnostics = is.numeric(x$diagnostics$evaluations),
  levels = is.numeric(x$levels),
  samples = all(vapply(x[["samples"]], is.list, NA)),
  log_evidence_se = is.null(x[["log_evidence_se"]]) || is.numeric(x$log_evidence_se),
  weights = is.null(x$weights) || is.numeric(x$weights),
  draws = (is.null(x$weights) && is.null(x$draws) && !x$finished) ||
    (is.numeric(x$draws) && nrow(x$draws) == length(x$weights)),
  independent_sizes = is.null(x$draws) ||
    (is.numeric(x$independent_sizes) && length(x$independent_sizes) == ncol(x$draws))
)

#' @export
check_parts.tempera_fit <- function(x, call) {
  x$problem <- check_part(x, "problem", call)
  check_rules(x, fit_rules, call)
  x
}

with_note <- function(fit, note) {
  fit$diagnostics$notes <- union(fit$diagnostics$notes, note)
  fit
}
