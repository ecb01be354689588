/* The CPU's steps that combine elements, against the reference evaluator. */
#include "base/integer.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static value *input_in(trial *t, data_type type, double low, double high) {
  dim shape[MAX_RANK];
  int rank = (int)between(t, 1, 5);
  return trial_input_in(t, type, trial_shape(t, rank, *(const int *)t->context, shape), low, high);
}

static data_type any_integer(trial *t) {
  return TRIAL_PICK(t, WEFT_INT8, WEFT_UINT8, WEFT_INT16, WEFT_UINT16, WEFT_INT32, WEFT_UINT32,
                    WEFT_INT64, WEFT_UINT64, WEFT_BOOL);
}

/* The type that the builders of floats use. */
static data_type real_type;

static const int small = 60, medium = 3000, large = 60000;

static void build_reduction(trial *t) {
  op_id op = (op_id)between(t, OP_REDUCE_L1, OP_REDUCE_SUM_SQUARE);
  bool cancels = op == OP_REDUCE_SUM || op == OP_REDUCE_LOG_SUM;
  value *x = op == OP_REDUCE_PRODUCT ? input_in(t, real_type, 0.99, 1.01)
                                     : input_in(t, real_type, cancels ? 0 : -3, 3);
  dim axes[MAX_RANK];
  trial_output(t, op_reduce(t->graph, op, x, trial_axes(t, x->rank, axes), true));
}

static void build_empty_reductions(trial *t) {
  value *x = trial_input(t, real_type, INTS(2, trial_symbol(t, 0), 3, 2));
  value *whole = trial_input(t, WEFT_INT32, INTS(2, trial_symbol(t, 0)));
  for (op_id op = OP_REDUCE_L1; op <= OP_REDUCE_SUM_SQUARE; op++) {
    trial_output(t, op_reduce(t->graph, op, x, INTS(1), false));
    trial_output(t, op_reduce(t->graph, op, x, INTS(1, 3), false));
  }
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MAX, whole, INTS(1), false));
  value *truths = trial_input(t, WEFT_BOOL, INTS(2, trial_symbol(t, 0), 600));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MIN, truths, INTS(1), false));
}

static void build_integer_reduction(trial *t) {
  op_id op = TRIAL_PICK(t, OP_REDUCE_L1, OP_REDUCE_MAX, OP_REDUCE_MIN, OP_REDUCE_PRODUCT,
                        OP_REDUCE_SUM, OP_REDUCE_SUM_SQUARE);
  double limit = random_bool(&t->random) ? 300 : 1.8e19;
  value *x = input_in(t, any_integer(t), -limit, limit);
  dim axes[MAX_RANK];
  trial_output(t, op_reduce(t->graph, op, x, trial_axes(t, x->rank, axes), false));
}

static void build_scans(trial *t) {
  data_type type = random_bool(&t->random) ? real_type : any_integer(t);
  value *x = input_in(t, type, -9, 9);
  /* Whole numbers give ties, and sums that are exact. */
  if (type == real_type) x = op_floor(t->graph, x);
  dim axis = between(t, 0, x->rank - 1);
  for (int i = 0; i < 4; i++) {
    arg_options arg = {axis, false, i < 2 ? WEFT_INT32 : WEFT_INT64, i % 2};
    trial_output(t, graph_op(t->graph, i < 2 ? OP_ARG_MAX : OP_ARG_MIN, VALUES(x), &arg));
    trial_output(t, graph_op(t->graph, OP_CUMULATIVE_SUM, VALUES(x),
                             &(cumulative_sum_options){axis, i % 2, i / 2}));
  }
}

static void build_running_products(trial *t) {
  value *x = input_in(t, real_type, 0.9, 1.1), *whole = input_in(t, any_integer(t), 1, 9);
  for (int i = 0; i < 4; i++) {
    cumulative_sum_options options = {between(t, 0, x->rank - 1), i % 2, i / 2};
    trial_output(t, graph_op(t->graph, OP_CUMULATIVE_PRODUCT, VALUES(x), &options));
    trial_output(t, graph_op(t->graph, OP_CUMULATIVE_LOG_SUM_EXP, VALUES(x), &options));
    options.axis = between(t, 0, whole->rank - 1);
    trial_output(t, graph_op(t->graph, OP_CUMULATIVE_PRODUCT, VALUES(whole), &options));
  }
}

/* Each length around that at which rows are made columns, with more rows than go at once. */
static void build_short_rows(trial *t) {
  value *x = trial_input(t, real_type, INTS(trial_symbol(t, 0), trial_symbol(t, 1)));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MAX, x, INTS(1), false));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MEAN, x, INTS(1), false));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_LOG_SUM_EXP, x, INTS(1), false));
  trial_output(t, op_softmax(t->graph, x, 1));
  trial_output(t, graph_op(t->graph, OP_ARG_MIN, VALUES(x), &(arg_options){1, false, WEFT_INT64}));
}

static void build_softmax(trial *t) {
  value *x = input_in(t, real_type, 85, 100);
  trial_output(t, op_softmax(t->graph, x, (int)between(t, 0, x->rank - 1)));
}

static void build_log_softmax(trial *t) {
  graph *g = t->graph;
  value *x =
      trial_input_in(t, WEFT_FLOAT32, INTS(between(t, 2, 9), 1 + trial_size(t, 1100)), 85, 100);
  value *shifted = op_sub(g, x, op_reduce(g, OP_REDUCE_MAX, x, INTS(1), true));
  value *total = op_reduce(g, OP_REDUCE_SUM, op_exp(g, shifted), INTS(1), true);
  trial_output(t, op_sub(g, shifted, op_log(g, total)));
}

static void build_normalization(trial *t) {
  value *x = input_in(t, real_type, -1, 2), *parameters[2] = {NULL, NULL};
  dim axes[MAX_RANK], sizes[MAX_RANK];
  layer_norm_options options = {trial_axes(t, x->rank, axes), 1e-2};
  for (int i = 0; i < options.axes.count; i++) sizes[i] = x->shape[axes[i]];
  for (int i = 0; i < 2; i++) {
    if (random_bool(&t->random)) continue;
    parameters[i] = trial_constant(t, real_type, (int_list){options.axes.count, sizes});
  }
  op_id op = TRIAL_PICK(t, OP_LAYER_NORMALIZATION, OP_RMS_NORMALIZATION);
  trial_output(t, graph_op(t->graph, op, VALUES(x, parameters[0], parameters[1]), &options));
}

/* Squares of these elements would lose the whole variance to rounding. */
static void build_far_from_zero(trial *t) {
  value *x = trial_input_in(t, WEFT_FLOAT32, INTS(2, 700, 4, 9), 3000, 3002);
  int_list axes[] = {INTS(1), INTS(1, 3), INTS(2, 3)};
  for (int i = 0; i < COUNT_OF(axes); i++) {
    trial_output(t, graph_op(t->graph, OP_LAYER_NORMALIZATION, VALUES(x),
                             &(layer_norm_options){axes[i], 1e-5}));
  }
}

static void build_pooling(trial *t) {
  op_id op = TRIAL_PICK(t, OP_MAX_POOL2D, OP_AVERAGE_POOL2D, OP_L2_POOL2D, OP_MAX_POOL2D,
                        OP_AVERAGE_POOL2D, OP_MAX_POOL3D, OP_AVERAGE_POOL3D);
  int axes = op == OP_MAX_POOL3D || op == OP_AVERAGE_POOL3D ? 3 : 2;
  dim shape[5], window[3], padding[6], strides[3], dilations[3];
  pool_options options = {{axes, window}, {2 * axes, padding}, {axes, strides}, {axes, dilations}};
  options.layout = axes == 3 ? LAYOUT_NCHW : LAYOUT_NHWC;
  options.rounding = TRIAL_PICK(t, ROUNDING_FLOOR, ROUNDING_CEIL);
  options.count_padding = random_bool(&t->random);
  bool global = between(t, 0, 4) == 0;
  shape[0] = between(t, 1, 2);
  shape[axes == 3 ? 1 : 3] = trial_size(t, axes == 3 ? 3 : 100);
  for (int i = 0; i < axes; i++) {
    dim size = shape[i + axes - 1] = between(t, 5, 11);
    window[i] = global ? size : between(t, 1, 3);
    strides[i] = between(t, 1, 3);
    dilations[i] = global ? 1 : between(t, 1, 2);
    for (int side = 0; side < 2; side++) padding[2 * i + side] = global ? 0 : between(t, 0, 2);
  }
  value *x = trial_input(t, WEFT_FLOAT32, (int_list){axes + 2, shape});
  trial_output(t, graph_op(t->graph, op, VALUES(x), &options));
}

static void build_resize(trial *t) {
  dim shape[4], sizes[4];
  double region[8];
  trial_shape(t, 4, 500, shape);
  for (int i = 0; i < 4; i++) {
    sizes[i] = between(t, 0, 2) == 0 ? shape[i] : between(t, 1, 2 * shape[i] + 1);
    region[i] = random_real(&t->random, -0.2, 0.3);
    region[4 + i] = random_real(&t->random, 0.7, 1.2);
  }
  resize_options options = {{4, sizes}, .region = {8, region}, .cubic_coefficient = -0.75};
  options.mode = between(t, 0, INTERPOLATE_CUBIC);
  options.coordinates = between(t, 0, COORDINATES_TF_CROP_AND_RESIZE);
  options.nearest = between(t, 0, NEAREST_CEIL);
  options.extrapolation = 9;
  options.exclude_outside = random_bool(&t->random);
  options.antialias = options.mode != INTERPOLATE_NEAREST && random_bool(&t->random);
  data_type type = WEFT_FLOAT32;
  if (options.mode == INTERPOLATE_NEAREST) type = TRIAL_PICK(t, WEFT_FLOAT32, WEFT_UINT8);
  value *x = trial_input(t, type, (int_list){4, shape});
  trial_output(t, graph_op(t->graph, OP_RESIZE, VALUES(x), &options));
}

/* A resized image between two other parts of a concatenation. */
static void build_resized_part(trial *t) {
  const dim batch = TRIAL_PICK(t, 1, 2, 9), channels = TRIAL_PICK(t, 16, 21, 40);
  const dim height = between(t, 1, 5), width = between(t, 2, 5);
  const dim sizes[] = {batch, TRIAL_PICK(t, height, 2 * height, 3), TRIAL_PICK(t, 2 * width, 7, 1),
                       channels};
  resize_options options = {{4, sizes}, .cubic_coefficient = -0.75};
  options.mode = between(t, 0, INTERPOLATE_CUBIC);
  const data_type type =
      options.mode == INTERPOLATE_NEAREST ? TRIAL_PICK(t, WEFT_FLOAT32, WEFT_UINT8) : WEFT_FLOAT32;
  value *x = trial_input(t, type, INTS(batch, height, width, channels));
  value *resized = graph_op(t->graph, OP_RESIZE, VALUES(x), &options);
  value *other = trial_input(t, type, INTS(batch, sizes[1], sizes[2], 3));
  value *first = op_binary(t->graph, OP_MAX, other, trial_input(t, type, shape_of(other)));
  trial_output(t, op_concat(t->graph, VALUES(first, resized, other), 3));
}

static void expect_resized_in_place(const plan *p, const void *context) {
  (void)context;
  const step *concat = p->steps.items[p->steps.count - 1].step;
  assert_ptr_equal(concat->inputs[1].base, concat->outputs[0].base);
}

/* Large tensors reach every path, and small ones keep some results clear of the special values. */
static void check_sizes(trial_spec spec, const int *most_items, int seeds) {
  spec.context = most_items;
  trial_check_seeds(spec, seeds);
  spec.context = &small;
  spec.specials = true;
  trial_check_seeds(spec, seeds);
}

static void reductions(void **state) {
  (void)state;
  check_sizes((trial_spec){build_reduction, .absolute = 1e-6, .relative = 3e-5}, &large, 100);
  trial_check_seeds(
      (trial_spec){build_empty_reductions, .absolute = 1e-4, .sizes = {{0}, {2}, {0, 1}}}, 1);
  trial_check_seeds((trial_spec){build_integer_reduction, &medium}, 120);
  trial_check_seeds((trial_spec){build_integer_reduction, &large}, 30);
}

static void arg_and_cumulative_sum(void **state) {
  (void)state;
  check_sizes((trial_spec){build_scans}, &medium, 40);
  check_sizes((trial_spec){build_running_products}, &medium, 15);
}

static void short_rows(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_short_rows, .absolute = 1e-6, .specials = true,
                   .sizes = {{1100, 2}, {700, 3}, {515, 4}, {300, 8}, {33, 9}, {130, 16}, {9, 17}}},
      1);
}

static int use_float32(void **state) {
  (void)state;
  real_type = WEFT_FLOAT32;
  return 0;
}

static void float64(void **state) {
  (void)state;
  real_type = WEFT_FLOAT64;
  check_sizes((trial_spec){build_reduction, .absolute = 1e-14, .relative = 1e-12}, &large, 50);
  trial_check_seeds(
      (trial_spec){build_empty_reductions, .absolute = 1e-14, .sizes = {{0}, {2}, {0, 1}}}, 1);
  check_sizes((trial_spec){build_scans}, &medium, 20);
  check_sizes((trial_spec){build_running_products}, &medium, 8);
  check_sizes((trial_spec){build_softmax, .relative = 1e-13, .steps = 1}, &medium, 20);
  check_sizes((trial_spec){build_normalization, .absolute = 1e-13}, &medium, 20);
}

static void softmax(void **state) {
  (void)state;
  /* Weights below e^-86 are flushed to 0 by design. */
  check_sizes((trial_spec){build_softmax, .absolute = 5e-38, .relative = 1e-5, .steps = 1}, &large,
              30);
  check_sizes((trial_spec){build_log_softmax, .absolute = 1e-6, .relative = 1e-6, .steps = 1}, NULL,
              12);
}

static void normalization(void **state) {
  (void)state;
  check_sizes((trial_spec){build_normalization, .absolute = 1e-5}, &large, 60);
  trial_check_seeds((trial_spec){build_far_from_zero, .absolute = 3e-3}, 1);
}

static void pooling(void **state) {
  (void)state;
  check_sizes((trial_spec){build_pooling, .absolute = 1e-6, .relative = 1e-6}, NULL, 50);
}

static void resize(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_resize, .absolute = 2e-6, .uses = "resize"}, 100);
  trial_check_seeds(
      (trial_spec){build_resized_part, .absolute = 2e-6, .inspect = expect_resized_in_place}, 30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reductions), cmocka_unit_test(arg_and_cumulative_sum),
      cmocka_unit_test(softmax),    cmocka_unit_test(normalization),
      cmocka_unit_test(pooling),    cmocka_unit_test(resize),
      cmocka_unit_test(short_rows), cmocka_unit_test_teardown(float64, use_float32),
  };
  return cmocka_run_group_tests(tests, use_float32, NULL);
}
