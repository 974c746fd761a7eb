# dust2, with models written in odin2. Systems are created before the timing and reused, and what
# is constant (the population, the fixed probabilities of a step) is computed once.

odin_seit4l <- quote({
  r0 <- parameter(7)
  d_inf <- parameter(2.5)
  rho <- parameter(0.65)
  contact <- r0 / d_inf / 284 * 0.25
  p_onset <- 1 - exp(-0.25 / 2)
  p_recover <- 1 - exp(-0.25 / d_inf)
  p_wane <- 1 - exp(-0.25 * 4 / 13)
  infected <- Binomial(sus, 1 - exp(-contact * inf))
  onset <- Binomial(lat, p_onset)
  recovered <- Binomial(inf, p_recover)
  out1 <- Binomial(temp1, p_wane)
  out2 <- Binomial(temp2, p_wane)
  out3 <- Binomial(temp3, p_wane)
  out4 <- Binomial(temp4, p_wane)
  lost <- Binomial(out4, 0.5)
  update(onsets) <- onsets + onset
  update(sus) <- sus - infected + lost
  update(lat) <- lat + infected - onset
  update(inf) <- inf + onset - recovered
  update(temp1) <- temp1 + recovered - out1
  update(temp2) <- temp2 + out1 - out2
  update(temp3) <- temp3 + out2 - out3
  update(temp4) <- temp4 + out3 - out4
  initial(onsets, zero_every = 1) <- 0
  initial(sus) <- 279
  initial(lat) <- 0
  initial(inf) <- 2
  initial(temp1) <- 3
  initial(temp2) <- 0
  initial(temp3) <- 0
  initial(temp4) <- 0
  obs <- data()
  obs ~ Poisson(rho * onsets)
})

odin_sir <- quote({
  p_recover <- 1 - exp(-0.25 * 0.2)
  infected <- Binomial(sus, 1 - exp(-0.25 * 0.4 / 1e6 * inf))
  update(onsets) <- onsets + infected
  update(sus) <- sus - infected
  update(inf) <- inf + infected - Binomial(inf, p_recover)
  initial(onsets, zero_every = 1) <- 0
  initial(sus) <- 999990
  initial(inf) <- 10
})

odin_grouped_seir <- quote({
  beta <- parameter()
  contacts <- parameter()
  p_onset <- 1 - exp(-0.25 / 3)
  p_recover <- 1 - exp(-0.25 * 0.2)
  exposure[, ] <- contacts[i, j] * inf[j]
  infected[] <- Binomial(sus[i], 1 - exp(-0.25 * beta / 625000 * sum(exposure[i, ])))
  onset[] <- Binomial(lat[i], p_onset)
  recovered[] <- Binomial(inf[i], p_recover)
  update(onsets[]) <- onsets[i] + onset[i]
  update(sus[]) <- sus[i] - infected[i]
  update(lat[]) <- lat[i] + infected[i] - onset[i]
  update(inf[]) <- inf[i] + onset[i] - recovered[i]
  initial(onsets[], zero_every = 1) <- 0
  initial(sus[]) <- 624990
  initial(lat[]) <- 0
  initial(inf[]) <- 10
  dim(onsets, sus, lat, inf, infected, onset, recovered) <- 16
  dim(contacts, exposure) <- c(16, 16)
})

# The ODEs return cumulative onsets, since a daily reset would cut the solver's steps short.
odin_seir_ode <- quote({
  beta <- parameter()
  infection <- beta / 1e6 * sus * inf
  deriv(onsets) <- lat / 3
  deriv(sus) <- -infection
  deriv(lat) <- infection - lat / 3
  deriv(inf) <- lat / 3 - 0.2 * inf
  initial(onsets) <- 0
  initial(sus) <- 999990
  initial(lat) <- 0
  initial(inf) <- 10
})

odin_grouped_seir_ode <- quote({
  beta <- parameter()
  contacts <- parameter()
  exposure[, ] <- contacts[i, j] * inf[j]
  infection[] <- beta / 625000 * sus[i] * sum(exposure[i, ])
  deriv(onsets[]) <- lat[i] / 3
  deriv(sus[]) <- -infection[i]
  deriv(lat[]) <- infection[i] - lat[i] / 3
  deriv(inf[]) <- lat[i] / 3 - 0.2 * inf[i]
  initial(onsets[]) <- 0
  initial(sus[]) <- 624990
  initial(lat[]) <- 0
  initial(inf[]) <- 10
  dim(onsets, sus, lat, inf, infection) <- 16
  dim(contacts, exposure) <- c(16, 16)
})

compile_odin <- function(code, ...) {
  text <- vapply(as.list(code)[-1], deparse1, "")
  odin2::odin(
    text, input_type = "text", quiet = TRUE, debug = FALSE, check_bounds = "disabled", ...
  )
}

# `parameters` has an element for each run, or one for all.
dust2_simulation <- function(code, runs, days, parameters = list(list()), dt = NULL, ...) {
  groups <- length(parameters)
  system <- dust2::dust_system_create(
    compile_odin(code, ...), if (groups == 1) parameters[[1]] else parameters,
    n_particles = runs / groups, n_groups = groups, dt = dt
  )
  onsets <- dust2::dust_unpack_index(system)$onsets
  side(
    function() {
      dust2::dust_system_set_time(system, 0)
      dust2::dust_system_set_state_initial(system)
      dust2::dust_system_simulate(system, seq_len(days), index_state = onsets)
    },
    function(x) {
      x <- aperm(array(x, c(length(onsets), runs, days)), c(3, 1, 2))
      if (is.null(dt)) x[-1, , ] <- x[-1, , ] - x[-days, , ]
      mean_of_runs(matrix(x, ncol = runs), random = !is.null(dt))
    },
    runs
  )
}

seir_parameters <- function(runs, ...) {
  lapply(seir_betas(runs), function(beta) list(beta = beta, ...))
}

dust2_seir_loop <- function(runs) {
  system <- dust2::dust_system_create(compile_odin(odin_seir_ode), list(beta = 0.5))
  onsets <- dust2::dust_unpack_index(system)$onsets
  solve <- function(beta) {
    dust2::dust_system_update_pars(system, list(beta = beta))
    dust2::dust_system_set_time(system, 0)
    dust2::dust_system_set_state_initial(system)
    dust2::dust_system_simulate(system, 1:150, index_state = onsets)
  }
  side(
    function() vapply(seir_betas(runs), solve, numeric(150)),
    function(x) mean_of_runs(diff(rbind(0, x)), random = FALSE),
    runs
  )
}

dust2_filter <- function(runs, data) {
  filter <- dust2::dust_filter_create(compile_odin(odin_seit4l), 0, data, 256, dt = 0.25)
  side(
    function() replicate(runs, dust2::dust_likelihood_run(filter, list())),
    function(x) mean_of_runs(t(x)),
    runs
  )
}

odin2_first_run <- function() {
  side(function() {
    dust2_simulation(odin_seit4l, 1, 59, dt = 0.25, skip_cache = TRUE, workdir = tempfile())$run()
  }, answer = NULL)
}
