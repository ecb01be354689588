/* Convolutions whose shape, tail or neighbours take a path of their own. */
#include <math.h>

#include "graph/ops/resampling.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static value *convolve(trial *t, value *x, value *filter, value *bias, dim groups, dim padding) {
  conv_options o = {INTS(padding, padding, padding, padding), .groups = groups,
                    .layout = LAYOUT_NHWC, .filter_layout = FILTER_OHWI};
  return graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &o);
}

/* The context is the most outputs. A row of taps is one segment with few channels only. */
static void build_dots(trial *t) {
  const dim outputs = between(t, 1, *(const int *)t->context);
  const dim channels = TRIAL_PICK(t, 1, 3, 8, 64, 75), height = TRIAL_PICK(t, 1, 3);
  const dim width = channels > 8 ? TRIAL_PICK(t, 1, 3) : 150 / channels + between(t, 0, 9);
  const dim stride = channels > 8 ? 2 : TRIAL_PICK(t, 1, 2);
  value *x = trial_input(t, WEFT_FLOAT32,
                         INTS(TRIAL_PICK(t, 1, 2), 4, width + between(t, 0, 20), channels));
  value *filter = trial_constant(t, WEFT_FLOAT32, INTS(outputs, channels, height, width));
  value *bias = random_bool(&t->random) ? random_weights(t, INTS(outputs)) : NULL;
  conv_options o = {INTS(1, 0, between(t, 0, 3), 1), INTS(1, stride), .groups = 1,
                    .layout = LAYOUT_NHWC};
  trial_output(t, random_tail(t, graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &o)));
}

static void a_few_outputs_are_dot_products(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_dots, &(int){1}, .absolute = 1e-4, .uses = "dots"}, 12);
  trial_check_seeds((trial_spec){build_dots, &(int){11}, .absolute = 1e-4, .steps = 1}, 40);
}

static void build_one_nan(trial *t) {
  float sound[200];
  random_fill(&t->random, WEFT_FLOAT32, sound, COUNT_OF(sound), -1, 1);
  sound[between(t, 70, 130)] = NAN;
  value *x = trial_input_data(t, WEFT_FLOAT32, INTS(1, 1, COUNT_OF(sound), 1), sound);
  trial_output(t, convolve(t, x, trial_constant(t, WEFT_FLOAT32, INTS(1, 1, 67, 1)), NULL, 1, 0));
}

static void a_dot_product_reads_nothing_past_its_window(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_one_nan, .absolute = 1e-5, .uses = "dots"}, 2);
}

static void build_upsampling(trial *t) {
  const dim down = between(t, 1, 3), across = between(t, 1, 4), outputs = TRIAL_PICK(t, 9, 24, 70);
  const dim groups = TRIAL_PICK(t, 1, 2), channels = groups * TRIAL_PICK(t, 3, 24);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 3, TRIAL_PICK(t, 5, 101), channels));
  value *filter = random_weights(t, INTS(channels, outputs, down, across));
  conv_transpose_options o = {INTS(between(t, 0, 1), 0, between(t, 0, 1), between(t, 0, 1)),
                              INTS(down, across),
                              INTS(1, 1),
                              INTS(0, across > 1 ? between(t, 0, 1) : 0),
                              .groups = groups,
                              .layout = LAYOUT_NHWC};
  value *bias = random_weights(t, INTS(groups * outputs));
  trial_output(
      t, random_tail(t, graph_op(t->graph, OP_CONV_TRANSPOSE2D, VALUES(x, filter, bias), &o)));
}

static void transposed_windows_that_do_not_overlap_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_upsampling, .absolute = 2e-5, .steps = 1}, 20);
}

static void build_last_layer(trial *t) {
  const dim down = between(t, 1, 2), across = between(t, 2, 4), outputs = between(t, 1, 2);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 24, trial_symbol(t, 0), trial_symbol(t, 1)));
  value *filter = trial_constant(t, WEFT_FLOAT32, INTS(24, outputs, down, across));
  value *bias = random_bool(&t->random) ? trial_constant(t, WEFT_FLOAT32, INTS(outputs)) : NULL;
  conv_transpose_options o = {.strides = INTS(down, across), .groups = 1};
  x = graph_op(t->graph, OP_CONV_TRANSPOSE2D, VALUES(x, filter, bias), &o);
  trial_output(t, op_tanh(t->graph, x));
}

static void such_windows_with_few_outputs_are_a_pointwise_convolution(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_last_layer, .absolute = 1e-5, .sizes = {{3, 37}, {1, 1}},
                                 .avoids = "fewOutputs"},
                    8);
}

static value *layer(trial *t, value *x, dim outputs, dim window, dim groups) {
  value *filter = trial_constant_in(t, WEFT_FLOAT32,
                                    INTS(outputs, window, window, x->shape[3] / groups), -.1, .1);
  return convolve(t, x, filter, NULL, groups, window / 2);
}

/* An image is split, and its second half goes through two residual blocks. All four are joined,
 * with a smaller image that is enlarged. With a context, the second half is an output too. */
static void build_split_block(trial *t) {
  graph *g = t->graph;
  const dim half = TRIAL_PICK(t, 16, 32), batch = trial_symbol(t, 0), height = trial_symbol(t, 1);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(batch, height, 18, 8));
  x = op_unary(g, OP_SILU, layer(t, x, 2 * half, 1, 1));
  value *parts[5] = {op_slice_axis(g, x, 3, 0, half), op_slice_axis(g, x, 3, half, half)};
  for (int i = 2; i < 4; i++) {
    value *y = layer(t, parts[i - 1], half, TRIAL_PICK(t, 1, 3, 5), 1);
    y = layer(t, op_relu(g, y), half, 3, TRIAL_PICK(t, 1, half));
    parts[i] = op_add(g, random_bool(&t->random) ? op_unary(g, OP_SILU, y) : y, parts[i - 1]);
  }
  const resize_options larger = {INTS(batch, height, 18, 32), .mode = INTERPOLATE_NEAREST};
  value *small = trial_input(t, WEFT_FLOAT32, INTS(batch, 3, TRIAL_PICK(t, 7, 9), 32));
  parts[4] = graph_op(g, OP_RESIZE, VALUES(small), &larger);
  value *whole = graph_op(g, OP_CONCAT, (value_list){5, parts}, &(axis_options){3});
  trial_output(t, random_bool(&t->random) ? whole : layer(t, whole, 16, 1, 1));
  if (t->context) trial_output(t, parts[1]);
}

static void expect_parts_in_place(const plan *p, const void *context) {
  int in_place = 0;
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    for (int k = 0; s->node->op == OP_CONCAT && k < s->input_count; k++) {
      in_place += s->inputs[k].base == s->outputs[0].base;
    }
  }
  assert_int_equal(in_place, context ? 3 : 5);
}

static void parts_of_a_concatenation_are_read_where_they_lie(void **state) {
  (void)state;
  trial_spec spec = {build_split_block, .absolute = 5e-5, .sizes = {{1, 11}, {2, 3}},
                     .inspect = expect_parts_in_place};
  trial_check_seeds(spec, 8);
  spec.context = "output";
  trial_check_seeds(spec, 2);
}

static value *number_of(trial *t) {
  return trial_constant(t, WEFT_FLOAT32, INTS(1));
}

static void build_scaled_hard_swish(trial *t) {
  graph *g = t->graph;
  const dim channels = TRIAL_PICK(t, 5, 16, 70);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(1, 5, 23, 8));
  x = convolve(t, x, trial_constant(t, WEFT_FLOAT32, INTS(channels, 1, 1, 8)), NULL, 1, 0);
  for (int i = 0; i < 2; i++) {
    value *swish = x = op_unary(g, OP_HARD_SWISH, x);
    if (TRIAL_PICK(t, 0, 1, 1)) x = op_mul(g, number_of(t), x);
    if (TRIAL_PICK(t, 0, 1, 1)) x = op_add(g, x, number_of(t));
    if (TRIAL_PICK(t, 0, 0, 1)) x = op_add(g, x, swish);
    if (i > 0) break;
    x = convolve(t, x, trial_constant(t, WEFT_FLOAT32, INTS(channels, 3, 3, 1)), NULL, channels, 1);
  }
  trial_output(t, x);
}

static void constant_numbers_in_a_tail_do_not_keep_steps_apart(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_scaled_hard_swish, .absolute = 5e-5, .uses = "conv+depthwise"}, 16);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_few_outputs_are_dot_products),
      cmocka_unit_test(a_dot_product_reads_nothing_past_its_window),
      cmocka_unit_test(transposed_windows_that_do_not_overlap_are_right),
      cmocka_unit_test(such_windows_with_few_outputs_are_a_pointwise_convolution),
      cmocka_unit_test(parts_of_a_concatenation_are_read_where_they_lie),
      cmocka_unit_test(constant_numbers_in_a_tail_do_not_keep_steps_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
