# Each gives 30, but only if it finds what it reads.
local_simulators <- function(frame = parent.frame()) {
  withr::local_options(
    tempera_test_size = 30, tempera_test_hook = evalq(function() hooked, globalenv()),
    OutDec = ",", .local_envir = frame
  )
  # nolint start: object_name_linter, object_usage_linter, T_and_F_symbol_linter.
  local_script(frame = frame, {
    T <- by_default <- copied <- branched <- in_env <- in_list <- in_attribute <- 30
    lazy <- dotted <- quoted <- hooked <- by_string <- in_method <- in_formula <- 30
    edited <- c(30, 0)
    box <- new.env()
    box$f <- function() in_env
    box$self <- box
    nested <- list(list(1, f = function() in_list))
    tagged <- structure(1, f = function() in_attribute)
    expression <- quote(quoted)
    named <- called <- function() 30
    chosen <- "named"
    formula <- ~in_formula
    `first<-` <- function(x, value) value
    mean.tempera_test <- function(x, ...) in_method
    Ops.tempera_other <- function(e1, e2) 30
    .S3method("length", "tempera_registered", function(x) 30L)
    list(
      inner_argument = function(p) (function(T) T)(0) + T,
      default_argument = function(p, n = by_default) n,
      local_copy = function(p) {
        copied <- copied
        copied
      },
      branch = function(p) {
        if (p[[1]] > 2) branched <- 0
        branched
      },
      edited_copy = function(p) {
        edited[2] <- 1
        prod(edited)
      },
      environment = function(p) box$self$f(),
      list = function(p) nested[[1]]$f(),
      attribute = function(p) attr(tagged, "f")(),
      promise = (function(n) function(p) n)(lazy),
      dots = (function(...) function(p) sum(...))(dotted),
      quoted = function(p) eval(expression),
      formula = function(p) eval(formula[[2]], environment(formula)),
      string = function(p) get("by_string"),
      function_name = function(p) do.call(chosen, list()),
      hidden_function = function(p, called = 1) called(),
      replacement = function(p) {
        first(p) <- 30
        p
      },
      method = function(p) mean(structure(1, class = "tempera_test")),
      group_method = function(p) structure(1, class = paste0("tempera_", "other")) + 1,
      registered_method = function(p) length(structure(1, class = "tempera_registered")),
      option = function(p) getOption("tempera_test_size", 0),
      function_option = function(p) getOption("tempera_test_hook")(),
      option_of_r = function(p) 30 * grepl(",", format(0.5)),
      computed_name = function(p) get(paste0("by_", "default"))
    )
  })
  # nolint end
}

test_that("a simulator finds on a worker whatever it finds in the session", {
  skip_on_cran()
  local_workers(1)
  simulators <- local_simulators()
  values <- vapply(simulators, function(f) {
    problem <- calibration(function_model(f), 0, priors_uniform(a = c(0, 1)))
    prior_predictive(problem, ndraws = 1, backend = backend_future())$value
  }, 0)
  expect_equal(values, rep(30, length(simulators)), ignore_attr = TRUE)
})

test_that("a global that an inner argument hides gives one fit on threads and on workers", {
  skip_on_cran()
  local_workers(1)
  simulator <- local_script({
    T <- 30 # nolint
    function(p) rpois(1, (function(T) p[["rate"]] * T)(T)) # nolint
  })
  problem <- calibration(function_model(simulator), 27, priors(rate = prior_gamma(1, 1)))
  fit <- function(...) abc_smc(problem, distance_l1(), 0, 300, seed = 1, ...)
  on_workers <- fit(backend = backend_future())
  expect_identical(on_workers$samples, fit()$samples)
  # The posterior is Gamma(28, 31).
  expect_lt(abs(summary(on_workers)$mean - 28 / 31), 4 * summary(on_workers)$mcse)
})

test_that("a function's own variables are not among its reads, and its counters are marked", {
  f <- local_script({
    i <- total <- unused <- size <- calls <- field <- 1
    function(p) {
      calls <<- calls + 1
      total <- p$field
      for (i in seq_len(size)) total <- total + i
      vapply(total, function(unused) unused, 0)
    }
  })
  variables <- function_reads(f)$variables
  expect_identical(vapply(variables, `[[`, "", "name"), c("calls", "size"))
})

test_that("a simulator's own conditions reach handlers once, from threads and from workers", {
  simulator <- local_script(function(p) {
    signalCondition(structure(list(), class = c("heartbeat", "condition")))
    0
  })
  problem <- calibration(function_model(simulator), 0, priors_uniform(a = c(0, 1)))
  expect_identical(
    tryCatch(abc_smc(problem, distance_l1(), 0, 100), heartbeat = function(e) "caught"), "caught"
  )
  skip_on_cran()
  local_workers(1)
  beats <- 0
  withCallingHandlers(
    prior_predictive(problem, ndraws = 7, backend = backend_future()),
    heartbeat = function(condition) beats <<- beats + 1
  )
  expect_identical(beats, 7)
})

test_that("a sum of a thousand terms is scanned to its far end", {
  f <- local_script({
    innermost <- 1
    as.function(list(str2lang(paste(c("innermost", rep("1", 1000)), collapse = " + "))))
  })
  expect_identical(function_reads(f)$variables[[1]]$name, "innermost")
})
