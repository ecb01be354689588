#include "runtime/execute/overlap.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/execute/inputs.h"

static bool is_own_output(const execution *e, const void *data, size_t bytes) {
  for (int i = 0; i < e->plan->graph->outputs.count; i++) {
    const bound_output *output = &e->outputs[i];
    const void *late = e->buffers[e->plan->outputs[i].buffer].block;
    if ((output->block && ranges_overlap(data, bytes, output->block, memory_size(output->block))) ||
        (late && ranges_overlap(data, bytes, late, memory_size(late)))) {
      return true;
    }
  }
  return false;
}

static weft_status copy_input(input_copy *copy, const tensor *input) {
  TRY_ALLOC(memory_reserve(&copy->block, tensor_bytes(input)));
  memcpy(copy->block, input->data, tensor_bytes(input));
  return WEFT_OK;
}

weft_status overlap_set_input(execution *e, int index, const tensor *input) {
  TRY(inputs_check(e->plan->graph, index, input));
  inputs_take(e, index, input);
  if (!is_own_output(e, input->data, tensor_bytes(input))) return WEFT_OK;
  weft_status status = copy_input(&e->input_copies[index], input);
  inputs_read_at(e, index, e->input_copies[index].block);
  if (status != WEFT_OK) {
    e->inputs[index].rank = RANK_UNKNOWN;
    e->inputs_bound = false;
  }
  return status;
}

weft_status overlap_check_output(const execution *e, const void *buffer) {
  if (!is_own_output(e, buffer, 1)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "the buffer is the execution's own, expected the caller's");
}

static int by_start(const void *left, const void *right) {
  const uintptr_t a = ((const given_buffer *)left)->start, b = ((const given_buffer *)right)->start;
  return (a > b) - (a < b);
}

static void list_given_buffers(execution *e) {
  e->given_count = 0;
  for (int i = 0; i < e->plan->graph->outputs.count; i++) {
    const bound_output *output = &e->outputs[i];
    if (!output->given || e->buffers[e->plan->outputs[i].buffer].place.block) continue;
    const uintptr_t start = (uintptr_t)output->given;
    const uintptr_t end =
        output->capacity < UINTPTR_MAX - start ? start + output->capacity : UINTPTR_MAX;
    e->given[e->given_count++] = (given_buffer){start, end, i};
  }
  if (e->given_count > 1) qsort(e->given, (size_t)e->given_count, sizeof *e->given, by_start);
  for (int i = 1; i < e->given_count; i++) {
    if (e->given[i].reach < e->given[i - 1].reach) e->given[i].reach = e->given[i - 1].reach;
  }
}

static bool meets_given_buffer(const execution *e, const tensor *input) {
  const uintptr_t start = (uintptr_t)input->data, end = start + tensor_bytes(input);
  int low = 0, high = e->given_count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (e->given[middle].start < end) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return start < end && low > 0 && e->given[low - 1].reach > start;
}

/* The buffer that a step with `updates_input` reads the old value from. */
static int past_of(const plan *p, int index) {
  const plan_step *planned = &p->steps.items[index];
  return planned->buffers[planned->step->kind->updated_input];
}

/* The one that it writes the new value to. */
static const plan_buffer *result_of(const plan *p, int index) {
  const step *s = p->steps.items[index].step;
  return &p->buffers.items[p->steps.items[index].buffers[s->input_count + s->kind->updated_output]];
}

/* Whether the step is the last to read a whole input, and the first to write a whole output. */
static bool can_update(const plan *p, int index) {
  const plan_step *planned = &p->steps.items[index];
  const step *s = planned->step;
  if (!s->kind->updates_input) return false;
  const plan_buffer *past = &p->buffers.items[past_of(p, index)], *present = result_of(p, index);
  bool can = past->kind == BUFFER_INPUT && past->last_step == index &&
             present->kind == BUFFER_OUTPUT && present->first_step == index;
  const int updated = s->kind->updated_input;
  for (int k = 0; k < s->input_count; k++)
    can &= k == updated || planned->buffers[k] != planned->buffers[updated];
  return can && view_same_layout(&s->inputs[updated], &p->inputs[past->port]) &&
         view_same_layout(&s->outputs[s->kind->updated_output], &p->outputs[present->port].view);
}

void overlap_find_updaters(execution *e) {
  for (int i = 0; i < e->plan->steps.count; i++) {
    e->steps[i].may_update = can_update(e->plan, i);
    if (e->steps[i].may_update) e->input_copies[past_of(e->plan, i)].updater = i + 1;
  }
}

static weft_status read_from_copy(execution *e, int index) {
  input_copy *copy = &e->input_copies[index];
  const tensor *input = &e->inputs[index];
  TRY(copy_input(copy, input));
  e->root->overlap_bytes += tensor_bytes(input);
  copy->original = input->data;
  inputs_read_at(e, index, copy->block);
  return WEFT_OK;
}

/* Only binding tells whether the output keeps the input's shape. Until this step, nothing has been
 * written to their buffer. */
weft_status overlap_begin_update(execution *e, int index) {
  step_call *call = &e->steps[index].call;
  const int input = past_of(e->plan, index);
  const tensor *past = &call->inputs[call->step->kind->updated_input];
  const tensor *present = &call->outputs[call->step->kind->updated_output];
  const bool is_shared = e->input_copies[input].is_shared;
  call->updates_in_place =
      is_shared && !memcmp(past->shape, present->shape, (size_t)present->rank * sizeof(int64_t));
  return is_shared && !call->updates_in_place ? read_from_copy(e, input) : WEFT_OK;
}

/* Whether the input's last reader runs a nested plan, and makes an output in the input's buffer. */
static bool is_left_to_child(const execution *e, int input) {
  const plan *p = e->plan;
  const int reader = p->buffers.items[input].last_step;
  if (reader >= p->steps.count || !p->steps.items[reader].step->kind->nested_input) return false;
  const plan_step *planned = &p->steps.items[reader];
  for (int i = 0; i < planned->step->output_count; i++) {
    const int output = e->buffers[planned->buffers[planned->step->input_count + i]].output;
    if (output > 0 && e->outputs[output - 1].given == e->inputs[input].data) return true;
  }
  return false;
}

/* Whether the input is itself the output that has its buffer. */
static bool passes_through(const execution *e, int input) {
  const int output = e->buffers[input].output;
  return output > 0 && e->outputs[output - 1].given == e->inputs[input].data;
}

weft_status overlap_begin_run(execution *e) {
  list_given_buffers(e);
  for (int i = 0; e->given_count > 0 && i < e->plan->graph->inputs.count; i++) {
    input_copy *copy = &e->input_copies[i];
    const tensor *input = &e->inputs[i];
    if (e->ties.of_input[i] || !tensor_present(input) || input->data == copy->block ||
        e->buffers[i].place.block || !meets_given_buffer(e, input) || passes_through(e, i)) {
      continue;
    }
    if (is_left_to_child(e, i)) {
      e->shares_buffers = true;
      continue;
    }
    copy->is_shared = copy->updater > 0 &&
                      e->outputs[result_of(e->plan, copy->updater - 1)->port].given == input->data;
    if (!copy->is_shared) TRY(read_from_copy(e, i));
  }
  return WEFT_OK;
}

/* A buffer's capacity may run on into the next one, so only what was written counts. */
weft_status overlap_check_run(const execution *e) {
  const port *ports = e->plan->graph->outputs.items;
  const given_buffer *previous = NULL;
  size_t previous_bytes = 0;
  for (const given_buffer *b = e->given; b < e->given + e->given_count; b++) {
    const size_t bytes = tensor_bytes(&e->outputs[b->output].tensor);
    if (bytes == 0) continue;
    if (previous && b->start - previous->start < previous_bytes) {
      return error_set(WEFT_TYPE_ERROR, "the buffers for outputs '%s' and '%s' overlap",
                       ports[previous->output].name, ports[b->output].name);
    }
    previous = b;
    previous_bytes = bytes;
  }
  return WEFT_OK;
}

void overlap_end_run(execution *e) {
  e->shares_buffers = false;
  for (int i = 0; e->given_count > 0 && i < e->plan->graph->inputs.count; i++) {
    input_copy *copy = &e->input_copies[i];
    if (copy->original) inputs_read_at(e, i, copy->original);
    copy->original = NULL;
    copy->is_shared = false;
  }
}
