# A sampler's peak memory for each number of a draw, with its proposals, its stored levels and the
# copies that cross to R. Measured peaks ran from 170 to 330 bytes.
bytes_per_number <- 330

# Refuses a sample that this process has no room for, since running out inside Rust would end R.
check_memory <- function(draws, parameters, call = rlang::caller_env()) {
  check_room(
    as.double(draws) * (parameters + 2) * bytes_per_number,
    cli::pluralize("{format_count(draws)} draws of {parameters} parameter{?s}"),
    "Use fewer {.arg particles}, or shorter chains.", call
  )
}

# The same for runs of an R simulator, which R holds and copies.
check_room_for_runs <- function(runs, size, arg, call) {
  check_room(
    as.double(runs) * size * 32, paste(format_count(runs), "runs of", format_count(size), "values"),
    paste0("Lower {.arg ", arg, "}."), call
  )
}

check_room <- function(bytes, what, advice, call) {
  if (!rust_can_allocate(bytes)) {
    stop_tempera(
      c("{what} need about {signif(bytes / 1e9, 2)} GB of memory, and R cannot get that much.",
        i = advice
      ),
      "limit",
      call = call
    )
  }
}
