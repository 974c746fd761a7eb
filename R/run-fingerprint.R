# How a run knows its own work. What a fit holds is compared with what the saved fit holds. What
# its functions read from elsewhere may be large or private, so `run$reads` keeps only hashes.

# Names the parts that decide the result and differ, leaving out the settings in `ignore`.
run_differences <- function(saved, fit, ignore = character()) {
  kind <- function(fit) list(class(fit), fit$run$sampler)
  if (length(differing_parts(saved$problem, fit$problem)) > 0) return("problem")
  if (!identical(kind(saved), kind(fit))) return("method")
  changed <- setdiff(differing_parts(saved$run$settings, fit$run$settings), ignore)
  c(
    differing_parts(saved["seed"], fit["seed"]),
    if (length(changed) > 0) paste0("settings (", toString(changed), ")"),
    if (fingerprint(asked_measure(saved)) != fingerprint(asked_measure(fit))) "distance or loss"
  )
}

# Scales from pilot runs are a result, which another release's engines may not repeat.
asked_measure <- function(fit) {
  measure <- fit$run$measure
  if (isTRUE(fit[["distance"]]$runs > 0)) measure$distance$summaries$scales <- "pilot"
  measure
}

# The caller's own functions go on, since copies of them lose any compiled code they call.
with_functions_of <- function(saved, fit) {
  saved$problem <- fit$problem
  if (length(held_functions(fit$run$measure)) > 0) saved$run$measure <- fit$run$measure
  saved
}

differing_parts <- function(a, b) {
  differs <- function(part) {
    !identical(a[[part]], b[[part]]) && fingerprint(a[[part]]) != fingerprint(b[[part]])
  }
  Filter(differs, as.character(union(names(a), names(b))))
}

# Refuses a run whose functions no longer read what they did when it began. Gives a function that
# adds the record of what they read to the run, at any later step.
reads_watcher <- function(fit, call) {
  functions <- run_functions(fit)
  if (length(functions) == 0) return(identity)
  first <- values_read(functions)
  now <- list(hashes = vapply(first$values, fingerprint, ""), open = first$open)
  if (is.null(fit$run[["reads"]]) && isFALSE(repeats_work(fit, call))) stop_other_work(call)
  reads <- fit$run[["reads"]] %||% now
  check_same_reads(reads, now, call)
  function(fit) {
    # What changes while the run goes on, such as a counter or a cache, is no input to it.
    values <- values_read(functions)$values
    known <- names(first$values)
    is_same <- as.logical(Map(identical, first$values, values[known]))
    reads$hashes[known[!is_same]] <<- NA
    reads$open <<- reads$open || !all(names(values) %in% known)
    fit$run$reads <- reads
    fit
  }
}

# A hash of NA matches any value, and an `open` record allows variables that it does not list.
check_same_reads <- function(before, now, call) {
  if (is.null(before) || is.null(now)) return()
  names <- union(names(before$hashes), if (!before$open) names(now$hashes))
  listed <- function(reads) ifelse(names %in% names(reads$hashes), reads$hashes[names], "absent")
  changed <- names[which(listed(before) != listed(now))]
  if (length(changed) > 0) {
    stop_tempera(
      c(
        "The saved run is of another problem: its functions read {.var {changed}}, which
         {?has/have} changed or gone since it began.",
        i = "Restore {cli::qty(changed)}{?it/them} to go on, or start a new run with another
             {.arg checkpoint} or none."
      ),
      "checkpoint",
      call = call
    )
  }
}

run_functions <- function(fit) held_functions(list(fit$problem, fit$run[c("settings", "measure")]))

held_functions <- function(x) {
  if (is.function(x)) return(list(x))
  if (is.list(x)) unlist(lapply(unname(unclass(x)), held_functions))
}

# The `values` by name. They are `open` if the code could read anything in the workspace, which by
# the time of a `resume()` also holds the run's own results.
values_read <- function(functions) {
  reads <- function_reads(functions)
  is_input <- function(variable) {
    variable$name != ".Random.seed" &&
      !(reads$computes && inherits(variable$value, c("tempera_fit", "tempera_table")))
  }
  variables <- Filter(is_input, reads$variables)
  names <- c(vapply(variables, `[[`, "", "name"), sprintf("getOption(%s)", names(reads$options)))
  values <- c(lapply(variables, `[[`, "value"), reads$options)
  values <- do.call(c, unname(Map(by_element, make.unique(names), values)))
  has_globals <- length(reads$options) > 0 || any(vapply(variables, `[[`, NA, "global"))
  list(values = as.list(values), open = reads$computes, has_globals = has_globals)
}

# One list may hold a counter beside a setting.
by_element <- function(name, value) {
  if (!is.list(value) || !rlang::is_dictionaryish(unclass(value))) {
    return(rlang::set_names(list(value), name))
  }
  parts <- unclass(value)
  rlang::set_names(c(list(attributes(value)), parts), c(name, sprintf("%s$%s", name, names(parts))))
}
