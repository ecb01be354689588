#include "formats/onnx/control.h"

#include "base/memory.h"
#include "formats/onnx/walk.h"

const graph_proto *onnx_body(onnx_node *n, const char *name) {
  static const graph_proto empty = {.name = ""};
  onnx_require_attribute(n, name);
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_GRAPH);
  const graph_proto *body = attribute ? attribute->graph : &empty;
  for (int i = 0; i < body->output_count; i++) {
    if (*body->outputs[i].name) continue;
    graph_fail(n->graph, WEFT_DATA_ERROR, "output %d of %s has no name", i, name);
  }
  return body;
}

onnx_item onnx_ranked_item(onnx_node *n, int index) {
  onnx_item item = onnx_input_item(n, index);
  for (int i = 0; item.container && i < item.container->parts.count; i++) {
    if (item.container->parts.items[i]->rank == RANK_UNKNOWN) onnx_need_shape(n, index);
  }
  return item;
}

onnx_form *onnx_declared_forms(graph *g, const graph_proto *body) {
  onnx_form *forms = ARENA_NEW(g->memory, onnx_form, body->output_count);
  for (int i = 0; forms && i < body->output_count; i++)
    forms[i] = onnx_declared_form(&body->outputs[i].type);
  return forms;
}

bool onnx_check_arguments(graph *g, const graph_proto *body, int count) {
  /* Old models list their initializers as further inputs. */
  int required = body->input_count;
  while (required > count && body->inputs[required - 1].has_default) required--;
  if (required != count) {
    graph_fail(g, WEFT_TYPE_ERROR, "graph '%s' has %d inputs, expected %d", body->name, required,
               count);
  }
  return !graph_failed(g);
}

bool onnx_call_body(const onnx_scope *outer, const graph_proto *body, item_list arguments,
                    const onnx_form *forms, onnx_item *out_results) {
  graph *g = outer->graph;
  if (!onnx_check_arguments(g, body, arguments.count)) return false;
  outer->progress->nested_nodes += (int64_t)arguments.count + body->initializer_count;
  /* Forty of these would fill the stack that musl gives a thread. */
  onnx_walk *walk = memory_alloc(sizeof *walk);
  if (!walk) {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
    return false;
  }
  onnx_walk_begin(walk, outer, body, forms);
  onnx_bind_initializers(&walk->frames[0].scope, body);
  for (int i = 0; i < arguments.count; i++)
    onnx_bind(&walk->frames[0].scope, body->inputs[i].name, arguments.items[i]);
  graph_try(g, onnx_walk_finish(walk, out_results));
  const bool blocked = walk->blocked;
  memory_free(walk);
  return blocked;
}

value *onnx_tensor_result(graph *g, onnx_item result) {
  if (result.tensor) return result.tensor;
  return graph_fail(g, WEFT_TYPE_ERROR, "the body gives %s, expected a tensor",
                    onnx_item_noun(result));
}

bool onnx_nest_open(onnx_nest *nest, const onnx_scope *outer) {
  graph *nested = graph_create_nested(outer->graph);
  *nest = (onnx_nest){.scope = {nested, outer->model, .progress = outer->progress}};
  if (nested) nested->label = outer->graph->label;
  return nested != NULL;
}

void onnx_nest_close(onnx_nest *nest) {
  onnx_scope_free(&nest->scope);
  VECTOR_FREE(&nest->operands);
}

value *onnx_nest_input(onnx_nest *nest, value *operand, int rank, const dim *shape) {
  graph *g = nest->scope.graph;
  if (!VECTOR_PUSH(&nest->operands, operand)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  return graph_input(g, operand->name ? operand->name : "", operand->type, rank, shape);
}

value *onnx_nest_capture(onnx_nest *nest, value *outer) {
  graph *g = nest->scope.graph;
  if (outer->data) return graph_share_constant(g, outer);
  const node *dims = value_made_by(outer, OP_DIMS);
  if (dims) return graph_op(g, OP_DIMS, (value_list){0}, dims->options);
  return onnx_nest_input(nest, outer, outer->rank, outer->shape);
}

void onnx_nest_capture_names(onnx_nest *nest, const onnx_scope *outer, name_list names) {
  graph *g = nest->scope.graph;
  for (int i = 0; i < names.count; i++) {
    /* Both branches may list a name. With two inputs for it, neither could be updated in place. */
    const onnx_item earlier = onnx_lookup(&nest->scope, names.items[i]);
    if (earlier.tensor || earlier.container) continue;
    onnx_item item = onnx_lookup(outer, names.items[i]);
    value_list parts = onnx_parts(&item);
    value **captured = ARENA_NEW(g->memory, value *, parts.count);
    if (graph_failed(g)) return;
    for (int k = 0; k < parts.count; k++) captured[k] = onnx_nest_capture(nest, parts.items[k]);
    onnx_bind(&nest->scope, names.items[i], onnx_with_parts(g, item, captured));
  }
}

void onnx_output_parts(graph *g, const char *name, onnx_item item) {
  value_list parts = onnx_parts(&item);
  for (int i = 0; i < parts.count; i++) graph_output(g, name, parts.items[i]);
}
