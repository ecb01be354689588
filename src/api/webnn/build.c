/* Finishing a builder: its graph gets outputs, loses what they do not need, and is handed on. */
#include <string.h>

#include "api/network_handle.h"
#include "api/webnn/builder.h"
#include "api/webnn/graph_handle.h"
#include "base/stop.h"
#include "graph/compose.h"

static weft_status check_output(const weft_builder *b, const weft_named_operand *output,
                                map *names) {
  const char *name = output->name;
  value *v;
  TRY(builder_value(b, "an output", output->operand, &v));
  if (!name || !*name) return error_set(WEFT_TYPE_ERROR, "an output's name is empty");
  if (!v->producer)
    return error_set(WEFT_TYPE_ERROR,
                     "output '%s' is %s, expected an operator's result (identity gives one)", name,
                     v->data ? "a constant" : "an input");
  if (map_get(names, name, strlen(name)))
    return error_set(WEFT_TYPE_ERROR, "output '%s' is given twice", name);
  TRY_ALLOC(map_put(names, name, strlen(name), v));
  return WEFT_OK;
}

static weft_status check_outputs(weft_builder *b, const weft_named_operand *outputs, size_t count) {
  TRY(builder_check(b));
  if (count == 0) return error_set(WEFT_TYPE_ERROR, "there are no outputs");
  API_REQUIRE(outputs);
  map names = {0};
  weft_status status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < count; i++)
    status = check_output(b, &outputs[i], &names);
  map_free(&names);
  return status;
}

static void drop_unused_inputs(graph *g) {
  int kept = 0;
  for (int i = 0; i < g->inputs.count; i++)
    if (g->inputs.items[i].value->uses > 0) g->inputs.items[kept++] = g->inputs.items[i];
  g->inputs.count = kept;
}

/* `missing` has, for each expression, the name of a symbol in it that no input defines, or NULL. */
static const char *first_missing(const char *const *missing, const dim *dims, int count) {
  for (int i = 0; i < count; i++)
    if (!dim_is_static(dims[i]) && missing[dim_index(dims[i])]) return missing[dim_index(dims[i])];
  return NULL;
}

static void find_missing_symbols(const graph *g, const char **missing) {
  const dim_expression *expressions = g->dims->expressions.items;
  int count = g->dims->expressions.count;
  for (int i = 0; i < count; i++) missing[i] = expressions[i].name;
  for (int i = 0; i < g->inputs.count; i++) {
    const value *input = g->inputs.items[i].value;
    for (int axis = 0; axis < input->rank; axis++)
      if (!dim_is_static(input->shape[axis])) missing[dim_index(input->shape[axis])] = NULL;
  }
  for (int i = 0; i < count; i++) {
    const dim_expression *e = &expressions[i];
    if (!missing[i]) missing[i] = first_missing(missing, e->operands, COUNT_OF(e->operands));
    for (int k = 0; !missing[i] && k < e->term_count; k++)
      missing[i] = first_missing(missing, e->terms[k].factors, DIM_MAX_FACTORS);
  }
}

/* Only a dispatch's inputs give dynamic dimensions their sizes. */
static weft_status check_symbols(graph *g) {
  const char **missing = ARENA_NEW(g->memory, const char *, g->dims->expressions.count);
  TRY_ALLOC(missing);
  find_missing_symbols(g, missing);
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
      int_list sizes = option_dims(def, n->options);
      const char *name = first_missing(missing, sizes.items, sizes.count);
      if (!name) continue;
      error_format("%s uses dimension '%s', which none of the graph's inputs has", def->name, name);
      error_prefix_node(n->op, n->label);
      return WEFT_TYPE_ERROR;
    }
  }
  return WEFT_OK;
}

/* A network has WebNN's output types. A compiled graph writes a bool straight into its uint8
 * tensor, since the bytes are the same and a cast would be another pass over them. */
static weft_status close_graph(const weft_builder *b, const weft_named_operand *outputs,
                               size_t count, bool keep_bools) {
  graph *g = b->graph;
  for (size_t i = 0; i < count; i++) {
    value *v = builder_entry(b, outputs[i].operand)->value;
    graph_output(g, outputs[i].name, keep_bools ? v : op_cast(g, v, shown_type(v->type)));
  }
  TRY(graph_take_status(g));
  graph_prune(g);
  drop_unused_inputs(g);
  return check_symbols(g);
}

/* Spends the builder, unless the outputs are refused. */
static weft_status take_graph(weft_builder *b, const weft_named_operand *outputs, size_t count,
                              bool keep_bools, graph **out_graph) {
  mutex_lock(&b->lock);
  weft_status status = check_outputs(b, outputs, count);
  if (status == WEFT_OK) {
    status = close_graph(b, outputs, count, keep_bools);
    if (status == WEFT_OK) {
      *out_graph = b->graph;
    } else {
      graph_destroy(b->graph);
    }
    b->graph = NULL;
  }
  mutex_unlock(&b->lock);
  return status;
}

weft_status weft_builder_build(weft_builder *builder, const weft_named_operand *outputs,
                               size_t count, weft_graph **out_graph) {
  API_CLEAR(out_graph);
  API_REQUIRE(builder);
  if (!builder->context)
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "the builder has no context, so it can only make a network");
  graph *g = NULL;
  TRY(take_graph(builder, outputs, count, true, &g));
  return STOPPABLE_LOAD(graph_handle_create(builder->context, g, out_graph));
}

weft_status weft_builder_build_network(weft_builder *builder, const weft_named_operand *outputs,
                                       size_t count, weft_network **out_network) {
  API_CLEAR(out_network);
  API_REQUIRE(builder);
  graph *g = NULL;
  TRY(take_graph(builder, outputs, count, false, &g));
  return network_from_graph(g, out_network);
}
