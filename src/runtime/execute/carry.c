#include "runtime/execute/carry.h"

#include <string.h>

#include "runtime/compile/operand.h"
#include "runtime/execute/inputs.h"

static int readings_of(const plan_step *planned, int buffer) {
  int count = 0;
  for (int k = 0; k < planned->step->input_count; k++) count += planned->buffers[k] == buffer;
  return count;
}

static bool is_sole_last_reader(const plan *p, int index, int buffer) {
  return p->buffers.items[buffer].last_step == index &&
         readings_of(&p->steps.items[index], buffer) == 1;
}

/* The buffer that an inner loop starts from and carries to `made`, if it has that to itself, or -1.
 */
static int initial_buffer(const plan *p, int index, int made) {
  const plan_step *planned = &p->steps.items[index];
  const step *s = planned->step;
  int output = 0;
  while (planned->buffers[s->input_count + output] != made) output++;
  const int k = s->kind->initial_input(s, output);
  return k >= 0 && is_sole_last_reader(p, index, planned->buffers[k]) ? planned->buffers[k] : -1;
}

/* The operand by which a step that runs a nested plan has `input` to itself, or -1. */
static int nested_operand(const plan *p, int index, int input) {
  const plan_step *planned = &p->steps.items[index];
  const step *s = planned->step;
  if (!s->kind->nested_input || !is_sole_last_reader(p, index, input)) return -1;
  int k = 0;
  while (planned->buffers[k] != input) k++;
  return s->kind->nested_input(s, k) >= 0 && view_same_layout(&s->inputs[k], &p->inputs[input])
             ? k
             : -1;
}

/* The buffer that the first step to write `made` could turn into it where it lies, or -1. A step
 * that only appends leaves the old elements for later readers, if no other step follows it. */
static int previous_link(const plan *p, int made, int input) {
  const plan_buffer *b = &p->buffers.items[made];
  if (b->kind != BUFFER_OUTPUT && b->kind != BUFFER_ARENA && b->kind != BUFFER_LATE) return -1;
  const plan_step *planned = &p->steps.items[b->first_step];
  const step *s = planned->step;
  if (b->kind == BUFFER_LATE) {
    if (s->kind->initial_input) return initial_buffer(p, b->first_step, made);
    return nested_operand(p, b->first_step, input) >= 0 ? input : -1;
  }
  const bool can = s->kind->extends_input || (s->kind->updates_input && s->overwritable & 1);
  if (!can || planned->buffers[s->input_count] != made) return -1;
  const int source = planned->buffers[0];
  if (!s->kind->updates_input && source == input && b->kind == BUFFER_OUTPUT) return source;
  return is_sole_last_reader(p, b->first_step, source) ? source : -1;
}

static bool has_chain(const execution *e, int input, int output) {
  const plan *p = e->plan;
  int at = p->outputs[output].buffer;
  if (e->buffers[at].output != output + 1) return false;
  while (at >= 0 && at != input && !e->buffers[at].store) at = previous_link(p, at, input);
  return at == input;
}

void carry_attach(execution *e, int input, int output, carried_store *store) {
  const plan *p = e->plan;
  bound_output *carried = &e->outputs[output];
  carried->store = store;
  carried->carried_input = input;
  carried->is_chained = has_chain(e, input, output);
  if (!carried->is_chained) return;
  for (int at = p->outputs[output].buffer; at != input; at = previous_link(p, at, input)) {
    const plan_buffer *b = &p->buffers.items[at];
    e->buffers[at].store = store;
    if (b->kind == BUFFER_LATE) {
      e->buffers[at].carried_operand = nested_operand(p, b->first_step, input);
    } else {
      e->steps[b->first_step].carries = true;
    }
  }
}

static void flip(carried_store *store) {
  *store = (carried_store){store->spare, store->block, !store->is_flipped};
}

void carry_rewind(carried_store *store) {
  if (store->is_flipped) flip(store);
}

void carry_hand_down(const step_call *call, execution *child) {
  const step *s = call->step;
  for (int i = 0; i < s->output_count; i++) {
    const bound_buffer *b = running_output(call, i);
    if (!b->store || child->outputs[i].store) continue;
    carry_attach(child, s->kind->nested_input(s, b->carried_operand), i, b->store);
  }
}

carried_store *carry_outer_store(const step_call *call, int index) {
  return running_output(call, index)->store;
}

void carry_take_back(const step_call *call, int index, const tensor *result) {
  bound_buffer *b = running_output(call, index);
  if (b->store) b->address = result->data;
}

/* Whether each element of the step's input 0 has the same place in its output. */
static bool keeps_places(const bound_step *bound) {
  const step *s = bound->call.step;
  const tensor *past = bound->call.inputs, *present = bound->call.outputs;
  if (bound->offsets[0] != 0 || past->rank != present->rank || !tensor_is_dense(past) ||
      !tensor_is_dense(present)) {
    return false;
  }
  const int grows = s->kind->extends_input ? s->kind->extends_input->axis(s->node) : -1;
  for (int axis = 0; axis < past->rank; axis++) {
    if (past->shape[axis] == present->shape[axis]) continue;
    if (axis != grows || past->shape[axis] > present->shape[axis] ||
        tensor_span(past, 0, axis) != 1)
      return false;
  }
  return true;
}

weft_status carry_begin_step(execution *e, int index) {
  const plan_step *planned = &e->plan->steps.items[index];
  const bound_step *bound = &e->steps[index];
  const int source = planned->buffers[0];
  const plan_buffer *old = &e->plan->buffers.items[source];
  bound_buffer *past = &e->buffers[source];
  bound_buffer *present = &e->buffers[planned->buffers[planned->step->input_count]];
  carried_store *store = present->store;
  /* Appending to a part of the old value would write over the rest, which may still be read. */
  const bool is_safe = old->kind != BUFFER_INPUT ||
                       tensor_bytes(bound->call.inputs) == tensor_bytes(&e->inputs[source]);
  if (past->address == store->block && is_safe && keeps_places(bound)) {
    TRY_ALLOC(memory_extend(&store->block, present->bytes));
    past->address = store->block;
    if (old->kind == BUFFER_INPUT) inputs_read_at(e, source, store->block);
  } else {
    TRY_ALLOC(memory_reserve(&store->spare, present->bytes));
    flip(store);
  }
  present->address = store->block;
  return WEFT_OK;
}

void *carry_output_memory(execution *e, int index, size_t bytes) {
  const bound_output *output = &e->outputs[index];
  return output->is_chained ? output->store->block : memory_reserve(&output->store->spare, bytes);
}

weft_status carry_finish_output(execution *e, int index) {
  bound_output *output = &e->outputs[index];
  carried_store *store = output->store;
  tensor *t = &output->tensor;
  if (t->data == store->block || t->data == e->inputs[output->carried_input].data) return WEFT_OK;
  if (t->data != store->spare) {
    TRY_ALLOC(memory_reserve(&store->spare, tensor_bytes(t)));
    t->data = memcpy(store->spare, t->data, tensor_bytes(t));
  }
  flip(store);
  return WEFT_OK;
}
