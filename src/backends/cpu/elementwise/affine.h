/* Recognising floats that stand for bytes with a single scale and zero point. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_AFFINE_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_AFFINE_H

#include "backends/cpu/kernels/bytes.h"
#include "backends/view.h"

static inline uint8_t flip_of(data_type type) {
  return type == WEFT_INT8 ? 128 : 0;
}

/* A view of `v` as the same view of the bytes that it is dequantised from. Gives that
 * dequantizeLinear, or NULL if there is none. */
const node *view_quantized(graph *g, const value *v, view *out_view);

/* Whether a quantizeLinear or dequantizeLinear node is between float32 and bytes, with a single
 * constant zero point and a single constant plain scale. */
bool match_affine(const node *n, affine *out_affine);

/* view_strided, but of the bytes if `v` is dequantised as match_affine asks. Else the scale is 0.
 */
view view_of_bytes(graph *g, const value *v, affine *out_affine);

/* Whether `n` quantises the sum, maybe clamped, of two dequantised tensors of its own shape. */
bool match_byte_sum(const node *n, byte_sum *out_sum, const value *out_operands[2]);

#endif
