# Matches users' values and selections to the levels of strata, by name.

# A double vector or array with only its names kept.
plain_numbers <- function(x, name, site) {
  if (is.data.frame(x)) x <- frame_numbers(x)
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (!(is.numeric(x) || is.logical(x)) || length(x) == 0) {
    stop_formula("{.var {name}} must be numeric, not {describe_value(x)}.", site, "argument")
  }
  values <- as.double(x)
  if (is.null(dim(x))) stats::setNames(values, names(x)) else array(values, dim(x), dimnames(x))
}

# A first column of text names the rows.
frame_numbers <- function(frame) {
  if (length(frame) < 2 || !(is.character(frame[[1]]) || is.factor(frame[[1]]))) {
    return(as.matrix(frame))
  }
  values <- `rownames<-`(as.matrix(frame[-1]), as.character(frame[[1]]))
  if (ncol(values) == 1) stats::setNames(c(values), rownames(values)) else values
}

# read.csv() turns a heading such as `0-9` into `X0.9`.
restore_levels <- function(labels, strata) {
  if (all(labels %in% unlist(strata, use.names = FALSE))) {
    return(labels)
  }
  for (levels in strata) {
    changed <- make.names(levels)
    if (all(labels %in% changed) && !anyDuplicated(changed)) {
      return(levels[match(labels, changed)])
    }
  }
  labels
}

# Lays out named numbers in the order of the levels. `given` marks the cells that they cover.
match_levels <- function(x, name, site) {
  x <- plain_numbers(x, name, site)
  labels <- if (is.null(dim(x))) list(names(x)) else dimnames(x)
  if (length(x) == 1 && !any(unlist(labels) %in% unlist(site$strata))) {
    return(list(dims = integer(), values = x[[1]], given = TRUE))
  }
  if (is.null(site$strata)) {
    stop_formula(
      "{.var {name}} has {length(x)} values, but the model has no {.arg strata}.", site, "strata"
    )
  }
  if (is.null(labels) || any(lengths(labels) == 0)) {
    stop_formula(
      c(
        "{.var {name}} needs names, since values are matched to levels by name.",
        i = "Give a vector {.fn names}, and a matrix or array {.fn dimnames} on every side."
      ),
      site, "strata"
    )
  }
  labels <- lapply(labels, restore_levels, site$strata)
  dims <- unlist(Map(match_stratum, labels, rlang::names2(labels), MoreArgs = list(name, site)),
    use.names = FALSE
  )
  dims <- dims + length(site$strata) * duplicated(dims)
  if (anyDuplicated(dims) || sum(dims > length(site$strata)) > 1) {
    stop_formula("{.var {name}} repeats strata more often than a matrix does.", site, "strata")
  }
  positions <- Map(match, dim_levels(dims, site$strata), labels)
  arrange <- function(cells) {
    cells <- do.call(`[`, c(list(array(cells, lengths(labels))), positions, drop = FALSE))
    as.vector(if (is.unsorted(dims)) aperm(cells, order(dims)) else cells)
  }
  given <- if (anyNA(positions, recursive = TRUE)) !is.na(arrange(TRUE)) else TRUE
  list(dims = sort(dims), values = arrange(x), given = given)
}

# The stratum that has these `labels` among its levels.
match_stratum <- function(labels, title, name, site) {
  strata <- site$strata
  if (anyDuplicated(labels)) {
    stop_formula(
      "{.var {name}} has level {.val {labels[anyDuplicated(labels)]}} twice.", site, "strata"
    )
  }
  shared <- vapply(strata, function(levels) sum(labels %in% levels), 0)
  best <- which(if (title %in% names(strata)) names(strata) == title else shared == max(shared))
  unknown <- setdiff(labels, strata[[best[1]]])
  if (length(unknown) > 0) {
    stop_formula(
      c(
        "{.val {unknown[1]}}, in {.var {name}}, is not a level of
         {.field {names(strata)[best[1]]}}.",
        i = "Its levels are {.val {strata[[best[1]]]}}.",
        suggest_name(unknown[1], strata[[best[1]]])
      ),
      site, "strata"
    )
  }
  whole <- best[lengths(strata)[best] == length(labels)]
  if (length(best) > 1 && length(whole) != 1) {
    stop_formula(
      c(
        "The levels in {.var {name}} fit more than one stratum: {.field {names(strata)[best]}}.",
        i = "Name the stratum, in an array's {.fn dimnames} or as in {.code S[age = \"old\"]}."
      ),
      site, "strata"
    )
  }
  unname(if (length(best) > 1) whole else best)
}

stop_missing_levels <- function(value, name, site) {
  stop_formula(
    "{.var {name}} has no value for
     {.var {cell_names(name, value$dims, site$strata)[!value$given]}}.",
    site, "strata"
  )
}

# The indices of `x[...]`, each as its `dim` and the `levels` kept (NULL for all, as in `x[age]`).
read_selection <- function(indices, site) {
  selection <- Map(function(index, title) {
    if (!nzchar(title) && is.symbol(index) && as.character(index) %in% names(site$strata)) {
      return(list(dim = stratum_index(as.character(index), site), levels = NULL))
    }
    if (nzchar(title)) stratum_index(title, site)
    if (is.null(site$strata)) {
      stop_formula("{.code [} selects levels, but the model has no {.arg strata}.", site, "strata")
    }
    labels <- read_labels(index, site)
    dim <- match_stratum(labels, title, expression_text(index), site)
    list(dim = dim, levels = match(labels, site$strata[[dim]]))
  }, indices, rlang::names2(indices))
  if (anyDuplicated(vapply(selection, `[[`, 0L, "dim"))) {
    stop_formula(
      c("A selection names one stratum twice.", i = "Select several levels with {.fn c}."),
      site, "strata"
    )
  }
  unname(selection)
}

read_labels <- function(index, site) {
  if (called_name(index) == ":" && length(index) == 3) {
    ends <- as.list(index)[-1]
    if (all(vapply(ends, is_number, NA)) && all(abs(unlist(ends)) <= model_limits$states)) {
      index <- seq(ends[[1]], ends[[2]])
    }
  }
  items <- read_items(index)
  if (length(items) == 0) stop_formula("A selection needs at least one level.", site, "strata")
  vapply(items, function(item) {
    read_name(if (is_number(item)) as.character(item) else item, "a level", site)
  }, "", USE.NAMES = FALSE)
}
