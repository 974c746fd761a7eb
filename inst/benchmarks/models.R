# The models and data of the workloads, as tempera states them.

seit4l_model <- function() {
  compartment_model(
    flow(S, E) ~ R0 / D_inf * S * I / N,
    onset = flow(E, I) ~ E / D_lat,
    flow(I, Temp) ~ I / D_inf,
    flow(Temp, S, stages = 4) ~ (1 - alpha) * Temp / D_imm,
    flow(Temp, L, stages = 4) ~ alpha * Temp / D_imm,
    N ~ S + E + I + Temp + L,
    onsets ~ incidence(onset),
    obs ~ Poisson(rho * incidence(onset)),
    init = list(S = 279, I = 2, Temp = 3),
    parameters = list(D_lat = 2, alpha = 0.5, D_imm = 13)
  )
}

seit4l_parameters <- list(R0 = 7, D_inf = 2.5, rho = 0.65)

seit4l_priors <- function() {
  priors(
    R0 = prior_normal(3, 2, lower = 1), D_inf = prior_normal(3, 2, lower = 0.5),
    rho = prior_beta(2, 2)
  )
}

sir_model <- function() {
  compartment_model(
    onset = flow(S, I) ~ beta * S * I / 1e6,
    flow(I, R) ~ gamma * I,
    onsets ~ incidence(onset),
    init = list(S = 1e6 - 10, I = 10),
    parameters = list(beta = 0.4, gamma = 0.2)
  )
}

seir_model <- function() {
  compartment_model(
    flow(S, E) ~ beta * S * I / 1e6,
    onset = flow(E, I) ~ sigma * E,
    flow(I, R) ~ gamma * I,
    onsets ~ incidence(onset),
    init = list(S = 1e6 - 10, I = 10),
    parameters = list(sigma = 1 / 3, gamma = 0.2)
  )
}

seir_betas <- function(runs) seq(0.45, 0.55, length.out = runs)

group_contacts <- function() {
  contacts <- 0.2 + exp(-abs(outer(1:16, 1:16, "-")) / 2)
  contacts / max(eigen(contacts, only.values = TRUE)$values)
}

grouped_seir_model <- function() {
  groups <- paste0("g", 1:16)
  contacts <- group_contacts()
  dimnames(contacts) <- list(groups, groups)
  compartment_model(
    flow(S, E) ~ beta / 625000 * S * (contacts %*% I),
    onset = flow(E, I) ~ sigma * E,
    flow(I, R) ~ gamma * I,
    onsets ~ incidence(onset),
    strata = list(group = groups),
    init = list(S = 625000 - 10, I = 10),
    parameters = list(sigma = 1 / 3, gamma = 0.2, contacts = contacts)
  )
}

# Patches of 500 people on a ring. Each has a tenth of its contacts with either neighbour.
ring_contacts <- function(patches) {
  gap <- abs(outer(seq_len(patches), seq_len(patches), "-"))
  0.8 * (gap == 0) + 0.1 * (gap == 1 | gap == patches - 1)
}

ring_model <- function(patches) {
  names <- paste0("p", seq_len(patches))
  contacts <- ring_contacts(patches)
  dimnames(contacts) <- list(names, names)
  compartment_model(
    flow(S, I) ~ beta / 500 * S * (contacts %*% I),
    flow(I, R) ~ gamma * I,
    recovered ~ sum(R),
    strata = list(patch = names),
    init = list(S = 495, I = 5),
    parameters = list(beta = 0.4, gamma = 0.2, contacts = contacts)
  )
}

# Influenza on Tristan da Cunha in 1971, with the tolerance that 0.045% of prior draws meet. The
# package does not ship those counts, so without them a simulated outbreak stands in.
island_outbreak <- function() {
  file <- file.path(Sys.getenv("TEMPERA_REFERENCE_DATA"), "flu_tdc_1971.csv")
  if (file.exists(file)) {
    data <- utils::read.csv(file)[c("time", "obs")]
    return(list(name = "Tristan da Cunha, 1971", data = data, tolerance = 149))
  }
  data <- simulate(
    seit4l_model(), seed = 1, times = 1:59, parameters = seit4l_parameters,
    engine = engine_gillespie(), outputs = "obs"
  )[c("time", "obs")]
  problem <- calibration(seit4l_model(), data, seit4l_priors(), engine = engine_gillespie())
  fit <- abc_rejection(problem, distance_l1(), quantile = 0.00045, runs = 2e5, seed = 1)
  list(name = "simulated (TEMPERA_REFERENCE_DATA is unset)", data = data, tolerance = fit$tolerance)
}
