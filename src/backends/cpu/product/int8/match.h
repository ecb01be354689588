/* Recognising arithmetic that can stay in 8 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_MATCH_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_MATCH_H

#include "backends/cpu/kernels/bytes.h"
#include "backends/cpu/product/weights.h"
#include "backends/view.h"

static inline uint8_t flip_of(data_type type) {
  return type == WEFT_INT8 ? 128 : 0;
}

/* A matmul or channels-last convolution of bytes by constant bytes. Its result is
 *
 *   (sum of (input - input_zero) * (filter - zeros) + offsets) * input_scale * scales + bias */
typedef struct {
  const node *node;
  view input;
  const value *input_scale, *input_zero; /* of one element; optional */
  const value *weights;                  /* the constant that `filter` lies in */
  tensor filter;
  /* Constants with one element, or one for each column of each group; optional. */
  const value *zeros, *offsets, *scales, *bias;
} int8_product;

static inline bool is_convolution(const int8_product *p) {
  return p->node->op == OP_CONV2D || p->node->op == OP_CONV_INTEGER;
}

/* Whether the graph describes a float product, whose roundings need not be repeated. */
static inline bool is_dequantized(const int8_product *p) {
  return p->node->op == OP_CONV2D || p->node->op == OP_MATMUL;
}

/* Whether `n` is a float product of two dequantizeLinear nodes, or an integer product, which may be
 * followed by a constant add, a cast to float32 and a multiplication by its scales. */
bool match_int8_product(graph *g, const node *n, int8_product *out_product);

/* Whether a quantizeLinear or dequantizeLinear node is between float32 and bytes, with a single
 * constant zero point and a single constant plain scale. */
bool match_affine(const node *n, affine *out_affine);

/* view_strided, but of the bytes if `v` is dequantised as match_affine asks. Else the scale is 0.
 */
view view_of_bytes(graph *g, const value *v, affine *out_affine);

/* Whether `n` quantises the sum, maybe clamped, of two dequantised tensors of its own shape. */
bool match_byte_sum(const node *n, byte_sum *out_sum, const value *out_operands[2]);

#endif
