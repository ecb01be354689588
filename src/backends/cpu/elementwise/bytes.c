/* Element-wise steps from bytes to bytes. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/elementwise/table.h"
#include "backends/cpu/parallel/tasks.h"

/* Elements `begin` to `end` - 1 of the first input and of the output, as one row. */
static row_transfer range_of(const step_call *call, int64_t begin, int64_t end) {
  return (row_transfer){(const uint8_t *)call->inputs[0].data + begin,
                        (uint8_t *)call->outputs[0].data + begin, 1, end - begin};
}

/* ---- A table ---- */

static void look_up_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  row_transfer t = range_of(call, begin, end);
  cpu_kernels_of(call->step->device)->bytes->look_up(&t, call->step->compiled);
}

static weft_status run_table(step_call *call) {
  cpu_for_ranges(call, tensor_count(&call->outputs[0]), 0.4, look_up_range, call);
  return WEFT_OK;
}

static const step_kind table_kind = {.name = "byte table", .run = run_table};

bool cpu_lower_byte_table(lowering *l, const node *n) {
  byte_function f;
  if (!match_byte_function(n, &f)) return false;
  step *s = lowering_add_step(l, &table_kind, n, 1, 1, BYTE_VALUES);
  if (!s) return true;
  byte_function_tabulate(l->graph, &f, s->compiled);
  s->inputs[0] = view_dense(l->graph, f.source);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}

/* ---- A sum of two tensors ---- */

static void add_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  row_transfer t = range_of(call, begin, end);
  cpu_kernels_of(call->step->device)
      ->bytes->add(&t, (const uint8_t *)call->inputs[1].data + begin, call->step->compiled);
}

static weft_status run_sum(step_call *call) {
  cpu_for_ranges(call, tensor_count(&call->outputs[0]), 0.6, add_range, call);
  return WEFT_OK;
}

static const step_kind sum_kind = {.name = "quantized add", .run = run_sum};

bool cpu_lower_quantized_sum(lowering *l, const node *n) {
  byte_sum sum;
  const value *operands[2];
  if (!match_byte_sum(n, &sum, operands)) return false;
  step *s = lowering_add_step(l, &sum_kind, n, 2, 1, sizeof sum);
  if (!s) return true;
  *(byte_sum *)s->compiled = sum;
  for (int i = 0; i < 2; i++) s->inputs[i] = view_dense(l->graph, operands[i]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
