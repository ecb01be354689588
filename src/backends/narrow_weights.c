#include "backends/narrow_weights.h"

const node *large_weight_conversion(graph *g, const node *product) {
  const value *weights = product->inputs.items[1];
  if (!value_is_static(weights) || value_count(g, weights) < LEAST_LARGE_ELEMENTS) return NULL;
  const node *n = view_strided(g, weights).base->producer;
  return n && (n->op == OP_CAST || n->op == OP_DEQUANTIZE_LINEAR) ? n : NULL;
}

bool has_large_4_bit_weights(graph *g, const node *product) {
  const node *n = product->op == OP_MATMUL ? large_weight_conversion(g, product) : NULL;
  return n && type_bits(n->inputs.items[0]->type) == 4;
}
