/* The arithmetic that a node stands for, whichever way a back end computes it. */
#ifndef WEFT_GRAPH_FLOPS_H
#define WEFT_GRAPH_FLOPS_H

#include "graph/graph.h"

/* Twice the multiply-adds of a product, convolution or recurrent layer; 0 for any other node. A
 * size that `binding` lacks counts as 1. */
double node_flops(const node *n, const int64_t *binding);

#endif
