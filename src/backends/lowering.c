#include "backends/lowering.h"

step *lowering_new_step(lowering *l, const step_kind *kind, const node *n, int input_count,
                        int output_count, size_t compiled_bytes) {
  graph *g = l->graph;
  step *s = ARENA_NEW(g->memory, step, 1);
  view *views = ARENA_NEW(g->memory, view, input_count + output_count);
  void *compiled = arena_alloc(g->memory, 1, compiled_bytes);
  if (graph_failed(g)) return NULL;
  for (int i = 0; i < input_count + output_count; i++) views[i] = view_whole(g, NULL);
  *s = (step){kind, n, l->device, compiled, input_count, output_count, views, views + input_count};
  return s;
}

step *lowering_add_step(lowering *l, const step_kind *kind, const node *n, int input_count,
                        int output_count, size_t compiled_bytes) {
  step *s = lowering_new_step(l, kind, n, input_count, output_count, compiled_bytes);
  if (!s || VECTOR_PUSH(&l->steps, s)) return s;
  graph_try(l->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return NULL;
}

step *lowering_add_dense_step(lowering *l, const step_kind *kind, const node *n,
                              size_t compiled_bytes) {
  step *s = lowering_add_step(l, kind, n, n->inputs.count, n->outputs.count, compiled_bytes);
  if (!s) return NULL;
  for (int i = 0; i < s->input_count; i++) {
    s->inputs[i] = view_dense(l->graph, n->inputs.items[i]);
  }
  for (int i = 0; i < s->output_count; i++) {
    s->outputs[i] = view_whole(l->graph, n->outputs.items[i]);
  }
  return s;
}
