# Simulation-based calibration: the settings, the samplers and the test. calibration.R runs them
# all, and the package's tests run a slice. vignette("validation") explains the method.

# An epidemic among 30 people, and two surveys of 8 of them. The data take so few values that ABC
# can match them exactly.
survey_setting <- function(engine) {
  model <- compartment_model(
    flow(S, I) ~ beta * S * I / 30,
    flow(I, R) ~ gamma * I,
    infectious ~ Binomial(8, 0.05 + 0.9 * I / 30),
    recovered ~ Binomial(8, 0.05 + 0.9 * R / 30),
    init = list(S = 26, I = 4)
  )
  list(
    model = model, engine = engine,
    priors = priors(beta = prior_lognormal(0, 0.7), gamma = prior_beta(2, 3)),
    template = data.frame(time = c(2, 4), infectious = c(0, NA), recovered = c(NA, 0)),
    least_share = 0.002
  )
}

# The same epidemic, seen on 12 days, so that ABC can give runs up early. ABC at a tolerance is
# exact for data that were moved to a uniform point within that distance.
series_tolerance <- 14
series_setting <- function() {
  setting <- survey_setting(engine_gillespie())
  setting$model <- compartment_model(
    flow(S, I) ~ beta * S * I / 30, flow(I, R) ~ gamma * I, y ~ Normal(I, 1),
    init = list(S = 26, I = 4)
  )
  setting$template <- data.frame(time = 1:12, y = 0)
  setting$least_share <- 0
  setting$blur <- series_tolerance
  setting
}

# The data and the fit share one step, so it need not be fine.
with_any_step <- function(code) suppressMessages(code, classes = "tempera_message_coarse_step")

# A uniform point in the unit ball for each column: a point on the sphere, less two coordinates.
in_ball <- function(rows, columns, seed) {
  normals <- matrix(r_prior((rows + 2) * columns, prior_normal(0, 1), seed = seed), ncol = columns)
  sweep(normals, 2, sqrt(colSums(normals^2)), "/")[seq_len(rows), ]
}

# Linear and Gaussian, where synthetic likelihood and regression adjustment are exact.
linear_setting <- function() {
  model <- compartment_model(
    flow(A, B) ~ A, y ~ Normal(level + slope * t, 1),
    init = list(A = 1)
  )
  list(
    model = model, engine = engine_difference(1),
    priors = priors(level = prior_normal(0, 1), slope = prior_normal(0, 1)),
    template = data.frame(time = 1:2, y = 0),
    least_share = 0
  )
}

# Without the Jacobian, a sampler that moves on the log and logit scales targets the prior divided
# by beta * gamma * (1 - gamma). These priors are that density, so fitting with them is that fault.
without_jacobian <- function(setting) {
  setting$fitted_priors <- priors(beta = prior_lognormal(-0.7^2, 0.7), gamma = prior_beta(1, 2))
  setting
}

# A sampler as a function of the problem and the seed alone.
configure <- function(fit, ...) {
  function(problem, seed) fit(problem, ..., seed = seed, progress = FALSE)
}

exact_abc <- function(fit, ...) configure(fit, distance_l1(), tolerance = 0, ...)

calibration_samplers <- list(
  bayes_posterior = configure(bayes_posterior, particles = 200),
  particle_mcmc = configure(particle_mcmc, iterations = 300, chains = 4),
  gibbs_adaptive = configure(gibbs_posterior, eta = 1, particles = 200),
  gibbs_random_walk = configure(
    gibbs_posterior, eta = 1, particles = 200, moves = moves_random_walk()
  ),
  abc_rejection = exact_abc(abc_rejection, accept = 100),
  abc_smc_recycle = exact_abc(abc_smc, particles = 100, max_runs = 1e7),
  abc_smc_population = exact_abc(abc_smc, particles = 100, max_runs = 1e7, method = "population"),
  abc_smc_move = exact_abc(
    abc_smc, particles = 200, max_runs = 1e7, method = "move", min_acceptance = 0
  ),
  abc_mcmc = exact_abc(abc_mcmc, iterations = 600, chains = 4, replicates = 20),
  noisy_abc_smc = configure(abc_smc, distance_l2(), series_tolerance, 400, max_runs = 1e7),
  synthetic_posterior = configure(synthetic_posterior, identity, replicates = 50, particles = 100),
  adjust_regression = function(problem, seed) {
    rejection <- configure(abc_rejection, distance_l2(), quantile = 0.2, runs = 2000)
    adjust_regression(rejection(problem, seed), progress = FALSE)
  },
  prior_alone = configure(abc_rejection, distance_l1(), quantile = 1, runs = 200)
)

# Parameters from the prior, each with the values observed in one run. Data that are rarer than
# `least_share` are left out, to bound the cost of an exact match. That choice depends on the data
# alone, so each parameter is still a draw from the posterior of its data.
draw_data_sets <- function(setting, count, seed) {
  runs <- 20000
  truth <- as.data.frame(Map(
    function(prior, offset) r_prior(runs, prior, seed = 10 * seed + offset),
    setting$priors, seq_along(setting$priors)
  ))
  series <- names(setting$template)[-1]
  simulated <- with_any_step(simulate(
    setting$model, nsim = runs, seed = seed, times = setting$template$time, parameters = truth,
    engine = setting$engine, outputs = series
  ))
  values <- do.call(rbind, lapply(simulated[series], matrix, ncol = runs))
  if (!is.null(setting$blur)) {
    values <- values + setting$blur * in_ball(nrow(values), runs, 10 * seed + 9)
  }
  values[is.na(unlist(setting$template[series])), ] <- NA
  observed <- t(stats::na.omit(values))
  key <- do.call(paste, as.data.frame(observed))
  kept <- which(stats::ave(numeric(runs), key, FUN = length) / runs >= setting$least_share)
  guesses <- stats::fitted(stats::lm(as.matrix(truth) ~ observed))
  lapply(kept[seq_len(count)], function(run) {
    data <- setting$template
    data[series] <- as.data.frame(matrix(values[, run], nrow(data)))
    list(data = data, truth = unlist(truth[run, ]), guess = guesses[run, ])
  })
}

# The parameters, and their distance from a guess made from the data. The ranks of parameters alone
# would pass a sampler that ignored the data.
test_quantities <- function(draws, guess) {
  cbind(draws, from_guess = rowSums(abs(sweep(draws, 2, guess))))
}

# Where the truth falls in the sample, from 0 to 1. The jitter spreads each of the size + 1 possible
# ranks over its own interval.
rank_of_truth <- function(fit, data_set, jitter) {
  sample <- as.data.frame(fit)
  draws <- test_quantities(as.matrix(sample[names(data_set$truth)]), data_set$guess)
  truth <- test_quantities(t(data_set$truth), data_set$guess)
  share_below <- colSums(sample$.weight * sweep(draws, 2, truth, "<"))
  size <- 1 / sum(sample$.weight^2)
  (size * share_below + jitter) / (size + 1)
}

# A row for each data set and a column for each quantity. Fits that warn are kept, and counted.
calibration_ranks <- function(sampler, setting, count, seed) {
  data_sets <- draw_data_sets(setting, count, seed)
  jitters <- r_prior(count, prior_uniform(0, 1), seed = 10 * seed)
  fitted_priors <- if (is.null(setting$fitted_priors)) setting$priors else setting$fitted_priors
  warned <- logical(count)
  ranks <- lapply(seq_len(count), function(index) {
    problem <- with_any_step(calibration(
      setting$model, data_sets[[index]]$data, fitted_priors, engine = setting$engine
    ))
    fit <- withCallingHandlers(
      calibration_samplers[[sampler]](problem, seed = 1e5 * seed + index),
      tempera_warning = function(warning) {
        warned[index] <<- TRUE
        invokeRestart("muffleWarning")
      }
    )
    rank_of_truth(fit, data_sets[[index]], jitters[index])
  })
  structure(do.call(rbind, ranks), warned = sum(warned))
}

# Neyman's smooth test of uniformity. Its four Legendre terms respond to a posterior that is
# shifted, too wide or narrow, skewed, or wrong in its tails.
uniformity_p_value <- function(ranks) {
  x <- 2 * ranks - 1
  legendre <- cbind(x, (3 * x^2 - 1) / 2, (5 * x^3 - 3 * x) / 2, (35 * x^4 - 30 * x^2 + 3) / 8)
  statistic <- length(x) * sum(c(3, 5, 7, 9) * colMeans(legendre)^2)
  stats::pchisq(statistic, df = 4, lower.tail = FALSE)
}

# The smallest p-value over the quantities, with Bonferroni's correction.
calibration_p_value <- function(ranks) {
  min(stats::p.adjust(apply(ranks, 2, uniformity_p_value), "bonferroni"))
}
