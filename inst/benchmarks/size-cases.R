# The inputs and calls that sizes.R times. In each call, `n` is the size.

school_model <- compartment_model(
  flow(S, E) ~ R0 / 1.1 * S * I / 370,
  onset = flow(E, I) ~ E / 1.5,
  flow(I, R) ~ I / 1.1,
  cases ~ Poisson(rho * incidence(onset)),
  init = list(S = 369, I = 1)
)
school_priors <- priors(R0 = prior_uniform(1, 5), rho = prior_beta(2, 2))
school_values <- list(R0 = 2.2, rho = 0.4)
school <- function(...) calibration(school_model, school_flu, school_priors, ...)
stochastic_school <- function() school(engine = engine_chain_binomial(0.5))
school_fit <- function(n) bayes_posterior(school(), particles = n, seed = 1)
school_table <- function(n) reference_table(stochastic_school(), n)
run_school <- function(n, engine) {
  simulate(school_model, n, times = 1:32, parameters = school_values, engine = engine)
}

# A ring of SIR patches, with about n compartments.
ring_of <- function(n) ring_model(max(1, round(n / 3)))
run_ring <- function(model, engine) {
  simulate(model, nsim = 8, times = 1:20, engine = engine, outputs = "recovered")
}

# n observations of a forced, open epidemic.
endemic_model <- compartment_model(
  flow(NULL, S) ~ 20,
  onset = flow(S, I) ~ beta * (1 + 0.1 * cos(2 * pi * t / 365)) * S * I / 1e4,
  flow(I, NULL) ~ gamma * I,
  cases ~ Poisson(incidence(onset)),
  init = list(S = 5000, I = 100)
)
endemic_priors <- priors_uniform(beta = c(0.3, 0.5), gamma = c(0.15, 0.25))
endemic_data <- function(n) {
  values <- list(beta = 0.4, gamma = 0.2)
  simulate(endemic_model, times = seq_len(n), parameters = values)[c("time", "cases")]
}
endemic <- function(n, ...) calibration(endemic_model, endemic_data(n), endemic_priors, ...)

# n decay rates, each with a series of its own.
decays <- function(n) {
  groups <- paste0("g", seq_len(n))
  model <- compartment_model(
    flow(A, B) ~ rate * A, left ~ Poisson(A),
    strata = list(group = groups), init = list(A = 100),
    parameters = list(rate = stats::setNames(rep(0.2, n), groups))
  )
  data <- simulate(model, times = 1:10, outputs = "left")[-1]
  rates <- stats::setNames(rep(list(prior_lognormal(-1.5, 0.5)), n), sprintf("rate[%s]", groups))
  calibration(model, data, do.call(priors, rates))
}

# A simulator that does nothing, so that all of the time is tempera's.
idle <- function(vectorised) {
  calibration(function_model(identity, vectorised), 0, priors(x = prior_normal(0, 1)))
}

draw <- function(...) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  print(plot(...))
}

start_r <- function(code) system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code)))

interrupted_fit <- function(n) {
  suppressWarnings(bayes_posterior(school(), particles = n, max_runs = 3 * n))
  stopifnot(!last_fit()$finished)
  last_fit()
}

scenario <- function(n, ...) predict(school_fit(1000), ndraws = n, seed = 1, ...)

size_group <- function(unit, sizes, ...) list(unit = unit, sizes = sizes, calls = rlang::exprs(...))

size_cases <- list(
  size_group("sessions", 1, start_r("invisible()"), start_r("library(tempera)")),
  size_group(
    "runs", c(1, 1e6),
    run_school(n, engine_ode()),
    run_school(n, engine_difference(1)),
    run_school(n, engine_chain_binomial(1)),
    run_school(n, engine_gillespie())
  ),
  size_group(
    "compartments", c(3, 300, 5000),
    ring_of(n),
    format(ring_of(n)),
    run_ring(ring_of(n), engine_ode()),
    run_ring(ring_of(n), engine_difference(0.5)),
    run_ring(ring_of(n), engine_chain_binomial(0.5)),
    run_ring(ring_of(n), engine_gillespie())
  ),
  size_group(
    "observations", c(20, 5000),
    time_series(seq_len(n), stats::runif(n)),
    at_time(seq_len(n), I ~ I + 1),
    calibration(endemic_model, endemic_data(n), endemic_priors),
    point_fit(endemic(n)),
    bayes_posterior(endemic(n)),
    gibbs_posterior(endemic(n, loss = "sse"), eta_information(block_length = 1)),
    gibbs_posterior(endemic(n, loss = "sse"), eta_bootstrap(block_length = 1, replicates = 20)),
    log_likelihood(endemic(n, engine = engine_chain_binomial(1)), c(beta = 0.4, gamma = 0.2), 256),
    abc_smc(endemic(n), distance_l2(), max_runs = 10000, particles = 100)
  ),
  size_group(
    "parameters", c(2, 40),
    point_fit(decays(n)),
    bayes_posterior(decays(n)),
    particle_mcmc(decays(n)),
    abc_smc(decays(n), distance_l1(), max_runs = 50000, particles = 100),
    draw(bayes_posterior(decays(n)))
  ),
  size_group(
    "particles", c(1000, 1e5),
    gibbs_posterior(school(), eta = 1, particles = n, moves = moves_adaptive()),
    gibbs_posterior(school(), eta = 1, particles = n, moves = moves_random_walk()),
    bayes_posterior(school(), particles = n),
    resume(interrupted_fit(n), max_runs = Inf),
    abc_smc(stochastic_school(), distance_l1(), 80, particles = n),
    abc_smc(stochastic_school(), distance_l1(), 80, particles = n, method = "move"),
    abc_smc(stochastic_school(), distance_l1(), 80, particles = n, method = "population"),
    abc_rejection(stochastic_school(), distance_l1(), 80, accept = n),
    abc_mcmc(stochastic_school(), distance_l1(), 80, iterations = n / 4),
    log_likelihood(stochastic_school(), school_values, filter_particles = n),
    summary(school_fit(n)),
    as.data.frame(school_fit(n)),
    confint(school_fit(n)),
    at_level(school_fit(n), 1),
    compare_fits(a = school_fit(n), b = school_fit(n)),
    draw(school_fit(n), "posterior"),
    draw(school_fit(n), "pairs"),
    draw(school_fit(n), "fit"),
    draw(school_fit(n), "diagnostics"),
    predict(school_fit(n), ndraws = n),
    prior_predictive(school(), ndraws = n),
    summary(scenario(n)),
    draw(scenario(n)),
    compare_scenarios(scenario(n), halved = scenario(n, parameters = list(R0 = 1.2)))
  ),
  size_group(
    "particles, each with many runs", c(100, 1000),
    bayes_posterior(stochastic_school(), particles = n),
    particle_mcmc(stochastic_school(), iterations = n),
    choose_filter_particles(stochastic_school(), school_values, target_sd = 10 / sqrt(n)),
    synthetic_posterior(school(), epidemic_summaries(c("total", "peak_time")), 50, particles = n)
  ),
  size_group(
    "runs in a table", c(1e4, 1e6),
    reference_table(stochastic_school(), n),
    abc_rejection(school_table(n), distance_l1(), quantile = 0.01),
    abc_rejection(school_table(n), distance_weighted(), quantile = 0.01),
    abc_rejection(school_table(n), distance_median(), quantile = 0.01),
    abc_rejection(school_table(n), distance_series(), quantile = 0.01),
    abc_rejection(school_table(n), distance_summaries(epidemic_summaries(), "mad"), tolerance = 3),
    abc_rejection(school(loss = "sse"), distance_loss(), quantile = 0.01, runs = n),
    adjust_regression(abc_rejection(school_table(n), distance_l1(), quantile = 0.1)),
    learn_summaries(school_table(n)),
    draw(school_table(n))
  ),
  size_group(
    "runs of an idle R simulator", c(1000, 1e5),
    reference_table(idle(vectorised = FALSE), n, backend = backend_threads(1)),
    reference_table(idle(vectorised = TRUE), n, backend = backend_threads(1)),
    reference_table(idle(vectorised = FALSE), n, backend = backend_future())
  ),
  size_group(
    "values of a prior", c(1, 1e6),
    r_prior(n, prior_gamma(2, 1, upper = 5)),
    d_prior(stats::runif(n), prior_loguniform(0.01, 1)),
    p_prior(stats::runif(n), prior_exponential(1)),
    r_prior(n, prior_student(3)),
    q_prior(stats::runif(n), prior_beta(2, 3))
  )
)
