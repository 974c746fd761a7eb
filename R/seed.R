# Seeds, and borrowing R's generator.

# A seed as Rust takes it: a whole number from 0 to 2^53. Negative seeds count down from the top.
resolve_seed <- function(seed, call = rlang::caller_env()) {
  if (is.null(seed)) {
    return(as.double(sample.int(.Machine$integer.max, 1L)))
  }
  check_count(seed, min = -2^53, max = 2^53, allow_null = TRUE, call = call)
  if (seed < 0) seed + 2^53 else abs(as.double(seed))
}

# A seed for one part of a method, whose streams are not those of any other part.
derived_seed <- function(seed, use) {
  index <- match(use, c("pilot", "starts", "filter", "redraw"))
  from_rust(rust_streams(seed, index))[[index]]
}

# Evaluates `code`, and leaves R's generator as it was, unseeded included.
keeping_random_state <- function(code) {
  global <- globalenv()
  state <- global$.Random.seed
  kinds <- RNGkind()
  on.exit(if (is.null(state)) {
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    rm(".Random.seed", envir = global)
  } else {
    global$.Random.seed <- state
    # Makes R read the kinds back, so that they outlive the removal of the seed.
    RNGkind()
  })
  code
}

# Evaluates `code` with R's generator on `stream`.
with_stream <- function(stream, code) {
  global <- globalenv()
  keeping_random_state({
    global$.Random.seed <- stream_state(stream)
    code
  })
}

# The `.Random.seed` of one run, or of the `scoring` of it.
stream_state <- function(stream, scoring = FALSE) {
  if (is.null(the$generator_kinds)) the$generator_kinds <- generator_kinds()
  rust_random_seed(stream, scoring, the$generator_kinds)
}

# R's code for the Mersenne Twister with every other kind at its default. Releases add kinds.
generator_kinds <- function() {
  keeping_random_state({
    do.call(RNGkind, as.list(c("Mersenne-Twister", rep("default", length(RNGkind()) - 1))))
    globalenv()$.Random.seed[[1]]
  })
}

# The "seed" attribute that `?simulate` describes. Take it before a seed is drawn.
seed_attribute <- function(seed) {
  if (!is.null(seed)) {
    resolve_seed(seed, rlang::caller_env())
    return(structure(seed, kind = as.list(RNGkind())))
  }
  if (is.null(globalenv()$.Random.seed)) stats::runif(1)
  globalenv()$.Random.seed
}
