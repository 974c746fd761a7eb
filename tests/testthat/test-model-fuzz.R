# Whatever it is given, the model language gives a result or one of the package's own errors.

any_of <- function(x) x[sample.int(length(x), 1)]

odd_values <- list(
  NULL, NA, NaN, Inf, -Inf, -1, 0, 1, 2.5, 1e300, TRUE, "", "a", "100%s {x}", "\u00e9", "\xff",
  NA_character_, character(), double(), 1:3, c(a = 1), c(a = NA), c(young = 1), c(a = 1, a = 2),
  list(), list(1), list(a = "x"), list(a = NULL), list(a = list(1)), list(a = 1:2), list(S = 1),
  list(age = NA), data.frame(), data.frame(a = 1:2), data.frame(a = c("x", "y")), diag(2),
  data.frame(a = I(diag(2))), factor("a"), 1i, raw(1), mean, globalenv(), quote(a), quote(a + b),
  ~a, a ~ b, ~ S + t, as.Date("2020-01-01"), as.Date(NA), as.POSIXct("2020-01-01", "UTC"),
  as.difftime(1, units = "days"), expression(1), array(1, c(1, 1, 1)), table(c("young", "old"))
)

# The message of an error or warning that is not the package's, or nothing.
foreign_condition <- function(code, input) {
  foreign <- function(condition) {
    if (!inherits(condition, c("tempera_error", "tempera_warning")) ||
          grepl("do not fit together", conditionMessage(condition))) {
      paste(conditionMessage(condition), "<-", expression_text(input))
    }
  }
  tryCatch(
    {
      suppressMessages(code)
      NULL
    },
    error = foreign, warning = foreign
  )
}

use_model <- function(model) {
  format(model)
  unset <- unset_parameters(model)
  parameters <- stats::setNames(rep(0.5, length(unset)), unset)
  simulate(model, times = 1:2, parameters = parameters, engine = any_of(all_engines())[[1]])
}

random_call <- function(depth) {
  if (depth == 0 || runif(1) < 0.3) {
    names <- c("S", "I", "a", "m", "v", "f", "t", "t0", "y", "age", "old", "...", "..1", "% {x}")
    usual <- c(lapply(names, as.name), list(1, 2, "age", "old", rlang::missing_arg()))
    return(any_of(if (runif(1) < 0.9) usual else odd_values))
  }
  heads <- c(
    "+", "-", "*", "/", "(", "[", "[", "%*%", "t", "sum", "min", "pmax", "ifelse", "if", "log", "!",
    "round", "choose", "incidence", "cumulative", "gamma_noise", "Poisson", "Normal", "c", ":",
    "::", "flow", "~", "{", "$", "function"
  )
  count <- sample(0:3, 1, prob = c(1, 8, 10, 2))
  arguments <- do.call(c, lapply(rep(depth - 1, count), random_call))
  if (length(arguments) > 0 && runif(1) < 0.2) {
    names(arguments) <- sample(c("", "age", "over", "window", "x"), length(arguments), TRUE)
  }
  head <- if (runif(1) < 0.97) lapply(any_of(heads), as.name) else random_call(1)
  list(as.call(c(head, arguments)))
}

test_that("random formulas give a model or a classed error", {
  withr::local_seed(1)
  ages <- c("young", "old")
  found <- lapply(seq_len(as.integer(Sys.getenv("TEMPERA_FUZZ_CASES", 150))), function(i) {
    part <- function() random_call(sample(0:2, 1))
    left <- any_of(list(
      list(quote(y)), list(quote(y)), list(quote(flow(I, S))), part(),
      list(as.call(c(quote(flow), part(), part()))),
      list(as.call(c(quote(transfer), part(), "age"))),
      list(as.call(c(quote(flow), quote(I), quote(S), stages = part())))
    ))[[1]]
    formula <- eval(as.call(c(quote(`~`), left, random_call(3))))
    foreign_condition(use_model(compartment_model(
      f = flow(S, I) ~ a * S, z ~ m * v, if (i %% 5 != 0) formula,
      init = if (i %% 5 == 0) list(formula) else list(S = 5),
      strata = if (i %% 2 == 0) list(age = ages),
      parameters = if (i %% 2 == 0) list(m = by_level(1:4, ages), v = c(young = 1, old = 2))
    )), formula)
  })
  expect_equal(as.character(unlist(found)), character())
})

test_that("odd arguments give a result or a classed error", {
  withr::local_seed(2)
  base <- list(flow(S, I) ~ a * S, init = list(S = 5), parameters = list(a = 1))
  with_events <- function(x) use_model(do.call(compartment_model, c(base, events = list(x))))
  with_inputs <- function(u) use_model(compartment_model(y ~ u, inputs = list(u = u)))
  model <- do.call(compartment_model, base)
  cases <- list(
    list(compartment_model, base, c(names(formals(compartment_model))[-1], "x"), use_model),
    list(simulate, list(model, times = 1:2), names(formals(simulate.tempera_model))[-1], dim),
    list(at_time, list(time = 1, I ~ 1, every = 1), c("time", "every", "until", "S"), with_events),
    list(time_series, list(time = 0, value = 1, outside = "hold"), c("time", "value"), with_inputs)
  )
  full <- nzchar(Sys.getenv("TEMPERA_FUZZ_CASES"))
  found <- character()
  for (case in cases) {
    for (argument in case[[3]]) {
      for (value in if (full) odd_values else sample(odd_values, 8)) {
        arguments <- replace(case[[2]], argument, list(value))
        found <- c(found, foreign_condition(
          case[[4]](do.call(case[[1]], arguments, quote = TRUE)), arguments[argument]
        ))
      }
    }
  }
  expect_equal(found, character())
})

test_that("a model with a part missing or changed never crashes R", {
  withr::local_seed(3)
  model <- compartment_model(
    f = flow(S, I, stages = 2) ~ u * S, y ~ Poisson(incidence(f)),
    init = list(S = 5), inputs = list(u = time_series(0:2, 1:3)), events = list(at_time(1, S ~ 3))
  )
  damage <- function(x) {
    if (is.list(x) && length(x) > 0 && runif(1) < 0.9) {
      i <- sample.int(length(x), 1)
      x[[i]] <- damage(x[[i]])
      x
    } else if (is.integer(x) && length(x) > 0) {
      replace(x, sample.int(length(x), 1), any_of(c(-1L, 0L, 3L, 999L, NA)))
    } else {
      any_of(list(NULL, x[-1], "a", NaN))[[1]]
    }
  }
  outcomes <- vapply(1:200, function(i) {
    model <- structure(as.list(damage(unclass(model))), class = class(model))
    outcome <- tryCatch(
      simulate(model, times = 1:2, engine = any_of(all_engines())[[1]]),
      error = identity
    )
    inherits(outcome, c("data.frame", "tempera_error"))
  }, NA)
  expect_true(all(outcomes))
  model <- structure(unclass(model)[names(model) != "init"], class = class(model))
  expect_error(simulate(model, times = 1:2), "damaged", class = "tempera_error")
})
