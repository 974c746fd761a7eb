#' Where runs are computed
#'
#' `backend_threads()` runs compartment models on threads of this R process. An R function, such
#' as a [function_model()], cannot use threads, and runs in this process alone.
#'
#' `backend_future()` sends each batch of runs to the workers of your [future::plan()]: other
#' processes on this machine, a cluster, or a scheduler through the future.batchtools package. It
#' pays when a batch takes a second or more, as with a slow R simulator. Workers need tempera
#' installed. The variables, S3 methods and packages that your functions use are sent along, as are
#' your [options()]. A function that computes names, as in `get(name)`, is sent the whole workspace.
#' Files, environment variables, compiled code and S4 definitions are the worker's own.
#'
#' One seed gives one result on every backend, with any number of threads or workers.
#'
#' @param n The number of threads. The default is `getOption("tempera.threads")`, or else
#'   [parallelly::availableCores()], which heeds `options(mc.cores)`, containers, schedulers such as
#'   Slurm, and being a future's worker. It is at most `OMP_THREAD_LIMIT`.
#' @param threads The number of threads on each worker. Raise it only when each worker has that
#'   many cores to itself.
#' @param jobs The most futures that one batch is split into. The default is the number of workers,
#'   or 16 for a plan that sets no limit.
#' @param ... Must be empty.
#' @return A backend, for the `backend` argument of any method.
#' @examples
#' backend_threads(2)
#'
#' if (requireNamespace("future", quietly = TRUE)) {
#'   # First choose a plan, such as future::plan("multisession", workers = 4).
#'   backend_future()
#' }
#' @export
backend_threads <- function(n = NULL, ...) {
  check_no_dots(...)
  if (is.null(n)) {
    n <- default_threads()
  } else {
    check_count(n, max = max_threads)
  }
  if (n > 2 && cores_are_limited()) n <- 2L
  backend <- list(threads = as.integer(n))
  class(backend) <- c("tempera_backend_threads", "tempera_backend")
  backend
}

max_threads <- 1024L

cores_are_limited <- function() {
  limit <- Sys.getenv("_R_CHECK_LIMIT_CORES_")
  nzchar(limit) && tolower(limit) != "false"
}

default_threads <- function(call = rlang::caller_env()) {
  chosen <- getOption("tempera.threads")
  if (!is.null(chosen)) {
    return(check_count(chosen, max = max_threads, arg = "options(tempera.threads)", call = call))
  }
  # Asking parallelly takes milliseconds, so its answer is kept while these stay the same.
  limits <- list(
    Sys.getpid(), lapply(core_options, getOption), Sys.getenv(core_variables, names = FALSE)
  )
  if (!identical(limits, the$cores$limits)) {
    # parallelly leaves out OpenMP's limit.
    openmp <- strtoi(Sys.getenv("OMP_THREAD_LIMIT"), 10L)
    count <- min(parallelly::availableCores(), openmp[openmp > 0], max_threads, na.rm = TRUE)
    the$cores <- list(limits = limits, count = count)
  }
  the$cores$count
}

core_options <- c(
  "mc.cores", paste0("parallelly.availableCores.", c("methods", "custom", "fallback", "omit"))
)
core_variables <- c(
  "OMP_THREAD_LIMIT", "_R_CHECK_LIMIT_CORES_", "SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS",
  "PBS_NUM_PPN", "LSB_DJOB_NUMPROC"
)

#' @rdname backend_threads
#' @export
backend_future <- function(threads = 1, jobs = NULL, ...) {
  check_no_dots(...)
  check_count(threads, max = max_threads)
  check_count(jobs, allow_null = TRUE)
  if (!requireNamespace("future", quietly = TRUE)) {
    stop_tempera(
      c("This needs the future package.", i = "Run {.code install.packages(\"future\")}."),
      "backend"
    )
  }
  structure(
    list(threads = 1L, worker_threads = as.integer(threads), jobs = jobs),
    class = c("tempera_backend_future", "tempera_backend")
  )
}

#' @export
print.tempera_backend <- function(x, ...) {
  cli::cat_line(if (inherits(x, "tempera_backend_future")) {
    cli::pluralize("Backend: the workers of future::plan(), {x$worker_threads} thread{?s} each")
  } else {
    cli::pluralize("Backend: {x$threads} thread{?s}")
  })
  invisible(x)
}

check_backend <- function(backend, call = rlang::caller_env()) {
  check_class(backend, "tempera_backend", "`backend_threads()` or `backend_future()`", call = call)
}
