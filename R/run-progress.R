# The progress bar of a sampler.

shows_progress <- function(progress, call = rlang::caller_env()) {
  if (!is.null(progress)) check_flag(progress, call = call)
  (progress %||% rlang::is_interactive()) && !isTRUE(getOption("knitr.in.progress"))
}

start_progress <- function(method, frame = parent.frame()) {
  id <- cli::cli_progress_bar(
    escape_braces(method),
    total = 100, auto_terminate = FALSE, .envir = frame,
    format = "{cli::pb_name}{cli::pb_bar} {cli::pb_percent} | {cli::pb_status}| {cli::pb_elapsed}"
  )
  list(id = id, shown_from = seconds_now() + getOption("cli.progress_show_after", 2))
}

# Steps are few, so each is drawn, and not only those that fall on a tick of cli's timer.
update_progress <- function(bar, progress, runs, label = NULL) {
  cli::cli_progress_update(
    id = bar$id, set = floor(100 * min(max(progress, 0, na.rm = TRUE), 1)),
    status = toString(c(label, paste(format_count(runs), "runs"))),
    force = seconds_now() >= bar$shown_from
  )
}
