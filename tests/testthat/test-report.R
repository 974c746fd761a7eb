latex <- function(x) latex_expression(substitute(x))

test_that("equations keep the meaning of their expressions", {
  expect_equal(latex(beta * S * I / N), "\\frac{\\beta \\, S \\, I}{N}")
  expect_equal(latex(-a / b * c / (d + e)), "-\\frac{a \\, c}{b \\, (d + e)}")
  expect_equal(latex(-a * b * c - (-d * e)), "-a \\, b \\, c - (-d \\, e)")
  expect_equal(latex(S * C %*% I), "S \\, (C \\, I)")
  expect_equal(latex(a - (b - c)), "a - (b - c)")
  expect_equal(latex((a + b) * c), "(a + b) \\, c")
  expect_equal(latex(2 * 3 * -a), "2 \\cdot 3 \\, (-a)")
  expect_equal(latex((-a)^2), "{(-a)}^{2}")
  expect_equal(latex(-a^2), "-{a}^{2}")
  expect_equal(latex((a / b)^2), "{\\left(\\frac{a}{b}\\right)}^{2}")
  expect_equal(latex(R0 + D_inf), "R_{0} + D_{\\text{inf}}")
  expect_equal(latex(2.5e-8), "2.5 \\times 10^{-8}")
  expect_equal(latex(`a_b<c`), "\\text{a}\\_\\text{b}{<}\\text{c}")
})

test_that("names stay text in HTML, LaTeX and Word", {
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available("2.0"), "Pandoc is not installed")
  skip_if_not(l10n_info()$`UTF-8`, "The locale is not UTF-8")
  names <- c("<b>a|b", "_x_ *y*", "d\u00e9c\u00e8s[<5]", "$p$ 5% & @z", "a\\b--c")
  beliefs <- priors(lapply(stats::setNames(nm = names), function(name) prior_uniform(0, 9)))
  problem <- calibration(function_model(sum), 0, beliefs)
  fit <- fit_of(problem, matrix(c(1, 3), 2, 5, dimnames = list(NULL, names)))

  convert <- function(input, from, to) {
    output <- tempfile()
    rmarkdown::pandoc_convert(input, to, from, output, options = c("--wrap=none", "--quiet"))
    output
  }
  objects <- list(beliefs, problem, fit, summary(fit), compare_fits(`a|b` = fit))
  source <- tempfile()
  writeLines(vapply(objects, knitr::knit_print, character(1)), source)
  for (format in c("html", "latex", "docx")) {
    page <- convert(source, rmarkdown::from_rmarkdown(), format)
    # Some versions of Pandoc write this command but drop it when they read it.
    if (format == "latex") writeLines(gsub("\\\\textbar ", "|", readLines(page)), page)
    text <- readLines(convert(page, format, "plain"), encoding = "UTF-8")
    rows <- vapply(names, function(name) sum(grepl(name, text, fixed = TRUE)), numeric(1))
    expect_equal(unname(rows), rep(length(objects), 5), label = format)
  }
})

test_that("Pandoc can set a model's equations, whatever its names", {
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available("2.0"), "Pandoc is not installed")
  model <- compartment_model(
    go = flow(`S<5`, `I|R`) ~ ifelse(t >= 2 & !off, b_1_2, 1e-8) * `S<5` * abs(sqrt(t) %% 2),
    `n_$%` ~ Poisson(incidence(go, window = "since_last")),
    init = list(`S<5` = 10)
  )
  source <- tempfile()
  writeLines(knitr::knit_print(model), source)
  page <- tempfile()
  rmarkdown::pandoc_convert(source, "html", "markdown", page, options = "--mathml")
  html <- paste(readLines(page, encoding = "UTF-8"), collapse = "")
  expect_match(html, "<mfrac>")
  expect_match(html, "S&lt;5 = 10|`S&lt;5` = 10")
})

test_that("a page says when a fit is unfinished", {
  skip_if_not_installed("knitr")
  fit <- fit_of(inflow_problem(), list(rate = 1:3), level = 0.5, finished = FALSE)
  for (x in list(fit, suppressWarnings(summary(fit)), compare_fits(fit))) {
    expect_match(knitr::knit_print(x), "not the posterior")
  }
})

test_that("a problem's page gives its start, series and priors", {
  skip_if_not_installed("knitr")
  days <- data.frame(day = as.Date("2020-03-07") + 7 * 0:2, cases = 70)
  page <- knitr::knit_print(inflow_problem(data = days, time = "day"))
  expect_match(page, "t0 = -7 (2020-02-29)", fixed = TRUE)
  expect_match(page, "cases, 3 values from 2020-03-07 to 2020-03-21, window 7", fixed = TRUE)
  expect_match(page, "rate +\\|Uniform\\(0, 30\\) +\\| +15.0\\| +8.7\\|")
})

test_that("an output named like a statistic is not rounded like one", {
  model <- inflow_model(runs ~ A, mean ~ A, sd ~ 1000 * A)
  runs <- predict(fit_of(inflow_problem(model), list(rate = 0.125)), 1, ndraws = 1)
  expect_output(print(runs[c("run", "time", "runs", "mean", "sd")]), "0.125 +0.125 +125")
})

test_that("a sample named `prior` stays apart from the prior", {
  fit <- fit_of(inflow_problem(), list(rate = 1:3))
  comparison <- compare_fits(fit, prior = data.frame(rate = 1:30))
  expect_equal(comparison$fit, c("prior distribution", "fit", "prior"))
})

test_that("a decimal comma raises no warning", {
  withr::local_options(OutDec = ",")
  fit <- fit_of(inflow_problem(), list(rate = 1:2000 / 100))
  expect_no_warning(capture.output(print(fit), print(predict(fit))))
})

test_that("a table of scenarios says when they apply only after the data", {
  fit <- fit_of(survivors_problem(), list(rate = 0.3), extras = list(filter_particles = 50))
  slower <- suppressMessages(predict(fit, ndraws = 5, parameters = c(rate = 0.1)))
  expect_output(print(compare_scenarios(predict(fit, ndraws = 5), slower)), "applies after")
})
