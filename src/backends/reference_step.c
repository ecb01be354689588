/* The step that runs a node on the reference evaluator. */
#include "backends/lowering.h"
#include "reference/reference.h"

static weft_status size_output(reference_call *reference, int index, int rank,
                               const int64_t *shape) {
  step_call *call = reference->context;
  return call->size_output(call, index, rank, shape);
}

weft_status reference_step_run(step_call *call) {
  const step *s = call->step;
  return reference_run(&(reference_call){s->node->op, call->options, s->input_count,
                                         s->output_count, call->inputs, call->outputs, size_output,
                                         call, call->state, call->strings});
}

void reference_step_release(step_call *call) {
  memory_free(*(void **)call->state);
}

static void trim_scratch(step_call *call) {
  memory_trim(*(void **)call->state, 0);
}

const step_kind reference_step_kind = {.name = "reference",
                                       .state_size = sizeof(void *),
                                       .run = reference_step_run,
                                       .release_state = reference_step_release,
                                       .trim_state = trim_scratch};

void lowering_add_reference_step(lowering *l, const node *n) {
  if (!reference_supports(n->op)) {
    graph_fail(l->graph, WEFT_NOT_SUPPORTED_ERROR, "%s cannot be run", op_get(n->op)->name);
  }
  lowering_add_dense_step(l, &reference_step_kind, n, 0);
}
