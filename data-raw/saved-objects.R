# Saves one object of each kind in the format of the installed release, with what that release gave
# for it, for the tests to read in later versions. Run it from the package's root when there is a
# new kind or format. It replaces no file. Install the package first: `load_all()` would store
# source references with the functions.

library(tempera)

model <- compartment_model(
  flow(X, NULL) ~ rate * X, seen ~ Binomial(X, p),
  init = list(X = 20), parameters = list(p = 0.8)
)
data <- data.frame(time = 1:5, seen = c(13, 9, 8, 4, 4))
rate <- priors(rate = prior_gamma(2, 4))
problem <- calibration(model, data, rate, engine_gillespie())
deterministic <- calibration(model, data, rate)
own_loss <- calibration(model, data, rate, loss = function(x, y) (x - y)^2, weights = 5:1)

ages <- c("young", "old")
day <- as.Date("2024-01-07")
stratified <- compartment_model(
  infection = flow(S, I) ~ beta * mobility * S * contacts %*% (I / N),
  flow(I, R, stages = 2) ~ gamma * I,
  flow(NULL, W) ~ sum(I), flow(W, NULL) ~ W,
  N ~ S + I + R, R0 ~ 8 * beta / mean(gamma),
  cases ~ Poisson(incidence(infection)),
  strata = list(age = ages), strata_of = list(W = NULL),
  init = list(S = c(young = 600, old = 390), I = c(young = 10)),
  parameters = list(
    gamma = c(young = 0.3, old = 0.2),
    contacts = matrix(c(6, 2, 1, 3), 2, dimnames = list(ages, ages))
  ),
  inputs = list(mobility = time_series(day + c(0, 10), c(1, 0.7), "linear", outside = "hold")),
  events = list(at_time(day + 10, S ~ 0.8 * S, R ~ R + 0.2 * S))
)
reports <- data.frame(
  week = day + 7 * 0:3, age = rep(ages, each = 4), cases = c(90, 230, NA, 20, 25, 100, 55, 22)
)
dated <- function(priors, ...) calibration(stratified, reports, priors, time = "week", ...)
beta <- priors(beta = prior_uniform(0.05, 0.2))

arrivals <- function(...) compartment_model(arrival = flow(NULL, X) ~ rate, ..., init = list())
counts <- function(window) arrivals(cases ~ Poisson(incidence(arrival, window = !!window)))
uneven <- data.frame(time = 1:6, cases = c(1, 0, NA, NA, 3, 1))

set.seed(1)
level <- function_model(function(p) matrix(p[, "mu"], nrow(p), 20), vectorised = TRUE)
levels <- calibration(level, rnorm(20, 10), priors_uniform(mu = c(0, 30)))
noisy <- function_model(function(p) rnorm(4, p[["theta"]]))
normal <- calibration(noisy, c(0.3, 1.9, NA, 1.7), priors(theta = prior_normal(0, 1)))

quietly <- function(code) suppressMessages(suppressWarnings(code))
cut_short <- function(run) {
  try(quietly(run), silent = TRUE)
  quietly(last_fit())
}
checkpoint_of <- function(method, ...) {
  file <- tempfile()
  try(quietly(method(..., checkpoint = file)), silent = TRUE)
  readRDS(file)
}

# Each of these is stored finished, and with most of the runs that it needs.
smc <- function(sampler, problem, ...) {
  settings <- list(...)
  function(...) do.call(sampler, c(list(problem, particles = 100, seed = 1, ...), settings))
}
methods <- list(
  gibbs = smc(gibbs_posterior, levels, eta = 0.5),
  bayes = smc(bayes_posterior, dated(beta)),
  filter = smc(bayes_posterior, problem, filter_particles = 32),
  recycle = smc(abc_smc, problem, distance_l1(), 8),
  move = smc(abc_smc, problem, distance_l1(), 8, method = "move"),
  population = smc(abc_smc, normal, distance_l2(), 1.5, method = "population"),
  synthetic = smc(synthetic_posterior, problem, epidemic_summaries("total"), replicates = 30),
  `own-summary` = smc(synthetic_posterior, normal, function(x) mean(x), replicates = 10),
  `own-distance` = smc(abc_smc, problem, distance_summaries(function(x) range(x)), 0.2),
  `own-loss` = smc(gibbs_posterior, own_loss, eta = 0.1),
  `abc-mcmc` = function(...) abc_mcmc(problem, distance_l1(), 8, 100, chains = 2, seed = 1, ...),
  pmcmc = function(...) particle_mcmc(problem, 100, 2, filter_particles = 32, seed = 1, ...)
)
# These are also stored as checkpoints from before their samplers began.
prepared <- list(
  information = smc(gibbs_posterior, levels, eta_information(1, starts = 2)),
  bootstrap = smc(gibbs_posterior, levels, eta_bootstrap(1, replicates = 20, starts = 2)),
  starts = smc(bayes_posterior, deterministic, starts = 2),
  sizing = smc(bayes_posterior, problem)
)
finished <- lapply(c(methods, prepared), function(method) quietly(method()))
most <- function(fit) ceiling(0.7 * fit$diagnostics$evaluations)
unfinished <- Map(function(method, fit) {
  cut_short(method(max_runs = most(fit)))
}, methods, finished[names(methods)])
preparing <- Map(function(method, fit) {
  checkpoint_of(method, max_runs = ceiling(0.6 * fit$samples[[1]]$evaluations))
}, prepared, finished[names(prepared)])

table <- reference_table(problem, runs = 500, seed = 1)
learnt <- learn_summaries(reference_table(normal, runs = 300, seed = 1))
rejection <- abc_rejection(normal, distance_summaries(learnt), quantile = 0.2, runs = 500, seed = 1)
first_step <- bayes_posterior(problem, 200, filter_particles = 32, seed = 1)$samples[[1]]
prefixed <- function(prefix, objects) setNames(objects, paste0(prefix, "-", names(objects)))

objects <- c(finished, prefixed("unfinished", unfinished), prefixed("preparing", preparing), list(
  model = model, `model-stratified` = stratified, `model-function` = noisy,
  problem = problem, `problem-dated` = dated(beta), `problem-function` = normal,
  `problem-start` = dated(c(beta, priors(tau = prior_uniform(7, 14))), t0 = ~ -tau),
  `problem-since-last` = calibration(counts("since_last"), uneven, rate, t0 = 0),
  `problem-known` = calibration(
    arrivals(positive ~ Binomial(tested, 1 - exp(-X))),
    data.frame(time = 1:3, positive = c(4, 11, 9), tested = c(10, 20, 12)), rate,
    engine_ode(rtol = 1e-8)
  ),
  `problem-loss` = calibration(
    model, data, rate, engine_chain_binomial(0.5),
    loss = "mae", weights = 5:1, normalize = TRUE, replicates = 5
  ),
  fit = abc_smc(problem, distance_l1(), tolerance = 8, particles = 200, seed = 1),
  chains = particle_mcmc(problem, iterations = 200, filter_particles = 32, seed = 1),
  point = point_fit(dated(beta), starts = 2, seed = 1),
  table = table, learnt = learnt, rejection = rejection,
  adjusted = adjust_regression(rejection, seed = 1),
  level = at_level(finished$gibbs, finished$gibbs$levels[[2]]),
  prediction = predict(finished$bayes, ndraws = 10, seed = 1),
  checkpoint = checkpoint_of(
    bayes_posterior, problem, 200,
    filter_particles = 32, seed = 1, max_runs = first_step$evaluations
  ),
  `checkpoint-abc` = checkpoint_of(methods$recycle, max_runs = most(finished$recycle)),
  `unfinished-tempering` = cut_short(methods$gibbs(max_runs = 400)),
  `unfinished-table` = cut_short(reference_table(problem, 500, seed = 1, max_runs = 200)),
  `unfinished-rejection` = cut_short(
    abc_rejection(problem, distance_l1(), 8, runs = 2000, seed = 1, max_runs = 500)
  ),
  `unfinished-point` = cut_short(point_fit(deterministic, seed = 1, max_runs = 1000))
))

# Later releases ask what these data mean. A problem that already exists keeps its reading.
if (model$format_version == 1) {
  weekdays <- data.frame(time = day + 1:19, cases = rep(c(1, 0, 2, 1, 0, NA, NA), length = 19))
  daily <- arrivals(cases ~ Poisson(incidence(arrival)))
  objects$`problem-weekends` <- calibration(daily, weekdays, rate)
  months <- data.frame(time = c(31, 60, 91, 121, 152), cases = c(14, 11, NA, 29, 12))
  objects$`problem-months` <- calibration(counts("since_last"), months, rate, t0 = 0)
}

results_of <- function(x) {
  if (inherits(x, "tempera_problem")) {
    middle <- vapply(x$priors, function(prior) q_prior(0.5, prior), 0)
    is_exact <- identical(x$loss, "nll") && identical(x$engine$name, "ode")
    list(
      observations = as.data.frame(x), parameters = middle,
      log_likelihood = if (is_exact) c(log_likelihood(x, middle))
    )
  } else if (inherits(x, "tempera_fit") && !is.null(x[["draws"]])) {
    list(coef = coef(x), summary = c(quietly(summary(x))))
  }
}

folder <- file.path("tests", "testthat", "fixtures", paste0("format-", model$format_version))
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
path_of <- function(kind) file.path(folder, paste0(kind, ".rds"))
results <- if (file.exists(path_of("results"))) readRDS(path_of("results")) else list()
for (kind in names(objects)) {
  if (!file.exists(path_of(kind))) saveRDS(objects[[kind]], path_of(kind), compress = "xz")
  if (is.null(results[[kind]])) results[[kind]] <- results_of(readRDS(path_of(kind)))
}
saveRDS(results, path_of("results"), compress = "xz")
