refused <- function(code, pattern) expect_error(code, pattern, class = "tempera_error_checkpoint")

fit_simulator <- function(f, ...) {
  problem <- calibration(function_model(f), 1, priors(mu = prior_normal(0, 10)))
  suppressWarnings(gibbs_posterior(problem, eta = 50, particles = 100, seed = 1, ...))
}

test_that("a run is refused once a variable changes, however its simulator reads it", {
  simulators <- local_script({
    helper <- function() shift
    config <- new.env()
    config$get <- function() shift
    list(
      function(p) p[[1]] + shift,
      function(p, by = shift) p[[1]] + by,
      function(p) {
        shift <- shift
        p[[1]] + shift
      },
      function(p) p[[1]] + config$shift,
      function(p) p[[1]] + config$get(),
      function(p) p[[1]] + do.call("helper", list()),
      function(p) p[[1]] + get(paste0("sh", "ift")),
      function(p) p[[1]] + getOption("shift")
    )
  })
  withr::local_options(shift = 0)
  set_shift <- function(value) {
    options(shift = value)
    for (env in c(globalenv(), globalenv()$config)) env$shift <- value
  }
  for (f in simulators) {
    file <- withr::local_tempfile()
    set_shift(0)
    partial <- fit_simulator(f, max_runs = 300, checkpoint = file)
    set_shift(5)
    refused(fit_simulator(f, checkpoint = file), "shift")
    refused(resume(file), "shift")
    refused(resume(partial), "shift")
    set_shift(0)
    assign("later", partial, globalenv())
    expect_identical(resume(file)$draws, fit_simulator(f)$draws)
    rm("later", envir = globalenv())
  }
})

test_that("a simulator's own counters and caches may change, but not the settings beside them", {
  script <- function(shift) {
    state <- rlang::env(calls = 0, shift = shift)
    log <- list(calls = 0, scale = 1)
    cache <- new.env()
    function(p) {
      state$calls <- state$calls + 1
      log$calls <<- log$calls + 1
      cache[[format(state$calls %% 3)]] <- p
      p[[1]] * log$scale + state$shift
    }
  }
  file <- withr::local_tempfile()
  f <- script(0)
  partial <- fit_simulator(f, max_runs = 300, checkpoint = file)
  whole <- fit_simulator(f)
  refused(fit_simulator(script(1), checkpoint = file), "shift")
  expect_identical(fit_simulator(script(0), checkpoint = file)$draws, whole$draws)
  expect_identical(resume(partial)$draws, whole$draws)
  environment(f)$log$scale <- 2
  refused(resume(partial), "scale")
})

test_that("a checkpoint knows its own run under other options, comments and encodings", {
  file <- withr::local_tempfile()
  script <- function(comment, label, keep) {
    text <- sprintf("function(p) {%s\n p[[1]] + 1e5 * 1e-5 * (function(x) x)(small) }", comment)
    f <- eval(parse(text = text, keep.source = keep), list(small = c(1e-20, 0)[1]), baseenv())
    attr(f, "label") <- label
    fit_simulator(f, checkpoint = file)
  }
  first <- script("", "caf\u00e9", FALSE)
  withr::local_options(scipen = 999, digits = 3, OutDec = ",")
  again <- script("# note", iconv("caf\u00e9", "UTF-8", "latin1"), TRUE)
  expect_identical(again$draws, first$draws)
})

test_that("a hash is a plain MD5 sum of contents, which no package's version can change", {
  md5 <- function(bytes) {
    file <- withr::local_tempfile()
    writeBin(bytes, file)
    unname(tools::md5sum(file))
  }
  label <- paste("number", md5(as.raw(c(0, 0, 0, 0, 0, 0, 0xf0, 0x3f))), 0)
  expect_identical(fingerprint(1), md5(c(as.raw(c(nchar(label), 0, 0, 0)), charToRaw(label))))
})

test_that("values that a function could tell apart have different hashes", {
  values <- list(
    NULL, list(), 1, 1 + 2e-16, TRUE, "1", NA_character_, "NA", c("a", "b"), "ab", c(a = 1),
    list(1), list(1, 2), list(list(1), 2), list(1, list(2)), matrix(1:4, 2), matrix(1:4, 1),
    factor("a"), factor("b"), quote(a), quote(f(a = 1)), quote(f(b = 1)), quote(x[, 1]),
    quote(x[1, ]), function(a = 1) a, function(a = 2) a, function(b = 1) a, stats::rnorm,
    stats::rexp, sum, max, c(numeric(2^20), 0), c(numeric(2^20), 1)
  )
  expect_equal(anyDuplicated(vapply(values, fingerprint, "")), 0)
  expect_identical(fingerprint(1:3), fingerprint(c(1, 2, 3)))
  expect_type(fingerprint(str2lang(paste(rep("x", 2000), collapse = "+"))), "character")
})

test_that("a write that a full disk cuts short leaves the good checkpoint, and says so", {
  skip_on_cran()
  skip_on_os(c("windows", "mac"))
  file <- withr::local_tempfile()
  suppressWarnings(point_fit(survivors_problem(engine_ode()), seed = 1, checkpoint = file))
  good <- tools::md5sum(file)
  # A limit on the size of files stands in for the disk. It falls within the last bytes.
  code <- bquote({
    system(sprintf("prlimit --pid %d --fsize=%d", Sys.getpid(), .(file.size(file) - 10)))
    cat(tryCatch(class(resume(.(file))), tempera_error_checkpoint = function(error) "refused"))
  })
  skip_if(Sys.which("prlimit") == "")
  script <- withr::local_tempfile(lines = c(deparse(loading_code()), deparse(code)))
  command <- paste("trap '' XFSZ;", shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script))
  expect_identical(system(command, intern = TRUE), "refused")
  expect_identical(tools::md5sum(file), good)
  expect_length(Sys.glob(paste0(file, ".partial*")), 0)
})

test_that("a link is followed, even to a file that is yet to be, and a pipe is refused", {
  skip_on_os("windows")
  withr::local_dir(withr::local_tempdir())
  dir.create("store")
  file.symlink("store/run.rds", "link")
  suppressWarnings(fit_location(max_runs = 700, checkpoint = "link"))
  resume("link")
  expect_identical(Sys.readlink("link"), "store/run.rds")
  expect_true(readRDS("store/run.rds")$fit$finished)

  close(fifo("pipe", "w+"))
  file.symlink("loop", "loop")
  for (path in c("pipe", "loop", "store")) refused(fit_location(checkpoint = path), "ordinary")
})

test_that("a run stops if another takes its path meanwhile, and goes on beside its own twin", {
  other <- withr::local_tempfile()
  file <- withr::local_tempfile()
  arrives <- on_call(300, function() file.copy(other, file, overwrite = TRUE))
  problem <- location_problem(arrives)
  whole <- fit_location(seed = 2)
  try(suppressWarnings(fit_location(problem, seed = 2, max_runs = 200, checkpoint = file)), TRUE)
  file.rename(file, other)

  environment(arrives)$calls <- 0
  refused(fit_location(problem, checkpoint = file), "seed")
  expect_identical(unname(tools::md5sum(file)), unname(tools::md5sum(other)))

  unlink(file)
  environment(arrives)$calls <- 0
  expect_identical(fit_location(problem, seed = 2, checkpoint = file)$draws, whole$draws)
})

test_that("what a killed process left half written is cleared away", {
  file <- withr::local_tempfile()
  left <- paste0(file, ".partial-", c("1a", "2b"))
  file.create(left)
  withr::defer(unlink(left))
  Sys.setFileTime(left[[1]], Sys.time() - 3600)
  fit_location(checkpoint = file)
  expect_identical(file.exists(left), c(FALSE, TRUE))
})

test_that("a checkpoint with no record of what was read is judged by repeating its runs", {
  one <- local_script(function(p) rnorm(1, p[[1]] + shift))
  many <- local_script(function(p) rnorm(nrow(p), p[, 1] + shift))
  problem <- function(...) calibration(function_model(...), 1, priors(mu = prior_normal(0, 3)))
  unrecorded <- function(method) {
    file <- tempfile()
    assign("shift", 0, globalenv())
    suppressWarnings(method(seed = 1, max_runs = 500, checkpoint = file))
    saved <- readRDS(file)
    saved$fit$run$reads <- NULL
    saveRDS(saved, file)
    file
  }
  methods <- list(
    function(...) gibbs_posterior(problem(many, TRUE), 5, 100, ...),
    function(...) abc_smc(problem(one), distance_l1(), 0.2, 100, method = "move", ...),
    function(...) abc_rejection(problem(one), distance_l1(), 1, runs = 1000, ...),
    function(...) reference_table(problem(many, TRUE), 1000, ...)
  )
  for (method in methods) {
    file <- unrecorded(method)
    assign("shift", 0.01, globalenv())
    refused(method(seed = 1, checkpoint = file), "no longer give")
    refused(resume(file), "no longer give")
    assign("shift", 0, globalenv())
    expect_true(method(seed = 1, checkpoint = file)$finished)
  }
  grouped <- function(...) {
    abc_smc(problem(many, TRUE), distance_l1(), 0.2, 100, method = "move", ...)
  }
  file <- unrecorded(grouped)
  refused(grouped(seed = 1, checkpoint = file), "resume")
  expect_identical(resume(file)$draws, grouped(seed = 1, checkpoint = file)$draws)
})

test_that("a checkpoint from release 0.2.0 goes on when its script is run again", {
  file <- withr::local_tempfile()
  file.copy(test_path("fixtures", "format-1", "checkpoint.rds"), file, copy.mode = FALSE)
  first <- readRDS(file)$fit$samples[[1]]$draws
  run <- function(...) bayes_posterior(survivors_problem(), 200, seed = 1, checkpoint = file, ...)
  refused(run(filter_particles = 64), "filter_particles")
  fit <- run(filter_particles = 32)
  expect_true(fit$finished)
  expect_identical(fit$samples[[1]]$draws, first)
})

test_that("every argument that decides a result tells one run from another", {
  problem <- survivors_problem()
  scaled <- function(...) distance_summaries(c("total", "last_day"), ...)
  own <- function(power) function(simulated, observed) sum(abs(simulated - observed)^power)
  # The method, its arguments, and other values of them.
  cases <- list(
    list(abc_mcmc, list(distance = distance_l1(), tolerance = 9, start = c(rate = 0.3)), list(
      tolerance = 10, start = c(rate = 0.31), proposal_sd = 0.1, warmup = 10, replicates = 2,
      distance = distance_l2()
    )),
    list(abc_smc, list(distance = scaled(c(1, 2)), tolerance = c(30, 1), particles = 50), list(
      distance = scaled(c(1, 2.0001)), distance = scaled("mad"), tolerance = c(29, 1),
      method = "population"
    )),
    list(abc_rejection, list(distance = own(1), tolerance = 30), list(distance = own(2))),
    list(particle_mcmc, list(filter_particles = 32), list(filter_particles = NULL, chains = 2)),
    list(synthetic_posterior, list(summaries = "total"), list(summaries = "last_day"))
  )
  for (case in cases) {
    file <- withr::local_tempfile()
    run <- function(changed = list()) {
      arguments <- replace(case[[2]], names(changed), changed)
      do.call(case[[1]], c(list(problem, seed = 1, max_runs = 1001, checkpoint = file), arguments))
    }
    tryCatch(suppressWarnings(run()), tempera_error_no_sample = identity)
    for (i in seq_along(case[[3]])) refused(run(case[[3]][i]), "differs|another problem")
  }
})

test_that("a run keeps the scales that its own pilot found", {
  file <- withr::local_tempfile()
  distance <- distance_summaries("total", "mad")
  run <- function() abc_smc(survivors_problem(), distance, 0.5, 50, seed = 1, checkpoint = file)
  run()
  saved <- readRDS(file)
  saved$fit$run$measure$distance$summaries$scales <- 7
  saveRDS(saved, file)
  expect_identical(run()$run$measure$distance$summaries$scales, 7)
})
