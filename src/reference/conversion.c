/* cast, bitCast, quantizeLinear and dequantizeLinear */
#include "reference/family.h"

static weft_status evaluate_cast(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  int64_t count = tensor_count(out);
  /* A double holds any integer of up to 32 bits. */
  if (type_is_float(in->type) || (type_is_float(out->type) && type_bits(in->type) <= 32)) {
    for (int64_t i = 0; i < count && keeps_going(i); i++) set_real(out, i, real_at(in, i));
  } else if (type_is_float(out->type)) {
    for (int64_t i = 0; i < count && keeps_going(i); i++) {
      element_set_number(out->type, out->data, i, element_number(in->type, in->data, i));
    }
  } else {
    for (int64_t i = 0; i < count && keeps_going(i); i++) set_int(out, i, int_at(in, i));
  }
  return WEFT_OK;
}

static weft_status evaluate_bit_cast(reference_call *call) {
  const tensor *out = &call->outputs[0];
  uint8_t *bytes = out->data;
  size_t size = tensor_bytes(out);
  memcpy(bytes, call->inputs[0].data, size);
  for (size_t i = 0; out->type == WEFT_BOOL && i < size; i++) bytes[i] = bytes[i] != 0;
  return WEFT_OK;
}

/* The offset in `blocks`, which has one element for each block of `whole`, of the block at `index`.
 * Axes line up from the last. `blocks` may be NULL. */
static int64_t block_offset(const tensor *blocks, const tensor *whole, const int64_t *index) {
  int64_t offset = 0;
  for (int axis = 0; blocks && axis < blocks->rank; axis++) {
    int whole_axis = axis + whole->rank - blocks->rank;
    if (blocks->shape[axis] == 1) continue;
    int64_t block_size = whole->shape[whole_axis] / blocks->shape[axis];
    offset += index[whole_axis] / block_size * blocks->strides[axis];
  }
  return offset;
}

static double rounded_to(data_type type, double x) {
  double element = 0;
  element_set_real(type, &element, 0, x);
  return element_real(type, &element, 0);
}

static weft_status evaluate_quantization(reference_call *call) {
  const tensor *in = &call->inputs[0], *scales = &call->inputs[1], *out = &call->outputs[0];
  const tensor *zero_points = optional_input(call, 2);
  for (walk w = WALK(out); !w.done; walk_next(&w)) {
    double x = real_at(in, w.at[0]);
    double scale = real_at(scales, block_offset(scales, out, w.index));
    double zero = real_or(zero_points, block_offset(zero_points, out, w.index), 0);
    if (call->op == OP_QUANTIZE_LINEAR) {
      set_real(out, w.at[0], nearbyint(rounded_to(scales->type, x / scale)) + zero);
    } else {
      set_real(out, w.at[0], (x - zero) * scale);
    }
  }
  return WEFT_OK;
}

evaluator *conversion_evaluator(op_id op) {
  if (op == OP_CAST) return evaluate_cast;
  if (op == OP_BIT_CAST) return evaluate_bit_cast;
  return op == OP_QUANTIZE_LINEAR || op == OP_DEQUANTIZE_LINEAR ? evaluate_quantization : NULL;
}
