/* 3-D convolution and pooling, and the 2-D cases that share their methods. */
#include <math.h>

#include "support/geometry.h"
#include "support/instruction_sets.h"

static void draw_window(trial *t, geometry *s) {
  for (int axis = 0; axis < s->axes; axis++) {
    const dim window = TRIAL_PICK(t, 1, 2, 3), stride = TRIAL_PICK(t, 1, 1, 2, 3);
    draw_axis(t, s, axis, window, stride, TRIAL_PICK(t, 1, 1, 1, 2));
    s->size[axis] = TRIAL_PICK(t, 1, 3, 5);
  }
}

static value *permute_channels(graph *g, value *x, bool to_first) {
  if (x->rank == 4) return op_transpose(g, x, to_first ? INTS(0, 3, 1, 2) : INTS(0, 2, 3, 1));
  return op_transpose(g, x, to_first ? INTS(0, 4, 1, 2, 3) : INTS(0, 2, 3, 4, 1));
}

/* A channels-first view of a channels-last input, so that no step has to copy it. */
static value *draw_input(trial *t, const geometry *s, data_type type) {
  dim shape[5] = {TRIAL_PICK(t, 1, 1, 2)};
  for (int axis = 0; axis < s->axes; axis++) {
    const dim span = window_span(s->window[axis], s->dilations[axis]);
    shape[1 + axis] = s->size[axis] < span ? span : s->size[axis];
  }
  shape[1 + s->axes] = s->groups * s->inputs;
  return permute_channels(t->graph, trial_input(t, type, (int_list){2 + s->axes, shape}), true);
}

static value *convolve(trial *t, value *x, const geometry *s, bool transposed, bool constant) {
  const int n = s->axes;
  const dim shape[] = {s->groups * (transposed ? s->inputs : s->outputs),
                       transposed ? s->outputs : s->inputs, s->window[0], s->window[1],
                       s->window[2]};
  value *filter = constant ? trial_constant_in(t, WEFT_FLOAT32, (int_list){2 + n, shape}, -.3, .3)
                           : random_weights(t, (int_list){2 + n, shape});
  if (!constant && between(t, 0, 5) == 0) {
    filter = graph_op(t->graph, OP_REVERSE, VALUES(filter), &(reverse_options){INTS(2)});
  }
  value *bias = random_bool(&t->random)
                    ? trial_constant(t, WEFT_FLOAT32, INTS(s->groups * s->outputs))
                    : NULL;
  if (transposed) {
    conv_transpose_options o = {
        {2 * n, s->padding}, {n, s->strides}, {n, s->dilations}, .groups = s->groups};
    return graph_op(t->graph, n == 3 ? OP_CONV_TRANSPOSE3D : OP_CONV_TRANSPOSE2D,
                    VALUES(x, filter, bias), &o);
  }
  conv_options o = {{2 * n, s->padding}, {n, s->strides}, {n, s->dilations}, s->groups};
  return graph_op(t->graph, n == 3 ? OP_CONV3D : OP_CONV2D, VALUES(x, filter, bias), &o);
}

static void add_conv(trial *t, const geometry *s, bool transposed, bool constant) {
  value *y = convolve(t, draw_input(t, s, WEFT_FLOAT32), s, transposed, constant);
  trial_output(t, random_tail(t, permute_channels(t->graph, y, false)));
}

/* A context that keeps specials out of the filter, since only some methods multiply padding. */
static const char FINITE_FILTER[] = "constant";

static void build_general(trial *t) {
  geometry s = {3, TRIAL_PICK(t, 1, 1, 1, 3), TRIAL_PICK(t, 1, 2, 3, 4, 9, 40)};
  s.outputs = TRIAL_PICK(t, s.inputs, 2, 16, 33);
  draw_window(t, &s);
  add_conv(t, &s, false, t->context);
}

static void plain_and_grouped_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_general, .absolute = 1e-4}, 60);
  trial_check_seeds((trial_spec){build_general, FINITE_FILTER, .absolute = 1e-4, .specials = true},
                    15);
}

static void build_depthwise(trial *t) {
  geometry s = {3, TRIAL_PICK(t, 5, 8, 19, 140), 1, 1};
  draw_window(t, &s);
  if (s.groups < 20) s.size[2] = TRIAL_PICK(t, 1, 7, 8, 15, 230);
  add_conv(t, &s, false, t->context);
}

static void depthwise_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_depthwise, .absolute = 2e-5, .uses = "depthwise"}, 50);
  trial_check_seeds(
      (trial_spec){build_depthwise, FINITE_FILTER, .absolute = 2e-5, .specials = true}, 15);
}

static void build_transposed(trial *t) {
  geometry s = {3, TRIAL_PICK(t, 1, 1, 2), TRIAL_PICK(t, 1, 5, 16), TRIAL_PICK(t, 1, 9, 33)};
  draw_window(t, &s);
  for (int axis = 0; axis < 3; axis++) s.size[axis] = 4;
  add_conv(t, &s, true, t->context);
}

static void transposed_convolutions_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_transposed, .absolute = 1e-4}, 25);
  trial_check_seeds(
      (trial_spec){build_transposed, FINITE_FILTER, .absolute = 1e-4, .specials = true}, 10);
}

static void build_few_outputs(trial *t) {
  geometry s = {TRIAL_PICK(t, 2, 3), 1, TRIAL_PICK(t, 9, 17), TRIAL_PICK(t, 1, 2)};
  const bool transposed = random_bool(&t->random);
  draw_window(t, &s);
  s.size[0] = s.size[1] = 4;
  const dim window = TRIAL_PICK(t, 2, 3, 4), stride = transposed ? TRIAL_PICK(t, 1, 2, 5) : 1;
  draw_axis(t, &s, s.axes - 1, window, stride, TRIAL_PICK(t, 1, 1, 3));
  s.size[s.axes - 1] = TRIAL_PICK(t, 4, 9, 126, 129, 260);
  add_conv(t, &s, transposed, true);
}

static void expect_no_plain_method(const plan *p, const void *context) {
  (void)context;
  assert_int_equal(plan_count_steps(p, "fewOutputs") + plan_count_steps(p, "dots"), 1);
}

/* Some of the plain convolutions are quicker as dot products. */
static void few_outputs_take_a_row_of_taps_as_columns(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_few_outputs, .absolute = 2e-5, .specials = true, .steps = 1,
                                 .inspect = expect_no_plain_method},
                    30);
}

static void build_winograd(trial *t) {
  const bool has_many_tiles = t->context;
  geometry s = {3, 1, TRIAL_PICK(t, 16, 24, 32), TRIAL_PICK(t, 36, 40)};
  draw_axis(t, &s, 0, TRIAL_PICK(t, 1, 2, 3, 3), 1, 1);
  s.size[0] = has_many_tiles ? TRIAL_PICK(t, 5, 9) : 1;
  for (int axis = 1; axis < 3; axis++) {
    draw_axis(t, &s, axis, 3, 1, 1);
    s.size[axis] = has_many_tiles ? between(t, 8, 13) : 8;
    if (!has_many_tiles) s.padding[2 * axis] = s.padding[2 * axis + 1] = 1;
  }
  add_conv(t, &s, false, true);
}

static void winograd_sums_the_slices_of_a_filter(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_winograd, "many", .absolute = 1e-4, .steps = 1, .uses = "winograd"}, 8);
  trial_check_seeds((trial_spec){build_winograd, .absolute = 1e-4, .steps = 1}, 10);
}

static void build_outlier(trial *t) {
  enum { COUNT = 4 * 9 * 9 * 16 };
  static const float outliers[] = {NAN, INFINITY, -1e30f, 1e9f};
  static float volume[COUNT];
  random_fill(&t->random, WEFT_FLOAT32, volume, COUNT, -1, 1);
  volume[between(t, 0, COUNT - 1)] = outliers[between(t, 0, COUNT_OF(outliers) - 1)];
  const geometry s = {3, 1, 16, 16, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}};
  value *x = trial_input_data(t, WEFT_FLOAT32, INTS(1, 16, 4, 9, 9), volume);
  trial_output(t, convolve(t, x, &s, false, true));
}

static void an_outlier_reaches_only_its_own_windows(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_outlier, .absolute = 1e-4, .relative = 1e-5, .uses = "winograd"}, 8);
}

static void build_bytes(trial *t) {
  geometry s = {3, TRIAL_PICK(t, 1, 1, 3), TRIAL_PICK(t, 1, 4, 9), TRIAL_PICK(t, 1, 17)};
  draw_window(t, &s);
  const data_type type = (data_type)TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8);
  value *x = draw_input(t, &s, type);
  value *filter = trial_constant(
      t, WEFT_INT8, INTS(s.groups * s.outputs, s.inputs, s.window[0], s.window[1], s.window[2]));
  value *zero = random_bool(&t->random) ? trial_input(t, type, NO_INTS) : NULL;
  const conv_options o = {{6, s.padding}, {3, s.strides}, {3, s.dilations}, s.groups};
  trial_output(t, graph_op(t->graph, OP_CONV_INTEGER, VALUES(x, filter, zero, NULL), &o));
}

static void volumes_of_bytes_are_convolved_exactly(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_bytes}, 20);
}

static void build_short_clip(trial *t) {
  const dim frames = TRIAL_PICK(t, 1, 2);
  const geometry s = {3, 1, 9, 12, {3, 3, 3}, {frames, 1, 1}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}};
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 9, frames, 4, 5));
  trial_output(t, convolve(t, x, &s, false, true));
}

static void expect_no_padded_slice(const plan *p, const void *context) {
  (void)context;
  for (int i = 0; i < p->steps.count; i++) {
    const node *n = p->steps.items[i].step->node;
    if (n->op == OP_CONV3D)
      assert_int_equal(n->inputs.items[1]->shape[1], n->inputs.items[0]->shape[1]);
  }
}

static void slices_that_meet_only_padding_are_dropped(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_short_clip, .absolute = 1e-5, .uses = "conv",
                                 .inspect = expect_no_padded_slice},
                    4);
}

/* Down and up again, with what U-Nets have between their convolutions. */
static void build_unet(trial *t) {
  graph *g = t->graph;
  geometry s = {3, 1, 2, 6, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}};
  value *x = trial_input(t, WEFT_FLOAT32, INTS(1, trial_symbol(t, 0), trial_symbol(t, 1), 8, 2));
  x = convolve(t, permute_channels(g, x, true), &s, false, true);
  x = graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x), &(layer_norm_options){INTS(2, 3, 4), 1e-5});
  value *skip = op_binary(g, OP_PRELU, x, trial_constant(t, WEFT_FLOAT32, INTS(6, 1, 1, 1)));
  x = graph_op(g, OP_MAX_POOL3D, VALUES(skip),
               &(pool_options){INTS(2, 2, 2), .strides = INTS(2, 2, 2)});
  s.inputs = 6;
  x = convolve(t, x, &s, false, true);
  value *mean = trial_constant(t, WEFT_FLOAT32, INTS(6));
  value *variance = trial_constant_in(t, WEFT_FLOAT32, INTS(6), 1, 2);
  x = graph_op(g, OP_BATCH_NORMALIZATION, VALUES(x, mean, variance),
               &(batch_norm_options){.axis = 1, .epsilon = 1e-5});
  x = graph_op(g, OP_RESIZE, VALUES(op_relu(g, x)),
               &(resize_options){shape_of(skip), .mode = INTERPOLATE_LINEAR});
  s.inputs = 12;
  x = convolve(t, op_concat(g, VALUES(skip, x), 1), &s, true, true);
  trial_output(t, permute_channels(g, x, false));
}

static void volumes_stay_channels_last(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_unet, .absolute = 1e-4, .steps = 8, .sizes = {{4, 6}, {2, 2}, {8, 9}}}, 1);
}

static void build_pool(trial *t) {
  geometry s = {TRIAL_PICK(t, 2, 3), 1, TRIAL_PICK(t, 1, 1, 2, 3, 8, 17)};
  draw_window(t, &s);
  if (random_bool(&t->random)) {
    for (int axis = s.axes - 2; axis < s.axes; axis++) draw_axis(t, &s, axis, 5, 1, 1);
  }
  s.size[s.axes - 1] = TRIAL_PICK(t, 1, 9, 33, 70);
  const int n = s.axes;
  const pool_options o = {{n, s.window},
                          {2 * n, s.padding},
                          {n, s.strides},
                          {n, s.dilations},
                          .count_padding = random_bool(&t->random)};
  const op_id maximum = n == 3 ? OP_MAX_POOL3D : OP_MAX_POOL2D;
  const op_id op =
      (op_id)TRIAL_PICK(t, maximum, maximum, n == 3 ? OP_AVERAGE_POOL3D : OP_AVERAGE_POOL2D,
                        n == 3 ? maximum : OP_L2_POOL2D);
  const data_type type =
      op == maximum ? (data_type)TRIAL_PICK(t, WEFT_FLOAT32, WEFT_UINT8, WEFT_INT8) : WEFT_FLOAT32;
  trial_output(t, graph_op(t->graph, op, VALUES(draw_input(t, &s, type)), &o));
}

static void pools_of_few_channels_and_large_windows_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_pool, .absolute = 1e-5, .specials = true}, 120);
}

static void build_planar(trial *t) {
  geometry s = {TRIAL_PICK(t, 2, 2, 3), TRIAL_PICK(t, 1, 1, 2, 7), 1, 1};
  const int n = s.axes;
  draw_window(t, &s);
  if (n == 2 && random_bool(&t->random)) {
    for (int axis = 0; axis < n; axis++) draw_axis(t, &s, axis, 7, TRIAL_PICK(t, 1, 2), 1);
  }
  const dim width = TRIAL_PICK(t, 12, 15, 16, 17, 33, 515) * s.strides[n - 1] + 7;
  dim shape[] = {TRIAL_PICK(t, 1, 2), 0, 7, 7, 7};
  shape[n + 1] = width;
  if (width < 100 && n == 2) shape[2] = TRIAL_PICK(t, 7, 70);
  const bool pools = random_bool(&t->random);
  if (!pools && s.groups < 3) s.inputs = s.outputs = TRIAL_PICK(t, 1, 2);
  shape[1] = s.groups * s.inputs;
  value *x = trial_input(t, WEFT_FLOAT32, (int_list){2 + n, shape});
  const pool_options o = {{n, s.window},
                          {2 * n, s.padding},
                          {n, s.strides},
                          {n, s.dilations},
                          .rounding = (rounding_mode)between(t, 0, 1),
                          .count_padding = random_bool(&t->random)};
  const op_id op = (op_id)(n == 2 ? TRIAL_PICK(t, OP_MAX_POOL2D, OP_AVERAGE_POOL2D)
                                  : TRIAL_PICK(t, OP_MAX_POOL3D, OP_AVERAGE_POOL3D));
  trial_output(t, pools ? graph_op(t->graph, op, VALUES(x), &o) : convolve(t, x, &s, false, true));
}

static void small_windows_on_channels_first_images_need_no_transposes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_planar, .absolute = 1e-5, .steps = 1, .uses = "planar"}, 40);
  trial_check_seeds((trial_spec){build_planar, .absolute = 1e-5, .specials = true}, 15);
}

static void build_pool_indices(trial *t) {
  geometry s = {TRIAL_PICK(t, 2, 3), 1, TRIAL_PICK(t, 1, 3)};
  draw_window(t, &s);
  s.size[s.axes - 1] = trial_size(t, 50);
  const int n = s.axes;
  const pool_options o = {{n, s.window}, {2 * n, s.padding}, {n, s.strides}, {n, s.dilations}};
  value *tied = op_round_even(t->graph, draw_input(t, &s, WEFT_FLOAT32));
  trial_output(t, graph_op(t->graph, OP_MAX_POOL_INDICES, VALUES(tied), &o));
}

static void the_first_maximum_or_nan_gives_the_index(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_pool_indices, .specials = true, .uses = "poolIndices"}, 60);
}

static void build_col2im(trial *t) {
  geometry s = {TRIAL_PICK(t, 1, 2, 3)};
  draw_window(t, &s);
  const int n = s.axes;
  s.size[n - 1] = TRIAL_PICK(t, 5, 17, 33, 600);
  for (int axis = 0; axis < n; axis++) s.size[axis] += 4;
  if (n < 3 && random_bool(&t->random)) {
    draw_axis(t, &s, n - 1, TRIAL_PICK(t, 4, 16, 70), TRIAL_PICK(t, 2, 4, 16), 1);
    s.size[n - 1] += 70;
  }
  if (n == 2 && s.window[1] < 4) s.size[0] += 16;
  const pool_options o = {{n, s.window},
                          {2 * n, s.padding},
                          {n, s.strides},
                          {n, s.dilations},
                          .output_sizes = {n, s.size}};
  dim shape[] = {TRIAL_PICK(t, 1, 2), n == 3 ? 1 : 3, 1};
  for (int axis = 0; axis < n; axis++) {
    shape[1] *= s.window[axis];
    shape[2] *= col2im_positions(&o, axis);
  }
  trial_output(t, graph_op(t->graph, OP_COL2IM,
                           VALUES(trial_input(t, WEFT_FLOAT32, (int_list){3, shape})), &o));
}

static void columns_are_added_into_an_image(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_col2im, .absolute = 1e-5, .specials = true, .uses = "col2im"}, 30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(plain_and_grouped_convolutions_are_right),
      cmocka_unit_test(depthwise_convolutions_are_right),
      cmocka_unit_test(transposed_convolutions_are_right),
      cmocka_unit_test(few_outputs_take_a_row_of_taps_as_columns),
      cmocka_unit_test(winograd_sums_the_slices_of_a_filter),
      cmocka_unit_test(an_outlier_reaches_only_its_own_windows),
      cmocka_unit_test(volumes_of_bytes_are_convolved_exactly),
      cmocka_unit_test(slices_that_meet_only_padding_are_dropped),
      cmocka_unit_test(volumes_stay_channels_last),
      cmocka_unit_test(pools_of_few_channels_and_large_windows_are_right),
      cmocka_unit_test(small_windows_on_channels_first_images_need_no_transposes),
      cmocka_unit_test(the_first_maximum_or_nan_gives_the_index),
      cmocka_unit_test(columns_are_added_into_an_image),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
