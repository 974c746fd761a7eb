# What a problem needs to know about one output, read from the flat model's graph.

output_nodes <- function(model, output) model$flat$outputs$arguments[3 * output - 2:0] + 1

# For each of `outputs`, the leaves of one kind that it reads, numbered from 1.
leaves_by_output <- function(model, outputs, kind) {
  graph <- model$flat$graph
  starts <- cumsum(graph$arity) - graph$arity + 1
  is_kind <- unlist(graph$operations) == kind
  lapply(outputs, function(output) {
    nodes <- fresh <- output_nodes(model, output)
    while (length(fresh) > 0) {
      fresh <- setdiff(graph$operands[sequence(graph$arity[fresh], starts[fresh])] + 1, nodes)
      nodes <- c(nodes, fresh)
    }
    graph$value[nodes[is_kind[graph$operation[nodes] + 1]]] + 1
  })
}

output_leaves <- function(model, output, kind) leaves_by_output(model, output, kind)[[1]]

counts_since_last <- function(model, outputs) {
  since_last <- is.infinite(model$flat$incidences$window)
  if (!any(since_last)) {
    return(logical(length(outputs)))
  }
  vapply(leaves_by_output(model, outputs, "incidence"), function(read) any(since_last[read]), NA)
}

# For each node: 0 if it is constant in time, 1 if it can only rise, and otherwise 2.
node_trends <- function(graph, varying_parameters) {
  operation <- unlist(graph$operations)[graph$operation + 1]
  steady <- operation == "start" | (operation == "constant" & graph$value >= 0) |
    (operation == "parameter" & !graph$value %in% varying_parameters)
  trends <- ifelse(steady, 0, ifelse(operation == "cumulative", 1, 2))
  ends <- cumsum(graph$arity)
  for (node in which(graph$arity > 0)) {
    inputs <- trends[graph$operands[(ends[node] - graph$arity[node] + 1):ends[node]] + 1]
    keeps <- switch(operation[node],
      `+` = , `*` = , sum = , dot = , log = , sqrt = , max = TRUE,
      `/` = inputs[2] == 0,
      all(inputs == 0)
    )
    trends[node] <- if (keeps) max(inputs) else 2
  }
  trends
}
