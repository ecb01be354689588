/* What one run of an execution leaves to the next: after other data, a failure or a cancellation.
 */
#include <string.h>

#include "backends/cpu/device.h"
#include "graph/compose.h"
#include "runtime/execute/execution.h"
#include "support/testing.h"

enum { ROWS = 2, COLUMNS = 1 << 15 };

static float pixels[ROWS * COLUMNS];

typedef struct {
  graph *graph;
  plan_options options;
  plan *plan;
} fixture;

static weft_status bind_copy(step_call *call) {
  call->scratch_bytes = tensor_bytes(call->inputs);
  return WEFT_OK;
}

static const step *cancelling_step;

static weft_status run_copy(step_call *call) {
  size_t bytes = tensor_bytes(call->inputs);
  assert_true(memory_size(call->scratch) >= bytes);
  memcpy(call->outputs->data, memcpy(call->scratch, call->inputs->data, bytes), bytes);
  if (call->step == cancelling_step) execution_cancel(call->execution);
  return WEFT_OK;
}

/* The relu of what is not negative, as a copy through scratch memory. */
static bool lower_relu(lowering *l, const node *n) {
  static const step_kind kind = {"copy", .bind = bind_copy, .run = run_copy};
  if (n->op == OP_RELU) lowering_add_dense_step(l, &kind, n, 0);
  return n->op == OP_RELU;
}

static void open_fixture(fixture *f, value *(*build)(graph *g, value *x)) {
  static const device_ops ops = {lower_relu};
  static device copier = {&ops, "copier"};
  *f = (fixture){.options = {.device = &copier, .threads = 1}};
  assert_ok(graph_create(&f->graph));
  assert_ok(cpu_device_open(&f->options.cpu));
  graph *g = f->graph;
  value *x = graph_input(g, "pixels", WEFT_FLOAT32, 2, (dim[]){ROWS, COLUMNS});
  graph_output(g, "places", build(g, x));
  assert_ok(plan_compile(g, &f->options, &f->plan));
}

/* The places of the pixels that are not 0, with a copy before and after nonZero. */
static value *finder(graph *g, value *x) {
  return op_relu(g, graph_op(g, OP_NON_ZERO, VALUES(op_relu(g, x)), NULL));
}

static void close_fixture(fixture *f) {
  plan_destroy(f->plan);
  graph_destroy(f->graph);
  assert_int_equal(weft_memory_in_use(), 0);
}

static void set_pixels(execution *e) {
  tensor input = tensor_dense(WEFT_FLOAT32, 2, (int64_t[]){ROWS, COLUMNS}, pixels);
  assert_ok(execution_set_input(e, 0, &input));
}

static execution *start(const fixture *f) {
  execution *e;
  assert_ok(execution_create(f->plan, NULL, &e));
  set_pixels(e);
  return e;
}

static weft_status find(execution *e, int positives) {
  for (int i = 0; i < COUNT_OF(pixels); i++) pixels[i] = i < positives;
  return execution_run(e);
}

static void assert_found_three(const execution *e) {
  static const int64_t expected[] = {0, 0, 0, 0, 1, 2};
  const tensor *found = execution_output(e, 0);
  assert_non_null(found);
  assert_int_equal(found->shape[1], 3);
  assert_memory_equal(found->data, expected, sizeof expected);
}

static void small_data_runs_after_large_data_has_exhausted_memory(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, finder);
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t nth = 1; status != WEFT_OK; nth++) {
    assert_int_equal(status, WEFT_OUT_OF_MEMORY_ERROR);
    execution *e = start(&f);
    assert_ok(find(e, 3));
    memory_fail_at(memory_allocation_count() + nth);
    status = find(e, COUNT_OF(pixels));
    memory_fail_at(0);
    assert_ok(find(e, 3));
    assert_found_three(e);
    execution_destroy(e);
  }
  close_fixture(&f);
}

static void asking_for_a_shape_keeps_the_outputs(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, finder);
  execution *e = start(&f);
  const tensor *shape;
  assert_ok(find(e, 3));
  assert_fails(execution_output_shape(e, 0, &shape), WEFT_INVALID_STATE_ERROR, "depends on data");
  assert_found_three(e);
  execution_destroy(e);
  close_fixture(&f);
}

static void a_cancellation_in_the_last_step_spares_the_next_run(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, finder);
  execution *e = start(&f);
  cancelling_step = f.plan->steps.items[f.plan->steps.count - 1].step;
  assert_fails(find(e, 3), WEFT_ABORT_ERROR, "cancelled");
  cancelling_step = NULL;
  assert_ok(find(e, 3));
  assert_found_three(e);
  execution_destroy(e);
  close_fixture(&f);
}

static void a_run_that_fails_uses_up_its_cancellation(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, finder);
  execution *e;
  assert_ok(execution_create(f.plan, NULL, &e));
  execution_cancel(e);
  assert_fails(execution_run(e), WEFT_TYPE_ERROR, "not set");
  set_pixels(e);
  assert_ok(find(e, 3));
  execution_destroy(e);
  close_fixture(&f);
}

enum { LINKS = 3000 };

/* Every second link drops an element, and the last adds to its three places. */
static value *chain_of_finders(graph *g, value *x) {
  x = op_reshape(g, x, INTS(COUNT_OF(pixels)));
  for (int i = 0; i < LINKS; i++) x = op_squeeze(g, graph_op(g, OP_NON_ZERO, VALUES(x), NULL), 0);
  return op_add(g, x, op_iota(g, WEFT_INT64, 3));
}

static void sizes_from_data_are_followed_down_a_long_chain(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, chain_of_finders);
  execution *e = start(&f);
  for (int round = 0; round < 2; round++) {
    assert_ok(find(e, LINKS / 2 + 3));
    assert_memory_equal(execution_output(e, 0)->data, ((int64_t[]){1, 3, 5}), 3 * sizeof(int64_t));
    assert_ok(find(e, LINKS / 2 + 1));
    assert_memory_equal(execution_output(e, 0)->data, ((int64_t[]){1, 2, 3}), 3 * sizeof(int64_t));
    assert_fails(find(e, LINKS / 2 + 2), WEFT_TYPE_ERROR, "add");
  }
  execution_destroy(e);
  close_fixture(&f);
}

/* No step uses the quotient of the first two pixels, so only the requirement can object to it. */
static value *required_quotient(graph *g, value *x) {
  value *two = op_slice_axis(g, op_reshape(g, x, INTS(COUNT_OF(pixels))), 0, 0, 2);
  const dim *read = op_read_dims(g, op_cast(g, two, WEFT_INT64)).items;
  dim quotient = dim_floor_div(g->dims, read[0], read[1]);
  graph_require_at_least(g, dim_mul(g->dims, quotient, 3), 2, "the share");
  return op_iota(g, WEFT_INT64, dim_max(g->dims, read[0], 0));
}

static void a_requirement_fails_if_data_makes_it_divide_by_zero(void **state) {
  (void)state;
  fixture f;
  open_fixture(&f, required_quotient);
  execution *e = start(&f);
  for (int round = 0; round < 2; round++) {
    assert_fails(find(e, 1), WEFT_TYPE_ERROR, "the share is a size that overflows or divides by 0");
    assert_ok(find(e, 2));
  }
  execution_destroy(e);
  close_fixture(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_data_runs_after_large_data_has_exhausted_memory),
      cmocka_unit_test(asking_for_a_shape_keeps_the_outputs),
      cmocka_unit_test(a_cancellation_in_the_last_step_spares_the_next_run),
      cmocka_unit_test(a_run_that_fails_uses_up_its_cancellation),
      cmocka_unit_test(sizes_from_data_are_followed_down_a_long_chain),
      cmocka_unit_test(a_requirement_fails_if_data_makes_it_divide_by_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
