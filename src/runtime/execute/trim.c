/* Giving back the memory that recent runs have not needed. */
#include "runtime/execute/bind.h"
#include "runtime/execute/execution.h"

/* Binding reserves these blocks, and runs count on them until the next binding. An execution that
 * lies idle gives them up, and is then bound afresh. */
static void trim_steps(execution *e) {
  size_t scratch = 0;
  bool has_cut = false;
  for (int i = 0; i < e->plan->steps.count; i++) {
    bound_step *bound = &e->steps[i];
    step_call *call = &bound->call;
    if (bound->arena)
      has_cut |= memory_trim(bound->arena, e->has_run ? memory_last_asked(bound->arena) : 0);
    if (call->kept) has_cut |= memory_trim(call->kept, e->has_run ? call->kept_bytes : 0);
    if (scratch_bytes_of(call) > scratch) scratch = scratch_bytes_of(call);
    if (call->step->kind->trim_state) call->step->kind->trim_state(call);
    for (execution *child = bound->children; child; child = child->sibling) {
      execution_trim(child, true);
    }
  }
  has_cut |= memory_trim(e->scratch, e->has_run ? scratch : 0);
  if (has_cut && !e->has_run) bind_forget(e);
}

static void trim_ports(execution *e, bool is_current) {
  const graph *g = e->plan->graph;
  for (int i = 0; i < g->inputs.count; i++) {
    void *copy = e->input_copies[i].block;
    memory_trim(copy, !is_current || e->inputs[i].data == copy ? memory_last_asked(copy) : 0);
  }
  for (int i = 0; i < g->outputs.count; i++) memory_trim(e->outputs[i].block, 0);
  for (int i = 0; i < e->ties.all.count; i++) state_trim(&e->ties.all.items[i]->own_state);
}

void execution_trim(execution *e, bool is_current) {
  trim_steps(e);
  trim_ports(e, is_current);
  for (int i = 0; e->plan->defines_dims && i < e->plan->buffers.count; i++) {
    memory_trim(e->buffers[i].block, 0);
  }
  e->has_outputs &= e->has_run;
  e->has_run = false;
}
