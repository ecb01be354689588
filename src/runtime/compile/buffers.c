#include "runtime/compile/buffers.h"

#include "runtime/compile/constants.h"
#include "runtime/compile/transfer.h"

static void find_last_readers(const plan *p, value_notes *notes) {
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    for (int k = 0; k < s->input_count; k++) {
      if (s->inputs[k].base) note_of(notes, s->inputs[k].base)->last_reader = i;
    }
  }
  for (int i = 0; i < p->graph->outputs.count; i++) {
    note_of(notes, p->outputs[i].view.base)->last_reader = p->steps.count;
  }
}

static int readings_of(const step *s, const value *v) {
  int count = 0;
  for (int k = 0; k < s->input_count; k++) count += s->inputs[k].base == v;
  return count;
}

/* The input whose buffer output 0 of step `index` can take over, or -1. The step's writes then meet
 * lines that its reads have just brought into the cache. */
static int input_to_overwrite(const plan *p, value_notes *notes, int index) {
  const plan_step *entry = &p->steps.items[index];
  const step *s = entry->step;
  const view *out = s->outputs;
  if (!s->overwritable || note_of(notes, out->base)->last_reader == p->steps.count ||
      !view_is_dense(p->graph, out) || !view_covers_base(p->graph, out)) {
    return -1;
  }
  for (int k = 0; s->overwritable >> k; k++) {
    const view *in = &s->inputs[k];
    if (s->overwritable >> k & 1 && note_of(notes, in->base)->last_reader == index &&
        p->buffers.items[entry->buffers[k]].kind == BUFFER_ARENA && readings_of(s, in->base) == 1 &&
        in->base->type == out->base->type && view_same_layout(in, out) &&
        view_covers_base(p->graph, in)) {
      return k;
    }
  }
  return -1;
}

/* Finds or adds the buffer of `v`, and makes it live at step `at`. */
static weft_status use_buffer(plan *p, value_notes *notes, const value *v, bool on_device, int at,
                              int *out_index) {
  int *known = &note_of(notes, v)->buffers[on_device];
  const step *s = at < p->steps.count ? p->steps.items[at].step : NULL;
  if (*known == 0) {
    buffer_kind kind = BUFFER_ARENA;
    if (v->data) kind = BUFFER_CONSTANT;
    if (v->producer && op_get(v->producer->op)->flags & OP_DEFINES_DIMS) kind = BUFFER_LATE;
    if (on_device) kind = v->data ? BUFFER_DEVICE_CONSTANT : BUFFER_DEVICE_ARENA;
    TRY_ALLOC(VECTOR_PUSH(&p->buffers, (plan_buffer){kind, v, .first_step = at}));
    *known = p->buffers.count;
  }
  *out_index = *known - 1;
  plan_buffer *b = &p->buffers.items[*out_index];
  b->last_step = at;
  b->used_by_host |= s && !device_memory(s->device);
  b->needs_alignment |= b->kind == BUFFER_CONSTANT && constant_needs_alignment(v, s);
  return WEFT_OK;
}

static weft_status assign_buffers(plan *p, value_notes *notes) {
  const graph *g = p->graph;
  for (int i = 0; i < g->inputs.count; i++) {
    const value *v = g->inputs.items[i].value;
    TRY_ALLOC(VECTOR_PUSH(&p->buffers, (plan_buffer){BUFFER_INPUT, v, i}));
    note_of(notes, v)->buffers[false] = p->buffers.count;
  }
  for (int i = 0; i < p->steps.count; i++) {
    plan_step *entry = &p->steps.items[i];
    const step *s = entry->step;
    for (int k = 0; k < s->input_count + s->output_count; k++) {
      const value *base = step_operand(s, k)->base;
      entry->buffers[k] = -1;
      int spare = k == s->input_count ? input_to_overwrite(p, notes, i) : -1;
      if (spare >= 0) note_of(notes, base)->buffers[false] = entry->buffers[spare] + 1;
      if (base) TRY(use_buffer(p, notes, base, transfer_is_on_device(s, k), i, &entry->buffers[k]));
    }
  }
  for (int i = 0; i < g->outputs.count; i++) {
    plan_output *output = &p->outputs[i];
    TRY(use_buffer(p, notes, output->view.base, false, p->steps.count, &output->buffer));
    plan_buffer *b = &p->buffers.items[output->buffer];
    b->used_by_host |= b->kind != BUFFER_ARENA;
    if (b->kind != BUFFER_ARENA) continue;
    b->kind = BUFFER_OUTPUT;
    b->port = i;
  }
  return WEFT_OK;
}

weft_status buffers_assign(plan *p, value_notes *notes) {
  find_last_readers(p, notes);
  TRY(assign_buffers(p, notes));
  for (int i = 0; i < p->buffers.count; i++) {
    if (p->buffers.items[i].kind == BUFFER_CONSTANT) constant_keep(p, &p->buffers.items[i]);
  }
  return graph_take_status(p->graph);
}

int buffers_before(const plan *p, int index) {
  int low = 0, high = p->buffers.count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (p->buffers.items[middle].first_step < index) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}
