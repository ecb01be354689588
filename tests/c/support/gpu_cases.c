#include "support/gpu_cases.h"

#include <math.h>

#define F32 WEFT_FLOAT32
#define INPUT(...) trial_input(t, F32, INTS(__VA_ARGS__))
#define WEIGHTS(...) trial_constant(t, F32, INTS(__VA_ARGS__))
#define APPLY(op, options, ...) graph_op(t->graph, op, VALUES(__VA_ARGS__), options)
#define N trial_symbol(t, 0)
#define M trial_symbol(t, 1)

static void linear_layer(trial *t) {
  graph *g = t->graph;
  value *y = op_add(g, op_matmul(g, INPUT(2, 75, 140), WEIGHTS(140, 132)), WEIGHTS(132));
  trial_output(t, op_add(g, op_gelu(g, y), INPUT(2, 75, 132)));
}

static void ragged_products(trial *t) {
  value *b = op_swap_axes(t->graph, INPUT(1, 3, 35, M), 2, 3);
  trial_output(t, op_matmul(t->graph, INPUT(2, 1, N, M), b));
}

static void large_product(trial *t) {
  graph *g = t->graph;
  trial_output(
      t, op_relu(g, op_add(g, op_matmul(g, INPUT(N, 1024), WEIGHTS(1024, 128)), WEIGHTS(128))));
}

static value *conv(trial *t, value *x, dim channels, dim size, dim stride, dim groups) {
  dim pad = size / 2;
  conv_options o = {INTS(pad, pad, pad, pad), INTS(stride, stride), .groups = groups};
  return APPLY(OP_CONV2D, &o, x, WEIGHTS(channels, x->shape[1] / groups, size, size),
               WEIGHTS(channels));
}

static void padded_conv(trial *t) {
  conv_options o = {INTS(1, 2, 0, 3), INTS(2, 1), INTS(1, 2), 2, LAYOUT_NHWC, FILTER_HWIO};
  trial_output(t, APPLY(OP_CONV2D, &o, INPUT(2, 19, 13, 24), WEIGHTS(3, 3, 12, 40), WEIGHTS(40)));
}

static void small_network(trial *t) {
  graph *g = t->graph;
  value *x = op_clamp(g, conv(t, INPUT(N, 3, 20, 18), 16, 3, 2, 1), 0, 6);
  value *y = conv(t, op_tanh(g, conv(t, x, 16, 3, 1, 16)), 16, 1, 1, 1);
  pool_options window = {INTS(3, 3), INTS(1, 1, 1, 1), INTS(2, 2)};
  y = APPLY(OP_MAX_POOL2D, &window, op_add(g, x, y));
  trial_output(t, APPLY(OP_AVERAGE_POOL2D, NULL, y));
}

static void odd_windows(trial *t) {
  value *x = INPUT(2, 6, 9, 7);
  conv_transpose_options up = {INTS(1, 0, 0, 1), INTS(2, 3), .groups = 1};
  trial_output(t, APPLY(OP_CONV_TRANSPOSE2D, &up, x, WEIGHTS(6, 9, 3, 2), WEIGHTS(9)));
  up.groups = 3;
  trial_output(t, APPLY(OP_CONV_TRANSPOSE2D, &up, x, WEIGHTS(6, 2, 3, 2)));
  trial_output(t, conv(t, x, 9, 3, 1, 3));
  pool_options window = {INTS(3, 2), INTS(1, 1, 0, 1), INTS(2, 2), .rounding = ROUNDING_CEIL,
                         .count_padding = true};
  trial_output(t, APPLY(OP_AVERAGE_POOL2D, &window, x));
  trial_output(t, APPLY(OP_L2_POOL2D, &window, x));
}

static void masked_attention(trial *t) {
  graph *g = t->graph;
  attention_options o = {.scale = 0.3, .fill = -1e4};
  value *query = op_swap_axes(g, INPUT(2, N, 4, 32), 1, 2);
  value *keep = trial_input(t, WEFT_BOOL, INTS(2, 1, 1, M));
  value *y =
      APPLY(OP_ATTENTION, &o, query, INPUT(2, 2, M, 32), INPUT(2, 2, M, 32), INPUT(N, M), keep);
  trial_output(t, op_swap_axes(g, y, 1, 2));
  o.softcap = 1.5;
  trial_output(t, APPLY(OP_ATTENTION, &o, query, INPUT(2, 2, M, 32), INPUT(2, 2, M, 32), NULL, keep,
                        INPUT(4)));
}

static void causal_attention(trial *t) {
  attention_options o = {.scale = 0.5, .causal = true, .causal_offset = -3, .zero_nan = true};
  trial_output(
      t, APPLY(OP_ATTENTION, &o, INPUT(1, 2, 45, 7), INPUT(1, 2, 50, 7), INPUT(1, 2, 50, 37)));
  o.causal_offset = 69;
  trial_output(
      t, APPLY(OP_ATTENTION, &o, INPUT(1, 3, 1, 128), INPUT(1, 1, 70, 128), INPUT(1, 1, 70, 128)));
  o.causal_offset = 0;
  trial_output(
      t, APPLY(OP_ATTENTION, &o, INPUT(9, 16, 130, 8), INPUT(9, 16, 130, 8), INPUT(9, 16, 130, 8)));
}

static void normalizations(trial *t) {
  value *x = INPUT(N, 5, 384);
  layer_norm_options o = {INTS(2), 1e-5};
  trial_output(t, APPLY(OP_LAYER_NORMALIZATION, &o, x, WEIGHTS(384), WEIGHTS(384)));
  trial_output(t, op_softmax(t->graph, x, 1));
}

static void reductions(trial *t) {
  graph *g = t->graph;
  value *x = INPUT(3, 3000, 2);
  trial_output(t, op_reduce(g, OP_REDUCE_LOG_SUM_EXP, x, INTS(1), false));
  trial_output(t, op_reduce(g, OP_REDUCE_MAX, x, INTS(0, 2), true));
  trial_output(t, APPLY(OP_RMS_NORMALIZATION, (&(layer_norm_options){INTS(2, 1), 1e-5}), x));
  value *bytes = trial_input(t, WEFT_INT8, INTS(7, 300));
  trial_output(
      t, op_reduce(g, OP_REDUCE_SUM, trial_input(t, WEFT_INT64, INTS(7, 300)), INTS(1), true));
  trial_output(t,
               op_reduce(g, OP_REDUCE_MAX, trial_input(t, WEFT_BOOL, INTS(40, 2)), INTS(1), true));
  trial_output(t, APPLY(OP_ARG_MAX, (&(arg_options){1, false, WEFT_INT64, true}), bytes));
  trial_output(t, APPLY(OP_ARG_MIN, (&(arg_options){1, false, WEFT_INT32}), x));
  trial_output(t, APPLY(OP_CUMULATIVE_SUM, (&(cumulative_sum_options){0, true, true}), x));
}

/* llvmpipe silently ends a shader's loops after 65535 turns in all. */
static void long_loops(trial *t) {
  value *x = trial_input_in(t, F32, INTS(1, N), 0, 1);
  value *weights = trial_input_in(t, F32, INTS(N, 2), 0, 1);
  trial_output(t, op_matmul(t->graph, x, weights));
  trial_output(t, APPLY(OP_CUMULATIVE_SUM, &(cumulative_sum_options){1},
                        trial_input(t, WEFT_INT32, INTS(1, 70000))));
}

static void special_values(trial *t) {
  static const op_id unary[] = {OP_EXP,      OP_LOG,  OP_ERF,     OP_GELU,  OP_TANH,
                                OP_SOFTPLUS, OP_RELU, OP_SIGMOID, OP_SIGN,  OP_ELU,
                                OP_SIN,      OP_COS,  OP_TAN,     OP_IS_NAN};
  graph *g = t->graph;
  value *x = trial_input_in(t, F32, INTS(1100), -12, 12);
  value *y = trial_input_in(t, F32, INTS(1100), -3, 3);
  for (int i = 0; i < COUNT_OF(unary); i++) trial_output(t, op_unary(g, unary[i], x));
  trial_output(t, op_pow(g, x, y));
  trial_output(t, op_max(g, x, y));
  trial_output(t, op_cast(g, x, WEFT_UINT8));
  trial_output(t, op_cast(g, x, WEFT_INT64));
  trial_output(t, op_cast(g, x, WEFT_FLOAT16));
  trial_output(t, op_cast(g, x, WEFT_BFLOAT16));
}

static void integers(trial *t) {
  static const data_type types[] = {WEFT_INT8, WEFT_UINT16, WEFT_INT64};
  graph *g = t->graph;
  for (int i = 0; i < COUNT_OF(types); i++) {
    value *a = trial_input(t, types[i], INTS(9, 31));
    value *b = trial_input_in(t, types[i], INTS(31), type_is_signed(types[i]) ? -3 : 0, 3);
    value *mixed = op_add(g, op_div(g, op_mul(g, a, a), b), op_binary(g, OP_MOD, a, b));
    trial_output(t, op_where(g, op_greater(g, a, b), mixed, op_binary(g, OP_REMAINDER, a, b)));
  }
}

static void movement(trial *t) {
  graph *g = t->graph;
  value *x = INPUT(N, 6, 8);
  value *turned = op_swap_axes(g, op_slice_axis(g, x, 2, 1, 6), 1, 2);
  trial_output(t, op_concat(g, VALUES(x, turned, op_relu(g, x)), 2));
  for (pad_mode mode = PAD_CONSTANT; mode <= PAD_WRAP; mode++) {
    pad_options o = {INTS(0, 13, 1), INTS(0, 2, 9), mode, REAL_NUMBER(2.5)};
    trial_output(t, APPLY(OP_PAD, &o, x));
  }
  trial_output(t, APPLY(OP_TILE, &(tile_options){INTS(2, 1, 3)}, turned));
  trial_output(t, APPLY(OP_TRIANGULAR, (&(triangular_options){false, 1}), x));
  trial_output(t, op_iota(g, WEFT_INT64, x->shape[0]));
  trial_output(t, op_dims(g, WEFT_INT32, INTS(3), x->shape));
}

/* Random indices run from -300 to 300, so most are out of range. */
static void wild_indices(trial *t) {
  value *x = INPUT(40, 50, 3);
  value *pairs = trial_input(t, WEFT_INT64, INTS(30, 2));
  value *places = trial_input(t, WEFT_INT32, INTS(20, 70, 3));
  trial_output(t, op_gather(t->graph, x, pairs, 1));
  trial_output(t, APPLY(OP_GATHER_ND, NULL, x, pairs));
  trial_output(t, APPLY(OP_GATHER_ELEMENTS, &(axis_options){1}, x, places));
  trial_output(t, APPLY(OP_SCATTER_ND, NULL, x, pairs, INPUT(30, 3)));
  trial_output(t, APPLY(OP_SCATTER_ELEMENTS, (&(scatter_options){1, SCATTER_ADD}), x, places,
                        INPUT(20, 70, 3)));
}

static void resizing(trial *t) {
  value *x = INPUT(2, 3, 7, 10);
  for (interpolation mode = INTERPOLATE_NEAREST; mode <= INTERPOLATE_CUBIC; mode++) {
    resize_options o = {INTS(2, 3, 21, 4), .mode = mode, .coordinates = (coordinate_mode)(mode + 1),
                        .cubic_coefficient = -0.75, .exclude_outside = mode == INTERPOLATE_CUBIC};
    trial_output(t, APPLY(OP_RESIZE, &o, x));
  }
}

static void quantization(trial *t) {
  value *scale = trial_constant_in(t, F32, INTS(4, 2), 0.01, 0.02);
  value *zero = trial_constant_in(t, WEFT_INT8, INTS(4, 2), -5, 5);
  trial_output(t, APPLY(OP_QUANTIZE_LINEAR, NULL, INPUT(4, 32), scale, zero));
  trial_output(
      t, APPLY(OP_DEQUANTIZE_LINEAR, NULL, trial_input(t, WEFT_INT8, INTS(4, 32)), scale, zero));
}

/* The casts need no kernels, since the products read their weights in 16 bits. */
static void half_weights(trial *t) {
  graph *g = t->graph;
  value *matrix = op_cast(g, trial_constant(t, WEFT_BFLOAT16, INTS(261, 255)), F32);
  trial_output(t, op_matmul(g, INPUT(37, 255), op_swap_axes(g, matrix, 0, 1)));
  value *filter = op_cast(g, trial_constant(t, WEFT_FLOAT16, INTS(264, 28, 3, 3)), F32);
  conv_options o = {INTS(1, 1, 1, 1), .groups = 1, .layout = LAYOUT_NHWC};
  trial_output(t, APPLY(OP_CONV2D, &o, INPUT(1, 5, 4, 28), filter, WEIGHTS(264)));
}

static void formulas(trial *t) {
  value *x = trial_input_in(t, F32, INTS(300), -100, 100);
  for (int op = 0; op < OP_COUNT; op++) {
    if (op_get(op)->formula) trial_output(t, op_unary(t->graph, (op_id)op, x));
  }
}

/* Equal terms are the worst case, since every addition rounds the same way. */
static void long_sums(trial *t) {
  graph *g = t->graph;
  value *x = trial_input_in(t, F32, INTS(1, 60000), 0.1, 0.1);
  trial_output(t, op_matmul(g, x, trial_constant_in(t, F32, INTS(60000, 2), 1, 1)));
  trial_output(t, APPLY(OP_CUMULATIVE_SUM, &(cumulative_sum_options){1}, x));
  value *column = trial_input_in(t, F32, INTS(60000, 2), 0.1, 0.1);
  trial_output(t, op_reduce(g, OP_REDUCE_SUM, column, INTS(0), false));
}

/* No device has float64, so the middle of this runs on the host. */
static void split_with_host(trial *t) {
  graph *g = t->graph;
  value *x = op_sigmoid(g, INPUT(N, 12));
  value *wide = op_sqrt(g, op_cast(g, x, WEFT_FLOAT64));
  trial_output(t, op_mul(g, op_cast(g, wide, F32), x));
  trial_output(t, x);
}

#define CASE(function, ...) \
  { function, .name = #function, .relative = 2e-5, __VA_ARGS__ }

const gpu_case gpu_cases[] = {
    {CASE(linear_layer, .absolute = 2e-5, .uses = "matmul", .avoids = "elementwise"),
     .each_tile = true},
    {CASE(padded_conv, .absolute = 2e-5, .uses = "conv"), .each_tile = true},
    {CASE(ragged_products, .absolute = 2e-5, .sizes = {{1, 1}, {70, 33}, {5, 0}, {0, 4}})},
    {CASE(large_product, .absolute = 2e-4, .sizes = {{1}, {900}})},
    {CASE(small_network, .absolute = 2e-5, .sizes = {{1}, {2}, {1}, {1}}), .quick = true},
    {CASE(odd_windows, .absolute = 1e-5)},
    {CASE(masked_attention, .absolute = 1e-3, .avoids = "copy", .sizes = {{1, 5}, {40, 70}}),
     .quick = true},
    {CASE(causal_attention, .absolute = 1e-5, .uses = "attention")},
    {CASE(normalizations, .absolute = 1e-5, .sizes = {{1}, {3}}), .quick = true},
    {CASE(reductions, .absolute = 1e-5)},
    {CASE(long_loops, .absolute = 1, .allow_reference = true, .sizes = {{20000}})},
    {CASE(long_sums, .allow_reference = true), .quick = true},
    {CASE(special_values, .absolute = 1e-7, .specials = true)},
    {CASE(integers, .uses = "elementwise")},
    {CASE(movement, .sizes = {{2}, {0}, {30}})},
    {CASE(wild_indices, .absolute = 1e-5), .quick = true},
    {CASE(resizing, .absolute = 1e-5)},
    {CASE(quantization, .uses = "dequantize")},
    {CASE(half_weights, .absolute = 5e-5, .avoids = "elementwise"), .quick = true,
     .each_tile = true},
    {CASE(formulas, .absolute = 1e-6, .specials = true)},
    {CASE(split_with_host, .allow_reference = true, .uses = "download", .sizes = {{3}, {200}}),
     .quick = true},
    {{NULL}},
};
