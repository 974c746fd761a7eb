# Fails if a family of files in R/ uses one above it, or if the Rust core's modules import each
# other in a circle.

# From the bottom up. A file's family is its name up to the first hyphen.
families <- c(
  "extendr", "tempera", "data", "text", "conditions", "check", "memo", "backend", "rust", "seed",
  "saved", "show", "sample", "code", "read", "model", "engine", "failures", "prior", "simulate",
  "function", "problem", "evaluator", "distance", "moves", "fit", "run", "likelihood", "point",
  "eta", "gibbs", "bayes", "synthetic", "table", "abc", "mcmc", "predict", "plot", "compare",
  "report", "upgrade"
)

# One row for each use of a `name` that another file defines.
r_uses <- function(folder) {
  files <- list.files(folder, "[.]R$")
  code <- lapply(file.path(folder, files), parse, keep.source = FALSE)
  defined <- lapply(code, function(code) {
    assignments <- Filter(function(x) is.call(x) && identical(x[[1]], quote(`<-`)), code)
    vapply(assignments, function(x) deparse(x[[2]]), "")
  })
  homes <- stats::setNames(rep(files, lengths(defined)), unlist(defined))
  used <- lapply(code, function(code) {
    globals <- lapply(code, function(x) codetools::findGlobals(as.function(list(x))))
    intersect(unlist(globals), names(homes))
  })
  name <- as.character(unlist(used))
  data.frame(file = rep(files, lengths(used)), name = name, home = unname(homes[name]))
}

r_faults <- function(folder) {
  floor_of <- function(files) match(sub("[-.].*", "", files), families)
  files <- list.files(folder, "[.]R$")
  uses <- suppressWarnings(r_uses(folder))
  upward <- uses[which(floor_of(uses$home) > floor_of(uses$file)), ]
  c(
    sprintf("R/%s is in no family that tools/layers.R lists.", files[is.na(floor_of(files))]),
    sprintf("R/%s uses %s from R/%s, which is above it.", upward$file, upward$name, upward$home)
  )
}

matches <- function(pattern, text) unlist(regmatches(text, gregexpr(pattern, text, perl = TRUE)))

rust_code <- function(file) paste(sub("//.*", "", readLines(file)), collapse = " ")

# The first name of each path that starts at the crate's root. `depth` is the file's distance from
# the root, which as many `super`s cover.
root_names <- function(code, depth) {
  root <- sprintf("\\b(?:crate::|(?:super::){%d,})", depth)
  paths <- matches(paste0(root, "\\K(\\w+|(\\{(?:[^{}]|(?2))*\\}))"), code)
  inner <- gsub("(\\{(?:[^{}]|(?1))*\\})", "", sub("^\\{(.*)\\}$", "\\1", paths), perl = TRUE)
  matches("(?:^|,)\\s*\\K\\w+", inner)
}

# For each module at the top of the crate, the others that it imports.
rust_imports <- function(folder) {
  files <- setdiff(list.files(folder, "[.]rs$", recursive = TRUE), "lib.rs")
  owners <- sub("[/.].*", "", files)
  homes <- stats::setNames(nm = unique(owners))
  root <- rust_code(file.path(folder, "lib.rs"))
  for (export in matches("\\buse (?:crate::|self::)?\\K[^;]+", root)) {
    words <- matches("\\w+", export)
    homes[setdiff(words, owners)] <- words[[1]]
  }
  depths <- lengths(strsplit(sub("/mod[.]rs$", "", files), "/"))
  names <- Map(root_names, lapply(file.path(folder, files), rust_code), depths)
  imports <- lapply(split(names, owners), function(names) intersect(homes[unlist(names)], owners))
  Map(setdiff, imports, names(imports))
}

# Modules that import nothing, or that nothing imports, are taken away until only circles are left.
rust_faults <- function(folder) {
  imports <- rust_imports(folder)
  repeat {
    imports <- lapply(imports, intersect, names(imports))
    inside <- lengths(imports) > 0 & names(imports) %in% unlist(imports)
    if (all(inside)) break
    imports <- imports[inside]
  }
  others <- vapply(imports, toString, "")
  sprintf("The Rust module %s is in a circle of imports, through %s.", names(imports), others)
}

faults <- function(root) {
  c(r_faults(file.path(root, "R")), rust_faults(file.path(root, "src/rust/core/src")))
}

# A check that cannot fail is none, so it first has to find the faults of a small package.
check_the_check <- function() {
  root <- tempfile()
  files <- list(
    "R/check.R" = "low <- function(high) lapply(high, top)",
    "R/report-a.R" = c("top <- function() low()", "high <- 1"),
    "R/stray.R" = "",
    "src/rust/core/src/lib.rs" = "pub use a::{Thing};",
    "src/rust/core/src/a.rs" = "use crate::{d::{x, y}, b::Part}; // crate::e",
    "src/rust/core/src/b/part.rs" = "use super::super::c::Whole;",
    "src/rust/core/src/c/mod.rs" = "fn f() -> crate::Thing {}",
    "src/rust/core/src/d.rs" = "",
    "src/rust/core/src/e.rs" = "use crate::a;"
  )
  for (file in names(files)) {
    dir.create(dirname(file.path(root, file)), showWarnings = FALSE, recursive = TRUE)
    writeLines(files[[file]], file.path(root, file))
  }
  expected <- c("stray", "check.R uses top", "a is .* b", "b is .* c", "c is .* a")
  found <- faults(root)
  stopifnot(length(found) == length(expected), mapply(grepl, expected, found))
}

check_the_check()
found <- faults(".")
writeLines(found)
message("layers: ", length(found), " faults")
quit(status = as.integer(length(found) > 0))
