# `abc_smc(method = "move")`: the SMC loop with a falling tolerance in place of a temperature.
# `tolerance` is NULL, a target or a falling schedule.
abc_move <- function(problem, measure, tolerance, particles, target_cess = NULL,
                     min_acceptance = NULL, moves = NULL, settings = list(), seed, ...,
                     call = rlang::caller_env()) {
  tuning <- smc_tuning(particles, target_cess %||% 0.5, 1, moves %||% moves_adaptive(), call)
  check_number(min_acceptance, min = 0, max = 1, allow_null = TRUE, call = call)
  # Whoever names a tolerance wants to reach it, and the budget of runs bounds the cost.
  min_acceptance <- as.double(min_acceptance %||% if (is.null(tolerance)) 0.05 else 0)
  seed <- resolve_seed(seed, call)

  state <- smc_state(problem, list(tolerance = list(min_acceptance = min_acceptance)), tuning, seed)
  state$schedule <- as.double(tolerance)
  own <- c(list(tolerance = tolerance), smc_settings(tuning), min_acceptance = min_acceptance)
  own$resample_threshold <- NULL
  run_sampler("smc", state, problem, measure,
    class = "tempera_abc", method = "ABC-SMC with moves",
    settings = utils::modifyList(settings, own), seed = seed, ..., call = call
  )
}
