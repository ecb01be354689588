/* Every operator through its typed function, in float32 and float16, against worked values. */
#include <math.h>

#include "support/session.h"

#define SHAPE WEFT_INTS
#define ELEMENTS WEFT_REALS
#define INPUT(shape, ...) session_input(s, type, shape, ELEMENTS(__VA_ARGS__))
#define INDICES(shape, ...) session_input(s, WEFT_INT32, shape, ELEMENTS(__VA_ARGS__))
#define EXPECT(call, shape, ...) session_expect(s, #call, call, shape, ELEMENTS(__VA_ARGS__))

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static void unary(session *s, weft_builder *b, weft_data_type type) {
  weft_ints two = SHAPE(2);
  weft_operand x = INPUT(two, -1.5, 2.5), positive = INPUT(two, 0.25, 4);
  EXPECT(weft_abs(b, x, NULL), two, 1.5, 2.5);
  EXPECT(weft_ceil(b, x, NULL), two, -1, 3);
  EXPECT(weft_cos(b, x, NULL), two, cos(-1.5), cos(2.5));
  EXPECT(weft_erf(b, x, NULL), two, erf(-1.5), erf(2.5));
  EXPECT(weft_exp(b, x, NULL), two, exp(-1.5), exp(2.5));
  EXPECT(weft_floor(b, x, NULL), two, -2, 2);
  EXPECT(weft_identity(b, x, NULL), two, -1.5, 2.5);
  EXPECT(weft_log(b, positive, NULL), two, log(0.25), log(4));
  EXPECT(weft_neg(b, x, NULL), two, 1.5, -2.5);
  EXPECT(weft_reciprocal(b, positive, NULL), two, 4, 0.25);
  EXPECT(weft_round_even(b, x, NULL), two, -2, 2);
  EXPECT(weft_sign(b, x, NULL), two, -1, 1);
  EXPECT(weft_sin(b, x, NULL), two, sin(-1.5), sin(2.5));
  EXPECT(weft_sqrt(b, positive, NULL), two, 0.5, 2);
  EXPECT(weft_tan(b, x, NULL), two, tan(-1.5), tan(2.5));
  EXPECT(weft_cast(b, x, WEFT_INT32, NULL), two, -1, 2);
}

static void activations(session *s, weft_builder *b, weft_data_type type) {
  weft_ints two = SHAPE(2);
  weft_operand x = INPUT(two, -1.5, 2);
  weft_clamp_options bounds = WEFT_CLAMP_OPTIONS_INIT;
  bounds.min_value = WEFT_INT(-1);
  bounds.max_value = WEFT_REAL(0.5);
  weft_linear_options line = WEFT_LINEAR_OPTIONS_INIT;
  line.alpha = 2;
  line.beta = 1;
  EXPECT(weft_clamp(b, x, &bounds), two, -1, 0.5);
  EXPECT(weft_elu(b, x, NULL), two, expm1(-1.5), 2);
  EXPECT(weft_gelu(b, x, NULL), two, -0.75 * erfc(1.5 / M_SQRT2), erfc(-M_SQRT2));
  EXPECT(weft_hard_sigmoid(b, x, NULL), two, 0.2, 0.9);
  EXPECT(weft_hard_swish(b, x, NULL), two, -0.375, 10.0 / 6);
  EXPECT(weft_leaky_relu(b, x, NULL), two, -0.015, 2);
  EXPECT(weft_linear(b, x, &line), two, -2, 5);
  EXPECT(weft_prelu(b, x, INPUT(SHAPE(1), 0.5), NULL), two, -0.75, 2);
  EXPECT(weft_relu(b, x, NULL), two, 0, 2);
  EXPECT(weft_sigmoid(b, x, NULL), two, sigmoid(-1.5), sigmoid(2));
  EXPECT(weft_softmax(b, x, 0, NULL), two, sigmoid(-3.5), sigmoid(3.5));
  EXPECT(weft_softplus(b, x, NULL), two, log1p(exp(-1.5)), log1p(exp(2)));
  EXPECT(weft_softsign(b, x, NULL), two, -0.6, 2.0 / 3);
  EXPECT(weft_tanh(b, x, NULL), two, tanh(-1.5), tanh(2));
}

static void binary(session *s, weft_builder *b, weft_data_type type) {
  weft_ints three = SHAPE(3);
  weft_operand x = INPUT(three, 1, 2, 3), y = INPUT(WEFT_NO_INTS, 2);
  EXPECT(weft_add(b, x, y, NULL), three, 3, 4, 5);
  EXPECT(weft_sub(b, x, y, NULL), three, -1, 0, 1);
  EXPECT(weft_mul(b, x, y, NULL), three, 2, 4, 6);
  EXPECT(weft_div(b, x, y, NULL), three, 0.5, 1, 1.5);
  EXPECT(weft_max(b, x, y, NULL), three, 2, 2, 3);
  EXPECT(weft_min(b, x, y, NULL), three, 1, 2, 2);
  EXPECT(weft_pow(b, x, y, NULL), three, 1, 4, 9);
  EXPECT(weft_equal(b, x, y, NULL), three, 0, 1, 0);
  EXPECT(weft_not_equal(b, x, y, NULL), three, 1, 0, 1);
  EXPECT(weft_greater(b, x, y, NULL), three, 0, 0, 1);
  EXPECT(weft_lesser(b, x, y, NULL), three, 1, 0, 0);
  weft_operand high = weft_greater_or_equal(b, x, y, NULL),
               low = weft_lesser_or_equal(b, x, y, NULL);
  EXPECT(high, three, 0, 1, 1);
  EXPECT(low, three, 1, 1, 0);
  EXPECT(weft_logical_and(b, high, low, NULL), three, 0, 1, 0);
  EXPECT(weft_logical_or(b, high, low, NULL), three, 1, 1, 1);
  EXPECT(weft_logical_xor(b, high, low, NULL), three, 1, 0, 1);
  EXPECT(weft_logical_not(b, high, NULL), three, 1, 0, 0);
  EXPECT(weft_where(b, high, x, y, NULL), three, 2, 2, 3);
  weft_operand special = INPUT(three, NAN, -INFINITY, 1);
  EXPECT(weft_is_nan(b, special, NULL), three, 1, 0, 0);
  EXPECT(weft_is_infinite(b, special, NULL), three, 0, 1, 0);
  weft_operand scale = INPUT(SHAPE(1), 0.5),
               zero = session_input(s, WEFT_INT8, SHAPE(1), ELEMENTS(122));
  weft_operand quantized = weft_quantize_linear(b, x, scale, zero, NULL);
  EXPECT(quantized, three, 124, 126, 127);
  EXPECT(weft_dequantize_linear(b, quantized, scale, zero, NULL), three, 1, 2, 2.5);
}

static void movement(session *s, weft_builder *b, weft_data_type type) {
  weft_ints square = SHAPE(2, 2);
  weft_operand x = INPUT(square, 1, 2, 3, 4);
  weft_pad_options mirrored = WEFT_PAD_OPTIONS_INIT;
  mirrored.mode = WEFT_PADDING_MODE_REFLECTION;
  weft_triangular_options below = WEFT_TRIANGULAR_OPTIONS_INIT;
  below.upper = false;
  below.diagonal = -1;
  EXPECT(weft_concat(b, WEFT_OPERANDS(x, x), 1, NULL), SHAPE(2, 4), 1, 2, 1, 2, 3, 4, 3, 4);
  EXPECT(weft_expand(b, x, SHAPE(2, 2, 2), NULL), SHAPE(2, 2, 2), 1, 2, 3, 4, 1, 2, 3, 4);
  EXPECT(weft_pad(b, x, WEFT_INTS(0, 1), WEFT_INTS(0, 0), &mirrored), SHAPE(2, 3), 2, 1, 2, 4, 3,
         4);
  EXPECT(weft_reshape(b, x, SHAPE(4), NULL), SHAPE(4), 1, 2, 3, 4);
  EXPECT(weft_reverse(b, x, NULL), square, 4, 3, 2, 1);
  EXPECT(weft_slice(b, x, WEFT_INTS(0, 1), WEFT_INTS(2, 1), NULL), SHAPE(2, 1), 2, 4);
  EXPECT(weft_result(weft_split(b, x, WEFT_EQUAL_PARTS(2), NULL), 1), SHAPE(1, 2), 3, 4);
  EXPECT(weft_tile(b, x, WEFT_INTS(1, 2), NULL), SHAPE(2, 4), 1, 2, 1, 2, 3, 4, 3, 4);
  EXPECT(weft_transpose(b, x, NULL), square, 1, 3, 2, 4);
  EXPECT(weft_triangular(b, x, &below), square, 0, 0, 3, 0);
  /* An index of 9 is clamped to 1, and one of -9 to 0. */
  weft_operand pair = INDICES(SHAPE(1, 2), 9, -9);
  EXPECT(weft_gather(b, x, pair, NULL), SHAPE(1, 2, 2), 3, 4, 1, 2);
  EXPECT(weft_gather_elements(b, x, pair, NULL), SHAPE(1, 2), 3, 2);
  EXPECT(weft_gather_nd(b, x, pair, NULL), SHAPE(1), 3);
  EXPECT(weft_scatter_elements(b, x, pair, INPUT(SHAPE(1, 2), 7, 8), NULL), square, 1, 8, 7, 4);
  EXPECT(weft_scatter_nd(b, x, pair, INPUT(SHAPE(1), 7), NULL), square, 1, 2, 7, 4);
}

static void reductions(session *s, weft_builder *b, weft_data_type type) {
  weft_ints scalar = WEFT_NO_INTS;
  weft_operand x = INPUT(SHAPE(3), 2, -1, 4);
  EXPECT(weft_arg_max(b, x, 0, NULL), scalar, 2);
  EXPECT(weft_arg_min(b, x, 0, NULL), scalar, 1);
  EXPECT(weft_cumulative_sum(b, x, 0, NULL), SHAPE(3), 2, 1, 5);
  EXPECT(weft_reduce_l1(b, x, NULL), scalar, 7);
  EXPECT(weft_reduce_l2(b, x, NULL), scalar, sqrt(21));
  EXPECT(weft_reduce_log_sum(b, x, NULL), scalar, log(5));
  EXPECT(weft_reduce_log_sum_exp(b, x, NULL), scalar, log(exp(2) + exp(-1) + exp(4)));
  EXPECT(weft_reduce_max(b, x, NULL), scalar, 4);
  EXPECT(weft_reduce_mean(b, x, NULL), scalar, 5.0 / 3);
  EXPECT(weft_reduce_min(b, x, NULL), scalar, -1);
  EXPECT(weft_reduce_product(b, x, NULL), scalar, -8);
  EXPECT(weft_reduce_sum(b, x, NULL), scalar, 5);
  EXPECT(weft_reduce_sum_square(b, x, NULL), scalar, 21);
  /* Summed in float16, each 1 would be lost against 2048. */
  EXPECT(weft_reduce_sum(b, INPUT(SHAPE(6), 2048, 1, 1, 1, 1, -2048), NULL), scalar, 4);
}

static void images_and_products(session *s, weft_builder *b, weft_data_type type) {
  weft_ints one = SHAPE(1, 1, 1, 1), row = SHAPE(1, 1, 1, 2), square = SHAPE(1, 1, 2, 2);
  weft_operand x = INPUT(square, 1, 2, 3, 4), filter = INPUT(row, 1, -2), line = INPUT(row, 1, 5);
  weft_conv2d_options biased = WEFT_CONV2D_OPTIONS_INIT;
  biased.bias = INPUT(SHAPE(1), 10);
  weft_resample2d_options wider = WEFT_RESAMPLE2D_OPTIONS_INIT;
  wider.mode = WEFT_INTERPOLATION_LINEAR;
  wider.scales = WEFT_REALS(1, 2);
  EXPECT(weft_conv2d(b, x, filter, &biased), SHAPE(1, 1, 2, 1), 7, 5);
  EXPECT(weft_conv_transpose2d(b, x, filter, NULL), SHAPE(1, 1, 2, 3), 1, 0, -4, 3, -2, -8);
  EXPECT(weft_average_pool2d(b, x, NULL), one, 2.5);
  EXPECT(weft_l2_pool2d(b, x, NULL), one, sqrt(30));
  EXPECT(weft_max_pool2d(b, x, NULL), one, 4);
  EXPECT(weft_resample2d(b, line, &wider), SHAPE(1, 1, 1, 4), 1, 2, 4, 5);
  double unit = 2 / sqrt(4 + 1e-5);
  EXPECT(weft_batch_normalization(b, line, INPUT(SHAPE(1), 3), INPUT(SHAPE(1), 4), NULL), row,
         -unit, unit);
  EXPECT(weft_instance_normalization(b, line, NULL), row, -unit, unit);
  EXPECT(weft_layer_normalization(b, line, NULL), row, -unit, unit);
  weft_operand matrix = INPUT(SHAPE(2, 2), 1, 2, 3, 4);
  weft_gemm_options general = WEFT_GEMM_OPTIONS_INIT;
  general.c = biased.bias;
  general.beta = 0.5;
  general.b_transpose = true;
  EXPECT(weft_matmul(b, x, matrix, NULL), square, 7, 10, 15, 22);
  EXPECT(weft_gemm(b, matrix, matrix, &general), SHAPE(2, 2), 10, 16, 16, 30);
}

/* One step of one unit. The input is 1, each state 0.5, and each recurrent weight 1. */
static void recurrent(session *s, weft_builder *b, weft_data_type type) {
  weft_ints cell = SHAPE(1, 1), layer = SHAPE(1, 1, 1);
  weft_operand x = INPUT(cell, 1), state = INPUT(cell, 0.5);
  weft_operand xs = INPUT(layer, 1), states = INPUT(layer, 0.5);
  double update = sigmoid(0.75), candidate = tanh(-1 + sigmoid(1.5) * 0.5);
  double gru = (1 - update) * candidate + update * 0.5;
  weft_gru_options gru_options = WEFT_GRU_OPTIONS_INIT;
  gru_options.initial_hidden_state = states;
  weft_operand w = INPUT(SHAPE(3, 1), 0.25, 1, -1), r = INPUT(SHAPE(3, 1), 1, 1, 1);
  EXPECT(weft_gru_cell(b, x, w, r, state, 1, NULL), cell, gru);
  w = weft_reshape(b, w, SHAPE(1, 3, 1), NULL);
  r = weft_reshape(b, r, SHAPE(1, 3, 1), NULL);
  EXPECT(weft_result(weft_gru(b, xs, w, r, 1, 1, &gru_options), 0), layer, gru);

  double memory = sigmoid(-0.5) * 0.5 + sigmoid(0.75) * tanh(2.5),
         hidden = sigmoid(1.5) * tanh(memory);
  weft_lstm_options lstm_options = WEFT_LSTM_OPTIONS_INIT;
  lstm_options.initial_hidden_state = lstm_options.initial_cell_state = states;
  lstm_options.return_sequence = true;
  lstm_options.activations =
      WEFT_INTS(WEFT_ACTIVATION_SIGMOID, WEFT_ACTIVATION_TANH, WEFT_ACTIVATION_TANH);
  w = INPUT(SHAPE(4, 1), 0.25, 1, -1, 2);
  r = INPUT(SHAPE(4, 1), 1, 1, 1, 1);
  weft_results step = weft_lstm_cell(b, x, w, r, state, state, 1, NULL);
  EXPECT(weft_result(step, 0), cell, hidden);
  EXPECT(weft_result(step, 1), cell, memory);
  w = weft_reshape(b, w, SHAPE(1, 4, 1), NULL);
  r = weft_reshape(b, r, SHAPE(1, 4, 1), NULL);
  weft_results steps = weft_lstm(b, xs, w, r, 1, 1, &lstm_options);
  EXPECT(weft_result(steps, 1), layer, memory);
  EXPECT(weft_result(steps, 2), SHAPE(1, 1, 1, 1), hidden);
}

static void (*const groups[])(session *s, weft_builder *b, weft_data_type type) = {
    unary, activations, binary, movement, reductions, images_and_products, recurrent};

static void run_groups(weft_data_type type, double tolerance) {
  for (int reference = 0; reference < 2; reference++) {
    for (int i = 0; i < COUNT_OF(groups); i++) {
      session s;
      session_open(&s, reference);
      groups[i](&s, s.builder, type);
      session_run(&s, tolerance);
      session_close(&s);
    }
  }
}

static void float32_gives_the_worked_values(void **state) {
  (void)state;
  run_groups(WEFT_FLOAT32, 1e-6);
}

static void float16_gives_the_worked_values(void **state) {
  (void)state;
  run_groups(WEFT_FLOAT16, 0x1p-11);
}

static void the_groups_hold_every_operator(void **state) {
  (void)state;
  session s;
  session_open(&s, false);
  for (int i = 0; i < COUNT_OF(groups); i++) groups[i](&s, s.builder, WEFT_FLOAT16);
  weft_network *network;
  assert_ok(weft_builder_build_network(s.builder, s.outputs, s.output_count, &network));
  const char *name;
  for (int op = 0; weft_operator_name(op, &name) == WEFT_OK; op++) {
    bool found = false;
    for (size_t i = 0; i < weft_network_node_count(network); i++)
      found |= strcmp(weft_network_node(network, i)->operation, name) == 0;
    if (!found) fail_msg("no group has %s", name);
  }
  weft_network_release(network);
  session_close(&s);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float32_gives_the_worked_values),
      cmocka_unit_test(float16_gives_the_worked_values),
      cmocka_unit_test(the_groups_hold_every_operator),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
