/* Moving nodes and values between a graph and those nested in it, without inferring them again. */
#ifndef WEFT_GRAPH_SURGERY_H
#define WEFT_GRAPH_SURGERY_H

#include "graph/graph.h"

/* Appends a node like `n` on other inputs of the same shapes, and gives its outputs (none after a
 * failure). It defines the same symbols as `n`, and has none of its requirements. */
value_list graph_clone_node(graph *g, const node *n, value_list inputs);

/* Appends a node that makes `v`, which nothing makes any longer, equal to `source`. */
void graph_redefine(graph *g, value *v, value *source);

#endif
