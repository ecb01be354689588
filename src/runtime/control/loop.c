/* The step of a `loop`. */
#include "runtime/control/loop.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/control/nested.h"

/* One output while the loop runs: the carried value, or a scan's item with all items so far. */
typedef struct {
  tensor value;
  void *block;
} loop_result;

typedef struct {
  execution *body;
  loop_result *results;
} loop_state;

typedef struct {
  plan *body;
} compiled_loop;

static weft_status keep_carried(loop_result *result, const tensor *next) {
  size_t bytes = tensor_bytes(next);
  TRY_ALLOC(memory_reserve(&result->block, bytes));
  result->value = *next;
  result->value.data = memcpy(result->block, next->data, bytes);
  return WEFT_OK;
}

static weft_status wrong_item_shape(const graph *g, const tensor *found, const tensor *expected) {
  text shapes = {0};
  dim_format_shape(g->dims, found->rank, found->shape, &shapes);
  text_format(&shapes, ", expected ");
  dim_format_shape(g->dims, expected->rank, expected->shape, &shapes);
  error_format("a scan output has shape %s as in the first iteration", text_string(&shapes));
  text_free(&shapes);
  return WEFT_TYPE_ERROR;
}

static weft_status append_item(const graph *g, loop_result *scan, const tensor *item,
                               int64_t index) {
  if (index == 0) scan->value = *item;
  if (item->rank != scan->value.rank ||
      memcmp(item->shape, scan->value.shape, (size_t)item->rank * sizeof(int64_t)) != 0) {
    return wrong_item_shape(g, item, &scan->value);
  }
  int64_t count = tensor_count(item);
  size_t used = type_bytes(item->type, index * count);
  size_t needed = type_bytes(item->type, (index + 1) * count);
  if (count == 0) return WEFT_OK;
  if (needed > memory_size(scan->block)) {
    void *larger = memory_resize(scan->block, 2 * needed);
    TRY_ALLOC(larger);
    scan->block = larger;
  }
  if (type_bits(item->type) >= 8) {
    memcpy((char *)scan->block + used, item->data, needed - used);
    return WEFT_OK;
  }
  for (int64_t i = 0; i < count; i++) {
    element_set_int(item->type, scan->block, index * count + i,
                    element_int(item->type, item->data, i));
  }
  return WEFT_OK;
}

static weft_status iterate(step_call *call, int64_t iteration, bool *out_again) {
  const loop_options *o = call->options;
  loop_state *state = call->state;
  TRY(execution_check_interrupt(call->execution));
  tensor counter = tensor_dense(WEFT_INT64, 0, NULL, &iteration);
  TRY(execution_set_input(state->body, 0, &counter));
  for (int i = 0; i < o->carried_count; i++) {
    TRY(execution_set_input(state->body, 1 + i, &state->results[i].value));
  }
  TRY(execution_run(state->body));
  for (int i = 0; i < call->step->output_count; i++) {
    const tensor *next = execution_output(state->body, 1 + i);
    TRY(i < o->carried_count ? keep_carried(&state->results[i], next)
                             : append_item(o->body, &state->results[i], next, iteration));
  }
  return nested_condition(execution_output(state->body, 0), out_again);
}

/* With no item to show them, the sizes that only the body knows are 0. */
static tensor missing_item(const step_call *call, int index) {
  const loop_options *o = call->options;
  const result_type *scan = &o->results[index];
  tensor item = {.type = scan->type};
  for (int axis = 1; axis < scan->rank; axis++) {
    dim size = scan->shape[axis];
    item.shape[item.rank++] = loop_size_is_outer(o, size) ? dim_value(call->binding, size) : 0;
  }
  return item;
}

static weft_status finish_scan(step_call *call, int index, int64_t iterations) {
  const loop_result *scan = &((const loop_state *)call->state)->results[index];
  tensor item = iterations > 0 ? scan->value : missing_item(call, index);
  if (item.rank == MAX_RANK) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "a scan output has rank %d, expected at most %d",
                     MAX_RANK + 1, MAX_RANK);
  }
  tensor all = {
      .type = item.type, .rank = item.rank + 1, .shape = {iterations}, .data = scan->block};
  memcpy(all.shape + 1, item.shape, (size_t)item.rank * sizeof(int64_t));
  return nested_copy_output(call, index, &all);
}

static weft_status start_loop(step_call *call) {
  const compiled_loop *compiled = call->step->compiled;
  const loop_options *o = call->options;
  loop_state *state = call->state;
  if (!state->results) {
    state->results = memory_alloc_zeroed((size_t)call->step->output_count, sizeof(loop_result));
    TRY_ALLOC(state->results);
  }
  if (!state->body) TRY(execution_create(compiled->body, call->execution, &state->body));
  execution_set_in_loop(state->body);
  for (int i = 1; i < call->step->input_count; i++) {
    if (i <= o->carried_count) {
      state->results[i - 1].value = call->inputs[i];
    } else {
      TRY(execution_set_input(state->body, i, &call->inputs[i]));
    }
  }
  return WEFT_OK;
}

static weft_status run_loop(step_call *call) {
  const loop_options *o = call->options;
  const loop_state *state = call->state;
  bool again = false;
  TRY(nested_condition(&call->inputs[0], &again));
  TRY(start_loop(call));
  int64_t iteration = 0;
  for (; again && iteration < o->limit; iteration++) {
    weft_status status = iterate(call, iteration, &again);
    if (status == WEFT_ABORT_ERROR) return status;
    TRY(error_context(status, "iteration %" PRId64, iteration));
  }
  for (int i = 0; i < call->step->output_count; i++) {
    TRY(i < o->carried_count ? nested_copy_output(call, i, &state->results[i].value)
                             : finish_scan(call, i, iteration));
  }
  return WEFT_OK;
}

static void release_loop(step *s) {
  plan_destroy(((compiled_loop *)s->compiled)->body);
}

static void release_loop_state(step_call *call) {
  loop_state *state = call->state;
  execution_destroy(state->body);
  for (int i = 0; state->results && i < call->step->output_count; i++)
    memory_free(state->results[i].block);
  memory_free(state->results);
}

static const step_kind loop_kind = {.name = "loop",
                                    .release = release_loop,
                                    .state_size = sizeof(loop_state),
                                    .run = run_loop,
                                    .release_state = release_loop_state,
                                    .evaluates_options = true};

void lower_loop(lowering *l, const node *n, const plan_options *options) {
  const loop_options *o = n->options;
  step *s = lowering_add_dense_step(l, &loop_kind, n, sizeof(compiled_loop));
  if (s) graph_try(l->graph, plan_build(o->body, options, &((compiled_loop *)s->compiled)->body));
}
