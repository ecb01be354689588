/* Convolutions and pools become channels-last, and take in the padding and the constant arithmetic
 * next to them. */
#include <math.h>

#include "passes/axes.h"
#include "passes/match.h"

enum { CONV_INPUT, CONV_FILTER, CONV_BIAS };
enum { IMAGE_RANK = 4, CHANNEL_AXIS = 3 };

static value *to_channels_last(graph *g, value *x, input_layout layout) {
  return layout == LAYOUT_NHWC ? x : op_transpose(g, x, INTS(0, 2, 3, 1));
}

static value *from_channels_last(graph *g, value *x, input_layout layout) {
  return layout == LAYOUT_NHWC ? x : op_transpose(g, x, INTS(0, 3, 1, 2));
}

static value *convolve_channels_last(graph *g, const node *n, input_layout layout,
                                     const dim *to_ohwi, const void *options) {
  value *x = to_channels_last(g, input_of(n, CONV_INPUT), layout);
  value *filter = op_transpose(g, input_of(n, CONV_FILTER), (int_list){IMAGE_RANK, to_ohwi});
  value *result = graph_op(g, n->op, VALUES(x, filter, input_of(n, CONV_BIAS)), options);
  return from_channels_last(g, result, layout);
}

static value *lay_out_conv(graph *g, const node *n) {
  static const dim to_ohwi[][IMAGE_RANK] = {[FILTER_OIHW] = {0, 2, 3, 1},
                                            [FILTER_HWIO] = {3, 0, 1, 2},
                                            [FILTER_OHWI] = {0, 1, 2, 3},
                                            [FILTER_IHWO] = {3, 1, 2, 0}};
  const conv_options *old = n->options;
  if (old->layout == LAYOUT_NHWC && old->filter_layout == FILTER_OHWI) return NULL;
  conv_options options = *old;
  options.layout = LAYOUT_NHWC;
  options.filter_layout = FILTER_OHWI;
  return convolve_channels_last(g, n, old->layout, to_ohwi[old->filter_layout], &options);
}

static value *lay_out_transposed_conv(graph *g, const node *n) {
  static const dim to_ohwi[][IMAGE_RANK] = {[TRANSPOSED_IOHW] = {1, 2, 3, 0},
                                            [TRANSPOSED_HWOI] = {2, 0, 1, 3},
                                            [TRANSPOSED_OHWI] = {0, 1, 2, 3}};
  const conv_transpose_options *old = n->options;
  if (old->layout == LAYOUT_NHWC && old->filter_layout == TRANSPOSED_OHWI) return NULL;
  conv_transpose_options options = *old;
  options.layout = LAYOUT_NHWC;
  options.filter_layout = TRANSPOSED_OHWI;
  return convolve_channels_last(g, n, old->layout, to_ohwi[old->filter_layout], &options);
}

static value *lay_out_pool(graph *g, const node *n) {
  pool_options options = *(const pool_options *)n->options;
  if (options.layout == LAYOUT_NHWC) return NULL;
  options.layout = LAYOUT_NHWC;
  value *pooled = apply_to(g, n, to_channels_last(g, input_of(n, 0), LAYOUT_NCHW), &options);
  return from_channels_last(g, pooled, LAYOUT_NCHW);
}

static bool is_unpadded(int_list padding) {
  return ints_equal(padding, INTS(0, 0, 0, 0));
}

static value *global_pool_to_reduction(graph *g, const node *n) {
  const pool_options *options = n->options;
  value *x = input_of(n, 0), *result = result_of(n);
  int first = options->layout == LAYOUT_NHWC ? 1 : 2;
  if (!ints_equal(options->window, (int_list){2, x->shape + first}) ||
      !is_unpadded(options->padding) || !ints_equal(options->dilations, INTS(1, 1)) ||
      result->shape[first] != 1 || result->shape[first + 1] != 1)
    return NULL;
  op_id reduction = n->op == OP_MAX_POOL2D ? OP_REDUCE_MAX : OP_REDUCE_MEAN;
  if (n->op == OP_L2_POOL2D) reduction = OP_REDUCE_L2;
  return op_reduce(g, reduction, x, INTS(first, first + 1), true);
}

/* The image of which `image` is a zero padding in height and width, which is added to `padding`.
 * A reshape may lie between, as in a 1-D convolution. */
static value *without_zero_padding(graph *g, value *image, input_layout layout, dim *padding) {
  const value *padded = value_made_by(image, OP_RESHAPE) ? input_of(image->producer, 0) : image;
  const node *pad = value_made_by(padded, OP_PAD);
  factoring f;
  if (!pad || !factor_shapes(g, shape_of(padded), shape_of(image), &f)) return NULL;
  const pad_options *options = pad->options;
  if (options->mode != PAD_CONSTANT || number_real(options->value, 0) != 0) return NULL;
  value *x = input_of(pad, 0);
  axis_list shape = axes_copy(shape_of(image));
  for (int axis = 0, i = 0; axis < x->rank; axis++) {
    dim before = options->beginning.items[axis], after = options->ending.items[axis];
    if (before == 0 && after == 0) continue;
    while (i < f.sizes.count && f.from.items[i] != axis) i++;
    if (i == f.sizes.count) return NULL;
    dim own = f.to.items[i], spatial = own - (layout == LAYOUT_NHWC ? 1 : 2);
    if (spatial < 0 || spatial > 1 || f.sizes.items[i] != padded->shape[axis] ||
        f.sizes.items[i] != shape.items[own])
      return NULL;
    shape.items[own] = x->shape[axis];
    padding[2 * spatial] = dim_add(g->dims, padding[2 * spatial], before);
    padding[2 * spatial + 1] = dim_add(g->dims, padding[2 * spatial + 1], after);
  }
  return op_reshape(g, x, as_ints(&shape));
}

static value *pad_in_conv(graph *g, const node *n) {
  conv_options options = *(const conv_options *)n->options;
  axis_list padding = axes_copy(options.padding);
  value *x = without_zero_padding(g, input_of(n, CONV_INPUT), options.layout, padding.items);
  options.padding = as_ints(&padding);
  return x ? apply_to(g, n, x, &options) : NULL;
}

static value *pad_in_average(graph *g, const node *n) {
  pool_options options = *(const pool_options *)n->options;
  if (options.rounding != ROUNDING_FLOOR || options.output_sizes.items ||
      !(options.count_padding || is_unpadded(options.padding)))
    return NULL;
  axis_list padding = axes_copy(options.padding);
  value *x = without_zero_padding(g, input_of(n, 0), options.layout, padding.items);
  options.padding = as_ints(&padding);
  options.count_padding = true;
  return x ? apply_to(g, n, x, &options) : NULL;
}

/* The operand of a binary node that is combined with `image` as a vector of finite constants, one
 * for each channel or one for all. */
static value *channel_constants(graph *g, const node *n, const value *image) {
  bool commutes = n->op == OP_ADD || n->op == OP_MUL;
  value *c = input_of(n, commutes && input_of(n, 1) == image ? 0 : 1);
  if (!c->data || c == image || !value_same_shape(image, result_of(n))) return NULL;
  int64_t count = static_count(c);
  if (count != 1 && (count != image->shape[CHANNEL_AXIS] || c->shape[c->rank - 1] != count))
    return NULL;
  for (int64_t i = 0; i < count; i++) {
    double x = element_real(c->type, c->data, i);
    if (!isfinite(x) || (n->op == OP_DIV && x == 0)) return NULL;
  }
  return op_reshape(g, c, INTS(count));
}

static value *fold_into_conv(graph *g, const node *n) {
  const node *conv = NULL;
  if (!match_operand(n, OP_CONV2D, &conv) && !match_operand(n, OP_CONV_TRANSPOSE2D, &conv))
    return NULL;
  const value *image = result_of(conv);
  value *filter = input_of(conv, CONV_FILTER), *bias = input_of(conv, CONV_BIAS);
  if (image->uses != 1 || (bias && !is_constant(bias))) return NULL;
  value *c = channel_constants(g, n, image);
  if (!c) return NULL;
  int_list channels = INTS(image->shape[CHANNEL_AXIS]);
  if (n->op == OP_MUL || n->op == OP_DIV) {
    /* A grouped transposed filter has only one group's output channels on its first axis. */
    if (!is_constant(filter) || filter->shape[0] != channels.items[0]) return NULL;
    filter = op_binary(g, n->op, filter, op_along_axis(g, c, 0, IMAGE_RANK));
  } else if (!bias) {
    bias = op_expand(g, scalar_like(g, image, 0), channels);
  }
  if (bias) bias = op_binary(g, n->op, bias, c);
  return graph_op(g, conv->op, VALUES(input_of(conv, CONV_INPUT), filter, bias), conv->options);
}

/* A shift of the input cannot follow, as it would reach the padding too. */
static value *fold_input_scale(graph *g, const node *n) {
  value *scaled = input_of(n, CONV_INPUT), *filter = input_of(n, CONV_FILTER);
  const node *scaling = private_producer(scaled, OP_MUL);
  if (!scaling || !is_constant(filter) || ((const conv_options *)n->options)->groups != 1)
    return NULL;
  value *x = input_of(scaling, input_of(scaling, 0)->data ? 1 : 0);
  value *c = channel_constants(g, scaling, x);
  if (!c) return NULL;
  return graph_op(g, n->op, VALUES(x, op_mul(g, filter, c), input_of(n, CONV_BIAS)), n->options);
}

/* Every rule after those that lay out sees channels-last nodes only. */
const rule convolution_rules[] = {
    RULE(OP_CONV2D, pad_in_conv),
    RULE(OP_AVERAGE_POOL2D, pad_in_average),
    RULE(OP_AVERAGE_POOL2D, global_pool_to_reduction),
    RULE(OP_MAX_POOL2D, global_pool_to_reduction),
    RULE(OP_L2_POOL2D, global_pool_to_reduction),
    RULE(OP_CONV2D, lay_out_conv),
    RULE(OP_CONV_TRANSPOSE2D, lay_out_transposed_conv),
    RULE(OP_AVERAGE_POOL2D, lay_out_pool),
    RULE(OP_MAX_POOL2D, lay_out_pool),
    RULE(OP_L2_POOL2D, lay_out_pool),
    RULE(OP_CONV2D, fold_input_scale),
    RULE(OP_ADD, fold_into_conv),
    RULE(OP_SUB, fold_into_conv),
    RULE(OP_MUL, fold_into_conv),
    RULE(OP_DIV, fold_into_conv),
    {0},
};
