#include "runtime/control/nested.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/execute/carry.h"

weft_status nested_condition(const tensor *condition, bool *out_holds) {
  if (tensor_count(condition) != 1) {
    return error_set(WEFT_TYPE_ERROR, "the condition has %" PRId64 " elements, expected 1",
                     tensor_count(condition));
  }
  *out_holds = element_int(condition->type, condition->data, 0) != 0;
  return WEFT_OK;
}

weft_status nested_copy_output(step_call *call, int index, const tensor *source) {
  TRY(call->size_output(call, index, source->rank, source->shape));
  size_t bytes = tensor_bytes(source);
  void *place = call->outputs[index].data;
  if (bytes > 0 && place && place != source->data) memcpy(place, source->data, bytes);
  return WEFT_OK;
}

/* Whether the inputs' shapes decide the outputs'. */
static bool shapes_known_ahead(const plan *p) {
  if (p->defines_dims) return false;
  for (int i = 0; i < p->graph->outputs.count; i++) {
    if (p->graph->outputs.items[i].value->rank == RANK_UNKNOWN) return false;
  }
  return true;
}

static weft_status run_in_place(step_call *call, execution *child) {
  for (int i = 0; i < call->step->output_count; i++) {
    const tensor *shape = NULL;
    TRY(execution_output_shape(child, i, &shape));
    TRY(call->size_output(call, i, shape->rank, shape->shape));
    execution_set_output(child, i, call->outputs[i].data, tensor_bytes(shape));
  }
  return execution_run(child);
}

static weft_status run_and_size(step_call *call, execution *child) {
  execution_hand_down_outputs(call, child);
  TRY(execution_run(child));
  for (int i = 0; i < call->step->output_count; i++) {
    TRY(nested_copy_output(call, i, execution_output(child, i)));
  }
  return WEFT_OK;
}

weft_status nested_run(step_call *call, const plan *p, execution *child, const tensor *inputs) {
  TRY(execution_hand_down_ties(call, child));
  carry_hand_down(call, child);
  for (int i = 0; i < p->graph->inputs.count; i++) TRY(execution_set_input(child, i, &inputs[i]));
  TRY((shapes_known_ahead(p) ? run_in_place : run_and_size)(call, child));
  for (int i = 0; i < call->step->output_count; i++)
    carry_take_back(call, i, execution_output(child, i));
  return WEFT_OK;
}
