/* Tied state, judged by an untied execution that is handed each output as the next input. */
#include "api/model_handle.h"
#include "graph/compose.h"
#include "runtime/execute/profile.h"
#include "support/random.h"
#include "support/testing.h"

enum { BATCH = 2, HEADS = 3, DEPTH = 8, MOST_ROWS = 9 };
enum { PAST, FRESH, STARTS }; /* inputs */
enum { PRESENT, RESULT };     /* outputs */

typedef value *reader(graph *g, value *present, value *fresh);

static value *attend(graph *g, value *present, value *fresh) {
  value *queries = op_concat(g, VALUES(fresh, op_neg(g, fresh)), 1);
  return graph_op(g, OP_ATTENTION, VALUES(queries, present, present), NULL);
}

static value *scale_every_other_row(graph *g, value *present, value *fresh) {
  (void)fresh;
  slice_options rows = {INTS(1, 1, 0, 2), INTS(1, 2, present->shape[2], 5), INTS(1, 1, 2, 1)};
  return op_neg(g, graph_op(g, OP_SLICE, VALUES(present), &rows));
}

static value *flatten(graph *g, value *present, value *fresh) {
  (void)fresh;
  value *flat = op_reshape(g, present, INTS(value_count(g, present)));
  return op_slice_axis(g, flat, 0, 1, dim_sub(g->dims, flat->shape[0], 1));
}

static value *reduce(graph *g, value *present, value *fresh) {
  (void)fresh;
  return op_reduce(g, OP_REDUCE_MAX, present, INTS(2), true);
}

typedef struct {
  weft_execution *tied, *untied;
  rng random;
  int64_t length;
  int64_t starts[BATCH];
  float fresh[BATCH * HEADS * MOST_ROWS * DEPTH];
  void *past;
} pair;

static void open_pair(pair *p, op_id writer, reader *read) {
  graph *g;
  assert_ok(graph_create(&g));
  dim batch = dim_symbol(g->dims, "batch", 0, 99), rows = dim_symbol(g->dims, "rows", 0, 99);
  dim length = dim_symbol(g->dims, "past", 0, 9999);
  value *past = graph_input(g, "past", WEFT_FLOAT32, 4, (dim[]){batch, HEADS, length, DEPTH});
  value *fresh = graph_input(g, "fresh", WEFT_FLOAT32, 4, (dim[]){batch, HEADS, rows, DEPTH});
  value *starts = graph_input(g, "starts", WEFT_INT64, 1, &batch);
  write_cache_options options = {dim_add(g->dims, length, rows)};
  value *present = writer == OP_CONCAT ? op_concat(g, VALUES(past, fresh), 2)
                                       : graph_op(g, writer, VALUES(past, fresh, starts), &options);
  graph_output(g, "present", present);
  graph_output(g, "result", read(g, present, fresh));
  weft_model_options settings = WEFT_MODEL_OPTIONS_INIT;
  settings.threads = 2;
  weft_model *model;
  assert_ok(model_from_graph(g, &settings, &model));
  *p = (pair){.random = {1}};
  assert_ok(weft_execution_create(model, &p->tied));
  assert_ok(weft_execution_create(model, &p->untied));
  weft_model_release(model);
  assert_ok(weft_execution_tie(p->tied, PRESENT, PAST));
}

static void close_pair(pair *p) {
  weft_execution_release(p->tied);
  weft_execution_release(p->untied);
  test_free(p->past);
  assert_int_equal(weft_memory_in_use(), 0);
}

/* The second batch writes `lag` rows before the end of the past. */
static void feed(pair *p, int64_t rows, int64_t lag) {
  random_fill(&p->random, WEFT_FLOAT32, p->fresh, COUNT_OF(p->fresh), -1, 1);
  p->starts[0] = p->length;
  p->starts[1] = p->length - lag;
  weft_array fresh = {WEFT_FLOAT32, 4, (int64_t[]){BATCH, HEADS, rows, DEPTH}, p->fresh};
  weft_array starts = {WEFT_INT64, 1, (int64_t[]){BATCH}, p->starts};
  for (int i = 0; i < 2; i++) {
    assert_ok(weft_execution_set_input(i ? p->tied : p->untied, FRESH, &fresh));
    assert_ok(weft_execution_set_input(i ? p->tied : p->untied, STARTS, &starts));
  }
}

static size_t bytes_of(int64_t rows) {
  return (size_t)rows * BATCH * HEADS * DEPTH * sizeof(float);
}

static void check_state(const pair *p) {
  weft_array kept;
  assert_ok(weft_execution_state(p->tied, PAST, &kept));
  assert_int_equal(kept.shape[2], p->length);
  assert_memory_equal(kept.data, p->past, bytes_of(p->length));
}

/* After a run of the tied execution. */
static void follow(pair *p) {
  weft_array past = {WEFT_FLOAT32, 4, (int64_t[]){BATCH, HEADS, p->length, DEPTH}, p->past};
  weft_array found, expected;
  size_t bytes;
  assert_ok(weft_execution_set_input(p->untied, PAST, &past));
  assert_ok(weft_execution_run(p->untied));
  for (int output = RESULT; output >= PRESENT; output--) {
    assert_ok(weft_execution_output(p->tied, output, &found));
    assert_ok(weft_execution_output(p->untied, output, &expected));
    assert_ok(weft_array_byte_size(&expected, &bytes));
    assert_memory_equal(found.shape, expected.shape, expected.rank * sizeof(int64_t));
    assert_memory_equal(found.data, expected.data, bytes);
  }
  p->length = expected.shape[2];
  p->past = memcpy(test_realloc(p->past, bytes + 1), expected.data, bytes);
}

static size_t advance(pair *p, int64_t rows, int64_t lag) {
  feed(p, rows, lag);
  assert_ok(weft_execution_run(p->tied));
  follow(p);
  return weft_execution_state_bytes_copied(p->tied);
}

/* Whether some step was given the past and the present at one address, where attention read it. */
static bool ran_in_place(const pair *p) {
  const execution *e = execution_from_handle(p->tied);
  const void *cache = NULL;
  for (int i = 0;; i++) {
    const step_call *call = profile_of_step(e, i).call;
    if (call->step->node->op == OP_ATTENTION) return call->inputs[ATTENTION_KEY].data == cache;
    if (call->inputs[0].data == call->outputs[0].data && call->step->kind->extends_input) {
      cache = call->outputs[0].data;
    }
  }
}

static void a_token_copies_nothing_of_the_past(void **state) {
  (void)state;
  for (int writer = 0; writer < 2; writer++) {
    pair p;
    open_pair(&p, writer ? OP_WRITE_CACHE : OP_CONCAT, attend);
    assert_int_equal(advance(&p, MOST_ROWS, 0), 0);
    size_t copied = 0;
    int copying_runs = 0, allocating_runs = 0;
    while (p.length < 600) {
      feed(&p, p.length % 100 == 50 ? 5 : 1, 0);
      uint64_t before = memory_allocation_count();
      assert_ok(weft_execution_run(p.tied));
      allocating_runs += memory_allocation_count() != before;
      copied += weft_execution_state_bytes_copied(p.tied);
      copying_runs += weft_execution_state_bytes_copied(p.tied) > 0;
      assert_true(ran_in_place(&p));
      follow(&p);
    }
    /* It moves only to grow, by a quarter or more each time. */
    assert_in_range(copying_runs, 1, 8);
    assert_in_range(allocating_runs, copying_runs, 20);
    assert_true(copied < 5 * bytes_of(p.length));
    close_pair(&p);
  }
}

static void any_reader_sees_the_right_rows(void **state) {
  (void)state;
  reader *const readers[] = {scale_every_other_row, flatten, reduce};
  for (int i = 0; i < COUNT_OF(readers); i++) {
    pair p;
    open_pair(&p, OP_CONCAT, readers[i]);
    for (int run = 0; run < 40; run++) {
      size_t copied = advance(&p, 1 + run % 3, 0);
      assert_true(copied >= bytes_of(p.length));
    }
    close_pair(&p);
  }
}

static void state_can_be_reset_and_replaced(void **state) {
  (void)state;
  pair p;
  weft_array kept;
  open_pair(&p, OP_CONCAT, attend);
  for (int round = 0; round < 3; round++) {
    assert_fails(weft_execution_state(p.tied, PAST, &kept), WEFT_INVALID_STATE_ERROR, "no state");
    for (int run = 0; run < 30 * round + 2; run++) advance(&p, 1 + run % 2, 0);
    p.length = 2;
    kept = (weft_array){WEFT_FLOAT32, 4, (int64_t[]){BATCH, HEADS, p.length, DEPTH}, p.past};
    assert_ok(weft_execution_set_input(p.tied, PAST, &kept));
    check_state(&p);
    advance(&p, 1, 0);
    weft_execution_reset_state(p.tied);
    p.length = 0;
  }
  close_pair(&p);
}

static void a_failed_run_changes_nothing(void **state) {
  (void)state;
  for (int kind = 0; kind < 3; kind++) {
    pair p;
    open_pair(&p, kind ? OP_WRITE_CACHE : OP_CONCAT, kind == 2 ? reduce : attend);
    advance(&p, MOST_ROWS, 0);
    for (int run = 0; run < 24; run++) {
      feed(&p, 1 + run % 7, run % 4);
      /* This fails after the cache has been written. */
      float small;
      assert_ok(weft_execution_set_output(p.tied, RESULT, &small, sizeof small));
      assert_fails(weft_execution_run(p.tied), WEFT_TYPE_ERROR, "holds 4 bytes");
      assert_ok(weft_execution_set_output(p.tied, RESULT, NULL, 0));
      check_state(&p);
      weft_execution_cancel(p.tied);
      assert_fails(weft_execution_run(p.tied), WEFT_ABORT_ERROR, "cancelled");
      feed(&p, MOST_ROWS - run % 2, run % 6);
      weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
      for (uint64_t nth = 1; status != WEFT_OK; nth++) {
        assert_int_equal(status, WEFT_OUT_OF_MEMORY_ERROR);
        check_state(&p);
        memory_fail_at(memory_allocation_count() + nth);
        status = weft_execution_run(p.tied);
        memory_fail_at(0);
      }
      follow(&p);
    }
    close_pair(&p);
  }
}

static void bad_ties_are_refused(void **state) {
  (void)state;
  pair p;
  weft_array kept;
  open_pair(&p, OP_CONCAT, flatten);
  assert_fails(weft_execution_tie(p.untied, PRESENT, STARTS), WEFT_TYPE_ERROR,
               "'present' to input 'starts': the output has type float32, expected int64");
  assert_fails(weft_execution_tie(p.untied, RESULT, PAST), WEFT_TYPE_ERROR, "rank 1, expected 4");
  assert_fails(weft_execution_tie(p.untied, 2, PAST), WEFT_TYPE_ERROR, "no output 2");
  assert_fails(weft_execution_tie(p.tied, PRESENT, FRESH), WEFT_INVALID_STATE_ERROR, "already");
  assert_fails(weft_execution_state(p.tied, FRESH, &kept), WEFT_TYPE_ERROR, "not tied");
  assert_fails(weft_execution_set_output(p.tied, PRESENT, p.fresh, sizeof p.fresh),
               WEFT_INVALID_STATE_ERROR, "is tied");
  advance(&p, 2, 0);
  close_pair(&p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_token_copies_nothing_of_the_past),
      cmocka_unit_test(any_reader_sees_the_right_rows),
      cmocka_unit_test(state_can_be_reset_and_replaced),
      cmocka_unit_test(a_failed_run_changes_nothing),
      cmocka_unit_test(bad_ties_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
