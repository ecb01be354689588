/* Operators that combine the elements along axes. */
#include "formats/onnx/operators/compose.h"

static bool needs_floats(op_id op) {
  return op == OP_REDUCE_L2 || op == OP_REDUCE_LOG_SUM || op == OP_REDUCE_LOG_SUM_EXP ||
         op == OP_REDUCE_MEAN;
}

static void import_reduce(onnx_node *n) {
  graph *g = n->graph;
  op_id op = (op_id)n->variant;
  value *x = onnx_input(n, 0);
  int_list axes = onnx_axes(n, onnx_axes_argument(n, 1, op == OP_REDUCE_SUM ? 13 : 18), x->rank);
  /* With no axes to reduce, an operator still does its element-wise part, such as squaring. */
  bool none = onnx_flag(n, "noop_with_empty_axes", false);
  dim_list all = list_range(0, none ? 0 : x->rank);
  value *wide = needs_floats(op) && !type_is_float(x->type) ? op_cast(g, x, WEFT_FLOAT64) : x;
  value *y = op_reduce(g, op, wide, axes.count ? axes : LIST(all), onnx_flag(n, "keepdims", true));
  onnx_set_output(n, 0, op_cast(g, y, x->type));
}

static void import_arg(onnx_node *n) {
  value *x = onnx_input(n, 0);
  arg_options options = {onnx_axis(n, onnx_int(n, "axis", 0), x->rank),
                         onnx_flag(n, "keepdims", true), WEFT_INT64,
                         onnx_flag(n, "select_last_index", false)};
  onnx_set_output(n, 0, graph_op(n->graph, (op_id)n->variant, VALUES(x), &options));
}

static void import_cumulative(onnx_node *n) {
  value *x = onnx_input(n, 0);
  onnx_require_input(n, 1);
  cumulative_sum_options options = {onnx_axis(n, onnx_known_int(n, 1, 0), x->rank),
                                    onnx_flag(n, "exclusive", false),
                                    onnx_flag(n, "reverse", false)};
  onnx_set_output(n, 0, graph_op(n->graph, (op_id)n->variant, VALUES(x), &options));
}

const onnx_operator onnx_reduction_operators[] = {
    {"ArgMax", import_arg, 1, OP_ARG_MAX},
    {"ArgMin", import_arg, 1, OP_ARG_MIN},
    {"CumProd", import_cumulative, 26, OP_CUMULATIVE_PRODUCT},
    {"CumSum", import_cumulative, 11, OP_CUMULATIVE_SUM},
    {"ReduceL1", import_reduce, 1, OP_REDUCE_L1},
    {"ReduceL2", import_reduce, 1, OP_REDUCE_L2},
    {"ReduceLogSum", import_reduce, 1, OP_REDUCE_LOG_SUM},
    {"ReduceLogSumExp", import_reduce, 1, OP_REDUCE_LOG_SUM_EXP},
    {"ReduceMax", import_reduce, 1, OP_REDUCE_MAX},
    {"ReduceMean", import_reduce, 1, OP_REDUCE_MEAN},
    {"ReduceMin", import_reduce, 1, OP_REDUCE_MIN},
    {"ReduceProd", import_reduce, 1, OP_REDUCE_PRODUCT},
    {"ReduceSum", import_reduce, 1, OP_REDUCE_SUM},
    {"ReduceSumSquare", import_reduce, 1, OP_REDUCE_SUM_SQUARE},
    {0},
};
