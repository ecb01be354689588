#include "backends/cpu/elementwise/affine.h"
#include <math.h>

#include "backends/cpu/elementwise/program.h"

bool match_affine(const node *n, affine *out_affine) {
  const value *scale = n->inputs.items[1], *zero = n->inputs.items[2];
  const value *bytes = n->op == OP_QUANTIZE_LINEAR ? n->outputs.items[0] : n->inputs.items[0];
  double factor, offset = 0;
  if (!type_is_byte(bytes->type) || scale->type != WEFT_FLOAT32 || !value_scalar(scale, &factor) ||
      (zero && !value_scalar(zero, &offset))) {
    return false;
  }
  *out_affine = (affine){(float)factor, (int32_t)offset, flip_of(bytes->type)};
  return is_plain_scale(factor);
}

bool match_byte_sum(const node *n, byte_sum *out_sum, const value *out_operands[2]) {
  if (n->op != OP_QUANTIZE_LINEAR || !match_affine(n, &out_sum->result)) return false;
  const value *x = n->inputs.items[0];
  out_sum->low = -INFINITY;
  out_sum->high = INFINITY;
  if (value_made_by(x, OP_RELU) || value_made_by(x, OP_CLAMP)) {
    program_clamp_bounds(x->producer, &out_sum->low, &out_sum->high);
    x = x->producer->inputs.items[0];
  }
  const node *sum = value_made_by(x, OP_ADD);
  for (int i = 0; sum && i < 2; i++) {
    const node *term = value_made_by(sum->inputs.items[i], OP_DEQUANTIZE_LINEAR);
    if (!term || !match_affine(term, i ? &out_sum->b : &out_sum->a)) return false;
    out_operands[i] = term->inputs.items[0];
    if (!value_same_shape(out_operands[i], x)) return false;
  }
  return sum != NULL;
}

const node *view_quantized(graph *g, const value *v, view *out_view) {
  *out_view = view_strided(g, v);
  const node *n = value_made_by(out_view->base, OP_DEQUANTIZE_LINEAR);
  if (!n || v->type != WEFT_FLOAT32) return NULL;
  out_view->base = n->inputs.items[0];
  return n;
}

view view_of_bytes(graph *g, const value *v, affine *out_affine) {
  view bytes;
  const node *n = view_quantized(g, v, &bytes);
  if (n && match_affine(n, out_affine)) return bytes;
  *out_affine = (affine){0};
  return view_strided(g, v);
}
