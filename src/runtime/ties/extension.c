#include "runtime/ties/extension.h"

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

/* The operand as it would be without ties. False if its sizes are not known yet. */
static bool bind_dense(const tie *t, operand_place at, const int64_t *binding, tensor *out_tensor,
                       int64_t *out_offset) {
  const view *w = step_operand(t->plan->steps.items[at.step].step, at.operand);
  out_tensor->type = w->base->type;
  return operand_bind(w, binding, out_tensor, out_offset);
}

void extension_bind(tie *t, const int64_t *binding) {
  tensor present, seen;
  int64_t offset, count;
  t->capacity = 0;
  if (!bind_dense(t, t->present, binding, &present, &offset) ||
      shape_count(present.rank, present.shape, &count) != WEFT_OK || count == 0) {
    return;
  }
  /* An empty past may have other sizes than the present, and then has no room for it. */
  if (!bind_dense(t, t->past, binding, &seen, &offset)) return;
  for (int axis = 0; axis < present.rank; axis++) {
    if (axis != t->axis && seen.shape[axis] != present.shape[axis]) return;
  }
  int64_t rows = present.shape[t->axis], run = tensor_span(&present, t->axis, present.rank);
  for (int i = 0; i < t->readers.count; i++) {
    if (!bind_dense(t, t->readers.items[i], binding, &seen, &offset) ||
        !keeps_to_runs(&seen, offset, run)) {
      return;
    }
  }
  t->capacity = state_capacity_for(t->state, t->axis, rows);
  t->dense_run = run;
  t->row_size = run / rows;
  t->roomy_run = t->row_size * t->capacity;
}

bool extension_lengthen(tie *t, step_call *call, size_set changed) {
  int64_t rows = dim_value(call->binding, t->present_rows);
  if (!t->read_whole || rows < 1 || rows > t->capacity ||
      t->plan->steps.items[t->past.step].added_sizes & changed) {
    return false;
  }
  call->inputs[0].shape[t->axis] = dim_value(call->binding, t->past_rows);
  call->outputs[0].shape[t->axis] = rows;
  t->dense_run = rows * t->row_size;
  return true;
}

static int64_t widened(const tie *t, int64_t elements) {
  return elements < t->dense_run ? elements
                                 : elements / t->dense_run * t->roomy_run + elements % t->dense_run;
}

void extension_widen(const tie *t, tensor *seen, int64_t *offset) {
  if (t->capacity == 0) return;
  for (int axis = 0; axis < seen->rank; axis++) {
    if (seen->shape[axis] > 1) seen->strides[axis] = widened(t, seen->strides[axis]);
  }
  int64_t size = type_bits(seen->type) / 8;
  if (*offset != 0) *offset = widened(t, *offset / size) * size;
}

weft_status extension_begin_step(tie *t, const step_call *call) {
  if (t->capacity == 0) return state_make_dense(t->state);
  TRY(state_make_room(t->state, t->axis, t->capacity));
  const step_extension *how = call->step->kind->extends_input;
  if (how->first_row_written) TRY(state_save_rows(t->state, how->first_row_written(call)));
  if (t->copiers > 0) t->state->copied += (size_t)t->copiers * tensor_bytes(call->outputs);
  return WEFT_OK;
}
