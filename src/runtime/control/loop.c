/* The step of a `loop`. */
#include "runtime/control/loop.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/control/loop_body.h"
#include "runtime/execute/carry.h"

/* One output while the loop runs: the carried value, or a scan's item with all items so far. */
typedef struct {
  tensor value;
  carried_store store; /* a scan uses only its `block` */
  bool is_lent;        /* that block has changed places with the output's */
} loop_result;

typedef struct {
  body_state body;
  loop_result *results;
} loop_state;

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
  TRY_ALLOC(memory_extend(&scan->store.block, needed));
  if (type_bits(item->type) >= 8) {
    memcpy((char *)scan->store.block + used, item->data, needed - used);
    return WEFT_OK;
  }
  for (int64_t i = 0; i < count; i++) {
    element_set_int(item->type, scan->store.block, index * count + i,
                    element_int(item->type, item->data, i));
  }
  return WEFT_OK;
}

static weft_status iterate(step_call *call, int64_t iteration, bool *out_again) {
  const loop_options *o = call->options;
  loop_state *state = call->state;
  TRY(execution_check_interrupt(call->execution));
  if (iteration == 0) TRY(loop_body_begin(call, &state->body));
  execution *body = state->body.runs[STAGE_BODY];
  for (int i = 0; i < o->carried_count; i++) {
    TRY(execution_set_input(body, 1 + i, &state->results[i].value));
  }
  TRY(loop_body_run(call, &state->body, iteration));
  for (int i = 0; i < call->step->output_count; i++) {
    const tensor *next = execution_output(body, 1 + i);
    if (i < o->carried_count) {
      state->results[i].value = *next;
    } else {
      TRY(append_item(o->body, &state->results[i], next, iteration));
    }
  }
  return nested_condition(execution_output(body, 0), out_again);
}

static void exchange_blocks(const step_call *call, int index) {
  loop_result *result = &((loop_state *)call->state)->results[index];
  void **block = execution_output_block(call, index), *own = result->store.block;
  result->store.block = *block;
  *block = own;
  result->is_lent = !result->is_lent;
}

/* A result that lies in the loop's own block, or in an outer loop's, is not copied. */
static weft_status give_result(step_call *call, int index, const tensor *result) {
  const loop_state *state = call->state;
  if (result->data == state->results[index].store.block) exchange_blocks(call, index);
  TRY(nested_copy_output(call, index, result));
  carry_take_back(call, index, result);
  return WEFT_OK;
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
      .type = item.type, .rank = item.rank + 1, .shape = {iterations}, .data = scan->store.block};
  memcpy(all.shape + 1, item.shape, (size_t)item.rank * sizeof(int64_t));
  return give_result(call, index, &all);
}

static weft_status start_loop(step_call *call) {
  const loop_options *o = call->options;
  loop_state *state = call->state;
  if (!state->results) {
    state->results = memory_alloc_zeroed((size_t)call->step->output_count, sizeof(loop_result));
    TRY_ALLOC(state->results);
  }
  if (!state->body.runs[STAGE_BODY]) {
    TRY(loop_body_create(call, &state->body));
    for (int i = 0; i < o->carried_count; i++) {
      carried_store *outer = carry_outer_store(call, i);
      carry_attach(state->body.runs[STAGE_BODY], 1 + i, 1 + i,
                   outer ? outer : &state->results[i].store);
    }
  }
  for (int i = 0; i < call->step->output_count; i++) {
    if (state->results[i].is_lent) exchange_blocks(call, i);
    carry_rewind(&state->results[i].store);
    if (i < o->carried_count) state->results[i].value = call->inputs[1 + i];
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
    TRY(i < o->carried_count ? give_result(call, i, &state->results[i].value)
                             : finish_scan(call, i, iteration));
  }
  return WEFT_OK;
}

static void release_loop(step *s) {
  loop_body_release(s->compiled);
}

static void release_loop_state(step_call *call) {
  loop_state *state = call->state;
  loop_body_destroy(&state->body);
  for (int i = 0; state->results && i < call->step->output_count; i++) {
    memory_free(state->results[i].store.block);
    memory_free(state->results[i].store.spare);
  }
  memory_free(state->results);
}

static void trim_loop_state(step_call *call) {
  const loop_state *state = call->state;
  for (int i = 0; state->results && i < call->step->output_count; i++) {
    memory_trim(state->results[i].store.block, 0);
    memory_trim(state->results[i].store.spare, 0);
  }
}

/* The condition comes before the carried values. */
static int initial_input(const step *s, int output) {
  return output < ((const loop_options *)s->node->options)->carried_count ? 1 + output : -1;
}

static const step_kind loop_kind = {.name = "loop",
                                    .release = release_loop,
                                    .state_size = sizeof(loop_state),
                                    .run = run_loop,
                                    .release_state = release_loop_state,
                                    .trim_state = trim_loop_state,
                                    .initial_input = initial_input,
                                    .evaluates_options = true};

void lower_loop(lowering *l, const node *n, const plan_options *options) {
  step *s = lowering_add_dense_step(l, &loop_kind, n, sizeof(compiled_body));
  if (s) loop_body_compile(n->options, options, s->compiled);
}
