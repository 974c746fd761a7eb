# Statistics of a weighted sample. Weights sum to one, and `draws` has a column per variable.

weighted_quantile <- function(x, weights, probs) {
  from_rust(rust_weighted_quantile(as.double(x), as.double(weights), as.double(probs)))
}

weighted_means <- function(draws, weights) {
  drop(crossprod(draws, weights))
}

kish_size <- function(weights) {
  1 / sum(weights^2)
}

# A row of mean, sd and quantiles per variable. Equal weights give the sd of `sd()`.
summarise_sample <- function(draws, weights, probs) {
  summarise_runs(t(draws), probs, weights)
}

# The same for a matrix with a column per run. A run that is NA is left out.
summarise_runs <- function(runs, probs, weights = rep(1, ncol(runs))) {
  if (is.integer(runs)) storage.mode(runs) <- "double"
  session <- rust_session(backend_threads())
  statistics <- from_rust(rust_describe(runs, weights, as.double(probs), session))
  statistics[is.na(statistics)] <- NA
  columns <- c("mean", "sd", quantile_names(probs))
  as.data.frame(matrix(statistics, nrow(runs), byrow = TRUE, dimnames = list(NULL, columns)))
}

quantile_names <- function(probs) {
  sprintf("q%s", signif(100 * probs, 10))
}

check_probs <- function(probs, call = rlang::caller_env()) {
  check_numbers(probs, min = 0, max = 1, call = call)
  unique(probs)
}

# The probabilities at the two ends of a central interval.
interval_probs <- function(level) {
  (1 + c(-1, 1) * level) / 2
}

# The rows of `n` equally weighted draws: a systematic resample, shuffled so that any part of it is
# a fair sample too. R's generator is not touched.
resample_rows <- function(weights, n, seed) {
  uniforms <- seeded_uniforms(n + 1, seed)
  cumulative <- cumsum(weights)
  points <- (uniforms[1] + seq_len(n) - 1) / n * cumulative[length(weights)]
  findInterval(points, cumulative, left.open = TRUE)[order(uniforms[-1])] + 1L
}

# Streams are random whole numbers below 2^53.
seeded_uniforms <- function(n, seed) {
  (from_rust(rust_streams(seed, n)) %/% 2 + 0.5) / 2^52
}
