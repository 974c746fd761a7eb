model <- arrivals_model(cases ~ Poisson(incidence(arrival)), stock ~ Poisson(X))
table <- data.frame(time = 1:4, cases = c(9, 12, 7, 11), stock = c(13, 18, 35, 40), trust = 4:1)
observed <- c(table$cases, table$stock)
means <- c(rep(10, 4), 10 * 1:4)

by_hand <- function(loss, weights = 1, keep = 1:8, scale = 1) {
  gap <- ((means - observed) / scale)[keep]
  weights <- rep_len(weights, 8)[keep]
  switch(loss,
    sse = sum(weights * gap^2),
    rmse = sqrt(mean(weights * gap^2)),
    mae = mean(weights * abs(gap)),
    nll = -sum(weights * dpois(observed, means, log = TRUE)[keep])
  )
}

loss_with <- function(..., data = table) loss_at(arrivals_problem(model, data, ...), 10)

test_that("one NA drops exactly one term from every loss and distance", {
  gappy <- transform(table, cases = replace(cases, 2, NA))
  for (loss in c("sse", "rmse", "mae", "nll")) {
    expect_equal(loss_with(loss = loss), by_hand(loss))
    expect_equal(loss_with(loss = loss, data = gappy), by_hand(loss, keep = -2))
  }
  exact <- arrivals_problem(arrivals_model(cases ~ incidence(arrival), stock ~ X), gappy)
  gaps <- abs(means - observed)[-2]
  expect_equal(measure_at(exact, 10, list(distance = "l1")), sum(gaps))
  expect_equal(measure_at(exact, 10, list(distance = "l2")), sqrt(sum(gaps^2)))
})

test_that("weights apply by series, by row and by column, in any row order", {
  for (loss in c("sse", "rmse", "mae", "nll")) {
    by_series <- rep(c(1, 3), each = 4)
    expect_equal(loss_with(loss = loss, weights = c(stock = 3)), by_hand(loss, by_series))
    expect_equal(loss_with(loss = loss, weights = 1:4, data = table[4:1, ]), by_hand(loss, 4:1))
  }
  expect_equal(loss_with(weights = "trust", data = table[c(2, 4, 1, 3), ]), by_hand("nll", 4:1))
  mixed <- list(cases = "trust", stock = c(0, 1, 1, 2))
  expect_equal(loss_with(weights = mixed), by_hand("nll", c(4:1, 0, 1, 1, 2)))
})

test_that("normalising divides residuals by each series' root mean square", {
  scale <- rep(sqrt(c(mean(table$cases^2), mean(table$stock^2))), each = 4)
  for (loss in c("sse", "rmse", "mae")) {
    expect_equal(
      loss_with(loss = loss, normalize = TRUE, weights = "trust"), by_hand(loss, 4:1, scale = scale)
    )
  }
})

test_that("a user's loss is weighted and normalised like the built-in ones", {
  built <- function(loss, ...) loss_description(arrivals_problem(model, table, loss = loss, ...))
  squares <- function(simulated, observed) (simulated - observed)^2
  expect_equal(
    sum(built(squares, weights = "trust", normalize = TRUE)(means, observed)),
    loss_with(loss = "sse", weights = "trust", normalize = TRUE)
  )
  expect_refusal(built(function(...) 0, weights = "trust")(means, observed), "a term for each")
})

test_that("replicates of a deterministic engine get a message", {
  model <- arrivals_model(seen ~ X)
  expect_message(
    problem <- arrivals_problem(model, data.frame(time = 1:2, seen = 3:4), replicates = 5),
    class = "tempera_message_replicates"
  )
  expect_null(problem$replicates)
})

test_that("settings that cannot be honoured are refused", {
  expect_refusal(loss_with(loss = "mse"), "Did you mean")
  expect_refusal(loss_with(normalize = TRUE), "`normalize`")
  expect_refusal(loss_with(loss = "sse", normalize = TRUE, data = transform(table, cases = 0)), "0")
  expect_refusal(loss_with(weights = c(case = 2)), "`case`, which is not a series")
  expect_refusal(loss_with(weights = c(1, 2)), "4 rows")
  expect_refusal(loss_with(weights = c(1, -1, 1, 1)), "row 2 has -1")
  expect_refusal(loss_with(weights = 0), "weight of 0")
  expect_refusal(loss_with(loss = function(x) 0), "two arguments")
  expect_refusal(loss_with(normalise = TRUE), "Did you mean `normalize`")
})
