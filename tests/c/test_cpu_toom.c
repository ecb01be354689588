/* Toom-Cook's method against the reference evaluator. */
#include <math.h>

#include "backends/cpu/product/float/toom_plan.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

/* Along the lines, with `rows` rows of taps across them. The channels are for each group. */
typedef struct {
  dim taps, stride, dilation, rows, groups, inputs, outputs;
  dim width; /* the least of the output that is tried with the method */
} layer;

static dim reach_of(const layer *s) {
  return (s->taps - 1) * s->dilation + 1;
}

/* Padded so that a line gives an output for each `stride` of its pixels. */
static value *convolve(trial *t, value *x, const layer *s) {
  const dim before = random_int(&t->random, 0, reach_of(s) - 1), outputs = s->groups * s->outputs;
  const bool ohwi = random_bool(&t->random);
  const conv_options o = {INTS(s->rows / 2, s->rows / 2, before, reach_of(s) - 1 - before),
                          INTS(1, s->stride),
                          INTS(1, s->dilation),
                          s->groups,
                          LAYOUT_NHWC,
                          ohwi ? FILTER_OHWI : FILTER_OIHW};
  const int_list shape = ohwi ? INTS(outputs, s->rows, s->taps, s->inputs)
                              : INTS(outputs, s->inputs, s->rows, s->taps);
  value *filter = trial_constant_in(t, WEFT_FLOAT32, shape, -.2, .2);
  /* Beside an outlier, a weight near 0 would leave a result that no relative tolerance fits. */
  value *least = trial_constant_in(t, WEFT_FLOAT32, INTS(1), .02, .03);
  filter = op_add(t->graph, filter, op_mul(t->graph, op_sign(t->graph, filter), least));
  value *bias = random_bool(&t->random) ? random_weights(t, INTS(outputs)) : NULL;
  return graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &o);
}

static void build_layer(trial *t) {
  const layer *s = t->context;
  value *x =
      trial_input(t, WEFT_FLOAT32,
                  INTS(trial_symbol(t, 0), s->rows, trial_symbol(t, 1), s->groups * s->inputs));
  trial_output(t, random_tail(t, convolve(t, x, s)));
}

/* A step that finds its size too small sums plainly, which would test nothing here. */
static void expect_method_to_pay(const plan *p, const void *context) {
  const layer *s = context;
  const conv_geometry g = {.axes[AXIS_X] = {.stride = s->stride, .dilation = s->dilation},
                           .window = {1, s->rows, s->taps},
                           .out[AXIS_X] = s->width,
                           .lines = s->rows};
  const weight_layout w = weight_layout_of(cpu_kernels_of(p->options.cpu),
                                           s->rows * s->taps * s->inputs, s->outputs, 0);
  if (!toom_plan_of(&g, &w, s->groups, &(toom_plan){0}))
    fail_msg("%d taps do not pay with %d lanes", (int)s->taps, (int)w.lanes);
}

/* The widths end on each place in a tile; the last is too short for the method. */
static void check_layer(layer s, int seeds) {
  trial_check_seeds((trial_spec){build_layer, &s, .absolute = 1e-4, .steps = 1, .uses = "toom",
                                 .inspect = expect_method_to_pay,
                                 .sizes = {{1, s.width * s.stride},
                                           {2, (s.width + 1) * s.stride},
                                           {1, (s.width + 2) * s.stride},
                                           {1, (s.width + 3) * s.stride - (s.stride > 1)},
                                           {0, s.width},
                                           {1, 3}}},
                    seeds);
}

static void each_length_of_filter_is_right(void **state) {
  (void)state;
  for (dim taps = 4; taps <= 13; taps++) check_layer((layer){taps, 1, 1, 1, 1, 41, 45, 280}, 1);
  check_layer((layer){3, 1, 1, 1, 1, 81, 94, 200}, 1);
}

static void dilated_filters_go_by_phase(void **state) {
  (void)state;
  check_layer((layer){3, 1, 2, 1, 1, 64, 64, 200}, 1);
  check_layer((layer){7, 1, 3, 1, 1, 32, 33, 192}, 4);
  check_layer((layer){11, 1, 5, 1, 1, 17, 48, 600}, 2);
  check_layer((layer){7, 1, 70, 1, 1, 32, 64, 556}, 1);
}

static void strided_filters_go_by_phase(void **state) {
  (void)state;
  check_layer((layer){5, 2, 1, 1, 1, 63, 96, 240}, 1);
  check_layer((layer){17, 2, 1, 1, 1, 20, 33, 120}, 2);
  check_layer((layer){11, 3, 1, 1, 1, 32, 48, 120}, 1);
}

static void groups_and_deep_filters_are_right(void **state) {
  (void)state;
  check_layer((layer){31, 1, 1, 1, 3, 17, 20, 96}, 2);
  check_layer((layer){7, 1, 1, 1, 1, 261, 17, 120}, 1);
}

static void rows_of_taps_are_summed(void **state) {
  (void)state;
  check_layer((layer){5, 1, 1, 5, 1, 17, 33, 32}, 2);
  check_layer((layer){3, 1, 2, 3, 1, 48, 64, 64}, 1);
}

static void build_volume(trial *t) {
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 3, 5, between(t, 14, 17), 16));
  value *filter = trial_constant_in(t, WEFT_FLOAT32, INTS(33, 2, 3, 5, 16), -.2, .2);
  const conv_options o = {
      INTS(1, 0, 1, 1, 2, 2), INTS(1, 2, 1), INTS(2, 1, 1), 1, LAYOUT_NHWC, FILTER_OHWI};
  trial_output(t, random_tail(t, graph_op(t->graph, OP_CONV3D, VALUES(x, filter), &o)));
}

static void planes_of_taps_are_summed(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_volume, .absolute = 1e-4, .steps = 1, .uses = "toom"}, 3);
}

/* Two lines with one outlier, and maybe a residual that the result is written over. */
static void build_outliers(trial *t) {
  enum { CHANNELS = 67, WIDTH = 153, COUNT = 2 * WIDTH * CHANNELS };
  static const float outliers[] = {NAN, INFINITY, -INFINITY, -1e30f, 1e9f, -9999};
  static float lines[COUNT];
  graph *g = t->graph;
  const layer s = {
      TRIAL_PICK(t, 3, 5, 6, 7, 9, 11), 1, TRIAL_PICK(t, 1, 3), 1, 1, CHANNELS, CHANNELS};
  random_fill(&t->random, WEFT_FLOAT32, lines, COUNT, -1, 1);
  lines[between(t, 0, COUNT - 1)] = outliers[between(t, 0, COUNT_OF(outliers) - 1)];
  value *x = trial_input_data(t, WEFT_FLOAT32, INTS(2, 1, WIDTH, CHANNELS), lines);
  value *residual = op_tanh(g, trial_input(t, WEFT_FLOAT32, shape_of(x)));
  value *y = convolve(t, x, &s);
  trial_output(t, op_neg(g, random_bool(&t->random) ? op_add(g, y, residual) : y));
}

static void an_outlier_reaches_only_its_own_windows(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_outliers, .absolute = 5e-5, .relative = 1e-4, .uses = "toom"}, 24);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_length_of_filter_is_right),
      cmocka_unit_test(dilated_filters_go_by_phase),
      cmocka_unit_test(strided_filters_go_by_phase),
      cmocka_unit_test(groups_and_deep_filters_are_right),
      cmocka_unit_test(rows_of_taps_are_summed),
      cmocka_unit_test(planes_of_taps_are_summed),
      cmocka_unit_test(an_outlier_reaches_only_its_own_windows),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
