/* Constant outputs that are nearly all zero, such as a mel filter bank or an identity matrix. */
#ifndef WEFT_PASSES_SPARSE_OUTPUTS_H
#define WEFT_PASSES_SPARSE_OUTPUTS_H

#include "graph/graph.h"

/* Makes each large one a scatter into zeros, since clearing memory moves half as many bytes as
 * copying it. A rewrite has to follow, and must not fold large constants. */
void scatter_sparse_outputs(graph *g);

#endif
