/* What a loop does with memory: the values that it carries, and runs that stop half way. */
#include "backends/cpu/device.h"
#include "graph/ops/control.h"
#include "graph/ops/indexing.h"
#include "runtime/execute/execution.h"
#include "runtime/execute/profile.h"
#include "support/trial.h"

enum { WIDTH = 8, ROWS = 90 };

/* In iteration i, h = tanh(x[i] w + h tanh(w)). It is written to row i of a table that starts as x,
 * appended to a list, and scanned. w is carried unchanged. Gives h, the table, the list, w and the
 * scan. */
static value_list cell_loop(graph *g, value *x, value *w, dim limit) {
  graph *body = graph_create_nested(g);
  if (!body) return (value_list){0};
  const loop_options options = {body, limit, 4, g->dims->expressions.count};
  value *i = graph_input(body, "iteration", WEFT_INT64, 0, NULL);
  value *h = graph_input(body, "h", WEFT_FLOAT32, 2, (dim[]){1, WIDTH});
  value *table = graph_input(body, "table", WEFT_FLOAT32, 2, x->shape);
  const dim shape[] = {dim_data_symbol(g->dims, "rows", 0, MAX_ELEMENTS), WIDTH};
  value *list = graph_input(body, "list", WEFT_FLOAT32, 2, shape);
  value *same = graph_input(body, "w", WEFT_FLOAT32, 2, w->shape);
  value *rows = graph_input(body, "x", WEFT_FLOAT32, 2, x->shape);
  value *row = op_gather(body, rows, op_reshape(body, i, INTS(1)), 0);
  value *next = op_tanh(
      body, op_add(body, op_matmul(body, row, same), op_matmul(body, h, op_tanh(body, same))));
  const value_list written = VALUES(table, op_reshape(body, i, INTS(1, 1)), next);
  graph_output(body, "again", graph_scalar(body, WEFT_BOOL, 1));
  graph_output(body, "h", next);
  graph_output(body, "table", graph_op(body, OP_SCATTER_ND, written, NULL));
  graph_output(body, "list", op_concat(body, VALUES(list, next), 0));
  graph_output(body, "w", op_identity(body, same));
  graph_output(body, "scan", next);
  value *first = op_slice_axis(g, x, 0, 0, 1), *yes = graph_scalar(g, WEFT_BOOL, 1);
  return graph_apply(g, OP_LOOP, VALUES(yes, first, x, first, w, x), &options);
}

static void build_cell(trial *t) {
  const dim rows = trial_symbol(t, 0);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(rows, WIDTH));
  value *w = trial_input_in(t, WEFT_FLOAT32, INTS(WIDTH, WIDTH), -0.3, 0.3);
  const value_list results = cell_loop(t->graph, x, w, dim_sub(t->graph->dims, rows, 1));
  for (int i = 0; i < results.count; i++) trial_output(t, results.items[i]);
}

static void a_cell_matches_the_reference(void **state) {
  (void)state;
  trial_check(&(trial_spec){build_cell, .absolute = 1e-5, .uses = "loop",
                            .sizes = {{2}, {1}, {3}, {17}, {18}, {82}, {150}, {4}}});
}

typedef struct {
  graph *graph;
  plan *plan;
  execution *execution;
  float x[ROWS * WIDTH], w[WIDTH * WIDTH];
} fixture;

static weft_status fixture_open(fixture *f, dim limit) {
  *f = (fixture){0};
  for (int i = 0; i < ROWS * WIDTH; i++) f->x[i] = f->w[i % (WIDTH * WIDTH)] = (float)(i % 7) / 9;
  TRY(graph_create(&f->graph));
  graph *g = f->graph;
  value *x = graph_input(g, "x", WEFT_FLOAT32, 2, (dim[]){ROWS, WIDTH});
  value *w = graph_input(g, "w", WEFT_FLOAT32, 2, (dim[]){WIDTH, WIDTH});
  const value_list results = cell_loop(g, x, w, limit);
  for (int i = 0; i < results.count; i++) graph_output(g, "out", results.items[i]);
  plan_options options = {.threads = 1};
  TRY(cpu_device_open(&options.cpu));
  TRY(plan_compile(g, &options, &f->plan));
  TRY(execution_create(f->plan, NULL, &f->execution));
  const tensor inputs[] = {tensor_dense(WEFT_FLOAT32, 2, x->shape, f->x),
                           tensor_dense(WEFT_FLOAT32, 2, w->shape, f->w)};
  for (int i = 0; i < 2; i++) TRY(execution_set_input(f->execution, i, &inputs[i]));
  return WEFT_OK;
}

static void fixture_close(fixture *f) {
  execution_destroy(f->execution);
  plan_destroy(f->plan);
  graph_destroy(f->graph);
}

/* The table, the list and the scan hold the same rows, and the input is as it was. */
static void check_run(const fixture *f) {
  assert_ok(execution_run(f->execution));
  const float *table = execution_output(f->execution, 1)->data;
  const float *list = execution_output(f->execution, 2)->data;
  assert_memory_equal(table, execution_output(f->execution, 4)->data, sizeof f->x);
  assert_memory_equal(table, list + WIDTH, sizeof f->x);
  for (int i = 0; i < ROWS * WIDTH; i++) assert_true(f->x[i] == (float)(i % 7) / 9);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, ROWS));
  fixture_close(&f);
  const size_t held = weft_memory_in_use();
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t failing = 1; status != WEFT_OK; failing++) {
    memory_fail_at(memory_allocation_count() + failing);
    status = fixture_open(&f, ROWS);
    if (status == WEFT_OK) status = execution_run(f.execution);
    memory_fail_at(0);
    assert_true(status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR);
    if (f.execution) check_run(&f);
    fixture_close(&f);
    assert_int_equal(weft_memory_in_use(), held);
  }
}

static void count_iterations(void *context, const step_cost *cost) {
  int64_t *most = context;
  if (cost->runs > *most) *most = cost->runs;
}

/* The time limit grows until the run is over, so that some runs stop inside the loop. */
static void a_run_after_one_that_was_stopped_is_right(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, ROWS));
  execution_set_profiling(f.execution, true);
  int64_t iterations = 0;
  for (int64_t nanoseconds = 100; iterations < ROWS; nanoseconds += nanoseconds / 8) {
    execution_set_timeout(f.execution, (double)nanoseconds * 1e-9);
    const weft_status status = execution_run(f.execution);
    assert_true(status == WEFT_OK || status == WEFT_ABORT_ERROR);
    profile_visit(f.execution, count_iterations, &iterations);
    execution_set_timeout(f.execution, 0);
    check_run(&f);
  }
  assert_int_equal(iterations, ROWS);
  fixture_close(&f);
}

typedef struct {
  int updates, in_place;
} update_count;

static void count_updates(void *context, const step_cost *cost) {
  update_count *count = context;
  const step_call *call = cost->call;
  if (!call->step->kind->updates_input && !call->step->kind->extends_input) return;
  count->updates++;
  count->in_place += call->inputs[0].data == call->outputs[0].data;
}

static void tables_and_lists_change_where_they_lie(void **state) {
  (void)state;
  fixture f;
  assert_ok(fixture_open(&f, ROWS));
  execution_set_profiling(f.execution, true);
  check_run(&f);
  update_count count = {0};
  profile_visit(f.execution, count_updates, &count);
  assert_int_equal(count.updates, 2);
  assert_int_equal(count.in_place, 2);
  fixture_close(&f);
}

/* Gives `table` after two iterations of `depth` loops. The innermost adds `row` to a row of it. */
static value *nested_updates(graph *g, value *table, value *row, int depth) {
  graph *body = graph_create_nested(g);
  const loop_options options = {body, 2, 1, g->dims->expressions.count};
  value *i = graph_input(body, "iteration", WEFT_INT64, 0, NULL);
  value *now = graph_input(body, "table", WEFT_FLOAT32, 2, table->shape);
  value *same = graph_input(body, "row", WEFT_FLOAT32, 2, row->shape);
  const value_list written = VALUES(now, op_reshape(body, i, INTS(1, 1)), same);
  graph_output(body, "again", graph_scalar(body, WEFT_BOOL, 1));
  graph_output(body, "table",
               depth > 1 ? nested_updates(body, now, same, depth - 1)
                         : graph_op(body, OP_SCATTER_ND, written,
                                    &(scatter_options){.reduction = SCATTER_ADD}));
  const value_list operands = VALUES(graph_scalar(g, WEFT_BOOL, 1), table, row);
  return graph_result(g, graph_apply(g, OP_LOOP, operands, &options), 0);
}

static void inner_loops_keep_one_copy_of_a_table(void **state) {
  (void)state;
  static float table[1 << 14][WIDTH], row[WIDTH] = {1};
  fixture f = {0};
  assert_ok(graph_create(&f.graph));
  value *x = graph_input(f.graph, "x", WEFT_FLOAT32, 2, (dim[]){COUNT_OF(table), WIDTH});
  value *r = graph_input(f.graph, "row", WEFT_FLOAT32, 2, (dim[]){1, WIDTH});
  graph_output(f.graph, "y", nested_updates(f.graph, x, r, 3));
  plan_options options = {.threads = 1};
  assert_ok(cpu_device_open(&options.cpu));
  assert_ok(plan_compile(f.graph, &options, &f.plan));
  assert_ok(execution_create(f.plan, NULL, &f.execution));
  const tensor inputs[] = {tensor_dense(WEFT_FLOAT32, 2, x->shape, table),
                           tensor_dense(WEFT_FLOAT32, 2, r->shape, row)};
  for (int i = 0; i < 2; i++) assert_ok(execution_set_input(f.execution, i, &inputs[i]));
  const size_t held = weft_memory_in_use();
  for (int run = 0; run < 2; run++) {
    assert_ok(execution_run(f.execution));
    const float *y = execution_output(f.execution, 0)->data;
    assert_true(y[0] == 4 && y[WIDTH] == 4 && table[0][0] == 0);
  }
  assert_in_range(weft_memory_in_use() - held, sizeof table, sizeof table * 3 / 2);
  fixture_close(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cell_matches_the_reference),
      cmocka_unit_test(each_allocation_may_fail),
      cmocka_unit_test(a_run_after_one_that_was_stopped_is_right),
      cmocka_unit_test(tables_and_lists_change_where_they_lie),
      cmocka_unit_test(inner_loops_keep_one_copy_of_a_table),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
