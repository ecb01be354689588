#include "formats/translation/known_sizes.h"

#include "formats/translation/dim_walk.h"

static bool cover_dims(known_sizes *s) {
  while (s->binding.count < s->graph->dims->expressions.count) {
    if (!VECTOR_PUSH(&s->binding, DIM_UNBOUND))
      return graph_try(s->graph, WEFT_OUT_OF_MEMORY_ERROR);
    s->is_stale = true;
  }
  return true;
}

void sizes_learn(known_sizes *s, dim symbol, dim size) {
  if (!dim_is_symbol(s->graph->dims, symbol) || !cover_dims(s)) return;
  s->binding.items[dim_index(symbol)] = dim_is_static(size) ? size : DIM_UNBOUND;
  s->is_stale = true;
}

static bool refresh(known_sizes *s) {
  if (!cover_dims(s)) return false;
  if (s->is_stale) dim_evaluate(s->graph->dims, s->binding.items);
  s->is_stale = false;
  return true;
}

dim sizes_resolve(known_sizes *s, dim d) {
  if (dim_is_static(d) || !refresh(s)) return d;
  const int64_t known = dim_value(s->binding.items, d);
  return known == DIM_UNBOUND ? d : known;
}

void *sizes_resolve_options(known_sizes *s, const node *n) {
  const op_def *row = op_get(n->op);
  arena *memory = s->graph->memory;
  void *options = n->options ? arena_copy(memory, n->options, 1, row->options_size) : NULL;
  if (!options || !options_copy_lists(row->options, options, memory)) return NULL;
  for (const option_def *def = row->options; def && def->name; def++) {
    const int_list dims = option_dims(def, options);
    for (int i = 0; i < dims.count; i++) ((dim *)dims.items)[i] = sizes_resolve(s, dims.items[i]);
  }
  return options;
}

void sizes_check(known_sizes *s, const graph *body) {
  if (!graph_failed(s->graph) && refresh(s))
    graph_try(s->graph, graph_run_checks(body, s->binding.items));
}

bool has_fixed_sizes(const node *n) {
  bool is_fixed = options_are_static(op_get(n->op)->options, n->options);
  for (int i = 0; i < n->outputs.count; i++) is_fixed &= value_is_static(n->outputs.items[i]);
  return is_fixed;
}

void sizes_drop_unneeded(graph *g) {
  bool *is_read = ARENA_NEW(g->memory, bool, graph_value_count(g));
  node **needed = ARENA_NEW(g->memory, node *, g->nodes.count);
  if (graph_failed(g)) return;
  for (int i = 0; i < g->outputs.count; i++) is_read[g->outputs.items[i].value->id] = true;
  int count = 0;
  for (int i = g->nodes.count - 1; i >= 0; i--) {
    node *n = g->nodes.items[i];
    bool is_needed = false;
    for (int k = 0; k < n->outputs.count; k++) is_needed |= is_read[n->outputs.items[k]->id];
    if (!is_needed) continue;
    if (!has_fixed_sizes(n)) return;
    for (int k = 0; k < n->inputs.count; k++) {
      if (n->inputs.items[k]) is_read[n->inputs.items[k]->id] = true;
    }
    needed[count++] = n;
  }
  g->nodes.count = count;
  for (int i = 0; i < count; i++) g->nodes.items[i] = needed[count - 1 - i];
}
