/* Operators whose indices are data. */
#include <string.h>

#include "formats/onnx/operators/compose.h"
#include "formats/onnx/operators/recurrent.h"
#include "formats/onnx/spellings.h"

/* Input 1, which indexes `x` along `axis`, or along the axes from there on if it holds tuples. */
static value *checked_indices(onnx_node *n, const value *x, dim axis) {
  op_id op = (op_id)n->variant;
  value *indices = onnx_input(n, 1);
  bool tuples = op == OP_GATHER_ND || op == OP_SCATTER_ND;
  dim count = tuples ? size_from_end(indices, 1) : 1;
  if (op == OP_SCATTER_ND && !dim_is_static(count)) {
    /* The updates have the axes of `x` that a tuple does not index. */
    const dim implied =
        dim_max(n->graph->dims, x->rank + indices->rank - 1 - onnx_input(n, 2)->rank, 0);
    graph_require_equal(n->graph, count, implied, "the last size of indices");
    count = implied;
    indices = reshape_axes(n->graph, indices, indices->rank - 1, indices->rank, INTS(count));
  }
  /* Any other count is for the operator's own rule to refuse. */
  if (count < 1 || count > x->rank - axis) return indices;
  return op_checked(n->graph, indices, NEEDS_INDEX, (int_list){(int)count, &x->shape[axis]});
}

static void import_gather(onnx_node *n) {
  value *x = onnx_input(n, 0);
  axis_options options = {onnx_axis(n, onnx_int(n, "axis", 0), x->rank)};
  value *indices = checked_indices(n, x, options.axis);
  onnx_set_output(n, 0, graph_op(n->graph, (op_id)n->variant, VALUES(x, indices), &options));
}

static void import_gather_nd(onnx_node *n) {
  value *x = onnx_input(n, 0);
  gather_nd_options options = {onnx_int_in(n, "batch_dims", 0, 0, MAX_RANK)};
  /* The length of a tuple decides the result's rank. */
  if (!dim_is_static(size_from_end(onnx_input(n, 1), 1))) onnx_need_shape(n, 1);
  value *indices = checked_indices(n, x, options.batch_dimensions);
  onnx_set_output(n, 0, graph_op(n->graph, OP_GATHER_ND, VALUES(x, indices), &options));
}

static value *floor_div(graph *g, value *a, value *b) {
  return op_div(g, op_sub(g, a, op_binary(g, OP_MOD, a, b)), b);
}

/* The mean of each element and its updates. Integers round down, and are summed as two halves of
 * 32 bits so that no sum overflows. */
static value *scatter_mean(graph *g, op_id op, value *x, value *indices, value *updates, dim axis) {
  const scatter_options add = {axis, SCATTER_ADD};
  const data_type type = x->type;
  if (type == WEFT_BOOL || updates->type != type) {
    return graph_fail(g, WEFT_TYPE_ERROR, "a mean needs numbers of one type, not %s and %s",
                      type_name(type), type_name(updates->type));
  }
  const data_type wide = type_is_float(type)   ? WEFT_FLOAT64
                         : type == WEFT_UINT64 ? type
                                               : WEFT_INT64;
  x = op_cast(g, x, wide);
  updates = op_cast(g, updates, wide);
  value_list ones =
      VALUES(op_fill(g, wide, shape_of(x), 1), indices, op_fill(g, wide, shape_of(updates), 1));
  value *count = graph_op(g, op, ones, &add), *sum;
  if (type_is_float(type)) {
    sum = graph_op(g, op, VALUES(x, indices, updates), &add);
    return op_cast(g, op_div(g, sum, count), type);
  }
  value *unit = scalar_like(g, x, 0x1p32);
  value_list highs = VALUES(floor_div(g, x, unit), indices, floor_div(g, updates, unit));
  value_list lows =
      VALUES(op_binary(g, OP_MOD, x, unit), indices, op_binary(g, OP_MOD, updates, unit));
  sum = graph_op(g, op, highs, &add);
  value *carried = op_mul(g, op_binary(g, OP_MOD, sum, count), unit);
  value *low = op_div(g, op_add(g, carried, graph_op(g, op, lows, &add)), count);
  return op_cast(g, op_add(g, op_mul(g, floor_div(g, sum, count), unit), low), type);
}

static void import_scatter(onnx_node *n) {
  value *x = onnx_input(n, 0), *updates = onnx_input(n, 2);
  op_id op = (op_id)n->variant;
  dim axis = op == OP_SCATTER_ND ? 0 : onnx_axis(n, onnx_int(n, "axis", 0), x->rank);
  graph *g = n->graph;
  value *indices = checked_indices(n, x, axis), *y;
  /* A tuple of no indices means all of `x`, which is item 0 along a new axis. */
  const bool is_whole = op == OP_SCATTER_ND && indices->rank > 0 && size_from_end(indices, 1) == 0;
  if (is_whole) {
    dim_list shape = list_from(shape_of(indices));
    shape.items[shape.count - 1] = 1;
    indices = op_fill(g, indices->type, LIST(shape), 0);
    x = op_unsqueeze(g, x, 0);
  }
  const attribute_proto *reduction = onnx_attribute(n, "reduction", ONNX_STRING);
  if (n->opset >= 29 && reduction && !strcmp(reduction->string, "mean")) {
    y = scatter_mean(g, op, x, indices, updates, axis);
  } else {
    scatter_options options = {
        axis, onnx_choice(n, "reduction", onnx_scatter_reductions, SCATTER_REPLACE)};
    y = graph_op(g, op, VALUES(x, indices, updates), &options);
  }
  onnx_set_output(n, 0, is_whole ? op_squeeze(g, y, 0) : y);
}

static void import_reverse_sequence(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  int time = (int)onnx_int_in(n, "time_axis", 0, 0, 1);
  int batch = (int)onnx_int_in(n, "batch_axis", 1, 1 - time, 1 - time);
  value *lengths = op_cast(g, onnx_ranked_input(n, 1, 1, 1), WEFT_INT64);
  lengths = op_checked(g, lengths, NEEDS_LENGTH, INTS(x->shape[time]));
  onnx_set_output(n, 0, reverse_sequences(g, x, op_along_axis(g, lengths, batch, x->rank), time));
}

static void import_tensor_scatter(onnx_node *n) {
  graph *g = n->graph;
  value *cache = onnx_ranked_input(n, 0, 2, MAX_RANK);
  value *update = onnx_ranked_input(n, 1, cache->rank, cache->rank);
  value *starts = onnx_optional_input(n, 2);
  int axis = onnx_axis(n, onnx_int(n, "axis", -2), cache->rank);
  if (axis == 0) graph_fail(g, WEFT_TYPE_ERROR, "the axis is 0, which is the batch's");
  value *places = op_along_axis(g, op_iota(g, WEFT_INT64, update->shape[axis]), axis, cache->rank);
  if (starts) places = op_add(g, places, op_along_axis(g, starts, 0, cache->rank));
  if (onnx_choice(n, "mode", CHOICES("linear", "circular"), 0) == 1) {
    places = op_binary(g, OP_MOD, places, size_scalar(g, WEFT_INT64, cache->shape[axis]));
  } else {
    places = op_checked(g, places, NEEDS_POSITION, INTS(cache->shape[axis]));
  }
  value_list operands = VALUES(cache, op_expand(g, places, shape_of(update)), update);
  onnx_set_output(n, 0, graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){axis}));
}

const onnx_operator onnx_indexing_operators[] = {
    {"Gather", import_gather, 1, OP_GATHER},
    {"GatherElements", import_gather, 11, OP_GATHER_ELEMENTS},
    {"GatherND", import_gather_nd, 11, OP_GATHER_ND},
    {"ReverseSequence", import_reverse_sequence, 10},
    {"Scatter", import_scatter, 9, OP_SCATTER_ELEMENTS},
    {"ScatterElements", import_scatter, 11, OP_SCATTER_ELEMENTS},
    {"ScatterND", import_scatter, 11, OP_SCATTER_ND},
    {"TensorScatter", import_tensor_scatter, 24},
    {0},
};
