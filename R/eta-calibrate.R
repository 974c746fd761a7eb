# Turns a calibration into a number. The result's elements, but `notes`, become the posterior's.
calibrate_eta <- function(choice, problem, budget) {
  blocks <- observation_blocks(problem, choice$block_length, budget$call)
  fit <- find_optimum(problem, choice$starts, budget)
  check_residuals(fit, budget$call)

  request <- list(names = as.list(names(problem$priors)), fit = c(fit$draws), blocks = blocks$index)
  calibrate <- if (choice$method == "information") match_information else match_coverage
  chosen <- calibrate(choice, fit, request, budget)
  chosen$fit <- fit
  chosen$calibration <- c(
    unclass(choice), list(blocks = blocks$count, evaluations = budget$ledger$evaluations),
    chosen$calibration
  )
  if (blocks$count < max(30, 5 * length(problem$priors))) {
    chosen$notes <- c(chosen$notes, paste(
      "Eta rests on only", blocks$count, "blocks. With so few it is uncertain, and intervals tend",
      "to cover less than they claim."
    ))
  }
  chosen
}

# Each observation's block, from 0. A block holds every series at its times.
observation_blocks <- function(problem, block_length, call) {
  observations <- problem$observations
  block <- (observation_positions(problem) - 1) %/% block_length
  weighted <- sort(unique(block[observations$weight > 0]))
  count <- length(weighted)
  needed <- length(problem$priors) + 1
  if (count < needed) {
    stop_tempera(
      c(
        "Calibrating eta needs more blocks than parameters, so at least {needed}.",
        x = "A {.arg block_length} of {block_length} gives {count} block{?s}.",
        i = "Shorten the blocks, or give {.arg eta} a number."
      ),
      "eta",
      call = call
    )
  }
  # A term of no weight is zero, so any block can hold it.
  list(index = match(block, weighted, nomatch = 1L) - 1L, count = count)
}

# Rust gives back a long calibration's work after this many seconds, to be saved.
calibration_pause <- function() 10

run_calibration <- function(budget, method, request, problem, measure) {
  announce(budget, "choosing eta")
  evaluator <- new_evaluator(problem, measure, budget$backend, budget$seed)
  request <- c(request, list(
    priors = prior_descriptions(problem$priors), seed = budget$seed,
    pause_after = calibration_pause()
  ))
  perform(budget, function(work) {
    reply <- spend(budget, rust_calibrate, method, c(request, list(work = work)), evaluator)
    c(reply$progress, reply["ledger"])
  })
}

match_information <- function(choice, fit, request, budget) {
  problem <- fit$problem
  # Finite differences magnify the solver's error.
  if (identical(problem$engine$name, "ode")) {
    problem$engine[c("rtol", "atol")] <- lapply(problem$engine[c("rtol", "atol")], min, 1e-10)
  }
  problem$replicates <- NULL
  is_likelihood <- problem$loss == "nll"
  families <- series_families(problem)[match(problem$observations$series, problem$series$name)]
  request <- c(request, list(
    observed = as.double(problem$observations$value), weights = loss_description(problem)$weights,
    families = if (is_likelihood) as.list(families) else list()
  ))
  measure <- if (is_likelihood) "arguments" else "means"
  found <- run_calibration(budget, "information", request, problem, measure)
  parameters <- data.frame(variable = names(problem$priors), sandwich_sd = found$sandwich_sds)
  list(
    eta = found$eta, calibration = list(parameters = parameters),
    notes = sprintf("%s Information matching assumes that it is not.", bound_note(fit$on_bound))
  )
}

match_coverage <- function(choice, fit, request, budget) {
  problem <- fit$problem
  counted <- which(!names(problem$priors) %in% fit$on_bound)
  if (length(counted) == 0) {
    stop_tempera(
      c(
        "The fit is on a bound of {.var {fit$on_bound}}, where no central interval can hold it.",
        i = "Widen the priors' bounds, or give {.arg eta} a number."
      ),
      "eta",
      call = budget$call
    )
  }
  request <- c(request, list(
    counted = counted - 1L, kind = if (is.function(problem$loss)) "sse" else problem$loss,
    replicates = as.integer(choice$replicates), level = as.double(choice$level)
  ))
  measure <- terms_measure(problem, budget$call)
  found <- run_calibration(budget, "bootstrap", request, problem, measure)
  failed <- report_failed_replicates(found$failed)
  coverage <- replace(rep(NA_real_, length(problem$priors)), counted, found$coverages)
  list(
    eta = found$eta, coverage = mean(found$coverages), failed = failed,
    calibration = list(parameters = data.frame(variable = names(problem$priors), coverage)),
    notes = c(
      paste0(
        "Bootstrap coverage at this eta: ",
        list_values(names(problem$priors)[counted], found$coverages), "."
      ),
      sprintf("%s Coverage is counted without it.", bound_note(fit$on_bound)), failed
    )
  )
}

report_failed_replicates <- function(failures) {
  failed <- vapply(failures, function(x) paste("Replicate", x$index, "failed:", x$reason), "")
  if (length(failed) > 0) {
    warn_tempera(
      c(
        "{length(failed)} bootstrap replicate{?s} failed, and {?was/were} left out.",
        rlang::set_names(escape_braces(utils::head(failed, 5)), "x")
      ),
      "failed_replicates"
    )
  }
  failed
}

list_values <- function(labels, values) toString(paste(labels, format_fixed(values, 2)))
