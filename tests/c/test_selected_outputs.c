/* Runs that compute only some outputs, judged by an execution that computes all. */
#include <string.h>

#include "api/model_handle.h"
#include "passes/rewrite.h"
#include "support/random_graph.h"
#include "support/rewrites.h"
#include "weftnn/session.h"

enum { MOST_ELEMENTS = 1 << 16, UNWRITTEN = 0xA5 };

static float elements[MOST_ELEMENTS];

typedef struct {
  weft_model *model;
  weft_execution *some, *all;
  rng random;
} pair;

static pair open_pair(void (*build)(trial *t), uint64_t seed) {
  trial t = {.random = {seed}};
  assert_ok(graph_create(&t.graph));
  build(&t);
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = 2;
  pair p = {.random = {seed}};
  assert_ok(model_from_graph(t.graph, &options, &p.model));
  assert_ok(weft_execution_create(p.model, &p.some));
  assert_ok(weft_execution_create(p.model, &p.all));
  return p;
}

static void close_pair(pair *p) {
  weft_execution_release(p->some);
  weft_execution_release(p->all);
  weft_model_release(p->model);
}

/* All dynamic sizes are `size`. Inputs are float32. */
static void set_inputs(pair *p, size_t count, int64_t size) {
  for (size_t i = 0; i < count; i++) {
    const weft_value_info *info = weft_model_input(p->model, i);
    int64_t shape[MAX_RANK], total = 0;
    for (int k = 0; k < info->rank; k++) shape[k] = info->shape[k] < 0 ? size : info->shape[k];
    assert_ok(shape_count(info->rank, shape, &total));
    assert_in_range(total + i, 0, MOST_ELEMENTS);
    random_fill(&p->random, WEFT_FLOAT32, elements + i, total, -1, 1);
    const weft_array array = {WEFT_FLOAT32, (size_t)info->rank, shape, elements + i};
    assert_ok(weft_execution_set_input(p->some, i, &array));
    assert_ok(weft_execution_set_input(p->all, i, &array));
  }
}

static void assert_same_output(const pair *p, size_t index) {
  weft_array found, expected;
  size_t bytes = 0;
  assert_ok(weft_execution_output(p->some, index, &found));
  assert_ok(weft_execution_output(p->all, index, &expected));
  assert_memory_equal(found.shape, expected.shape, expected.rank * sizeof(int64_t));
  assert_ok(weft_array_byte_size(&expected, &bytes));
  if (bytes > 0) assert_memory_equal(found.data, expected.data, bytes);
}

/* Output i is selected if bit i is set. */
static void check_selection(pair *p, uint64_t bits) {
  const size_t outputs = weft_model_output_count(p->model);
  size_t selected[TRIAL_PORTS], count = 0;
  for (size_t i = 0; i < outputs; i++)
    if (bits >> i & 1) selected[count++] = i;
  assert_ok(weft_execution_select_outputs(p->some, selected, count));
  assert_ok(weft_execution_run(p->some));
  assert_ok(weft_execution_run(p->all));
  for (size_t i = 0; i < outputs; i++) {
    if (bits >> i & 1) {
      assert_same_output(p, i);
    } else {
      assert_int_equal(weft_execution_output(p->some, i, &(weft_array){0}),
                       WEFT_INVALID_STATE_ERROR);
      assert_non_null(strstr(weft_error_message(), "is not among those that are selected"));
    }
  }
}

static void check_changing_selections(void (*build)(trial *t), uint64_t seed, int runs) {
  pair p = open_pair(build, seed);
  for (int run = 0; run < runs; run++) {
    set_inputs(&p, weft_model_input_count(p.model), random_bool(&p.random) ? 3 : 1 + run % 4);
    const uint64_t bits = random_bits(&p.random);
    check_selection(&p, bits & bits >> 32);
  }
  close_pair(&p);
}

static void any_graph(trial *t) {
  random_graph(t, WEFT_FLOAT32, 24);
  const graph *g = t->graph;
  for (int i = 0; i < 3 && g->nodes.count > 0; i++)
    trial_output(t, result_of(g->nodes.items[random_int(&t->random, 0, g->nodes.count - 1)]));
}

static void test_random_graphs(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 200; seed++) check_changing_selections(any_graph, seed, 8);
}

static value *positive_places(graph *g, value *x) {
  return graph_op(g, OP_NON_ZERO, VALUES(op_relu(g, x)), NULL);
}

static void sizes_from_data(trial *t) {
  graph *g = t->graph;
  value *x = float_input(t, INTS(trial_symbol(t, 0), 6)), *doubled = times(g, x, 2);
  trial_output(t, doubled);
  value *places = positive_places(g, x);
  trial_output(t, places);
  /* This has the size, and reads nothing that the step which found it wrote. */
  trial_output(t, op_iota(g, WEFT_INT32, places->shape[1]));
  trial_output(t, positive_places(g, op_cast(g, places, WEFT_FLOAT32)));
  /* This is a view of an earlier value, in a shape that the last step finds. */
  value *corner = op_slice_axis(g, op_reshape(g, x, INTS(value_count(g, x))), 0, 0, 1);
  value *width = op_where(g, op_greater(g, corner, scalar_like(g, x, 0)),
                          graph_scalar(g, WEFT_INT64, 2), graph_scalar(g, WEFT_INT64, 3));
  value *negated = op_neg(g, x);
  const dim columns = op_read_dims(g, width).items[0];
  const dim rows = dim_floor_div(g->dims, value_count(g, x), columns);
  trial_output(t, op_reshape(g, negated, INTS(rows, columns)));
}

static void test_sizes_from_data(void **state) {
  (void)state;
  check_changing_selections(sizes_from_data, 1, 400);
}

/* Convolutions write straight into the concatenation, and the sum may write over an operand. */
static void shared_buffers(trial *t) {
  graph *g = t->graph;
  value *x = random_conv(t, float_input(t, INTS(1, 8, 5, 5)), 16, 1, 1);
  value *both = op_concat(g, VALUES(random_conv(t, x, 16, 1, 1), random_conv(t, x, 16, 3, 1)), 1);
  trial_output(t, random_conv(t, both, 8, 1, 1));
  value *sum = op_add(g, both, random_conv(t, x, 32, 1, 1));
  trial_output(t, random_conv(t, sum, 8, 3, 1));
  trial_output(t, op_reduce(g, OP_REDUCE_MAX, sum, INTS(2), true));
}

static void test_steps_that_share_buffers(void **state) {
  (void)state;
  check_changing_selections(shared_buffers, 1, 60);
}

enum { LEFT, TOTAL, RIGHT, PLACES };

static void two_heads(trial *t) {
  graph *g = t->graph;
  value *x = op_matmul(g, float_input(t, INTS(2, 4)), float_constant(t, INTS(4, 4)));
  trial_output(t, op_matmul(g, x, float_constant(t, INTS(4, 3))));
  trial_output(t, op_add(g, x, float_input(t, INTS(2, 4))));
  trial_output(t, op_matmul(g, x, float_constant(t, INTS(4, 5))));
  trial_output(t, positive_places(g, x));
}

static size_t steps_run(weft_execution *e, const size_t *outputs, size_t count) {
  const weft_profile_entry *entries = NULL;
  size_t steps = 0;
  weft_execution_set_profiling(e, true);
  assert_ok(weft_execution_select_outputs(e, outputs, count));
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_profile(e, &entries, &steps));
  return steps;
}

static void test_other_steps_do_not_run(void **state) {
  (void)state;
  pair p = open_pair(two_heads, 0);
  set_inputs(&p, 2, 0);

  float right[10];
  memset(right, UNWRITTEN, sizeof right);
  assert_int_equal(steps_run(p.some, NULL, 0), weft_model_step_count(p.model));
  assert_ok(weft_execution_set_output(p.some, RIGHT, right, sizeof right));
  assert_int_equal(steps_run(p.some, (size_t[]){LEFT, LEFT}, 2), 2);
  assert_int_equal(*(const uint8_t *)right, UNWRITTEN);
  const uint64_t allocations = memory_allocation_count();
  assert_int_equal(steps_run(p.some, (size_t[]){RIGHT}, 1), 2);
  assert_int_equal(steps_run(p.some, (size_t[]){RIGHT}, 0), 0);
  assert_int_equal(memory_allocation_count(), allocations);
  weft_array expected;
  assert_ok(weft_execution_run(p.all));
  assert_ok(weft_execution_output(p.all, RIGHT, &expected));
  assert_memory_equal(right, expected.data, sizeof right);
  assert_int_not_equal(weft_execution_select_outputs(p.some, (size_t[]){PLACES + 1}, 1), WEFT_OK);
  assert_int_equal(steps_run(p.some, NULL, 0), weft_model_step_count(p.model));
  close_pair(&p);
}

static void test_skipped_steps_keep_no_time(void **state) {
  (void)state;
  pair p = open_pair(two_heads, 0);
  set_inputs(&p, 2, 0);
  const size_t steps = steps_run(p.some, NULL, 0);
  assert_int_equal(steps_run(p.some, (size_t[]){LEFT}, 0), 0);
  for (size_t i = 0; i < steps; i++) {
    weft_step_profile profile = {0};
    assert_ok(weft_execution_step_profile(p.some, i, &profile));
    assert_true(profile.seconds == 0);
  }
  close_pair(&p);
}

/* Each output is made from the one before it. */
static void chain(trial *t) {
  graph *g = t->graph;
  value *x = op_matmul(g, float_input(t, INTS(8, 4)), float_constant(t, INTS(4, 4)));
  value *places = positive_places(g, x);
  trial_output(t, x);
  trial_output(t, places);
  trial_output(t, op_cast(g, places, WEFT_FLOAT32));
}

static void *note_request(void *context, size_t index, size_t bytes) {
  (void)bytes;
  *(uint64_t *)context |= 1U << index;
  return NULL;
}

static void test_only_selected_outputs_ask_the_allocator(void **state) {
  (void)state;
  pair p = open_pair(chain, 0);
  set_inputs(&p, 1, 0);
  uint64_t asked;
  weft_execution_set_output_allocator(p.some, note_request, &asked);
  for (uint64_t bits = 0; bits < 8; bits++) {
    asked = 0;
    check_selection(&p, bits);
    assert_int_equal(asked, bits);
  }
  close_pair(&p);
}

static void test_tied_outputs_are_computed(void **state) {
  (void)state;
  pair p = open_pair(two_heads, 0);
  assert_ok(weft_execution_select_outputs(p.some, (size_t[]){LEFT}, 1));
  assert_ok(weft_execution_tie(p.some, TOTAL, 1));
  assert_ok(weft_execution_tie(p.all, TOTAL, 1));
  for (int run = 0; run < 3; run++) {
    set_inputs(&p, 1, 0);
    assert_ok(weft_execution_run(p.some));
    assert_ok(weft_execution_run(p.all));
    assert_same_output(&p, TOTAL);
  }
  close_pair(&p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_random_graphs),
      cmocka_unit_test(test_sizes_from_data),
      cmocka_unit_test(test_steps_that_share_buffers),
      cmocka_unit_test(test_other_steps_do_not_run),
      cmocka_unit_test(test_skipped_steps_keep_no_time),
      cmocka_unit_test(test_only_selected_outputs_ask_the_allocator),
      cmocka_unit_test(test_tied_outputs_are_computed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
