/* What ties do while an execution is bound and run. */
#include "base/integer.h"
#include "graph/ops/indexing.h"
#include "runtime/execution_state.h"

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
  int64_t last = offset * 8 / type_bits(seen->type) % run;
  for (int axis = 0; axis < seen->rank; axis++) {
    if (seen->shape[axis] <= 1) continue;
    if (seen->strides[axis] < 0) return false;
    last += (seen->shape[axis] - 1) * (seen->strides[axis] % run);
  }
  return last < run;
}

void tie_bind(execution *e, tie *t) {
  const plan_step *steps = e->plan->steps.items;
  tensor present, seen;
  int64_t offset, count;
  t->capacity = 0;
  t->read_copies = 0;
  for (int i = 0; i < t->readers.count; i++) e->stale[t->readers.items[i].step] = true;
  if (!bind_view(e, &steps[t->present.step].step->outputs[0], &present, &offset) ||
      shape_count(present.rank, present.shape, &count) != WEFT_OK || count == 0) {
    return;
  }
  int64_t rows = present.shape[t->axis], run = tensor_span(&present, t->axis, present.rank);
  for (int i = 0; i < t->readers.count; i++) {
    const step *reader = steps[t->readers.items[i].step].step;
    if (!bind_view(e, &reader->inputs[t->readers.items[i].operand], &seen, &offset) ||
        !keeps_to_runs(&seen, offset, run)) {
      return;
    }
    if (reader->node->op != OP_ATTENTION) t->read_copies += tensor_bytes(&present);
  }
  t->capacity = state_capacity_for(t->state, t->axis, rows);
  t->dense_run = run;
  t->roomy_run = run / rows * t->capacity;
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
    if (t->kind == TIE_SWAPPED) TRY(state_make_dense(t->state));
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
    t->state->copied += t->read_copies;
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
