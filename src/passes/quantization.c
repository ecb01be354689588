/* Quantised values stay narrow for as long as their consumers allow. */
#include "passes/quantization.h"

#include <float.h>

#include "passes/layout.h"
#include "passes/match.h"

enum { QUANTIZED_INPUT, QUANTIZED_SCALE, QUANTIZED_ZERO_POINT };

enum { LEAST_COMPRESSED = 1 << 16, BLOCK_MULTIPLE = 8 };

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

/* Whether the scale of `weights` varies at most along the output channels of `product`. */
static bool is_scaled_by_output(const node *product, const node *weights) {
  const value *scale = input_of(weights, QUANTIZED_SCALE), *v = input_of(product, 1);
  int axis = product->op == OP_MATMUL ? 1 : (int)conv_filter_axes(product).items[0];
  if (static_count(scale) == 1) return true;
  if (static_count(scale) != v->shape[axis]) return false;
  for (; v != result_of(weights); v = input_of(v->producer, 0)) {
    const value *source = input_of(v->producer, 0);
    if (v->producer->op == OP_TRANSPOSE) {
      axis = (int)permutation_of(v->producer).items[axis];
      continue;
    }
    /* A reshape keeps an axis if it has the same size, and as many elements come before it. */
    tensor after = value_tensor(v), before = value_tensor(source);
    int own = 0;
    while (own < source->rank && (source->shape[own] != v->shape[axis] ||
                                  tensor_span(&before, 0, own) != tensor_span(&after, 0, axis)))
      own++;
    if (own == source->rank) return false;
    axis = own;
  }
  return scale->shape[axis] == static_count(scale);
}

/* Whether a stored matrix has one block along the summed axis, or blocks of a size that kernels
 * take. That axis is the first, or with `by_rows` all the others. */
static bool has_regular_blocks(const node *weights, bool by_rows) {
  const value *x = input_of(weights, QUANTIZED_INPUT), *scale = input_of(weights, QUANTIZED_SCALE);
  if (type_bits(x->type) > 8 || x->rank < 2 || x->rank > 3 ||
      (x->rank == 3 && scale->shape[2] != 1))
    return false;
  dim depth = by_rows ? static_count(x) / x->shape[0] : x->shape[0], blocks = scale->shape[by_rows];
  return blocks == 1 || depth / blocks % BLOCK_MULTIPLE == 0;
}

/* The cast or dequantizeLinear of a matrix large enough to be worth keeping compressed. */
static const node *compressed_weights_of(const node *matmul) {
  const value *v = input_of(matmul, 1);
  if (v->type != WEFT_FLOAT32 || !value_is_static(v) || static_count(v) < LEAST_COMPRESSED)
    return NULL;
  v = behind_slice(v);
  const node *n = v->producer;
  if (!n || (n->op != OP_CAST && n->op != OP_DEQUANTIZE_LINEAR)) return NULL;
  for (int i = 0; i < n->inputs.count; i++) {
    /* Scales in 16 bits are about to become float32 constants. */
    const node *widening = i == QUANTIZED_SCALE ? value_made_by(input_of(n, i), OP_CAST) : NULL;
    if (!is_constant(widening ? input_of(widening, 0) : input_of(n, i))) return NULL;
  }
  data_type stored = input_of(n, 0)->type;
  if (n->op == OP_CAST) return type_is_half(stored) ? n : NULL;
  /* Any other use would have the whole matrix converted on each run. */
  bool by_rows = value_made_by(input_of(matmul, 1), OP_TRANSPOSE);
  return v->uses == 1 && has_regular_blocks(n, by_rows) ? n : NULL;
}

const node *narrow_weights_of(const node *product) {
  if (product->op != OP_CONV2D && (product->op != OP_MATMUL || input_of(product, 1)->rank != 2))
    return NULL;
  const node *weights = product->op == OP_MATMUL ? compressed_weights_of(product) : NULL;
  if (weights) return weights;
  weights = value_made_by(behind_views(input_of(product, 1)), OP_DEQUANTIZE_LINEAR);
  if (!weights || !fold_is_possible(weights) || !value_is_static(input_of(product, 1)) ||
      result_of(weights)->type != WEFT_FLOAT32)
    return NULL;
  bool runs_on_integers = dequantized_bytes(behind_views(input_of(product, 0))) &&
                          type_is_byte(input_of(weights, 0)->type) &&
                          is_scaled_by_output(product, weights);
  return runs_on_integers ? weights : NULL;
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

/* A product of bytes can then have them copied, where its input's views need a copy. */
static value *view_before_dequantizing(graph *g, const node *n) {
  const value *x = input_of(n, 0);
  const node *inner = dequantized_bytes(behind_views(x));
  if (!inner || x == result_of(inner) || !narrow_weights_of(n)) return NULL;
  value *moved = convert_like(g, inner, same_views_of_bytes(g, x, inner));
  return apply_to(g, n, moved, n->options);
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
