#include "formats/onnx/scope.h"

#include <string.h>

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
