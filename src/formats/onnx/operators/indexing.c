/* Operators whose indices are data. */
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/spellings.h"

/* The operands are the indexed tensor and the indices, which run along `axis`, or along the axes
 * from there on if they are tuples. */
static void add_indexing(onnx_node *n, value_list operands, const void *options, dim axis) {
  op_id op = (op_id)n->variant;
  const value *x = operands.items[0];
  value *indices = operands.items[1];
  bool tuples = op == OP_GATHER_ND || op == OP_SCATTER_ND;
  dim count = tuples ? size_from_end(indices, 1) : 1;
  /* Any other count is for the operator's own rule to refuse. */
  if (count >= 1 && count <= x->rank - axis) {
    operands.items[1] =
        op_checked(n->graph, indices, NEEDS_INDEX, (int_list){(int)count, &x->shape[axis]});
  }
  onnx_set_output(n, 0, graph_op(n->graph, op, operands, options));
}

static void import_gather(onnx_node *n) {
  value *x = onnx_input(n, 0), *indices = onnx_input(n, 1);
  axis_options options = {onnx_axis(n, onnx_int(n, "axis", 0), x->rank)};
  add_indexing(n, VALUES(x, indices), &options, options.axis);
}

static void import_gather_nd(onnx_node *n) {
  value *x = onnx_input(n, 0), *indices = onnx_input(n, 1);
  gather_nd_options options = {onnx_int_in(n, "batch_dims", 0, 0, MAX_RANK)};
  add_indexing(n, VALUES(x, indices), &options, options.batch_dimensions);
}

static void import_scatter(onnx_node *n) {
  value *x = onnx_input(n, 0), *indices = onnx_input(n, 1), *updates = onnx_input(n, 2);
  op_id op = (op_id)n->variant;
  scatter_options options = {
      op == OP_SCATTER_ND ? 0 : onnx_axis(n, onnx_int(n, "axis", 0), x->rank),
      onnx_choice(n, "reduction", onnx_scatter_reductions, SCATTER_REPLACE)};
  add_indexing(n, VALUES(x, indices, updates), &options, options.axis);
}

/* Step t of a sequence of length L comes from step L - 1 - t, or stays if it is past L. */
static void import_reverse_sequence(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 2, MAX_RANK);
  int time = (int)onnx_int_in(n, "time_axis", 0, 0, 1);
  int batch = (int)onnx_int_in(n, "batch_axis", 1, 1 - time, 1 - time);
  value *lengths = op_cast(g, onnx_ranked_input(n, 1, 1, 1), WEFT_INT64);
  lengths = op_checked(g, lengths, NEEDS_LENGTH, INTS(x->shape[time]));
  lengths = op_along_axis(g, lengths, batch, x->rank);
  value *steps = op_along_axis(g, op_iota(g, WEFT_INT64, x->shape[time]), time, x->rank);
  value *mirrored = add_number(g, op_sub(g, lengths, steps), -1);
  value *sources = op_where(g, op_lesser(g, steps, lengths), mirrored, steps);
  sources = op_expand(g, sources, shape_of(x));
  onnx_set_output(n, 0, graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, sources), &(axis_options){time}));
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
