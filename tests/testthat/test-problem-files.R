# What read.csv() makes of files as people save them.

model <- arrivals_model(cases ~ incidence(arrival, window = 7))
days <- as.Date("2024-02-26") + 7 * 0:3
cases <- c(310, 850, 3806, 6748)

from_file <- function(dates = days, values = cases, header = "date,cases", sep = ",", ...) {
  lines <- c(header, paste(dates, values, sep = sep))
  as.data.frame(arrivals_problem(model, read.csv(text = lines, ...), time = "date"))
}

clean <- data.frame(series = "cases", time = 7 * 0:3, value = cases, weight = 1, date = days)

test_that("text dates with one meaning are read, also from factors", {
  spellings <- list(
    c("2024/2/26", "2024/3/4", "2024/3/11", "2024/3/18"),
    c("26/02/2024", "04/03/2024", "11/03/2024", "18/03/2024"),
    c("2/26/2024", "3/4/2024", "3/11/2024", "3/18/2024"),
    c("26.02.2024", "4.3.2024", "11.03.2024", "18.03.2024"),
    c("26 Feb 2024", "04-MAR-2024", "11th March 2024", "Mon 18 Mar 2024"),
    paste0("\"", c("Feb 26", "March 4", "Mar. 11", "Mar 18"), ", 2024\""),
    paste0(days, "T00:00:00Z"), paste0(" ", days, " 00:00")
  )
  for (dates in spellings) {
    expect_equal(from_file(dates), clean)
    expect_equal(from_file(dates, stringsAsFactors = TRUE), clean)
  }
})

test_that("dates that could mean two things, or nothing, are refused", {
  expect_refusal(from_file(paste0("01/0", 1:4, "/2024")), "\"01/02/2024\" in row 2.*the month")
  expect_refusal(from_file(format(days, "%d/%m/%y")), "four-digit year.*as.Date")
  expect_refusal(from_file(c(format(days[-4]), "2024-02-30")), "\"2024-02-30\" in row 4")
  expect_refusal(from_file(c(format(days[-4]), "Total")), "\"Total\" in row 4")
  expect_refusal(from_file(format(days, "%Y%m%d")), "20240226 in row 1.*%Y%m%d")
  expect_refusal(from_file(as.numeric(days) + 25569), "1899-12-30")
})

test_that("times that were spoilt before they arrived are refused", {
  refused <- function(time, pattern) {
    expect_refusal(arrivals_problem(model, data.frame(time, cases), t0 = -9), pattern)
  }
  refused(as.Date(format(days, "%d/%m/%Y")), "day seems to have been read as the year")
  refused(c(51, 52, 1, 2), "1 in row 3.*follows 52")
})

test_that("saved row numbers are not taken for a compartment", {
  data <- read.csv(text = capture.output(write.csv(data.frame(time = 7 * 1:4, cases))))
  expect_refusal(arrivals_problem(model, data), "X matches an output.*row numbers")
  expect_equal(arrivals_problem(model, data, series = "cases")$observations$value, cases)
})

test_that("levels, matrices and covariates are taken as read.csv() gives them", {
  ages <- c("0-9", "10 and over")
  file <- function(...) read.csv(text = c(...))
  model <- compartment_model(
    force ~ u * contacts %*% (I / N),
    strata = list(age = ages),
    parameters = list(
      contacts = file(",10 and over,0-9", "0-9,1,2", "10 and over,4,3"),
      N = file("age,people", "10 and over,100", "0-9,300"), I = stats::setNames(c(0, 10), ages)
    ),
    inputs = list(u = time_series(c("26 Feb 2024", "18 Mar 2024"), 1:2))
  )
  expect_equal(row_values(simulate(model, times = days[1])), c(0.1, 0.4))
  data <- data.frame(time = days[1], age = c("0-9 ", "10\u00a0and  over"), force = 1:2)
  problem <- calibration(model, data, priors(), t0 = days[1])
  expect_equal(problem$observations$series, paste0("force[", ages, "]"))
  expect_identical(at_time("2024-02-26", X ~ 1), at_time(days[1], X ~ 1))
})

test_that("numbers in text or factors keep their values, and blanks are missing", {
  expect_equal(from_file(colClasses = "factor"), clean)
  expect_equal(from_file(values = paste0(cases, "\u00a0")), clean)
  for (blank in c("", " ", "N/A", "#N/A")) {
    expect_equal(from_file(values = c(cases[-4], blank), colClasses = "character"), clean[-4, ])
  }
  expect_equal(from_file(c(format(days), "", ""), c(cases, "", "")), clean)
})

test_that("separators in numbers are refused with their cure", {
  refused <- function(values, pattern) expect_refusal(from_file(values = values), pattern)
  refused(c(310, 850, "\"3,806\"", "\"6,748\""), "cases has \"3,806\" in row 3.*thousands")
  refused(c(310, 850, "3.806", "6.748"), "cases has 3.806 in row 3.*thousands")
  refused(c(310, 850, "3 806", "6 748"), "\"3 806\" in row 3.*thousands")
  refused(c("\"0,5\"", 1, 2, 3), "dec = \",\"")
  refused(c("<5", cases[-1]), "\"<5\" in row 1")
  refused(c(-999, cases[-1]), "na.strings")
  expect_equal(from_file(values = c(0, 1, 3.806, 6.748))$value, c(0, 1, 3.806, 6.748))
  as_is <- data.frame(time = 7 * 1:4, cases = I(c(310, 850, 3.806, 6.748)))
  expect_equal(arrivals_problem(model, as_is)$observations$value, c(310, 850, 3.806, 6.748))
})

test_that("a file read with the wrong layout is refused with its cure", {
  expect_refusal(from_file(header = "date;cases", sep = ";"), "read.csv2")
  expect_refusal(from_file(header = c("Weekly report,", "date,cases")), "`skip`")
  expect_refusal(from_file(header = c("Weekly report", "date,cases")), "`skip`")
  expect_refusal(from_file(header = "Date,cases"), "time = \"Date\"")
  expect_refusal(from_file(header = "date,Cases"), "Cases nearly matches")
  expect_refusal(from_file(values = paste0(cases, ",")), "shifted")
  expect_refusal(from_file(c(format(days), ""), c(cases, sum(cases))), "11714 in row 5.*no date")
})
