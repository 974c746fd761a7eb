#' Pose a calibration problem
#'
#' Joins a model to data and priors. Every method, from [point_fit()] to [abc_smc()], starts from
#' the result. Print it to see which columns were used, and how.
#'
#' @section Series:
#' A column named as an output with an observation model is a series. In a model with no
#' observation models, so is a column named as any definition or compartment. Rows may come in any
#' order, and `NA` drops exactly one term, so series observed at different times share a table. A
#' column that nearly matches an output, such as `Deaths` for `deaths`, is an error.
#'
#' A stratified output takes a wide table, with columns such as `cases[old]`, or a long one, with a
#' column `cases` and a column for each stratum.
#'
#' A column named as a parameter that has no value and no prior gives known values. In
#' `positive ~ Binomial(tested, I / N)`, a column `tested` gives the denominator of each row.
#'
#' Numbers and dates may be text, where there is only one way to read them (`"22 Mar 2014"`).
#' Anything else (`"01/02/2024"`, `"1,234"`) is an error that says how to convert the column.
#'
#' @section Time:
#' Times are numbers, dates or date-times, also as text such as `"2021-03-28T09:30+02:00"`. An ISO
#' week (`"2020-W53"`) or a month (`"2020-03"`) stands for its last day. Date-times at fixed times
#' of day keep to the clocks when those change, so that daily reports stay a day apart; any others
#' are spaced by the time that elapsed. Numbers that are multiples of half the model's `window`,
#' rounded, get their exact values back: with `window = 1 / 12`, 2020.083 is 2020 + 1 / 12. Times in
#' `t0`, `since` and [predict()][predict.tempera_fit] are read in the same way.
#'
#' With dates, `t` is the number of days since `origin`, by default the earliest row. For evenly
#' spaced dates, `t0` is by default one spacing before the origin. For evenly spaced numbers it is
#' 0, if the first time is between 0 and one spacing. In any other case you must give it. Where
#' either default would rest on rows that hold only `NA`, an error asks for the argument.
#'
#' @section Counts and `NA`:
#' | In the model | Each value counts | An `NA`, or an absent row |
#' |---|---|---|
#' | `incidence(flow)` | Over the spacing of the table's times | Is a missing count |
#' | `incidence(flow, window = 7)` | Over that window | Is a missing count |
#' | `window = "since_last"` | From the previous value, or `t0` | Is part of the next value |
#' | The same, with times in `since` | From the last report that was due | Is a missing count |
#'
#' Where the data could be meant otherwise, an error asks. `incidence(flow)` asks for a window if
#' the times are uneven, or if the gaps in a series look planned, as with weekends or a change to
#' weekly reports. `"since_last"` asks for `since` if a series skips rows of an uneven table, such
#' as one of monthly counts.
#'
#' @section Losses:
#' With residuals \eqn{r_i} between the noise-free mean and the \eqn{n} observations, and weights
#' \eqn{w_i}:
#'
#' * `"sse"` is \eqn{\sum w_i r_i^2}, the default when no series has an observation model;
#' * `"rmse"` is \eqn{\sqrt{\sum w_i r_i^2 / n}};
#' * `"mae"` is \eqn{\sum w_i |r_i| / n};
#' * `"nll"` is minus the weighted sum of the log densities, the default when every series has an
#'   observation model.
#'
#' A function gets the noise-free means and the observed values, series by series and in order of
#' time, without the `NA`s. It returns one number, or a term for each observation. Terms are summed,
#' and are needed for `weights` and by the ways to choose eta that work on blocks. With `normalize`,
#' both of its arguments are divided by their series' scale.
#'
#' @param model A [compartment_model()] or a [function_model()].
#' @param data A data frame, or for a function model a numeric vector.
#' @param priors The [priors()] of the parameters to estimate. Every other parameter that the series
#'   depend on needs a value in the model.
#' @param engine How to run the model, such as [engine_ode()] or [engine_gillespie()].
#' @param time The name of the column of times, which holds numbers or dates.
#' @param t0 When the model starts: a number or a date. A formula of parameters, such as `~ -tau`,
#'   estimates it.
#' @param series The outputs to fit, in place of the automatic choice. Name an element to read an
#'   output from a column of another name, as in `c(cases = "Guinea_Cases")`.
#' @param loss `"sse"`, `"rmse"`, `"mae"`, `"nll"`, or a `function(simulated, observed)`.
#' @param weights Weights of the loss's terms: a number for each row of the data, or the name of a
#'   column. To weight series differently, give a vector or list named by series, such as
#'   `c(deaths = 10)` or `list(deaths = "quality")`. What is left out has weight 1.
#' @param normalize Whether to divide residuals by the root mean square of their series' observed
#'   values, so that series in different units count alike.
#' @param replicates For a stochastic engine or a random function model, the number of runs that a
#'   loss summarises, by default 20. They use the same random numbers for all parameter values,
#'   which makes the loss a function of those values.
#' @param replicate_summary `"mean"` or `"median"`: how the runs are summarised at each observation.
#' @param ... Must be empty.
#' @param since What a `"since_last"` count starts from: `"value"` for the series' previous value,
#'   or the times at which reports were due, such as `data$date`. A list named by series gives each
#'   its own.
#' @param origin With dates, the date at which `t` is 0.
#' @return A problem, of class `tempera_problem`. It is plain data, and can be saved. The methods
#'   follow an edit to it, such as another `$engine`, or refuse one at odds with its other parts.
#'   `as.data.frame()` gives its observations, with columns `series`, `time`, `value` and `weight`.
#' @examples
#' model <- compartment_model(
#'   infection = flow(S, I) ~ beta * S * I / 1000,
#'   flow(I, R) ~ I / 5,
#'   cases ~ Poisson(incidence(infection)),
#'   init = list(S = 998, I = 2)
#' )
#' reports <- data.frame(
#'   week = as.Date("2024-01-07") + 7 * 0:5,
#'   cases = c(21, 150, 390, NA, 71, 18)
#' )
#' calibration(model, reports, priors(beta = prior_gamma(2, 4)), time = "week")
#'
#' # The outbreak began an unknown number of days before the first report
#' calibration(
#'   model, reports, priors(beta = prior_gamma(2, 4), tau = prior_uniform(7, 30)),
#'   time = "week", t0 = ~ -tau
#' )
#' @export
calibration <- function(model, data, priors, engine = engine_ode(), time = "time", t0 = NULL,
                        series = NULL, loss = NULL, weights = NULL, normalize = FALSE,
                        replicates = NULL, replicate_summary = "mean", ..., since = NULL,
                        origin = NULL) {
  call <- rlang::current_env()
  check_no_dots(...)
  check_class(model, "tempera_model", "made by {.fn compartment_model} or {.fn function_model}")
  model <- check_format(model)
  check_given(data)
  priors <- as_priors(priors, call)
  check_flag(normalize)
  check_count(replicates, max = 1e5, allow_null = TRUE)
  replicate_summary <- check_choice(replicate_summary, c("mean", "median"))

  parts <- if (inherits(model, "tempera_function_model")) {
    given <- c(
      engine = !missing(engine), time = !missing(time), t0 = !is.null(t0),
      series = !is.null(series), since = !is.null(since), origin = !is.null(origin)
    )
    if (!is.null(replicates)) check_room_for_runs(replicates, length(data), "replicates", call)
    function_problem(model, data, priors, weights, names(which(given)), call)
  } else {
    check_engine(engine)
    table <- read_table(data, time, origin, model, call)
    timing <- list(t0 = t0, since = since, has_origin = !is.null(origin))
    compartment_problem(model, table, priors, engine, timing, series, weights, call)
  }
  if (!is.null(replicates) && !is.null(parts$engine) && !is_stochastic(parts$engine)) {
    inform_tempera(
      c(
        "{.arg replicates} is not used, since every run of a deterministic engine is the same.",
        i = "For random runs, give an {.arg engine} such as {.code engine_gillespie()}."
      ),
      "replicates"
    )
    replicates <- NULL
  }
  settings <- list(
    loss = choose_loss(loss, parts, normalize, call),
    normalize = normalize, replicates = replicates, replicate_summary = replicate_summary
  )
  problem <- structure(
    c(list(format_version = format_version), parts, settings),
    class = "tempera_problem"
  )
  check_loss_weights(problem, call)
  note_problem_step(problem)
  problem
}

function_problem <- function(model, data, priors, weights, inapplicable, call) {
  if (length(inapplicable) > 0) {
    stop_tempera("A function model takes no {.arg {inapplicable}}.", "argument", call = call)
  }
  if (!is.numeric(data)) {
    stop_argument(data, "a numeric vector, for a function model", FALSE, "data", call)
  }
  observed <- which(!is.na(data))
  if (length(observed) == 0) stop_data("{.arg data} has no values.", call)
  check_numbers(replace(data, is.na(data), 0), arg = "data", call = call)
  weights <- check_row_weights(weights %||% 1, length(data), observed, call)
  list(
    model = model, engine = NULL, priors = priors,
    observations = data.frame(
      series = "value", time = observed, value = as.double(data[observed]), weight = weights
    ),
    series = data.frame(name = "value", window = NA_real_),
    t0 = NULL, origin = NULL, output_length = length(data)
  )
}

compartment_problem <- function(model, table, priors, engine, timing, series, weights, call) {
  t0 <- timing$t0
  estimated_start <- rlang::is_formula(t0)
  start <- if (estimated_start) t0 else FALSE
  model <- update_model(model, start = start, origin = table$origin, call = call)
  model <- split_parameters(model, names(priors), call)

  series <- match_series(model, table, series, call)
  settled <- settle_parameters(model, priors, table, series, call)
  model <- settled$model
  since_last <- counts_since_last(model, vapply(series, `[[`, 1L, "output"))
  since <- read_since(timing$since, series, since_last, model, table, call)
  add_windows <- function(...) add_window(..., model, table, call)
  series <- Map(add_windows, settled$series, since_last, since)
  filled <- filled_times(table, series, names(model$strata))
  if (!timing$has_origin) check_first_row(table, filled, t0, model, call)
  if (!estimated_start) t0 <- choose_t0(t0, table, filled, call)
  check_observed_values(series, model, table, call)
  series <- add_weights(series, weights, table, call)

  used <- c(table$time_column, names(model$strata), unlist(lapply(series, `[[`, "columns")))
  parts <- list(
    model = model, engine = engine, priors = settled$priors,
    observations = observation_table(series), series = series_table(series),
    t0 = if (estimated_start) bare_formula(t0) else t0,
    origin = if (!is.null(table$origin)) .Date(as.double(table$origin)), rounding = table$rounding,
    known = known_table(series),
    time_column = table$time_column, unused_columns = setdiff(names(table$columns), used)
  )
  check_runnable(problem_simulation(parts, call), model, table, call)
  parts
}

# `span` is a value's own window, in a "since_last" series that has missing counts.
observation_table <- function(series) {
  pull <- function(field) unlist(lapply(series, `[[`, field), use.names = FALSE)
  spans <- lapply(series, function(one) one[["spans"]] %||% rep(NA_real_, length(one$time)))
  data.frame(
    series = rep(pull("name"), lengths(spans)),
    time = pull("time"), value = pull("value"), weight = pull("weight"),
    span = unlist(spans, use.names = FALSE)
  )
}

series_table <- function(series) {
  pull <- function(field) unlist(lapply(series, `[[`, field), use.names = FALSE)
  data.frame(name = pull("name"), window = pull("window"), column = pull("column"))
}

# Without its environment, which a saved problem would otherwise drag along.
bare_formula <- function(formula) {
  environment(formula) <- baseenv()
  formula
}

# Asking for no runs brings forward the engine's own objections, such as times off its grid.
check_runnable <- function(simulation, model, table, call) {
  parameters <- matrix(0, length(simulation$free), 0)
  session <- rust_session(backend_threads(1))
  result <- rust_simulate(simulation, parameters, double(), FALSE, NULL, session)
  if (any(result[["error"]]$kind == c("input", "off_grid"))) {
    clock <- if (!is.null(table$origin)) ", as days since {show_time(0, table$origin)}"
    source <- paste0("The times come from column {.field {table$time_column}}", clock, ".")
    stop_data(c("{result$message}", i = if (result$error$kind == "off_grid") source), call)
  }
  from_runs(result, model, call)
}
