# Strata, and the arrays over them.
#
# `dims` says what a value varies over: increasing positions in the list of strata, the first
# varying fastest. A contact matrix has its columns as one more dimension, numbered past the strata.

read_strata <- function(strata, call) {
  if (length(strata) == 0) {
    return(NULL)
  }
  check_class(strata, "list", "a named list of levels", call = call)
  check_named(strata, call = call)
  Map(function(levels, name) {
    if (length(levels) > model_limits$names) stop_limit("levels in a stratum", "names", call)
    levels <- if (is.atomic(levels)) as.character(levels) else character()
    usable <- !is.na(levels) & nzchar(levels) & validEnc(levels) & !duplicated(levels)
    if (length(levels) == 0 || !all(usable)) {
      stop_tempera("The levels of stratum {.field {name}} must be distinct names, with no NA.",
        "strata",
        call = call
      )
    }
    levels
  }, strata, names(strata))
}

stratum_index <- function(name, site) {
  index <- match(name, names(site$strata))
  if (is.na(index)) {
    stop_formula(
      c("The model has no stratum {.field {name}}.", suggest_name(name, names(site$strata))),
      site, "strata"
    )
  }
  index
}

dim_levels <- function(dims, strata) unname(c(strata, strata)[dims])

dim_sizes <- function(dims, strata) lengths(dim_levels(dims, strata))

dim_names <- function(dims, strata) unique(rep(names(strata), 2)[dims])

has_columns <- function(dims, strata) any(dims > length(strata))

join_dims <- function(...) {
  dims <- c(..., integer())
  if (length(dims) < 2) dims else which(tabulate(dims) > 0)
}

# For each cell of an array over `to`, the cell of an array over `from` that it reads.
cell_positions <- function(from, to, site) {
  if (prod(dim_sizes(to, site$strata)) > model_limits$cells) {
    stop_limit("cells in one array", "cells", site$call)
  }
  strides <- as.integer(cumprod(c(1, dim_sizes(from, site$strata))))
  positions <- 1L
  for (dim in to) {
    stride <- if (dim %in% from) strides[match(dim, from)] else 0L
    steps <- (seq_len(dim_sizes(dim, site$strata)) - 1L) * stride
    positions <- positions + rep(steps, each = length(positions))
  }
  positions
}

spread <- function(x, from, to, site) {
  if (identical(from, to)) x else x[cell_positions(from, to, site)]
}

# The level of stratum `dim` in each cell of an array over `dims`.
cell_levels <- function(dim, dims, strata) {
  spread(dim_levels(dim, strata)[[1]], dim, dims, list(strata = strata))
}

# As `I[old,urban]`.
cell_names <- function(name, dims, strata) {
  if (length(dims) == 0) {
    return(name)
  }
  levels <- lapply(dims, cell_levels, dims, strata)
  paste0(name, "[", do.call(paste, c(levels, sep = ",")), "]")
}

# The `dims` and `cell` that a name such as `beta[old]` picks, trying `dims` first; or NULL.
find_cell <- function(name, base, dims, strata) {
  for (dims in c(list(dims, seq_along(strata)), as.list(seq_along(strata)))) {
    cell <- match(name, cell_names(base, dims, strata))
    if (!is.na(cell)) {
      return(list(dims = dims, cell = cell))
    }
  }
}

base_name <- function(name) sub("[[].*", "", name)
