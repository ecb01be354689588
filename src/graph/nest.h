/* What a graph shares with those nested in it. Only the files that implement graph.h use this. */
#ifndef WEFT_GRAPH_NEST_H
#define WEFT_GRAPH_NEST_H

#include "graph/graph.h"

struct graph_nest {
  graph root;
  dim_table dims;
  arena memory;
  VECTOR(graph *) nested;
  VECTOR(storage *) storages;
  map known_checks;
  map copies;             /* of storage, by the home, address and size of what was copied */
  const map *lent_copies; /* the same of another graph, or NULL */
  const data_copy *last_copy;
  int value_count;
  value placeholder;
  const node *inferring; /* the node whose shape rule is running */
  weft_status status;
  char message[ERROR_MESSAGE_SIZE];
};

/* Records that memory ran out unless `ok`, and gives `ok`. */
static inline bool graph_allocated(graph *g, bool ok) {
  return ok || graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
}

/* A value with no producer and no data, or NULL after a failure. */
value *graph_new_value(graph *g, data_type type, int rank, const dim *shape);

#endif
