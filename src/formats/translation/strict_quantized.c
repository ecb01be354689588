/* Quantised values as WebNN wants them: scales are positive, and only quantizeLinear and
 * dequantizeLinear touch 4-bit types. */
#include <math.h>

#include "formats/translation/strict.h"

/* ---- 4-bit types ---- */

bool moves_nibbles(const node *n) {
  return (n->op == OP_CAST || op_get(n->op)->flags & OP_MOVES_DATA) &&
         type_bits(n->inputs.items[0]->type) < 8;
}

/* quantizeLinear or dequantizeLinear that keeps the numbers. */
static value *recode(graph *g, op_id op, value *x, data_type levels) {
  value *one = op_raise_rank(g, graph_scalar(g, WEFT_FLOAT32, 1), x->rank);
  value *zero = op_raise_rank(g, graph_scalar(g, levels, 0), x->rank);
  return graph_op(g, op, VALUES(x, one, zero), NULL);
}

bool translate_nibbles(graph *g, const node *n, value **out_values) {
  if (n->op == OP_RESHAPE && translate_constant_reshape(g, n, out_values)) return true;
  value_list inputs = inputs_of(g, n);
  for (int i = 0; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (type_bits(v->type) >= 8) continue;
    inputs.items[i] = v->data ? constant_converted(g, v, WEFT_INT8)
                              : op_cast(g, recode(g, OP_DEQUANTIZE_LINEAR, v, v->type), WEFT_INT8);
  }
  const value_list results = graph_apply(g, n->op, inputs, n->options);
  for (int i = 0; i < n->outputs.count; i++) {
    value *v = graph_result(g, results, i);
    const data_type type = n->outputs.items[i]->type;
    out_values[i] =
        v->type == type ? v : recode(g, OP_QUANTIZE_LINEAR, op_cast(g, v, WEFT_FLOAT32), type);
  }
  return true;
}

/* ---- Scales ---- */

/* Symmetric 4-bit quantisers give a block's scale the sign that puts its largest weight at -8. */
bool has_odd_scale(const node *n) {
  const value *scale = n->inputs.items[1];
  while (scale->producer && op_get(scale->producer->op)->flags & OP_MOVES_DATA) {
    scale = scale->producer->inputs.items[0];
  }
  const int64_t count = scale->data ? tensor_count((tensor[]){value_tensor(scale)}) : 0;
  for (int64_t i = 0; i < count; i++) {
    if (element_real(scale->type, scale->data, i) <= 0) return true;
  }
  return false;
}

/* The constant `levels` for the scale's magnitude: mirrored in their range where it is negative,
 * and 0 where it is 0. */
static value *levels_for_magnitude(graph *g, const value *levels, const value *scale) {
  void *data;
  value *result = graph_constant_new(g, levels->type, levels->rank, levels->shape, &data);
  const int64_t ends = type_lowest(levels->type) + (int64_t)type_highest(levels->type);
  const int64_t count = data ? value_count(g, levels) : 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t block = 0, stride = 1, rest = i;
    for (int axis = levels->rank - 1; axis >= 0; axis--) {
      const dim size = levels->shape[axis];
      block += rest % size / (size / scale->shape[axis]) * stride;
      stride *= scale->shape[axis];
      rest /= size;
    }
    const double factor = element_real(scale->type, scale->data, block);
    const int64_t level = element_int(levels->type, levels->data, i);
    if (factor != 0) element_set_int(levels->type, data, i, factor < 0 ? ends - level : level);
  }
  result->name = levels->name;
  return result;
}

/* Weights take the signs in, so that they can stay compressed. Other values are multiplied. */
bool translate_odd_scale(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0], *scale = n->inputs.items[1], *zero_point = n->inputs.items[2];
  if (x->data && scale->data && zero_point->data) {
    void *data;
    value *magnitude = graph_constant_new(g, scale->type, scale->rank, scale->shape, &data);
    const int64_t count = data ? value_count(g, scale) : 0;
    for (int64_t i = 0; i < count; i++) {
      const double factor = element_real(scale->type, scale->data, i);
      element_set_real(scale->type, data, i, factor == 0 ? 1 : fabs(factor));
    }
    x = levels_for_magnitude(g, x, scale);
    zero_point = levels_for_magnitude(g, zero_point, scale);
    return rebuild(g, n, VALUES(x, magnitude, zero_point), n->options, out_values);
  }
  value *signs = op_sign(g, scale);
  for (int axis = 0; axis < x->rank; axis++) {
    if (scale->shape[axis] == 1 || scale->shape[axis] == x->shape[axis]) continue;
    const dim block = dim_floor_div(g->dims, x->shape[axis], scale->shape[axis]);
    value *places = op_iota(g, WEFT_INT32, x->shape[axis]);
    signs = op_gather(g, signs, op_div(g, places, op_dims(g, WEFT_INT32, NO_INTS, &block)), axis);
  }
  value *is_zero = op_cast(g, op_equal(g, scale, scalar_like(g, scale, 0)), scale->type);
  value *magnitude = op_add(g, op_abs(g, scale), is_zero);
  value *y = graph_op(g, n->op, VALUES(x, magnitude, zero_point), n->options);
  return replace_with(out_values, op_mul(g, y, signs));
}
