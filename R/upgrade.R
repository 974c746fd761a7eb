# Turns objects that earlier releases saved into the present format. Nothing else knows of theirs.

# Format 1 held the flat model and the request for runs, and some of the specification only there.
#' @export
from_format_1.default <- function(x, call) {
  new <- as_format_2(unclass(x), oldClass(x), call)
  if (is.null(.subset2(x, "run"))) new else upgrade_run(new)
}

as_format_2 <- function(parts, class, call) {
  for (part in intersect(c("model", "problem", "fit"), names(parts))) {
    parts[[part]] <- upgrade(parts[[part]], call)
  }
  parts$format_version <- 2L
  `oldClass<-`(parts, class)
}

#' @export
from_format_1.tempera_model <- function(x, call) {
  if (is_function_model(x)) return(NextMethod())
  old <- unclass(x)
  kept <- c("strata", "init", "inputs", "events", "start", "origin", "matrices", "parameter_shapes")
  model <- c(old[c("format_version", kept, "parameter_values")], list(
    formulas = written_formulas(old), strata_of = strata_by_compartment(old)
  ))
  as_format_2(model[model_parts], oldClass(x), call)
}

# The windows and known values are read from the request for runs, so they stay as they were fitted.
#' @export
from_format_1.tempera_problem <- function(x, call) {
  old <- unclass(x)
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
  as_format_2(old, oldClass(x), call)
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
