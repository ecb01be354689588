/* Buffers of the caller's that overlap each other, or an execution's outputs. */
#include "api/model_handle.h"
#include "graph/compose.h"
#include "support/testing.h"
#include "weftnn/tensor_file.h"

enum { SIDE = 40, COUNT = SIDE * SIDE };

/* `flipped` is x transposed, which no step can do in place, and `twice` is 2 x. */
static weft_execution *new_execution(void) {
  graph *g;
  assert_ok(graph_create(&g));
  value *x = graph_input(g, "x", WEFT_FLOAT32, 2, (dim[]){SIDE, SIDE});
  graph_output(g, "flipped", op_swap_axes(g, x, 0, 1));
  graph_output(g, "twice", op_add(g, x, x));
  weft_model *model;
  weft_execution *e;
  assert_ok(model_from_graph(g, &(weft_model_options)WEFT_MODEL_OPTIONS_INIT, &model));
  assert_ok(weft_execution_create(model, &e));
  weft_model_release(model);
  return e;
}

static void set_numbered_input(weft_execution *e, float *data) {
  for (int i = 0; i < COUNT; i++) data[i] = (float)i;
  weft_array x = {WEFT_FLOAT32, 2, (int64_t[]){SIDE, SIDE}, data};
  assert_ok(weft_execution_set_input(e, 0, &x));
}

/* The input was the numbered one, transposed or not. */
static void expect_results(weft_execution *e, bool transposed) {
  weft_array flipped, twice;
  assert_ok(weft_execution_output(e, 0, &flipped));
  assert_ok(weft_execution_output(e, 1, &twice));
  for (int i = 0; i < COUNT; i++) {
    const int mirror = i % SIDE * SIDE + i / SIDE;
    assert_int_equal((int)((const float *)flipped.data)[i], transposed ? i : mirror);
    assert_int_equal((int)((const float *)twice.data)[i], 2 * (transposed ? mirror : i));
  }
}

static void an_output_can_be_the_next_input(void **state) {
  (void)state;
  static float data[COUNT];
  weft_execution *e = new_execution();
  set_numbered_input(e, data);
  for (int turn = 0; turn < 4; turn++) {
    weft_array flipped;
    for (int repeat = 0; repeat < 2; repeat++) {
      assert_ok(weft_execution_run(e));
      expect_results(e, turn % 2);
    }
    assert_ok(weft_execution_output(e, 0, &flipped));
    assert_ok(weft_execution_set_input(e, 0, &flipped));
  }
  weft_execution_release(e);
}

static void an_input_may_overlap_an_output_buffer(void **state) {
  (void)state;
  static float memory[3 * COUNT];
  static const int shifts[] = {0, 1, -1, 16, COUNT - 1, 1 - COUNT, COUNT};
  for (size_t output = 0; output < 2; output++) {
    weft_execution *e = new_execution();
    for (int i = 0; i < COUNT_OF(shifts); i++) {
      set_numbered_input(e, memory + COUNT);
      float *buffer = memory + COUNT + shifts[i];
      assert_ok(weft_execution_set_output(e, output, buffer, COUNT * sizeof(float)));
      assert_ok(weft_execution_run(e));
      expect_results(e, false);
    }
    weft_execution_release(e);
  }
}

static void one_buffer_carries_a_state_from_run_to_run(void **state) {
  (void)state;
  static float data[COUNT];
  weft_execution *e = new_execution();
  set_numbered_input(e, data);
  assert_ok(weft_execution_set_output(e, 0, data, sizeof data));
  for (int turn = 0; turn < 4; turn++) {
    const uint64_t allocations = memory_allocation_count();
    assert_ok(weft_execution_run(e));
    expect_results(e, turn % 2);
    assert_true(turn == 0 || memory_allocation_count() == allocations);
  }
  weft_execution_release(e);
}

static void outputs_that_overlap_are_refused(void **state) {
  (void)state;
  static float data[COUNT], memory[2 * COUNT];
  weft_execution *e = new_execution();
  weft_array own;
  set_numbered_input(e, data);
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, 0, &own));
  assert_fails(weft_execution_set_output(e, 1, (void *)own.data, sizeof data), WEFT_TYPE_ERROR,
               "the execution's own");
  assert_ok(weft_execution_set_output(e, 0, memory, sizeof memory));
  assert_ok(weft_execution_set_output(e, 1, memory + COUNT - 1, sizeof data));
  assert_fails(weft_execution_run(e), WEFT_TYPE_ERROR, "'flipped' and 'twice' overlap");
  assert_ok(weft_execution_set_output(e, 1, memory + COUNT, sizeof data));
  assert_ok(weft_execution_run(e));
  expect_results(e, false);
  assert_ok(weft_execution_output(e, 0, &own));
  assert_fails(weft_array_convert(&own, WEFT_FLOAT64, memory, sizeof memory), WEFT_TYPE_ERROR,
               "overlaps");
  weft_execution_release(e);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_output_can_be_the_next_input),
      cmocka_unit_test(an_input_may_overlap_an_output_buffer),
      cmocka_unit_test(one_buffer_carries_a_state_from_run_to_run),
      cmocka_unit_test(outputs_that_overlap_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
