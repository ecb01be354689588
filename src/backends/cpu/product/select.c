/* Turns a product with quantised or 16-bit weights, with all that can follow it on the same tile,
 * into one step. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/bytes.h"
#include "backends/cpu/elementwise/table.h"
#include "backends/cpu/product/compressed/step.h"
#include "backends/cpu/product/int8/step.h"

typedef struct {
  bool is_integer; /* else its weights alone are compressed */
  int8_product product;
  compressed_matrix matrix;
  chain chain;
  int leaf; /* the product's, or -1 if there is no chain */
} fused_product;

static product_tail tail_of(const fused_product *f) {
  return (product_tail){f->leaf < 0 ? NULL : &f->chain, f->leaf};
}

static bool match_product(const lowering *l, const node *n, fused_product *f) {
  if (lowering_is_taken(l, n)) return false;
  f->is_integer = match_int8_product(l->graph, n, &f->product);
  return f->is_integer || match_compressed_product(l->graph, n, &f->matrix);
}

static bool is_cast_of_sums(const node *n) {
  return n && n->op == OP_CAST && n->inputs.items[0]->type == WEFT_INT32;
}

/* The cast of an integer product is left out of chains, as it is part of the product. */
static bool joins_chain(const node *n) {
  return program_accepts(n) && !is_cast_of_sums(n);
}

/* So are its scales, where the product can take them. */
static bool follows_scales(const node *n) {
  return joins_chain(n) && (n->op != OP_MUL || !(is_cast_of_sums(n->inputs.items[0]->producer) ||
                                                 is_cast_of_sums(n->inputs.items[1]->producer)));
}

static bool match_chain(const lowering *l, const node *n, bool (*accepts)(const node *n),
                        fused_product *f) {
  chain_collect(n, accepts, &f->chain);
  for (f->leaf = 0; f->leaf < f->chain.leaf_count; f->leaf++) {
    const node *producer = chain_private_producer(&f->chain, f->leaf);
    if (producer && producer->outputs.items[0]->type == WEFT_FLOAT32 &&
        match_product(l, producer, f)) {
      return epilogue_accepts(&f->chain);
    }
  }
  return false;
}

static bool match_fused_product(const lowering *l, const node *n, fused_product *f) {
  f->leaf = -1;
  if (match_product(l, n, f)) return true;
  return joins_chain(n) &&
         (match_chain(l, n, follows_scales, f) || match_chain(l, n, joins_chain, f));
}

static bool match_quantized_product(const lowering *l, const node *n, fused_product *f,
                                    affine *out_affine) {
  if (!n || n->op != OP_QUANTIZE_LINEAR || !match_affine(n, out_affine)) return false;
  const value *x = n->inputs.items[0];
  return x->uses == 1 && x->producer && match_fused_product(l, x->producer, f) && f->is_integer;
}

/* A bias is packed, so the kernel can take one from the chain only if that is constant. */
static unsigned kernel_abilities(const fused_product *f) {
  for (int i = 0; f->leaf >= 0 && i < f->chain.leaf_count; i++) {
    const value *v = f->chain.leaves[i];
    if (i != f->leaf && !v->data && epilogue_is_one_row(v)) return DOES_CLAMP;
  }
  return DOES_CLAMP | DOES_BIAS;
}

static step *add_product_step(lowering *l, const fused_product *f, const value *result) {
  const int8_product *p = &f->product;
  const step_kind *kind = &int8_gemm_kind;
  void (*plan)(step * s) = int8_gemm_plan;
  if (int8_is_depthwise(p) && p->input.strides[3] == 1 && result->type != WEFT_INT32) {
    kind = &int8_depthwise_kind;
    plan = int8_depthwise_plan;
  } else if (int8_is_winograd(cpu_kernels_of(l->device), p)) {
    kind = &int8_winograd_kind;
    plan = int8_winograd_plan;
  }
  step *s = epilogue_add_step(l, kind, p->node, p->bias, tail_of(f), kernel_abilities(f),
                              sizeof(int8_step));
  if (!s) return NULL;
  int8_step *q = s->compiled;
  q->product = *p;
  q->addend = -1;
  s->inputs[PRODUCT_INPUT] = p->input;
  s->inputs[INPUT_SCALE] = view_dense(l->graph, p->input_scale);
  s->inputs[INPUT_ZERO] = view_dense(l->graph, p->input_zero);
  s->outputs[0] = view_whole(l->graph, result);
  plan(s);
  return s;
}

static step *add_quantizing_step(lowering *l, const fused_product *f, affine quantization,
                                 const value *result) {
  step *s = add_product_step(l, f, result);
  if (!s) return NULL;
  int8_step *q = s->compiled;
  q->quantizes = true;
  q->quantization = quantization;
  return s;
}

/* Whether nothing but the way from `n` to its operand `side` of the sum uses that operand. */
static bool owns_operand(const node *n, int side) {
  const value *v = n->inputs.items[0];
  for (; v->uses == 1 && !value_made_by(v, OP_DEQUANTIZE_LINEAR);
       v = v->producer->inputs.items[v->producer->op == OP_ADD ? side : 0]) {
  }
  return v->uses == 1 && v->producer->inputs.items[0]->uses == 1;
}

/* Only a product with no program has room for the sum. */
static bool ends_in_kernel(const fused_product *f) {
  op_id op = f->leaf < 0 ? OP_RELU : f->chain.links[0].node->op;
  return (f->leaf < 0 || f->chain.link_count == 1) && (op == OP_RELU || op == OP_CLAMP);
}

/* The product that makes one operand of the sum adds the other. */
static step *add_summing_step(lowering *l, const node *n, const value *result) {
  byte_sum sum;
  const value *operands[2];
  if (!n || !match_byte_sum(n, &sum, operands)) return NULL;
  for (int side = 0; side < 2; side++) {
    fused_product f;
    affine quantization;
    if (!owns_operand(n, side) ||
        !match_quantized_product(l, operands[side]->producer, &f, &quantization) ||
        !ends_in_kernel(&f)) {
      continue;
    }
    step *s = add_quantizing_step(l, &f, quantization, result);
    if (!s) return NULL;
    int8_step *q = s->compiled;
    q->sum = side ? (byte_sum){sum.b, sum.a, sum.result, sum.low, sum.high} : sum;
    q->addend = PRODUCT_LEAVES;
    s->inputs[q->addend] = view_dense(l->graph, operands[!side]);
    return s;
  }
  return NULL;
}

/* The step of the product that ends in `n`, which writes its bytes to `result`; or NULL. */
static step *add_byte_product_step(lowering *l, const node *n, const value *result) {
  fused_product f;
  affine quantization;
  step *s = add_summing_step(l, n, result);
  if (s || !match_quantized_product(l, n, &f, &quantization)) return s;
  return add_quantizing_step(l, &f, quantization, result);
}

static void lower_byte_function(lowering *l, const node *n, const byte_function *f) {
  step *s =
      f->owns_source ? add_byte_product_step(l, f->source->producer, n->outputs.items[0]) : NULL;
  if (!s) {
    bytes_add_table_step(l, f);
    return;
  }
  int8_step *q = s->compiled;
  q->looks_up = true;
  byte_function_tabulate(l->graph, f, q->table);
}

bool cpu_lower_quantized_product(lowering *l, const node *n) {
  fused_product f;
  byte_function function;
  if (match_byte_function(n, &function)) {
    lower_byte_function(l, n, &function);
    return true;
  }
  if (add_byte_product_step(l, n, n->outputs.items[0])) return true;
  if (!match_fused_product(l, n, &f)) return false;
  if (f.is_integer) {
    add_product_step(l, &f, n->outputs.items[0]);
  } else {
    compressed_lower(l, &f.matrix, tail_of(&f));
  }
  return true;
}
