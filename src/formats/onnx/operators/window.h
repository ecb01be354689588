/* The geometry that convolutions and pools share. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_WINDOW_H
#define WEFT_FORMATS_ONNX_OPERATORS_WINDOW_H

#include "formats/onnx/operators/compose.h"

typedef enum { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID } auto_pad;

typedef struct {
  dim size, stride, dilation, before, after;
} window_axis;

typedef struct {
  int rank; /* the number of spatial axes; 0 after a failure */
  window_axis axes[MAX_RANK];
  auto_pad mode;
} window;

/* Reads kernel_shape, strides, dilations, pads and auto_pad. `sizes` may be absent, and then
 * kernel_shape is required. */
window window_read(onnx_node *n, int rank, int_list sizes);

/* The same for an operator that has no auto_pad. */
window window_read_explicit(onnx_node *n, int rank, int_list sizes);

/* The distance from the window's first element to just past its last. */
dim window_extent(graph *g, const window_axis *axis);

/* Shares out a total padding. The odd element goes last for SAME_UPPER, and otherwise first. */
void window_share_padding(graph *g, window_axis *axis, auto_pad mode, dim total);

/* Works out SAME padding for a convolution or pool of `x`. */
void window_pad_same(graph *g, window *w, const value *x);

/* The number of positions on an axis of size `input`. Rounding up adds a last one that runs over
 * the end, unless it would start in the padding. */
dim window_positions(graph *g, const window_axis *axis, dim input, bool round_up);

/* Where each element of the window lies on unpadded spatial axis `index`, as int64 that broadcast
 * to [the window's sizes..., positions...]. */
value *window_spread_places(graph *g, const window *w, int index, dim positions);

/* A window as the graph's operators take it, where 1-D is 2-D with a height of 1. */
typedef struct {
  dim_list sizes, strides, dilations, padding;
} window_lists;

window_lists window_to_lists(const window *w);
value *window_add_height(graph *g, const window *w, value *x);
value *window_drop_height(graph *g, const window *w, value *y);

#endif
