#include "graph/surgery.h"

#include "graph/nest.h"

static node *append_node(graph *g, node like, value_list inputs) {
  like.inputs.count = inputs.count;
  like.inputs.items =
      (value **)arena_copy(g->memory, (void *)inputs.items, inputs.count, sizeof(value *));
  like.outputs.items = ARENA_NEW(g->memory, value *, like.outputs.count);
  node *n = arena_copy(g->memory, &like, 1, sizeof like);
  return !graph_failed(g) && graph_allocated(g, VECTOR_PUSH(&g->nodes, n)) ? n : NULL;
}

value_list graph_clone_node(graph *g, const node *n, value_list inputs) {
  node *clone = append_node(g, *n, inputs);
  for (int i = 0; clone && i < n->outputs.count; i++) {
    const value *old = n->outputs.items[i];
    value *v = clone->outputs.items[i] = graph_new_value(g, old->type, old->rank, old->shape);
    if (!v) {
      g->nodes.count--;
      return (value_list){0};
    }
    v->producer = clone;
    v->name = old->name;
  }
  return clone ? clone->outputs : (value_list){0};
}

void graph_redefine(graph *g, value *v, value *source) {
  node *n = append_node(g, (node){OP_IDENTITY, .outputs = {1}, .label = ""}, VALUES(source));
  if (!n) return;
  n->outputs.items[0] = v;
  v->producer = n;
}
