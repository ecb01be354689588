#include "runtime/control/control.h"

#include "graph/ops/dimensions.h"
#include "runtime/control/nested.h"

static weft_status run_read_dims(step_call *call) {
  int_list symbols = ((const read_dims_options *)call->step->node->options)->symbols;
  const tensor *input = &call->inputs[0];
  for (int i = 0; i < symbols.count; i++) {
    int64_t x = dim_from_int(element_int(input->type, input->data, i));
    execution_define(call->execution, symbols.items[i], x);
  }
  return WEFT_OK;
}

static const step_kind read_dims_kind = {.name = "readDims", .run = run_read_dims};

bool control_lower(lowering *l, const node *n, const plan_options *options) {
  switch (n->op) {
  case OP_READ_DIMS:
    lowering_add_dense_step(l, &read_dims_kind, n, 0);
    return true;
  case OP_IF:
    lower_if(l, n, options);
    return true;
  case OP_LOOP:
    lower_loop(l, n, options);
    return true;
  case OP_DEFERRED:
    lower_deferred(l, n, options);
    return true;
  default:
    return false;
  }
}
