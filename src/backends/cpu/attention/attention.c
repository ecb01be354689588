#include "backends/cpu/attention/attention.h"

#include <math.h>

#include "graph/ops/movement.h"

const void *attention_row(const step_call *call, int operand, int64_t batch, int64_t head,
                          int64_t position) {
  const tensor *t = &((const attention_state *)call->state)->operands[operand];
  int64_t heads = call->outputs[0].shape[HEAD];
  if (t->shape[HEAD] != heads) head /= heads / t->shape[HEAD];
  int64_t size = operand == ATTENTION_KEEP ? 1 : sizeof(float);
  return (const char *)call->inputs[operand].data +
         attention_offset(t, batch, head, position) * size;
}

int64_t attention_causal_end(const step_call *call, int64_t query) {
  int64_t offset = ((const attention_options *)call->options)->causal_offset;
  return clamp_i64(offset, -MAX_ELEMENTS, MAX_ELEMENTS) + query + 1;
}

int64_t attention_visible_keys(const step_call *call, int64_t query) {
  const attention_options *o = call->options;
  int64_t keys = ((const attention_state *)call->state)->keys;
  return o->causal ? clamp_i64(attention_causal_end(call, query), 0, keys) : keys;
}

float attention_undefined_result(const step_call *call, bool masked) {
  const attention_options *options = call->options;
  bool no_keys = ((const attention_state *)call->state)->keys == 0;
  return no_keys || options->zero_nan || (masked && options->zero_masked) ? 0 : NAN;
}
