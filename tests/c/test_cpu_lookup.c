/* The CPU's look-ups among keys, against the reference evaluator. */
#include "graph/lookup.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static void build_lookup(trial *t) {
  const data_type type = TRIAL_PICK(t, WEFT_INT64, WEFT_INT32, WEFT_FLOAT32);
  value *x = trial_input_in(t, WEFT_INT64, INTS(trial_size(t, 3000)), -40, 40);
  void *data;
  const dim count = between(t, 0, 70);
  value *keys = graph_constant_new(t->graph, type, 1, &count, &data);
  for (int64_t i = 0; i < count; i++) element_set_int(type, data, i, between(t, -40, 40));
  trial_output(t, op_lookup(t->graph, op_cast(t->graph, x, type), keys));
}

static void lookup(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_lookup, .uses = "lookup"}, 12);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(lookup)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
