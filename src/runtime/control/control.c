#include "runtime/control/control.h"

#include "graph/ops/dimensions.h"
#include "runtime/execution.h"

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
  (void)options;
  if (n->op != OP_READ_DIMS) return false;
  lowering_add_dense_step(l, &read_dims_kind, n, 0);
  return true;
}
