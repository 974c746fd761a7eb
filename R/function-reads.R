# What users' functions read besides their arguments: all that another process needs to run them,
# and all that must be unchanged for them to give the same results.

# Follows every function that `x` holds, directly or through other variables. Gives, in an order
# that is the same in every session:
#   variables   one record each: `name`, `value`, and whether it is `global` (if not, it is
#               serialised with its function). The user's S3 methods that could be dispatched to
#               are among the globals.
#   options     those that the code names
#   packages    the attached ones that it uses, in the order in which they were attached
#   namespaces  those with methods for the objects that it reads
#   computes    whether code computes the names of variables, and so reads the whole workspace
function_reads <- function(x) {
  scan <- list2env(list(
    pending = list(x), seen = new.env(), places = new.env(), variables = list(), options = list()
  ))
  while (length(scan$pending) > 0) {
    objects <- scan$pending
    scan$pending <- list()
    strings <- unlist(Filter(is.character, objects), use.names = FALSE)
    scan$strings <- union(scan$strings, strings)
    is_bare <- vapply(objects, function(x) is.atomic(x) && is.null(attributes(x)), NA)
    inside <- do.call(c, unname(lapply(objects[!is_bare], scan_object, scan)))
    scan$pending <- c(scan$pending, inside)
    if (length(scan$pending) == 0) scan_indirect_reads(scan)
  }
  attached <- intersect(rev(search()), scan$packages)
  list(
    variables = scan$variables, options = scan$options, computes = isTRUE(scan$computes),
    packages = sub("^package:", "", attached), namespaces = as.character(scan$namespaces)
  )
}

# Records what `x` itself reads, and gives the objects inside it.
scan_object <- function(x, scan) {
  inside <- attributes(x)
  inside[c("names", "dimnames", "row.names", "class", "srcref", ".Environment")] <- NULL
  if (is.object(x)) scan$classes <- union(scan$classes, class(x))
  if (is_scanned(x, scan)) return(list())
  if (is_users_function(x)) {
    scan_code(call("function", formals(x), body(x)), environment(x), scan)
  } else if (is.call(x) || is.symbol(x)) {
    scan_code(x, attr(x, ".Environment") %||% globalenv(), scan)
  } else if (is.environment(x)) {
    if (!is_package_env(x)) read_whole(x, scan)
  } else if (is.list(x) || is.expression(x)) {
    inside <- c(as.list(unclass(x)), inside)
  }
  Filter(Negate(is.null), inside[!vapply(inside, identical, NA, rlang::missing_arg())])
}

# Functions and environments can lead back to themselves. Holding them keeps their addresses theirs.
is_scanned <- function(x, scan) {
  if (!is.function(x) && !is.environment(x)) return(FALSE)
  address <- rlang::obj_address(x)
  scanned <- !is.null(scan$seen[[address]])
  scan$seen[[address]] <- x
  scanned
}

scan_code <- function(code, env, scan) {
  names <- code_names(code)
  for (name in names$variables) look_up(name, env, scan)
  # As in `do.call("f", ...)`, a string may name a function.
  for (name in c(names$called, unlist(Filter(is_name_string, names$constants)))) {
    look_up(name, env, scan, is.function)
  }
  if (names$computes) read_whole(globalenv(), scan)
  scan$called <- union(scan$called, c(names$called, names$variables))
  scan$pending <- c(scan$pending, names$constants)
}

# Finds a name as R would from `env`, passing over values that are not `wanted`.
look_up <- function(name, env, scan, wanted = function(value) TRUE) {
  while (!identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE) && wanted(value_of(name, env))) {
      if (!is_package_env(env)) return(read_variable(name, env, scan))
      if (name == ".GlobalEnv") read_whole(globalenv(), scan)
      scan$packages <- union(scan$packages, environmentName(env))
      return()
    }
    env <- parent.env(env)
  }
}

read_whole <- function(env, scan) {
  names <- setdiff(names(env), c(".Random.seed", ".Last.value", methods_table))
  global <- is_workspace(env)
  if (global) scan$computes <- TRUE
  for (name in sort(names, method = "radix")) read_variable(name, env, scan, global = global)
}

read_variable <- function(name, env, scan, global = is_workspace(env)) {
  key <- paste(rlang::obj_address(env), name)
  if (is.null(scan$places[[key]])) {
    scan$places[[key]] <- TRUE
    value <- value_of(name, env)
    push(scan, "variables", list(name = name, value = value, global = global))
    push(scan, "pending", value)
    if (bindingIsActive(name, env)) push(scan, "pending", activeBindingFunction(name, env))
  }
}

# The list is taken out while it grows, or R would copy it each time.
push <- function(scan, field, item) {
  items <- scan[[field]]
  scan[[field]] <- NULL
  items[length(items) + 1] <- list(item)
  scan[[field]] <- items
}

# This forces a promise, which another process could not. A missing argument gives NULL.
value_of <- function(name, env) {
  code <- if (name == "...") as.call(list(list, quote(...))) else as.name(name)
  tryCatch(eval(code, env), error = function(error) NULL)
}

# What no name in the code points to: S3 methods, options, and functions that a variable names.
scan_indirect_reads <- function(scan) {
  generics <- c(scan$called, "Ops", "Math", "Summary", "Complex", "matrixOps")
  classes <- c(scan$classes, scan$strings)
  for (env in Filter(is_workspace, lapply(seq_along(search()), as.environment))) {
    names <- sort(names(env), method = "radix")
    for (name in names[names %in% scan$strings | could_be_method(names, generics, classes)]) {
      look_up(name, globalenv(), scan, is.function)
    }
  }
  for (home in c(globalenv(), lapply(sort(loadedNamespaces(), method = "radix"), asNamespace))) {
    scan_registered_methods(home, classes, scan)
  }
  if (any(c("getOption", "options") %in% scan$called)) {
    named <- options()[setdiff(intersect(scan$strings, names(options())), names(scan$options))]
    scan$options <- c(scan$options, named)
    scan$pending <- c(scan$pending, named)
  }
}

methods_table <- ".__S3MethodsTable__."

scan_registered_methods <- function(home, classes, scan) {
  table <- home[[methods_table]]
  names <- sort(as.character(names(table)), method = "radix")
  for (name in names[could_be_method(names, NULL, classes)]) {
    method <- value_of(name, table)
    if (!rlang::is_closure(method)) next
    owner <- topenv(environment(method), NULL)
    if (isNamespace(owner)) {
      is_for_object <- could_be_method(name, NULL, scan$classes)
      if (is_for_object && identical(home, .BaseNamespaceEnv)) {
        scan$namespaces <- union(scan$namespaces, environmentName(owner))
      }
    } else {
      read_variable(name, table, scan, global = TRUE)
    }
  }
}

# Whether each name splits, at any of its dots, into one of `generics` or one of `classes`.
could_be_method <- function(names, generics, classes) {
  dots <- gregexpr(".", names, fixed = TRUE)
  owner <- rep(seq_along(names), lengths(dots))
  at <- as.integer(unlist(dots))
  fits <- substring(names[owner], 1, at - 1) %in% generics |
    substring(names[owner], at + 1) %in% classes
  seq_along(names) %in% owner[fits & at > 1]
}

is_users_function <- function(x) is.function(x) && !is.primitive(x) && !isNamespace(environment(x))

is_package_env <- function(env) {
  isNamespace(env) || identical(env, baseenv()) || identical(env, emptyenv()) ||
    any(grepl("^(package|imports):", environmentName(env)))
}

# The global environment, or data that `attach()` put behind it.
is_workspace <- function(env) {
  identical(env, globalenv()) || (!is_package_env(env) && any(environmentName(env) %in% search()))
}
