/* Importing a graph's nodes in order. The branch of an If whose condition is known is walked in
 * place, as a further frame, so that a node in it can defer all that follows the If as well. */
#ifndef WEFT_FORMATS_ONNX_WALK_H
#define WEFT_FORMATS_ONNX_WALK_H

#include "formats/onnx/sequence_container.h"

/* What bounds one import, whose loop bodies are imported repeatedly, and its deferred parts. */
struct onnx_progress {
  int64_t nested_nodes; /* imported so far; a body's inputs and initializers count too */
  int deferrals;        /* that led to this import */
};

typedef struct {
  onnx_scope scope;
  const graph_proto *body;
  int next; /* the node in hand; in all but the last frame, the If of the frame after it */
} onnx_frame;

typedef struct {
  onnx_frame frames[ONNX_MAX_DEPTH + 1];
  int frame_count;
  const onnx_form *forms; /* of the first body's outputs; NULL if nothing may be deferred */
  bool blocked;           /* the walk failed because something had to be */
} onnx_walk;

/* Starts on `body`, in the graph of `outer`. The caller binds the first frame's own names. */
void onnx_walk_begin(onnx_walk *walk, const onnx_scope *outer, const graph_proto *body,
                     const onnx_form *forms);

/* Adds a frame for a branch of the node in hand, with no names bound. */
onnx_frame *onnx_walk_enter(onnx_walk *walk, const graph_proto *branch);

/* Imports all that is left, stores an item for each output, and frees the walk. A failure, even an
 * earlier one, is returned, and leaves the graph usable. */
weft_status onnx_walk_finish(onnx_walk *walk, onnx_item *out_results);

/* Imports the model's own graph, whose inputs and initializers `scope` binds, and binds its
 * outputs. */
weft_status onnx_import_nodes(onnx_scope *scope, const graph_proto *body);

#endif
