#include "runtime/overwrite.h"

int *overwrite_find_last_readers(const plan *p) {
  int *last = memory_alloc_zeroed((size_t)graph_value_count(p->graph), sizeof *last);
  for (int i = 0; last && i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    for (int k = 0; k < s->input_count; k++) {
      if (s->inputs[k].base) last[s->inputs[k].base->id] = i;
    }
  }
  for (int i = 0; last && i < p->graph->outputs.count; i++) {
    last[p->outputs[i].view.base->id] = p->steps.count;
  }
  return last;
}

/* Whether the view is all of its base, in order, and has the elements of `like`. */
static bool fills_base(graph *g, const view *w, const view *like) {
  if (w->rank != like->rank || w->offset != 0 || w->base->type != like->base->type) return false;
  for (int axis = 0; axis < w->rank; axis++) {
    if (w->shape[axis] != like->shape[axis]) return false;
  }
  return view_is_dense(g, w) && dim_product(g->dims, w->shape, w->rank) == value_count(g, w->base);
}

static int readings_of(const step *s, const value *v) {
  int count = 0;
  for (int k = 0; k < s->input_count; k++) count += s->inputs[k].base == v;
  return count;
}

int overwrite_choose_input(const plan *p, const int *last_readers, int index) {
  const plan_step *entry = &p->steps.items[index];
  const step *s = entry->step;
  const view *out = s->outputs;
  if (!s->overwritable || last_readers[out->base->id] == p->steps.count ||
      !fills_base(p->graph, out, out)) {
    return -1;
  }
  for (int k = 0; s->overwritable >> k; k++) {
    const view *in = &s->inputs[k];
    if (s->overwritable >> k & 1 && last_readers[in->base->id] == index &&
        p->buffers.items[entry->buffers[k]].kind == BUFFER_ARENA && readings_of(s, in->base) == 1 &&
        fills_base(p->graph, in, out)) {
      return k;
    }
  }
  return -1;
}
