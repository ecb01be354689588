/* Convolutions and pools become channels-last, and global pools reductions. */
#include "passes/layout.h"

input_layout conv_layout(const node *conv) {
  return !op_is_transposed_conv(conv->op) ? ((const conv_options *)conv->options)->layout
                                          : ((const conv_transpose_options *)conv->options)->layout;
}

/* The axes in the order `first`, all the others, `last`. A negative one counts from the end. */
static axis_list axes_between(int rank, int first, int last) {
  axis_list axes = {1, {(first + rank) % rank}};
  last = (last + rank) % rank;
  for (int axis = 0; axis < rank; axis++) {
    if (axis != axes.items[0] && axis != last) axes.items[axes.count++] = axis;
  }
  axes.items[axes.count++] = last;
  return axes;
}

axis_list conv_filter_axes(const node *conv) {
  static const int plain[][2] = {[FILTER_OIHW] = {0, 1},
                                 [FILTER_HWIO] = {-1, -2},
                                 [FILTER_OHWI] = {0, -1},
                                 [FILTER_IHWO] = {-1, 0}};
  static const int transposed[][2] = {
      [TRANSPOSED_IOHW] = {1, 0}, [TRANSPOSED_HWOI] = {-2, -1}, [TRANSPOSED_OHWI] = {0, -1}};
  const int *ends = op_is_transposed_conv(conv->op)
                        ? transposed[((const conv_transpose_options *)conv->options)->filter_layout]
                        : plain[((const conv_options *)conv->options)->filter_layout];
  return axes_between(result_of(conv)->rank, ends[0], ends[1]);
}

static value *to_channels_last(graph *g, value *x, input_layout layout) {
  const axis_list order = axes_between(x->rank, 0, 1);
  return layout == LAYOUT_NHWC ? x : op_transpose(g, x, as_ints(&order));
}

static value *from_channels_last(graph *g, value *x, input_layout layout) {
  if (layout == LAYOUT_NHWC || graph_failed(g)) return x;
  const axis_list order = axes_between(x->rank, 0, 1), back = axes_invert(as_ints(&order));
  return op_transpose(g, x, as_ints(&back));
}

static bool keeps_channels_first(graph *g, const node *n) {
  const node *view = input_of(n, 0)->producer;
  while (view && (view->op == OP_RESHAPE || view->op == OP_SLICE))
    view = input_of(view, 0)->producer;
  return g->target->keeps_channels_first &&
         g->target->keeps_channels_first(n, view && view->op == OP_TRANSPOSE);
}

static value *convolve_channels_last(graph *g, const node *n, const void *options) {
  input_layout layout = conv_layout(n);
  value_list inputs = copy_inputs(g, n);
  if (inputs.count == 0) return NULL;
  inputs.items[CONV_INPUT] = to_channels_last(g, input_of(n, CONV_INPUT), layout);
  const axis_list filter_axes = conv_filter_axes(n);
  inputs.items[CONV_FILTER] = op_transpose(g, input_of(n, CONV_FILTER), as_ints(&filter_axes));
  return from_channels_last(g, graph_op(g, n->op, inputs, options), layout);
}

/* A volume of bytes, padded in depth with its zero point, which the filter then ignores. */
static value *pad_depth(graph *g, value *x, value *zero_point, const dim *padding) {
  value *zero = zero_point ? op_reshape(g, zero_point, NO_INTS) : scalar_like(g, x, 0);
  for (int side = 0; side < 2; side++) {
    if (padding[side] == 0 || graph_failed(g)) continue;
    const dim *s = x->shape;
    value *planes = op_expand(g, zero, INTS(s[0], s[1], padding[side], s[3], s[4]));
    x = op_concat(g, side ? VALUES(x, planes) : VALUES(planes, x), 2);
  }
  return x;
}

/* Kernels for bytes are 2-D. So each output plane of a volume becomes an image, whose channels are
 * the input's in all the planes that it reads. */
static value *flatten_integer_volume(graph *g, const node *n) {
  const conv_options *o = n->options;
  if (result_of(n)->rank != 5 || o->layout != LAYOUT_NCHW || o->filter_layout != FILTER_OIHW)
    return NULL;
  const dim *in = input_of(n, CONV_INPUT)->shape, *out = result_of(n)->shape;
  const dim *filter = input_of(n, CONV_FILTER)->shape;
  dim_table *t = g->dims;
  value *starts = mul_number(g, op_iota(g, WEFT_INT64, out[2]), (double)o->strides.items[0]);
  value *taps = mul_number(g, op_iota(g, WEFT_INT64, filter[2]), (double)o->dilations.items[0]);
  value *x = pad_depth(g, input_of(n, CONV_INPUT), input_of(n, 2), o->padding.items);
  x = op_swap_axes(g, op_gather(g, x, op_add(g, op_unsqueeze(g, starts, 1), taps), 2), 1, 2);
  x = op_reshape(g, x, INTS(dim_mul(t, in[0], out[2]), dim_mul(t, in[1], filter[2]), in[3], in[4]));
  value *flat = op_reshape(g, input_of(n, CONV_FILTER),
                           INTS(filter[0], dim_mul(t, filter[1], filter[2]), filter[3], filter[4]));
  const conv_options options = {
      {4, o->padding.items + 2}, {2, o->strides.items + 1}, {2, o->dilations.items + 1}, o->groups};
  value *y = graph_op(g, n->op, VALUES(x, flat, input_of(n, 2), input_of(n, 3)), &options);
  return op_swap_axes(g, op_reshape(g, y, INTS(out[0], out[2], out[1], out[3], out[4])), 1, 2);
}

static value *lay_out_conv(graph *g, const node *n) {
  const conv_options *old = n->options;
  if (n->op == OP_CONV_INTEGER && result_of(n)->rank != 4) return NULL;
  if (old->layout == LAYOUT_NHWC && old->filter_layout == FILTER_OHWI) return NULL;
  if (keeps_channels_first(g, n)) return NULL;
  conv_options options = *old;
  options.layout = LAYOUT_NHWC;
  options.filter_layout = FILTER_OHWI;
  return convolve_channels_last(g, n, &options);
}

static value *lay_out_transposed_conv(graph *g, const node *n) {
  const conv_transpose_options *old = n->options;
  if (old->layout == LAYOUT_NHWC && old->filter_layout == TRANSPOSED_OHWI) return NULL;
  conv_transpose_options options = *old;
  options.layout = LAYOUT_NHWC;
  options.filter_layout = TRANSPOSED_OHWI;
  return convolve_channels_last(g, n, &options);
}

static value *lay_out_pool(graph *g, const node *n) {
  pool_options options = *(const pool_options *)n->options;
  if (options.layout == LAYOUT_NHWC || keeps_channels_first(g, n)) return NULL;
  options.layout = LAYOUT_NHWC;
  value *pooled = apply_to(g, n, to_channels_last(g, input_of(n, 0), LAYOUT_NCHW), &options);
  return from_channels_last(g, pooled, LAYOUT_NCHW);
}

static value *global_pool_to_reduction(graph *g, const node *n) {
  const pool_options *options = n->options;
  value *x = input_of(n, 0), *result = result_of(n);
  const int first = options->layout == LAYOUT_NHWC ? 1 : 2, count = x->rank - 2;
  if (!ints_equal(options->window, (int_list){count, x->shape + first}) ||
      !all_equal(options->padding, 0) || !all_equal(options->dilations, 1) ||
      !all_equal((int_list){count, result->shape + first}, 1))
    return NULL;
  op_id reduction =
      n->op == OP_MAX_POOL2D || n->op == OP_MAX_POOL3D ? OP_REDUCE_MAX : OP_REDUCE_MEAN;
  if (n->op == OP_L2_POOL2D) reduction = OP_REDUCE_L2;
  const dim axes[] = {first, first + 1, first + 2};
  return op_reduce(g, reduction, x, (int_list){count, axes}, true);
}

const rule global_pool_rules[] = {
    RULE(OP_AVERAGE_POOL2D, global_pool_to_reduction),
    RULE(OP_MAX_POOL2D, global_pool_to_reduction),
    RULE(OP_L2_POOL2D, global_pool_to_reduction),
    RULE(OP_AVERAGE_POOL3D, global_pool_to_reduction),
    RULE(OP_MAX_POOL3D, global_pool_to_reduction),
    {0},
};

const rule channels_last_rules[] = {
    RULE(OP_CONV2D, lay_out_conv),
    RULE(OP_CONV3D, lay_out_conv),
    RULE(OP_CONV_INTEGER, flatten_integer_volume),
    RULE(OP_CONV_INTEGER, lay_out_conv),
    RULE(OP_CONV_TRANSPOSE2D, lay_out_transposed_conv),
    RULE(OP_CONV_TRANSPOSE3D, lay_out_transposed_conv),
    RULE(OP_AVERAGE_POOL3D, lay_out_pool),
    RULE(OP_MAX_POOL3D, lay_out_pool),
    RULE(OP_AVERAGE_POOL2D, lay_out_pool),
    RULE(OP_MAX_POOL2D, lay_out_pool),
    RULE(OP_L2_POOL2D, lay_out_pool),
    {0},
};
