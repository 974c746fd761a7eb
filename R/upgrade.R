# Turns objects that earlier releases saved into the present format. Nothing else knows of theirs.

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

# Format 1 held the flat model and the request for runs, and some of the specification only there.
from_format_1 <- function(x, call) {
  old <- unclass(x)
  if (inherits(x, "tempera_problem")) old <- problem_from_format_1(old)
  if (inherits(x, "tempera_model") && !inherits(x, "tempera_function_model")) {
    old <- model_from_format_1(old)
  }
  for (part in intersect(c("model", "problem", "fit"), names(old))) {
    old[[part]] <- upgrade(old[[part]], call)
  }
  old$format_version <- 2L
  new <- `oldClass<-`(old, oldClass(x))
  if (is.null(old[["run"]])) new else upgrade_run(new)
}

model_from_format_1 <- function(old) {
  kept <- c("strata", "init", "inputs", "events", "start", "origin", "matrices", "parameter_shapes")
  model <- c(old[c("format_version", kept, "parameter_values")], list(
    formulas = written_formulas(old), strata_of = strata_by_compartment(old)
  ))
  model[model_parts]
}

# The windows and known values are read from the request for runs, so they stay as they were fitted.
problem_from_format_1 <- function(old) {
  panels <- old[["simulation"]]$panels
  if (!is.null(panels)) {
    windows <- unlist(lapply(panels, function(panel) rep(panel$window, length(panel$times))))
    series <- old$observations$series
    is_split <- old$series$name %in% series[is.finite(windows)] & old$series$window %in% Inf
    old$observations$span <- ifelse(series %in% old$series$name[is_split], windows, NA_real_)
    old["known"] <- list(known_from_format_1(panels, old[["known"]], unclass(old$model)))
    old <- append(old, list(rounding = NULL), match("origin", names(old)))
  }
  old$simulation <- old$observations$position <- old$series$family <- NULL
  old
}

known_from_format_1 <- function(panels, planned, model) {
  fitted <- lapply(panels, function(panel) {
    lapply(panel$known, function(known) {
      data.frame(
        series = model$outputs$name[panel$outputs + 1],
        parameter = names(model$parameter_values)[known$parameter + 1],
        time = panel$times, value = known$values
      )
    })
  })
  known <- do.call(rbind, c(unlist(fitted, recursive = FALSE), list(planned)))
  groups <- paste(known$series, known$parameter)
  if (!is.null(known)) `rownames<-`(known[order(match(groups, groups)), ], NULL)
}
