#include "runtime/execute/bind.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/processor.h"
#include "runtime/compile/buffers.h"
#include "runtime/compile/transfer.h"
#include "runtime/execute/carry.h"
#include "runtime/execute/placement.h"
#include "runtime/ties/extension.h"

weft_status bind_output(const execution *e, int index, tensor *out_tensor) {
  const char *name = e->plan->graph->outputs.items[index].name;
  int64_t offset, count;
  if (!operand_bind(&e->plan->outputs[index].view, e->symbols.binding, out_tensor, &offset)) {
    return error_set(WEFT_TYPE_ERROR, "the shape of output '%s' overflows or divides by 0", name);
  }
  /* An empty output may have no step that checked its sizes. */
  return error_context(shape_count(out_tensor->rank, out_tensor->shape, &count), "output '%s'",
                       name);
}

void bind_forget(execution *e) {
  for (int i = 0; i < e->plan->steps.count; i++) e->steps[i].bound_at = 0;
  e->inputs_bound = false;
}

static weft_status incomputable(void) {
  return error_set(WEFT_TYPE_ERROR, "a size overflows or divides by 0 for these inputs");
}

static weft_status size_buffer(execution *e, int index) {
  const value *v = e->plan->buffers.items[index].value;
  int64_t shape[MAX_RANK], count;
  for (int axis = 0; axis < v->rank; axis++) {
    shape[axis] = dim_value(e->symbols.binding, v->shape[axis]);
    if (shape[axis] == DIM_UNBOUND) return incomputable();
  }
  TRY(shape_count(v->rank, shape, &count));
  e->buffers[index].bytes = type_bytes(v->type, count);
  return WEFT_OK;
}

/* A run of steps that are bound together, and the buffers that they are the first to use. */
typedef struct {
  int first, end;
  int first_buffer, end_buffer;
  bool afresh;
  size_set changed; /* since they were last bound */
} stretch;

/* A buffer keeps its room while that fits it well. One that creeps up, as a decoder's mask does,
 * gets some to spare. Gives whether the room has changed. */
static bool fit_room(bound_buffer *b) {
  enum { SMALL_BYTES = 256 };
  if (b->bytes <= b->room && b->room <= b->bytes + b->bytes / 2 + SMALL_BYTES) return false;
  bool creeps =
      b->room > 0 && b->bytes > b->room && b->bytes - b->room <= b->room / 16 + SMALL_BYTES;
  b->room = b->bytes + (creeps ? b->bytes / 4 : 0);
  return true;
}

static weft_status size_buffers(execution *e, const stretch *s, bool *out_moved) {
  *out_moved = s->afresh;
  for (int i = s->first_buffer; i < s->end_buffer; i++) {
    const plan_buffer *b = &e->plan->buffers.items[i];
    bool in_arena = b->kind == BUFFER_ARENA || b->kind == BUFFER_DEVICE_ARENA;
    if ((!in_arena && b->kind != BUFFER_OUTPUT) || (!s->afresh && !(b->sizes & s->changed)))
      continue;
    weft_status status = size_buffer(e, i);
    if (status != WEFT_OK) {
      if (b->value->producer) error_prefix_node(b->value->producer->op, b->value->producer->label);
      return status;
    }
    *out_moved |= in_arena && fit_room(&e->buffers[i]);
  }
  return WEFT_OK;
}

/* Gives the buffers of one arena their offsets, and gives its size. */
static size_t lay_out(execution *e, const stretch *s, buffer_kind kind) {
  placement places;
  places.size = places.floor = places.count = 0;
  for (int i = s->first_buffer; i < s->end_buffer; i++) {
    const plan_buffer *b = &e->plan->buffers.items[i];
    if (b->kind != kind) continue;
    size_t bytes = e->buffers[i].room;
    if (kind == BUFFER_DEVICE_ARENA) bytes = transfer_padded_size(bytes);
    e->buffers[i].offset = placement_add(&places, bytes, b->first_step, b->last_step);
  }
  return places.size;
}

static weft_status reserve_device_arena(execution *e, bound_step *owner, size_t bytes) {
  device *d = e->plan->options.device;
  const device_memory_ops *memory = d->ops->memory;
  if (bytes <= owner->device_arena_bytes) return WEFT_OK;
  if (owner->device_arena) {
    TRY(memory->finish(e->root->queue));
    memory->free(d, owner->device_arena);
    /* What has grown once, as a decoder's does on each token, will grow again. */
    bytes += bytes / 4;
  }
  owner->device_arena = NULL;
  owner->device_arena_bytes = 0;
  TRY(memory->allocate(d, bytes, &owner->device_arena));
  owner->device_arena_bytes = bytes;
  return WEFT_OK;
}

static weft_status place_buffers(execution *e, const stretch *s) {
  bool moved;
  TRY(size_buffers(e, s, &moved));
  if (!moved) return WEFT_OK;
  const plan_buffer *buffers = e->plan->buffers.items;
  bound_step *owner = &e->steps[s->first];
  char *block = memory_reserve(&owner->arena, lay_out(e, s, BUFFER_ARENA));
  TRY_ALLOC(block);
  if (e->root->queue) TRY(reserve_device_arena(e, owner, lay_out(e, s, BUFFER_DEVICE_ARENA)));
  for (int i = s->first_buffer; i < s->end_buffer; i++) {
    bound_buffer *b = &e->buffers[i];
    if (buffers[i].kind == BUFFER_ARENA) b->address = block + b->offset;
    if (buffers[i].kind == BUFFER_DEVICE_ARENA) {
      b->place = (device_address){owner->device_arena, b->offset};
    }
  }
  return WEFT_OK;
}

static weft_status bind_operands(execution *e, bound_step *bound) {
  const plan_step *planned = &e->plan->steps.items[bound - e->steps];
  step_call *call = &bound->call;
  const step *s = call->step;
  bound->idle = !planned->defines_dims;
  int count = s->input_count + (planned->defines_dims ? 0 : s->output_count);
  for (int k = 0; k < count; k++) {
    const view *w = step_operand(s, k);
    tensor *t = &call->inputs[k];
    if (!operand_bind(w, e->symbols.binding, t, &bound->offsets[k])) return incomputable();
    int64_t elements;
    TRY(shape_count(t->rank, t->shape, &elements));
    const tie *holder = w->base ? e->buffers[planned->buffers[k]].tie : NULL;
    if (holder) extension_widen(holder, t, &bound->offsets[k]);
    if (k >= s->input_count && w->base && elements > 0) bound->idle = false;
  }
  return WEFT_OK;
}

static void bind_extension(execution *e, tie *t) {
  extension_bind(t, e->symbols.binding);
  for (int i = 0; i < t->readers.count; i++) e->stale[t->readers.items[i].step] = true;
}

/* Input i has buffer i. */
static void find_steady_inputs(const execution *e, bound_step *bound) {
  const int *buffers = e->plan->steps.items[bound - e->steps].buffers;
  step_call *call = &bound->call;
  call->kept_is_valid = false;
  call->kept_bytes = 0;
  for (int k = 0; k < min_i64(call->step->input_count, 8 * sizeof call->steady_inputs); k++) {
    if (buffers[k] >= e->first_steady && buffers[k] < e->end_steady) call->steady_inputs |= 1U << k;
  }
}

static weft_status bind_step(execution *e, bound_step *bound) {
  step_call *call = &bound->call;
  const node *n = call->step->node;
  if (bound->extends) bind_extension(e, bound->extends);
  TRY(bind_operands(e, bound));
  if (bound->options &&
      !options_evaluate(op_get(n->op)->options, n->options, e->symbols.binding, bound->options)) {
    return incomputable();
  }
  call->scratch_bytes = call->thread_scratch_bytes = 0;
  call->flops = 0;
  call->max_threads = e->bound_threads;
  call->in_loop = e->in_loop;
  if (e->end_steady > 0) find_steady_inputs(e, bound);
  if (bound->idle || !call->step->kind->bind) return WEFT_OK;
  TRY(call->step->kind->bind(call));
  if (call->kept_bytes > 0) TRY_ALLOC(memory_reserve(&call->kept, call->kept_bytes));
  call->scratch_bytes = round_up((int64_t)call->scratch_bytes, MEMORY_ALIGNMENT);
  call->thread_scratch_bytes = round_up((int64_t)call->thread_scratch_bytes, MEMORY_ALIGNMENT);
  if (memory_reserve(&e->scratch, scratch_bytes_of(call))) return WEFT_OK;
  /* The old block is gone, and the steps that are already bound were counting on it. */
  bind_forget(e);
  return WEFT_OUT_OF_MEMORY_ERROR;
}

static stretch begin_stretch(execution *e, int first) {
  const plan *p = e->plan;
  stretch s = {first, first + 1};
  while (s.end < p->steps.count && !p->steps.items[s.end - 1].defines_dims) s.end++;
  s.first_buffer = buffers_before(p, first);
  s.end_buffer = buffers_before(p, s.end);
  uint64_t *bound_at = &e->steps[first].bound_at;
  s.afresh = *bound_at == 0;
  s.changed = sizes_changed(&e->symbols.sizes, *bound_at);
  /* A failure may leave it half bound. */
  *bound_at = 0;
  return s;
}

static void prefetch_bytes(const void *start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)start + at);
}

/* Marks the steps whose sizes have changed, and prefetches what binding them will read. The last
 * run's weights have pushed that out of the caches. */
static void mark_stale_steps(execution *e, const stretch *s) {
  const plan_step *steps = e->plan->steps.items;
  for (int i = s->first; i < s->end; i++) {
    e->stale[i] |= s->afresh || steps[i].sizes & s->changed;
    if (!e->stale[i]) continue;
    prefetch_bytes(&e->steps[i], sizeof(bound_step));
    __builtin_prefetch(steps[i].step);
    __builtin_prefetch(steps[i].buffers);
  }
  for (int i = s->first; i < s->end; i++) {
    if (!e->stale[i]) continue;
    bound_step *bound = &e->steps[i];
    if (bound->extends && !s->afresh &&
        extension_lengthen(bound->extends, &bound->call, s->changed)) {
      e->stale[i] = false;
      continue;
    }
    const step *planned = steps[i].step;
    __builtin_prefetch(bound->offsets);
    __builtin_prefetch(planned->node);
    for (int k = 0; k < planned->input_count + planned->output_count; k++) {
      const view *w = step_operand(planned, k);
      const tensor *t = &bound->call.inputs[k];
      const void *fields[] = {w, w->strides, &w->offset, t, t->strides};
      if (steps[i].buffers[k] >= 0) __builtin_prefetch(&e->buffers[steps[i].buffers[k]].tie);
      for (int j = 0; j < COUNT_OF(fields); j++) __builtin_prefetch(fields[j]);
    }
  }
}

weft_status bind_steps(execution *e, int first) {
  double start = profile_clock(e);
  if (first > 0) TRY(symbols_propagate(&e->symbols));
  stretch s = begin_stretch(e, first);
  mark_stale_steps(e, &s);
  TRY(place_buffers(e, &s));
  for (int i = first; i < s.end; i++) {
    if (!e->stale[i]) continue;
    e->stale[i] = false;
    weft_status status = bind_step(e, &e->steps[i]);
    if (status == WEFT_OK) continue;
    error_prefix_node(e->steps[i].call.step->node->op, e->steps[i].call.step->node->label);
    return status;
  }
  e->steps[first].bound_at = e->symbols.sizes.clock;
  e->bound_steps = s.end;
  e->root->binding_seconds += profile_clock(e) - start;
  return WEFT_OK;
}

void bind_symbol(execution *e, dim symbol, int64_t size) {
  const int at = e->running_step;
  if (!symbols_define(&e->symbols, symbol, size, at) || e->bound_steps <= at + 1) return;
  e->bound_steps = at + 1;
  /* What later steps defined in the last run would fail checks against the new value. */
  symbols_forget_after(&e->symbols, at);
}

void *bind_allocated_output(execution *e, int index, size_t bytes) {
  bound_output *output = &e->outputs[index];
  if (!e->allocator.allocate || bytes == 0 || output->given || output->store ||
      output->is_skipped || e->ties.of_output[index]) {
    return NULL;
  }
  if (output->asked_bytes == 0) {
    output->asked_bytes = bytes;
    output->allocated = e->allocator.allocate(e->allocator.context, (size_t)index, bytes);
  }
  return bytes <= output->asked_bytes ? output->allocated : NULL;
}

/* The caller's buffer may also be an input, which only a nested plan takes care of. */
void *bind_late_memory(const step_call *call, bound_buffer *b, size_t bytes) {
  execution *e = call->execution;
  if (b->output > 0 && call->step->kind->nested_input) {
    const bound_output *output = &e->outputs[b->output - 1];
    if (output->store) return carry_output_memory(e, b->output - 1, bytes);
    if (output->given && bytes <= output->capacity) return output->given;
  }
  void *allocated = b->output > 0 ? bind_allocated_output(e, b->output - 1, bytes) : NULL;
  return allocated ? allocated : memory_reserve(&b->block, bytes);
}

weft_status bind_late_output(step_call *call, int index, int rank, const int64_t *shape) {
  execution *e = call->execution;
  const value *v = call->step->outputs[index].base;
  int64_t count;
  TRY(shape_count(rank, shape, &count));
  if (v->rank != RANK_UNKNOWN && v->rank != rank) {
    return error_set(WEFT_TYPE_ERROR, "output %d has rank %d, expected %d", index, rank, v->rank);
  }
  for (int axis = 0; axis < v->rank; axis++) {
    dim d = v->shape[axis];
    int64_t known = dim_value(e->symbols.binding, d);
    if (symbols_may_define(&e->symbols, d, e->running_step)) {
      bind_symbol(e, d, shape[axis]);
    } else if (known != shape[axis]) {
      return error_set(WEFT_TYPE_ERROR,
                       "output %d has size %" PRId64 " on axis %d, expected %" PRId64, index,
                       shape[axis], axis, known);
    }
  }
  bound_buffer *b = running_output(call, index);
  b->bytes = type_bytes(v->type, count);
  if (b->tie || b->store) {
    b->address = NULL;
  } else {
    TRY_ALLOC(b->address = bind_late_memory(call, b, b->bytes));
  }
  call->outputs[index] = *b->late = tensor_dense(v->type, rank, shape, b->address);
  return WEFT_OK;
}
