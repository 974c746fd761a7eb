# Hashes of users' functions and values that are the same in every session.

# The MD5 sum of a value's structure and contents. `serialize()` and `deparse()` would do, but that
# their output depends on options and on the version of R. Environments are left to the scanner.
fingerprint <- function(x) {
  labels <- character()
  # Level by level, since a long sum nests too deeply for recursion.
  level <- list(x)
  while (length(level) > 0) {
    parts <- lapply(level, fingerprint_parts)
    labels <- c(labels, paste(vapply(level, fingerprint_label, ""), lengths(parts)))
    level <- do.call(c, unname(parts))
    names(level) <- NULL
  }
  hash_text(labels)
}

fingerprint_label <- function(x) {
  type <- typeof(x)
  hash_numbers <- function(x) cli::hash_raw_md5(writeBin(x, raw(), endian = "little"))
  if (is.object(x) && is.atomic(x)) x <- unclass(x)
  # A long vector is taken in blocks, so that it is never copied whole.
  if (is.atomic(x) && length(x) > hash_block) {
    block <- function(first) fingerprint_label(x[first:min(first + hash_block - 1, length(x))])
    return(paste("blocks", hash_text(vapply(seq(1, length(x), by = hash_block), block, ""))))
  }
  switch(type,
    integer = ,
    double = paste("number", hash_numbers(as.double(x))),
    logical = ,
    complex = ,
    raw = paste(type, hash_numbers(as.vector(x))),
    character = paste(type, hash_text(x)),
    symbol = paste(type, as.character(x)),
    builtin = ,
    special = ,
    closure = paste("function", platform_name(x)),
    type
  )
}

hash_block <- 2^20

hash_text <- function(x) {
  sizes <- writeBin(as.vector(nchar(enc2utf8(x), "bytes", keepNA = TRUE)), raw(), endian = "little")
  cli::hash_raw_md5(c(sizes, charToRaw(paste(enc2utf8(x), collapse = ""))))
}

fingerprint_parts <- function(x) {
  if (is.symbol(x) || is.environment(x) || !is.null(platform_name(x))) return(list())
  # Parsed code records its source, comments and all, unless `keep.source` is off.
  if (is.call(x) && identical(x[[1]], quote(`function`))) x <- x[1:3]
  kept <- setdiff(names(attributes(x)), c("srcref", "srcfile", "wholeSrcref", ".Environment"))
  kept <- sort(as.character(kept), method = "radix")
  c(list(), inner_parts(x), kept, attributes(x)[kept])
}

inner_parts <- function(x) {
  switch(typeof(x),
    closure = list(formals(x), body(x)),
    language = ,
    pairlist = c(as.list(unclass(x)), names(x)[any(nzchar(names(x)))]),
    list = ,
    expression = as.list(unclass(x))
  )
}

# A function of R, rlang or tempera counts by its name, since an update may reword its code. One
# that they made, as `approxfun()` does, has no name, and counts by the variables that it reads.
platform_name <- function(f) {
  if (!is.function(f)) return(NULL)
  env <- environment(f) %||% .BaseNamespaceEnv
  is_made <- !isNamespace(env) && !identical(env, emptyenv())
  home <- if (is_made) parent.env(env) else env
  package <- if (isNamespace(home)) unname(getNamespaceName(home))
  if (!any(package %in% c("base", "stats", "utils", "rlang", "tempera"))) return(NULL)
  if (is_made) return(package)
  Find(function(name) identical(home[[name]], f), sort(getNamespaceExports(home), method = "radix"))
}
