# What NA means. At 10 arrivals a day, the right mean of a count is 10 for each day that it covers.

monday <- as.Date("2024-01-01")
means <- function(...) as.vector(measure_at(arrivals_problem(...), 10))
working_weeks <- cases_at(monday + 1:28, c(10, 10, 10, 10, NA, NA, 30))

test_that("one absent row does not change what NA means", {
  model <- counts_model("since_last")
  reported <- as.vector(stats::na.omit(working_weeks$cases))
  expect_equal(means(model, working_weeks), reported)
  fewer <- working_weeks[-5, ]
  answer <- follow_advice(means(model, fewer, t0 = monday), "since = \"")
  expect_equal(means(model, fewer, t0 = monday, since = answer), reported)
  expect_equal(means(model, stats::na.omit(working_weeks), t0 = monday), reported)
})

test_that("each series can say what its NA means", {
  model <- arrivals_model(
    cases ~ incidence(arrival, "since_last"), deaths ~ incidence(arrival, "since_last")
  )
  data <- data.frame(time = c(3, 10, 12, 20), cases = c(1, 1, NA, 1), deaths = c(1, 1, NA, 1))
  due <- follow_advice(means(model, data, t0 = 0), "since = data", data = data)
  since <- list(cases = due, deaths = "value")
  expect_equal(means(model, data, t0 = 0, since = since), c(30, 70, 80, 30, 70, 100))
  expect_refusal(means(model, data, t0 = 0, since = since[1]), "`deaths` at 20")
  expect_refusal(means(model, data, t0 = 0, since = list(case = due)), "names `case`")
  for (bad in list("values", sum, NA, list(cases = mean))) {
    expect_refusal(means(model, data, t0 = 0, since = bad), "`since` must be")
  }
  expect_refusal(means(counts_model(1), cases_at(1:3), since = 1:3), "needs a series")
})

test_that("a series that changes its frequency, or skips weekends, asks for its window", {
  after <- function(gaps) unlist(lapply(gaps, function(gap) c(rep(NA, gap - 1), 10 * gap)))
  patterns <- list(
    c(rep(1, 14), 7, 7, 7), c(rep(1, 200), 7, 7), c(rep(1, 14), 7), c(1, 7, 7, rep(1, 30)),
    c(rep(1, 30), rep(2, 6)), c(rep(1, 30), 3, 4, 3, 4), c(rep(1, 30), 6, 8, rep(1, 30)),
    rep(c(1, 1, 1, 1, 3), 3), rep(c(1, 1, 1, 1, 1, 2), 6)
  )
  for (gaps in patterns) {
    data <- cases_at(seq_len(sum(gaps)), after(gaps))
    window <- follow_advice(means(counts_model(), data), "window = \"")
    expect_equal(means(counts_model(window), data), 10 * gaps)
  }
})

test_that("days that are simply missing keep the window that the advice gives", {
  for (data in list(working_weeks, stats::na.omit(working_weeks))) {
    window <- follow_advice(
      means(counts_model(), data, t0 = monday), "flow, window",
      incidence = function(flow, window) window
    )
    expect_equal(means(counts_model(window), data, t0 = monday), rep(10, 20))
  }
})

test_that("daily data with scattered missing days, or an outage, fit as they are", {
  withr::local_seed(1)
  for (lost in c(replicate(10, sample(2:100, 10), simplify = FALSE), list(40:60))) {
    data <- cases_at(monday + 1:100, replace(rep(10, 100), lost, NA))
    expect_equal(means(counts_model(), data), rep(10, 100 - length(lost)))
  }
})

test_that("no default for the clock rests on rows that are empty", {
  level <- arrivals_model(cases ~ Poisson(X))
  late <- cases_at(monday + 0:3, c(NA, 1, 1, 1))
  origin <- follow_advice(means(level, late), "origin = ")
  expect_equal(means(level, late, origin = origin), c(20, 30, 40))
  expect_equal(means(level, late[-1, ], origin = origin), c(20, 30, 40))
  expect_equal(means(level, late, origin = monday + 1), c(10, 20, 30))
  expect_equal(means(level, late, t0 = monday), c(10, 20, 30))
  expect_refusal(means(arrivals_model(cases ~ Poisson(X + t)), late, t0 = monday), "origin")
  expect_refusal(means(level, cases_at(monday + 0:4, c(1, NA, 1, NA, 1))), "Give `t0`")
  expect_refusal(means(level, cases_at(1:3), origin = monday), "`origin` must be NULL")
})

test_that("dropping empty rows, or reordering rows, never changes a likelihood in silence", {
  random_case <- function() {
    pick <- function(...) sample(list(...), 1)[[1]]
    count <- function() {
      window <- pick(NULL, NULL, "since_last", "since_last", 1)
      pick(quote(X), bquote(incidence(arrival, window = .(window))))
    }
    levels <- pick(NULL, c("a", "b"))
    rate <- pick(quote(rate), quote(rate * (2 + sin(t))))
    model <- compartment_model(
      arrival = flow(NULL, X) ~ !!rate,
      cases ~ Poisson(!!count()), deaths ~ Poisson(!!count()),
      init = list(), strata = if (!is.null(levels)) list(place = levels)
    )
    steps <- pick(rep(1, 16), rep(7, 16), sample(1:3, 16, TRUE))
    start <- pick(0, monday)
    data <- data.frame(time = rep(start + cumsum(steps), max(1, length(levels))))
    if (!is.null(levels)) data$place <- rep(levels, each = 16)
    reports <- function() {
      i <- 1:16
      kept <- pick(TRUE, stats::runif(16) > 0.2, i %% 2 == 1, i %% 7 < 5, i < 8 | i %% 4 == 0)
      rep_len(kept, nrow(data))
    }
    shared <- reports() & stats::runif(nrow(data)) > pick(0, 0.1)
    data$cases <- ifelse(shared, stats::rpois(nrow(data), 20), NA)
    data$deaths <- ifelse(shared & pick(TRUE, reports()), stats::rpois(nrow(data), 20), NA)
    list(model = model, data = data, t0 = pick(NULL, start - 7, -7))
  }

  withr::local_seed(12)
  compared <- 0
  for (trial in 1:60) {
    case <- random_case()
    loss <- function(rows) {
      tryCatch(
        loss_at(suppressMessages(arrivals_problem(case$model, case$data[rows, ], t0 = case$t0)), 3),
        tempera_error_window = function(error) NA, tempera_error_data = function(error) NA
      )
    }
    rows <- seq_len(nrow(case$data))
    empty <- which(is.na(case$data$cases))
    whole <- loss(rows)
    expect_equal(loss(sample(rows)), whole)
    dropped <- list(empty, utils::head(empty, 1), empty[stats::runif(length(empty)) < 0.5])
    fewer <- vapply(unique(dropped), function(out) as.double(loss(setdiff(rows, out))), 0)
    losses <- stats::na.omit(c(whole, fewer))
    if (length(empty) > 0 && length(losses) > 1) {
      expect_equal(max(losses), min(losses), tolerance = 1e-6)
      compared <- compared + 1
    }
  }
  expect_gt(compared, 10)
})
