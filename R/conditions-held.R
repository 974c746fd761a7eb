# Users' functions run where their conditions cannot reach handlers: under Rust, or on a worker.
# So conditions are held there, and signalled again where the user can see them.

# A function that warns in every run must not fill the memory.
max_held_repeats <- 50L
max_held_conditions <- 5000L

# Gives the value of `code` (NULL if it stopped), and its conditions in order, each with the way
# to raise it again.
hold_conditions <- function(code) {
  conditions <- list()
  texts <- character()
  hold <- function(condition, raise) {
    conditions[[length(conditions) + 1L]] <<- list(condition = condition, raise = raise)
    NULL
  }
  end <- function(condition) hold(condition, "stop")
  keep <- function(condition, raise) {
    if (length(texts) < max_held_conditions) {
      text <- paste(class(condition)[1], conditionMessage(condition)[1])
      if (sum(texts == text) < max_held_repeats) {
        texts[[length(texts) + 1L]] <<- text
        hold(condition, raise)
      }
    }
    if (raise == "warning") tryInvokeRestart("muffleWarning")
    if (raise == "message") tryInvokeRestart("muffleMessage")
  }
  # stop() takes a condition of any class.
  sort_out <- function(condition) {
    if (identical(sys.function(-1), stop)) {
      invokeRestart("tempera_end", condition)
    } else if (inherits(condition, "message")) {
      keep(condition, "message")
    } else if (inherits(condition, "warning")) {
      keep(condition, "warning")
    } else if (!inherits(condition, c("error", "interrupt"))) {
      keep(condition, "signal")
    }
  }
  value <- tryCatch(
    withRestarts(withCallingHandlers(code, condition = sort_out), tempera_end = end),
    error = end, interrupt = end
  )
  list(value = value, conditions = conditions)
}

release_conditions <- function(conditions) {
  for (held in conditions) {
    if (inherits(held$condition, "interrupt")) rlang::interrupt()
    switch(held$raise,
      warning = warning(held$condition),
      message = message(held$condition),
      stop = stop(held$condition),
      # Handlers of rlang's conditions expect this restart.
      withRestarts(signalCondition(held$condition), rlang_muffle = function() NULL)
    )
  }
}

# `evaluate` as Rust may call it: it always returns, and `from_rust()` signals what it raised.
as_callback <- function(evaluate) {
  force(evaluate)
  function(...) {
    # The user's function may itself call the package, which must not release the earlier ones.
    earlier <- the$held
    the$held <- NULL
    outcome <- hold_conditions(evaluate(...))
    has_room <- length(earlier) < max_held_conditions || is.null(outcome$value)
    the$held <- c(earlier, if (has_room) outcome$conditions)
    outcome$value
  }
}
