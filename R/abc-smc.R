#' Approximate Bayesian computation by sequential Monte Carlo
#'
#' Samples the parameters whose runs come within `tolerance` of the data. It starts from the prior
#' and lowers the tolerance step by step, learning where to look, so it reaches tolerances at which
#' [abc_rejection()] would keep almost nothing. The model only has to be simulated.
#'
#' @section Methods:
#' All three aim at the same posterior, and work on the scale where each prior is a standard normal.
#'
#' * `"recycle"` is adaptive importance sampling, and needs the fewest runs. Each round draws from
#'   a widened mixture of Gaussians fitted to the runs kept so far, with a share from the prior.
#'   Every run within the tolerance is kept, whichever round drew it. It is weighed against its own
#'   round's proposal only, since weighing it against proposals fitted to it would thin the tails.
#'   With a compartment model, most runs that fall behind every kept run part of the way through are
#'   given up. One in eight goes on and stands for the rest, so the posterior is unchanged
#'   (Prangle 2016).
#' * `"move"` reweights, resamples and moves one population by Metropolis steps (Del Moral, Doucet
#'   and Jasra 2012). A noisy simulator makes it stall at tight tolerances.
#' * `"population"` draws each generation by perturbing the one before (Toni and others 2009), with
#'   a normal step that has the parents' covariance. Its weights take time quadratic in `particles`.
#'
#' @section Reading the result:
#' A run is kept when its distance is at most the tolerance. When many runs tie, the next tolerance
#' is the next lower distance. `log_evidence` is the log of the prior probability of a run within
#' the tolerance, so it compares fits only at equal data, distance and tolerance.
#'
#' The posterior's width comes from the model's own randomness and from the tolerance. A model with
#' neither a stochastic engine nor an observation model has no randomness, so give it a `tolerance`:
#' with none, the sample shrinks to the best fit.
#'
#' If the budget ends before the target is reached, the result is the last complete sample. It is
#' marked as unfinished, with a warning, and [resume()] continues it.
#'
#' @param problem A problem from [calibration()].
#' @param distance One of the [distances], [distance_summaries()], or a
#'   `function(simulated, observed)`.
#' @param tolerance The tolerance to reach; or a falling schedule, with a full sample at each of its
#'   values (see [at_level()]); or `NULL` to go as low as `max_runs` allows.
#' @param particles For `"recycle"`, the effective size (Kish's) to reach. Otherwise the number of
#'   particles.
#' @param max_runs The most model runs to spend.
#' @param method `"recycle"`, `"move"` or `"population"`.
#' @param target_cess For `"move"` and `"population"`: the share of the sample that each tolerance
#'   of the sampler's own choosing keeps. The default is 0.5.
#' @param min_acceptance For `"move"`: stop when a step's first move accepts less than this share.
#'   The default is 0.05 with no `tolerance`, and 0 with one.
#' @param moves For `"move"`: [moves_adaptive()], the default, or [moves_random_walk()].
#' @inheritParams sampler-arguments
#' @return A fit of class `tempera_abc`. Its `$tolerance` is the tolerance reached, and `$levels`
#'   are those on the way.
#' @references Del Moral P, Doucet A and Jasra A (2012). An adaptive sequential Monte Carlo method
#'   for approximate Bayesian computation. *Statistics and Computing* 22, 1009-1020.
#'
#'   Prangle D (2016). Lazy ABC. *Statistics and Computing* 26, 171-185.
#'
#'   Toni T and others (2009). Approximate Bayesian computation scheme for parameter inference and
#'   model selection in dynamical systems. *Journal of the Royal Society Interface* 6(31), 187-202.
#' @family ABC methods
#' @examples
#' sir <- compartment_model(
#'   infection = flow(S, I) ~ R0 * S * I / 370 / 2.6,
#'   flow(I, R) ~ I / 2.6,
#'   cases ~ Poisson(rho * incidence(infection)),
#'   init = list(S = 369, I = 1)
#' )
#' problem <- calibration(
#'   sir, school_flu, priors(R0 = prior_uniform(1, 5), rho = prior_beta(2, 2)),
#'   engine = engine_gillespie()
#' )
#' abc_smc(problem, distance_l1(), tolerance = 70, particles = 300, seed = 1)
#' @export
abc_smc <- function(problem, distance, tolerance = NULL, particles = 1000,
                    max_runs = 1000 * particles, method = c("recycle", "move", "population"),
                    target_cess = NULL, min_acceptance = NULL, moves = NULL, seed = NULL,
                    backend = backend_threads(), progress = NULL, max_time = Inf,
                    checkpoint = NULL, ...) {
  call <- rlang::current_env()
  check_no_dots(...)
  problem <- check_problem(problem)
  distance <- as_distance(distance)
  check_schedule(tolerance)
  check_count(particles, min = 2, max = 1e7)
  check_count(max_runs, max = Inf, allow_infinite = TRUE)
  method <- check_choice(method, c("recycle", "move", "population"))
  check_method_settings(method, target_cess, min_acceptance, moves)
  check_abc_budget(max_runs, max_time, tolerance, method, distance)
  check_backend(backend)
  seed <- resolve_seed(seed)
  distance <- resolve_distance(distance, problem, seed, backend)
  plan <- abc_plan(method, tolerance, particles, target_cess, min_acceptance, moves, call)
  run_sampler(plan$sampler, plan$settings, problem, distance$measure,
    class = c("tempera_abc_smc", "tempera_abc"), method = plan$method,
    shown = c(list(distance = distance$label), Filter(Negate(is.null), plan$shown)),
    extras = list(distance = distance), seed = seed, backend = backend, progress = progress,
    max_runs = max_runs, max_time = max_time, checkpoint = checkpoint, spent = distance$runs,
    notes = replicates_note(problem), call = call
  )
}

replicates_note <- function(problem) {
  if (is.null(problem[["replicates"]])) {
    return(character())
  }
  "Each distance reads one fresh run of the model: the problem's replicates do not apply to ABC."
}

check_schedule <- function(tolerance, call = rlang::caller_env()) {
  check_numbers(tolerance, min = 0, allow_null = TRUE, call = call)
  rise <- which(diff(tolerance) >= 0)[1]
  if (!is.na(rise)) {
    stop_tempera(
      "A schedule for {.arg tolerance} must fall, but {tolerance[rise + 1]} follows
       {tolerance[rise]}.",
      "argument",
      call = call
    )
  }
}

check_method_settings <- function(method, target_cess, min_acceptance, moves,
                                  call = rlang::caller_env()) {
  check_number(target_cess, above = 0, below = 1, allow_null = TRUE, call = call)
  unused <- c(
    target_cess = !is.null(target_cess) && method == "recycle",
    min_acceptance = !is.null(min_acceptance) && method != "move",
    moves = !is.null(moves) && method != "move"
  )
  if (any(unused)) {
    stop_tempera(
      c(
        "The method {.val {method}} does not use {.arg {names(which(unused))}}.",
        i = "Did you mean {.code method = \"move\"}?"
      ),
      "argument",
      call = call
    )
  }
}

check_abc_budget <- function(max_runs, max_time, tolerance, method, distance,
                             call = rlang::caller_env()) {
  if (is.null(tolerance) && method != "move" && max_runs == Inf && identical(max_time, Inf)) {
    stop_tempera(
      "With no {.arg tolerance} the sampler spends its whole budget, so {.arg max_runs} must be
       finite.",
      "argument",
      call = call
    )
  }
  check_pilot_budget(max_runs, distance, call)
}
