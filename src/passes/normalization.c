/* rmsNormalization and layerNormalization, recognised from their parts. The second is the first,
 * applied to a value less its mean. */
#include "passes/axes.h"
#include "passes/match.h"

/* The mean that makes `v`, if it keeps its axes. */
static const node *kept_mean(const value *v) {
  const node *mean = value_made_by(v, OP_REDUCE_MEAN);
  return mean && ((const reduce_options *)mean->options)->keep_dimensions ? mean : NULL;
}

static int_list reduced_axes(const node *reduction) {
  return ((const reduce_options *)reduction->options)->axes;
}

/* x, if the factor is 1 / sqrt(mean(x^2) + epsilon). */
static value *match_inverse_deviation(factor f, layer_norm_options *out_options) {
  value *variance = f.base;
  out_options->epsilon = 0;
  const node *sum = value_made_by(variance, OP_ADD);
  if (f.power != -0.5 || (sum && !match_scalar_operand(sum, &variance, &out_options->epsilon)))
    return NULL;
  const node *mean = kept_mean(variance);
  monomial square;
  if (!mean || !(out_options->epsilon >= 0) || !match_product(input_of(mean, 0), &square))
    return NULL;
  out_options->axes = reduced_axes(mean);
  bool is_square = square.coefficient == 1 && square.count == 1 && square.factors[0].power == 2;
  value *x = square.factors[0].base;
  return is_square && value_same_shape(x, input_of(mean, 0)) ? x : NULL;
}

static value *recognize_rms(graph *g, const node *n) {
  monomial p;
  if (!match_product(result_of(n), &p)) return NULL;
  for (int i = 0; i < p.count; i++) {
    factor f = p.factors[i];
    layer_norm_options options;
    value *x = match_inverse_deviation(f, &options);
    if (!x || !product_take(&p, x, 1)) continue;
    product_take(&p, f.base, f.power);
    return product_apply(g, &p, graph_op(g, OP_RMS_NORMALIZATION, VALUES(x), &options));
  }
  return NULL;
}

static value *recognize_centering(graph *g, const node *n) {
  const node *difference = value_made_by(input_of(n, NORM_INPUT), OP_SUB);
  const node *mean = difference ? kept_mean(input_of(difference, 1)) : NULL;
  const layer_norm_options *options = n->options;
  if (!mean || input_of(mean, 0) != input_of(difference, 0) ||
      !ints_equal(reduced_axes(mean), options->axes))
    return NULL;
  value_list inputs = VALUES(input_of(mean, 0), input_of(n, NORM_SCALE), input_of(n, NORM_BIAS));
  return graph_op(g, OP_LAYER_NORMALIZATION, inputs, options);
}

static bool is_inverse_deviation(value *v) {
  monomial p;
  layer_norm_options options;
  if (!match_product(v, &p)) return false;
  for (int i = 0; i < p.count; i++)
    if (match_inverse_deviation(p.factors[i], &options)) return true;
  return false;
}

/* (x - mean) * k, if `scaled` is x * k and `shift`, times `sign`, is -mean * k. */
static value *match_distributed(graph *g, value *scaled, value *shift, double sign) {
  monomial p, q;
  if (!match_product(scaled, &p) || !match_product(shift, &q) || p.count != 2 || q.count != 2 ||
      p.coefficient != 1 || q.coefficient != -sign)
    return NULL;
  for (int i = 0; i < 2; i++) {
    value *average = q.factors[i].base, *k = q.factors[1 - i].base;
    const node *mean = kept_mean(average);
    if (!mean || q.factors[0].power != 1 || q.factors[1].power != 1) continue;
    if (!product_take(&p, k, 1) || !product_take(&p, input_of(mean, 0), 1)) return NULL;
    return is_inverse_deviation(k) ? op_mul(g, op_sub(g, input_of(mean, 0), average), k) : NULL;
  }
  return NULL;
}

/* TensorFlow writes x * k + (bias - mean * k). */
static value *factor_out_deviation(graph *g, const node *n) {
  for (int i = 0; i < 2; i++) {
    value *scaled = input_of(n, i), *shift = input_of(n, 1 - i);
    if (!value_made_by(scaled, OP_MUL)) continue;
    value *centered = match_distributed(g, scaled, shift, 1);
    if (centered) return centered;
    const node *sum = shift->producer;
    if (!sum || (sum->op != OP_SUB && sum->op != OP_ADD)) continue;
    for (int k = sum->op == OP_SUB ? 1 : 0; k < 2; k++) {
      centered = match_distributed(g, scaled, input_of(sum, k), sum->op == OP_SUB ? -1 : 1);
      if (centered) return op_add(g, centered, input_of(sum, 1 - k));
    }
  }
  return NULL;
}

/* `v` with the sizes of `axes` of `x`, if it has those sizes there and 1 elsewhere. */
static value *as_parameter(graph *g, value *v, const value *x, int_list axes) {
  if (v->rank > x->rank) return NULL;
  axis_list own = axes_raised(shape_of(v), x->rank);
  for (int axis = 0; axis < x->rank; axis++)
    if (own.items[axis] != (ints_contain(axes, axis) ? x->shape[axis] : 1)) return NULL;
  axis_list shape = axes_permute(shape_of(x), axes);
  return op_reshape(g, v, as_ints(&shape));
}

static value *absorb_parameter(graph *g, const node *n) {
  int slot = n->op == OP_MUL ? NORM_SCALE : NORM_BIAS;
  const node *norm = NULL;
  value *other = match_operand(n, OP_LAYER_NORMALIZATION, &norm);
  if (!other) other = match_operand(n, OP_RMS_NORMALIZATION, &norm);
  if (!other || result_of(norm)->uses != 1 || input_of(norm, slot) || input_of(norm, NORM_BIAS))
    return NULL;
  const layer_norm_options *options = norm->options;
  value *inputs[] = {input_of(norm, NORM_INPUT), input_of(norm, NORM_SCALE), NULL};
  inputs[slot] = as_parameter(g, other, result_of(norm), options->axes);
  return inputs[slot] ? graph_op(g, norm->op, (value_list){3, inputs}, options) : NULL;
}

static value *sort_normalized_axes(graph *g, const node *n) {
  int_list axes = ((const layer_norm_options *)n->options)->axes;
  axis_list sorted = axes_sorted(axes);
  return ints_equal(as_ints(&sorted), axes) ? NULL : normalize_over(g, n, input_of(n, 0), axes);
}

const rule normalization_rules[] = {
    RULE(OP_LAYER_NORMALIZATION, sort_normalized_axes),
    RULE(OP_RMS_NORMALIZATION, sort_normalized_axes),
    RULE(OP_MUL, recognize_rms),
    RULE(OP_DIV, recognize_rms),
    RULE(OP_RMS_NORMALIZATION, recognize_centering),
    RULE(OP_ADD, factor_out_deviation),
    RULE(OP_MUL, absorb_parameter),
    RULE(OP_ADD, absorb_parameter),
    {0},
};
