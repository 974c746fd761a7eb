# Counts of failed runs: for each cause and place, the `first` failure and a `count`.

count_failures <- function(failures) {
  add_failures(list(), lapply(failures, function(failure) list(first = failure, count = 1)))
}

add_failures <- function(counts, more) from_rust(rust_merge_failures(c(as.list(counts), more)))

tabulate_failures <- function(counts, model) {
  cause <- vapply(counts, function(entry) describe_failure(entry$first, model), "")
  count <- vapply(counts, function(entry) as.double(entry$count), 0)
  commonest <- order(-count)
  list2DF(list(cause = cause[commonest], count = count[commonest]))
}

failure_bullets <- function(failures) {
  shown <- utils::head(failures, 5)
  runs <- paste(format_count(shown$count), ifelse(shown$count == 1, "run", "runs"))
  rlang::set_names(escape_braces(paste0(runs, ": ", shown$cause)), "x")
}

failed_count <- function(failures) sum(vapply(failures, `[[`, 0, "count"))

check_some_ran <- function(failures, runs, problem, call) {
  if (failed_count(failures) == runs) stop_all_failed(failures, problem$model, call)
}

# Adds the runs that were simulated but have no distance.
with_distance_failures <- function(failures, distances) {
  count <- sum(is.na(distances)) - failed_count(failures)
  first <- list(cause = "value", index = 0L, time = NaN, value = NaN)
  add_failures(failures, if (count > 0) list(list(first = first, count = count)))
}

stop_all_failed <- function(counts, model, call) {
  failures <- tabulate_failures(counts, model)
  if (nrow(failures) == 0) {
    stop_tempera(
      c(
        "No run could have given the data: every loss or distance was infinite.",
        i = "Check that the priors and the observation models allow every observed value."
      ),
      "all_failed",
      call = call
    )
  }
  stop_tempera(
    c("Every run failed, or could not have given the data.", failure_bullets(failures)),
    "all_failed",
    failures = failures, call = call
  )
}

# `from_rust()` for an entry point that runs `model`, in whose terms a failure is told.
from_runs <- function(result, model, call = rlang::caller_env()) {
  error <- result[["error"]]
  if (identical(error$kind, "all_failed")) {
    release_held()
    stop_all_failed(error$detail, model, call)
  }
  from_rust(result, call)
}
