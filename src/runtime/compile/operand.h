/* A step's operands: as views in a plan, and as tensors once the symbols have values. */
#ifndef WEFT_RUNTIME_COMPILE_OPERAND_H
#define WEFT_RUNTIME_COMPILE_OPERAND_H

#include "backends/step.h"

/* A step's operands are its inputs, and then its outputs. */
static inline const view *step_operand(const step *s, int k) {
  return k < s->input_count ? &s->inputs[k] : &s->outputs[k - s->input_count];
}

/* Sets the sizes and strides of a tensor that has its type, and gives its offset in bytes. False if
 * one of them is unbound. */
static inline bool operand_bind(const view *w, const int64_t *binding, tensor *out_tensor,
                                int64_t *out_offset) {
  out_tensor->rank = w->rank;
  *out_offset = 0;
  if (!w->base) return true;
  int64_t offset = dim_value(binding, w->offset);
  bool bound = offset != DIM_UNBOUND, empty = false;
  for (int axis = 0; axis < w->rank; axis++) {
    out_tensor->shape[axis] = dim_value(binding, w->shape[axis]);
    out_tensor->strides[axis] = dim_value(binding, w->strides[axis]);
    bound &= out_tensor->shape[axis] != DIM_UNBOUND && out_tensor->strides[axis] != DIM_UNBOUND;
    empty |= out_tensor->shape[axis] == 0;
  }
  if (bound && !empty && offset != 0) *out_offset = offset * type_bits(out_tensor->type) / 8;
  return bound;
}

#endif
