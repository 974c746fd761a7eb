# What this session has derived from specifications. An entry is found by the whole specification,
# so it cannot be stale, and it is never part of a saved object.

memo <- new.env(parent = emptyenv())

# For each kind. The two latest are kept whatever their size, since a scenario needs both.
memo_limits <- list(entries = 32, numbers = 1e7)

recall <- function(kind, key) {
  entries <- memo[[kind]]
  for (i in seq_along(entries)) {
    entry <- entries[[i]]
    if (identical(entry$key, key, num.eq = FALSE)) {
      # identical() skips parts at the same address, so an equal copy is read through only once.
      entry$key <- key
      if (i > 1) memo[[kind]] <- c(entry, entries[-i])
      return(entry$value)
    }
  }
  NULL
}

# `size` is roughly how many numbers the entry holds.
remember <- function(kind, key, value, size) {
  entry <- list2env(list(key = key, value = value, size = size), parent = emptyenv())
  entries <- utils::head(c(entry, memo[[kind]]), memo_limits$entries)
  fits <- cumsum(vapply(entries, `[[`, 0, "size")) <= memo_limits$numbers
  memo[[kind]] <- entries[fits | seq_along(entries) <= 2]
  value
}
