/* The rules for contexts, tensors and graphs: use, destruction, release, threads and memory. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/memory.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { READ_WRITE = WEFT_TENSOR_READABLE | WEFT_TENSOR_WRITABLE };

/* y = x + [10, 20] */
typedef struct {
  weft_context *context;
  weft_builder *builder;
  weft_tensor *constant;
  weft_graph *graph;
  weft_named_tensor x, y;
} adder;

static const float addend[] = {10, 20};

static weft_status adder_open(adder *a) {
  *a = (adder){.x = {"x"}, .y = {"y"}};
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.accelerated = false;
  options.threads = 1;
  weft_ints shape = WEFT_INTS(2);
  TRY(weft_context_create(&options, &a->context));
  TRY(weft_tensor_create(a->context, WEFT_FLOAT32, shape, READ_WRITE, &a->x.tensor));
  TRY(weft_tensor_create(a->context, WEFT_FLOAT32, shape, WEFT_TENSOR_READABLE, &a->y.tensor));
  TRY(weft_tensor_create_constant(a->context, WEFT_FLOAT32, shape, addend, sizeof addend,
                                  &a->constant));
  TRY(weft_builder_create(a->context, &a->builder));
  weft_operand x = weft_builder_input(a->builder, "x", WEFT_FLOAT32, shape);
  weft_operand y =
      weft_add(a->builder, x, weft_builder_constant_tensor(a->builder, a->constant), NULL);
  return weft_builder_build(a->builder, &(weft_named_operand){"y", y}, 1, &a->graph);
}

/* Parents go first, since their children keep them alive. */
static void adder_close(adder *a) {
  weft_context_release(a->context);
  weft_builder_release(a->builder);
  weft_graph_release(a->graph);
  weft_tensor_release(a->constant);
  weft_tensor_release(a->x.tensor);
  weft_tensor_release(a->y.tensor);
}

static weft_status dispatch(adder *a, weft_tensor *x, weft_tensor *y) {
  return weft_context_dispatch(a->context, a->graph, &(weft_named_tensor){"x", x}, 1,
                               &(weft_named_tensor){"y", y}, 1);
}

static weft_status adder_run(adder *a, float first) {
  float data[] = {first, 2};
  TRY(weft_context_write_tensor(a->context, a->x.tensor, data, sizeof data));
  TRY(dispatch(a, a->x.tensor, a->y.tensor));
  TRY(weft_context_read_tensor(a->context, a->y.tensor, data, sizeof data));
  return data[0] == first + 10 && data[1] == 22 ? WEFT_OK : error_set(WEFT_DATA_ERROR, "wrong sum");
}

static adder a, other;
static size_t memory_before;

static int open_adders(void **state) {
  (void)state;
  memory_before = weft_memory_in_use();
  return adder_open(&a) != WEFT_OK || adder_open(&other) != WEFT_OK;
}

static int close_adders(void **state) {
  (void)state;
  adder_close(&a);
  adder_close(&other);
  return weft_memory_in_use() != memory_before;
}

static void contexts_check_their_options(void **state) {
  (void)state;
  assert_string_equal(weft_context_describe(a.context)->device, "cpu");
  assert_false(weft_context_describe(a.context)->accelerated);
  weft_context *context;
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = "abacus";
  assert_fails(weft_context_create(&options, &context), WEFT_TYPE_ERROR, "abacus");
  options.device = "cuda:9999";
  assert_fails(weft_context_create(&options, &context), WEFT_NOT_SUPPORTED_ERROR, "cuda");
  options.power_preference = 3;
  assert_fails(weft_context_create(&options, &context), WEFT_TYPE_ERROR, "power_preference is 3");
  assert_null(context);
}

static void tensors_start_as_zeros_and_keep_to_their_usage(void **state) {
  (void)state;
  float data[2] = {1, 1};
  assert_ok(weft_context_read_tensor(a.context, a.y.tensor, data, sizeof data));
  assert_true(data[0] == 0 && data[1] == 0);
  assert_fails(weft_context_write_tensor(a.context, a.y.tensor, data, sizeof data), WEFT_TYPE_ERROR,
               "not writable");
  assert_fails(weft_context_read_tensor(a.context, a.constant, data, sizeof data), WEFT_TYPE_ERROR,
               "not readable");
  assert_fails(weft_context_write_tensor(a.context, a.x.tensor, data, 4), WEFT_TYPE_ERROR,
               "4 bytes, expected 8");
  assert_fails(weft_context_read_tensor(a.context, a.x.tensor, NULL, 8), WEFT_TYPE_ERROR, "NULL");
  assert_fails(weft_context_read_tensor(other.context, a.x.tensor, data, 8), WEFT_TYPE_ERROR,
               "another context");
  weft_tensor *t;
  assert_fails(weft_tensor_create(a.context, WEFT_INT8, WEFT_INTS(0), 0, &t), WEFT_TYPE_ERROR,
               "is 0");
  assert_fails(weft_tensor_create(a.context, WEFT_INT8, WEFT_INTS(1), 4, &t), WEFT_TYPE_ERROR,
               "usage is 4");
  assert_fails(weft_tensor_create_constant(a.context, WEFT_INT4, WEFT_INTS(3), data, 3, &t),
               WEFT_TYPE_ERROR, "expected 2");
}

static void dispatch_checks_its_tensors(void **state) {
  (void)state;
  weft_tensor *ints, *longer, *y = a.y.tensor;
  assert_ok(weft_tensor_create(a.context, WEFT_INT32, WEFT_INTS(2), 0, &ints));
  assert_ok(weft_tensor_create(a.context, WEFT_FLOAT32, WEFT_INTS(3), 0, &longer));
  assert_fails(dispatch(&a, ints, y), WEFT_TYPE_ERROR,
               "input 'x': the tensor has type int32, expected float32");
  assert_fails(dispatch(&a, a.x.tensor, longer), WEFT_TYPE_ERROR,
               "output 'y': the tensor has shape [3], expected [2]");
  assert_fails(dispatch(&a, y, y), WEFT_TYPE_ERROR, "also input 'x'");
  assert_fails(dispatch(&a, a.constant, y), WEFT_TYPE_ERROR, "constant");
  assert_fails(dispatch(&a, other.x.tensor, y), WEFT_TYPE_ERROR, "another context");
  assert_fails(dispatch(&a, NULL, y), WEFT_TYPE_ERROR, "NULL");
  weft_named_tensor twice[] = {a.x, {"x", longer}};
  assert_fails(weft_context_dispatch(a.context, a.graph, twice, 2, &a.y, 1), WEFT_TYPE_ERROR,
               "twice");
  assert_fails(weft_context_dispatch(a.context, a.graph, NULL, 0, &a.y, 1), WEFT_TYPE_ERROR,
               "input 'x' has no tensor");
  assert_fails(weft_context_dispatch(a.context, a.graph, &a.y, 1, &a.x, 1), WEFT_TYPE_ERROR, "'y'");
  assert_fails(weft_context_dispatch(a.context, other.graph, &a.x, 1, &a.y, 1), WEFT_TYPE_ERROR,
               "another context");
  assert_fails(weft_context_dispatch(a.context, NULL, &a.x, 1, &a.y, 1), WEFT_TYPE_ERROR, "NULL");
  assert_fails(weft_context_dispatch(NULL, a.graph, &a.x, 1, &a.y, 1), WEFT_TYPE_ERROR, "NULL");
  weft_tensor_release(ints);
  weft_tensor_release(longer);
  assert_ok(adder_run(&a, 1));
  uint64_t allocations = memory_allocation_count();
  assert_ok(adder_run(&a, 2));
  assert_int_equal(memory_allocation_count(), allocations);
}

static void a_constant_tensor_may_go_once_it_is_used(void **state) {
  (void)state;
  weft_tensor_destroy(a.constant);
  assert_ok(adder_run(&a, 1));
  weft_builder *b;
  assert_ok(weft_builder_create(a.context, &b));
  assert_fails(weft_operand_status(b, weft_builder_constant_tensor(b, a.constant)), WEFT_TYPE_ERROR,
               "destroyed");
  assert_fails(weft_operand_status(b, weft_builder_constant_tensor(b, a.x.tensor)), WEFT_TYPE_ERROR,
               "not a constant");
  assert_fails(weft_operand_status(b, weft_builder_constant_tensor(b, other.constant)),
               WEFT_TYPE_ERROR, "another context");
  weft_builder_release(b);
}

static void destroying_frees_at_once_and_leaves_the_handle(void **state) {
  (void)state;
  size_t before = weft_memory_in_use();
  weft_tensor_destroy(a.y.tensor);
  weft_tensor_destroy(a.y.tensor);
  assert_true(weft_memory_in_use() < before);
  assert_int_equal(weft_tensor_describe(a.y.tensor)->shape.items[0], 2);
  assert_fails(adder_run(&a, 1), WEFT_TYPE_ERROR, "output 'y': the tensor is destroyed");
  weft_model *model;
  assert_ok(weft_graph_model(a.graph, &model));
  weft_graph_destroy(a.graph);
  weft_graph_destroy(a.graph);
  assert_fails(adder_run(&a, 1), WEFT_INVALID_STATE_ERROR, "the graph is destroyed");
  assert_string_equal(weft_model_input(model, 0)->name, "x");
  weft_model_release(model);
  assert_fails(weft_graph_model(a.graph, &model), WEFT_INVALID_STATE_ERROR, "destroyed");
}

static void a_lost_context_takes_its_children_with_it(void **state) {
  (void)state;
  weft_builder *b, *late;
  weft_tensor *t;
  weft_graph *g;
  assert_ok(weft_builder_create(a.context, &b));
  weft_named_operand y = {"y",
                          weft_relu(b, weft_builder_input(b, "x", WEFT_INT8, WEFT_NO_INTS), NULL)};
  assert_null(weft_context_lost(a.context));
  size_t before = weft_memory_in_use();
  weft_context_destroy(a.context);
  weft_context_destroy(a.context);
  assert_true(weft_memory_in_use() < before);
  assert_string_equal(weft_context_lost(a.context), "destroy() was called");
  assert_fails(adder_run(&a, 1), WEFT_TYPE_ERROR, "the tensor is destroyed");
  assert_fails(dispatch(&a, a.x.tensor, a.y.tensor), WEFT_INVALID_STATE_ERROR, "lost");
  assert_fails(weft_tensor_create(a.context, WEFT_INT8, WEFT_NO_INTS, 0, &t),
               WEFT_INVALID_STATE_ERROR, "lost");
  assert_fails(weft_builder_create(a.context, &late), WEFT_INVALID_STATE_ERROR, "lost");
  assert_fails(weft_operand_status(b, weft_relu(b, y.operand, NULL)), WEFT_INVALID_STATE_ERROR,
               "lost");
  assert_fails(weft_builder_build(b, &y, 1, &g), WEFT_INVALID_STATE_ERROR, "lost");
  weft_builder_release(b);
  assert_ok(adder_run(&other, 1));
}

static void a_retained_handle_survives_a_release(void **state) {
  (void)state;
  weft_context_retain(a.context);
  weft_builder_retain(a.builder);
  weft_graph_retain(a.graph);
  weft_tensor_retain(a.constant);
  weft_tensor_retain(a.x.tensor);
  weft_tensor_retain(a.y.tensor);
  adder_close(&a);
  assert_ok(adder_run(&a, 1));
}

enum { WORKERS = 3, RUNS_BEFORE_LOSS = 300 };
static atomic_int runs, wrong_sums, stopped;

/* Shares the context and the graph, with tensors of its own, until the context is lost. */
static void *work(void *first) {
  weft_status status = WEFT_OK;
  for (; status == WEFT_OK; runs++) {
    adder mine = {a.context, .graph = a.graph};
    status = weft_tensor_create(a.context, WEFT_FLOAT32, WEFT_INTS(2), READ_WRITE, &mine.x.tensor);
    if (status == WEFT_OK)
      status =
          weft_tensor_create(a.context, WEFT_FLOAT32, WEFT_INTS(2), READ_WRITE, &mine.y.tensor);
    if (status == WEFT_OK) status = adder_run(&mine, *(float *)first);
    weft_tensor_release(mine.x.tensor);
    weft_tensor_release(mine.y.tensor);
    if (runs >= RUNS_BEFORE_LOSS) weft_context_destroy(a.context);
  }
  wrong_sums += status == WEFT_DATA_ERROR;
  stopped += status == WEFT_TYPE_ERROR || status == WEFT_INVALID_STATE_ERROR;
  return NULL;
}

static void threads_share_a_context_until_one_destroys_it(void **state) {
  (void)state;
  pthread_t threads[WORKERS];
  float firsts[WORKERS] = {1, 2, 3};
  for (int i = 0; i < WORKERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, work, &firsts[i]), 0);
  for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
  assert_int_equal(wrong_sums, 0);
  assert_int_equal(stopped, WORKERS);
  assert_true(runs > RUNS_BEFORE_LOSS);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  for (uint64_t failing = 1, made = 1; failing <= made; failing++) {
    adder starved;
    size_t before = weft_memory_in_use();
    uint64_t start = memory_allocation_count();
    memory_fail_at(start + failing);
    weft_status status = adder_open(&starved);
    if (status == WEFT_OK) status = adder_run(&starved, 1);
    memory_fail_at(0);
    made = status == WEFT_OK ? memory_allocation_count() - start : failing + 1;
    if (status != WEFT_OK) assert_fails(status, WEFT_OUT_OF_MEMORY_ERROR, "memory");
    adder_close(&starved);
    assert_int_equal(weft_memory_in_use(), before);
  }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_adders, close_adders)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(contexts_check_their_options),
      TEST(tensors_start_as_zeros_and_keep_to_their_usage),
      TEST(dispatch_checks_its_tensors),
      TEST(a_constant_tensor_may_go_once_it_is_used),
      TEST(destroying_frees_at_once_and_leaves_the_handle),
      TEST(a_lost_context_takes_its_children_with_it),
      TEST(a_retained_handle_survives_a_release),
      TEST(threads_share_a_context_until_one_destroys_it),
      TEST(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
