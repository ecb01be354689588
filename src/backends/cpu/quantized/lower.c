/* Turns a product with quantised or 16-bit weights, with all that can follow it on the same tile,
 * into one step. */
#include "backends/cpu/families.h"
#include "backends/cpu/quantized/compressed.h"
#include "backends/cpu/quantized/step.h"
#include "backends/cpu/ranges.h"

typedef struct {
  bool is_integer; /* else its weights alone are compressed */
  integer_product product;
  compressed_matrix matrix;
  chain chain;
  int leaf; /* the product's, or -1 if there is no chain */
} fused_product;

static product_tail tail_of(const fused_product *f) {
  return (product_tail){f->leaf < 0 ? NULL : &f->chain, f->leaf};
}

static bool match_product(graph *g, const node *n, fused_product *f) {
  f->is_integer = match_integer_product(g, n, &f->product);
  return f->is_integer || match_compressed_product(g, n, &f->matrix);
}

/* The cast of an integer product is left out of chains, as it is part of the product. */
static bool joins_chain(const node *n) {
  return program_accepts(n) && (n->op != OP_CAST || n->inputs.items[0]->type != WEFT_INT32);
}

static bool match_fused_product(graph *g, const node *n, fused_product *f) {
  f->leaf = -1;
  if (match_product(g, n, f)) return true;
  if (!joins_chain(n)) return false;
  chain_collect(n, joins_chain, &f->chain);
  for (f->leaf = 0; f->leaf < f->chain.leaf_count; f->leaf++) {
    const node *producer = chain_private_producer(&f->chain, f->leaf);
    if (producer && producer->outputs.items[0]->type == WEFT_FLOAT32 &&
        match_product(g, producer, f)) {
      return epilogue_accepts(&f->chain);
    }
  }
  return false;
}

static bool match_quantized_product(graph *g, const node *n, fused_product *f, affine *out_affine) {
  if (!n || n->op != OP_QUANTIZE_LINEAR || !match_affine(n, out_affine)) return false;
  const value *x = n->inputs.items[0];
  return x->uses == 1 && x->producer && match_fused_product(g, x->producer, f) && f->is_integer;
}

/* A bias is packed, so the kernel can take one from the chain only if that is constant. */
static unsigned kernel_abilities(const fused_product *f) {
  for (int i = 0; f->leaf >= 0 && i < f->chain.leaf_count; i++) {
    if (i != f->leaf && !f->chain.leaves[i]->data) return DOES_CLAMP;
  }
  return DOES_CLAMP | DOES_BIAS;
}

static step *add_product_step(lowering *l, const fused_product *f, const value *result) {
  const integer_product *p = &f->product;
  bool depthwise =
      quantized_is_depthwise(p) && p->input.strides[3] == 1 && result->type != WEFT_INT32;
  step *s =
      epilogue_add_step(l, depthwise ? &quantized_depthwise_kind : &quantized_gemm_kind, p->node,
                        p->bias, tail_of(f), kernel_abilities(f), sizeof(quantized_step));
  if (!s) return NULL;
  quantized_step *q = s->compiled;
  q->product = *p;
  q->addend = -1;
  s->inputs[PRODUCT_INPUT] = p->input;
  s->inputs[INPUT_SCALE] = view_dense(l->graph, p->input_scale);
  s->inputs[INPUT_ZERO] = view_dense(l->graph, p->input_zero);
  s->outputs[0] = view_whole(l->graph, result);
  (depthwise ? quantized_depthwise_plan : quantized_gemm_plan)(s);
  return s;
}

static step *add_quantizing_step(lowering *l, const fused_product *f, affine quantization,
                                 const value *result) {
  step *s = add_product_step(l, f, result);
  if (!s) return NULL;
  quantized_step *q = s->compiled;
  q->quantizes = true;
  q->quantization = quantization;
  return s;
}

static void add_bytes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const uint8_t *a = call->inputs[0].data, *b = call->inputs[1].data;
  row_transfer t = {a + begin, (uint8_t *)call->outputs[0].data + begin, 1, end - begin};
  cpu_kernels_of(call->step->device)->bytes->add(&t, b + begin, call->step->compiled);
}

static weft_status run_sum(step_call *call) {
  cpu_for_ranges(call, tensor_count(&call->outputs[0]), 1, add_bytes, call);
  return WEFT_OK;
}

static const step_kind sum_kind = {.name = "quantized add", .run = run_sum};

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

static void lower_sum(lowering *l, const node *n, byte_sum sum, const value *operands[2]) {
  for (int side = 0; side < 2; side++) {
    fused_product f;
    affine quantization;
    if (!owns_operand(n, side) ||
        !match_quantized_product(l->graph, operands[side]->producer, &f, &quantization) ||
        !ends_in_kernel(&f)) {
      continue;
    }
    step *s = add_quantizing_step(l, &f, quantization, n->outputs.items[0]);
    if (!s) return;
    quantized_step *q = s->compiled;
    q->sum = side ? (byte_sum){sum.b, sum.a, sum.result, sum.low, sum.high} : sum;
    q->addend = PRODUCT_LEAVES;
    s->inputs[q->addend] = view_dense(l->graph, operands[!side]);
    return;
  }
  step *s = lowering_add_step(l, &sum_kind, n, 2, 1, sizeof sum);
  if (!s) return;
  *(byte_sum *)s->compiled = sum;
  for (int i = 0; i < 2; i++) s->inputs[i] = view_dense(l->graph, operands[i]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
}

bool cpu_lower_quantized_product(lowering *l, const node *n) {
  fused_product f;
  affine quantization;
  byte_sum sum;
  const value *operands[2];
  if (match_byte_sum(n, &sum, operands)) {
    lower_sum(l, n, sum, operands);
  } else if (match_quantized_product(l->graph, n, &f, &quantization)) {
    add_quantizing_step(l, &f, quantization, n->outputs.items[0]);
  } else if (!match_fused_product(l->graph, n, &f)) {
    return false;
  } else if (f.is_integer) {
    add_product_step(l, &f, n->outputs.items[0]);
  } else {
    compressed_lower(l, &f.matrix, tail_of(&f));
  }
  return true;
}
