# Runs R CMD check --as-cran, without the network: Rscript tools/check.R tarball folder
# It fails on any error or warning, and on any note that is about the package itself.

arguments <- commandArgs(trailingOnly = TRUE)
tarball <- arguments[[1]]
folder <- arguments[[2]]
results <- file.path(folder, "tempera.Rcheck")

# --as-cran reads a package index, so give it an empty one.
repository <- file.path(tempdir(), "repository")
dir.create(file.path(repository, "src", "contrib"), recursive = TRUE)
invisible(file.create(file.path(repository, "src", "contrib", "PACKAGES")))
profile <- file.path(tempdir(), "Rprofile")
writeLines(sprintf('options(repos = c(CRAN = "file://%s"))', repository), profile)

Sys.unsetenv(c("DEBUG", "CARGO_TARGET_DIR"))
Sys.setenv(
  R_PROFILE_USER = profile,
  NOT_CRAN = "true",
  `_R_CHECK_CRAN_INCOMING_REMOTE_` = "false",
  # In MB. R's default is 5, and the compiled library alone takes 3.6.
  `_R_CHECK_PKG_SIZES_THRESHOLD_` = "7",
  `_R_CHECK_SYSTEM_CLOCK_` = "false",
  `_R_CHECK_TESTS_NLINES_` = "200"
)
status <- system2(
  file.path(R.home("bin"), "R"),
  c("CMD check --as-cran --no-manual -o", shQuote(folder), shQuote(tarball))
)

# The last tally that testthat printed, as c(FAIL, WARN, SKIP, PASS).
test_counts <- function() {
  output <- unlist(lapply(Sys.glob(file.path(results, "tests", "testthat.Rout*")), readLines))
  tally <- utils::tail(grep("\\[ FAIL [0-9]+ \\|", output, value = TRUE), 1)
  as.integer(unlist(regmatches(tally, gregexpr("(?<= )[0-9]+", tally, perl = TRUE))))
}

# Two notes say nothing about the package: the maintainer's name, which is always shown, and the
# compiler flags that R itself was configured with (the package sets none).
details <- tools::check_packages_in_dir_details(logs = file.path(results, "00check.log"))
ours <- details$Status %in% c("ERROR", "WARNING", "NOTE") &
  !grepl("^Maintainer: [^\n]*$", details$Output) &
  details$Check != "compilation flags used"
if (any(ours)) print(details[ours, ])

counts <- test_counts()
if (length(counts) == 0) stop("The tests did not run.", call. = FALSE)
cat(sprintf("testthat: %d passed, %d failed, %d skipped\n", counts[4], counts[1], counts[3]))
quit(status = as.integer(status != 0 || any(ours)))
