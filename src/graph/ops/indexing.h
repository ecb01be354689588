/* Operators whose indices are data: gather(input, indices) and scatter(input, indices, updates),
 * each in its forms. An index is clamped to [-size, size - 1], and a negative one counts from the
 * end. In gatherElements and scatterElements the graph lets `indices` be smaller than the input on
 * any axis. gather and gatherElements take axis_options. */
#ifndef WEFT_GRAPH_OPS_INDEXING_H
#define WEFT_GRAPH_OPS_INDEXING_H

#include "graph/graph.h"

typedef struct {
  dim batch_dimensions; /* an extension: leading axes that input and indices share */
} gather_nd_options;

typedef enum { SCATTER_REPLACE, SCATTER_ADD, SCATTER_MUL, SCATTER_MAX, SCATTER_MIN } scatter_mode;

/* scatterElements, and scatterND, which has no axis. Updates apply in row-major order. */
typedef struct {
  dim axis;
  scatter_mode reduction; /* an extension */
} scatter_options;

/* check(input) gives its integer input unchanged, or fails the run if an element is not what the
 * node that takes it needs. That is how ONNX's errors are kept where WebNN would clamp. */
typedef enum {
  NEEDS_INDEX,    /* from -size to size - 1 */
  NEEDS_POSITION, /* from 0 to size - 1 */
  NEEDS_LENGTH,   /* from 0 to size */
  NEEDS_DIVISOR,  /* not 0; it takes no size */
  /* Positions by other names, for errors that say what a bad one stands for. */
  NEEDS_CATEGORY,
  NEEDS_NUMBER,
} element_need;

typedef struct {
  element_need need;
  int_list sizes; /* one, or one for each place on the last axis; may be symbolic */
} element_check;

/* The error for an element that an axis of `size` cannot take. */
weft_status check_failure(element_need need, number element, int64_t size);

/* writeCache(cache [B, H, P, D], rows [B, H, M, D], starts [B]) is [B, H, max(P, length), D]. Each
 * batch has the cache up to its start, then `rows`, and zeros where neither reaches. A start is
 * clamped so that the rows fit. */
enum { CACHE_PAST, CACHE_ROWS, CACHE_STARTS };
enum { CACHE_AXIS = 2 };

typedef struct {
  dim length; /* may be symbolic */
} write_cache_options;

#endif
