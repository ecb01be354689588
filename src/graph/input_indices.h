/* The graph's gathers and scatters clamp their indices, but in ONNX one that is out of range is an
 * error. Where a model's input holds the indices, such as token ids, each run checks them first. */
#ifndef WEFT_GRAPH_INPUT_INDICES_H
#define WEFT_GRAPH_INPUT_INDICES_H

#include "graph/graph.h"

/* The elements of `indices` are positions on axes of these sizes, in turn. It does nothing if they
 * are computed, or if `g` is nested, and so might not run. */
void graph_require_indices(graph *g, const value *indices, int_list sizes);

/* `inputs` are in host memory. A size that `binding` lacks is not checked, nor is a size of 1,
 * where no index can choose the wrong item. */
weft_status graph_check_indices(const graph *g, const tensor *inputs, const int64_t *binding);

#endif
