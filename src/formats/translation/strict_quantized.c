/* Quantised values as WebNN wants them: scales are positive, no type has 16 bits, and only
 * quantizeLinear and dequantizeLinear touch 4-bit types. */
#include <math.h>

#include "formats/translation/strict.h"
#include "formats/translation/webnn.h"

static bool moves_or_casts(const node *n) {
  return n->op == OP_CAST || op_get(n->op)->flags & OP_MOVES_DATA;
}

/* ---- 4-bit types ---- */

bool moves_nibbles(const node *n) {
  return moves_or_casts(n) && type_bits(n->inputs.items[0]->type) < 8;
}

/* quantizeLinear or dequantizeLinear that keeps the numbers. */
static value *recode(graph *g, op_id op, value *x, data_type levels) {
  value *one = op_raise_rank(g, graph_scalar(g, WEFT_FLOAT32, 1), x->rank);
  value *zero = op_raise_rank(g, graph_scalar(g, levels, 0), x->rank);
  return graph_op(g, op, VALUES(x, one, zero), NULL);
}

/* A constant table stays packed if its rows are whole bytes: those are gathered, and then split. */
static bool gather_packed(graph *g, const node *n, value **out_values) {
  const value *table = n->inputs.items[0], *result = n->outputs.items[0];
  const int axis = (int)((const axis_options *)n->options)->axis, last = table->rank - 1;
  if (!table->data || axis == last || table->shape[last] % 2 || result->rank >= WEBNN_MAX_RANK) {
    return false;
  }
  value packed = *table;
  packed.type = WEFT_UINT8;
  packed.shape[last] /= 2;
  value *bytes =
      op_gather(g, constant_reshaped(g, &packed, shape_of(&packed)), n->inputs.items[1], axis);
  bytes = op_unsqueeze(g, op_cast(g, bytes, WEFT_FLOAT32), result->rank);
  value *high = op_floor(g, mul_number(g, bytes, 1.0 / 16));
  value *low = op_sub(g, bytes, mul_number(g, high, 16));
  value *x = op_reshape(g, op_concat(g, VALUES(low, high), result->rank), shape_of(result));
  if (type_is_signed(table->type)) {
    x = op_where(g, op_lesser(g, x, scalar_like(g, x, 8)), x, add_number(g, x, -16));
  }
  return replace_with(out_values, recode(g, OP_QUANTIZE_LINEAR, x, table->type));
}

bool translate_nibbles(graph *g, const node *n, value **out_values) {
  if (n->op == OP_RESHAPE && translate_constant_reshape(g, n, out_values)) return true;
  if (n->op == OP_GATHER && gather_packed(g, n, out_values)) return true;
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

/* The scale or zero point, with each block's element repeated, so that it broadcasts to `x`. */
static value *spread_blocks(graph *g, value *parameter, const value *x) {
  for (int axis = 0; axis < x->rank && !graph_failed(g); axis++) {
    if (parameter->shape[axis] == 1 || parameter->shape[axis] == x->shape[axis]) continue;
    const dim block = dim_floor_div(g->dims, x->shape[axis], parameter->shape[axis]);
    value *places = op_iota(g, WEFT_INT32, x->shape[axis]);
    places = op_div(g, places, op_dims(g, WEFT_INT32, NO_INTS, &block));
    parameter = op_gather(g, parameter, places, axis);
  }
  return parameter;
}

/* Symmetric 4-bit quantisers give a block's scale the sign that puts its largest weight at -8. */
bool has_nonpositive_scale(const node *n) {
  const value *scale = n->inputs.items[1];
  while (scale->producer && moves_or_casts(scale->producer)) {
    scale = scale->producer->inputs.items[0];
  }
  const bool is_known = scale->data && type_is_float(scale->type);
  const int64_t count = is_known ? tensor_count((tensor[]){value_tensor(scale)}) : 0;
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
static value *dequantize_by_magnitude(graph *g, const node *n, value *x, value *zero_point) {
  value *scale = n->inputs.items[1];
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
    return graph_op(g, n->op, VALUES(x, magnitude, zero_point), n->options);
  }
  value *is_zero = op_cast(g, op_equal(g, scale, scalar_like(g, scale, 0)), scale->type);
  value *magnitude = op_add(g, op_abs(g, scale), is_zero);
  value *y = graph_op(g, n->op, VALUES(x, magnitude, zero_point), n->options);
  return op_mul(g, y, spread_blocks(g, op_sign(g, scale), x));
}

/* What a quantizeLinear rounds. */
static value *quotient_of(graph *g, const node *n) {
  value *x = n->inputs.items[0];
  return op_div(g, x, spread_blocks(g, n->inputs.items[1], x));
}

bool translate_quantize(graph *g, const node *n, value **out_values) {
  const value *scale = n->inputs.items[1];
  value *ones = op_fill(g, scale->type, shape_of(scale), 1);
  return rebuild(g, n, VALUES(quotient_of(g, n), ones, n->inputs.items[2]), NULL, out_values);
}

/* ---- 16-bit types ---- */

/* Whether these are levels of 16 bits that can be had as int32 without that type. */
static bool can_widen(const value *levels) {
  return type_bits(levels->type) == 16 &&
         (levels->data || value_made_by(levels, OP_QUANTIZE_LINEAR));
}

static value *as_int32(graph *g, value *v) {
  return v->data ? constant_converted(g, v, WEFT_INT32) : op_cast(g, v, WEFT_INT32);
}

static value *widen(graph *g, value *levels) {
  const node *n = value_made_by(levels, OP_QUANTIZE_LINEAR);
  if (!n) return as_int32(g, levels);
  value *zero_point = op_cast(g, as_int32(g, n->inputs.items[2]), WEFT_FLOAT32);
  value *x = op_round_even(g, op_cast(g, quotient_of(g, n), WEFT_FLOAT32));
  x = op_add(g, x, spread_blocks(g, zero_point, x));
  x = op_clamp(g, x, (double)type_lowest(levels->type), (double)type_highest(levels->type));
  return op_cast(g, x, WEFT_INT32);
}

bool is_other_dequantize(const node *n) {
  return can_widen(n->inputs.items[0]) || has_nonpositive_scale(n);
}

bool translate_dequantize(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0], *zero_point = n->inputs.items[2];
  if (can_widen(x)) {
    x = widen(g, x);
    zero_point = as_int32(g, zero_point);
  }
  if (graph_failed(g)) return false;
  if (has_nonpositive_scale(n)) {
    return replace_with(out_values, dequantize_by_magnitude(g, n, x, zero_point));
  }
  return rebuild(g, n, VALUES(x, n->inputs.items[1], zero_point), n->options, out_values);
}
