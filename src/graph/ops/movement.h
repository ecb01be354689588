/* Operators that rearrange elements. Sizes, starts and paddings may be symbolic, and may be 0. */
#ifndef WEFT_GRAPH_OPS_MOVEMENT_H
#define WEFT_GRAPH_OPS_MOVEMENT_H

#include "graph/graph.h"

/* concat, softmax, gather, gatherElements. An axis is never negative, here or anywhere. */
typedef struct {
  dim axis;
} axis_options;

/* reshape, and expand, whose input broadcasts to exactly this shape */
typedef struct {
  int_list shape;
} shape_options;

typedef struct {
  int_list permutation; /* output axis i is input axis permutation[i] */
} transpose_options;

/* `sizes` are extents in the input: an output size is ceil(size / stride). Strides are positive. */
typedef struct {
  int_list starts, sizes, strides;
} slice_options;

/* WebNN's "valid tensor count": the most parts that its concat and split may have. The graph's own
 * operators take any number. */
enum { MAX_TENSOR_COUNT = 8192 };

typedef struct {
  int_list splits; /* always a list of sizes; the builder turns WebNN's count into one */
  dim axis;
} split_options;

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECTION, PAD_WRAP /* an extension */ } pad_mode;

/* Paddings are not negative. The graph lets reflection and wrapping repeat past the input. */
typedef struct {
  int_list beginning, ending;
  pad_mode mode;
  number value;
} pad_options;

typedef struct {
  int_list axes;
} reverse_options;

typedef struct {
  int_list repetitions;
} tile_options;

typedef struct {
  bool upper;
  dim diagonal; /* may be symbolic */
} triangular_options;

#endif
