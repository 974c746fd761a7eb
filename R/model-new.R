#' Define a compartmental model
#'
#' Writes a model once, as formulas, for every engine and every method. See `vignette("models")`
#' for a tour.
#'
#' @section Formulas:
#' * `name = flow(A, B) ~ rate` moves units from `A` to `B`. The name is optional, and `NULL` is
#'   the outside. Sums and whole multiples give reactions, as in `flow(2 * P, P2)`. **A rate is the
#'   total per unit time**: `gamma * I`, never `gamma`. No flow takes more than its source holds.
#' * `flow(A, B, stages = k) ~ rate` makes `A` a chain of `k` stages with the same mean stay.
#'   Marked flows leave from the last stage and share one `k`; other flows leave from every stage.
#'   `A` means the total. `init` and inflows fill the first stage, but a unit that only changes
#'   level, or is on both sides of a reaction, keeps its stage.
#' * `name ~ expression` is a definition, which other formulas can use and which is an output. One
#'   that depends only on parameters, such as `R0 ~ beta / gamma`, appears in the summaries of fits.
#' * `name ~ Distribution(...)` is an output with an observation model, which gives both the
#'   likelihood and the simulated noise: `Poisson(mean)`, `NegBinomial(mean, size)`,
#'   `Binomial(size, prob)`, `BetaBinomial(size, prob, rho)`, `Normal(mean, sd)`,
#'   `LogNormal(meanlog, sdlog)`, `Gamma(shape, rate)` or `StudentT(df, location, scale)`.
#'
#' @section Expressions:
#' `t` is time, `t0` the start and `pi` is pi. Every other name that the model does not define is a
#' parameter. Nothing is looked up where the formula was written, except that `!!x` inserts the
#' value of `x`: a number, a name or a piece of an expression.
#'
#' These work as they do in R: arithmetic, `%%`, `%/%`, comparisons, `&`, `|`, `!`, `xor`, `ifelse`,
#' `if` with `else`, `min`, `max`, `pmin`, `pmax`, `sum`, `mean`, `abs`, `sign`, `sqrt`, `exp`,
#' `expm1`, `log`, `log1p`, `log2`, `log10`, `floor`, `ceiling`, `trunc`, `round`, `signif`,
#' `gamma`, `lgamma`, `factorial`, `lfactorial`, `choose` (with a fixed `k`), `plogis`, `qlogis`,
#' and the trigonometric and hyperbolic functions with their inverses, `cospi`, `sinpi` and `tanpi`;
#' and `as.numeric`, `as.double` and `as.integer`.
#'
#' * `incidence(flow, window)` is the amount through a named flow in the window that ends at the
#'   output time. `window` is a number or `"since_last"`, and defaults to the spacing of evenly
#'   spaced times. A window that starts before `t0` gives `NA`.
#' * `cumulative(flow)` counts from `t0`. Both are for outputs, not rates.
#' * `gamma_noise(sd)` is a factor with mean 1 for a rate. In [engine_chain_binomial()] it is drawn
#'   afresh at each step with variance `sd^2 / dt`; in deterministic engines it is 1. Each use is
#'   independent, as is each level of a stratified `sd`. To share one noise, give it a definition.
#'
#' @section Strata:
#' `strata` makes compartments vectors, and several strata cross. Values are matched by stratum and
#' level name, never by position, and a value spreads over the strata that it lacks.
#'
#' * `sum(I)` is the total, `sum(I, over = "age")` drops one stratum, and `S[age = "old"]` selects
#'   one level or several. Flows can select too: `flow(NULL, S[age = "young"]) ~ births`.
#' * `c(young = a, old = b)` gives a value for each level.
#' * In `contacts %*% (I / N)`, `contacts` is a matrix in `parameters` whose rows are the groups
#'   being infected. Matrices are fixed, but can be scaled, added and transposed with `t()`.
#' * A data frame, as from [read.csv()], serves as a matrix or as a value for each level, with the
#'   levels as its row names or in its first column.
#' * `transfer(c(S, I, R), "age") ~ M` moves units between levels, by a from-by-to matrix of
#'   per-capita rates. Its diagonal is ignored. The incidence of a named transfer counts departures.
#' * A parameter varies by level when its value is a named vector or array, in which `NA` leaves a
#'   level unset, or when a formula writes it as `beta[age]`.
#' * Outputs and parameters are named as `I[old]` and `beta[old]`, or `I[old,urban]`.
#'
#' @section Limits:
#' A formula can nest 6,000 deep and hold a million terms. A model can have 100,000 states,
#' counting every level and stage, a million each of parameters, outputs and levels of a stratum,
#' matrices of 25 million cells, and 5 million operations. Its events can list 100,000 times, and
#' set 5 million values over all of those. For the limits of a run, see [engines].
#'
#' @param ... Formulas, or lists of them, in any order.
#' @param init The state at `t0`: a list of numbers, such as `S = 762`, and formulas of parameters,
#'   such as `I ~ I0`. What it omits starts at 0. A stratified compartment takes a named vector or
#'   array, or one number for every level. Stochastic engines need whole numbers; they round states
#'   that depend on parameters by largest remainder, which keeps the rounded total.
#' @param parameters A named list of values. Parameters without one get it in
#'   [`simulate()`][simulate.tempera_model], or get a prior.
#' @param strata A named list with the levels of each stratum.
#' @param inputs A named list of covariates made by [time_series()].
#' @param events A list of scheduled changes made by [at_time()].
#' @param strata_of A named list for the compartments that do not have every stratum, giving those
#'   that they have: `list(W = NULL, M = "region")` leaves `W` unstratified.
#' @return A model of class `tempera_model`. It is plain data, which can be saved or sent to a
#'   worker. Printing it shows its equations and its free parameters. Its `$parameter_values`,
#'   `$formulas`, `$init`, `$inputs`, `$events` and `$strata_of` can be changed, and are then
#'   checked as those of a new model are.
#' @seealso [simulate.tempera_model()] to run it, and [engines] for the ways to do so.
#' @export
#' @examples
#' sir <- compartment_model(
#'   infection = flow(S, I) ~ beta * S * I / N,
#'   flow(I, R, stages = 2) ~ gamma * I,
#'   N ~ S + I + R,
#'   R0 ~ beta / gamma,
#'   cases ~ Poisson(0.8 * incidence(infection)),
#'   init = list(S = 990, I = 10),
#'   parameters = list(gamma = 0.25)
#' )
#' sir
#' simulate(sir, times = 1:5, parameters = list(beta = 0.6), seed = 1)
#'
#' ages <- c("young", "old")
#' by_age <- compartment_model(
#'   flow(S, I) ~ beta * S * contacts %*% (I / N),
#'   flow(I, R) ~ gamma * I,
#'   N ~ S + I + R,
#'   infected ~ sum(I),
#'   strata = list(age = ages),
#'   init = list(S = c(young = 600, old = 390), I = c(young = 10)),
#'   parameters = list(
#'     beta = 0.1, gamma = c(young = 0.3, old = 0.2),
#'     contacts = matrix(c(6, 2, 1, 3), 2, dimnames = list(ages, ages))
#'   )
#' )
#' simulate(by_age, times = c(10, 20), outputs = c("I", "infected"))
compartment_model <- function(..., init, parameters = list(), strata = NULL, inputs = list(),
                              events = list(), strata_of = list()) {
  call <- environment()
  specification <- list(
    format_version = format_version, formulas = rlang::list2(...), strata = strata,
    strata_of = strata_of, init = if (!missing(init)) init, inputs = inputs, events = events,
    start = NULL, origin = NULL
  )
  model <- settle_model(specification, parameters, call)
  if (length(model$flows) > 0) check_given(init)
  check_inputs_used(model, call)
  note_constant_rates(model)
  model
}

check_model_names <- function(model, call) {
  flows <- vapply(model$flows, `[[`, "", "name")
  check_distinct(flows[nzchar(flows)], "flow", call)
  names <- defined_names(model)[-seq_along(reserved_names)]
  outputs <- names[seq_len(length(names) - length(model$inputs))]
  reserved <- c(intersect(names, reserved_names), intersect(outputs, c("run", "time")))
  name <- c(reserved, names[anyDuplicated(names)])[1]
  if (is.na(name)) {
    return()
  }
  formulas <- c(model$definitions, model$observations)
  owners <- c(
    Filter(function(flow) name %in% c(flow$from, flow$to), model$flows),
    formulas[names(formulas) == name]
  )
  message <- if (length(reserved) > 0) {
    c(
      "The name {.var {name}} is reserved.",
      i = "{.var t}, {.var t0} and {.var pi} have meanings in formulas, and {.var run} and
           {.var time} are columns of every simulation."
    )
  } else {
    c(
      "{.var {name}} is defined more than once.",
      i = "Each compartment, definition, output and input needs a name of its own."
    )
  }
  formula <- if (length(owners) > 0) owners[[length(owners)]]$formula
  stop_formula(message, list(formula = formula, call = call), "name")
}

check_inputs_used <- function(model, call) {
  for (name in setdiff(names(model$inputs), unlist(model$reads, use.names = FALSE))) {
    stop_tempera(
      c("No formula uses the input {.var {name}}.", suggest_name(name, unset_parameters(model))),
      "name",
      call = call
    )
  }
}

# A per-capita rate written where the total belongs is the commonest slip.
note_constant_rates <- function(model) {
  constant <- Map(function(flow, reads) {
    is.null(flow$stratum) && length(flow$from) > 0 && !any(flow$from %in% reads) &&
      !any(flow$from %in% reachable_names(model, reads))
  }, model$flows, model$reads$rates)
  flows <- model$flows[unlist(constant)]
  if (length(flows) > 0) {
    inform_tempera(
      c(
        "The rate of {.code {expression_text(flows[[1]]$formula)}} does not depend on
         {.var {flows[[1]]$from}}.",
        i = "A rate is the total per unit time. If this one is per capita, multiply it by
             {.var {flows[[1]]$from[1]}}.",
        i = if (length(flows) > 1) "The same goes for {length(flows) - 1} more flow{?s}."
      ),
      "constant_rate"
    )
  }
}
