/* Convolution and pooling. The 3-D extensions share the 2-D operators' options, with one more
 * item in each list and "nchw" read as channels first; 1-D is 2-D with a height of 1. `padding` is
 * (beginning, ending) for each spatial axis in turn, and may be symbolic. */
#ifndef WEFT_GRAPH_OPS_WINDOW_H
#define WEFT_GRAPH_OPS_WINDOW_H

#include "graph/graph.h"

typedef enum { LAYOUT_NCHW, LAYOUT_NHWC } input_layout;
typedef enum { FILTER_OIHW, FILTER_HWIO, FILTER_OHWI, FILTER_IHWO } filter_layout;
typedef enum { TRANSPOSED_IOHW, TRANSPOSED_HWOI, TRANSPOSED_OHWI } transposed_filter_layout;
typedef enum { ROUNDING_FLOOR, ROUNDING_CEIL } rounding_mode;

/* How far a dilated window reaches, from its first tap to its last. */
static inline int64_t window_span(int64_t size, int64_t dilation) {
  return (size - 1) * dilation + 1;
}

static inline bool op_is_float_conv(op_id op) {
  return op == OP_CONV2D || op == OP_CONV3D;
}

static inline bool op_is_transposed_conv(op_id op) {
  return op == OP_CONV_TRANSPOSE2D || op == OP_CONV_TRANSPOSE3D;
}

/* conv2d and conv3d (input, filter, bias), and convInteger(input, filter, inputZeroPoint,
 * filterZeroPoint): 2-D or 3-D on 8-bit operands, giving int32. Its zero points are optional;
 * the input's has one element, and the filter's one or one for each output channel. */
typedef struct {
  int_list padding, strides, dilations;
  dim groups;
  input_layout layout;
  filter_layout filter_layout;
} conv_options;

/* convTranspose2d and convTranspose3d (input, filter, bias). The output's shape says all that
 * `output_padding` and `output_sizes` do, so a kernel reads neither. The graph takes negative
 * padding. */
typedef struct {
  int_list padding, strides, dilations, output_padding, output_sizes;
  dim groups;
  input_layout layout;
  transposed_filter_layout filter_layout;
} conv_transpose_options;

/* The pools. An absent window becomes the whole input. The output's shape says all that `rounding`
 * and `output_sizes` do. A window with no input element gives 0. */
typedef struct {
  int_list window, padding, strides, dilations;
  input_layout layout;
  rounding_mode rounding;
  int_list output_sizes;
  bool count_padding; /* an extension: an average also counts the window's part in `padding` */
} pool_options;

/* Two composites on channels-first images also take pool_options.
 *
 * maxPoolIndices(input) is the int64 place of each window's first maximum in the flattened input.
 * The place that it gives for an empty window means nothing.
 *
 * col2im(input [B, C x taps, positions]) adds each window's elements into an image of
 * `output_sizes`, which has up to MAX_RANK / 2 axes. */

/* How many windows col2im has on an axis, once its options are numbers. */
static inline int64_t col2im_positions(const pool_options *o, int64_t axis) {
  const int64_t padded =
      o->output_sizes.items[axis] + o->padding.items[2 * axis] + o->padding.items[2 * axis + 1];
  const int64_t travel = padded - window_span(o->window.items[axis], o->dilations.items[axis]);
  return travel < 0 ? 0 : travel / o->strides.items[axis] + 1;
}

/* A pool's size on an axis, rounded down, where an input that is too short has one clipped window.
 * `overhang` is the span of the dilated window, less the axis's padding. */
dim pool_clipped_size(graph *g, dim size, dim overhang, dim stride);

/* The same as col2im_positions, for symbolic options. */
dim col2im_position_count(graph *g, const pool_options *o, int axis);

#endif
