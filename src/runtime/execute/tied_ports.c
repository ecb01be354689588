/* An execution's tied inputs and outputs: making ties, and setting and reading their states. */
#include "runtime/execute/bind.h"
#include "runtime/execute/demand.h"
#include "runtime/execute/execution.h"
#include "runtime/execute/inputs.h"

static weft_status add_tie(execution *e, int output, int input, tied_state *shared) {
  tie *t = NULL;
  TRY(tie_set_add(&e->ties, output, input, shared, &t));
  if (t->kind == TIE_EXTENDED) e->steps[t->past.step].extends = t;
  if (t->kind != TIE_SWAPPED) e->buffers[e->plan->outputs[output].buffer].tie = t;
  e->outputs[output].offered = NULL;
  demand_update(e);
  e->has_outputs = false;
  bind_forget(e);
  return WEFT_OK;
}

weft_status execution_tie(execution *e, int output, int input) {
  TRY(tie_set_check(&e->ties, output, input));
  return add_tie(e, output, input, NULL);
}

weft_status execution_hand_down_ties(const step_call *call, execution *child) {
  const execution *e = call->execution;
  const step *s = call->step;
  for (int i = 0; i < e->ties.all.count; i++) {
    const tie *t = e->ties.all.items[i];
    if (t->kind != TIE_HANDED_DOWN || t->past.step != e->running_step) continue;
    int input = s->kind->nested_input(s, t->past.operand);
    if (child->ties.of_input[input]) continue;
    TRY(add_tie(child, t->present.operand - s->input_count, input, t->state));
  }
  return WEFT_OK;
}

bool execution_input_is_tied(const execution *e, int index) {
  return e->ties.of_input[index] != NULL;
}

int execution_tied_input(const execution *e, int output) {
  return e->ties.of_output[output] ? e->ties.of_output[output]->input : -1;
}

weft_status execution_set_state(execution *e, int input, const tensor *source) {
  tie *t = e->ties.of_input[input];
  TRY(inputs_check(e->plan->graph, input, source));
  TRY(state_assign(t->state, source));
  t->blank = e->inputs_bound = false;
  inputs_take(e, input, &t->state->now);
  return WEFT_OK;
}

weft_status execution_state(const execution *e, int input, const tensor **out_tensor) {
  const tie *t = e->ties.of_input[input];
  if (t->blank) {
    return error_set(WEFT_INVALID_STATE_ERROR, "input '%s' has no state until a run succeeds",
                     e->plan->graph->inputs.items[input].name);
  }
  const tensor *now = &t->state->now;
  bound_output *output = &e->outputs[t->output];
  TRY_ALLOC(memory_reserve(&output->block, tensor_bytes(now)));
  state_read(t->state, output->block);
  output->tensor = tensor_dense(now->type, now->rank, now->shape, output->block);
  *out_tensor = &output->tensor;
  return WEFT_OK;
}

void execution_reset_state(execution *e) {
  for (int i = 0; i < e->ties.all.count; i++) e->ties.all.items[i]->blank = true;
  e->inputs_bound = e->has_outputs = false;
}
