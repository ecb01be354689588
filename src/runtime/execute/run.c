/* Running: walking the list of steps. */
#include <stdio.h>
#include <string.h>

#include "runtime/execute/bind.h"
#include "runtime/execute/carry.h"
#include "runtime/execute/execution.h"
#include "runtime/execute/inputs.h"
#include "runtime/execute/overlap.h"
#include "runtime/execute/profile.h"
#include "runtime/ties/extension.h"

void execution_begin_watch(execution *e) {
  stop_begin(&e->scope, "run");
  stop_scope_add(&e->scope, &e->cancellation);
  if (e->stop) stop_scope_add(&e->scope, e->stop);
  if (!(e->timeout > 0)) return;
  stop_switch_set_timer(&e->timer, e->timeout);
  stop_scope_add(&e->scope, &e->timer);
}

weft_status execution_end_watch(execution *e, weft_status status) {
  if (status != WEFT_OK) e->cancellation.state = STOP_OFF;
  return stop_end(status);
}

weft_status execution_check_interrupt(execution *e) {
  return stop_check_scope(&e->root->scope);
}

static weft_status output_memory(execution *e, int index, size_t bytes, char **out_address) {
  bound_output *output = &e->outputs[index];
  if (e->ties.of_output[index]) {
    TRY_ALLOC(*out_address = tie_output_memory(e->ties.of_output[index], bytes));
    return WEFT_OK;
  }
  if (output->store) {
    TRY_ALLOC(*out_address = carry_output_memory(e, index, bytes));
    return WEFT_OK;
  }
  if (output->given && output->capacity < bytes) {
    return error_set(WEFT_TYPE_ERROR, "the buffer for output '%s' holds %zu bytes, expected %zu",
                     e->plan->graph->outputs.items[index].name, output->capacity, bytes);
  }
  *out_address = output->given ? output->given : bind_allocated_output(e, index, bytes);
  if (!*out_address) TRY_ALLOC(*out_address = memory_reserve(&output->block, bytes));
  return WEFT_OK;
}

/* A value whose rank the plan does not know is whole, and its shape came with its data. */
static tensor whole_tensor(const execution *e, int buffer) {
  const plan_buffer *planned = &e->plan->buffers.items[buffer];
  return planned->kind == BUFFER_INPUT ? e->inputs[planned->port] : *e->buffers[buffer].late;
}

/* Gives the first `count` operands of a step their addresses. */
static weft_status locate_operands(execution *e, int index, int count) {
  bound_step *bound = &e->steps[index];
  step_call *call = &bound->call;
  const int *buffers = e->plan->steps.items[index].buffers;
  for (int k = 0; k < count; k++) {
    if (buffers[k] < 0) continue;
    const plan_buffer *planned = &e->plan->buffers.items[buffers[k]];
    bound_buffer *b = &e->buffers[buffers[k]];
    if (planned->kind == BUFFER_OUTPUT && planned->first_step == index) {
      TRY(output_memory(e, planned->port, b->bytes, &b->address));
    }
    if (!planned->has_rank && k < call->step->input_count) {
      call->inputs[k] = whole_tensor(e, buffers[k]);
    }
    if (b->address) call->inputs[k].data = b->address + bound->offsets[k];
    if (call->places) call->places[k] = b->place;
  }
  call->scratch = e->scratch;
  call->thread_scratch = e->scratch ? (char *)e->scratch + call->scratch_bytes : NULL;
  return WEFT_OK;
}

/* The step's other inputs tell which rows it will write, and making room may move its first. */
static weft_status begin_extension(execution *e, int index) {
  const bound_step *bound = &e->steps[index];
  tie *t = bound->extends;
  TRY(locate_operands(e, index, bound->call.step->input_count));
  TRY(extension_begin_step(t, &bound->call));
  inputs_read_at(e, t->input, t->state->block);
  return WEFT_OK;
}

static weft_status run_step(execution *e, int index) {
  TRY(execution_check_interrupt(e));
  if (index >= e->bound_steps) TRY(bind_steps(e, index));
  bound_step *bound = &e->steps[index];
  if (bound->is_skipped) return WEFT_OK;
  if (bound->extends) TRY(begin_extension(e, index));
  if (bound->carries) TRY(carry_begin_step(e, index));
  if (bound->may_update) TRY(overlap_begin_update(e, index));
  const step *s = bound->call.step;
  TRY(locate_operands(e, index, s->input_count + s->output_count));
  e->running_step = index;
  const weft_status status = e->root->profiling ? profile_run_step(e, index)
                             : bound->idle      ? WEFT_OK
                                                : s->kind->run(&bound->call);
  if (status != WEFT_OK && status != WEFT_ABORT_ERROR)
    error_prefix_node(s->node->op, s->node->label);
  /* A step that was stopped has left its outputs unwritten, and nothing may read them. */
  return status == WEFT_OK && e->root->scope.cause ? stop_check() : status;
}

static weft_status finish_output(execution *e, int index) {
  const plan_output *planned = &e->plan->outputs[index];
  const plan_buffer *source = &e->plan->buffers.items[planned->buffer];
  const bound_buffer *b = &e->buffers[planned->buffer];
  bound_output *output = &e->outputs[index];
  if (planned->view.rank == RANK_UNKNOWN) {
    output->tensor = whole_tensor(e, planned->buffer);
  } else {
    TRY(bind_output(e, index, &output->tensor));
  }
  char *address = output->tensor.data = b->address;
  if (output->store) return carry_finish_output(e, index);
  if (e->lends_outputs) return WEFT_OK;
  tie *t = e->ties.of_output[index];
  bool keeps_late = t ? t->kind == TIE_HANDED_DOWN : !output->given;
  bool in_place = source->kind == BUFFER_OUTPUT ? source->port == index
                                                : source->kind == BUFFER_LATE && keeps_late;
  if (!in_place) {
    size_t bytes = tensor_bytes(&output->tensor);
    TRY(output_memory(e, index, bytes, &address));
    if (address != b->address) memcpy(address, b->address, bytes);
  }
  output->tensor.data = address;
  if (!t) return WEFT_OK;
  tie_stage(t, &output->tensor);
  if (e->parent) return WEFT_OK;
  const graph *g = e->plan->graph;
  return error_context(inputs_check(g, t->input, &output->tensor), "output '%s' is tied",
                       g->outputs.items[index].name);
}

static weft_status begin_ties(execution *e) {
  for (int i = 0; i < e->ties.all.count; i++) {
    tie *t = e->ties.all.items[i];
    TRY(tie_begin_run(t));
    inputs_read_at(e, t->input, t->state->block);
  }
  return WEFT_OK;
}

static void end_ties(execution *e, bool succeeded) {
  e->last_state_bytes_copied = e->overlap_bytes;
  for (int i = 0; i < e->ties.all.count; i++) {
    tie *t = e->ties.all.items[i];
    e->last_state_bytes_copied += tie_end_run(t, succeeded);
    if (succeeded) inputs_take(e, t->input, &t->state->next);
  }
}

static weft_status run_steps(execution *e) {
  const int count = e->plan->steps.count - e->skipped_at_end;
  /* A split for more threads than there are would repeat work, and for fewer would overrun its
   * scratch memory. */
  if (e->bound_threads != e->root->split_threads) bind_forget(e);
  e->bound_threads = e->root->split_threads;
  for (int i = 0; e->allocator.allocate && i < e->plan->graph->outputs.count; i++) {
    e->outputs[i].asked_bytes = 0;
  }
  TRY(inputs_bind(e));
  TRY(begin_ties(e));
  for (int i = 0; i < count; i++) TRY(run_step(e, i));
  if (count > 0 && e->plan->steps.items[count - 1].defines_dims)
    TRY(symbols_propagate(&e->symbols));
  for (int i = 0; i < e->plan->graph->outputs.count; i++) {
    if (!e->outputs[i].is_skipped) TRY(finish_output(e, i));
  }
  return WEFT_OK;
}

/* Nothing may be left in the queue even after a failure, whose message is the one to keep. */
static weft_status finish_queue(execution *e, weft_status status) {
  const device_memory_ops *memory = e->plan->options.device->ops->memory;
  if (status == WEFT_OK) return memory->finish(e->queue);
  char message[ERROR_MESSAGE_SIZE];
  (void)snprintf(message, sizeof message, "%s", weft_error_message());
  (void)memory->finish(e->queue);
  return error_set(status, "%s", message);
}

/* A model too small for threads would spend a tenth of its time on leasing them, and keep them from
 * other callers. So a run that repeats one which used none leases none. Should it have a parallel
 * job after all, that runs on this thread, and the next run has a team again. */
static bool lease_team(execution *e) {
  const bool leases = e->needs_team || !e->inputs_bound || e->plan->defines_dims ||
                      e->split_threads != e->plan->options.threads || e->split_threads == 1;
  if (leases) {
    e->threads = team_acquire(e->plan->options.threads);
    e->split_threads = e->threads.size;
  }
  e->threads.longest_job = NULL;
  e->threads.had_parallel_job = &e->needs_team;
  e->needs_team = false;
  return leases;
}

static weft_status run_root(execution *e) {
  execution_begin_watch(e);
  const bool has_lease = lease_team(e);
  string_pool_reset(&e->strings);
  e->profiled_runs += e->profiling;
  e->overlap_bytes = 0;
  weft_status status = overlap_begin_run(e);
  if (status == WEFT_OK) status = run_steps(e);
  if (status == WEFT_OK) status = overlap_check_run(e);
  if (e->queue) status = finish_queue(e, status);
  overlap_end_run(e);
  if (has_lease) team_release(&e->threads);
  /* A cancellation is spent on this run, even if it came in the last step or the run failed. */
  if (status == WEFT_OK) status = execution_check_interrupt(e);
  status = execution_end_watch(e, status);
  e->last_binding_seconds = e->binding_seconds;
  e->binding_seconds = 0;
  end_ties(e, status == WEFT_OK);
  return status;
}

static weft_status run_child(execution *e) {
  if (!e->parent->shares_buffers) return run_steps(e);
  weft_status status = overlap_begin_run(e);
  if (status == WEFT_OK) status = run_steps(e);
  overlap_end_run(e);
  return status;
}

weft_status execution_run(execution *e) {
  weft_status status = e->parent ? run_child(e) : run_root(e);
  e->has_run = true;
  e->has_outputs = status == WEFT_OK;
  e->inputs_bound &= status == WEFT_OK;
  return status;
}
