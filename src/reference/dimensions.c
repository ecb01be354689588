/* dims and range, which make tensors of sizes. */
#include "graph/ops/dimensions.h"

#include "reference/family.h"

static weft_status evaluate_dims(reference_call *call) {
  const dims_options *options = call->options;
  for (int i = 0; i < options->elements.count; i++) {
    set_int(&call->outputs[0], i, options->elements.items[i]);
  }
  return WEFT_OK;
}

static weft_status evaluate_range(reference_call *call) {
  const range_options *options = call->options;
  for (int64_t i = 0; i < options->count; i++) {
    set_int(&call->outputs[0], i, wrapping_add(options->start, wrapping_mul(i, options->step)));
  }
  return WEFT_OK;
}

evaluator *dimensions_evaluator(op_id op) {
  if (op == OP_DIMS) return evaluate_dims;
  return op == OP_RANGE ? evaluate_range : NULL;
}
