#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/geometry.h"
#include "support/instruction_sets.h"

static void draw_any_window(trial *t, geometry *s) {
  for (int axis = 0; axis < 2; axis++) {
    dim window = TRIAL_PICK(t, 1, 2, 3, 5), stride = TRIAL_PICK(t, 1, 1, 2, 3);
    draw_axis(t, s, axis, window, stride, TRIAL_PICK(t, 1, 1, 1, 2));
    s->size[axis] = TRIAL_PICK(t, 1, 4, 9);
  }
}

static value *draw_input(trial *t, const geometry *s) {
  dim shape[] = {TRIAL_PICK(t, 1, 1, 2), s->size[0], s->size[1], s->groups * s->inputs};
  for (int axis = 0; axis < 2; axis++) {
    dim reach = (s->window[axis] - 1) * s->dilations[axis] + 1;
    if (shape[1 + axis] < reach) shape[1 + axis] = reach;
  }
  return trial_input(t, WEFT_FLOAT32, (int_list){4, shape});
}

static void add_conv(trial *t, const geometry *s, bool constant) {
  value *x = draw_input(t, s);
  bool ohwi = random_bool(&t->random);
  dim outputs = s->groups * s->outputs;
  int_list shape = ohwi ? INTS(outputs, s->window[0], s->window[1], s->inputs)
                        : INTS(outputs, s->inputs, s->window[0], s->window[1]);
  value *filter = constant ? trial_constant(t, WEFT_FLOAT32, shape) : random_weights(t, shape);
  value *bias = random_bool(&t->random) ? trial_constant(t, WEFT_FLOAT32, INTS(outputs)) : NULL;
  conv_options options = {{4, s->padding}, {2, s->strides}, {2, s->dilations},
                          s->groups,       LAYOUT_NHWC,     ohwi ? FILTER_OHWI : FILTER_OIHW};
  trial_output(t, random_tail(t, graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &options)));
}

static void build_general(trial *t) {
  geometry s = {2, TRIAL_PICK(t, 1, 1, 1, 3)};
  s.inputs = TRIAL_PICK(t, 2, 3, 8, 9, 20);
  s.outputs = TRIAL_PICK(t, 1, 7, 16, 33, 70);
  draw_any_window(t, &s);
  add_conv(t, &s, false);
}

static void general_and_grouped_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_general, .absolute = 1e-4, .steps = 1}, 100);
}

static void build_narrow_groups(trial *t) {
  geometry s = {2, TRIAL_PICK(t, 2, 3, 13)};
  s.inputs = s.outputs = TRIAL_PICK(t, 2, 4, 8);
  draw_any_window(t, &s);
  add_conv(t, &s, false);
}

static void narrow_groups_share_a_vector(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_narrow_groups, .absolute = 5e-5, .steps = 1}, 30);
}

static void build_walk(trial *t) {
  dim stride = TRIAL_PICK(t, 1, 2);
  geometry s = {
      2, 16, 1, 1, {3, 3}, {stride, stride}, {1, 1}, {1, 1}, {4, random_int(&t->random, 3, 8)}};
  s.padding[2] = TRIAL_PICK(t, 0, 1);
  s.padding[3] = TRIAL_PICK(t, 0, 1, 2);
  add_conv(t, &s, true);
}

static void a_3x3_depthwise_window_meets_each_edge(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_walk, .absolute = 1e-5, .steps = 1}, 80);
}

static void build_deep(trial *t) {
  geometry s = {2,     1, TRIAL_PICK(t, 100, 300, 800), 17, {2, 3}, {1, 1}, {1, 1}, {1, 0, 1, 1},
                {3, 4}};
  add_conv(t, &s, false);
}

static void a_depth_of_several_blocks_is_summed(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_deep, .absolute = 1e-3, .steps = 1}, 6);
}

static void build_stem(trial *t) {
  value *x = trial_input(t, WEFT_FLOAT32, INTS(1, 3, trial_symbol(t, 0), trial_symbol(t, 1)));
  value *filter = trial_constant(t, WEFT_FLOAT32, INTS(20, 3, 3, 3));
  conv_options options = {INTS(1, 1, 1, 1), INTS(2, 2), .groups = 1};
  value *y = graph_op(t->graph, OP_CONV2D, VALUES(x, filter), &options);
  trial_output(t, op_transpose(t->graph, y, INTS(0, 2, 3, 1)));
}

static void a_stem_reads_a_channels_first_image_in_place(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_stem, .absolute = 1e-5, .steps = 1, .sizes = {{1, 1}, {60, 45}, {8, 9}}},
      1);
}

static void build_depthwise(trial *t) {
  geometry s = {2, TRIAL_PICK(t, 2, 4, 8, 16, 19, 40), 1, 1};
  draw_any_window(t, &s);
  if (TRIAL_PICK(t, 0, 1, 1)) {
    dim window = TRIAL_PICK(t, 3, 3, 5, 5, 7, 7, 4, 9, 31, 57, 58), stride = TRIAL_PICK(t, 1, 1, 2);
    draw_axis(t, &s, 1, window, stride, window < 10 ? TRIAL_PICK(t, 1, 1, 2, 3) : 1);
  }
  s.size[1] = TRIAL_PICK(t, 1, 6, 7, 8, 15, 29, 44, 230);
  add_conv(t, &s, false);
}

static void depthwise_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_depthwise, .absolute = 2e-5, .steps = 1, .uses = "depthwise"}, 100);
}

static void build_expansion(trial *t) {
  graph *g = t->graph;
  geometry s = {2, TRIAL_PICK(t, 5, 16, 70, 144), 1, 1};
  draw_any_window(t, &s);
  dim height = TRIAL_PICK(t, 2, 3, 5), depth = TRIAL_PICK(t, 1, 6);
  draw_axis(t, &s, 0, height, TRIAL_PICK(t, 1, 2, 4), s.dilations[0]);
  dim shape[] = {TRIAL_PICK(t, 1, 2), TRIAL_PICK(t, 9, 10, 33), 0, depth};
  shape[2] = s.groups < 20 ? TRIAL_PICK(t, 9, 100) : 9;
  value *x = trial_input(t, WEFT_FLOAT32, (int_list){4, shape});
  value *wide = trial_constant(t, WEFT_FLOAT32, INTS(s.groups, 1, 1, depth));
  conv_options o = {.groups = 1, .layout = LAYOUT_NHWC, .filter_layout = FILTER_OHWI};
  x = graph_op(g, OP_CONV2D, VALUES(x, wide, trial_constant(t, WEFT_FLOAT32, INTS(s.groups))), &o);
  x = op_unary(g, (op_id)TRIAL_PICK(t, OP_IDENTITY, OP_RELU, OP_SILU), x);
  o = (conv_options){{4, s.padding}, {2, s.strides}, {2, s.dilations},
                     s.groups,       LAYOUT_NHWC,    FILTER_OHWI};
  value *filter = random_weights(t, INTS(s.groups, s.window[0], s.window[1], 1));
  trial_output(t, random_tail(t, graph_op(g, OP_CONV2D, VALUES(x, filter), &o)));
}

static void an_expansion_and_its_depthwise_convolution_are_one_step(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_expansion, .absolute = 5e-5, .steps = 1}, 50);
}

static value *convolve(trial *t, value *x, const geometry *s, dim groups, dim outputs) {
  conv_options o = {{4, s->padding}, {2, s->strides}, {2, s->dilations},
                    groups,          LAYOUT_NHWC,     FILTER_OHWI};
  value *filter = trial_constant_in(
      t, WEFT_FLOAT32, INTS(outputs, s->window[0], s->window[1], x->shape[3] / groups), -.3, .3);
  return graph_op(t->graph, OP_CONV2D, VALUES(x, filter), &o);
}

/* A step with a large result, one with a window that reads it, and maybe a projection. */
static void build_bands(trial *t) {
  graph *g = t->graph;
  const geometry pointwise = {.window = {1, 1}, .strides = {1, 1}, .dilations = {1, 1}};
  const dim channels = TRIAL_PICK(t, 16, 21), first = random_int(&t->random, 0, 2);
  geometry s = pointwise;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 131, 113, first ? 2 : channels));
  if (first == 0) {
    x = op_mul(g, x, trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 1, 1, channels)));
  } else {
    draw_axis(t, &s, 1, 2, 1, 1);
    x = op_unary(g, OP_RELU, convolve(t, x, &s, 1, channels));
  }
  s = pointwise;
  dim window = TRIAL_PICK(t, 1, 2, 3), stride = TRIAL_PICK(t, 1, 1, 2, 4);
  draw_axis(t, &s, 0, window, stride, TRIAL_PICK(t, 1, 3));
  s.padding[1] += TRIAL_PICK(t, 0, 0, 40); /* whole bands of padding */
  pool_options pool = {
      {2, s.window}, {4, s.padding}, {2, s.strides}, {2, s.dilations}, LAYOUT_NHWC};
  dim second = random_int(&t->random, 0, 3);
  if (second == 0) x = graph_op(g, OP_AVERAGE_POOL2D, VALUES(x), &pool);
  if (second == 1) x = convolve(t, x, &s, 1, 3);
  if (second == 2) x = convolve(t, x, &pointwise, 1, 18);
  if (second >= 2) x = convolve(t, x, &s, x->shape[3], x->shape[3]);
  trial_output(t, random_bool(&t->random) ? random_tail(t, convolve(t, x, &pointwise, 1, 2)) : x);
}

static void expect_joined_steps(const plan *p, const void *context) {
  (void)context;
  assert_non_null(strchr(p->steps.items[0].step->kind->name, '+'));
  assert_in_range(p->steps.count, 1, 2);
}

static void steps_on_large_images_run_together_in_bands(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_bands, .absolute = 2e-5, .sizes = {{2}}, .inspect = expect_joined_steps},
      getenv("WEFT_TEST_FULL") ? 40 : 6);
}

static void build_huge_strides(trial *t) {
  const geometry s = {
      .window = {1, 1}, .strides = {1 << 22, 1}, .dilations = {1, 1}, .padding = {0, 3 << 22}};
  value *x = trial_input(t, WEFT_FLOAT32, INTS(1, 4, 14336, 4));
  for (int i = 0; i < 4; i++) x = convolve(t, x, &s, 1, 4);
  trial_output(t, x);
}

static void short_images_and_huge_strides_are_not_banded(void **state) {
  (void)state;
  trial_check(&(trial_spec){build_huge_strides, .absolute = 1e-6, .steps = 4});
}

/* A pointwise, a Winograd and an element-wise branch, and one that something else reads too. */
static void build_branches(trial *t) {
  graph *g = t->graph;
  const geometry pointwise = {.window = {1, 1}, .strides = {1, 1}, .dilations = {1, 1}};
  const geometry square = {
      .window = {3, 3}, .strides = {1, 1}, .dilations = {1, 1}, .padding = {1, 1, 1, 1}};
  value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), trial_symbol(t, 1), 13, 24));
  value *shared = convolve(t, x, &pointwise, 1, 5);
  value *parts[] = {
      op_unary(g, OP_SILU, convolve(t, x, &pointwise, 1, TRIAL_PICK(t, 3, 16, 70))), shared,
      op_unary(g, (op_id)TRIAL_PICK(t, OP_RELU, OP_TANH), convolve(t, x, &square, 1, 27)),
      op_unary(g, OP_ABS, x)};
  value *whole = graph_op(g, OP_CONCAT, (value_list){4, parts}, &(axis_options){3});
  trial_output(t, random_bool(&t->random) ? whole : convolve(t, whole, &pointwise, 1, 4));
  trial_output(t, shared);
}

static void expect_one_part_to_copy(const plan *p, const void *context) {
  (void)context;
  int in_place = 0;
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    for (int k = 0; s->node->op == OP_CONCAT && k < s->input_count; k++) {
      in_place += s->inputs[k].base == s->outputs[0].base;
    }
  }
  assert_int_equal(in_place, 3);
}

static void branches_write_their_parts_of_a_concatenation(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_branches, .absolute = 1e-4, .sizes = {{1, 9}, {2, 1}, {0, 3}},
                   .uses = "winograd", .inspect = expect_one_part_to_copy},
      6);
}

static void build_winograd(trial *t) {
  geometry s = {2, 1, TRIAL_PICK(t, 24, 29, 32)};
  s.outputs = TRIAL_PICK(t, 24, 35, 70);
  for (int axis = 0; axis < 2; axis++) {
    draw_axis(t, &s, axis, 3, 1, 1);
    s.size[axis] = random_int(&t->random, 15, axis ? 30 : 18);
  }
  add_conv(t, &s, true);
}

static void winograd_keeps_float32_accuracy(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_winograd, .absolute = 2e-4, .steps = 1, .uses = "winograd"},
                    8);
}

static void build_few_tiles(trial *t) {
  geometry s = {2, 1, TRIAL_PICK(t, 24, 33, 80), TRIAL_PICK(t, 24, 35)};
  for (int axis = 0; axis < 2; axis++) {
    draw_axis(t, &s, axis, 3, 1, 1);
    s.size[axis] = random_int(&t->random, 8, axis ? 9 : 11);
  }
  add_conv(t, &s, true);
}

/* Only AVX-512 makes the filters' points as it goes; the other sets convolve these directly. */
static void winograd_is_right_on_few_tiles(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_few_tiles, .absolute = 2e-4, .steps = 1}, 14);
}

/* An image with one outlier, and maybe a residual that the result is written over. */
static void build_outliers(trial *t) {
  enum { CHANNELS = 32, MOST_SIDE = 19 };
  static const float outliers[] = {NAN, INFINITY, -INFINITY, -1e30f, 1e9f};
  static float image[2 * MOST_SIDE * MOST_SIDE * CHANNELS];
  graph *g = t->graph;
  const dim side = TRIAL_PICK(t, 8, 9, 16, MOST_SIDE), count = 2 * side * side * CHANNELS;
  random_fill(&t->random, WEFT_FLOAT32, image, count, -1, 1);
  image[between(t, 0, count / 2 - 1)] = outliers[between(t, 0, COUNT_OF(outliers) - 1)];
  value *x = trial_input_data(t, WEFT_FLOAT32, INTS(2, side, side, CHANNELS), image);
  const geometry square = {
      .window = {3, 3}, .strides = {1, 1}, .dilations = {1, 1}, .padding = {1, 1, 1, 1}};
  value *residual = op_tanh(g, trial_input(t, WEFT_FLOAT32, shape_of(x)));
  value *y = convolve(t, x, &square, 1, CHANNELS);
  trial_output(t, op_neg(g, random_bool(&t->random) ? op_add(g, y, residual) : y));
}

static void an_outlier_reaches_only_its_own_windows(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_outliers, .absolute = 1e-4, .relative = 1e-5}, 16);
}

static void build_transposed(trial *t) {
  geometry s = {2, TRIAL_PICK(t, 1, 1, 2), TRIAL_PICK(t, 1, 5, 16)};
  s.outputs = TRIAL_PICK(t, 1, 9, 70);
  draw_any_window(t, &s);
  s.size[0] += 4;
  s.size[1] += s.outputs < 10 ? TRIAL_PICK(t, 4, 100) : 4;
  value *x = draw_input(t, &s);
  value *filter = random_weights(t, INTS(s.groups * s.inputs, s.outputs, s.window[0], s.window[1]));
  value *bias = random_bool(&t->random) ? random_weights(t, INTS(s.groups * s.outputs)) : NULL;
  conv_transpose_options options = {{4, s.padding},     {2, s.strides},
                                    {2, s.dilations},   INTS(s.strides[0] - 1, 0),
                                    .groups = s.groups, .layout = LAYOUT_NHWC};
  value *y = graph_op(t->graph, OP_CONV_TRANSPOSE2D, VALUES(x, filter, bias), &options);
  trial_output(t, random_tail(t, y));
}

static void transposed_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_transposed, .absolute = 1e-4, .steps = 1}, 40);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(general_and_grouped_convolutions_are_right),
      cmocka_unit_test(narrow_groups_share_a_vector),
      cmocka_unit_test(a_3x3_depthwise_window_meets_each_edge),
      cmocka_unit_test(a_depth_of_several_blocks_is_summed),
      cmocka_unit_test(a_stem_reads_a_channels_first_image_in_place),
      cmocka_unit_test(depthwise_convolutions_are_right),
      cmocka_unit_test(an_expansion_and_its_depthwise_convolution_are_one_step),
      cmocka_unit_test(steps_on_large_images_run_together_in_bands),
      cmocka_unit_test(short_images_and_huge_strides_are_not_banded),
      cmocka_unit_test(branches_write_their_parts_of_a_concatenation),
      cmocka_unit_test(winograd_keeps_float32_accuracy),
      cmocka_unit_test(winograd_is_right_on_few_tiles),
      cmocka_unit_test(an_outlier_reaches_only_its_own_windows),
      cmocka_unit_test(transposed_convolutions_are_right),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
