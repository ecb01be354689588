/* Loops whose body is a composition, for operators that work one step at a time. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_CONTROL_REPEAT_H
#define WEFT_FORMATS_ONNX_OPERATORS_CONTROL_REPEAT_H

#include "formats/onnx/operators/compose.h"

enum { REPEAT_MOST_VALUES = 16 };

/* Carried and captured values may be NULL, and are then NULL in the body too. */
typedef struct {
  dim limit;
  value_list carried;  /* which each iteration replaces */
  int scan_count;      /* of further results, which are stacked along a new first axis */
  value_list captured; /* all else that the body reads */
  /* Composes the iteration `index` in `g`. `state` has the carried values, and gets the next ones
   * and then the scans'. */
  void (*body)(graph *g, const void *context, value *index, value *const *captured, value **state);
  const void *context;
} repetition;

/* Stores the last carried values, then the scans; after a failure, placeholders. */
void onnx_repeat(onnx_node *n, const repetition *loop, value **out_state);

#endif
