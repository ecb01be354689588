/* Models and executions, through the public API. */
#include "api/arguments.h"
#include "support/small_model.h"

static void inputs_and_outputs_are_described(void **state) {
  (void)state;
  weft_model *model = small_model(1);
  const weft_value_info *output = weft_model_output(model, 0);
  assert_string_equal(output->name, "y");
  assert_int_equal(output->rank, 2);
  assert_true(output->shape[0] == -1 && output->shape[1] == SMALL_WIDTH);
  assert_string_equal(output->dim_names[0], "batch");
  assert_null(weft_model_output(model, 1));
  size_t index;
  assert_ok(weft_model_find_input(model, "shift", &index));
  assert_int_equal(index, 1);
  assert_fails(weft_model_find_input(model, "z", &index), WEFT_TYPE_ERROR, "it has 'x', 'shift'");
  weft_model_release(model);
}

static void weights_are_copied_by_default(void **state) {
  (void)state;
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT, full;
  assert_ok(api_read_model_options(&options, &full));
  assert_true(full.copy_weights);
  options.copy_weights = false;
  assert_ok(api_read_model_options(&options, &full));
  assert_false(full.copy_weights);
}

static weft_execution *new_execution(void) {
  weft_model *model = small_model(2);
  weft_execution *e;
  assert_ok(weft_execution_create(model, &e));
  weft_model_release(model); /* the execution keeps it alive */
  return e;
}

static void wrong_inputs_are_named(void **state) {
  (void)state;
  static const float data[3 * SMALL_WIDTH];
  weft_execution *e = new_execution();
  weft_array x = {WEFT_INT32, 2, (int64_t[]){2, SMALL_WIDTH}, data};
  assert_fails(weft_execution_set_input(e, 0, &x), WEFT_TYPE_ERROR, "type int32, expected float32");
  x.type = WEFT_FLOAT32;
  assert_fails(weft_execution_set_input(e, 2, &x), WEFT_TYPE_ERROR, "no input 2");
  assert_ok(weft_execution_set_input(e, 0, &x));
  assert_fails(weft_execution_run(e), WEFT_TYPE_ERROR, "'shift' is not set");
  x.shape = (int64_t[]){3, 7};
  assert_fails(weft_execution_set_input(e, 1, &x), WEFT_TYPE_ERROR,
               "[3, 7], expected [batch, 128]");
  x.shape = (int64_t[]){3, SMALL_WIDTH};
  assert_ok(weft_execution_set_input(e, 1, &x));
  assert_fails(weft_execution_run(e), WEFT_TYPE_ERROR, "batch is 2 as in input 'x'");
  x.data = (const char *)data + 1;
  assert_fails(weft_execution_set_input(e, 1, &x), WEFT_TYPE_ERROR, "not aligned");
  assert_true(small_model_runs(e, 3));
  weft_execution_release(e);
}

static void outputs_go_to_the_callers_buffer(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  weft_array y;
  assert_fails(weft_execution_output(e, 0, &y), WEFT_INVALID_STATE_ERROR, "until a run");
  float buffer[2 * SMALL_WIDTH];
  assert_ok(weft_execution_set_output(e, 0, buffer, sizeof buffer));
  assert_true(small_model_runs(e, 2));
  assert_ok(weft_execution_output(e, 0, &y));
  assert_ptr_equal(y.data, buffer);
  assert_false(small_model_runs(e, 3));
  assert_non_null(strstr(weft_error_message(), "holds 1024 bytes, expected 1536"));
  assert_ok(weft_execution_output_shape(e, 0, &y));
  assert_int_equal(y.shape[0], 3);
  assert_ok(weft_execution_set_output(e, 0, NULL, 0));
  assert_true(small_model_runs(e, 3));
  weft_execution_release(e);
}

static void shapes_seen_before_allocate_nothing(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  assert_true(small_model_runs(e, SMALL_MOST_ROWS));
  uint64_t before = memory_allocation_count();
  for (int rows = SMALL_MOST_ROWS; rows >= 0; rows -= 8) assert_true(small_model_runs(e, rows));
  assert_int_equal(memory_allocation_count(), before);
  weft_execution_release(e);
}

static void a_cancelled_execution_stays_usable(void **state) {
  (void)state;
  weft_execution *e = new_execution();
  assert_true(small_model_runs(e, 1));
  weft_execution_cancel(e);
  assert_fails(weft_execution_run(e), WEFT_ABORT_ERROR, "cancelled");
  assert_true(small_model_runs(e, 1));
  weft_execution_release(e);
}

static void the_memory_limit_is_an_error_not_a_leak(void **state) {
  (void)state;
  size_t before = weft_memory_in_use();
  weft_execution *e = new_execution();
  weft_memory_set_limit(weft_memory_in_use() + 1000);
  assert_false(small_model_runs(e, SMALL_MOST_ROWS));
  assert_non_null(strstr(weft_error_message(), "would pass the limit"));
  weft_memory_set_limit(0);
  assert_true(small_model_runs(e, SMALL_MOST_ROWS));
  weft_execution_release(e);
  assert_int_equal(weft_memory_in_use(), before);
}

static void a_profiled_run_counts_tasks(void **state) {
  (void)state;
  weft_model *model = small_model(1);
  weft_execution *e;
  assert_ok(weft_execution_create(model, &e));
  size_t steps = weft_model_step_count(model), tasks;
  assert_true(small_model_runs(e, 1));
  assert_ok(weft_execution_step_tasks(e, 0, &tasks));
  assert_int_equal(tasks, 0);
  weft_execution_set_profiling(e, true);
  assert_true(small_model_runs(e, 1));
  for (size_t i = 0; i < steps; i++) {
    assert_ok(weft_execution_step_tasks(e, i, &tasks));
    assert_int_equal(tasks, 1);
  }
  assert_fails(weft_execution_step_tasks(e, steps, &tasks), WEFT_TYPE_ERROR, "there is no step");
  assert_fails(weft_execution_step_tasks(e, 0, NULL), WEFT_TYPE_ERROR, "out_count is NULL");
  assert_fails(weft_execution_step_tasks(NULL, 0, &tasks), WEFT_TYPE_ERROR, "handle is NULL");
  weft_execution_release(e);
  weft_model_release(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(inputs_and_outputs_are_described),
      cmocka_unit_test(weights_are_copied_by_default),
      cmocka_unit_test(wrong_inputs_are_named),
      cmocka_unit_test(outputs_go_to_the_callers_buffer),
      cmocka_unit_test(shapes_seen_before_allocate_nothing),
      cmocka_unit_test(a_cancelled_execution_stays_usable),
      cmocka_unit_test(the_memory_limit_is_an_error_not_a_leak),
      cmocka_unit_test(a_profiled_run_counts_tasks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
