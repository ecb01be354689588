/* The symbolic sizes of a graph that have become numbers in a copy of it. */
#ifndef WEFT_FORMATS_TRANSLATION_KNOWN_SIZES_H
#define WEFT_FORMATS_TRANSLATION_KNOWN_SIZES_H

#include "graph/graph.h"

typedef struct {
  graph *graph;            /* the copy, which has the source's dims and takes any failure */
  VECTOR(int64_t) binding; /* the owner frees it */
  bool is_stale;           /* a symbol has changed since the expressions were computed */
} known_sizes;

/* Does nothing unless `symbol` is one. A `size` that is no number makes it unknown again. */
void sizes_learn(known_sizes *s, dim symbol, dim size);

/* The number that `d` stands for, or `d` if that is not known. */
dim sizes_resolve(known_sizes *s, dim d);

/* A copy of the node's options with their dims resolved, or NULL if it has none. */
void *sizes_resolve_options(known_sizes *s, const node *n);

/* Fails if the sizes that are known break a requirement of `body`, a graph of the source. */
void sizes_check(known_sizes *s, const graph *body);

/* Whether all the sizes in a node's outputs and options are numbers. */
bool has_fixed_sizes(const node *n);

/* Pruning keeps the nodes that learn sizes from data, as any other may rely on those. This drops
 * them if all that the outputs need has fixed sizes, as when a where has replaced a scatter. */
void sizes_drop_unneeded(graph *g);

#endif
