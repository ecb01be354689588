/* Computing a node's outputs ahead of any run. */
#ifndef WEFT_PASSES_FOLD_H
#define WEFT_PASSES_FOLD_H

#include <string.h>

#include "graph/compose.h"

/* Results of up to this many elements cost less to store than to compute on each run. */
enum { SMALL_ELEMENTS = MAX_KNOWN_INTS };

/* Every symbolic element is evaluated at each bind, so longer tensors are left to kernels. */
enum { MAX_SYMBOLIC_ELEMENTS = 64 };

/* The number of elements, or INT64_MAX if the shape is not static. */
int64_t static_count(const value *v);

/* An element of a float32 constant, whose data need not be aligned. */
static inline float constant_float(const value *v, int64_t index) {
  float x;
  memcpy(&x, (const char *)v->data + index * (int64_t)sizeof x, sizeof x);
  return x;
}

/* Whether the node's results follow from its inputs and options, and are all that it does. */
bool node_is_pure(const node *n);

/* Whether the reference evaluator can run the node now. */
bool fold_is_possible(const node *n);

/* Runs such a node, and gives its outputs as constants. False if it has to be left to the run. */
bool fold_evaluate(graph *g, const node *n, value **out_values);

/* The elements of a short integer or bool tensor, if they are known exactly. */
bool fold_known_ints(graph *g, const value *v, const dim **out_elements);

/* How many of the leading inputs of an OP_MOVES_DATA node supply the elements. */
int fold_moved_inputs(const node *n);

/* Runs an OP_MOVES_DATA node on `elements`, one array for each moved input, and gives an array for
 * each output. NULL if something else about the node is unknown, or an output is too long. */
dim **fold_move(const node *n, const dim *const *elements, arena *scratch);

/* Which element of `input` broadcasts to element `index` of `result`. Both shapes are static. */
int64_t fold_source_index(const value *input, const value *result, int64_t index);

/* Tensors wrap where dims fail, so sentinels such as INT64_MAX take no part in arithmetic. */
static inline bool dim_is_moderate(dim x) {
  return !dim_is_static(x) || (x >= INT32_MIN && x <= INT32_MAX);
}

/* `a` / `b`, rounded toward 0. */
dim fold_truncating_div(dim_table *t, dim a, dim b);

/* Gives the outputs of a node that works on symbolic integers, as OP_DIMS or constants. */
bool fold_symbolic(graph *g, const node *n, value **out_values);

/* The elements of a float tensor that is exact arithmetic on sizes, truncated to integers. */
bool fold_truncated_reals(graph *g, const value *v, dim out_elements[MAX_SYMBOLIC_ELEMENTS]);

#endif
