# Where each parameter comes from: a prior, a value in the model, or a column of the data.

as_priors <- function(priors, call) {
  check_given(priors, call = call)
  if (!is_prior_set(priors)) {
    stop_argument(priors, "a set of priors from `priors()`", FALSE, "priors", call)
  }
  priors <- collect_priors(priors, call)
  for (prior in priors) check_prior(prior, call = call)
  priors
}

# Gives the `model` with constants from the data, a prior for each free slot, and the `series` with
# their known values.
settle_parameters <- function(model, priors, table, series, call) {
  slots <- lapply(stats::setNames(nm = names(priors)), function(name) parameter_slots(model, name))
  outputs <- vapply(series, `[[`, 1L, "output")
  needed <- needed_parameters(model, outputs)
  values <- model$parameter_values
  open <- setdiff(unset_parameters(model), unlist(slots))
  unused <- names(priors)[lengths(slots) == 0]

  constants <- lapply(stats::setNames(nm = intersect(needed$dynamics, open)), function(slot) {
    constant_from_data(slot, model, table, unused, call)
  })
  if (length(constants) > 0) model <- update_model(model, parameters = constants, call = call)
  open <- setdiff(intersect(needed$outputs, open), names(constants))
  if (length(open) > 0) {
    is_open <- names(values) %in% open
    series <- Map(function(one, read) {
      add_known(one, unique(read[is_open[read]]), model, table, unused, call)
    }, series, leaves_by_output(model, outputs, "parameter"))
  }
  if (length(unused) > 0) stop_unused_prior(unused[1], model, call)
  warn_overridden_columns(setdiff(unlist(needed), c(open, unlist(slots))), values, table)
  list(model = model, priors = spread_priors(priors, slots), series = series)
}

# A level's own prior wins over the one for all levels.
spread_priors <- function(priors, slots) {
  owner <- rep(seq_along(slots), lengths(slots))
  slots <- as.character(unlist(slots, use.names = FALSE))
  own <- slots == names(priors)[owner]
  chosen <- owner[order(!own)][match(unique(slots), slots[order(!own)])]
  structure(unclass(priors)[chosen], names = unique(slots), class = "tempera_priors")
}

level_suffix <- function(slot) substring(slot, nchar(base_name(slot)) + 1)

# A parameter that drives the dynamics can come from a column only if it never changes.
constant_from_data <- function(slot, model, table, unused, call) {
  column <- stats::na.omit(column_named(c(slot, base_name(slot)), table))[1]
  if (is.na(column)) stop_unset(slot, model, table, unused, call)
  values <- column_numbers(table, column, call)
  if (column == base_name(slot) && column != slot) {
    levels <- table_levels(model$strata, table, call)
    wanted <- strsplit(gsub("^\\[|\\]$", "", level_suffix(slot)), ", ?")[[1]]
    matched <- Reduce(`+`, lapply(levels, `%in%`, wanted), 0)
    values <- values[matched == length(wanted)]
  }
  distinct <- unique(values[!is.na(values)])
  if (length(distinct) == 0) stop_unset(slot, model, table, unused, call)
  if (length(distinct) > 1) {
    stop_data(
      c(
        "Column {.field {column}} changes (from {distinct[1]} to {distinct[2]}), but parameter
         {.var {slot}} drives the model between the rows too.",
        i = "If it changes with time, give it to the model as a {.fn time_series} in {.arg inputs}.
             If it changes by level, give its values in the model's {.arg parameters}."
      ),
      call
    )
  }
  distinct
}

# `positions` are those of the parameters that the series needs from the data.
add_known <- function(series, positions, model, table, unused, call) {
  slots <- names(model$parameter_values)[positions]
  suffix <- level_suffix(series$name)
  columns <- vapply(slots, function(slot) {
    # A long table gives the values beside the series' own rows, so they are for its own level.
    alike <- if (level_suffix(slot) %in% c("", suffix)) paste0(base_name(slot), c(suffix, ""))
    column <- stats::na.omit(column_named(unique(c(alike, slot)), table))[1]
    if (is.na(column)) stop_unset(slot, model, table, unused, call)
    as.character(column)
  }, "", USE.NAMES = FALSE)
  series$columns <- c(series$columns, columns)
  series$known <- unname(Map(function(slot, position, column) {
    values <- column_numbers(table, column, call)
    advice <- c(i = "{.field {series$column}} has a value there, and needs it. Fill it in, or set
      that value to {.code NA} too.")
    stop_at_row(column, values, series$rows[is.na(values[series$rows])], advice, call)
    # Rows with no observation, such as tests planned for next week, serve forecasts.
    rows <- c(series$rows, series$blank_rows[!is.na(values[series$blank_rows])])
    list(
      parameter = as.integer(position - 1), values = values[series$rows],
      rows = data.frame(
        series = series$name, parameter = slot, time = table$time[rows], value = values[rows]
      )
    )
  }, slots, positions, columns))
  series
}

# The known values of all the series, or NULL.
known_table <- function(series) {
  known <- unlist(lapply(series, `[[`, "known"), recursive = FALSE, use.names = FALSE)
  do.call(rbind, lapply(known, `[[`, "rows"))
}

stop_unset <- function(slot, model, table, unused, call) {
  prior <- closest_name(slot, unused) %||% closest_name(base_name(slot), unused)
  column <- closest_name(base_name(slot), setdiff(names(table$columns), model$outputs$base))
  valued <- setdiff(base_name(names(which(!is.na(model$parameter_values)))), base_name(slot))
  usage <- parameter_usage(model, base_name(slot))
  stop_tempera(
    c(
      "Parameter {.var {slot}} has no prior and no value.",
      i = if (length(usage) > 0) "It appears in {.code {usage}}.",
      i = if (!is.null(prior)) {
        "Did you mean {.var {prior}}, which has a prior but is not used?"
      } else if (!is.null(column) && nchar(column) > 2) {
        "If column {.field {column}} holds its values, name that column {.field {base_name(slot)}}."
      },
      if (is.null(prior) && nchar(slot) > 2) suggest_name(slot, valued),
      i = if (length(unused) > 0 && is.null(prior)) "The model has no {.var {unused}}."
    ),
    "parameter",
    call = call
  )
}

stop_unused_prior <- function(name, model, call) {
  slots <- names(model$parameter_values)
  role <- if (name %in% c(model$outputs$name, model$outputs$base)) {
    "It is a compartment or an output. To estimate where a compartment starts, write its
     {.arg init} as a formula, such as {.code I ~ I0}, and give that parameter the prior."
  } else if (name %in% c(names(model[["matrices"]]), names(model[["inputs"]]))) {
    "Matrices and inputs are fixed. Estimate a parameter that multiplies it."
  } else if (length(slots) > 0) {
    "The parameters are {.var {slots}}."
  }
  stop_tempera(
    c(
      "There is a prior for {.var {name}}, which is not a parameter of the model.",
      i = role, suggest_name(name, unique(c(base_name(slots), slots)))
    ),
    "parameter",
    call = call
  )
}

warn_overridden_columns <- function(slots, values, table) {
  for (slot in intersect(slots[!is.na(values[slots])], names(table$columns))) {
    column <- table$columns[[slot]]
    if (is.numeric(column) && any(column != values[[slot]], na.rm = TRUE)) {
      warn_tempera(
        c(
          "Column {.field {slot}} is not used, since the model sets {.var {slot}} to
           {values[[slot]]}.",
          i = "To use the column, leave {.var {slot}} out of the model's {.arg parameters}."
        ),
        "data"
      )
    }
  }
}
