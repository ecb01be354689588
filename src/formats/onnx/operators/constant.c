/* Operators that make a tensor from attributes and sizes. */
#include "base/integer.h"
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/values.h"

static value *stored_constant(onnx_node *n, const char *name, attribute_kind kind) {
  const attribute_proto *attribute = onnx_attribute(n, name, kind);
  return attribute ? graph_share_constant(n->graph, attribute->tensor->constant) : NULL;
}

static value *listed_constant(onnx_node *n) {
  graph *g = n->graph;
  const attribute_proto *given;
  if ((given = onnx_attribute(n, "value_int", ONNX_INT))) {
    return graph_constant(g, WEFT_INT64, 0, NULL, &given->integer);
  }
  if ((given = onnx_attribute(n, "value_ints", ONNX_INTS))) {
    return graph_constant(g, WEFT_INT64, 1, (dim[]){given->ints.count}, given->ints.items);
  }
  if ((given = onnx_attribute(n, "value_float", ONNX_FLOAT))) {
    return graph_scalar(g, WEFT_FLOAT32, given->real);
  }
  if ((given = onnx_attribute(n, "value_floats", ONNX_FLOATS))) {
    return real_vector(g, WEFT_FLOAT32, given->reals);
  }
  value *strings = onnx_string(n, "value_string", NULL);
  if (!strings) strings = onnx_strings(n, "value_strings");
  return strings ? strings : graph_fail(g, WEFT_DATA_ERROR, "it has no value");
}

static void import_constant(onnx_node *n) {
  value *y = stored_constant(n, "value", ONNX_TENSOR);
  if (!y) y = stored_constant(n, "sparse_value", ONNX_SPARSE_TENSOR);
  onnx_set_output(n, 0, y ? y : listed_constant(n));
}

static void import_constant_of_shape(onnx_node *n) {
  graph *g = n->graph;
  value *fill = stored_constant(n, "value", ONNX_TENSOR);
  fill = fill ? op_reshape(g, fill, NO_INTS) : graph_scalar(g, WEFT_FLOAT32, 0);
  dim_list shape = onnx_shape_input(n, 0);
  onnx_set_output(n, 0, op_expand(g, fill, LIST(shape)));
}

static void import_shape(onnx_node *n) {
  value *x = onnx_input(n, 0);
  int64_t bounds[] = {onnx_int(n, "start", 0), onnx_int(n, "end", x->rank)};
  for (int i = 0; i < 2; i++) {
    bounds[i] = clamp_i64(bounds[i] < 0 ? bounds[i] + x->rank : bounds[i], 0, x->rank);
  }
  int_list sizes = sizes_of(x, (int)bounds[0], (int)bounds[1]);
  onnx_set_output(n, 0, int_vector(n->graph, WEFT_INT64, sizes));
}

static void import_size(onnx_node *n) {
  graph *g = n->graph;
  onnx_set_output(n, 0, size_scalar(g, WEFT_INT64, value_count(g, onnx_input(n, 0))));
}

static value *integer_range(onnx_node *n, data_type type) {
  graph *g = n->graph;
  dim start = onnx_size(n, 0, 0), limit = onnx_size(n, 1, 0), step = onnx_size(n, 2, 1);
  if (step == 0) return graph_fail(g, WEFT_TYPE_ERROR, "delta is 0");
  dim count = dim_ceil_div(g->dims, dim_sub(g->dims, limit, start), step);
  range_options options = {type, start, step, dim_max(g->dims, count, 0)};
  return graph_op(g, OP_RANGE, (value_list){0}, &options);
}

static value *real_range(onnx_node *n) {
  graph *g = n->graph;
  value *start = onnx_optional_scalar(n, 0), *limit = onnx_optional_scalar(n, 1);
  value *step = onnx_has_input(n, 2) ? onnx_optional_scalar(n, 2) : scalar_like(g, start, 1);
  value *span = op_cast(g, op_sub(g, limit, start), WEFT_FLOAT64);
  value *steps = op_ceil(g, op_div(g, span, op_cast(g, step, WEFT_FLOAT64)));
  int_list count = op_read_dims(g, op_cast(g, steps, WEFT_INT64));
  if (graph_failed(g)) return start;
  value *places = op_iota(g, WEFT_INT64, dim_max(g->dims, count.items[0], 0));
  return op_add(g, op_mul(g, op_cast(g, places, start->type), step), start);
}

static void import_range(onnx_node *n) {
  data_type type = onnx_input(n, 0)->type;
  onnx_require_input(n, 1);
  /* com.microsoft's, which is older, may leave out its step. */
  if (n->opset >= 11) onnx_require_input(n, 2);
  /* 16-bit floats are counted in float32, whatever is asked. */
  if (n->opset >= 27) onnx_type(n, "stash_type", WEFT_FLOAT32);
  if (graph_failed(n->graph)) return;
  onnx_set_output(n, 0, type_is_float(type) ? real_range(n) : integer_range(n, type));
}

static void import_eye_like(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, 2);
  dim diagonal = clamp_i64(onnx_int(n, "k", 0), -MAX_ELEMENTS, MAX_ELEMENTS);
  dim_table *t = g->dims;
  const data_type wanted = onnx_type(n, "dtype", x->type);
  const data_type type = type_bits(wanted) < 8 || wanted == WEFT_STRING ? WEFT_BOOL : wanted;
  const dim rows = x->shape[0], columns = x->shape[1];
  const dim top = dim_min(t, max_i64(-diagonal, 0), rows);
  const dim left = dim_min(t, max_i64(diagonal, 0), columns);
  const dim count = dim_min(t, dim_sub(t, rows, top), dim_sub(t, columns, left));
  const dim first = dim_add(t, dim_mul(t, top, columns), left);
  value_list operands = VALUES(op_fill(g, type, INTS(value_count(g, x)), 0),
                               index_range(g, first, dim_add(t, columns, 1), count),
                               op_fill(g, type, INTS(count), 1));
  value *y = graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){0});
  onnx_set_output(n, 0, op_cast(g, op_reshape(g, y, shape_of(x)), wanted));
}

static void import_one_hot(onnx_node *n) {
  graph *g = n->graph;
  value *indices = op_cast(g, onnx_input(n, 0), WEFT_INT64);
  onnx_require_input(n, 1);
  dim depth = checked_size(g, onnx_size(n, 1, 0), "depth");
  value *values = op_reshape(g, onnx_input(n, 2), INTS(2));
  int rank = indices->rank + 1, axis = onnx_axis(n, onnx_int(n, "axis", -1), rank);
  if (n->opset >= 11) {
    value *negative = op_lesser(g, indices, scalar_like(g, indices, 0));
    indices = op_where(g, negative, op_add(g, indices, size_scalar(g, WEFT_INT64, depth)), indices);
  }
  value *classes = op_along_axis(g, op_iota(g, WEFT_INT64, depth), axis, rank);
  value *hot = op_equal(g, op_unsqueeze(g, indices, axis), classes);
  value *off = op_slice_axis(g, values, 0, 0, 1), *on = op_slice_axis(g, values, 0, 1, 1);
  onnx_set_output(n, 0, op_where(g, hot, on, off));
}

const onnx_operator onnx_constant_operators[] = {
    {"Constant", import_constant, 1},
    {"ConstantOfShape", import_constant_of_shape, 9},
    {"EyeLike", import_eye_like, 9},
    {"OneHot", import_one_hot, 9},
    {"Range", import_range, 11, .widen = true},
    {"Shape", import_shape, 1},
    {"Size", import_size, 1},
    {0},
};
