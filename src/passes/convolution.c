/* Convolutions take in the padding and the constant arithmetic next to them. Arithmetic in 16
 * bits is left alone, since the scaled weights might not fit that type. */
#include <math.h>

#include "base/integer.h"
#include "graph/decompose.h"
#include "passes/layout.h"
#include "passes/match.h"

/* The image of which `image` is a zero padding on the spatial axes, which is added to `padding`.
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
    if (spatial < 0 || spatial >= image->rank - 2 || f.sizes.items[i] != padded->shape[axis] ||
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
      !(options.count_padding || all_equal(options.padding, 0)))
    return NULL;
  axis_list padding = axes_copy(options.padding);
  value *x = without_zero_padding(g, input_of(n, 0), options.layout, padding.items);
  options.padding = as_ints(&padding);
  options.count_padding = true;
  return x ? apply_to(g, n, x, &options) : NULL;
}

/* A short clip is soon a single frame, which only one slice of a padded filter meets. */
static value *drop_padded_slices(graph *g, const node *n) {
  conv_options options = *(const conv_options *)n->options;
  const int axis = options.layout == LAYOUT_NHWC ? 1 : 2,
            filter_axis = (int)conv_filter_axes(n).items[1];
  value *x = input_of(n, CONV_INPUT), *filter = input_of(n, CONV_FILTER);
  const dim slices = filter->shape[filter_axis], depth = x->shape[axis],
            before = options.padding.items[0];
  if (result_of(n)->shape[axis] != 1 || options.dilations.items[0] != 1 ||
      !dims_are_static(INTS(slices, depth, before)) || slices <= depth || before >= slices ||
      depth == 0)
    return NULL;
  const dim kept = min_i64(slices - before, depth);
  axis_list padding = axes_copy(options.padding);
  padding.items[0] = padding.items[1] = 0;
  options.padding = as_ints(&padding);
  value_list inputs =
      VALUES(op_slice_axis(g, x, axis, 0, kept),
             op_slice_axis(g, filter, filter_axis, before, kept), input_of(n, CONV_BIAS));
  return graph_op(g, n->op, inputs, &options);
}

/* Where a transposed convolution's windows tile its output, and all of a window's outputs fit one
 * vector, they are the channels of a pointwise convolution, dealt out to their pixels. */
static value *enlarge_by_pointwise(graph *g, const node *n) {
  enum { MOST_COLUMNS = 16 };
  const conv_transpose_options *o = n->options;
  value *x = input_of(n, CONV_INPUT), *filter = input_of(n, CONV_FILTER);
  if (!g->target || !g->target->channels_last || o->layout != LAYOUT_NHWC || o->groups != 1 ||
      !has_constants_from(n, CONV_FILTER) || !all_equal(o->padding, 0) ||
      !all_equal(o->dilations, 1))
    return NULL;
  const axis_list axes = conv_filter_axes(n);
  const dim *in = x->shape, *out = result_of(n)->shape;
  const dim down = filter->shape[axes.items[1]], across = filter->shape[axes.items[2]];
  const dim columns = down * across * filter->shape[axes.items[0]];
  if (columns > MOST_COLUMNS || !ints_equal(o->strides, INTS(down, across)) ||
      out[1] != dim_mul(g->dims, in[1], down) || out[2] != dim_mul(g->dims, in[2], across))
    return NULL;
  filter =
      op_transpose(g, filter, INTS(axes.items[1], axes.items[2], axes.items[0], axes.items[3]));
  filter = op_reshape(g, filter, INTS(columns, 1, 1, in[3]));
  value *bias = input_of(n, CONV_BIAS);
  if (bias) bias = op_reshape(g, op_expand(g, bias, INTS(down * across, out[3])), INTS(columns));
  x = graph_op(g, OP_CONV2D, VALUES(x, filter, bias),
               &(conv_options){.groups = 1, .layout = LAYOUT_NHWC, .filter_layout = FILTER_OHWI});
  x = op_reshape(g, x, INTS(in[0], in[1], in[2], down, dim_mul(g->dims, across, out[3])));
  return op_reshape(g, op_transpose(g, x, INTS(0, 1, 3, 2, 4)), shape_of(result_of(n)));
}

/* The operand of a binary node that is combined with `image`, as a vector of finite constants: one
 * for each channel, or one for all. */
static value *channel_constants(graph *g, const node *n, const value *image, int axis) {
  bool commutes = n->op == OP_ADD || n->op == OP_MUL;
  value *c = input_of(n, commutes && input_of(n, 1) == image ? 0 : 1);
  if (!c->data || c == image || !value_same_shape(image, result_of(n))) return NULL;
  int64_t count = static_count(c);
  if (type_is_half(c->type) || axes_raised(shape_of(c), image->rank).items[axis] != count)
    return NULL;
  for (int64_t i = 0; i < count; i++) {
    double x = element_real(c->type, c->data, i);
    if (!isfinite(x) || (n->op == OP_DIV && x == 0)) return NULL;
  }
  return op_reshape(g, c, INTS(count));
}

static value *absorb_in_conv(graph *g, const node *n) {
  const node *conv = NULL;
  if (!match_operand(n, OP_CONV2D, &conv) && !match_operand(n, OP_CONV_TRANSPOSE2D, &conv) &&
      !match_operand(n, OP_CONV3D, &conv) && !match_operand(n, OP_CONV_TRANSPOSE3D, &conv))
    return NULL;
  const value *image = result_of(conv);
  value *filter = input_of(conv, CONV_FILTER), *bias = input_of(conv, CONV_BIAS);
  if (image->uses != 1 || (bias && !is_constant(bias))) return NULL;
  int axis = conv_channel_axis(conv), filter_axis = (int)conv_filter_axes(conv).items[0];
  value *c = channel_constants(g, n, image, axis);
  if (!c) return NULL;
  if (n->op == OP_MUL || n->op == OP_DIV) {
    /* A grouped transposed filter has an axis for one group's output channels only. */
    if (!is_constant(filter) || filter->shape[filter_axis] != image->shape[axis]) return NULL;
    filter = op_binary(g, n->op, filter, op_along_axis(g, c, filter_axis, filter->rank));
  } else if (!bias) {
    bias = op_expand(g, scalar_like(g, image, 0), INTS(image->shape[axis]));
  }
  if (bias) bias = op_binary(g, n->op, bias, c);
  return graph_op(g, conv->op, VALUES(input_of(conv, CONV_INPUT), filter, bias), conv->options);
}

/* A shift of the input cannot follow, as it would reach the padding too. */
static value *absorb_input_scale(graph *g, const node *n) {
  value *filter = input_of(n, CONV_FILTER);
  const node *scaling = private_producer(input_of(n, CONV_INPUT), OP_MUL);
  if (!scaling || !is_constant(filter) || ((const conv_options *)n->options)->groups != 1)
    return NULL;
  value *x = input_of(scaling, input_of(scaling, 0)->data ? 1 : 0);
  value *c = channel_constants(g, scaling, x, conv_channel_axis(n));
  if (!c) return NULL;
  filter = op_mul(g, filter,
                  op_along_axis(g, c, (int)conv_filter_axes(n).items[x->rank - 1], filter->rank));
  return graph_op(g, n->op, VALUES(x, filter, input_of(n, CONV_BIAS)), n->options);
}

static value *absorb_batch_norm(graph *g, const node *n) {
  const value *x = input_of(n, 0);
  const node *conv = private_producer(x, x->rank == 4 ? OP_CONV2D : OP_CONV3D);
  if (!conv || ((const batch_norm_options *)n->options)->axis != conv_channel_axis(conv))
    return NULL;
  if (type_is_half(result_of(n)->type)) return NULL;
  if (!has_constants_from(conv, CONV_FILTER) || !has_constants_from(n, 1)) return NULL;
  return decompose_batch_normalization(g, n->inputs, n->options);
}

const rule convolution_rules[] = {
    RULE(OP_CONV2D, pad_in_conv),
    RULE(OP_CONV3D, pad_in_conv),
    RULE(OP_CONV3D, drop_padded_slices),
    RULE(OP_CONV_TRANSPOSE2D, enlarge_by_pointwise),
    RULE(OP_AVERAGE_POOL2D, pad_in_average),
    RULE(OP_AVERAGE_POOL3D, pad_in_average),
    RULE(OP_CONV2D, absorb_input_scale),
    RULE(OP_CONV3D, absorb_input_scale),
    RULE(OP_BATCH_NORMALIZATION, absorb_batch_norm),
    RULE(OP_ADD, absorb_in_conv),
    RULE(OP_SUB, absorb_in_conv),
    RULE(OP_MUL, absorb_in_conv),
    RULE(OP_DIV, absorb_in_conv),
    {0},
};
