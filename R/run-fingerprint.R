# Fingerprints of the inputs of a run, by which a checkpoint knows its own.

fingerprint_run <- function(fit) {
  list(
    problem = fingerprint(fit$problem), method = fit$method, seed = fit$seed,
    settings = fingerprint(list(fit$settings, fit$run$measure))
  )
}

# A hash that is the same in every R session. Functions count by their code and by the variables
# that they read from outside packages.
fingerprint <- function(x) {
  seen <- list()
  plain <- function(x) {
    if (is.function(x)) {
      if (any(vapply(seen, identical, NA, x))) {
        return("a function seen before")
      }
      seen[[length(seen) + 1]] <<- x
      list(deparse(x), plain(captured_variables(x)))
    } else if (is.list(x)) {
      lapply(unclass(x), plain)
    } else if (is.language(x)) {
      deparse(x, control = "digits17")
    } else if (is.atomic(x)) {
      x
    }
  }
  # Version 2 spells out compact sequences, and its first 14 bytes name the version of R.
  rlang::hash(serialize(plain(x), NULL, version = 2)[-(1:14)])
}

captured_variables <- function(f) {
  unresolved <- setdiff(all.names(body(f)), c(names(formals(f)), assigned_names(body(f))))
  found <- list()
  env <- environment(f)
  while (is.environment(env) && !isNamespace(env) && !identical(env, emptyenv())) {
    here <- intersect(unresolved, names(env))
    found[here] <- lapply(here, function(name) tryCatch(env[[name]], error = function(e) NULL))
    unresolved <- setdiff(unresolved, here)
    env <- if (!identical(env, globalenv())) parent.env(env)
  }
  found
}

# The names that code assigns to, such as its locals and counters, are not its inputs.
assigned_names <- function(code) {
  if (!is.call(code)) {
    return(character())
  }
  assigns <- rlang::is_call(code, c("<-", "<<-", "=", "for")) && is.symbol(code[[2]])
  c(if (assigns) as.character(code[[2]]), unlist(lapply(as.list(code), assigned_names)))
}
