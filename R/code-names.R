# The names that a piece of code may take from outside itself. In doubt a name is listed, since a
# name too many costs a copy, and one too few gives a wrong result. That rules out codetools, for
# which a name that is assigned anywhere in a function is local everywhere in it.

# Gives the names of `variables`, of the functions `called` and of what `<<-` has `written`; the
# `constants` in the code; and whether it `computes` names, so that it could read anything.
code_names <- function(code) {
  found <- list(
    variables = character(), called = character(), written = character(), constants = list(),
    computes = FALSE
  )
  note <- function(kind, items) found[[kind]] <<- c(found[[kind]], items)

  # Takes the names that are surely local before `code` runs, and gives those that are after.
  walk <- function(code, local) {
    force(local)
    # A long sum nests too deeply for recursion.
    while (rlang::is_call(code, c("+", "-", "*", "/"), n = 2)) {
      note("called", called_name(code))
      walk_each(as.list(unclass(code))[3], local)
      code <- code[[2]]
    }
    if (is.symbol(code)) {
      note("variables", setdiff(sub("^[.][.][0-9]+$", "...", as.character(code)), c(local, "")))
    } else if (is.call(code)) {
      return(walk_call(code, as.list(unclass(code))[-1], local))
    } else if (!is.null(code)) {
      note("constants", list(code))
    }
    local
  }
  # For parts that may never run, or run elsewhere.
  walk_each <- function(parts, local) {
    lapply(parts, walk, local)
    local
  }
  walk_call <- function(code, parts, local) {
    # A call passes over a local that is not a function, so its name is always listed.
    if (is.symbol(code[[1]])) note("called", as.character(code[[1]])) else walk(code[[1]], local)
    name <- called_name(code)
    if (name %in% lookups_by_name && length(parts) > 0) {
      wanted <- parts[["x"]] %||% parts[[1]]
      if (is.character(wanted)) note("variables", Filter(is_name_string, wanted))
      # An environment that a variable holds is followed like any other value.
      place <- parts[["envir"]] %||% if (length(parts) > 1) parts[[2]]
      in_held <- is.symbol(place) || rlang::is_call(place, c("$", "[["))
      if (!is.character(wanted) && !in_held) found$computes <<- TRUE
    }
    # Quoted code can hold calls such as `for`(), which lack their parts.
    switch(if (length(parts) > 1) name else "",
      `{` = Reduce(function(local, part) walk(part, local), parts, local),
      `function` = {
        walk_each(c(as.list(parts[[1]]), parts[2]), c(local, names(parts[[1]])))
        local
      },
      `if` = {
        local <- walk(parts[[1]], local)
        after <- lapply(parts[-1], walk, local)
        if (length(after) == 2) intersect(after[[1]], after[[2]]) else local
      },
      `for` = walk_each(parts[-(1:2)], c(walk(parts[[2]], local), as.character(parts[[1]]))),
      `<-` = ,
      `=` = c(walk(parts[[2]], local), walk_target(parts[[1]], local)),
      `<<-` = {
        note("written", walk_target(parts[[1]], local))
        walk(parts[[2]], local)
      },
      `$` = ,
      `@` = walk(parts[[1]], local),
      `::` = ,
      `:::` = local,
      walk_each(parts, local)
    )
  }
  # Gives the name that is assigned. `names(x)[1] <- y` also reads `x`, and calls `names<-`.
  walk_target <- function(target, local) {
    if (is.call(target)) walk(target, local)
    while (is.call(target) && length(target) > 1) {
      note("called", paste0(called_name(target), "<-"))
      target <- target[[2]]
    }
    as.character(target)
  }

  walk(code, character())
  makes_code <- "eval" %in% found$called && any(code_makers %in% found$called)
  found$computes <- found$computes || makes_code || "globalenv" %in% found$called
  lapply(found, unique)
}

called_name <- function(call) {
  head <- if (rlang::is_call(call[[1]], c("::", ":::"))) call[[1]][[3]] else call[[1]]
  if (is.symbol(head)) as.character(head) else ""
}

lookups_by_name <- c("get", "get0", "mget", "exists")
code_makers <- c("parse", "str2lang", "str2expression", "as.name", "as.symbol")

is_name_string <- function(x) rlang::is_string(x) && nzchar(x) && nchar(x, "bytes") < 256
