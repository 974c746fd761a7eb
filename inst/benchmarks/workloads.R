# What is compared with what. A workload holds one unevaluated side for tempera, then one for each
# peer, so that nothing is compiled for a workload that is not run. `target` is the least ratio to
# the fastest peer that the package aims for, with AVX-512.

# Without AVX-512, the targets of these are two thirds as high.
vector_bound <- c("G", "B1", "B2", "B3", "O1", "O2", "F", "A")

workload <- function(what, target, ..., clock = "cpu", rounds = 5, compare = TRUE) {
  list(
    what = what, target = target, sides = rlang::enquos(...), clock = clock, rounds = rounds,
    compare = compare
  )
}

# `read` turns the columns of the outputs, which have a row for each time of each run, into the
# values that the sides must agree on.
our_simulation <- function(model, engine, runs, days, parameters = list(), outputs = "onsets",
                           read = identity) {
  force(model)
  force(engine)
  force(parameters)
  side(
    function() {
      simulate(
        model, nsim = runs, times = seq_len(days), parameters = parameters, engine = engine,
        outputs = outputs
      )
    },
    function(x) {
      values <- do.call(rbind, lapply(x[-(1:2)], matrix, nrow = days))
      mean_of_runs(read(values), random = !identical(engine, engine_ode()))
    },
    runs
  )
}

our_seit4l <- function(engine, runs) {
  our_simulation(seit4l_model(), engine, runs, 59, seit4l_parameters)
}

our_seir <- function(model, runs) {
  our_simulation(model, engine_ode(), runs, 150, data.frame(beta = seir_betas(runs)))
}

# A call for each value of beta, as in a user's own loop.
our_seir_loop <- function(runs) {
  model <- seir_model()
  engine <- engine_ode()
  solve <- function(beta) {
    simulate(
      model, times = 1:150, parameters = list(beta = beta), engine = engine, outputs = "onsets"
    )$onsets
  }
  side(
    function() vapply(seir_betas(runs), solve, numeric(150)),
    function(x) mean_of_runs(x, random = FALSE),
    runs
  )
}

our_ring <- function(runs, patches) {
  our_simulation(
    ring_model(patches), engine_gillespie(), runs, 100,
    outputs = "recovered", read = function(x) x / patches
  )
}

# Each of the recovered was one event, and all but the 5 first cases of a patch were one more.
per_event <- function(side, patches) {
  recovered <- side$answer(side$run())$mean[100]
  side$units <- side$units * patches * (2 * recovered - 5)
  side
}

island_problem <- function(engine = engine_gillespie()) {
  calibration(seit4l_model(), island$data, seit4l_priors(), engine = engine)
}

our_filter <- function(runs) {
  problem <- island_problem(engine_chain_binomial(0.25))
  side(
    function() log_likelihood(problem, seit4l_parameters, 256, replicates = runs),
    function(x) mean_of_runs(t(x)),
    runs
  )
}

our_fit <- function(method, problem, ...) {
  arguments <- list(problem, ..., progress = FALSE)
  side(
    function() do.call(method, arguments),
    function(fit) list(mean = summary(fit)$mean, error = summary(fit)$mcse)
  )
}

our_table <- function(runs) {
  problem <- island_problem()
  side(
    function() reference_table(problem, runs, progress = FALSE),
    function(table) mean_of_runs(table$simulations)
  )
}

gillespie_workload <- function(what, target, runs) {
  workload(
    what, target,
    tempera = our_seit4l(engine_gillespie(), runs),
    rebop = rebop_seit4l(runs),
    SimInf = siminf_seit4l(runs),
    pomp = pomp_simulation(pomp_seit4l_gillespie(), runs),
    compare = runs > 1
  )
}

binomial_workload <- function(what, target, runs) {
  workload(
    what, target,
    tempera = our_seit4l(engine_chain_binomial(0.25), runs),
    dust2 = dust2_simulation(odin_seit4l, runs, 59, dt = 0.25),
    pomp = pomp_simulation(pomp_seit4l_binomial(), runs),
    compare = runs > 1
  )
}

ring_workload <- function(runs, patches) {
  workload(
    sprintf("Gillespie, ring of %d patches", patches), 1,
    tempera = our_ring(runs, patches),
    SimInf = siminf_ring(runs, patches),
    rebop = rebop_ring(ceiling(runs / 4), patches),
    rounds = 3
  )
}

threads_workload <- function(what, fit) {
  workload(
    paste("Two threads,", what), 1.8,
    tempera = fit(backend = backend_threads(2)),
    `one thread` = fit(backend = backend_threads(1)),
    clock = "elapsed", rounds = 3
  )
}

workloads <- list(
  G = gillespie_workload("Gillespie, SEIT4L", 5, 10000),
  B1 = binomial_workload("Chain binomial, SEIT4L", 8, 10000),
  B2 = workload(
    "Chain binomial, SIR of a million", 4,
    tempera = our_simulation(sir_model(), engine_chain_binomial(0.25), 5000, 150),
    dust2 = dust2_simulation(odin_sir, 5000, 150, dt = 0.25),
    pomp = pomp_simulation(pomp_sir(), 5000)
  ),
  B3 = workload(
    "Chain binomial, SEIR in 16 groups", 4,
    tempera = our_simulation(
      grouped_seir_model(), engine_chain_binomial(0.25), 500, 150, list(beta = 0.5)
    ),
    dust2 = dust2_simulation(
      odin_grouped_seir, 500, 150, list(list(beta = 0.5, contacts = group_contacts())), dt = 0.25
    )
  ),
  O1 = workload(
    "ODE, SEIR", 6,
    tempera = our_seir(seir_model(), 5000),
    dust2 = dust2_simulation(odin_seir_ode, 5000, 150, seir_parameters(5000)),
    deSolve = desolve_seir(5000)
  ),
  O2 = workload(
    "ODE, SEIR in 16 groups", 5,
    tempera = our_seir(grouped_seir_model(), 500),
    dust2 = dust2_simulation(
      odin_grouped_seir_ode, 500, 150, seir_parameters(500, contacts = group_contacts())
    )
  ),
  F = workload(
    "Particle filter, 256 particles", 6,
    tempera = our_filter(30),
    dust2 = dust2_filter(30, island$data),
    pomp = pomp_filter(30, island$data)
  ),
  A = workload(
    "ABC fit, effective size 450", 15,
    tempera = our_fit(
      abc_smc, island_problem(), distance_l1(), tolerance = island$tolerance, particles = 450
    ),
    pyABC = pyabc_fit(island, 450),
    rounds = 3
  ),
  L = workload(
    "From formulas to the first run", 10,
    tempera = side(function() our_seit4l(engine_chain_binomial(0.25), 1)$run(), answer = NULL),
    pomp = pomp_first_run(),
    odin2 = odin2_first_run(),
    rounds = 3, compare = FALSE
  ),
  P1 = threads_workload("ABC", function(...) {
    our_fit(
      abc_smc, island_problem(), distance_l1(), tolerance = island$tolerance, particles = 1000, ...
    )
  }),
  P2 = threads_workload("Bayes on an ODE", function(...) {
    our_fit(bayes_posterior, island_problem(engine_ode()), particles = 20000, ...)
  }),
  P3 = threads_workload("Bayes with a filter", function(...) {
    our_fit(bayes_posterior, island_problem(engine_chain_binomial(0.25)), particles = 200, ...)
  }),
  S1 = gillespie_workload("One run of G", 1, 1),
  S2 = binomial_workload("One run of B1", 1, 1),
  S3 = workload(
    "One run of O1, with a new beta", 1,
    tempera = our_seir_loop(50),
    dust2 = dust2_seir_loop(50),
    deSolve = desolve_seir(50)
  ),
  N20 = ring_workload(256, 20),
  N200 = ring_workload(48, 200),
  NE = workload(
    "One event among 200 patches", 1 / 3,
    tempera = per_event(our_ring(48, 200), 200),
    `20 patches` = per_event(our_ring(256, 20), 20)
  ),
  T = workload(
    "Table of 200,000 runs, against 60,000", 1,
    tempera = our_table(200000),
    rebop = rebop_table(60000),
    rounds = 3
  )
)
