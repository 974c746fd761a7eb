# Methods of a point fit. It has a posterior's shape, with one draw, so coef() and predict() serve.

#' @export
print.tempera_point <- function(x, ...) {
  print_page(point_page(x))
  invisible(x)
}

point_page <- function(fit) {
  fit <- check_format(fit)
  failures <- fit$diagnostics$failures
  list(
    title = fit_title(fit),
    facts = c(
      Loss = paste0(format(fit$loss, digits = 7), " (", loss_text(fit$problem), ")"),
      Starts = paste(sum(reaches_least(fit)), "of", nrow(fit$starts), "reached that loss"),
      `Model runs` = format_count(fit$diagnostics$evaluations),
      Seed = format_setting(fit$seed)
    ),
    table = format_table(point_table(fit)),
    notes = c(
      fit_caveat(fit),
      sprintf("Failed runs (%s): %s", format_count(failures$count), failures$cause),
      fit$diagnostics$notes
    )
  )
}

point_table <- function(fit, variables = NULL) {
  estimates <- fit_variables(fit, variables)
  table <- data.frame(variable = colnames(estimates), value = c(estimates))
  table$determined <- are_determined(fit, table$variable)
  table
}

reaches_least <- function(fit) {
  fit$starts$.loss - fit$loss <= 1e-5 * abs(fit$loss) + 1e-12
}

#' @rdname point_fit
#' @export
summary.tempera_point <- function(object, ...) {
  check_no_dots(...)
  object <- check_format(object)
  new_summary(point_table(object), fit_caveat(object))
}

#' @rdname point_fit
#' @importFrom stats logLik
#' @export
logLik.tempera_point <- function(object, ...) {
  check_no_dots(...)
  object <- check_format(object)
  problem <- object$problem
  if (!identical(problem$loss, "nll") || has_stochastic_engine(problem)) {
    stop_tempera(
      c(
        "Only a fit of loss {.val nll} with a deterministic engine has a log-likelihood.",
        i = "The least loss is the fit's {.field loss}; see also {.fn log_likelihood}."
      ),
      "likelihood"
    )
  }
  warn_if_unfinished(object)
  nobs <- sum(problem$observations$weight > 0)
  df <- ncol(object$draws) - (object$diagnostics[["redundant"]] %||% 0L)
  structure(-object$loss, df = df, nobs = nobs, class = "logLik")
}

#' @export
vcov.tempera_point <- function(object, ...) stop_no_uncertainty()

#' @export
confint.tempera_point <- function(object, parm, level, ...) stop_no_uncertainty()

stop_no_uncertainty <- function(call = rlang::caller_env()) {
  stop_tempera(
    c(
      "A point fit has no uncertainty.",
      i = "Use {.fn gibbs_posterior} or {.fn bayes_posterior} on the same problem."
    ),
    "argument",
    call = call
  )
}
