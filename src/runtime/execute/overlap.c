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
  TRY(execution_set_input(e, index, input));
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
  qsort(e->given, (size_t)e->given_count, sizeof *e->given, by_start);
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

weft_status overlap_begin_run(execution *e) {
  list_given_buffers(e);
  for (int i = 0; e->given_count > 0 && i < e->plan->graph->inputs.count; i++) {
    input_copy *copy = &e->input_copies[i];
    const tensor *input = &e->inputs[i];
    if (e->ties.of_input[i] || !tensor_present(input) || input->data == copy->block ||
        e->buffers[i].place.block || !meets_given_buffer(e, input)) {
      continue;
    }
    TRY(copy_input(copy, input));
    copy->original = input->data;
    inputs_read_at(e, i, copy->block);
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
  for (int i = 0; e->given_count > 0 && i < e->plan->graph->inputs.count; i++) {
    input_copy *copy = &e->input_copies[i];
    if (copy->original) inputs_read_at(e, i, copy->original);
    copy->original = NULL;
  }
}
