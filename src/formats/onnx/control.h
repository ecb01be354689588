/* What the importers of operators with nested graphs share. Failures are kept in the graph. */
#ifndef WEFT_FORMATS_ONNX_CONTROL_H
#define WEFT_FORMATS_ONNX_CONTROL_H

#include "formats/onnx/node.h"
#include "formats/onnx/sequence_container.h"

typedef struct {
  int count;
  const onnx_item *items;
} item_list;

/* A required graph attribute. After a failure, an empty graph. */
const graph_proto *onnx_body(onnx_node *n, const char *name);

/* Any kind of input. A sequence that holds a tensor of unknown rank defers the node. */
onnx_item onnx_ranked_item(onnx_node *n, int index);

/* The forms that a body declares for its outputs. */
onnx_form *onnx_declared_forms(graph *g, const graph_proto *body);

/* Fails unless the body takes `count` inputs. Gives whether the graph is still sound. */
bool onnx_check_arguments(graph *g, const graph_proto *body, int count);

/* Imports `body` into the graph of `outer`, and stores an item for each of its outputs. A part of
 * it may be deferred, given `forms` for those outputs. If that is NULL, such a part is a failure,
 * and only then is the result true. */
bool onnx_call_body(const onnx_scope *outer, const graph_proto *body, item_list arguments,
                    const onnx_form *forms, onnx_item *out_results);

/* A body's result, which must be a tensor. */
value *onnx_tensor_result(graph *g, onnx_item result);

/* A graph nested in another, with the values that it takes from there. */
typedef struct {
  onnx_scope scope;
  VECTOR(value *) operands; /* of the outer graph: one for each input of the nested one */
} onnx_nest;

/* False after a failure. Close it either way. */
bool onnx_nest_open(onnx_nest *nest, const onnx_scope *outer);
void onnx_nest_close(onnx_nest *nest);

/* A new input of this rank and shape, which `operand` feeds. */
value *onnx_nest_input(onnx_nest *nest, value *operand, int rank, const dim *shape);

/* An outer value as one of the nested graph: an input, unless its elements are known. */
value *onnx_nest_capture(onnx_nest *nest, value *outer);
void onnx_nest_capture_names(onnx_nest *nest, const onnx_scope *outer, name_list names);

/* Adds the item's tensors to the outputs of `g`. */
void onnx_output_parts(graph *g, const char *name, onnx_item item);

#endif
