/* Which channels of subnormal weights are scaled. */
#include "support/rewrites.h"

enum { CHANNELS = 24, DEAD = 5 };
enum { DEAD_INPUT = 1, DEAD_OUTPUT = 2, LONE_WEIGHT = 4, CONVOLVES = 8 };

static value *weights_of(trial *t, int variant) {
  float weights[CHANNELS][CHANNELS];
  for (int in = 0; in < CHANNELS; in++) {
    for (int out = 0; out < CHANNELS; out++) {
      const bool is_tiny = (variant & DEAD_INPUT && in == DEAD) ||
                           (variant & DEAD_OUTPUT && out == DEAD) ||
                           (variant & LONE_WEIGHT && in == DEAD && out == DEAD);
      weights[in][out] = (float)((in * 7 + out) % 11 - 5) * (is_tiny ? 0x1p-135f : 0.1f);
    }
  }
  return graph_constant(t->graph, WEFT_FLOAT32, 2, (dim[]){CHANNELS, CHANNELS}, weights);
}

static void layer(trial *t, int variant) {
  graph *g = t->graph;
  value *x = float_input(t, INTS(trial_symbol(t, 0), 2, 3, CHANNELS));
  value *weights = weights_of(t, variant);
  if (!(variant & CONVOLVES)) {
    trial_output(t, op_matmul(g, x, weights));
    return;
  }
  const conv_options options = {.groups = 1, .layout = LAYOUT_NHWC, .filter_layout = FILTER_HWIO};
  value *filter = op_reshape(g, weights, INTS(1, 1, CHANNELS, CHANNELS));
  trial_output(t, graph_op(g, OP_CONV2D, VALUES(x, filter, NULL), &options));
}

static void test_only_dead_channels_are_scaled(void **state) {
  (void)state;
  for (int form = 0; form <= CONVOLVES; form += CONVOLVES) {
    EXPECT(layer, form, "mul=0");
    EXPECT(layer, form | LONE_WEIGHT, "mul=0");
    EXPECT(layer, form | DEAD_INPUT, "mul=1");
    EXPECT(layer, form | DEAD_OUTPUT, "mul=1");
    EXPECT(layer, form | DEAD_INPUT | DEAD_OUTPUT, "mul=2");
  }
}

static void test_running_out_of_memory(void **state) {
  (void)state;
  check_passes_without_memory(layer, CONVOLVES | DEAD_INPUT | DEAD_OUTPUT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_only_dead_channels_are_scaled),
      cmocka_unit_test(test_running_out_of_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
