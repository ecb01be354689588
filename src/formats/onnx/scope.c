#include "formats/onnx/scope.h"

#include <string.h>

#include "formats/onnx/node.h"

void onnx_scope_free(onnx_scope *scope) {
  map_free(&scope->names);
}

void onnx_bind(onnx_scope *scope, const char *name, onnx_item item) {
  graph *g = scope->graph;
  if (graph_failed(g)) return;
  onnx_item *kept = arena_copy(g->memory, &item, 1, sizeof item);
  if (!kept || !map_put(&scope->names, name, strlen(name), kept)) {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  if (item.tensor && !item.tensor->name) item.tensor->name = name;
}

onnx_item onnx_lookup(const onnx_scope *scope, const char *name) {
  for (; scope && *name; scope = scope->outer) {
    const onnx_item *item = map_get(&scope->names, name, strlen(name));
    if (item) return *item;
  }
  return (onnx_item){0};
}

void onnx_bind_initializers(onnx_scope *scope, const graph_proto *body) {
  for (int i = 0; i < body->initializer_count; i++) {
    const stored_tensor *stored = body->initializers[i];
    onnx_bind(scope, stored->name,
              (onnx_item){graph_share_constant(scope->graph, stored->constant)});
  }
}

weft_status onnx_import_nodes(onnx_scope *scope, const graph_proto *body, int first) {
  graph *g = scope->graph;
  const char *label = g->label;
  weft_status status = graph_take_status(g);
  for (int i = first; i < body->node_count && status == WEFT_OK; i++) {
    onnx_node n = {.scope = scope, .proto = body->nodes[i]};
    onnx_node_import(&n);
    status = graph_take_status(g);
    if (status != WEFT_OK) error_prefix("%s node '%s'", n.proto->op_type, n.proto->label);
  }
  g->label = label;
  return status;
}
