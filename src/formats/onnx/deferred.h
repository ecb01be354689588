/* Putting off the rest of an import until a run has told what one node needs to know. */
#ifndef WEFT_FORMATS_ONNX_DEFERRED_H
#define WEFT_FORMATS_ONNX_DEFERRED_H

#include "formats/onnx/node.h"
#include "formats/onnx/walk.h"
#include "graph/ops/control.h"

/* Whether the node, whose import failed, waits for something that a run would tell. */
bool onnx_can_defer(const onnx_node *n);

/* Adds a deferred node for all that the walk has left, from `n` on, and stores the outputs. */
weft_status onnx_defer_rest(const onnx_walk *walk, const onnx_node *n, onnx_item *out_results);

/* A name that the rest of a walk reads. */
typedef struct live_name {
  const char *name;
  onnx_item item;    /* its parts are constants, or stand-ins for inputs */
  const int *inputs; /* for each part, the number of the deferred node's input; -1 for a constant */
  const struct live_name *next;
} live_name;

typedef struct {
  const graph_proto *body;
  int next;
  const live_name *names;
} saved_frame;

/* A walk, saved in the arena of the graph that holds the deferred node. */
typedef struct {
  deferred_part part;
  const model_proto *model;
  const dim_table *dims; /* that `input_types` belong to */
  int deferrals;
  int input_count;
  const result_type *input_types;
  const char *const *input_names;
  int frame_count;
  saved_frame *frames;
  const onnx_form *forms;
  const bool *pending; /* for each of the first body's outputs, whether the rest computes it */
} saved_walk;

/* The `build` of a saved walk's part. */
weft_status onnx_resume_walk(const deferred_part *part, const tensor *inputs, graph *g);

#endif
