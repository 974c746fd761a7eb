#' Compare posteriors
#'
#' Sets several fits side by side, beside the prior, in one table and one plot. Use it to see how
#' far an approximation is from an exact posterior, and what each cost.
#'
#' An evidence means something only beside another of the same kind, for the same data. So
#' `log_evidence` is given only for fits that share their data and either the likelihood as their
#' loss, or one loss and `eta`, or one ABC distance and tolerance. Their models and priors may
#' differ, and the difference of two log evidences is then a log Bayes factor.
#'
#' @param ... Fits or point fits, named as they should be labelled. A reference sample from
#'   elsewhere can be passed as a data frame with a column per parameter, and optionally `.weight`.
#' @param probs The probabilities of the quantiles to report.
#' @param variables Names of the parameters and derived quantities to compare; by default all.
#' @param x A comparison.
#' @return A data frame with a row for each variable of each fit, and of the prior: `variable`,
#'   `fit`, the statistics of [summary()][summary.tempera_fit], and the `runs` spent. When some
#'   evidences are comparable it also has `log_evidence`, its Monte Carlo error `log_evidence_se`,
#'   and `evidence_group`: compare evidences only within a group. `plot()` gives a ggplot of the
#'   densities.
#' @family results
#' @examples
#' coin <- function_model(function(p) rbinom(nrow(p), 10, p[, "p"]), vectorised = TRUE)
#' problem <- calibration(coin, 3, priors_uniform(p = c(0, 1)))
#' comparison <- compare_fits(
#'   loose = abc_smc(problem, distance_l1(), tolerance = 3, particles = 300, seed = 1),
#'   tight = abc_smc(problem, distance_l1(), tolerance = 0, particles = 300, seed = 1),
#'   exact = data.frame(p = qbeta(ppoints(1000), 4, 8))
#' )
#' comparison
#' plot(comparison)
#' @export
compare_fits <- function(..., probs = c(0.05, 0.5, 0.95), variables = NULL) {
  inputs <- labelled_dots(...)
  probs <- check_probs(probs)
  call <- rlang::current_env()
  is_fit <- vapply(inputs, inherits, NA, "tempera_fit")
  fits <- inputs[is_fit] <- lapply(inputs[is_fit], check_fit, call)
  samples <- Map(as_compared_sample, inputs, names(inputs), list(call))
  if (length(fits) == 0) {
    stop_tempera("Give at least one fit, as in {.code compare_fits(abc = fit, ...)}.", "argument")
  }
  known <- unique(unlist(lapply(samples[names(fits)], function(sample) colnames(sample$draws))))
  variables <- match_variables(variables, known)
  samples <- Map(keep_variables, samples, names(samples), list(variables), list(fits), list(call))

  prior_label <- if ("prior" %in% names(inputs)) "prior distribution" else "prior"
  priors <- compared_priors(fits, variables, prior_label)
  table <- rbind(
    do.call(rbind, lapply(priors, prior_row, probs)),
    do.call(rbind, lapply(unname(samples), sample_rows, probs))
  )
  table <- table[order(match(table$variable, variables)), ]
  rownames(table) <- NULL
  labels <- vapply(samples[names(fits)], `[[`, character(1), "label")
  caveats <- unlist(lapply(fits, fit_caveat))
  structure(
    add_evidences(table, fits, labels),
    class = c("tempera_comparison", "data.frame"),
    caveat = if (length(caveats) > 0) paste0(names(caveats), ": ", caveats),
    curves = compared_curves(samples, fits, priors, prior_label)
  )
}

# The dots as a list, in which an argument with no name is named after its code.
labelled_dots <- function(..., .call = rlang::caller_env()) {
  inputs <- rlang::dots_list(..., .named = TRUE)
  check_named(inputs, "...", .call)
  inputs
}

as_compared_sample <- function(x, name, call) {
  if (inherits(x, "tempera_fit")) {
    tag <- c(posterior = "", earlier = " (intermediate)", unfinished = " (unfinished)")
    label <- paste0(name, tag[[fit_status(x)]])
    return(list(label = label, draws = fit_variables(x, call = call), weights = x$weights, fit = x))
  }
  if (!(is.data.frame(x) || is.matrix(x)) || nrow(x) < 2) {
    stop_argument(x, "a fit or a data frame of draws", FALSE, name, call)
  }
  x <- as.data.frame(x)
  weights <- x[[".weight"]] %||% rep(1, nrow(x))
  if (is.numeric(x[[".log_weight"]])) weights <- exp(x$.log_weight - max(x$.log_weight))
  check_numbers(weights, min = 0, arg = paste0(name, "$.weight"), call = call)
  if (sum(weights) == 0) {
    stop_tempera("The weights of {.arg {name}} are all 0.", "argument", call = call)
  }
  list(label = name, draws = x, weights = weights / sum(weights))
}

# Gives the sample its priors too: a reference sample takes those of the fits.
keep_variables <- function(sample, name, variables, fits, call) {
  columns <- colnames(sample$draws)
  shared <- intersect(variables, columns)
  if (is.null(sample$fit)) {
    if (length(shared) == 0) {
      stop_tempera(
        "{.arg {name}} has no column named as a variable of the fits: {.code {variables}}.",
        "argument",
        call = call
      )
    }
    for (column in shared) {
      check_numbers(sample$draws[[column]], arg = paste0(name, "$", column), call = call)
    }
    warn_near_misses(setdiff(columns, shared), setdiff(variables, shared), name)
  }
  sample$draws <- as.matrix(sample$draws[, shared, drop = FALSE])
  owners <- if (is.null(sample$fit)) unname(fits) else list(sample$fit)
  sample$problems <- lapply(owners, `[[`, "problem")
  sample$priors <- do.call(c, lapply(sample$problems, function(problem) unclass(problem$priors)))
  sample
}

warn_near_misses <- function(columns, variables, name) {
  for (variable in variables) {
    column <- closest_name(variable, columns)
    if (!is.null(column)) {
      warn_tempera("Column {.code {column}} of {.arg {name}} is unused. Is it {.code {variable}}?")
    }
  }
}

sample_rows <- function(sample, probs) {
  variables <- colnames(sample$draws)
  if (length(variables) == 0) {
    return(NULL)
  }
  rows <- data.frame(
    variable = variables, fit = sample$label, summarise_sample(sample$draws, sample$weights, probs)
  )
  if (is_point(sample$fit)) rows[quantile_names(probs)] <- NA_real_
  rows$shrinkage <- shrinkage(rows, sample$problems)
  rows$mcse <- if (is.null(sample$fit)) NA_real_ else monte_carlo_errors(rows, sample$fit)
  rows$runs <- sample$fit$diagnostics$evaluations %||% NA_real_
  rows
}

# An entry per distinct prior of each variable. Where fits disagree, the label says whose it is.
compared_priors <- function(fits, variables, prior_label) {
  entries <- lapply(variables, function(variable) {
    priors <- Filter(Negate(is.null), lapply(fits, function(fit) fit$problem$priors[[variable]]))
    priors <- priors[!duplicated(priors)]
    lapply(names(priors), function(owner) {
      label <- if (length(priors) == 1) prior_label else paste("prior of", owner)
      list(variable = variable, label = label, owner = owner, prior = priors[[owner]])
    })
  })
  unlist(entries, recursive = FALSE)
}

prior_row <- function(entry, probs) {
  quantiles <- stats::setNames(as.list(q_prior(probs, entry$prior)), quantile_names(probs))
  data.frame(
    variable = entry$variable, fit = entry$label,
    mean = prior_moments(entry$prior)$mean, sd = sqrt(prior_variance(entry$prior)), quantiles,
    shrinkage = NA_real_, mcse = NA_real_, runs = NA_real_
  )
}
