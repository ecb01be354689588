/* An execution's life, and its inputs, outputs and settings. */
#include "runtime/execute/execution.h"

#include "runtime/execute/bind.h"
#include "runtime/execute/inputs.h"
#include "runtime/execute/overlap.h"

static weft_status create_step(execution *e, const plan_step *planned, bound_step *bound) {
  const step *s = planned->step;
  int operands = s->input_count + s->output_count;
  tensor *tensors = ARENA_NEW(&e->memory, tensor, operands);
  void *state = arena_alloc(&e->memory, 1, s->kind->state_size);
  bound->offsets = ARENA_NEW(&e->memory, int64_t, operands);
  device_address *places =
      device_memory(s->device) ? ARENA_NEW(&e->memory, device_address, operands) : NULL;
  TRY_ALLOC(!e->memory.exhausted);
  for (int k = 0; k < operands; k++) {
    if (step_operand(s, k)->base) tensors[k].type = step_operand(s, k)->base->type;
  }
  const op_def *def = op_get(s->node->op);
  bool defines_options = planned->defines_dims && !s->kind->evaluates_options;
  if (!defines_options && !options_are_static(def->options, s->node->options)) {
    TRY_ALLOC(bound->options = arena_copy(&e->memory, s->node->options, 1, def->options_size));
    TRY_ALLOC(options_copy_lists(def->options, bound->options, &e->memory));
  }
  bound->call = (step_call){.step = s,
                            .inputs = tensors,
                            .outputs = tensors + s->input_count,
                            .options = bound->options ? bound->options : s->node->options,
                            .state = state,
                            .threads = &e->root->threads,
                            .execution = e,
                            .size_output = bind_late_output,
                            .binding = e->symbols.binding,
                            .places = places,
                            .queue = e->root->queue,
                            .strings = &e->root->strings};
  return WEFT_OK;
}

static weft_status create_parts(execution *e) {
  const plan *p = e->plan;
  const graph *g = p->graph;
  e->inputs = ARENA_NEW(&e->memory, tensor, g->inputs.count);
  e->outputs = ARENA_NEW(&e->memory, bound_output, g->outputs.count);
  e->buffers = ARENA_NEW(&e->memory, bound_buffer, p->buffers.count);
  e->steps = ARENA_NEW(&e->memory, bound_step, p->steps.count);
  e->stale = ARENA_NEW(&e->memory, bool, p->steps.count);
  e->input_copies = ARENA_NEW(&e->memory, input_copy, g->inputs.count);
  e->given = ARENA_NEW(&e->memory, given_buffer, g->outputs.count);
  TRY_ALLOC(!e->memory.exhausted);
  for (int i = 0; i < g->inputs.count; i++) e->inputs[i].rank = RANK_UNKNOWN;
  for (int i = g->outputs.count - 1; i >= 0; i--) {
    e->buffers[p->outputs[i].buffer].output = i + 1;
    e->outputs[i].tensor.type = e->outputs[i].foreseen.type = p->outputs[i].view.base->type;
  }
  for (int i = 0; i < p->buffers.count; i++) {
    const plan_buffer *b = &p->buffers.items[i];
    e->buffers[i].address = (char *)b->data;
    if (b->kind == BUFFER_LATE) TRY_ALLOC(e->buffers[i].late = ARENA_NEW(&e->memory, tensor, 1));
    if (b->kind != BUFFER_DEVICE_CONSTANT) continue;
    e->buffers[i].place = (device_address){p->device_constants, b->offset};
  }
  TRY(symbols_create(p, &e->memory, &e->symbols));
  TRY(tie_set_create(p, &e->memory, &e->ties));
  device *d = p->options.device;
  if (!e->parent && device_memory(d)) TRY(d->ops->memory->create_queue(d, &e->queue));
  for (int i = 0; i < p->steps.count; i++) TRY(create_step(e, &p->steps.items[i], &e->steps[i]));
  overlap_find_updaters(e);
  return WEFT_OK;
}

/* The link to `child` in the list that `e` belongs to; with NULL, the list's end. */
static execution **link_to(const execution *e, const execution *child) {
  execution **link = &e->parent->steps[e->parent_step].children;
  while (*link != child) link = &(*link)->sibling;
  return link;
}

weft_status execution_create(const plan *p, execution *parent, execution **out_execution) {
  *out_execution = NULL;
  execution *e = memory_alloc_zeroed(1, sizeof *e);
  TRY_ALLOC(e);
  e->plan = p;
  e->parent = parent;
  e->root = parent ? parent->root : e;
  if (parent) {
    e->in_loop = parent->in_loop;
    e->parent_step = parent->running_step;
    *link_to(e, NULL) = e;
    if (parent->plan->graph->dims == p->graph->dims) e->outer_symbols = &parent->symbols;
  }
  weft_status status = create_parts(e);
  if (status == WEFT_OK) {
    *out_execution = e;
  } else {
    execution_destroy(e);
  }
  return status;
}

void execution_destroy(execution *e) {
  if (!e) return;
  const plan *p = e->plan;
  device *d = p->options.device;
  if (e->parent) *link_to(e, e) = e->sibling;
  /* A child's launches may still wait in its root's queue. */
  if (e->parent && e->root->queue) (void)d->ops->memory->finish(e->root->queue);
  for (int i = 0; e->steps && i < p->steps.count; i++) {
    step_call *call = &e->steps[i].call;
    if (call->step && call->step->kind->release_state) call->step->kind->release_state(call);
    memory_free(e->steps[i].arena);
    memory_free(call->kept);
    if (e->steps[i].device_arena) d->ops->memory->free(d, e->steps[i].device_arena);
  }
  if (e->queue) d->ops->memory->destroy_queue(e->queue);
  for (int i = 0; e->buffers && i < p->buffers.count; i++) memory_free(e->buffers[i].block);
  for (int i = 0; e->outputs && i < p->graph->outputs.count; i++) memory_free(e->outputs[i].block);
  for (int i = 0; e->input_copies && i < p->graph->inputs.count; i++) {
    memory_free(e->input_copies[i].block);
  }
  string_pool_free(&e->strings);
  tie_set_free(&e->ties);
  memory_free(e->scratch);
  arena_free(&e->memory);
  memory_free(e);
}

weft_status execution_set_input(execution *e, int index, const tensor *input) {
  TRY(inputs_check(e->plan->graph, index, input));
  inputs_take(e, index, input);
  return WEFT_OK;
}

void execution_set_output(execution *e, int index, void *buffer, size_t capacity) {
  e->outputs[index].offered = buffer;
  e->outputs[index].given = e->outputs[index].is_skipped ? NULL : buffer;
  e->outputs[index].capacity = capacity;
  e->buffers[e->plan->outputs[index].buffer].place = (device_address){0};
  e->has_outputs = false;
}

void execution_set_allocator(execution *e, output_allocator allocator) {
  e->allocator = allocator;
}

/* A buffer that is also an input is for a child that knows of it before it runs. */
static void *allocate_in_parent(void *context, size_t index, size_t bytes) {
  const step_call *call = context;
  bound_buffer *b = running_output(call, (int)index);
  const execution *parent = call->execution;
  return b->tie || b->store || parent->shares_buffers ? NULL : bind_late_memory(call, b, bytes);
}

void execution_hand_down_outputs(step_call *call, execution *child) {
  child->allocator = (output_allocator){allocate_in_parent, call};
}

bool execution_input_can_stay(const execution *e, int index) {
  return e->queue && !e->plan->buffers.items[index].used_by_host;
}

bool execution_output_can_stay(const execution *e, int index) {
  return e->queue && !e->plan->buffers.items[e->plan->outputs[index].buffer].used_by_host;
}

void execution_place_input(execution *e, int index, device_address place) {
  e->buffers[index].place = place;
}

void execution_place_output(execution *e, int index, device_address place) {
  e->buffers[e->plan->outputs[index].buffer].place = place;
}

weft_status execution_output_shape(execution *e, int index, const tensor **out_tensor) {
  /* Symbols left by the last run's data must not pass for known ones. */
  const plan *p = e->plan;
  if (p->defines_dims && e->bound_steps > 0) e->inputs_bound = false;
  TRY(inputs_bind(e));
  tensor *t = &e->outputs[index].foreseen;
  const view *w = &p->outputs[index].view;
  int64_t offset;
  if (w->rank == RANK_UNKNOWN ||
      (p->defines_dims && !operand_bind(w, e->symbols.binding, t, &offset))) {
    return error_set(WEFT_INVALID_STATE_ERROR, "the shape of output '%s' depends on data",
                     p->graph->outputs.items[index].name);
  }
  *out_tensor = t;
  return bind_output(e, index, t);
}

const tensor *execution_output(const execution *e, int index) {
  return e->has_outputs && !e->outputs[index].is_skipped ? &e->outputs[index].tensor : NULL;
}

void execution_define(execution *e, dim symbol, int64_t size) {
  bind_symbol(e, symbol, size);
}

void **execution_output_block(const step_call *call, int index) {
  return &running_output(call, index)->block;
}

void execution_set_in_loop(execution *e, const execution *earlier, bool repeats) {
  e->in_loop |= repeats;
  e->lends_outputs = true;
  if (earlier) e->outer_symbols = &earlier->symbols;
}

void execution_begin_loop(execution *e, int first, int end) {
  e->first_steady = first;
  e->end_steady = end;
  for (int i = 0; i < e->plan->steps.count; i++) e->steps[i].call.kept_is_valid = false;
}

void execution_cancel(execution *e) {
  e->cancellation.state = STOP_ON;
}

void execution_set_timeout(execution *e, double seconds) {
  e->timeout = seconds;
}

void execution_set_stop(execution *e, stop_switch *stop) {
  e->stop = stop;
}

void execution_clear_settings(execution *e) {
  for (int i = 0; i < e->plan->graph->outputs.count; i++)
    e->outputs[i].given = e->outputs[i].offered = NULL;
  atomic_store_explicit(&e->cancellation.state, STOP_OFF, memory_order_relaxed);
  e->timeout = 0;
  e->allocator.allocate = NULL;
  e->has_outputs = e->profiling = false;
}

const plan *execution_plan(const execution *e) {
  return e->plan;
}

run_profile execution_run_profile(const execution *e) {
  return (run_profile){e->last_binding_seconds, e->last_state_bytes_copied};
}

void execution_set_profiling(execution *e, bool enabled) {
  e->profiling = enabled;
}
