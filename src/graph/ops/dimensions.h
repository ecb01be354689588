/* Extensions that turn dimensions into data and back. With them, every operator's sizes are
 * options, and none needs a variant that takes sizes as a tensor. */
#ifndef WEFT_GRAPH_OPS_DIMENSIONS_H
#define WEFT_GRAPH_OPS_DIMENSIONS_H

#include "graph/graph.h"

/* dims(): an integer or bool tensor of static `shape` that holds the symbolic `elements`. */
typedef struct {
  data_type type;
  int_list shape, elements;
} dims_options;

/* range(): the vector start, start + step, ... of `count` items. All three may be symbolic. */
typedef struct {
  data_type type;
  dim start, step, count;
} range_options;

/* readDims(input): defines each of `symbols` as an element of an integer tensor of static shape,
 * and has no outputs. The runtime runs it. */
typedef struct {
  int_list symbols;
} read_dims_options;

/* A tensor of these elements: a constant if all are static, else OP_DIMS. */
value *op_dims(graph *g, data_type type, int_list shape, const dim *elements);

/* The elements of an integer tensor of static shape, as dims: those known already (value_ints), or
 * new symbols that an OP_READ_DIMS defines. Absent after a failure. */
int_list op_read_dims(graph *g, value *v);

#endif
