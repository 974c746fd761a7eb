# Code that loads this very copy of the package in another R process.
loading_code <- function() {
  if (exists(".__DEVTOOLS__", asNamespace("tempera"))) {
    path <- getNamespaceInfo("tempera", "path")
    bquote(pkgload::load_all(.(path), compile = FALSE, helpers = FALSE, quiet = TRUE))
  } else {
    bquote({
      .libPaths(.(.libPaths()))
      library(tempera)
    })
  }
}

# Evaluates `code` in a new R process; with `start = callr::r_bg`, in the background.
in_new_process <- function(code, start = callr::r) {
  testthat::skip_if_not_installed("callr")
  start(function(code) eval(code, globalenv()), list(as.expression(list(loading_code(), code))))
}

# Sets a plan of local workers until the calling test ends.
local_workers <- function(count, frame = parent.frame()) {
  testthat::skip_if_not_installed("future")
  cluster <- parallel::makePSOCKcluster(count)
  parallel::clusterCall(cluster, eval, call("{", loading_code(), NULL), globalenv())
  before <- future::plan(future::cluster, workers = cluster)
  withr::defer(envir = frame, {
    future::plan(before)
    for (i in seq_along(cluster)) try(parallel::stopCluster(cluster[i]), silent = TRUE)
  })
}

# Runs `code` as a script would, and clears the workspace of it when the calling test ends.
local_script <- function(code, frame = parent.frame()) {
  before <- names(globalenv())
  withr::defer(envir = frame, {
    rm(list = setdiff(names(globalenv()), c(before, ".Random.seed")), envir = globalenv())
  })
  eval(substitute(code), globalenv())
}
