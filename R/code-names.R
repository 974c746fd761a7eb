# The names that a piece of code may take from outside itself. In doubt a name is listed, since a
# name too many costs a copy, and one too few gives a wrong result. That rules out codetools, for
# which a name that is assigned anywhere in a function is local everywhere in it.

# Gives the names of `variables` and of the functions `called`; the `constants` in the code; and
# whether it `computes` names, so that it could read anything.
code_names <- function(code) {
  found <- list2env(list(
    variables = character(), called = character(), constants = list(), computes = FALSE
  ))
  walk_code(code, character(), found)
  makes_code <- "eval" %in% found$called && any(code_makers %in% found$called)
  found$computes <- found$computes || makes_code || "globalenv" %in% found$called
  lapply(as.list(found), unique)
}

note_found <- function(found, kind, items) {
  force(items)
  found[[kind]] <- c(found[[kind]], items)
}

# Takes the names that are surely `local` before `code` runs, and gives those that are after.
walk_code <- function(code, local, found) {
  force(local)
  # A long sum nests too deeply for recursion.
  while (rlang::is_call(code, c("+", "-", "*", "/"), n = 2)) {
    note_found(found, "called", called_name(code))
    walk_parts(as.list(unclass(code))[3], local, found)
    code <- code[[2]]
  }
  if (is.call(code)) {
    return(walk_call(code, local, found))
  }
  if (is.symbol(code)) {
    name <- sub("^[.][.][0-9]+$", "...", as.character(code))
    note_found(found, "variables", setdiff(name, c(local, "")))
  } else {
    note_found(found, "constants", list(code))
  }
  local
}

# For parts that may never run, or run elsewhere.
walk_parts <- function(parts, local, found) {
  lapply(parts, walk_code, local, found)
  local
}

walk_call <- function(code, local, found) {
  walk <- function(part, known = local) walk_code(part, known, found)
  parts <- as.list(unclass(code))[-1]
  name <- called_name(code)
  # A call passes over a local that is not a function, so its name is always listed.
  if (is.symbol(code[[1]])) note_found(found, "called", name) else walk(code[[1]])
  if (name %in% lookups_by_name && length(parts) > 0) note_lookup(parts, found)
  # Quoted code can hold calls such as `for`(), which lack their parts.
  form <- if (length(parts) > 1) name else ""
  switch(form,
    `{` = Reduce(function(known, part) walk(part, known), parts, local),
    `function` = {
      walk_parts(c(as.list(parts[[1]]), parts[2]), c(local, names(parts[[1]])), found)
      local
    },
    `if` = {
      local <- walk(parts[[1]])
      after <- lapply(parts[-1], walk)
      if (length(after) == 2) intersect(after[[1]], after[[2]]) else local
    },
    `for` = walk_parts(parts[-(1:2)], c(walk(parts[[2]]), as.character(parts[[1]])), found),
    `<-` = ,
    `=` = c(walk(parts[[2]]), walk_target(parts[[1]], local, found)),
    `<<-` = {
      walk_target(parts[[1]], local, found)
      walk(parts[[2]])
    },
    `$` = ,
    `@` = walk(parts[[1]]),
    `::` = ,
    `:::` = local,
    walk_parts(parts, local, found)
  )
}

# Gives the name that is assigned. `names(x)[1] <- y` also reads `x`, and calls `names<-`.
walk_target <- function(target, local, found) {
  if (is.call(target)) walk_code(target, local, found)
  while (is.call(target) && length(target) > 1) {
    note_found(found, "called", paste0(called_name(target), "<-"))
    target <- target[[2]]
  }
  as.character(target)
}

# For the arguments of `get()` and its like.
note_lookup <- function(parts, found) {
  wanted <- parts[["x"]] %||% parts[[1]]
  place <- parts[["envir"]] %||% if (length(parts) > 1) parts[[2]]
  # An environment that a variable holds is followed like any other value.
  is_held <- is.symbol(place) || rlang::is_call(place, c("$", "[["))
  if (is.character(wanted)) {
    note_found(found, "variables", Filter(is_name_string, wanted))
  } else if (!is_held) {
    found$computes <- TRUE
  }
}

lookups_by_name <- c("get", "get0", "mget", "exists")
code_makers <- c("parse", "str2lang", "str2expression", "as.name", "as.symbol")

is_name_string <- function(x) rlang::is_string(x) && nzchar(x) && nchar(x, "bytes") < 256

# The name of the function that `x` calls, or "".
called_name <- function(x) {
  if (!is.call(x)) {
    return("")
  }
  head <- x[[1]]
  if (rlang::is_call(head, "::", n = 2) && as.character(head)[2] %in% c("base", "stats")) {
    head <- head[[3]]
  }
  if (is.symbol(head)) as.character(head) else ""
}
