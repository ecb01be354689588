/* Inputs whose sizes differ although they share a name, through the C API. */
#include "base/memory.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

/* A value's type in ONNX's wire format: float32 of shape [n]. */
#define VECTOR_OF_N "\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n"

/* z = Concat<axis = 0>(x, y) at opset 18 */
static const char MODEL[] =
    "\x08\x08\x42\x02\x10\x12\x3a\x56"
    "\x0a\x1e\x0a\x01x\x0a\x01y\x12\x01z\x22\x06"
    "Concat\x2a\x0b\x0a\x04"
    "axis\x18\x00\xa0\x01\x02"
    "\x5a\x10\x0a\x01x" VECTOR_OF_N "\x5a\x10\x0a\x01y" VECTOR_OF_N "\x62\x10\x0a\x01z" VECTOR_OF_N;

static const float NUMBERS[] = {1, 2, 3, 4};

static weft_status open_execution(weft_execution **out_execution) {
  weft_model *model;
  weft_status status = weft_model_load_memory(MODEL, sizeof MODEL - 1, NULL, &model);
  if (status == WEFT_OK) status = weft_execution_create(model, out_execution);
  weft_model_release(model);
  return status;
}

static void set_length(weft_execution *e, size_t input, int64_t length) {
  assert_ok(weft_execution_set_input(e, input, &(weft_array){WEFT_FLOAT32, 1, &length, NUMBERS}));
}

static void assert_output(const weft_execution *e, const float *expected, size_t count) {
  weft_array z;
  assert_ok(weft_execution_output(e, 0, &z));
  assert_int_equal(z.shape[0], count);
  assert_memory_equal(z.data, expected, count * sizeof *expected);
}

static void buffers_and_inputs_follow_the_sizes(void **state) {
  (void)state;
  weft_execution *e = NULL;
  float buffer[8];
  weft_array z;
  assert_ok(open_execution(&e));
  assert_ok(weft_execution_set_output(e, 0, buffer, sizeof buffer));
  set_length(e, 0, 1);
  set_length(e, 1, 3);
  assert_ok(weft_execution_output_shape(e, 0, &z));
  assert_int_equal(z.shape[0], 4);
  for (int round = 0; round < 2; round++) {
    const uint64_t allocations = memory_allocation_count();
    set_length(e, 0, 1);
    assert_ok(weft_execution_run(e));
    assert_memory_equal(buffer, ((float[]){1, 1, 2, 3}), 4 * sizeof(float));
    set_length(e, 0, 3);
    assert_ok(weft_execution_run(e));
    assert_memory_equal(buffer, ((float[]){1, 2, 3, 1, 2, 3}), 6 * sizeof(float));
    if (round > 0) assert_int_equal(memory_allocation_count(), allocations);
  }
  weft_execution_release(e);
}

static void an_output_may_be_the_next_input(void **state) {
  (void)state;
  weft_execution *e = NULL;
  weft_array z;
  assert_ok(open_execution(&e));
  set_length(e, 0, 1);
  set_length(e, 1, 1);
  for (int64_t length = 2; length <= 4; length++) {
    assert_ok(weft_execution_run(e));
    assert_ok(weft_execution_output(e, 0, &z));
    assert_ok(weft_execution_set_input(e, 1, &z));
    set_length(e, 0, 2);
  }
  assert_ok(weft_execution_run(e));
  assert_output(e, (float[]){1, 2, 1, 2, 1, 2, 1, 1}, 8);
  weft_execution_release(e);
}

static void a_cancellation_reaches_the_variant(void **state) {
  (void)state;
  weft_execution *e = NULL;
  assert_ok(open_execution(&e));
  set_length(e, 0, 1);
  set_length(e, 1, 2);
  weft_execution_cancel(e);
  assert_fails(weft_execution_run(e), WEFT_ABORT_ERROR, "cancelled");
  set_length(e, 0, 2);
  assert_ok(weft_execution_run(e));
  weft_execution_release(e);
}

static void the_profile_is_that_of_the_variant(void **state) {
  (void)state;
  weft_execution *e = NULL;
  const weft_profile_entry *steps = NULL;
  size_t count = 0;
  assert_ok(open_execution(&e));
  weft_execution_set_profiling(e, true);
  assert_ok(weft_execution_profile(e, &steps, &count));
  assert_int_equal(count, 0);
  set_length(e, 0, 1);
  for (int64_t length = 1; length <= 2; length++) {
    set_length(e, 1, length);
    assert_ok(weft_execution_run(e));
    assert_ok(weft_execution_profile(e, &steps, &count));
    assert_int_equal(count, 1);
    assert_string_equal(steps->step.kernel, "concat");
    assert_int_equal(steps->runs, 1);
    assert_int_equal(steps->cost.output.shape[0], 1 + length);
  }
  weft_execution_release(e);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  const size_t held = weft_memory_in_use();
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t failing = 1; status == WEFT_OUT_OF_MEMORY_ERROR; failing++) {
    weft_execution *e = NULL;
    memory_fail_at(memory_allocation_count() + failing);
    status = open_execution(&e);
    if (status == WEFT_OK) {
      set_length(e, 0, 2);
      set_length(e, 1, 1);
      status = weft_execution_run(e);
    }
    memory_fail_at(0);
    if (e) {
      assert_ok(weft_execution_run(e));
      assert_output(e, (float[]){1, 2, 1}, 3);
    }
    weft_execution_release(e);
    assert_int_equal(weft_memory_in_use(), held);
  }
  assert_ok(status);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(buffers_and_inputs_follow_the_sizes),
      cmocka_unit_test(an_output_may_be_the_next_input),
      cmocka_unit_test(a_cancellation_reaches_the_variant),
      cmocka_unit_test(the_profile_is_that_of_the_variant),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
