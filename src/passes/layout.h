/* Reading 2-D and 3-D convolutions of every kind, in any layout. */
#ifndef WEFT_PASSES_LAYOUT_H
#define WEFT_PASSES_LAYOUT_H

#include "passes/axes.h"

enum { CONV_INPUT, CONV_FILTER, CONV_BIAS };

input_layout conv_layout(const node *conv);

/* The filter's axis of output channels, its spatial axes, and its axis of input channels. */
axis_list conv_filter_axes(const node *conv);

static inline int conv_channel_axis(const node *conv) {
  return conv_layout(conv) == LAYOUT_NHWC ? result_of(conv)->rank - 1 : 1;
}

static inline bool all_equal(int_list items, dim wanted) {
  for (int i = 0; i < items.count; i++) {
    if (items.items[i] != wanted) return false;
  }
  return true;
}

#endif
