/* Memory that goes back after a stretch of small runs. */
#include <stdlib.h>

#include "base/memory.h"
#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { WIDTH = 64, LARGE = 8192, SMALL = 2, STRETCH = 32, LITTLE = 1 << 20 };

typedef struct {
  weft_session *session;
  weft_execution *execution;
  float *x;
  size_t at_start;
} fixture;

/* y has a buffer in the arena before it, and the size of z depends on data. */
static int open_fixture(void **state) {
  fixture *f = *state = calloc(1, sizeof *f);
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "rows 64");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, "rows 64");
  build_port(&b, GRAPH_OUTPUT, "z", WEFT_INT64, "2 _");
  build_node(&b, "Softmax", "x", "once", NULL);
  build_node(&b, "Softmax", "once", "y", NULL);
  build_node(&b, "NonZero", "y", "z", NULL);
  text file = build_model(&b);
  assert_ok(weft_session_load_memory(file.bytes, file.length, NULL, &f->session));
  text_free(&file);
  assert_ok(weft_execution_create(weft_session_model(f->session), &f->execution));
  f->x = calloc((size_t)LARGE * WIDTH, sizeof(float));
  f->at_start = weft_memory_in_use();
  return 0;
}

static int close_fixture(void **state) {
  fixture *f = *state;
  weft_execution_release(f->execution);
  weft_session_release(f->session);
  free(f->x);
  free(f);
  return weft_memory_in_use() != 0;
}

static bool holds_much(const fixture *f) {
  return weft_memory_in_use() - f->at_start > LITTLE;
}

static void run_and_check(weft_execution *e, int64_t rows) {
  weft_array y, z;
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, 0, &y));
  assert_ok(weft_execution_output(e, 1, &z));
  for (int64_t row = 0; row < rows; row++) {
    assert_true(((const float *)y.data)[row * WIDTH] == 1.0f / WIDTH);
    assert_int_equal(((const int64_t *)z.data)[row * WIDTH], row);
  }
}

static void run(const fixture *f, int64_t rows, int times) {
  const weft_array x = {WEFT_FLOAT32, 2, (int64_t[]){rows, WIDTH}, f->x};
  assert_ok(weft_execution_set_input(f->execution, 0, &x));
  while (times-- > 0) run_and_check(f->execution, rows);
}

static void small_runs_give_back_what_a_large_one_took(void **state) {
  const fixture *f = *state;
  run(f, LARGE, 1);
  run(f, SMALL, 1);
  const uint64_t allocations = memory_allocation_count();
  for (int round = 0; round < 4; round++) {
    assert_true(holds_much(f));
    run(f, SMALL, STRETCH);
    assert_false(holds_much(f));
    run(f, SMALL, 2 * STRETCH);
    run(f, LARGE, 1);
  }
  assert_int_equal(memory_allocation_count(), allocations);
}

static void sizes_that_alternate_keep_their_memory(void **state) {
  const fixture *f = *state;
  for (int gap = 1; gap <= STRETCH + 8; gap += STRETCH + 7) {
    for (int round = 0; round < 12; round++) {
      run(f, LARGE, 1);
      const size_t held = weft_memory_in_use();
      run(f, SMALL, gap);
      if (gap == 1 || round >= 8) assert_int_equal(weft_memory_in_use(), held);
    }
  }
}

static void the_cap_counts_memory_that_is_taken_again(void **state) {
  const fixture *f = *state;
  run(f, LARGE, 1);
  run(f, SMALL, STRETCH);
  weft_memory_set_limit(weft_memory_in_use() + LITTLE);
  run(f, LARGE, 0);
  assert_fails(weft_execution_run(f->execution), WEFT_OUT_OF_MEMORY_ERROR, "limit");
  weft_memory_set_limit(0);
  run(f, SMALL, 1);
  run(f, LARGE, 1);
}

static weft_execution *take_and_run(const fixture *f, int64_t rows) {
  const weft_array x = {WEFT_FLOAT32, 2, (int64_t[]){rows, WIDTH}, f->x};
  weft_execution *e;
  assert_ok(
      weft_session_take(f->session, &(weft_feed){0, {WEFT_VALUE_TENSOR, 1, &x}}, 1, NULL, 0, &e));
  run_and_check(e, rows);
  return e;
}

static void idle_executions_of_a_session_give_back_too(void **state) {
  const fixture *f = *state;
  for (int round = 0; round < 2; round++) {
    weft_execution *out[3];
    for (int i = 0; i < COUNT_OF(out); i++) out[i] = take_and_run(f, LARGE);
    for (int i = 0; i < COUNT_OF(out); i++) weft_session_give_back(f->session, out[i]);
    assert_true(holds_much(f));
    for (int i = 0; i < 4 * STRETCH; i++)
      weft_session_give_back(f->session, take_and_run(f, SMALL));
    assert_false(holds_much(f));
  }
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, open_fixture, close_fixture)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_FIXTURE(small_runs_give_back_what_a_large_one_took),
      WITH_FIXTURE(sizes_that_alternate_keep_their_memory),
      WITH_FIXTURE(the_cap_counts_memory_that_is_taken_again),
      WITH_FIXTURE(idle_executions_of_a_session_give_back_too),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
