# One small object of each kind.
good_recipes <- alist(
  model = sir_model(cases ~ Poisson(incidence(infection)), init = list(S = 95, I = 5)),
  reports = data.frame(time = 1:6, cases = c(3, 2, 5, 4, 7, 5)),
  prior = prior_uniform(0.1, 1),
  beliefs = priors(beta = prior),
  problem = calibration(model, reports, beliefs),
  noisy = calibration(model, reports, beliefs, engine = engine_chain_binomial(1)),
  distance = distance_l1(),
  summaries = epidemic_summaries("total"),
  fit = bayes_posterior(problem, particles = 100, seed = 1),
  runs = reference_table(problem, 300, seed = 1),
  kept = abc_rejection(runs, distance, quantile = 0.5),
  unfinished = suppressWarnings(bayes_posterior(problem, 100, max_runs = 500, seed = 1)),
  prediction = predict(fit, ndraws = 5, seed = 1),
  scenario = predict(fit, parameters = list(gamma = 0.5), ndraws = 5, seed = 1)
)

# The objects, each made when first used.
good_objects <- function() {
  objects <- new.env(parent = parent.frame())
  rlang::env_bind_lazy(objects, !!!good_recipes, .eval_env = objects)
  objects
}

# A call that works, for every export and for the methods that take arguments.
good_calls <- alist(
  abc_mcmc(problem, distance, 20, iterations = 20, chains = 1, warmup = 10),
  abc_rejection(problem, distance, quantile = 0.5, runs = 100),
  abc_smc(problem, distance, tolerance = 20, particles = 50),
  abc_smc(problem, distance, tolerance = 20, particles = 50, method = "move"),
  adjust_regression(kept),
  at_level(fit, 1),
  at_time(3, S ~ 5, every = 2),
  backend_future(),
  backend_threads(),
  bayes_posterior(noisy, particles = 50, filter_particles = 10),
  calibration(model, reports, beliefs),
  choose_filter_particles(noisy, c(beta = 0.5)),
  compare_fits(a = fit, b = kept),
  compare_scenarios(prediction, faster = scenario),
  compartment_model(flow(A, B) ~ k * A, init = list(A = 1)),
  d_prior(1, prior),
  distance_l1(),
  distance_l2(),
  distance_loss(),
  distance_median(),
  distance_series(),
  distance_summaries(summaries),
  distance_weighted(),
  engine_chain_binomial(1),
  engine_difference(1),
  engine_gillespie(),
  engine_ode(),
  epidemic_summaries(),
  eta_bootstrap(1),
  eta_information(1),
  function_model(identity),
  gibbs_posterior(problem, 1, particles = 50),
  last_fit(),
  learn_summaries(runs),
  log_likelihood(noisy, c(beta = 0.5), filter_particles = 10),
  moves_adaptive(),
  moves_random_walk(),
  p_prior(1, prior),
  particle_mcmc(noisy, iterations = 20, chains = 1, filter_particles = 10, warmup = 10),
  point_fit(problem, starts = 2),
  prior_beta(2, 2),
  prior_exponential(1),
  prior_gamma(2, 2),
  prior_lognormal(0, 1),
  prior_student(3, 0, 1),
  prior_loguniform(1, 2),
  prior_normal(0, 1),
  prior_predictive(problem, ndraws = 5),
  prior_uniform(0, 1),
  priors(a = prior),
  priors_uniform(a = c(0, 1)),
  q_prior(0.5, prior),
  r_prior(1, prior),
  reference_table(problem, 100),
  resume(unfinished, max_runs = 1e5),
  synthetic_posterior(problem, summaries, replicates = 10, particles = 50),
  time_series(1:2, 3:4),
  as.data.frame.tempera_fit(fit),
  confint.tempera_fit(fit),
  plot.tempera_fit(fit),
  plot.tempera_model(model),
  plot.tempera_prediction(prediction),
  plot.tempera_table(runs),
  predict.tempera_fit(fit, ndraws = 5),
  simulate.tempera_model(model, times = 1:3),
  summary.tempera_fit(fit),
  summary.tempera_prediction(prediction)
)

# "accepted", the message of a tempera_error, or that of any other error after "RAW".
outcome_of <- function(call, objects) {
  tryCatch(
    {
      suppressMessages(suppressWarnings(eval(call, objects)))
      "accepted"
    },
    tempera_error = function(error) paste(c(error$message, error$body), collapse = " "),
    error = function(error) paste("RAW", conditionMessage(error))
  )
}
