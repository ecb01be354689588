#include "backends/cpu/product/int8/methods.h"
#include "backends/cpu/product/int8/step.h"

/* A bias is packed, so the kernel can take one from the chain only if that is constant. */
static unsigned kernel_abilities(product_tail tail) {
  for (int i = 0; tail.chain && i < tail.chain->leaf_count; i++) {
    const value *v = tail.chain->leaves[i];
    if (i != tail.leaf && !v->data && epilogue_is_one_row(v)) return DOES_CLAMP;
  }
  return DOES_CLAMP | DOES_BIAS;
}

static const int8_method *choose_method(const lowering *l, const int8_product *p,
                                        const value *result) {
  if (int8_is_depthwise(p) && (p->input.strides[3] == 1 || p->input_bytes) &&
      result->type != WEFT_INT32) {
    return &int8_depthwise_method;
  }
  return int8_is_winograd(cpu_kernels_of(l->device), p) ? &int8_winograd_method : &int8_gemm_method;
}

void int8_lower(lowering *l, const int8_product *p, product_tail tail, const byte_tail *bytes,
                const value *result) {
  graph *g = l->graph;
  const int8_method *method = choose_method(l, p, result);
  step *s = epilogue_add_step(l, &method->base.kind, p->node, p->bias, tail, kernel_abilities(tail),
                              sizeof(int8_step));
  if (!s) return;
  int8_step *q = s->compiled;
  q->product = *p;
  q->quantizes = bytes->quantizes;
  q->quantization = bytes->quantization;
  q->addend = bytes->addend ? PRODUCT_LEAVES : -1;
  q->sum = bytes->sum;
  q->looks_up = bytes->looks_up;
  if (q->looks_up) byte_function_tabulate(g, &bytes->function, q->table);
  /* The depthwise kernel's vectors run along channels. */
  if (method == &int8_depthwise_method && p->input.strides[3] != 1) {
    q->product.input = view_dense(g, p->input_bytes);
  }
  s->inputs[PRODUCT_INPUT] = q->product.input;
  s->inputs[INPUT_SCALE] = view_dense(g, p->input_scale);
  s->inputs[INPUT_ZERO] = view_dense(g, p->input_zero);
  if (bytes->addend) {
    s->inputs[q->addend] = view_dense(g, bytes->addend);
    s->overwritable = 1u << q->addend;
  }
  s->outputs[0] = view_whole(g, result);
  method->request_weights(l, s);
}
