#include <stdio.h>

#include "api/devices.h"
#include "support/draws.h"

static device *onednn;

static void runs_on_onednn(const plan *p, const void *context) {
  (void)context;
  int claimed = 0;
  for (int i = 0; i < p->steps.count; i++) claimed += p->steps.items[i].step->device == onednn;
  assert_int_equal(claimed, 1);
}

static void build_conv(trial *t) {
  dim groups = TRIAL_PICK(t, 1, 1, 3), inputs = TRIAL_PICK(t, 1, 5, 32);
  dim outputs = groups * TRIAL_PICK(t, 1, 4, 40), window = TRIAL_PICK(t, 1, 3);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), groups * inputs, 9, 6));
  value *filter = random_weights(t, INTS(outputs, inputs, window, 2));
  value *bias = random_bool(&t->random) ? random_weights(t, INTS(outputs)) : NULL;
  conv_options options = {INTS(1, 0, TRIAL_PICK(t, 0, 2), 1), INTS(2, 1), INTS(1, 2), groups};
  trial_output(t, graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &options));
}

static void build_matmul(trial *t) {
  dim depth = TRIAL_PICK(t, 1, 7, 80), columns = TRIAL_PICK(t, 1, 33, 70);
  value *a = trial_input(t, WEFT_FLOAT32, INTS(2, 1, trial_symbol(t, 0), depth));
  value *b = random_bool(&t->random)
                 ? random_weights(t, INTS(3, depth, columns))
                 : op_swap_axes(t->graph, random_weights(t, INTS(columns, depth)), 0, 1);
  trial_output(t, random_tail(t, op_matmul(t->graph, a, b)));
}

static void products_are_right_as_shapes_change(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 40; seed++) {
    trial_check(&(trial_spec){seed % 2 ? build_conv : build_matmul, .seed = seed, .device = onednn,
                              .absolute = 1e-4, .sizes = {{1}, {5}, {0, 1}, {1}},
                              .inspect = runs_on_onednn});
  }
}

static void build_padded_rows(trial *t) {
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 3, trial_symbol(t, 0), 4));
  value *bias = t->context ? trial_constant(t, WEFT_FLOAT32, INTS(5)) : NULL;
  value *filter = trial_constant(t, WEFT_FLOAT32, INTS(5, 3, 2, 2));
  conv_options options = {INTS(2, 1, 0, 0), .groups = 1};
  trial_output(t, graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), &options));
}

static void an_input_may_be_all_padding(void **state) {
  (void)state;
  for (int biased = 0; biased < 2; biased++) {
    trial_check(&(trial_spec){build_padded_rows, biased ? "bias" : NULL, .device = onednn,
                              .absolute = 1e-4, .sizes = {{3}, {0, 1}, {2}},
                              .inspect = runs_on_onednn});
  }
}

int main(void) {
  if (devices_open(&(weft_model_options){.device = "mkldnn"}, &onednn) != WEFT_OK) {
    printf("skipped: %s\n", weft_error_message());
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(products_are_right_as_shapes_change),
                                     cmocka_unit_test(an_input_may_be_all_padding)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
