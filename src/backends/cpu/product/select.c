/* Choosing the method for a product, and leaving to one the nodes that it could take in. */
#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/chain_step.h"
#include "backends/cpu/product/compressed/step.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/match.h"
#include "graph/ops/window.h"

/* A method is here only if it gains 3% on a whole model. On a Xeon with AVX-512, Strassen's does
 * not, nor does Winograd's with larger tiles, 5x5 filters or a stride. */
static void lower_float(lowering *l, const node *n, product_tail tail) {
  compressed_matrix matrix;
  if (match_widened_product(l, n, &matrix)) {
    compressed_lower(l, &matrix, tail);
  } else if (n->op == OP_MATMUL) {
    matmul_lower(l, n, tail);
  } else if (dots_lower(l, n, tail) || few_outputs_lower(l, n, tail)) {
    return;
  } else if (op_is_transposed_conv(n->op)) {
    conv_transpose_lower(l, n, tail);
  } else if (!depthwise_lower(l, n, tail) && !winograd_lower(l, n, tail) &&
             !toom_lower(l, n, tail)) {
    conv_lower(l, n, tail);
  }
}

/* `n` ends no product's tail. But the nodes before it may, if its own step leaves them alone. */
static bool lower_alone(lowering *l, const node *n) {
  if (n->op == OP_QUANTIZE_LINEAR) {
    const value *x = n->inputs.items[0];
    return x->uses == 1 && product_feeds_chain(l, x->producer) && cpu_lower_quantization(l, n);
  }
  if (!product_feeds_chain(l, n)) return false;
  chain_step_add_single(l, n);
  return true;
}

bool cpu_lower_product(lowering *l, const node *n) {
  product_match m;
  if (!product_match_at(l, n, &m)) return lower_alone(l, n);
  const product_tail tail = {m.leaf < 0 ? NULL : &m.chain, m.leaf};
  if (m.form == WEIGHTS_INT8) {
    int8_lower(l, &m.int8, tail, &m.bytes, n->outputs.items[0]);
  } else if (m.form == WEIGHTS_COMPRESSED) {
    compressed_lower(l, &m.matrix, tail);
  } else {
    lower_float(l, m.node, tail);
  }
  return true;
}
