#include "backends/cpu/product/match.h"
#include "backends/cpu/common/cpu.h"
#include "graph/ops/window.h"

/* ---- The product ---- */

static bool is_float_product(const node *n) {
  if (op_is_float_conv(n->op)) {
    const conv_options *o = n->options;
    if (o->layout != LAYOUT_NHWC || o->filter_layout != FILTER_OHWI) return false;
  } else if (op_is_transposed_conv(n->op)) {
    const conv_transpose_options *o = n->options;
    if (o->layout != LAYOUT_NHWC || o->filter_layout != TRANSPOSED_OHWI) return false;
  } else if (n->op != OP_MATMUL) {
    return false;
  }
  return n->inputs.items[0]->type == WEFT_FLOAT32;
}

static bool match_narrow(const lowering *l, const node *n, product_match *m) {
  if (lowering_is_taken(l, n)) return false;
  m->form = match_int8_product(l->graph, n, &m->int8) ? WEIGHTS_INT8 : WEIGHTS_COMPRESSED;
  return m->form == WEIGHTS_INT8 || match_compressed_product(l->graph, n, &m->matrix);
}

/* ---- Its chain ---- */

static bool is_cast_of_sums(const node *n) {
  return n && n->op == OP_CAST && n->inputs.items[0]->type == WEFT_INT32;
}

/* The cast of an int8 product's sums is left out of chains, as it is part of the product. */
static bool follows_sums(const node *n) {
  return program_accepts(n) && !is_cast_of_sums(n);
}

/* This also leaves out the multiplication of those sums by their scales. */
static bool follows_scales(const node *n) {
  return follows_sums(n) && (n->op != OP_MUL || !(is_cast_of_sums(n->inputs.items[0]->producer) ||
                                                  is_cast_of_sums(n->inputs.items[1]->producer)));
}

static bool match_narrow_leaf(const lowering *l, product_match *m) {
  for (m->leaf = 0; m->leaf < m->chain.leaf_count; m->leaf++) {
    const node *n = chain_private_producer(&m->chain, m->leaf);
    if (n && n->outputs.items[0]->type == WEFT_FLOAT32 && match_narrow(l, n, m)) return true;
  }
  return false;
}

/* Of several, the latest is taken, since the others' results are ready by then. */
static bool match_float_leaf(const lowering *l, product_match *m) {
  const value *const *leaves = m->chain.leaves;
  m->form = WEIGHTS_FLOAT;
  m->leaf = -1;
  for (int leaf = 0; leaf < m->chain.leaf_count; leaf++) {
    const node *n = chain_private_producer(&m->chain, leaf);
    if (!n || !is_float_product(n) || lowering_is_taken(l, n)) continue;
    if (m->leaf >= 0 && leaves[leaf]->id < leaves[m->leaf]->id) continue;
    m->leaf = leaf;
    m->node = n;
  }
  return m->leaf >= 0;
}

/* A product with any weights that is `n`, or whose chain ends in `n`. */
static bool match_floats(const lowering *l, const node *n, product_match *m) {
  static const struct {
    bool (*accepts)(const node *n);
    bool (*match_leaf)(const lowering *l, product_match *m);
  } chains[] = {{follows_scales, match_narrow_leaf},
                {follows_sums, match_narrow_leaf},
                {program_accepts, match_float_leaf}};
  m->leaf = -1;
  if (match_narrow(l, n, m)) return true;
  m->form = WEIGHTS_FLOAT;
  m->node = n;
  if (is_float_product(n)) return true;
  for (int i = 0; i < COUNT_OF(chains) && program_accepts(n); i++) {
    if (chains[i].match_leaf == match_narrow_leaf && is_cast_of_sums(n)) continue;
    chain_collect(n, chains[i].accepts, &m->chain);
    if (chains[i].match_leaf(l, m) && epilogue_accepts(&m->chain)) return true;
  }
  return false;
}

bool product_feeds_chain(const lowering *l, const node *n) {
  product_match m;
  if (!n || !program_accepts(n)) return false;
  chain_collect(n, program_accepts, &m.chain);
  return match_float_leaf(l, &m);
}

/* ---- Its bytes: quantised, then added to others, then looked up ---- */

static bool match_quantized(const lowering *l, const node *n, product_match *m) {
  if (!n || n->op != OP_QUANTIZE_LINEAR || !match_affine(n, &m->bytes.quantization)) return false;
  const value *x = n->inputs.items[0];
  return x->uses == 1 && x->producer && match_floats(l, x->producer, m) && m->form == WEIGHTS_INT8;
}

/* Whether nothing but the way from `n` to its operand `side` of the sum uses that operand. */
static bool owns_operand(const node *n, int side) {
  const value *v = n->inputs.items[0];
  while (v->uses == 1 && !value_made_by(v, OP_DEQUANTIZE_LINEAR)) {
    v = v->producer->inputs.items[v->producer->op == OP_ADD ? side : 0];
  }
  return v->uses == 1 && v->producer->inputs.items[0]->uses == 1;
}

/* The step adds other bytes straight after rounding its sums, with no program of element-wise nodes
 * in between. So the product's chain may be only a clamp, which that rounding includes. */
static bool has_only_clamp(const product_match *m) {
  if (m->leaf < 0) return true;
  const op_id op = m->chain.links[0].node->op;
  return m->chain.link_count == 1 && (op == OP_RELU || op == OP_CLAMP);
}

/* The product that makes one operand of a sum of bytes adds the other. */
static bool match_summed(const lowering *l, const node *n, product_match *m) {
  byte_sum sum;
  const value *operands[2];
  if (!n || !match_byte_sum(n, &sum, operands)) return false;
  for (int side = 0; side < 2; side++) {
    if (!owns_operand(n, side) || !match_quantized(l, operands[side]->producer, m) ||
        !has_only_clamp(m)) {
      continue;
    }
    m->bytes.sum = side ? (byte_sum){sum.b, sum.a, sum.result, sum.low, sum.high} : sum;
    m->bytes.addend = operands[!side];
    return true;
  }
  return false;
}

bool product_match_at(const lowering *l, const node *n, product_match *out_match) {
  byte_tail *bytes = &out_match->bytes;
  *bytes = (byte_tail){.quantizes = n->op == OP_QUANTIZE_LINEAR};
  if (!bytes->quantizes) return match_floats(l, n, out_match);
  bytes->looks_up = match_byte_function(n, &bytes->function);
  if (bytes->looks_up) n = bytes->function.owns_source ? bytes->function.source->producer : NULL;
  return match_summed(l, n, out_match) || match_quantized(l, n, out_match);
}
