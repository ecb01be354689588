/* ONNX quantises by tensor, along one axis, or in blocks along one axis. WebNN may have blocks on
 * every axis and 32-bit integers; those become arithmetic. */
#include "formats/onnx_export/writer.h"

typedef struct {
  enum { BY_TENSOR, BY_AXIS, BY_BLOCK, BY_SEVERAL_AXES } kind;
  int axis;
} granularity;

static granularity granularity_of(const node *n) {
  const value *x = n->inputs.items[0], *scale = n->inputs.items[1];
  int varying = 0, blocked = 0, varying_axis = 0, blocked_axis = 0;
  for (int axis = 0; axis < x->rank; axis++) {
    if (scale->shape[axis] != 1 && varying++ == 0) varying_axis = axis;
    if (scale->shape[axis] != x->shape[axis] && blocked++ == 0) blocked_axis = axis;
  }
  if (varying == 0) return (granularity){BY_TENSOR};
  if (varying == 1 && scale->shape[varying_axis] == x->shape[varying_axis]) {
    return (granularity){BY_AXIS, varying_axis};
  }
  bool fixed = dims_are_static(INTS(x->shape[blocked_axis], scale->shape[blocked_axis]));
  return (granularity){blocked == 1 && fixed ? BY_BLOCK : BY_SEVERAL_AXES, blocked_axis};
}

static void write_quantization(onnx_writer *w, const node *n) {
  const value *x = n->inputs.items[0], *scale = n->inputs.items[1];
  const data_type integer = n->inputs.items[2]->type;
  granularity by = granularity_of(n);
  w->has_int8_activations |= integer == WEFT_INT8 && !x->data;
  if (type_bits(integer) == 16 || by.kind == BY_BLOCK) need_opset(w, EXPORT_OPSET);
  if (by.kind == BY_BLOCK) {
    finish(w, names_of(w, n->inputs),
           ATTRIBUTES(INT_ATTRIBUTE("axis", by.axis),
                      INT_ATTRIBUTE("block_size", x->shape[by.axis] / scale->shape[by.axis])));
    return;
  }
  int_list shape = {by.kind == BY_AXIS, &x->shape[by.axis]};
  const char *scales = reshaped(w, scale, shape), *zeros = reshaped(w, n->inputs.items[2], shape);
  finish(w, NAMES(operand(w, 0), scales, zeros),
         ATTRIBUTES(INT_ATTRIBUTE(by.kind == BY_AXIS ? "axis" : NULL, by.axis)));
}

static bool has_native_form(const node *n) {
  const value *zero_point = n->inputs.items[2];
  data_type type = zero_point->type, real = n->inputs.items[1]->type;
  bool is_bias = n->op == OP_DEQUANTIZE_LINEAR && type == WEFT_INT32 && is_all_zero(zero_point);
  return ((type_bits(type) <= 16 && type != WEFT_BOOL) || is_bias) &&
         TYPES_FLOAT & TYPE_BIT(real) && granularity_of(n).kind != BY_SEVERAL_AXES;
}

/* Repeats each element over its block, so that the result broadcasts to `x`. */
static value *spread(graph *g, value *blocks, const value *x) {
  for (int axis = 0; axis < x->rank && !graph_failed(g); axis++) {
    if (blocks->shape[axis] == 1 || blocks->shape[axis] == x->shape[axis]) continue;
    dim block = dim_floor_div(g->dims, x->shape[axis], blocks->shape[axis]);
    value *positions = op_iota(g, WEFT_INT64, x->shape[axis]);
    blocks =
        op_gather(g, blocks, op_div(g, positions, op_dims(g, WEFT_INT64, NO_INTS, &block)), axis);
  }
  return blocks;
}

static bool translate_quantization(graph *g, const node *n, value **out_values) {
  if (has_native_form(n)) return false;
  value *x = n->inputs.items[0], *scale = spread(g, n->inputs.items[1], x);
  data_type integer = n->inputs.items[2]->type;
  data_type exact =
      type_bits(integer) > 16 || scale->type == WEFT_FLOAT64 ? WEFT_FLOAT64 : WEFT_FLOAT32;
  value *zero_point = spread(g, op_cast(g, n->inputs.items[2], exact), x), *y;
  if (n->op == OP_DEQUANTIZE_LINEAR) {
    y = op_mul(g, op_sub(g, op_cast(g, x, exact), zero_point), op_cast(g, scale, exact));
  } else {
    y = op_add(g, op_round_even(g, op_cast(g, op_div(g, x, scale), exact)), zero_point);
    y = op_clamp(g, y, (double)type_lowest(integer), (double)type_highest(integer));
  }
  return replace_with(out_values, op_cast(g, y, n->outputs.items[0]->type));
}

const export_def quantization_exports[] = {
    {OP_QUANTIZE_LINEAR, "QuantizeLinear", 0, write_quantization, translate_quantization},
    {OP_DEQUANTIZE_LINEAR, "DequantizeLinear", 0, write_quantization, translate_quantization},
    {OP_COUNT},
};
