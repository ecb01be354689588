/* Recognising arithmetic that can stay in 8 bits. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_MATCH_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_MATCH_H

#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/product/weights.h"

/* A matmul or channels-last convolution of bytes by constant bytes. Its result is
 *
 *   (sum of (input - input_zero) * (filter - zeros) + offsets) * input_scale * scales + bias */
typedef struct {
  const node *node;
  view input;
  const value *input_bytes; /* what `input` is a view of, if the graph has it as one value */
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

#endif
