# Lints all R code, and fails if anything is found.

# lintr looks up the package's own functions, and the tests' helpers, in the loaded package.
pkgload::load_all(compile = FALSE, quiet = TRUE)

# Scripts in one folder source each other, which lintr cannot follow, so declare what they define.
defined_names <- function(folder) {
  scripts <- list.files(folder, "\\.R$", recursive = TRUE, full.names = TRUE)
  code <- unlist(lapply(scripts, function(script) as.list(parse(script))))
  assignments <- Filter(function(x) rlang::is_call(x, "<-") && is.name(x[[2]]), code)
  vapply(assignments, function(x) as.character(x[[2]]), "")
}

# lintr knows a method only in the file of its generic, and elsewhere objects to its name.
methods <- getNamespaceInfo("tempera", "S3methods")
methods <- paste(methods[, 1], methods[, 2], sep = ".")
names_method <- function(lint) {
  lint$linter %in% c("object_name_linter", "object_length_linter") &&
    lint$column_number == 1 && sub(" <- .*", "", lint$line) %in% methods
}

lint_file <- function(file) {
  folder <- regmatches(file, regexpr("^(tools|inst/benchmarks|inst/studies)", file))
  declared <- sapply(unique(defined_names(folder)), function(name) function(...) NULL)
  attach(as.list(declared), name = "scripts", warn.conflicts = FALSE)
  on.exit(detach("scripts"))
  lints <- lintr::lint(file)
  lints[!vapply(lints, names_method, NA)]
}

folders <- c("R", "tests", "tools", "vignettes", "inst", "data-raw")
files <- list.files(folders, "\\.(R|Rmd|qmd)$", recursive = TRUE, full.names = TRUE)
cores <- if (.Platform$OS.type == "unix") 2 else 1
results <- parallel::mclapply(files, lint_file, mc.cores = cores)

for (lint in unlist(results, recursive = FALSE)) print(lint)
found <- sum(lengths(results))
message("lintr: ", found, " lints in ", length(files), " files")
quit(status = as.integer(found > 0))
