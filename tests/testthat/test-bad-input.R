withr::local_options(tempera.threads = 1, `rlang:::disable_trace_capture` = TRUE)
objects <- good_objects()

bad_values <- list(
  na = NA, nan = NaN, infinite = Inf, empty = numeric(), text = "caf\u00e9 %s {x}",
  list = list(1, "a"), negative = -1
)

# The values above that are good for some arguments, by argument or by function and argument.
allowed <- list(
  infinite = c("max_runs", "max_time", "upper", "d_prior x", "p_prior q"),
  negative = c(
    "location",
    "seed", "lower", "upper", "mean", "meanlog", "t0", "at_time time", "at_time until", "d_prior x",
    "p_prior q", "plot.tempera_table tolerance"
  ),
  empty = c("init", "parameters", "strata", "d_prior x", "p_prior q", "q_prior p"),
  na = c("d_prior x", "p_prior q", "q_prior p"),
  nan = c("d_prior x", "p_prior q", "q_prior p"),
  text = "checkpoint",
  list = c("eta_bootstrap starts", "eta_information starts")
)

# Arguments whose errors name the part at fault instead.
named_by_part <- c("init", "start", "starts", "upper", "outputs", "plot.tempera_table distance")

# These share one check among all functions, so one bad value shows that it is called.
shared_arguments <- c(
  "problem", "seed", "backend", "progress", "max_runs", "max_time", "checkpoint"
)

names_cause <- function(outcome, argument, name) {
  by_part <- any(c(argument, paste(name, argument)) %in% named_by_part)
  !grepl("^RAW|^accepted", outcome) && (by_part || grepl(argument, outcome, fixed = TRUE))
}

# A line for each way of spoiling `call` that gets no tempera_error naming the argument.
unrefused <- function(call) {
  name <- as.character(call[[1]])
  definition <- get(name, objects)
  call <- match.call(definition, call)
  arguments <- setdiff(names(formals(definition)), c("...", "row.names", "optional"))
  if (grepl(".tempera_", name, fixed = TRUE)) arguments <- arguments[-1]
  spoilt <- list(`nonsense unknown` = rlang::call_modify(call, nonsense = "?"))
  for (argument in arguments) {
    is_good <- vapply(allowed, function(x) any(c(argument, paste(name, argument)) %in% x), NA)
    kinds <- setdiff(names(bad_values), names(which(is_good)))
    if (argument %in% shared_arguments && name != "abc_smc") kinds <- "na"
    for (kind in kinds) spoilt[[paste(argument, kind)]] <- replace(call, argument, bad_values[kind])
    if (rlang::is_missing(formals(definition)[[argument]]) && name != "at_time") {
      spoilt[[paste(argument, "missing")]] <- call[names(call) != argument]
    }
  }
  # Their dots take any name.
  if (name %in% c("at_time", "compartment_model")) spoilt <- spoilt[-1]
  outcomes <- vapply(spoilt, outcome_of, "", objects)
  refused <- mapply(names_cause, outcomes, sub(" .*", "", names(spoilt)), name)
  paste(name, names(spoilt), "gave:", outcomes)[!as.logical(refused)]
}

test_that("the table has a working call of every export", {
  exports <- getNamespaceExports("tempera")
  if (isNamespaceLoaded("pkgload") && pkgload::is_dev_package("tempera")) {
    path <- getNamespaceInfo("tempera", "path")
    exports <- parseNamespaceFile(basename(path), dirname(path))$exports
  }
  expect_equal(setdiff(exports, vapply(good_calls, rlang::call_name, "")), character())
  outcomes <- vapply(good_calls, outcome_of, "", objects)
  expect_equal(paste(good_calls, outcomes)[outcomes != "accepted"], character())
})

test_that("a bad, missing or unknown argument gets an error that names it", {
  expect_equal(unlist(lapply(good_calls, unrefused)), character())
})

test_that("an edited or cut object is refused or still works, and never gives a raw error", {
  uses <- list(
    problem = alist(capture.output(print(x)), abc_rejection(x, distance, 20, runs = 20)),
    fit = alist(capture.output(print(x)), as.data.frame(x), predict(x, ndraws = 2)),
    unfinished = alist(resume(x, max_runs = 1e4)),
    runs = alist(abc_rejection(x, distance, quantile = 0.5)),
    model = alist(simulate(x, times = 1:2), calibration(x, reports, beliefs)),
    prior = alist(format(x), d_prior(1, x))
  )
  edits <- list(
    dropped = function(part) NULL, text = function(part) "x",
    halved = function(part) utils::head(part, NROW(part) %/% 2)
  )
  for (kind in names(uses)) {
    outcomes <- character()
    for (part in names(objects[[kind]])) {
      for (edit in names(edits)) {
        x <- unclass(objects[[kind]])
        x[[part]] <- edits[[edit]](x[[part]])
        scope <- rlang::env(objects, x = structure(x, class = class(objects[[kind]])))
        outcomes <- c(outcomes, paste(vapply(uses[[kind]], outcome_of, "", scope), part, edit))
      }
    }
    expect_equal(grep("^RAW", outcomes, value = TRUE), character(), label = kind)
    expect_match(outcomes, "damaged", all = FALSE)
  }
})

test_that("a truncated file is refused", {
  file <- withr::local_tempfile(fileext = ".rds")
  saveRDS(objects$unfinished, file)
  writeBin(readBin(file, "raw", file.size(file) %/% 2), file)
  expect_error(resume(file), class = "tempera_error")
})

test_that("a problem with nothing to estimate has a likelihood, and no posterior", {
  fixed <- calibration(objects$model, objects$reports, priors())
  expect_equal(log_likelihood(fixed, c(beta = 0.3)), log_likelihood(objects$problem, c(beta = 0.3)))
  calls <- alist(
    bayes_posterior(fixed), point_fit(fixed), abc_smc(fixed, distance_l1(), 5),
    reference_table(fixed, 10), abc_rejection(fixed, distance_l1(), 5, runs = 10)
  )
  for (call in calls) expect_refusal(eval(call), "nothing to estimate")
})

test_that("names with percent signs, braces and accents stay text", {
  skip_if_not(l10n_info()[["UTF-8"]])
  odd <- c(rate = "d\u00e9bit %s %n", seen = "cas {vus} 100%", level = "\u00e2g\u00e9s %d")
  output <- rlang::new_formula(as.name(odd[["seen"]]), quote(Poisson(X)))
  build <- function(rate) {
    compartment_model(
      flow(NULL, X) ~ !!rate, output,
      init = list(), strata = list(age = odd[["level"]])
    )
  }
  rate <- as.name(odd[["rate"]])
  data <- stats::setNames(data.frame(1:2, odd[["level"]], c(3, 7)), c("time", "age", odd[["seen"]]))
  beliefs <- stats::setNames(list(prior_uniform(1, 9)), odd[["rate"]])
  problem <- calibration(build(rate), data, beliefs)
  fit <- bayes_posterior(problem, particles = 100, seed = 1)
  expect_equal(summary(fit)$variable, odd[["rate"]])
  expect_output(print(problem), odd[["seen"]], fixed = TRUE)
  expect_output(print(fit), odd[["rate"]], fixed = TRUE)
  expect_match(names(predict(fit, ndraws = 2)), odd[["level"]], fixed = TRUE, all = FALSE)

  expect_refusal(calibration(build(rate), data, priors()), odd[["rate"]])
  expect_refusal(point_fit(calibration(build(call("-", rate)), data, beliefs)), odd[["rate"]])
  data[[3]] <- -1
  expect_refusal(calibration(build(rate), data, beliefs), "cas \\{vus\\} 100% has -1")
})

test_that("huge requests are refused under a cap of 2 GB", {
  skip_on_cran()
  skip_if_not(Sys.info()[["sysname"]] == "Linux" && nzchar(Sys.which("prlimit")))
  calls <- alist(
    bayes_posterior(problem, particles = 1e7), gibbs_posterior(problem, 1, particles = 2e9),
    abc_smc(problem, distance_l1(), 5, particles = 1e7), point_fit(problem, starts = 2e9),
    abc_mcmc(problem, distance_l1(), 5, iterations = 2e9), reference_table(problem, 7e7),
    particle_mcmc(noisy, iterations = 2e6), log_likelihood(noisy, c(beta = 1), 2e9),
    simulate(model, 1e6, times = 1:90), simulate(model, 2e9, times = 1),
    predict(fit, ndraws = 2e9), predict(fit, times = 1:400, ndraws = 1e6), r_prior(2e9, prior),
    simulate(function_model(function(p) 1:1000), 4e5, parameters = c(a = 1)),
    calibration(function_model(identity), 1:5000, priors(a = prior), replicates = 1e5)
  )
  needed <- mget(c("model", "problem", "noisy", "fit", "prior"), objects)
  outcomes <- in_new_process(bquote({
    system2("prlimit", c("--as=2000000000", "--pid", Sys.getpid()))
    options(tempera.threads = 1)
    refusal <- function(call) {
      tryCatch(class(eval(call, .(needed)))[1], tempera_error = conditionMessage)
    }
    vapply(.(calls), refusal, "")
  }))
  expect_match(outcomes, "memory|at most|limit|too large")
})

test_that("a panic in Rust is reported as our bug, with its place", {
  # No entry can ask for this: it splits the values into groups of none.
  panic <- function() from_rust(rust_summarise_replicates("mean", 1, 0L))
  error <- expect_error(panic(), "bug in tempera", class = "tempera_error_bug")
  expect_match(conditionMessage(error), "[.]rs:[0-9]+")
  expect_no_match(conditionMessage(error), "damaged")
  expect_equal(from_rust(rust_summarise_replicates("mean", c(1, 3), 2L)), 2)
})
