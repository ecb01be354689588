/* Toom-Cook's F(4, r) along one axis: 4 outputs of a filter of r taps from r + 3 products. Each of
 * those points has a plane of its own, and the planes are `pitch` floats apart. The last point is
 * infinity, whose weight is the filter's last tap. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_TOOM_H
#define WEFT_BACKENDS_CPU_KERNELS_TOOM_H

#include <stdbool.h>

#include "backends/cpu/kernels/winograd_tile.h"

enum { TOOM_TILE = 4, TOOM_LEAST_TAPS = 3, TOOM_MOST_TAPS = 5, TOOM_MOST_POINTS = 8 };

typedef struct {
  /* From `count` taps, which are `tap_pitch` apart, to their points. The missing taps are 0. Each
   * has `size` floats, in whole vectors. */
  void (*filter)(const float *taps, int64_t tap_pitch, int64_t count, int64_t size, float *points,
                 int64_t pitch);
  /* From a pixel for each point to the points. The channels fill at least one vector. */
  void (*input)(const float *const *pixels, int64_t channels, float *points, int64_t pitch);
  /* As Winograd's `output`, for a tile of one row. */
  bool (*output)(const winograd_output *tile);
} toom_transforms;

typedef struct toom_kernels {
  toom_transforms by_taps[TOOM_MOST_TAPS + 1];
} toom_kernels;

#endif
