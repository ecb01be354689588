/* What convolution and pooling share: every layout and rank seen as one. */
#ifndef WEFT_REFERENCE_WINDOW_H
#define WEFT_REFERENCE_WINDOW_H

#include "graph/ops/window.h"
#include "reference/access.h"

enum { SPATIAL_AXES = 3, VOLUME_RANK = 2 + SPATIAL_AXES };

typedef struct {
  int64_t before, after; /* padding */
  int64_t stride, dilation;
} window_axis;

/* The depth, height and width axes that these options describe. */
void window_axes(int_list padding, int_list strides, int_list dilations,
                 window_axis out_axes[SPATIAL_AXES]);

/* `t` as [first, second, depth, height, width]. An axis that is negative counts from the end. */
tensor as_volume(const tensor *t, int first_axis, int second_axis);

/* `t` as [batch, channel, depth, height, width]. */
static inline tensor image_as_volume(const tensor *t, input_layout layout) {
  return as_volume(t, 0, layout == LAYOUT_NCHW ? 1 : -1);
}

/* Those of `among` for which `origin` + i * `stride` lies in `bounds`. */
static inline index_range indices_within(index_range among, int64_t origin, int64_t stride,
                                         index_range bounds) {
  return (index_range){max_i64(among.begin, ceil_div(bounds.begin - origin, stride)),
                       min_i64(among.end, ceil_div(bounds.end - origin, stride))};
}

#endif
