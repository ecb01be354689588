/* The steps of control flow: memory, interruption, and the deferred parts that threads share. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "graph/ops/control.h"
#include "runtime/execute/execution.h"
#include "support/trial.h"

static value *like(graph *g, const value *v) {
  return graph_input(g, "in", v->type, v->rank, v->shape);
}

static void build_if(trial *t) {
  graph *g = t->graph, *yes = graph_create_nested(g), *no = graph_create_nested(g);
  dim rows = trial_symbol(t, 0), many = dim_less(g->dims, 2, rows);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(rows, 5)), *a = like(yes, x);
  graph_output(yes, "out", op_concat(yes, VALUES(a, op_tanh(yes, a)), 0));
  graph_output(no, "out", op_relu(no, like(no, x)));
  value *condition = op_dims(g, WEFT_BOOL, NO_INTS, &many);
  trial_output(t, op_neg(g, graph_op(g, OP_IF, VALUES(condition, x), &(if_options){yes, no})));
}

/* Appends a row in each iteration, and scans the sums of all rows. */
static value_list growing_loop(graph *g, value *row, dim limit) {
  graph *body = graph_create_nested(g);
  if (!body) return (value_list){0};
  loop_options options = {body, limit, 1, g->dims->expressions.count};
  graph_input(body, "iteration", WEFT_INT64, 0, NULL);
  dim shape[] = {dim_data_symbol(g->dims, "rows", 0, MAX_ELEMENTS), row->shape[1]};
  value *rows = graph_input(body, "rows", WEFT_FLOAT32, 2, shape);
  graph_output(body, "again", graph_scalar(body, WEFT_BOOL, 1));
  graph_output(body, "rows", op_concat(body, VALUES(rows, like(body, row)), 0));
  graph_output(body, "sum", op_reduce(body, OP_REDUCE_SUM, rows, INTS(0), false));
  return graph_apply(g, OP_LOOP, VALUES(graph_scalar(g, WEFT_BOOL, 1), row, row), &options);
}

static void build_loop(trial *t) {
  dim width = trial_symbol(t, 0);
  value *row = trial_input(t, WEFT_FLOAT32, INTS(1, width));
  value_list results = growing_loop(t->graph, row, dim_sub(t->graph->dims, width, 2));
  trial_output(t, graph_result(t->graph, results, 0));
  trial_output(t, graph_result(t->graph, results, 1));
}

static void nested_plans_match_the_reference(void **state) {
  (void)state;
  trial_check(&(trial_spec){build_if, .absolute = 1e-6, .sizes = {{2}, {7}, {1}, {3}},
                            .allow_reference = true, .uses = "if"});
  trial_check(&(trial_spec){build_loop, .absolute = 1e-5, .sizes = {{9}, {1}, {20}, {2}},
                            .allow_reference = true, .uses = "loop"});
}

static atomic_int builds;
static atomic_bool holds_builds;

/* 0, 1, ... up to the first input. */
static weft_status build_count(const deferred_part *part, const tensor *inputs, graph *g) {
  (void)part;
  builds++;
  while (holds_builds) usleep(100);
  graph_input(g, "count", WEFT_INT64, 0, NULL);
  graph_output(g, "numbers", op_iota(g, WEFT_FLOAT32, element_int(WEFT_INT64, inputs[0].data, 0)));
  return graph_take_status(g);
}

typedef struct {
  graph *graph;
  plan *plan;
  execution *execution;
} fixture;

/* A deferred part, and a loop of `limit` iterations. */
static weft_status fixture_open(fixture *f, dim limit) {
  static const knowledge needs[] = {KNOW_VALUE};
  static const result_type results[] = {{WEFT_FLOAT32, RANK_UNKNOWN}};
  static const deferred_part part = {
      .needs = needs, .result_count = 1, .results = results, .build = build_count};
  *f = (fixture){0};
  builds = 0;
  TRY(graph_create(&f->graph));
  graph *g = f->graph;
  value *count = graph_input(g, "count", WEFT_INT64, 0, NULL);
  graph_output(g, "numbers", graph_op(g, OP_DEFERRED, VALUES(count), &(deferred_options){&part}));
  value *row = op_reshape(g, op_cast(g, count, WEFT_FLOAT32), INTS(1, 1));
  graph_output(g, "sums", graph_result(g, growing_loop(g, row, limit), 1));
  TRY(plan_compile(g, &(plan_options){.threads = 1}, &f->plan));
  return execution_create(f->plan, NULL, &f->execution);
}

static void fixture_close(fixture *f) {
  execution_destroy(f->execution);
  plan_destroy(f->plan);
  graph_destroy(f->graph);
}

static weft_status count_to(execution *e, int64_t count) {
  tensor input = tensor_dense(WEFT_INT64, 0, NULL, &count);
  TRY(execution_set_input(e, 0, &input));
  TRY(execution_run(e));
  const tensor *numbers = execution_output(e, 0), *sums = execution_output(e, 1);
  bool right = numbers->rank == 1 && numbers->shape[0] == count &&
               ((const float *)numbers->data)[count - 1] == (float)(count - 1) &&
               ((const float *)sums->data)[2] == (float)(3 * count);
  return right ? WEFT_OK : error_set(WEFT_DATA_ERROR, "wrong result");
}

static void known_inputs_neither_compile_nor_allocate(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, 40));
  for (int count = 1; count <= 3; count++) assert_ok(count_to(f.execution, count));
  uint64_t allocations = memory_allocation_count();
  for (int count = 1; count <= 3; count++) assert_ok(count_to(f.execution, count));
  assert_int_equal(memory_allocation_count(), allocations);

  execution *other = NULL;
  assert_ok(execution_create(f.plan, NULL, &other));
  assert_ok(count_to(other, 2));
  assert_int_equal(builds, 3);
  execution_destroy(other);
  fixture_close(&f);
}

static void the_cache_is_bounded_and_survives_a_failure(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, 3));
  for (int count = 1; count <= 20; count++) assert_ok(count_to(f.execution, count));
  size_t held = weft_memory_in_use();
  for (int count = 21; count <= 100; count++) assert_ok(count_to(f.execution, count));
  assert_true(weft_memory_in_use() < held + held / 10);
  assert_fails(count_to(f.execution, -1), WEFT_TYPE_ERROR, "-1");
  assert_ok(count_to(f.execution, 5));
  fixture_close(&f);
}

enum { THREADS = 4 };

typedef struct {
  const plan *plan;
  rng random;
  weft_status status;
} worker;

static void *count_at_random(void *context) {
  worker *w = context;
  execution *e = NULL;
  w->status = execution_create(w->plan, NULL, &e);
  for (int i = 0; i < 300 && w->status == WEFT_OK; i++)
    w->status = count_to(e, random_int(&w->random, 1, 14));
  execution_destroy(e);
  return NULL;
}

static void threads_share_variants_while_they_are_evicted(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, 3));
  pthread_t threads[THREADS];
  worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (worker){f.plan, {(uint64_t)i}};
    assert_int_equal(pthread_create(&threads[i], NULL, count_at_random, &workers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(workers[i].status, WEFT_OK);
  }
  fixture_close(&f);
}

static void a_child_of_fork_compiles_what_another_thread_was_compiling(void **state) {
  (void)state;
  skip_unless_fork_is_safe();
  fixture f;
  assert_ok(fixture_open(&f, 3));
  pthread_t thread;
  worker other = {f.plan};
  holds_builds = true;
  assert_int_equal(pthread_create(&thread, NULL, count_at_random, &other), 0);
  while (builds == 0) usleep(100);
  pid_t child = fork();
  holds_builds = false;
  if (child == 0) {
    alarm(60);
    _exit(count_to(f.execution, 5) == WEFT_OK ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_int_equal(status, 0);
  assert_int_equal(other.status, WEFT_OK);
  fixture_close(&f);
}

static void an_endless_loop_can_be_stopped(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, (dim)1 << 40));
  execution_set_timeout(f.execution, 0.02);
  assert_fails(count_to(f.execution, 1), WEFT_ABORT_ERROR, "time limit");
  fixture_close(&f);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  size_t held = weft_memory_in_use();
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t failing = 1; status != WEFT_OK; failing++) {
    memory_fail_at(memory_allocation_count() + failing);
    fixture f;
    status = fixture_open(&f, 40);
    if (status == WEFT_OK) status = count_to(f.execution, 4);
    memory_fail_at(0);
    assert_true(status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR);
    if (f.execution) assert_ok(count_to(f.execution, 4));
    fixture_close(&f);
    assert_int_equal(weft_memory_in_use(), held);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nested_plans_match_the_reference),
      cmocka_unit_test(known_inputs_neither_compile_nor_allocate),
      cmocka_unit_test(the_cache_is_bounded_and_survives_a_failure),
      cmocka_unit_test(threads_share_variants_while_they_are_evicted),
      cmocka_unit_test(a_child_of_fork_compiles_what_another_thread_was_compiling),
      cmocka_unit_test(an_endless_loop_can_be_stopped),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
