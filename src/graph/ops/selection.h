/* Extensions that pick elements by their values. Indices are int64, but for timeWarping's.
 *
 * All but topK learn the size of their result during the run. `count` holds that symbol; while it
 * is static, the shape rule makes a new one. */
#ifndef WEFT_GRAPH_OPS_SELECTION_H
#define WEFT_GRAPH_OPS_SELECTION_H

#include "graph/graph.h"

/* topK(input) gives values and indices, best first. Of equal elements, the earlier is better. NaN
 * counts as above every number. */
typedef struct {
  dim k; /* may be symbolic */
  dim axis;
  bool largest;
} top_k_options;

/* nonZero(input) gives the coordinates of such elements in row-major order, as [rank, count]. */
typedef struct {
  dim count;
} non_zero_options;

/* unique(input) compares the slices along axis 0. It gives where each distinct one first occurs,
 * which of those each slice is, and how often each occurs. */
typedef struct {
  dim count;
  bool sorted; /* ascending; otherwise in order of first occurrence */
} unique_options;

/* nonMaxSuppression(boxes [B, N, 4], scores [B, C, N], limit, overlapThreshold, scoreThreshold)
 * gives rows of (batch, class, box), as ONNX's operator does. The last three operands are scalars,
 * and the last is optional. */
enum { SUPPRESSION_LIMIT = 2, SUPPRESSION_OVERLAP, SUPPRESSION_SCORE };

typedef struct {
  dim count;
  bool centered; /* a box is a centre and a size, not two corners */
} suppression_options;

/* timeWarping(costs [M, N]) gives the path of least total cost from the first cell to the last, by
 * steps down, right or both, as int32 [2, count]. Unless one way into a cell is cheaper than both
 * others, the path comes from the left. */
typedef struct {
  dim count;
} warping_options;

#endif
