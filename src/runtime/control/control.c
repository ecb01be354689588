/* The steps that the runtime provides itself, whatever the device, and compiling with them. */
#include "graph/ops/dimensions.h"
#include "runtime/control/branch.h"
#include "runtime/control/deferred.h"
#include "runtime/control/loop.h"
#include "runtime/execute/execution.h"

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

static bool lower_control(lowering *l, const node *n, const plan_options *options) {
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

weft_status plan_compile(graph *g, const plan_options *options, plan **out_plan) {
  plan_options complete = *options;
  complete.lower_control = lower_control;
  return plan_build(g, &complete, out_plan);
}
