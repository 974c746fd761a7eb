# Which fits have evidences that can be compared.

# Adds the evidence of each fit that shares its kind with another. `labels` match `table$fit`.
add_evidences <- function(table, fits, labels) {
  kinds <- lapply(fits, evidence_kind)
  first_alike <- vapply(kinds, function(kind) {
    alike <- function(other) isTRUE(all.equal(kind, other, tolerance = 1e-12))
    if (is.null(kind)) NA_integer_ else Position(alike, kinds)
  }, integer(1))
  shared <- unique(first_alike[duplicated(first_alike, incomparables = NA)])
  if (length(shared) == 0) {
    return(table)
  }
  groups <- match(first_alike, shared)
  rows <- match(table$fit, labels)
  for (name in c("log_evidence", "log_evidence_se")) {
    values <- vapply(fits, function(fit) fit[[name]] %||% NA_real_, numeric(1), USE.NAMES = FALSE)
    table[[name]] <- replace(values, is.na(groups), NA)[rows]
  }
  table$evidence_group <- groups[rows]
  table
}

# All that must agree for two evidences to be comparable, or NULL for a fit with none.
evidence_kind <- function(fit) {
  if (fit_status(fit) != "posterior" || !is_number(fit[["log_evidence"]])) {
    return(NULL)
  }
  problem <- fit$problem
  observations <- problem$observations
  # Neither the order of the series nor the origin of time makes other data.
  rows <- order(as.character(observations$series), observations$time)
  data <- list(as.character(observations$series[rows]), observations$value[rows])
  if (is_abc(fit)) {
    list(data, fit[["distance"]]$measure, fit[["distance"]]$label, fit$tolerance)
  } else if (inherits(fit, c("tempera_bayes", "tempera_gibbs"))) {
    loss <- if (inherits(fit, "tempera_bayes")) "nll" else problem$loss
    list(data, loss, observations$weight[rows] * (fit[["eta"]] %||% 1), problem[["normalize"]])
  }
}
