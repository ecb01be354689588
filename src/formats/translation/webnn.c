/* The table of rules, with those for types and for options that WebNN lacks. */
#include "formats/translation/webnn.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "formats/translation/strict.h"

/* ---- Types ---- */

data_type webnn_shown_type(data_type type) {
  if (type <= WEFT_UINT4) return type;
  if (type == WEFT_BOOL) return WEFT_UINT8;
  return type_is_float(type) ? WEFT_FLOAT32 : type_is_signed(type) ? WEFT_INT32 : WEFT_UINT32;
}

/* Gives conditions and indices the types that WebNN has for them. */
static bool adapt_roles(graph *g, const op_def *row, value_list inputs) {
  bool changed = false;
  for (int i = 0; i < inputs.count && row->operands[i].name; i++) {
    const operand_def *def = &row->operands[i];
    value *v = inputs.items[i];
    if (!v || v->type == WEFT_BOOL || def->types & TYPE_BIT(v->type)) continue;
    if (is_logical(def)) inputs.items[i] = op_cast(g, v, WEFT_BOOL);
    if (!strcmp(def->name, "indices")) inputs.items[i] = op_cast(g, v, WEFT_INT64);
    changed |= inputs.items[i] != v;
  }
  return changed;
}

/* WebNN has these only for signed types, and none of those holds every uint64. */
static bool translate_unsigned(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0];
  if (x->type != WEFT_UINT64) return false;
  if (n->op == OP_SIGN) return replace_with(out_values, op_min(g, x, scalar_like(g, x, 1)));
  return (n->op == OP_ABS || n->op == OP_RELU || n->op == OP_PRELU) &&
         replace_with(out_values, op_expand(g, x, shape_of(n->outputs.items[0])));
}

static bool translate_types(graph *g, const node *n, value **out_values) {
  if (translate_unsigned(g, n, out_values)) return true;
  const op_def *row = op_get(n->op);
  value_list inputs = inputs_of(g, n);
  if (adapt_roles(g, row, inputs) || webnn_adapt_bools(g, n->op, inputs)) {
    return rebuild(g, n, inputs, n->options, out_values);
  }
  int first = n->op == OP_WHERE;
  return n->inputs.items[first]->type <= WEFT_UINT4 &&
         rebuild_wider(g, n, first, row->operands[first].types, out_values);
}

static bool translate_cast_to_bool(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0];
  if (n->outputs.items[0]->type != WEFT_BOOL) return false;
  return replace_with(out_values,
                      x->type == WEFT_BOOL ? x : op_not_equal(g, x, scalar_like(g, x, 0)));
}

/* PyTorch casts to float64 before it tests for infinity. */
static bool translate_test_of_doubles(graph *g, const node *n, value **out_values) {
  const node *cast = value_made_by(n->inputs.items[0], OP_CAST);
  return cast && cast->outputs.items[0]->type == WEFT_FLOAT64 &&
         type_is_float(cast->inputs.items[0]->type) &&
         rebuild(g, n, cast->inputs, NULL, out_values);
}

/* ---- Options ---- */

static bool translate_select_last(graph *g, const node *n, value **out_values) {
  arg_options options = *(const arg_options *)n->options;
  if (!options.select_last) return false;
  options.select_last = false;
  value *x = n->inputs.items[0];
  dim last = dim_sub(g->dims, x->shape[options.axis], 1);
  value *reversed = graph_op(g, OP_REVERSE, VALUES(x), &(reverse_options){INTS(options.axis)});
  value *from_end = graph_op(g, n->op, VALUES(reversed), &options);
  return replace_with(out_values, op_sub(g, op_dims(g, from_end->type, NO_INTS, &last), from_end));
}

/* WebNN takes no empty parts, and only so many. */
static bool translate_concat(graph *g, const node *n, value **out_values) {
  dim axis = ((const axis_options *)n->options)->axis;
  value_list parts = inputs_of(g, n);
  int kept = 0;
  for (int i = 0; i < parts.count; i++) {
    if (parts.items[i]->shape[axis] != 0) parts.items[kept++] = parts.items[i];
  }
  if (kept > MAX_TENSOR_COUNT) {
    value *front = op_concat(g, (value_list){kept / 2, parts.items}, (int)axis);
    value *back = op_concat(g, (value_list){kept - kept / 2, parts.items + kept / 2}, (int)axis);
    return rebuild(g, n, VALUES(front, back), n->options, out_values);
  }
  if (kept == 0 || kept == parts.count) return false;
  return rebuild(g, n, (value_list){kept, parts.items}, n->options, out_values);
}

/* The same goes for a split, which then becomes slices. */
static bool translate_split(graph *g, const node *n, value **out_values) {
  const split_options *o = n->options;
  bool fits = o->splits.count <= MAX_TENSOR_COUNT;
  for (int i = 0; i < o->splits.count; i++) fits &= o->splits.items[i] != 0;
  dim start = 0;
  for (int i = 0; !fits && i < o->splits.count; i++) {
    out_values[i] = op_slice_axis(g, n->inputs.items[0], (int)o->axis, start, o->splits.items[i]);
    start = dim_add(g->dims, start, o->splits.items[i]);
  }
  return !fits;
}

/* A batch axis becomes one more coordinate. */
static bool translate_batch_dimensions(graph *g, const node *n, value **out_values) {
  int batch_axes = (int)((const gather_nd_options *)n->options)->batch_dimensions;
  value *indices = n->inputs.items[1], *parts[MAX_RANK];
  if (batch_axes == 0) return false;
  dim shape[MAX_RANK];
  memcpy(shape, indices->shape, sizeof shape);
  shape[indices->rank - 1] = 1;
  for (int axis = 0; axis < batch_axes; axis++) {
    value *places = op_along_axis(g, op_iota(g, indices->type, shape[axis]), axis, indices->rank);
    parts[axis] = op_expand(g, places, (int_list){indices->rank, shape});
  }
  parts[batch_axes] = indices;
  value *coordinates = op_concat(g, (value_list){batch_axes + 1, parts}, indices->rank - 1);
  return rebuild(g, n, VALUES(n->inputs.items[0], coordinates), NULL, out_values);
}

/* WebNN wants the indices as large as the input, off the axis. */
static bool translate_small_indices(graph *g, const node *n, value **out_values) {
  dim axis = ((const axis_options *)n->options)->axis;
  value *x = n->inputs.items[0], *indices = n->inputs.items[1], wanted = *indices;
  wanted.shape[axis] = x->shape[axis];
  if (value_same_shape(x, &wanted)) return false;
  return rebuild(g, n, VALUES(crop_like(g, x, &wanted), indices), n->options, out_values);
}

static bool translate_pool(graph *g, const node *n, value **out_values) {
  if (translate_counted_padding(g, n, out_values)) return true;
  pool_options options = *(const pool_options *)n->options;
  if (!options.output_sizes.items) return false;
  options.output_sizes = (int_list){0};
  options.rounding = ROUNDING_FLOOR;
  value *y = graph_op(g, n->op, n->inputs, &options);
  if (!value_same_shape(y, n->outputs.items[0])) {
    options.rounding = ROUNDING_CEIL;
    y = crop_like(g, graph_op(g, n->op, n->inputs, &options), n->outputs.items[0]);
  }
  return replace_with(out_values, y);
}

static bool translate_conv_transpose(graph *g, const node *n, value **out_values) {
  return webnn_node_objection(g, n, true) && translate_transposed_padding(g, n, out_values);
}

/* Whether resample2d, which has half-pixel coordinates, reads the same inputs along this axis. */
static bool resamples_alike(graph *g, const node *n, int axis) {
  const resize_options *o = n->options;
  dim from = n->inputs.items[0]->shape[axis], to = o->sizes.items[axis];
  double scale = o->scales.items ? o->scales.items[axis] : 0;
  dim factor =
      scale == 0 && from != 0 ? dim_floor_div(g->dims, to, from) : (dim)fmin(scale, INT32_MAX);
  bool whole = dim_is_static(factor) && factor >= 1 && (scale == 0 || (double)factor == scale) &&
               dim_mul(g->dims, from, factor) == to;
  bool centred =
      o->coordinates == COORDINATES_HALF_PIXEL ||
      (o->coordinates == COORDINATES_PYTORCH_HALF_PIXEL && (whole || dim_low(g->dims, to) > 1));
  if (o->mode == INTERPOLATE_LINEAR) return centred && (whole || (scale == 0 && !o->antialias));
  if (o->mode != INTERPOLATE_NEAREST || !whole) return false;
  return centred ? o->nearest <= NEAREST_ROUND_PREFER_CEIL
                 : o->coordinates == COORDINATES_ASYMMETRIC && o->nearest == NEAREST_FLOOR;
}

static bool translate_resize(graph *g, const node *n, value **out_values) {
  const resize_options *o = n->options;
  value *x = n->inputs.items[0];
  bool alike = x->rank == 4 && type_is_float(x->type) && !resize_takes_data(n);
  unsigned changed = 0;
  for (int axis = 0; alike && axis < x->rank; axis++) {
    if (!resize_changes_axis(n, axis)) continue;
    changed |= 1U << axis;
    alike = resamples_alike(g, n, axis);
  }
  for (dim first = 2; alike && first >= 0; first--) {
    if (changed & ~(3U << first)) continue;
    resample_options options = {o->mode, {0}, {2, o->sizes.items + first}, INTS(first, first + 1)};
    return replace_with(out_values, graph_op(g, OP_RESAMPLE2D, VALUES(x), &options));
  }
  return translate_resize_to_gathers(g, n, out_values);
}

/* WebNN has one list of activations for both directions, and none of them has parameters. */
static bool translate_activations(graph *g, const node *n, value **out_values) {
  recurrent_options options = *(const recurrent_options *)n->options;
  int_list list = options.activations;
  int each = activations_per_direction(n->op);
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] > ACTIVATION_TANH || list.items[i] != list.items[i % each]) return false;
  }
  if (list.count == each && !options.alphas.items && !options.betas.items) return false;
  options.activations.count = each;
  options.alphas = options.betas = (real_list){0};
  return rebuild(g, n, n->inputs, &options, out_values);
}

/* Moves an RNN's product with its input out of the layer, and leaves weights of 0 and 1 that pick
 * each direction's part. Where the activation is flat, an infinite sum becomes finite, since the
 * zeros would make NaN of it. */
static void multiply_beforehand(graph *g, const recurrent_options *o, value **inputs) {
  value *weight = inputs[RNN_WEIGHT];
  const dim ways = weight->shape[0], units = dim_mul(g->dims, ways, o->hidden_size);
  const double most = weight->type == WEFT_FLOAT16 ? 65504 : FLT_MAX;
  weight = op_swap_axes(g, op_reshape(g, weight, INTS(units, weight->shape[2])), 0, 1);
  inputs[RNN_INPUT] = op_clamp(g, op_matmul(g, inputs[RNN_INPUT], weight), -most,
                               o->activations.items[0] == ACTIVATION_RELU ? INFINITY : most);
  value *places = op_iota(g, WEFT_INT32, units);
  value *picks = op_equal(g, op_reshape(g, places, INTS(ways, o->hidden_size, 1)), places);
  inputs[RNN_WEIGHT] = op_cast(g, picks, weight->type);
}

/* A GRU whose update gate is relu(0) and whose reset gate is relu(1) is a plain RNN. */
static bool translate_rnn(graph *g, const node *n, value **out_values) {
  if (translate_activations(g, n, out_values)) return true;
  recurrent_options options = *(const recurrent_options *)n->options;
  value_list inputs = inputs_of(g, n);
  if (options.activations.count > 1 || options.alphas.items || options.betas.items ||
      options.clip > 0 || !inputs.items) {
    return false;
  }
  dim size = options.hidden_size;
  multiply_beforehand(g, &options, inputs.items);
  for (int i = RNN_WEIGHT; i <= RNN_RECURRENT_BIAS; i++) {
    if (inputs.items[i]) inputs.items[i] = pad_or_crop(g, inputs.items[i], 1, 2 * size, 0);
  }
  const value *weight = n->inputs.items[RNN_WEIGHT];
  value *open =
      pad_or_crop(g, op_fill(g, weight->type, INTS(weight->shape[0], size), 1), 1, size, size);
  inputs.items[RNN_BIAS] = inputs.items[RNN_BIAS] ? op_add(g, inputs.items[RNN_BIAS], open) : open;
  options.activations = INTS(ACTIVATION_RELU, options.activations.items[0]);
  options.layout = GRU_ZRN;
  options.reset_after = true;
  value_list results = graph_apply(g, OP_GRU, inputs, &options);
  for (int i = 0; i < n->outputs.count; i++) out_values[i] = graph_result(g, results, i);
  return true;
}

/* The level only permits less precision, so the graph is right without it. */
static bool translate_accuracy_level(graph *g, const node *n, value **out_values) {
  return ((const dequantize_options *)n->options)->accuracy_level != 0 &&
         rebuild(g, n, n->inputs, NULL, out_values);
}

/* WebNN has no errors that depend on data. */
static bool translate_check(graph *g, const node *n, value **out_values) {
  (void)g;
  return replace_with(out_values, n->inputs.items[0]);
}

static fold_function *const RULES[OP_COUNT] = {
    [OP_ACOS] = translate_inverse_trigonometric,
    [OP_ACOSH] = translate_hyperbolic,
    [OP_ARG_MAX] = translate_select_last,
    [OP_ARG_MIN] = translate_select_last,
    [OP_ASIN] = translate_inverse_trigonometric,
    [OP_ASINH] = translate_hyperbolic,
    [OP_ATAN] = translate_inverse_trigonometric,
    [OP_ATANH] = translate_hyperbolic,
    [OP_AVERAGE_POOL2D] = translate_pool,
    [OP_AVERAGE_POOL3D] = translate_pool3d,
    [OP_BITWISE_AND] = translate_bitwise,
    [OP_BITWISE_NOT] = translate_bitwise,
    [OP_BITWISE_OR] = translate_bitwise,
    [OP_BITWISE_XOR] = translate_bitwise,
    [OP_CAST] = translate_cast_to_bool,
    [OP_CHECK] = translate_check,
    [OP_CONCAT] = translate_concat,
    [OP_CONV3D] = translate_conv3d,
    [OP_CONV_INTEGER] = translate_conv_integer_to_reals,
    [OP_CONV_TRANSPOSE2D] = translate_conv_transpose,
    [OP_CONV_TRANSPOSE3D] = translate_conv_transpose3d,
    [OP_COSH] = translate_hyperbolic,
    [OP_DEQUANTIZE_LINEAR] = translate_accuracy_level,
    [OP_DIMS] = translate_dims,
    [OP_GATHER_ELEMENTS] = translate_small_indices,
    [OP_GATHER_ND] = translate_batch_dimensions,
    [OP_GRU] = translate_activations,
    [OP_IS_INFINITE] = translate_test_of_doubles,
    [OP_IS_NAN] = translate_test_of_doubles,
    [OP_L2_POOL2D] = translate_pool,
    [OP_LSTM] = translate_activations,
    [OP_MATMUL_INTEGER] = translate_matmul_integer_to_reals,
    [OP_MAX_POOL2D] = translate_pool,
    [OP_MAX_POOL3D] = translate_pool3d,
    [OP_MOD] = translate_integer_remainder,
    [OP_PAD] = translate_repeating_pad,
    [OP_RANGE] = translate_range,
    [OP_REMAINDER] = translate_integer_remainder,
    [OP_RESHAPE] = translate_constant_reshape,
    [OP_RESIZE] = translate_resize,
    [OP_RNN] = translate_rnn,
    [OP_SHIFT_LEFT] = translate_shift,
    [OP_SHIFT_RIGHT] = translate_shift,
    [OP_SINH] = translate_hyperbolic,
    [OP_SPLIT] = translate_split,
};

bool webnn_translate(graph *g, const node *n, value **out_values) {
  if (!op_is_extension(n->op) && translate_types(g, n, out_values)) return true;
  if (RULES[n->op]) return RULES[n->op](g, n, out_values);
  return op_is_extension(n->op) && !strict_rule(n) && translate_composite(g, n, out_values);
}
