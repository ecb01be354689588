/* Operators that back ends never see, in terms of those that they do. */
#include "passes/axes.h"

static value *scaled(graph *g, value *x, double factor) {
  return factor == 1 ? x : op_mul(g, x, scalar_like(g, x, factor));
}

static value *lower_gemm(graph *g, const node *n) {
  const gemm_options *options = n->options;
  value *a = input_of(n, 0), *b = input_of(n, 1), *c = input_of(n, 2);
  if (options->a_transpose) a = op_swap_axes(g, a, 0, 1);
  if (options->b_transpose) b = op_swap_axes(g, b, 0, 1);
  value *product = scaled(g, op_matmul(g, a, b), options->alpha);
  return c ? op_add(g, product, scaled(g, c, options->beta)) : product;
}

/* `vector` may be absent. */
static value *apply_along(graph *g, op_id op, value *x, value *vector, int axis) {
  return vector ? op_binary(g, op, x, op_along_axis(g, vector, axis, x->rank)) : x;
}

/* The mean is subtracted first, since folding it into the bias cancels digits. */
static value *lower_batch_norm(graph *g, const node *n) {
  const batch_norm_options *options = n->options;
  int axis = (int)options->axis;
  value *x = input_of(n, 0), *mean = input_of(n, 1), *variance = input_of(n, 2);
  value *scale = input_of(n, 3) ? input_of(n, 3) : scalar_like(g, x, 1);
  value *deviation = op_sqrt(g, op_add(g, variance, scalar_like(g, x, options->epsilon)));
  x = apply_along(g, OP_SUB, x, mean, axis);
  x = apply_along(g, OP_MUL, x, op_div(g, scale, deviation), axis);
  return apply_along(g, OP_ADD, x, input_of(n, 4), axis);
}

static value *lower_instance_norm(graph *g, const node *n) {
  const instance_norm_options *options = n->options;
  value *x = input_of(n, 0);
  int channels = options->layout == LAYOUT_NCHW ? 1 : x->rank - 1;
  axis_list spatial = {0};
  for (int axis = 1; axis < x->rank; axis++)
    if (axis != channels) spatial.items[spatial.count++] = axis;
  layer_norm_options norm = {as_ints(&spatial), options->epsilon};
  x = graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x), &norm);
  x = apply_along(g, OP_MUL, x, input_of(n, 1), channels);
  return apply_along(g, OP_ADD, x, input_of(n, 2), channels);
}

static value *lower_resample(graph *g, const node *n) {
  resize_options options = {.sizes = shape_of(result_of(n)),
                            .mode = ((const resample_options *)n->options)->mode,
                            .coordinates = COORDINATES_HALF_PIXEL,
                            .nearest = NEAREST_ROUND_PREFER_FLOOR};
  return graph_op(g, OP_RESIZE, n->inputs, &options);
}

/* A cell is a layer of one step in one direction, with its operands in another order. */
static bool lower_cell(graph *g, const node *n, value **out_values) {
  static const int lstm_slots[] = {RNN_INPUT, RNN_WEIGHT, RNN_RECURRENT_WEIGHT, LSTM_HIDDEN,
                                   LSTM_CELL, RNN_BIAS,   RNN_RECURRENT_BIAS,   LSTM_PEEPHOLE};
  static const int gru_slots[] = {RNN_INPUT,  RNN_WEIGHT, RNN_RECURRENT_WEIGHT,
                                  GRU_HIDDEN, RNN_BIAS,   RNN_RECURRENT_BIAS};
  bool is_lstm = n->op == OP_LSTM_CELL;
  int count = is_lstm ? COUNT_OF(lstm_slots) : COUNT_OF(gru_slots);
  value *inputs[COUNT_OF(lstm_slots)] = {NULL};
  for (int i = 0; i < count; i++)
    if (input_of(n, i))
      inputs[is_lstm ? lstm_slots[i] : gru_slots[i]] = op_unsqueeze(g, input_of(n, i), 0);
  value_list results =
      graph_apply(g, is_lstm ? OP_LSTM : OP_GRU, (value_list){count, inputs}, n->options);
  for (int i = 0; i < n->outputs.count; i++) out_values[i] = graph_result(g, results, i);
  return true;
}

static bool lower_split(graph *g, const node *n, value **out_values) {
  const split_options *options = n->options;
  dim start = 0;
  for (int i = 0; i < n->outputs.count; i++) {
    dim size = options->splits.items[i];
    out_values[i] = op_slice_axis(g, input_of(n, 0), (int)options->axis, start, size);
    start = dim_add(g->dims, start, size);
  }
  return true;
}

const rule lower_rules[] = {
    RULE(OP_GEMM, lower_gemm),
    RULE(OP_BATCH_NORMALIZATION, lower_batch_norm),
    RULE(OP_INSTANCE_NORMALIZATION, lower_instance_norm),
    RULE(OP_RESAMPLE2D, lower_resample),
    RULE_FOR_ALL_OUTPUTS(OP_LSTM_CELL, lower_cell),
    RULE_FOR_ALL_OUTPUTS(OP_GRU_CELL, lower_cell),
    RULE_FOR_ALL_OUTPUTS(OP_SPLIT, lower_split),
    {0},
};
