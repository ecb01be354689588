#include "graph/compose.h"

#include <string.h>

value *op_unary(graph *g, op_id op, value *x) {
  return graph_op(g, op, VALUES(x), NULL);
}

value *op_binary(graph *g, op_id op, value *a, value *b) {
  return graph_op(g, op, VALUES(a, b), NULL);
}

value *scalar_like(graph *g, const value *v, double x) {
  return graph_scalar(g, v->type, x);
}

value *add_number(graph *g, value *x, double term) {
  return term == 0 ? x : op_add(g, x, scalar_like(g, x, term));
}

value *mul_number(graph *g, value *x, double factor) {
  return factor == 1 ? x : op_mul(g, x, scalar_like(g, x, factor));
}

value *add_optional(graph *g, value *x, value *term) {
  return term ? op_add(g, x, term) : x;
}

value *op_cast(graph *g, value *x, data_type type) {
  return x->type == type ? x : graph_op(g, OP_CAST, VALUES(x), &(cast_options){type});
}

static value *to_shape(graph *g, op_id op, value *x, int_list shape) {
  if (shape.count == 0) shape = (int_list){0, x->shape};
  bool same = shape.count == x->rank &&
              memcmp(shape.items, x->shape, (size_t)shape.count * sizeof(dim)) == 0;
  return same ? x : graph_op(g, op, VALUES(x), &(shape_options){shape});
}

value *op_reshape(graph *g, value *x, int_list shape) {
  return to_shape(g, OP_RESHAPE, x, shape);
}

value *op_expand(graph *g, value *x, int_list shape) {
  return to_shape(g, OP_EXPAND, x, shape);
}

value *op_transpose(graph *g, value *x, int_list permutation) {
  bool same = permutation.items && permutation.count == x->rank;
  for (int i = 0; same && i < permutation.count; i++) same = permutation.items[i] == i;
  return same ? x : graph_op(g, OP_TRANSPOSE, VALUES(x), &(transpose_options){permutation});
}

static bool in_range(graph *g, int axis, int rank) {
  if (rank > MAX_RANK) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "rank is %d, expected at most %d", rank, MAX_RANK);
  } else if (axis < 0 || axis >= rank) {
    graph_fail(g, WEFT_TYPE_ERROR, "axis is %d, expected less than the rank, %d", axis, rank);
  }
  return !graph_failed(g);
}

value *op_swap_axes(graph *g, value *x, int a, int b) {
  if (!in_range(g, a, x->rank) || !in_range(g, b, x->rank)) return x;
  dim permutation[MAX_RANK];
  for (int i = 0; i < x->rank; i++) permutation[i] = i == a ? b : i == b ? a : i;
  return op_transpose(g, x, (int_list){x->rank, permutation});
}

value *op_slice_axis(graph *g, value *x, int axis, dim start, dim size) {
  if (!in_range(g, axis, x->rank) || (start == 0 && size == x->shape[axis])) return x;
  dim starts[MAX_RANK] = {0}, sizes[MAX_RANK];
  memcpy(sizes, x->shape, sizeof sizes);
  starts[axis] = start;
  sizes[axis] = size;
  return graph_op(g, OP_SLICE, VALUES(x), &(slice_options){{x->rank, starts}, {x->rank, sizes}});
}

value *op_unsqueeze(graph *g, value *x, int axis) {
  if (!in_range(g, axis, x->rank + 1)) return x;
  dim shape[MAX_RANK];
  for (int i = 0; i <= x->rank; i++) shape[i] = i == axis ? 1 : x->shape[i - (i > axis)];
  return op_reshape(g, x, (int_list){x->rank + 1, shape});
}

value *op_squeeze(graph *g, value *x, int axis) {
  if (!in_range(g, axis, x->rank)) return x;
  graph_require_equal(g, x->shape[axis], 1, "the size of a squeezed axis");
  dim shape[MAX_RANK];
  for (int i = 0; i < x->rank - 1; i++) shape[i] = x->shape[i + (i >= axis)];
  return op_reshape(g, x, (int_list){x->rank - 1, shape});
}

value *op_raise_rank(graph *g, value *x, int rank) {
  if (rank <= x->rank || x->rank < 0 || !in_range(g, 0, rank)) return x;
  dim shape[MAX_RANK];
  for (int i = 0; i < rank; i++) shape[i] = i < rank - x->rank ? 1 : x->shape[i - rank + x->rank];
  return op_reshape(g, x, (int_list){rank, shape});
}

value *op_along_axis(graph *g, value *vector, int axis, int rank) {
  if (!in_range(g, axis, rank)) return vector;
  dim shape[MAX_RANK];
  for (int i = 0; i < rank; i++) shape[i] = i == axis ? value_count(g, vector) : 1;
  return op_reshape(g, vector, (int_list){rank, shape});
}

value *op_where(graph *g, value *condition, value *if_true, value *if_false) {
  return graph_op(g, OP_WHERE, VALUES(condition, if_true, if_false), NULL);
}

value *op_clamp(graph *g, value *x, double min, double max) {
  return graph_op(g, OP_CLAMP, VALUES(x), &(clamp_options){REAL_NUMBER(min), REAL_NUMBER(max)});
}

value *op_concat(graph *g, value_list parts, int axis) {
  return graph_op(g, OP_CONCAT, parts, &(axis_options){axis});
}

value *op_gather(graph *g, value *x, value *indices, int axis) {
  return graph_op(g, OP_GATHER, VALUES(x, indices), &(axis_options){axis});
}

value *op_softmax(graph *g, value *x, int axis) {
  return graph_op(g, OP_SOFTMAX, VALUES(x), &(axis_options){axis});
}

value *op_reduce(graph *g, op_id op, value *x, int_list axes, bool keep_dimensions) {
  return graph_op(g, op, VALUES(x), &(reduce_options){axes, keep_dimensions});
}

value *op_iota(graph *g, data_type type, dim count) {
  return graph_op(g, OP_RANGE, (value_list){0}, &(range_options){type, 0, 1, count});
}
