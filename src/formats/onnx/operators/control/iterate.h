/* Building a loop node, for Loop and Scan. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_CONTROL_ITERATE_H
#define WEFT_FORMATS_ONNX_OPERATORS_CONTROL_ITERATE_H

#include "formats/onnx/control.h"

/* One iteration's inputs, as values of the graph of `scope`, which binds the loop's `names`. */
typedef struct {
  const onnx_scope *scope;
  value *index;
  item_list carried;
  value_list captured;
} onnx_iteration;

typedef struct {
  const onnx_scope *scope; /* where the node is added */
  dim limit;
  value *condition; /* NULL if only the limit ends the loop */
  item_list carried;
  int scan_count;
  name_list names; /* what the body reads from `scope` */
  value_list captured;
  /* Imports one iteration, and stores the next carried items and then the scans'. Gives the next
   * condition, or NULL. It is called until the carried shapes hold for every iteration. */
  value *(*import_iteration)(const void *context, const onnx_iteration *iteration,
                             onnx_item *out_results);
  const void *context;
} onnx_loop;

/* Stores the last carried items, then the scans. */
void onnx_build_loop(const onnx_loop *loop, onnx_item *out_results);

/* The forms of a body's outputs, of which the carried ones start at `first_carried`. */
onnx_form *onnx_iteration_forms(const onnx_iteration *iteration, const graph_proto *body,
                                int first_carried);

#endif
