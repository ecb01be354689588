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

/* writeCache(cache [B, H, P, D], rows [B, H, M, D], starts [B]) is [B, H, max(P, length), D]. Each
 * batch has the cache up to its start, then `rows`, and zeros where neither reaches. A start is
 * clamped so that the rows fit. */
enum { CACHE_PAST, CACHE_ROWS, CACHE_STARTS };
enum { CACHE_AXIS = 2 };

typedef struct {
  dim length; /* may be symbolic */
} write_cache_options;

#endif
