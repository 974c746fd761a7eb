# The point fit as a stage before a sampler, whose fit keeps it as the element named `into`.

# NULL if `starts` asks for no search.
optimum_stages <- function(starts, problem, call, by_likelihood = FALSE, into = "optimum") {
  starts <- check_starts(starts, problem, min = 0, call = call)
  if (starts$starts + length(starts$given) > 0) {
    list(new_stage("optimum", "finding the least loss",
      starts = starts, by_likelihood = by_likelihood, into = into
    ))
  }
}

searched_problem <- function(stage, problem) {
  if (stage$by_likelihood) problem[c("loss", "normalize")] <- list("nll", FALSE)
  problem
}

#' @export
stage_task.tempera_stage_optimum <- function(stage, fit, call) {
  point_task(searched_problem(stage, fit$problem), stage$starts, fit$seed)
}

#' @export
with_stage_result.tempera_stage_optimum <- function(stage, fit, found, call) {
  problem <- searched_problem(stage, fit$problem)
  point <- new_fit(list(), problem,
    class = "tempera_point", method = "Point fit", settings = point_shown(stage$starts, problem),
    seed = fit$seed
  )
  fit[[stage$into]] <- warn_about_search(with_search(point, found, fit$run$ledger))
  fit
}
