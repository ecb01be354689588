/* Convolutions and pools become channels-last, and global pools reductions. */
#include "passes/layout.h"

input_layout conv_layout(const node *conv) {
  return conv->op != OP_CONV_TRANSPOSE2D ? ((const conv_options *)conv->options)->layout
                                         : ((const conv_transpose_options *)conv->options)->layout;
}

int_list conv_filter_axes(const node *conv) {
  static const dim plain[][IMAGE_RANK] = {[FILTER_OIHW] = {0, 2, 3, 1},
                                          [FILTER_HWIO] = {3, 0, 1, 2},
                                          [FILTER_OHWI] = {0, 1, 2, 3},
                                          [FILTER_IHWO] = {3, 1, 2, 0}};
  static const dim transposed[][IMAGE_RANK] = {[TRANSPOSED_IOHW] = {1, 2, 3, 0},
                                               [TRANSPOSED_HWOI] = {2, 0, 1, 3},
                                               [TRANSPOSED_OHWI] = {0, 1, 2, 3}};
  if (conv->op != OP_CONV_TRANSPOSE2D)
    return (int_list){IMAGE_RANK, plain[((const conv_options *)conv->options)->filter_layout]};
  const conv_transpose_options *options = conv->options;
  return (int_list){IMAGE_RANK, transposed[options->filter_layout]};
}

static value *to_channels_last(graph *g, value *x, input_layout layout) {
  return layout == LAYOUT_NHWC ? x : op_transpose(g, x, INTS(0, 2, 3, 1));
}

static value *from_channels_last(graph *g, value *x, input_layout layout) {
  return layout == LAYOUT_NHWC ? x : op_transpose(g, x, INTS(0, 3, 1, 2));
}

static value *convolve_channels_last(graph *g, const node *n, const void *options) {
  input_layout layout = conv_layout(n);
  value_list inputs = copy_inputs(g, n);
  if (inputs.count == 0) return NULL;
  inputs.items[CONV_INPUT] = to_channels_last(g, input_of(n, CONV_INPUT), layout);
  inputs.items[CONV_FILTER] = op_transpose(g, input_of(n, CONV_FILTER), conv_filter_axes(n));
  return from_channels_last(g, graph_op(g, n->op, inputs, options), layout);
}

static value *lay_out_conv(graph *g, const node *n) {
  const conv_options *old = n->options;
  if (result_of(n)->rank != IMAGE_RANK) return NULL;
  if (old->layout == LAYOUT_NHWC && old->filter_layout == FILTER_OHWI) return NULL;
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
  if (options.layout == LAYOUT_NHWC) return NULL;
  options.layout = LAYOUT_NHWC;
  value *pooled = apply_to(g, n, to_channels_last(g, input_of(n, 0), LAYOUT_NCHW), &options);
  return from_channels_last(g, pooled, LAYOUT_NCHW);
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

const rule global_pool_rules[] = {
    RULE(OP_AVERAGE_POOL2D, global_pool_to_reduction),
    RULE(OP_MAX_POOL2D, global_pool_to_reduction),
    RULE(OP_L2_POOL2D, global_pool_to_reduction),
    {0},
};

const rule channels_last_rules[] = {
    RULE(OP_CONV2D, lay_out_conv),
    RULE(OP_CONV_INTEGER, lay_out_conv),
    RULE(OP_CONV_TRANSPOSE2D, lay_out_transposed_conv),
    RULE(OP_AVERAGE_POOL2D, lay_out_pool),
    RULE(OP_MAX_POOL2D, lay_out_pool),
    RULE(OP_L2_POOL2D, lay_out_pool),
    {0},
};
