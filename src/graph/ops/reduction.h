/* Operators that combine the elements along axes. Reducing no elements gives the identity. */
#ifndef WEFT_GRAPH_OPS_REDUCTION_H
#define WEFT_GRAPH_OPS_REDUCTION_H

#include "graph/graph.h"

static inline bool is_reduction(op_id op) {
  return op >= OP_REDUCE_L1 && op <= OP_REDUCE_SUM_SQUARE;
}

/* reduceL1 to reduceSumSquare. Absent axes become all of them. */
typedef struct {
  int_list axes;
  bool keep_dimensions;
} reduce_options;

/* argMin, argMax. NaN beats every number. */
typedef struct {
  dim axis;
  bool keep_dimensions;
  data_type output_type;
  bool select_last; /* an extension: the last of equal elements wins, not the first */
} arg_options;

/* cumulativeSum, and the extensions cumulativeProduct and cumulativeLogSumExp. */
typedef struct {
  dim axis;
  bool exclusive, reversed;
} cumulative_sum_options;

#endif
