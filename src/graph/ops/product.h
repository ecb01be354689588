/* Matrix products. matmul(a, b) broadcasts the axes before the last two.
 * matmulInteger(a, b, aZeroPoint, bZeroPoint) is the same on 8-bit operands, giving int32; each
 * zero point is optional and broadcasts to its operand. Without them it also takes operands of
 * one type of 32 or 64 bits, and gives that type. Sums wrap. */
#ifndef WEFT_GRAPH_OPS_PRODUCT_H
#define WEFT_GRAPH_OPS_PRODUCT_H

#include "graph/graph.h"

/* gemm(a, b, c) */
typedef struct {
  double alpha, beta;
  bool a_transpose, b_transpose;
} gemm_options;

/* attention(query [B, H, M, D], key [B, G, N, D], value [B, G, N, E], bias, keep, sink) is
 * [B, H, M, E]:
 *
 *   softmax(where(keep, scale * query x key^T, fill) + bias) x value
 *
 * G divides H, and query head h uses head h / (H / G). The operands' B broadcast together. `bias`
 * and the bool `keep` are optional and broadcast to [B, H, M, N]. The optional `sink` [H] is one
 * more score in each softmax of a head, which takes weight but has no value. */
enum {
  ATTENTION_QUERY,
  ATTENTION_KEY,
  ATTENTION_VALUE,
  ATTENTION_BIAS,
  ATTENTION_KEEP,
  ATTENTION_SINK
};

typedef struct {
  double scale, fill;
  bool causal;       /* also, query i has a score of -infinity for keys past i + causal_offset */
  dim causal_offset; /* may be symbolic, and negative */
  bool zero_nan;     /* weights that softmax makes NaN, as in a fully masked row, become 0 */
  bool zero_masked;  /* only those of a row whose scores are all -infinity do */
  double softcap;    /* if not 0, a scaled product becomes softcap * tanh(product / softcap) */
} attention_options;

#endif
