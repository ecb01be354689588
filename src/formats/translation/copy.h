/* Copying a graph into the operators that a format has. */
#ifndef WEFT_FORMATS_TRANSLATION_COPY_H
#define WEFT_FORMATS_TRANSLATION_COPY_H

#include "graph/graph.h"

/* Makes a pruned copy, with its nested graphs. `translate`, which may be NULL, is its fold
 * function: it is offered each node, and in turn each node that it makes. Dims mean the same in
 * both graphs. The copy points into `source`, which it only reads and which must outlive it. */
weft_status graph_copy(const graph *source, fold_function *translate, graph **out_copy);

/* The start of such a copy: a graph with only the source's dims and metadata. */
weft_status graph_copy_without_body(const graph *source, fold_function *fold, graph **out_copy);

/* The node's nested graph number `index`, or NULL past the last. */
graph *node_nested_graph(const node *n, int index);

#endif
