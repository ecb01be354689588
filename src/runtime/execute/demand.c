#include "runtime/execute/demand.h"

#include "runtime/execute/execution.h"

/* If not, as after a reshape, its shape may come from a step that follows the base's. */
static bool has_sizes_of_base(const view *w) {
  const int_list known = {w->base->rank, w->base->shape};
  for (int axis = 0; axis < w->rank; axis++) {
    if (!dim_is_static(w->shape[axis]) && !ints_contain(known, w->shape[axis])) return false;
  }
  return true;
}

static bool writes_needed_buffer(const execution *e, const plan_step *planned) {
  const int *written = planned->buffers + planned->step->input_count;
  for (int k = 0; k < planned->step->output_count; k++) {
    if (written[k] >= 0 && e->buffers[written[k]].is_needed) return true;
  }
  return false;
}

/* Going backwards, a buffer is needed from its last needed reader on. So a step that works in place
 * after that reader is skipped, while all that write a part of the buffer before it are kept. */
static void mark_steps(execution *e) {
  const plan *p = e->plan;
  bool needs_sizes = false;
  for (int i = 0; i < p->buffers.count; i++) e->buffers[i].is_needed = false;
  for (int i = 0; i < p->graph->outputs.count; i++) {
    if (e->outputs[i].is_skipped) continue;
    e->buffers[p->outputs[i].buffer].is_needed = true;
    needs_sizes |= !has_sizes_of_base(&p->outputs[i].view);
  }
  e->skipped_at_end = 0;
  for (int i = p->steps.count - 1; i >= 0; i--) {
    const plan_step *planned = &p->steps.items[i];
    bound_step *bound = &e->steps[i];
    bound->is_skipped =
        !(planned->defines_dims && needs_sizes) && !writes_needed_buffer(e, planned);
    if (bound->is_skipped) {
      bound->timing = (step_timing){0};
      e->skipped_at_end += i == p->steps.count - 1 - e->skipped_at_end;
      continue;
    }
    needs_sizes = true;
    for (int k = 0; k < planned->step->input_count; k++) {
      if (planned->buffers[k] >= 0) e->buffers[planned->buffers[k]].is_needed = true;
    }
  }
}

void demand_update(execution *e) {
  bool changed = false, skips_any = false;
  for (int i = 0; i < e->plan->graph->outputs.count; i++) {
    bound_output *output = &e->outputs[i];
    const bool is_skipped = output->is_unasked && !e->ties.of_output[i];
    changed |= is_skipped != output->is_skipped;
    skips_any |= is_skipped;
    output->is_skipped = is_skipped;
    output->given = is_skipped ? NULL : output->offered;
  }
  if (!changed) return;
  e->has_outputs = false;
  e->needs_team = true;
  if (skips_any) {
    mark_steps(e);
    return;
  }
  /* A step that no output needs may still check the sizes that it defines. */
  e->skipped_at_end = 0;
  for (int i = 0; i < e->plan->steps.count; i++) e->steps[i].is_skipped = false;
}

void execution_ask_for_outputs(execution *e, const size_t *indices, size_t count) {
  const graph *g = e->plan->graph;
  for (int i = 0; i < g->outputs.count; i++) e->outputs[i].is_unasked = indices != NULL;
  for (size_t i = 0; indices && i < count; i++) {
    const port_form *form = g->outputs.items[indices[i]].form;
    e->outputs[indices[i]].is_unasked = false;
    if (form) e->outputs[form->second].is_unasked = false;
  }
  demand_update(e);
}

bool execution_skips_output(const execution *e, int index) {
  return e->outputs[index].is_skipped;
}

void demand_copy(execution *to, const execution *from) {
  for (int i = 0; i < from->plan->graph->outputs.count; i++) {
    to->outputs[i].is_unasked = from->outputs[i].is_unasked;
  }
  demand_update(to);
}
