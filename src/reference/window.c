#include "reference/window.h"

void window_axes(int_list padding, int_list strides, int_list dilations,
                 window_axis out_axes[SPATIAL_AXES]) {
  int missing = SPATIAL_AXES - strides.count;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    int64_t i = axis - missing;
    out_axes[axis] = i < 0 ? (window_axis){0, 0, 1, 1}
                           : (window_axis){padding.items[2 * i], padding.items[2 * i + 1],
                                           strides.items[i], dilations.items[i]};
  }
}

tensor as_volume(const tensor *t, int first_axis, int second_axis) {
  int_list leading = INTS((first_axis + t->rank) % t->rank, (second_axis + t->rank) % t->rank);
  tensor volume = with_axes(t, leading), spatial = without_axes(t, leading);
  for (int i = spatial.rank - SPATIAL_AXES; i < spatial.rank; i++, volume.rank++) {
    volume.shape[volume.rank] = i < 0 ? 1 : spatial.shape[i];
    volume.strides[volume.rank] = i < 0 ? 0 : spatial.strides[i];
  }
  return volume;
}
