#include "runtime/execute/handover.h"

#include "runtime/execute/demand.h"
#include "runtime/execute/inputs.h"
#include "runtime/execute/overlap.h"

const tensor *handover_input(const execution *e, int index) {
  const tie *t = e->ties.of_input[index];
  if (!t) return &e->inputs[index];
  return t->blank ? NULL : &t->state->now;
}

int handover_tied_output(const execution *e, int input) {
  return e->ties.of_input[input] ? e->ties.of_input[input]->output : -1;
}

static weft_status copy_tie(execution *to, const execution *from, const tie *t) {
  if (!to->ties.of_input[t->input]) TRY(execution_tie(to, t->output, t->input));
  to->ties.of_input[t->input]->blank = true;
  if (t->blank) return WEFT_OK;
  const tensor *state;
  TRY(execution_state(from, t->input, &state));
  return execution_set_state(to, t->input, state);
}

weft_status handover_copy(execution *to, const execution *from) {
  const graph *g = from->plan->graph;
  to->inputs_bound = to->has_outputs = false;
  to->cancellation.state = STOP_OFF;
  to->stop = from->stop;
  to->timeout = from->timeout;
  to->allocator = from->allocator;
  to->profiling = from->profiling;
  for (int i = 0; i < g->inputs.count; i++) {
    if (from->ties.of_input[i]) {
      TRY(copy_tie(to, from, from->ties.of_input[i]));
    } else if (tensor_present(&from->inputs[i])) {
      TRY(overlap_set_input(to, i, &from->inputs[i]));
    }
  }
  for (int i = 0; i < g->outputs.count; i++) {
    execution_set_output(to, i, from->outputs[i].offered, from->outputs[i].capacity);
  }
  demand_copy(to, from);
  return WEFT_OK;
}

void handover_cancellation(execution *to, execution *from) {
  if (atomic_exchange(&from->cancellation.state, STOP_OFF)) execution_cancel(to);
}

weft_status handover_check_inputs(execution *e) {
  return inputs_bind(e);
}
