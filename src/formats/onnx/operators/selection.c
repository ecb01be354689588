/* Operators that pick elements by their values. */
#include "graph/ops/selection.h"

#include "formats/onnx/operators/compose.h"

static void import_top_k(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  if (n->opset >= 10) onnx_require_input(n, 1);
  dim k = n->opset >= 10 ? onnx_size(n, 1, 0) : onnx_required_int(n, "k");
  /* Unsorted means in any order. */
  onnx_ignore(n, "sorted");
  top_k_options options = {checked_size(g, k, "k"), onnx_axis(n, onnx_int(n, "axis", -1), x->rank),
                           onnx_flag(n, "largest", true)};
  value_list results = graph_apply(g, OP_TOP_K, VALUES(x), &options);
  for (int i = 0; i < results.count; i++) onnx_set_output(n, i, results.items[i]);
}

/* Of a constant the answer is a constant, so that what is indexed with it keeps a static shape.
 * Exporters build ranges this way, from a tensor of ones. */
static value *non_zero(graph *g, value *x) {
  const node *spread = value_made_by(x, OP_EXPAND);
  double fill;
  if (x->rank == 1 && spread && value_scalar(spread->inputs.items[0], &fill)) {
    return op_unsqueeze(g, op_iota(g, WEFT_INT64, fill != 0 ? x->shape[0] : 0), 0);
  }
  if (!value_has_numbers(x)) return graph_op(g, OP_NON_ZERO, VALUES(x), NULL);
  int64_t total = value_count(g, x), count = 0;
  for (int64_t i = 0; i < total; i++) count += element_real(x->type, x->data, i) != 0;
  void *data;
  value *places = graph_constant_new(g, WEFT_INT64, 2, (dim[]){x->rank, count}, &data);
  for (int64_t i = 0, found = 0; data && i < total; i++) {
    if (element_real(x->type, x->data, i) == 0) continue;
    for (int64_t axis = x->rank - 1, rest = i; axis >= 0; rest /= x->shape[axis--]) {
      element_set_int(WEFT_INT64, data, axis * count + found, rest % x->shape[axis]);
    }
    found++;
  }
  return places;
}

static void import_non_zero(onnx_node *n) {
  onnx_set_output(n, 0, non_zero(n->graph, onnx_input(n, 0)));
}

/* Input 0 and the axis to work along; without that attribute, the input is flattened. */
static value *input_along_axis(onnx_node *n, int *out_axis) {
  value *x = onnx_input(n, 0);
  const attribute_proto *axis = onnx_attribute(n, "axis", ONNX_INT);
  *out_axis = axis ? onnx_axis(n, axis->integer, x->rank) : 0;
  return axis ? x : merge_axes(n->graph, x, 0, x->rank);
}

static void import_compress(onnx_node *n) {
  graph *g = n->graph;
  int axis;
  value *x = input_along_axis(n, &axis), *condition = onnx_ranked_input(n, 1, 1, 1);
  condition =
      op_slice_axis(g, condition, 0, 0, dim_min(g->dims, condition->shape[0], x->shape[axis]));
  onnx_set_output(n, 0, op_gather(g, x, op_squeeze(g, non_zero(g, condition), 0), axis));
}

static void import_unique(onnx_node *n) {
  graph *g = n->graph;
  int axis;
  value *x = input_along_axis(n, &axis);
  unique_options options = {.sorted = onnx_flag(n, "sorted", true)};
  value_list results = graph_apply(g, OP_UNIQUE, VALUES(move_axis(g, x, axis, 0)), &options);
  onnx_set_output(n, 0, op_gather(g, x, graph_result(g, results, 0), axis));
  for (int i = 0; i < results.count; i++) onnx_set_output(n, 1 + i, results.items[i]);
}

static void import_non_max_suppression(onnx_node *n) {
  graph *g = n->graph;
  value *boxes = onnx_input(n, 0), *scores = onnx_input(n, 1);
  value *limit = onnx_optional_scalar(n, SUPPRESSION_LIMIT);
  value *overlap = onnx_optional_scalar(n, SUPPRESSION_OVERLAP);
  value_list operands = VALUES(boxes, scores, limit ? limit : graph_scalar(g, WEFT_INT64, 0),
                               overlap ? overlap : graph_scalar(g, WEFT_FLOAT32, 0),
                               onnx_optional_scalar(n, SUPPRESSION_SCORE));
  suppression_options options = {.centered = onnx_int_in(n, "center_point_box", 0, 0, 1)};
  onnx_set_output(n, 0, graph_op(g, OP_NON_MAX_SUPPRESSION, operands, &options));
}

const onnx_operator onnx_selection_operators[] = {
    {"Compress", import_compress, 9}, {"NonMaxSuppression", import_non_max_suppression, 10},
    {"NonZero", import_non_zero, 9},  {"TopK", import_top_k, 1},
    {"Unique", import_unique, 11},    {0},
};
