/* What each ONNX name stands for during an import. */
#ifndef WEFT_FORMATS_ONNX_SCOPE_H
#define WEFT_FORMATS_ONNX_SCOPE_H

#include "formats/onnx/model_proto.h"

/* A sequence, a map or an optional. They exist only in the importer. */
typedef struct onnx_container onnx_container;

/* One of the two is set, or neither for a name that is absent. */
typedef struct {
  value *tensor;
  const onnx_container *container;
} onnx_item;

/* Start as `{graph, model, outer}`. */
typedef struct onnx_scope {
  graph *graph; /* where nodes are added */
  const model_proto *model;
  /* Searched after this one; may be NULL. Its values must belong to the same graph, so a scope on
   * a nested graph binds the body's `outer_names` itself. */
  const struct onnx_scope *outer;
  map names;
  struct onnx_progress *progress; /* set once nodes are being imported */
} onnx_scope;

void onnx_scope_free(onnx_scope *scope);

/* `name` must outlive the graph. A failure is kept in the graph. */
void onnx_bind(onnx_scope *scope, const char *name, onnx_item item);
onnx_item onnx_lookup(const onnx_scope *scope, const char *name);

/* Binds the body's initializers. Bind its inputs afterwards, so that they replace their defaults.
 */
void onnx_bind_initializers(onnx_scope *scope, const graph_proto *body);

#endif
