#include "runtime/control/loop_body.h"

#include "base/integer.h"
#include "passes/loops.h"

/* What `ahead` makes should still be in the cache when the body reads it. */
enum { AHEAD_ELEMENTS = 1 << 16 };

/* A loop may end early, so `ahead` starts with this many iterations, and takes more as it goes on.
 */
enum { FIRST_AHEAD = 16 };

void loop_body_compile(loop_options *o, const plan_options *options, compiled_body *out_body) {
  if (options->cpu && !options->is_optimized) o->stages = loops_split_body(o);
  const loop_stages stages = o->stages;
  graph *graphs[STAGE_COUNT] = {stages.before, stages.ahead, o->body};
  out_body->row_size = stages.row_size;
  for (int i = 0; i < STAGE_COUNT && !graph_failed(o->body); i++) {
    if (graphs[i]) graph_try(o->body, plan_build(graphs[i], options, &out_body->plans[i]));
  }
}

void loop_body_release(compiled_body *compiled) {
  for (int i = 0; i < STAGE_COUNT; i++) plan_destroy(compiled->plans[i]);
}

weft_status loop_body_create(const step_call *call, body_state *state) {
  const compiled_body *compiled = call->step->compiled;
  for (int i = 0; i < STAGE_COUNT; i++) {
    if (!compiled->plans[i] || state->runs[i]) continue;
    TRY(execution_create(compiled->plans[i], call->execution, &state->runs[i]));
    execution_set_in_loop(state->runs[i], i == STAGE_BEFORE ? NULL : state->runs[STAGE_BEFORE],
                          i != STAGE_BEFORE);
  }
  return WEFT_OK;
}

void loop_body_destroy(body_state *state) {
  for (int i = 0; i < STAGE_COUNT; i++) execution_destroy(state->runs[i]);
}

static int output_count(const execution *e) {
  return e ? execution_plan(e)->graph->outputs.count : 0;
}

weft_status loop_body_begin(const step_call *call, body_state *state) {
  const compiled_body *compiled = call->step->compiled;
  const int first = 1 + (int)((const loop_options *)call->options)->carried_count;
  const int given = call->step->input_count - first;
  execution *before = state->runs[STAGE_BEFORE], *ahead = state->runs[STAGE_AHEAD];
  if (before) {
    for (int i = 0; i < given; i++) TRY(execution_set_input(before, i, &call->inputs[first + i]));
    TRY(execution_run(before));
  }
  const int steady = given + output_count(before);
  for (int i = 0; i < steady; i++) {
    const tensor *t = i < given ? &call->inputs[first + i] : execution_output(before, i - given);
    TRY(execution_set_input(state->runs[STAGE_BODY], first + i, t));
    if (ahead) TRY(execution_set_input(ahead, 1 + i, t));
  }
  execution_begin_loop(state->runs[STAGE_BODY], first, first + steady);
  if (ahead) execution_begin_loop(ahead, 1, 1 + steady);
  /* A size that only `before` knows is DIM_UNBOUND here, which is large. */
  const int64_t row_size = max_i64(dim_value(call->binding, compiled->row_size), 1);
  state->most = clamp_i64(AHEAD_ELEMENTS / row_size, 1, MOST_AHEAD);
  state->count = state->numbers[0] = 0;
  return WEFT_OK;
}

/* A failure counts only if it is that of the iteration which is due. */
static weft_status run_ahead(const step_call *call, body_state *state, int64_t iteration) {
  const int64_t left = ((const loop_options *)call->options)->limit - iteration;
  state->count = min_i64(min_i64(state->most, left), FIRST_AHEAD + 3 * iteration);
  for (int i = 0; i < state->count; i++) state->numbers[i] = iteration + i;
  for (;;) {
    const tensor numbers = tensor_dense(WEFT_INT64, 1, &state->count, state->numbers);
    TRY(execution_set_input(state->runs[STAGE_AHEAD], 0, &numbers));
    const weft_status status = execution_run(state->runs[STAGE_AHEAD]);
    if (status != WEFT_TYPE_ERROR || state->count == 1) return status;
    state->most = state->count /= 2;
  }
}

weft_status loop_body_run(const step_call *call, body_state *state, int64_t iteration) {
  execution *body = state->runs[STAGE_BODY], *ahead = state->runs[STAGE_AHEAD];
  if (ahead && iteration == state->numbers[0] + state->count)
    TRY(run_ahead(call, state, iteration));
  const int rows = output_count(ahead), first = execution_plan(body)->graph->inputs.count - rows;
  for (int i = 0; i < rows; i++) {
    const tensor *all = execution_output(ahead, i);
    const int64_t size = tensor_span(all, 1, all->rank);
    const size_t offset = type_bytes(all->type, (iteration - state->numbers[0]) * size);
    const tensor row =
        tensor_dense(all->type, all->rank - 1, all->shape + 1, (char *)all->data + offset);
    TRY(execution_set_input(body, first + i, &row));
  }
  state->iteration = iteration;
  const tensor counter = tensor_dense(WEFT_INT64, 0, NULL, &state->iteration);
  TRY(execution_set_input(body, 0, &counter));
  return execution_run(body);
}
