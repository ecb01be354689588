/* What ties do while an execution is bound and run. */
#include "base/integer.h"
#include "graph/ops/indexing.h"
#include "runtime/execute/execution_state.h"

/* The size that a blank state has on an axis: one that the model requires, or else 0. */
static int64_t blank_size(const execution *e, const tie *t, int axis) {
  const graph *g = e->plan->graph;
  const value *next = g->outputs.items[t->output].value;
  dim d = g->inputs.items[t->input].value->shape[axis];
  int64_t size = dim_value(e->binding, d);
  if (size == DIM_UNBOUND && axis < next->rank && dim_is_static(next->shape[axis])) {
    size = next->shape[axis];
  }
  for (int i = 0; size == DIM_UNBOUND && i < g->checks.count; i++) {
    const dim_check *check = &g->checks.items[i];
    if (check->kind != CHECK_EQUAL || (check->found != d && check->expected != d)) continue;
    size = dim_value(e->binding, check->found == d ? check->expected : check->found);
  }
  return size == DIM_UNBOUND ? 0 : size;
}

weft_status ties_shape_blanks(execution *e) {
  const graph *g = e->plan->graph;
  bool evaluated = false;
  for (int i = 0; e->has_ties && i < g->inputs.count; i++) {
    tie *t = e->input_ties[i];
    const value *v = g->inputs.items[i].value;
    if (!t || !t->blank) continue;
    if (v->rank == RANK_UNKNOWN) {
      return error_set(WEFT_TYPE_ERROR,
                       "tied input '%s' has no known rank, so it must be set first",
                       g->inputs.items[i].name);
    }
    if (!evaluated) dim_evaluate(g->dims, e->binding);
    evaluated = true;
    int64_t shape[MAX_RANK], count;
    for (int axis = 0; axis < v->rank; axis++) shape[axis] = blank_size(e, t, axis);
    TRY(shape_count(v->rank, shape, &count));
    e->inputs[i] = tensor_dense(v->type, v->rank, shape, NULL);
    TRY(state_assign(t->state, &e->inputs[i]));
  }
  return WEFT_OK;
}

/* Whether no axis of the view passes from one run of `run` elements into the next, except by whole
 * runs. */
static bool keeps_to_runs(const tensor *seen, int64_t offset, int64_t run) {
  int64_t last = offset == 0 ? 0 : offset * 8 / type_bits(seen->type) % run;
  for (int axis = 0; axis < seen->rank; axis++) {
    if (seen->shape[axis] <= 1) continue;
    if (seen->strides[axis] < 0) return false;
    int64_t stride = seen->strides[axis];
    last += (seen->shape[axis] - 1) * (stride < run ? stride : stride % run);
  }
  return last < run;
}

/* The operand as it would be without ties, or NULL if its sizes are not known yet. */
static const tensor *bind_dense(execution *e, operand_place at, int64_t *out_offset) {
  tensor *operand = &e->steps[at.step].call.inputs[at.operand];
  const view *w = step_operand(e->plan->steps.items[at.step].step, at.operand);
  return bind_view(e, w, operand, out_offset) ? operand : NULL;
}

void tie_bind(execution *e, tie *t) {
  int64_t offset, count;
  t->capacity = 0;
  for (int i = 0; i < t->readers.count; i++) e->stale[t->readers.items[i].step] = true;
  const tensor *present = bind_dense(e, t->present, &offset);
  if (!present || shape_count(present->rank, present->shape, &count) != WEFT_OK || count == 0)
    return;
  int64_t rows = present->shape[t->axis], run = tensor_span(present, t->axis, present->rank);
  for (int i = 0; i < t->readers.count; i++) {
    const tensor *seen = bind_dense(e, t->readers.items[i], &offset);
    if (!seen || !keeps_to_runs(seen, offset, run)) return;
  }
  t->capacity = state_capacity_for(t->state, t->axis, rows);
  t->dense_run = run;
  t->row_size = run / rows;
  t->roomy_run = t->row_size * t->capacity;
}

bool tie_lengthen(execution *e, tie *t, size_set changed) {
  int64_t rows = dim_value(e->binding, t->present_rows);
  if (!t->read_whole || rows < 1 || rows > t->capacity ||
      e->plan->steps.items[t->past.step].added_sizes & changed) {
    return false;
  }
  step_call *call = &e->steps[t->past.step].call;
  call->inputs[0].shape[t->axis] = dim_value(e->binding, t->past_rows);
  call->outputs[0].shape[t->axis] = rows;
  t->dense_run = rows * t->row_size;
  return true;
}

static int64_t widened(const tie *t, int64_t elements) {
  return elements < t->dense_run ? elements
                                 : elements / t->dense_run * t->roomy_run + elements % t->dense_run;
}

void tie_widen(const tie *t, tensor *seen, int64_t *offset) {
  if (t->capacity == 0) return;
  for (int axis = 0; axis < seen->rank; axis++) {
    if (seen->shape[axis] > 1) seen->strides[axis] = widened(t, seen->strides[axis]);
  }
  int64_t size = type_bits(seen->type) / 8;
  if (*offset != 0) *offset = widened(t, *offset / size) * size;
}

static void locate_past(execution *e, const tie *t) {
  e->inputs[t->input].data = e->buffers[t->input].address = t->state->block;
}

weft_status ties_begin_run(execution *e) {
  for (int i = 0; e->has_ties && i < e->plan->graph->inputs.count; i++) {
    tie *t = e->input_ties[i];
    if (!t) continue;
    if (!e->parent) t->state->copied = 0;
    if (t->kind == TIE_SWAPPED && t->is_read) TRY(state_make_dense(t->state));
    locate_past(e, t);
  }
  return WEFT_OK;
}

/* A concat leaves the past alone, but writeCache may start inside it. */
static int64_t first_row_written(const execution *e, const tie *t) {
  const bound_step *bound = &e->steps[t->past.step];
  int64_t first = t->state->now.shape[t->axis];
  if (bound->call.step->node->op != OP_WRITE_CACHE) return first;
  const tensor *starts = &bound->call.inputs[CACHE_STARTS];
  int buffer = e->plan->steps.items[t->past.step].buffers[CACHE_STARTS];
  const char *data = e->buffers[buffer].address + bound->offsets[CACHE_STARTS];
  first = min_i64(first, bound->call.outputs[0].shape[CACHE_AXIS] -
                             bound->call.inputs[CACHE_ROWS].shape[CACHE_AXIS]);
  for (int64_t i = 0; i < starts->shape[0]; i++) {
    first = clamp_i64(element_int(starts->type, data, i * starts->strides[0]), 0, first);
  }
  return first;
}

weft_status tie_begin_step(execution *e, tie *t) {
  if (t->capacity == 0) {
    TRY(state_make_dense(t->state));
  } else {
    TRY(state_make_room(t->state, t->axis, t->capacity));
    TRY(state_save_rows(t->state, first_row_written(e, t)));
    const tensor *present = &e->steps[t->present.step].call.outputs[0];
    if (t->copiers > 0) t->state->copied += (size_t)t->copiers * tensor_bytes(present);
  }
  locate_past(e, t);
  return WEFT_OK;
}

void *tie_output_memory(tie *t, size_t bytes) {
  if (t->capacity > 0) return t->state->block;
  t->state->copied += bytes;
  return memory_reserve(&t->state->spare, bytes);
}

weft_status tie_stage(execution *e, tie *t) {
  const tensor *next = &e->outputs[t->output].tensor;
  if (t->kind != TIE_HANDED_DOWN) t->state->next = *next;
  if (e->parent) return WEFT_OK;
  return error_context(execution_check_input(e, t->input, next), "output '%s' is tied",
                       e->plan->graph->outputs.items[t->output].name);
}

void ties_end_run(execution *e, bool succeeded) {
  for (int i = 0; e->has_ties && i < e->plan->graph->inputs.count; i++) {
    tie *t = e->input_ties[i];
    if (!t) continue;
    e->last_run.state_bytes_copied += t->state->copied;
    if (!succeeded) {
      state_roll_back(t->state);
      continue;
    }
    state_commit(t->state);
    t->blank = false;
    execution_take_input(e, i, &t->state->next);
  }
}
