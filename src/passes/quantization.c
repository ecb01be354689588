/* Quantised values stay narrow for as long as their consumers allow. */
#include "passes/quantization.h"

#include <float.h>

#include "passes/match.h"

enum { QUANTIZED_SCALE = 1, QUANTIZED_ZERO_POINT };

static const value *behind_views(const value *v) {
  for (int depth = 0; depth < MAX_CONSTANT_VIEWS; depth++) {
    if (!value_made_by(v, OP_TRANSPOSE) && !value_made_by(v, OP_RESHAPE)) break;
    v = input_of(v->producer, 0);
  }
  return v;
}

/* The same, with at most one slice among the views. */
static const value *behind_slice(const value *v) {
  v = behind_views(v);
  return value_made_by(v, OP_SLICE) ? behind_views(input_of(v->producer, 0)) : v;
}

/* The dequantizeLinear that makes `v` from bytes, with one scale for all. */
static const node *dequantized_bytes(const value *v) {
  const node *n = value_made_by(v, OP_DEQUANTIZE_LINEAR);
  if (!n || !type_is_byte(input_of(n, 0)->type)) return NULL;
  return static_count(input_of(n, QUANTIZED_SCALE)) == 1 ? n : NULL;
}

bool is_view_of_dequantized_bytes(const value *v) {
  return dequantized_bytes(behind_views(v)) != NULL;
}

/* A constant scale under which bytes keep their order, and neither overflow nor underflow. */
static bool has_plain_scale(const node *n, double *out_scale) {
  const value *scale = input_of(n, QUANTIZED_SCALE);
  return scale->type == WEFT_FLOAT32 && value_scalar(scale, out_scale) && *out_scale >= FLT_MIN &&
         *out_scale <= FLT_MAX / UINT8_MAX;
}

/* `views`, which end in the result of `dequantize`, applied to its input. */
static value *same_views_of_bytes(graph *g, const value *views, const node *dequantize) {
  const node *n = views->producer;
  if (n == dequantize) return input_of(n, 0);
  return apply_to(g, n, same_views_of_bytes(g, input_of(n, 0), dequantize), n->options);
}

static value *drop_round_trip(graph *g, const node *n) {
  const node *inner = dequantized_bytes(behind_slice(input_of(n, 0)));
  double scale = 0, inner_scale = 0, zero = 0, inner_zero = 0;
  if (!inner || !has_plain_scale(n, &scale) || !has_plain_scale(inner, &inner_scale) ||
      !value_scalar(input_of(n, QUANTIZED_ZERO_POINT), &zero) ||
      !value_scalar(input_of(inner, QUANTIZED_ZERO_POINT), &inner_zero))
    return NULL;
  bool is_same =
      scale == inner_scale && zero == inner_zero && input_of(inner, 0)->type == result_of(n)->type;
  return is_same ? same_views_of_bytes(g, input_of(n, 0), inner) : NULL;
}

static bool every_window_has_input(const pool_options *options) {
  bool may_overhang = options->rounding == ROUNDING_CEIL || options->output_sizes.items;
  for (int64_t i = 0; i < 2; i++) {
    dim window = options->window.items[i];
    dim before = options->padding.items[2 * i], after = options->padding.items[2 * i + 1];
    if (!dim_is_static(window) || !dim_is_static(before) || !dim_is_static(after)) return false;
    if (options->dilations.items[i] != 1 || before + after >= window) return false;
    if (may_overhang && after + options->strides.items[i] > window) return false;
  }
  return true;
}

static value *pool_bytes(graph *g, const node *n) {
  const node *inner = dequantized_bytes(input_of(n, 0));
  double scale = 0;
  if (!inner || !has_plain_scale(inner, &scale) || !every_window_has_input(n->options)) return NULL;
  return apply_to(g, inner, apply_to(g, n, input_of(inner, 0), n->options), NULL);
}

/* The parts of a concatenation are quantised where they are made, and joined as bytes. */
static value *quantize_before_concat(graph *g, const node *n) {
  const node *concat = private_producer(input_of(n, 0), OP_CONCAT);
  if (!concat || !type_is_byte(result_of(n)->type) ||
      static_count(input_of(n, QUANTIZED_SCALE)) != 1)
    return NULL;
  value_list parts = copy_inputs(g, concat);
  for (int i = 0; i < parts.count; i++) parts.items[i] = apply_to(g, n, parts.items[i], n->options);
  return graph_op(g, OP_CONCAT, parts, concat->options);
}

/* A cast or dequantizeLinear with single parameters, on `x` of any rank. */
static value *convert_like(graph *g, const node *conversion, value *x) {
  value_list inputs = copy_inputs(g, conversion);
  dim ones[MAX_RANK];
  for (int axis = 0; axis < x->rank; axis++) ones[axis] = 1;
  for (int i = 0; i < inputs.count; i++)
    inputs.items[i] = i == 0 ? x : op_reshape(g, inputs.items[i], (int_list){x->rank, ones});
  return graph_op(g, conversion->op, inputs, conversion->options);
}

/* Only the rows of an embedding table that are asked for get converted. */
static value *gather_before_converting(graph *g, const node *n) {
  const node *inner = dequantized_bytes(input_of(n, 0));
  if (!inner) inner = value_made_by(input_of(n, 0), OP_CAST);
  if (!inner || !is_constant(input_of(inner, 0)) || type_bits(input_of(inner, 0)->type) < 8)
    return NULL;
  return convert_like(g, inner, apply_to(g, n, input_of(inner, 0), n->options));
}

const node *weight_conversion_of(const node *product) {
  if (product->op != OP_MATMUL && product->op != OP_CONV2D) return NULL;
  const node *n = behind_slice(input_of(product, 1))->producer;
  if (!n || (n->op != OP_CAST && n->op != OP_DEQUANTIZE_LINEAR)) return NULL;
  return is_constant(input_of(n, 0)) ? n : NULL;
}

/* If `x` is views of dequantised bytes, the same with the views first; else NULL. A view that needs
 * a copy then copies bytes, and the product finds the dequantizeLinear right before it. */
static value *dequantize_after_views(graph *g, const value *x) {
  const node *inner = dequantized_bytes(behind_views(x));
  if (!inner || x == result_of(inner)) return NULL;
  return convert_like(g, inner, same_views_of_bytes(g, x, inner));
}

/* The target is shown the product as view_before_dequantizing will leave it. */
bool target_keeps_weights(graph *g, const node *product) {
  if (!g->target->keeps_weights || !weight_conversion_of(product)) return false;
  int node_count = g->nodes.count;
  node shown = *product;
  value *moved = dequantize_after_views(g, input_of(product, 0));
  if (moved) {
    shown.inputs = copy_inputs(g, product);
    if (shown.inputs.count) shown.inputs.items[0] = moved;
  }
  bool keeps = !graph_failed(g) && g->target->keeps_weights(g, &shown);
  g->nodes.count = node_count;
  return keeps;
}

static value *view_before_dequantizing(graph *g, const node *n) {
  value *moved = weight_conversion_of(n) ? dequantize_after_views(g, input_of(n, 0)) : NULL;
  return moved && target_keeps_weights(g, n) ? apply_to(g, n, moved, n->options) : NULL;
}

const rule byte_view_rules[] = {
    RULE(OP_MATMUL, view_before_dequantizing),
    RULE(OP_CONV2D, view_before_dequantizing),
    {0},
};

const rule quantization_rules[] = {
    RULE(OP_QUANTIZE_LINEAR, drop_round_trip),
    RULE(OP_QUANTIZE_LINEAR, quantize_before_concat),
    RULE(OP_MAX_POOL2D, pool_bytes),
    RULE(OP_GATHER, gather_before_converting),
    {0},
};
