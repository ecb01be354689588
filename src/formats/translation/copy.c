#include "formats/translation/copy.h"

#include <string.h>

#include "formats/translation/webnn.h"

typedef struct {
  value **values; /* by the source's ids */
} copier;

/* The keys stay in the source's arena. */
static bool copy_map(const map *from, map *to) {
  size_t bytes = memory_size(from->entries);
  if (bytes == 0) return true;
  void *entries = memory_alloc(bytes);
  if (entries) *to = (map){memcpy(entries, from->entries, bytes), from->count, from->capacity};
  return entries != NULL;
}

static weft_status copy_dims(const dim_table *from, dim_table *to) {
  for (int i = 0; i < from->expressions.count; i++) {
    TRY_ALLOC(VECTOR_PUSH(&to->expressions, from->expressions.items[i]));
  }
  TRY_ALLOC(copy_map(&from->interned, &to->interned) && copy_map(&from->named, &to->named));
  return WEFT_OK;
}

static value *copy_value(copier *c, graph *g, const value *v) {
  if (v && v->type == WEFT_STRING && g->fold == webnn_translate) {
    return graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
                      "'%s' is a tensor of strings, but only tensors of numbers can be converted",
                      v->name ? v->name : g->label);
  }
  if (v && !c->values[v->id]) c->values[v->id] = graph_share_constant(g, v);
  return v ? c->values[v->id] : NULL;
}

static void copy_body(copier *c, const graph *source, graph *g);

static void *copy_options(copier *c, graph *g, const node *n) {
  const op_def *row = op_get(n->op);
  if (!n->options) return NULL;
  void *options = arena_copy(g->memory, n->options, 1, row->options_size);
  for (const option_def *def = row->options; options && def && def->name; def++) {
    if (def->kind != OPTION_GRAPH) continue;
    graph **field = OPTION_FIELD(graph *, options, def), *nested = graph_create_nested(g);
    if (nested) copy_body(c, *field, nested);
    *field = nested;
  }
  return options;
}

static void copy_node(copier *c, graph *g, const node *n) {
  value_list inputs = {n->inputs.count, ARENA_NEW(g->memory, value *, n->inputs.count)};
  for (int i = 0; inputs.items && i < inputs.count; i++) {
    inputs.items[i] = copy_value(c, g, n->inputs.items[i]);
  }
  void *options = copy_options(c, g, n);
  g->label = n->label;
  value_list outputs = graph_apply(g, n->op, inputs, options);
  for (int i = 0; i < outputs.count; i++) {
    const value *original = n->outputs.items[i];
    c->values[original->id] = outputs.items[i];
    if (!outputs.items[i]->name) outputs.items[i]->name = original->name;
  }
}

static void copy_ports(const port *from, port *to, int count) {
  for (int i = 0; i < count; i++) {
    to[i].form = from[i].form;
    to[i].axis_names = from[i].axis_names;
  }
}

static void copy_body(copier *c, const graph *source, graph *g) {
  g->name = source->name;
  for (int i = 0; i < source->inputs.count; i++) {
    const port *input = &source->inputs.items[i];
    const value *v = input->value;
    c->values[v->id] = graph_input(g, input->name, v->type, v->rank, v->shape);
  }
  for (int i = 0; i < source->nodes.count && !graph_failed(g); i++) {
    copy_node(c, g, source->nodes.items[i]);
  }
  g->label = "";
  for (int i = 0; i < source->outputs.count && !graph_failed(g); i++) {
    const port *output = &source->outputs.items[i];
    graph_output(g, output->name, copy_value(c, g, output->value));
  }
  if (graph_failed(g)) return;
  copy_ports(source->inputs.items, g->inputs.items, g->inputs.count);
  copy_ports(source->outputs.items, g->outputs.items, g->outputs.count);
  g->second_inputs = source->second_inputs;
  g->second_outputs = source->second_outputs;
  graph_prune(g);
}

static weft_status copy_tables(const graph *source, graph *g) {
  TRY(copy_dims(source->dims, g->dims));
  for (int i = 0; i < source->metadata.count; i++) {
    TRY_ALLOC(VECTOR_PUSH(&g->metadata, source->metadata.items[i]));
  }
  return WEFT_OK;
}

weft_status graph_copy_without_body(const graph *source, fold_function *fold, graph **out_copy) {
  TRY(graph_create(out_copy));
  (*out_copy)->fold = fold;
  weft_status status = copy_tables(source, *out_copy);
  if (status != WEFT_OK) graph_destroy(*out_copy);
  return status;
}

weft_status graph_copy(const graph *source, fold_function *translate, graph **out_copy) {
  TRY(graph_copy_without_body(source, translate, out_copy));
  graph *g = *out_copy;
  copier c = {ARENA_NEW(g->memory, value *, graph_value_count(source))};
  if (c.values) copy_body(&c, source, g);
  weft_status status = graph_take_status(g);
  if (status != WEFT_OK) graph_destroy(g);
  return status;
}

graph *node_nested_graph(const node *n, int index) {
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    if (def->kind == OPTION_GRAPH && index-- == 0) return *OPTION_FIELD(graph *, n->options, def);
  }
  return NULL;
}
