# Times as people publish them, and advice that works for the input that it was given for.

level <- arrivals_model(cases ~ Poisson(X))
problem_at <- function(time, ..., model = level) arrivals_problem(model, cases_at(time), ...)
dates_of <- function(time) as.data.frame(problem_at(time, t0 = -1))$date
hours_of <- function(time) 24 * problem_at(time, t0 = -1)$observations$time
means <- function(problem) as.vector(measure_at(problem, 10))
london <- function(text) as.POSIXct(text, tz = "Europe/London")

test_that("ISO weeks and months stand for their last days", {
  sundays <- as.Date("2014-12-21") + 7 * 0:330
  expect_equal(dates_of(format(sundays, "%G-W%V")), sundays)
  expect_equal(dates_of(c("2020W53", "2021W1")), as.Date(c("2021-01-03", "2021-01-10")))
  expect_equal(dates_of("2020-W53-5"), as.Date("2021-01-01"))
  expect_refusal(dates_of(c("2021-W52", "2021-W53")), "\"2021-W53\" in row 2")
  ends <- as.Date(c("2020-02-29", "2020-03-31"))
  spellings <- list(c("2020-02", "2020-03"), c("Feb 2020", "March 2020"), c("2/2020", "3/2020"))
  for (months in spellings) expect_equal(dates_of(months), ends)
  monthly <- problem_at(spellings[[1]], t0 = "2020-01", model = counts_model("since_last"))
  expect_equal(means(monthly), c(290, 310))
})

test_that("rarer spellings of a date and time are read", {
  spellings <- c(
    "Tues, 1st Sept. 2020 18:00", "2020 August 31 24:00", "September 1, 2020, 6:00 PM",
    "2020-09-01t18:00:00.000 UTC", "2020-09-01T18:00+01:00[Europe/London]", "2020.9.1 18:00:00+01"
  )
  days <- vapply(spellings, function(text) as.double(dates_of(text)), 0, USE.NAMES = FALSE)
  expect_equal(days - as.double(as.Date("2020-09-01")), c(0.75, 0, 0.75, 0.75, 0.75, 0.75))
  expect_refusal(dates_of("2020-09-01T18:00+99:00"), "in row 1")
  expect_refusal(dates_of("2020-09-01T25:00"), "in row 1")
})

test_that("instants keep their spacing when the clocks change, and daily reports theirs", {
  for (start in c("2024-03-30 20:00", "2024-10-26 20:00")) {
    for (step in c(1 / 60, 1, 6, 24)) {
      hours <- step * 0:400
      instants <- london(start) + 3600 * hours
      expect_equal(hours_of(instants), hours)
      expect_equal(hours_of(rev(format(instants, "%Y-%m-%dT%H:%M:%S%z"))), hours)
      expect_equal(means(problem_at(instants, model = counts_model())), rep(10 * step / 24, 401))
    }
    mornings <- london(paste(as.Date(start) + -1:3, "09:00"))
    expect_equal(hours_of(mornings), 24 * 0:4)
    expect_equal(hours_of(format(mornings, "%Y-%m-%dT%H:%M%z")), 24 * 0:4)
  }
  expect_equal(hours_of(c("2021-01-01T00:00Z", "2021-01-01T07:30+05:30")), c(0, 2))
})

test_that("the start, inputs, events and predictions are on the data's clock", {
  instants <- london("2024-03-30 22:00") + 3600 * 0:8
  model <- compartment_model(
    flow(NULL, X) ~ 24 * rate * open, cases ~ Poisson(X + 1),
    init = list(), events = list(at_time(instants[8], X ~ 0)),
    inputs = list(open = time_series(instants[c(7, 6)], c(2, 1), outside = "hold"))
  )
  problem <- problem_at(instants, t0 = "2024-03-30T23:00+02:00", model = model)
  expect_equal(means(problem), 1 + c(10 * 1:7, 0, 20))
  expect_equal(24 * as_model_time(problem, instants[9] + 3600), 9)

  weekly <- point_fit(arrivals_problem(level, cases_at(c("2020-W53", "2021-W01"), c(70, 140))))
  expect_equal(predict(weekly, times = "2021-W03")$time[1], as.Date("2021-01-24"))
  expect_identical(at_time("2020-W53", X ~ 1), at_time(as.Date("2021-01-03"), X ~ 1))
  expect_identical(time_series("2020-02", 1), time_series(as.Date("2020-02-29"), 1))
})

test_that("one report a day at a changing hour gets advice that works", {
  text <- paste(as.Date("2024-03-29") + 0:3, c("09:13", "00:40", "23:30", "00:15"))
  for (x in list(text, london(text), paste0(sub(" ", "T", text), "+02:00"))) {
    for (model in list(counts_model(), counts_model(1))) {
      days <- follow_advice(problem_at(x, model = model), "^sub", x = x)
      expect_equal(means(problem_at(days, model = model)), rep(10, 4))
    }
  }
})

test_that("months as rounded years count over exact months", {
  for (digits in 2:4) {
    years <- round(2020 + 0:24 / 12, digits)
    window <- follow_advice(
      problem_at(years, t0 = 2019, model = counts_model()), "flow, window",
      incidence = function(flow, window) window
    )
    for (first in 1:3) {
      problem <- problem_at(
        years[-(1:first)],
        t0 = years[first], model = counts_model(window), engine = engine_difference(1 / 12)
      )
      expect_equal(means(problem), rep(10 / 12, 25 - first))
      expect_equal(as_model_time(problem, years[3]), 2020 + 2 / 12, tolerance = 1e-12)
    }
  }
})

test_that("the start that an error suggests is early enough", {
  for (first in c(2020.0301, 2020.0302, 0.01)) {
    fit <- function(t0) problem_at(first + 0:1, t0 = t0, model = counts_model(1 / 12))
    message <- gsub("\\s+", " ", conditionMessage(expect_error(fit(first))))
    t0 <- as.double(sub(".* of (\\S+) or earlier.*", "\\1", message))
    expect_equal(means(fit(t0)), rep(10 / 12, 2))
  }
})

test_that("week numbers that wrap are refused in any order, with a cure", {
  withr::local_seed(1)
  for (weeks in list(c(51, 52, 1, 2), c(40:52, 1:20), c(50:53, 1:3), c(49:51, 1:4))) {
    for (x in list(weeks, sort(weeks), rev(weeks), sample(weeks))) {
      counted_on <- follow_advice(problem_at(x, t0 = 0), "^ifelse", x = x)
      expect_equal(order(counted_on), match(weeks, x))
    }
    expect_equal(problem_at(I(weeks), t0 = 0)$observations$time, sort(weeks))
    expect_refusal(time_series(weeks, weeks), "new year")
    expect_equal(time_series(I(weeks), weeks)$time, sort(weeks))
  }
  expect_refusal(problem_at(c(27:52, 1:26)), "new year")
  expect_refusal(
    arrivals_problem(level, data.frame(month = c(1, 2, 11, 12), cases = 1), time = "month"), "new"
  )
  season <- data.frame(year = rep(2018:2019, each = 26), time = c(27:52, 1:26), cases = 1)
  season <- season[order(season$time), ]
  weeks <- follow_advice(arrivals_problem(level, season), "^pa", year = season$year, x = 1:52)
  expect_equal(hours_of(weeks), 168 * 0:51)
  by_year <- arrivals_model(cases ~ Poisson(X), strata = list(year = c("2018", "2019")))
  both <- data.frame(year = rep(2018:2019, each = 3), time = 1:3, cases = 1)
  expect_equal(means(arrivals_problem(by_year, both)), 10 * both$time)
  for (days in list(1:52, 53:1, (1:52)[-20], c(1, 7, 14, 52))) {
    expect_equal(problem_at(days, t0 = 0)$observations$time, sort(days))
  }
})

test_that("years of the first century are refused wherever dates are taken", {
  text <- c("22/03/14", "29/03/14")
  spoilt <- list(as.Date(text, "%d/%m/%Y"), as.Date(text), c("0014-03-22", "0014-03-29"))
  for (x in spoilt) {
    expect_refusal(dates_of(x), "year had two digits.*%d/%m/%y")
    expect_refusal(time_series(x, 1:2), "year had two digits")
    expect_refusal(problem_at(as.Date("2014-03-22"), t0 = x[1]), "year had two digits")
  }
  expect_equal(hours_of(as.Date(text, "%d/%m/%y")), c(0, 168))
  expect_equal(hours_of(I(spoilt[[1]])), c(0, 168))
  expect_equal(hours_of(I(spoilt[[3]])), c(0, 168))
})

test_that("the conversion that an error suggests gives the dates", {
  sundays <- as.Date("2021-03-21") + 7 * 0:2
  convert <- function(x, pattern) dates_of(follow_advice(dates_of(x), pattern, x = x))
  for (format in c("%d/%m/%y", "%m-%d-%y", "%d.%m.%y", "%d-%b-%y")) {
    expect_equal(convert(format(sundays, format), format), sundays)
  }
  expect_equal(convert(c("01.02.2024", "01.03.2024"), "%m.%d"), as.Date("2024-01-02") + 0:1)
  expect_equal(convert(format(sundays, "%G-%V"), "^sub"), sundays)
  expect_equal(convert(as.double(format(sundays, "%G%V")), "-W"), sundays)
  expect_equal(convert(c(202012, 202101), "\"-\""), as.Date(c("2020-12-31", "2021-01-31")))
  expect_equal(convert(as.double(format(sundays, "%Y%m%d")), "^as.Date"), sundays)
  sheet <- data.frame(date = 44276 + 7 * 0:2, cases = 1)
  converted <- follow_advice(arrivals_problem(level, sheet, time = "date"), "^as", x = sheet$date)
  expect_equal(converted, sundays)
})

test_that("dates as the names of columns get the code that makes rows of them", {
  model <- arrivals_model(cases ~ Poisson(X), strata = list(place = c("a", "b")))
  headers <- c("2021-01-17,2021-01-24", "1/17/2021,1/24/2021", "2021-W02,2021-W03")
  for (header in paste0("place,", headers)) {
    for (check in c(TRUE, FALSE)) {
      wide <- read.csv(text = c(header, "a,1,2", "b,3,4"), check.names = check)
      long <- follow_advice(arrivals_problem(model, wide), "^reshape", data = wide)
      read <- as.data.frame(arrivals_problem(model, long))
      expect_equal(read$value, 1:4)
      expect_equal(read$date, as.Date("2021-01-17") + c(0, 7, 0, 7))
    }
  }
})
