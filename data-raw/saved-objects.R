# Saves one object of each kind in the present format, for the tests to read in later versions.
# Run it from the package's root when there is a new kind or format. It replaces no file.

library(tempera)

model <- compartment_model(
  flow(X, NULL) ~ rate * X, seen ~ Binomial(X, p),
  init = list(X = 20), parameters = list(p = 0.8)
)
data <- data.frame(time = 1:5, seen = c(13, 9, 8, 4, 4))
problem <- calibration(model, data, priors(rate = prior_gamma(2, 4)), engine_gillespie())

file <- tempfile()
sample <- function(...) bayes_posterior(problem, 200, filter_particles = 32, seed = 1, ...)
first_step <- sample()$samples[[1]]$evaluations
unfinished <- suppressWarnings(sample(max_runs = first_step, checkpoint = file))

cut_short <- function(run) {
  try(suppressWarnings(run), silent = TRUE)
  last_fit()
}
deterministic <- calibration(model, data, priors(rate = prior_gamma(2, 4)))

objects <- list(
  model = model,
  problem = problem,
  fit = abc_smc(problem, distance_l1(), tolerance = 8, particles = 200, seed = 1),
  chains = particle_mcmc(problem, iterations = 200, filter_particles = 32, seed = 1),
  table = reference_table(problem, runs = 500, seed = 1),
  checkpoint = readRDS(file),
  `unfinished-table` = cut_short(reference_table(problem, 500, seed = 1, max_runs = 200)),
  `unfinished-rejection` = cut_short(
    abc_rejection(problem, distance_l1(), 8, runs = 2000, seed = 1, max_runs = 500)
  ),
  `unfinished-point` = cut_short(point_fit(deterministic, seed = 1, max_runs = 1000))
)

folder <- file.path("tests", "testthat", "fixtures", paste0("format-", model$format_version))
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
for (kind in names(objects)) {
  path <- file.path(folder, paste0(kind, ".rds"))
  if (!file.exists(path)) saveRDS(objects[[kind]], path, compress = "xz")
}
