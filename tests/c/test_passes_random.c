/* Random graphs give the same results optimised, at 1 and 2 threads, as on the reference evaluator.
 * WEFT_TEST_SEED picks one graph of each type. */
#include <stdlib.h>

#include "support/random_graph.h"
#include "support/rewrites.h"

enum { QUICK_SEEDS = 400, FULL_SEEDS = 6000 };

typedef struct {
  data_type type;
  int steps;
} recipe;

static void build(trial *t) {
  const recipe *r = t->context;
  random_graph(t, r->type, r->steps);
}

static void build_with_few_rows_read(trial *t) {
  random_graph_with_few_rows_read(t, ((const recipe *)t->context)->steps);
}

static void inspect(const plan *p, const void *context) {
  (void)context;
  assert_optimized(p->graph);
}

static void check_graphs(void (*builder)(trial *t), data_type type, int longest, double tolerance,
                         int share) {
  const char *full = getenv("WEFT_TEST_FULL"), *only = getenv("WEFT_TEST_SEED");
  uint64_t first = only ? strtoull(only, NULL, 10) : 0;
  uint64_t count = only ? 1 : (full && strcmp(full, "1") == 0 ? FULL_SEEDS : QUICK_SEEDS) / share;
  for (uint64_t seed = first; seed < first + count; seed++) {
    recipe r = {type, 2 + (int)(seed % (uint64_t)longest)};
    trial_check(&(trial_spec){builder, &r, type_name(type), seed, .absolute = tolerance,
                              .relative = tolerance, .sizes = {{2, 3}, {0, 2}, {1, 1}, {3, 6}},
                              .allow_reference = true, .inspect = inspect});
  }
}

static void test_float32(void **state) {
  (void)state;
  check_graphs(build, WEFT_FLOAT32, 24, 1e-4, 1);
}

static void test_few_rows_read(void **state) {
  (void)state;
  check_graphs(build_with_few_rows_read, WEFT_FLOAT32, 10, 1e-4, 1);
}

/* The reference evaluator rounds after each node, and the optimised graph does not. */
static void test_16_bit_floats(void **state) {
  (void)state;
  check_graphs(build, WEFT_FLOAT16, 10, 1e-2, 4);
  check_graphs(build, WEFT_BFLOAT16, 6, 8e-2, 8);
}

static void test_float64(void **state) {
  (void)state;
  check_graphs(build, WEFT_FLOAT64, 24, 1e-11, 4);
}

static void test_integers(void **state) {
  (void)state;
  const data_type types[] = {WEFT_INT8, WEFT_UINT8, WEFT_INT32, WEFT_UINT32, WEFT_INT64};
  for (int i = 0; i < COUNT_OF(types); i++) check_graphs(build, types[i], 16, 0, 5);
}

static void graph_of_seed(trial *t, int seed) {
  if (seed < 12) random_graph(t, seed % 2 ? WEFT_FLOAT16 : WEFT_FLOAT32, 30);
  if (seed >= 12) random_graph_with_few_rows_read(t, 4);
}

static void test_running_out_of_memory(void **state) {
  (void)state;
  for (int seed = 0; seed < 24; seed++) check_passes_without_memory(graph_of_seed, seed);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_float32),       cmocka_unit_test(test_few_rows_read),
      cmocka_unit_test(test_16_bit_floats), cmocka_unit_test(test_float64),
      cmocka_unit_test(test_integers),      cmocka_unit_test(test_running_out_of_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
