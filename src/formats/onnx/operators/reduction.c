/* Operators that combine the elements along axes. */
#include "formats/onnx/operators/compose.h"

static bool needs_floats(op_id op) {
  return op == OP_REDUCE_LOG_SUM || op == OP_REDUCE_LOG_SUM_EXP;
}

/* The exact mean, rounded toward 0. Quotients and remainders are summed apart, so that no sum
 * overflows. */
static value *integer_mean(graph *g, value *x, int_list axes, bool keep_dimensions) {
  dim count = 1;
  for (int i = 0; i < axes.count; i++) count = dim_mul(g->dims, count, x->shape[axes.items[i]]);
  data_type type = x->type == WEFT_UINT64 ? WEFT_UINT64 : WEFT_INT64;
  value *wide = op_cast(g, x, type), *divisor = size_scalar(g, type, dim_max(g->dims, count, 1));
  value *mean = op_reduce(g, OP_REDUCE_SUM, op_div(g, wide, divisor), axes, keep_dimensions);
  value *rest =
      op_reduce(g, OP_REDUCE_SUM, op_binary(g, OP_REMAINDER, wide, divisor), axes, keep_dimensions);
  mean = op_add(g, mean, op_div(g, rest, divisor));
  if (type == WEFT_UINT64) return mean;
  /* A fraction of the other sign takes the result one closer to 0. */
  value *lean = op_sign(g, op_binary(g, OP_REMAINDER, rest, divisor));
  return op_where(g, op_equal(g, op_sign(g, mean), op_neg(g, lean)), op_add(g, mean, lean), mean);
}

/* The square of an int64, as `high` * 2^64 + `rest`. The first is exact, and the second a float64.
 */
typedef struct {
  value *high, *rest;
} wide_square;

static wide_square square_widely(graph *g, value *x) {
  value *upper = op_div(g, x, scalar_like(g, x, 0x1p32)), *rounded = mul_number(g, upper, 0x1p32);
  value *lower = op_cast(g, op_sub(g, x, rounded), WEFT_FLOAT64);
  value *sum = op_add(g, op_cast(g, x, WEFT_FLOAT64), op_cast(g, rounded, WEFT_FLOAT64));
  return (wide_square){op_mul(g, upper, upper), op_mul(g, lower, sum)};
}

/* The exact norm, rounded down. One step of Newton's method takes the root that float64 gives to
 * the nearest integer. Its square is then so close to the sum of squares that their difference is
 * right in int64, even if both wrap. A norm beyond int64 stays as float64 gives it. */
static value *integer_norm(graph *g, value *x, int_list axes, bool keep_dimensions) {
  value *rough = op_reduce(g, OP_REDUCE_L2, op_cast(g, x, WEFT_FLOAT64), axes, keep_dimensions);
  value *wide = op_cast(g, x, WEFT_INT64), *root = op_cast(g, rough, WEFT_INT64);
  const wide_square terms = square_widely(g, wide), square = square_widely(g, root);
  value *high = op_reduce(g, OP_REDUCE_SUM, terms.high, axes, keep_dimensions);
  value *rest = op_reduce(g, OP_REDUCE_SUM, terms.rest, axes, keep_dimensions);
  high = mul_number(g, op_cast(g, op_sub(g, high, square.high), WEFT_FLOAT64), 0x1p64);
  value *gap = op_add(g, high, op_sub(g, rest, square.rest));
  value *slope = mul_number(g, op_max(g, rough, scalar_like(g, rough, 1)), 2);
  root = op_add(g, root, op_cast(g, op_round_even(g, op_div(g, gap, slope)), WEFT_INT64));

  value *sum = op_reduce(g, OP_REDUCE_SUM, op_mul(g, wide, wide), axes, keep_dimensions);
  value *too_large = op_lesser(g, op_sub(g, sum, op_mul(g, root, root)), scalar_like(g, root, 0));
  root = op_sub(g, root, op_cast(g, too_large, WEFT_INT64));
  const double limit = type_bits(x->type) == 64 ? 0x1p63 : (double)type_highest(x->type) + 1;
  return op_where(g, op_lesser(g, rough, scalar_like(g, rough, limit)), op_cast(g, root, x->type),
                  op_cast(g, rough, x->type));
}

static value *reduce(graph *g, op_id op, value *x, int_list axes, bool keep_dimensions) {
  if (type_is_float(x->type)) return op_reduce(g, op, x, axes, keep_dimensions);
  if (op == OP_REDUCE_MEAN) return integer_mean(g, x, axes, keep_dimensions);
  if (op == OP_REDUCE_L2) return integer_norm(g, x, axes, keep_dimensions);
  return op_reduce(g, op, needs_floats(op) ? op_cast(g, x, WEFT_FLOAT64) : x, axes,
                   keep_dimensions);
}

/* PyTorch exports a mask's cumsum with no cast, and a result in bool would not hold the count. */
static value *number_input(onnx_node *n) {
  value *x = onnx_input(n, 0);
  if (x->type != WEFT_BOOL) return x;
  return graph_fail(n->graph, WEFT_TYPE_ERROR, "input 0 is bool, expected numbers; cast it first");
}

static void import_reduce(onnx_node *n) {
  graph *g = n->graph;
  op_id op = (op_id)n->variant;
  value *x = op == OP_REDUCE_MAX || op == OP_REDUCE_MIN ? onnx_input(n, 0) : number_input(n);
  const int_list given = onnx_axes_argument(n, 1, op == OP_REDUCE_SUM ? 13 : 18);
  /* PyTorch names the axis 0 or -1 of a scalar, and ONNX Runtime lets it. */
  int_list axes = onnx_axes(n, given, x->rank ? x->rank : 1);
  if (x->rank == 0) axes.count = 0;
  /* With no axes to reduce, an operator still does its element-wise part, such as squaring. */
  bool none = onnx_flag(n, "noop_with_empty_axes", false);
  dim_list all = list_range(0, none ? 0 : x->rank);
  value *y = reduce(g, op, x, axes.count ? axes : LIST(all), onnx_flag(n, "keepdims", true));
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
  value *x = number_input(n);
  onnx_require_input(n, 1);
  cumulative_sum_options options = {onnx_axis(n, onnx_known_int(n, 1, 0), x->rank),
                                    onnx_flag(n, "exclusive", false),
                                    onnx_flag(n, "reverse", false)};
  onnx_set_output(n, 0, graph_op(n->graph, (op_id)n->variant, VALUES(x), &options));
}

static void import_log_cum_sum_exp(onnx_node *n) {
  value *x = onnx_input(n, 0);
  cumulative_sum_options options = {onnx_axis(n, onnx_int(n, "axis", 0), x->rank)};
  onnx_set_output(n, 0, graph_op(n->graph, OP_CUMULATIVE_LOG_SUM_EXP, VALUES(x), &options));
}

const onnx_operator onnx_reduction_operators[] = {
    {"ArgMax", import_arg, 1, OP_ARG_MAX},
    {"ArgMin", import_arg, 1, OP_ARG_MIN},
    {"CumProd", import_cumulative, 26, OP_CUMULATIVE_PRODUCT},
    {"CumSum", import_cumulative, 11, OP_CUMULATIVE_SUM},
    {"LogCumSumExp", import_log_cum_sum_exp, 29},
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
