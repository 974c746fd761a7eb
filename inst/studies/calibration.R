# Simulation-based calibration of every sampler, over its engines:
#   Rscript calibration.R [data sets = 500] [file for the table] [pattern of samplers]
# It fails if a sampler is miscalibrated, or if either faulty control is not caught.

library(tempera)
options(tempera.threads = 1, width = 120)

script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "calibration-cases.R"))
arguments <- commandArgs(trailingOnly = TRUE)
count <- if (is.na(arguments[1])) 500 else as.integer(arguments[1])

settings <- list(
  ODE = survey_setting(engine_ode()),
  difference = survey_setting(engine_difference(0.5)),
  `chain binomial` = survey_setting(engine_chain_binomial(0.5)),
  Gillespie = survey_setting(engine_gillespie()),
  series = series_setting(),
  linear = linear_setting(),
  `ODE, no Jacobian` = without_jacobian(survey_setting(engine_ode()))
)

cross <- function(sampler, setting, control = FALSE) {
  expand.grid(setting = setting, sampler = sampler, control = control, stringsAsFactors = FALSE)
}
samplers <- names(calibration_samplers)
cases <- rbind(
  cross(grep("^gibbs", samplers, value = TRUE), names(settings)[1:2]),
  cross(grep("^(bayes|particle|abc)", samplers, value = TRUE), names(settings)[1:4]),
  cross(c("synthetic_posterior", "adjust_regression"), "linear"),
  cross("gibbs_random_walk", "ODE, no Jacobian", control = TRUE),
  cross("prior_alone", "ODE", control = TRUE),
  cross("noisy_abc_smc", "series")
)[c("sampler", "setting", "control")]
cases$seed <- seq_len(nrow(cases))

# A 1% chance of any false alarm in the whole study.
threshold <- 0.01 / sum(!cases$control)
if (!is.na(arguments[3])) cases <- cases[grepl(arguments[3], cases$sampler), ]

run_case <- function(index) {
  case <- cases[index, ]
  ranks <- calibration_ranks(case$sampler, settings[[case$setting]], count, case$seed)
  row <- data.frame(
    case, data_sets = count, warned = attr(ranks, "warned"),
    cover_50 = mean(abs(ranks[, 1:2] - 0.5) < 0.25),
    cover_90 = mean(abs(ranks[, 1:2] - 0.5) < 0.45),
    p_value = signif(calibration_p_value(ranks), 2)
  )
  message(case$sampler, ", ", case$setting, ": p = ", row$p_value)
  row
}

cores <- if (.Platform$OS.type == "unix") getOption("mc.cores", 2) else 1
rows <- parallel::mclapply(seq_len(nrow(cases)), run_case, mc.cores = cores, mc.preschedule = FALSE)
for (row in rows) if (inherits(row, "try-error")) stop(attr(row, "condition"))

table <- do.call(rbind, rows)
table$calibrated <- table$p_value >= threshold
print(table, row.names = FALSE)
if (!is.na(arguments[2])) utils::write.csv(table, arguments[2], row.names = FALSE)
quit(status = as.integer(any(table$calibrated == table$control)))
