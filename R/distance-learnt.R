# Summaries from `learn_summaries()`, as parts of a distance.

learnt_part <- function(summaries, problem, call) {
  learnt <- environment(summaries)$learnt
  observations <- nrow(problem$observations)
  if (observations != learnt$observations) {
    stop_tempera(
      "The summaries were learnt on {learnt$observations} observation{?s}, and this problem has
       {observations}.",
      "summaries",
      call = call
    )
  }
  names <- colnames(learnt$coefficients)
  if (!is.null(learnt$features)) {
    return(list(names = names, f = summaries))
  }
  description <- lapply(names, function(name) {
    terms <- unname(learnt$coefficients[, name])
    linear <- list(intercept = terms[[1]], coefficients = terms[-1])
    list(start = 0L, length = observations, statistic = list(linear = linear))
  })
  list(names = names, description = description)
}

# The `parts` of a distance, with the total if learnt summaries need it to tell runs that died out.
with_needed_total <- function(parts) {
  needs_total <- function(part) {
    inherits(part, "tempera_learnt_summaries") && isTRUE(environment(part)$learnt$died_out > 0)
  }
  has_total <- function(part) is.list(part) && "total" %in% part$which
  if (any(vapply(parts, needs_total, NA)) && !any(vapply(parts, has_total, NA))) {
    parts <- c(parts, list(epidemic_summaries("total")))
  }
  parts
}
