/* Reading 2-D convolutions of every kind, in any layout. */
#ifndef WEFT_PASSES_LAYOUT_H
#define WEFT_PASSES_LAYOUT_H

#include "passes/axes.h"

enum { CONV_INPUT, CONV_FILTER, CONV_BIAS };
enum { IMAGE_RANK = 4 };

input_layout conv_layout(const node *conv);

/* The filter's axes of output channels, height, width and input channels. */
int_list conv_filter_axes(const node *conv);

static inline int channel_axis(input_layout layout) {
  return layout == LAYOUT_NHWC ? IMAGE_RANK - 1 : 1;
}

static inline bool is_unpadded(int_list padding) {
  return ints_equal(padding, INTS(0, 0, 0, 0));
}

#endif
