/* Images stay channels-last between convolutions, which take in what is next to them. */
#include <math.h>

#include "passes/passes.h"
#include "support/rewrites.h"

enum { CHANNELS = 8, SIDE = 6 };

static value *image_input(trial *t) {
  return float_input(t, INTS(trial_symbol(t, 0), CHANNELS, SIDE, SIDE));
}

static value *per_channel(trial *t) {
  return trial_constant_in(t, WEFT_FLOAT32, INTS(CHANNELS, 1, 1), 0.5, 1.5);
}

static value *channel_vector(trial *t) {
  return trial_constant_in(t, WEFT_FLOAT32, INTS(CHANNELS), 0.5, 1.5);
}

static value *batch_norm(trial *t, value *x) {
  value *inputs[] = {x, NULL, NULL, NULL, NULL};
  for (int i = 1; i < COUNT_OF(inputs); i++) inputs[i] = channel_vector(t);
  return graph_op(t->graph, OP_BATCH_NORMALIZATION, (value_list){COUNT_OF(inputs), inputs}, NULL);
}

static value *padded(graph *g, value *x, pad_mode mode, double fill, dim channels) {
  pad_options options = {INTS(0, channels, 1, 2), INTS(0, 0, 0, 1), mode, REAL_NUMBER(fill)};
  return graph_op(g, OP_PAD, VALUES(x), &options);
}

static value *pool(graph *g, op_id op, value *x) {
  return graph_op(g, op, VALUES(x), &(pool_options){.window = INTS(2, 2), .strides = INTS(2, 2)});
}

static value *permute(graph *g, value *x, int_list split, int_list permutation, int_list shape) {
  return op_reshape(g, op_transpose(g, op_reshape(g, x, split), permutation), shape);
}

static value *squeeze_excite(trial *t, value *x) {
  value *mean = graph_op(t->graph, OP_AVERAGE_POOL2D, VALUES(x), NULL);
  value *hidden = op_relu(t->graph, random_conv(t, mean, 2, 1, 1));
  return op_mul(t->graph, op_sigmoid(t->graph, random_conv(t, hidden, CHANNELS, 1, 1)), x);
}

static value *group_norm(trial *t, value *x) {
  graph *g = t->graph;
  value *groups = op_reshape(g, x, INTS(x->shape[0], 2, CHANNELS / 2 * SIDE * SIDE));
  groups =
      graph_op(g, OP_LAYER_NORMALIZATION, VALUES(groups), &(layer_norm_options){INTS(2), 1e-5});
  groups = op_mul(g, groups, float_constant(t, INTS(2, 1)));
  return op_mul(g, op_reshape(g, groups, shape_of(x)), per_channel(t));
}

static value *tokens_and_back(trial *t, value *x) {
  graph *g = t->graph;
  value *tokens = op_swap_axes(g, op_reshape(g, x, INTS(x->shape[0], CHANNELS, SIDE * SIDE)), 1, 2);
  tokens = op_matmul(g, tokens, float_constant(t, INTS(CHANNELS, CHANNELS)));
  return op_add(g, x, op_reshape(g, op_swap_axes(g, tokens, 1, 2), shape_of(x)));
}

enum { FREE_BLOCKS = 17, SHUFFLE_BLOCKS = 3 };

static value *block(trial *t, value *x, int variant) {
  graph *g = t->graph;
  dim n = x->shape[0], half = SIDE / 2;
  switch (variant) {
  case 0:
    return op_concat(g, VALUES(x, op_relu(g, random_conv(t, x, 4, 3, 2))), 1);
  case 1:
    return graph_result(g, graph_apply(g, OP_SPLIT, VALUES(x), &(split_options){INTS(3, 5), 1}), 1);
  case 2:
    return padded(g, x, PAD_REFLECTION, 0, 0);
  case 3:
    return graph_op(g, OP_RESAMPLE2D, VALUES(x),
                    &(resample_options){INTERPOLATE_LINEAR, .sizes = INTS(9, 4)});
  case 4:
    return op_sub(g, x, op_reduce(g, OP_REDUCE_MAX, x, INTS(1), true));
  case 5:
    return squeeze_excite(t, x);
  case 6:
    return op_add(g, op_mul(g, x, per_channel(t)), float_constant(t, INTS(CHANNELS, SIDE, SIDE)));
  case 7:
    return op_binary(g, OP_PRELU, x, per_channel(t));
  case 8:
    return graph_op(g, OP_INSTANCE_NORMALIZATION, VALUES(x, channel_vector(t), channel_vector(t)),
                    NULL);
  case 9:
    return group_norm(t, x);
  case 10:
    return graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x, channel_vector(t)),
                    &(layer_norm_options){INTS(1), 1e-3});
  case 11:
    return op_relu(g, batch_norm(t, x));
  case 12:
    return op_add(g, pool(g, OP_MAX_POOL2D, x), pool(g, OP_L2_POOL2D, x));
  case 13:
    return op_softmax(g, x, 1);
  case 14:
    return tokens_and_back(t, x);
  case 15:
    return graph_op(g, OP_CONV_TRANSPOSE2D, VALUES(x, float_constant(t, INTS(CHANNELS, 3, 2, 2))),
                    NULL);
  case 16:
    return op_gather(g, x, op_dims(g, WEFT_INT32, INTS(3), (dim[]){5, 0, 2}), 1);
  case 17:
    return permute(g, x, INTS(n, 2, 4, SIDE, SIDE), INTS(0, 2, 1, 3, 4), shape_of(x));
  case 18:
    return permute(g, x, INTS(n, 2, 2, 2, SIDE, SIDE), INTS(0, 1, 4, 2, 5, 3),
                   INTS(n, 2, 2 * SIDE, 2 * SIDE));
  default:
    return permute(g, x, INTS(n, CHANNELS, half, 2, half, 2), INTS(0, 1, 3, 5, 2, 4),
                   INTS(n, 4 * CHANNELS, half, half));
  }
}

static void network(trial *t, int variant) {
  value *x = op_tanh(t->graph, random_conv(t, image_input(t), CHANNELS, 3, 1));
  trial_output(t, random_conv(t, op_tanh(t->graph, block(t, x, variant)), 4, 1, 1));
}

static void test_only_the_ends_are_transposed(void **state) {
  (void)state;
  for (int i = 0; i < FREE_BLOCKS; i++) EXPECT(network, i, "transpose=2");
  for (int i = 0; i < SHUFFLE_BLOCKS; i++) EXPECT(network, FREE_BLOCKS + i, "transpose=3");
}

static value *conv_1d(trial *t, value *x) {
  graph *g = t->graph;
  x = graph_op(g, OP_PAD, VALUES(x), &(pad_options){INTS(0, 0, 2), INTS(0, 0, 0)});
  value *filter = trial_constant_in(t, WEFT_FLOAT32, INTS(CHANNELS, CHANNELS, 1, 3), -0.3, 0.3);
  return op_squeeze(g, graph_op(g, OP_CONV2D, VALUES(op_unsqueeze(g, x, 2), filter), NULL), 2);
}

static void audio(trial *t, int variant) {
  graph *g = t->graph;
  value *input =
      float_input(t, INTS(variant ? trial_symbol(t, 0) : 1, CHANNELS, trial_symbol(t, 2)));
  value *x = op_gelu(g, op_mul(g, conv_1d(t, input), float_constant(t, INTS(CHANNELS, 1))));
  x = op_add(g, input, x);
  trial_output(t, op_swap_axes(g, op_add(g, x, conv_1d(t, op_relu(g, x))), 1, 2));
}

static void test_one_dimensional_convolutions(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) EXPECT(audio, i, "conv2d=2 transpose=2 pad=0 mul=0");
}

static value *neighbour_form(trial *t, value *x, int variant) {
  graph *g = t->graph;
  if (variant < 4)
    x = padded(g, x, variant == 1 ? PAD_EDGE : PAD_CONSTANT, variant == 2, variant == 3);
  if (variant == 4) x = op_mul(g, per_channel(t), x);
  if (variant == 5) x = op_add(g, x, per_channel(t));
  value *y = random_conv(t, x, CHANNELS, variant == 6 ? 9 : 3, variant == 7 ? CHANNELS : 1);
  switch (variant) {
  case 6:
  case 7:
    return batch_norm(t, y);
  case 8:
    return op_sub(g, op_div(g, y, per_channel(t)), per_channel(t));
  case 9:
    return op_sub(g, per_channel(t), y);
  case 10:
    return op_mul(g, y, float_constant(t, INTS(SIDE)));
  case 11:
    return times(g, y, INFINITY);
  case 12:
    return op_add(g, y, op_mul(g, y, per_channel(t)));
  case 13:
    return pool(g, OP_AVERAGE_POOL2D, padded(g, y, PAD_CONSTANT, 0, 0));
  case 14:
    return pool(g, OP_MAX_POOL2D, padded(g, y, PAD_CONSTANT, 0, 0));
  default:
    return y;
  }
}

static void neighbours(trial *t, int variant) {
  trial_output(t, neighbour_form(t, image_input(t), variant));
}

static void test_what_a_convolution_takes_in(void **state) {
  (void)state;
  static const char *const expected[] = {"pad=0",
                                         "pad=1",
                                         "pad=1",
                                         "pad=1",
                                         "mul=0",
                                         "add=1",
                                         "sub=0 mul=0 add=0",
                                         "sub=0 mul=0 add=0",
                                         "sub=0 div=0",
                                         "sub=1",
                                         "mul=1",
                                         "mul=1",
                                         "conv2d=1 mul=1",
                                         "pad=0",
                                         "pad=1"};
  for (int i = 0; i < COUNT_OF(expected); i++) EXPECT(neighbours, i, expected[i]);
}

static void filter_layouts(trial *t, int variant) {
  static const dim plain[][4] = {{0, 1, 2, 3}, {2, 3, 1, 0}, {0, 2, 3, 1}, {1, 2, 3, 0}};
  static const dim transposed[][4] = {{1, 0, 2, 3}, {2, 3, 0, 1}, {0, 2, 3, 1}};
  graph *g = t->graph;
  input_layout layout = variant % 2;
  int form = variant / 2, transposed_form = form - COUNT_OF(plain);
  value *x = image_input(t), *scale = per_channel(t);
  value *filter = trial_constant_in(t, WEFT_FLOAT32, INTS(CHANNELS, CHANNELS, 2, 3), -0.2, 0.2);
  filter = op_transpose(
      g, filter, (int_list){4, transposed_form < 0 ? plain[form] : transposed[transposed_form]});
  if (layout == LAYOUT_NHWC) {
    x = float_input(t, INTS(x->shape[0], SIDE, SIDE, CHANNELS));
    scale = channel_vector(t);
  }
  conv_options conv = {.groups = 1, layout, form};
  conv_transpose_options back = {.groups = 1, layout, transposed_form};
  value *y = transposed_form < 0 ? graph_op(g, OP_CONV2D, VALUES(x, filter), &conv)
                                 : graph_op(g, OP_CONV_TRANSPOSE2D, VALUES(x, filter), &back);
  trial_output(t, op_add(g, op_mul(g, y, scale), scale));
}

static void test_every_layout_ends_the_same(void **state) {
  (void)state;
  for (int i = 0; i < 14; i++)
    EXPECT(filter_layouts, i, i % 2 ? "transpose=0 mul=0 add=0" : "transpose=2 mul=0 add=0");
}

static void sequence_first(trial *t, int variant) {
  graph *g = t->graph;
  dim batch = trial_symbol(t, 0), length = trial_symbol(t, 1);
  value *x = float_input(t, INTS(batch, length, 8)), *rows = op_swap_axes(g, x, 0, 1);
  if (variant) {
    value *heads = op_transpose(g, float_input(t, INTS(batch, 2, length, 4)), INTS(2, 0, 1, 3));
    rows = op_reshape(g, heads, INTS(dim_mul(g->dims, length, batch), 8));
  }
  value *y =
      op_add(g, op_matmul(g, rows, float_constant(t, INTS(8, 8))), float_constant(t, INTS(8)));
  trial_output(t, op_add(g, x, op_swap_axes(g, op_reshape(g, y, INTS(length, batch, 8)), 0, 1)));
}

static void test_linear_layers_keep_the_stored_row_order(void **state) {
  (void)state;
  EXPECT(sequence_first, 0, "transpose=0 reshape=0");
  EXPECT(sequence_first, 1, "transpose=1 reshape=1");
}

static void test_simplify_keeps_the_layout(void **state) {
  (void)state;
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  trial_output(&t, batch_norm(&t, op_relu(t.graph, neighbour_form(&t, image_input(&t), 6))));
  assert_ok(passes_simplify(t.graph));
  assert_int_equal(t.graph->nodes.count, 3);
  assert_int_equal(count_nodes(t.graph, OP_BATCH_NORMALIZATION), 1);
  assert_int_equal(((const conv_options *)t.graph->nodes.items[0]->options)->layout, LAYOUT_NCHW);
  graph_destroy(t.graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_only_the_ends_are_transposed),
      cmocka_unit_test(test_one_dimensional_convolutions),
      cmocka_unit_test(test_what_a_convolution_takes_in),
      cmocka_unit_test(test_every_layout_ends_the_same),
      cmocka_unit_test(test_linear_layers_keep_the_stored_row_order),
      cmocka_unit_test(test_simplify_keeps_the_layout),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
