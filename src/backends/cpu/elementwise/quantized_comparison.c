/* A comparison of two dequantised tensors, whose floats exist only a tile at a time. */
#include "backends/cpu/elementwise/comparison.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/quantize.h"

static void compare_run(const typed_run *r) {
  const step_call *call = r->context;
  for (int64_t side = 0; side < 2; side++) {
    const void *const *in = r->in + 3 * side;
    dequantizer(r, call->inputs[3 * side].type)(r->temporaries[side], in[0], in[1], in[2],
                                                r->count);
  }
  comparison_kernel(r->kernels, call->step->node->op, WEFT_FLOAT32)(r->out, r->temporaries[0],
                                                                    r->temporaries[1], r->count);
}

static weft_status run_comparison(step_call *call) {
  const tensor *a = call->inputs, *b = a + 3;
  tensor operands[] = {call->outputs[0],
                       a[0],
                       a[1],
                       zero_points_or_zero(&a[2], &a[1], a->type),
                       b[0],
                       b[1],
                       zero_points_or_zero(&b[2], &b[1], b->type)};
  typed_map(call, operands, COUNT_OF(operands), compare_run, call);
  return WEFT_OK;
}

static const step_kind comparison_kind = {
    .name = "quantized comparison", .bind = typed_map_bind, .run = run_comparison};

static const node *dequantized_bytes(const value *v) {
  const node *n = value_made_by(v, OP_DEQUANTIZE_LINEAR);
  if (!n || v->type != WEFT_FLOAT32 || blocked_axes(n) > 0) return NULL;
  return type_is_byte(n->inputs.items[0]->type) ? n : NULL;
}

bool cpu_lower_quantized_comparison(lowering *l, const node *n) {
  int first;
  if (!comparison_order(n->op, &first)) return false;
  const node *sides[] = {dequantized_bytes(n->inputs.items[first]),
                         dequantized_bytes(n->inputs.items[!first])};
  if (!sides[0] || !sides[1]) return false;
  step *s = lowering_add_step(l, &comparison_kind, n, 6, 1, 0);
  if (!s) return true;
  for (int i = 0; i < s->input_count; i++) {
    s->inputs[i] = view_strided(l->graph, sides[i / 3]->inputs.items[i % 3]);
  }
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
