/* A tile's points and where its outputs go; see winograd.h and toom.h. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_TILE_H
#define WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_TILE_H

#include <stdint.h>

typedef struct {
  const float *points, *bias; /* whole vectors */
  int64_t pitch;
  float *output;
  const float *residual; /* or NULL */
  int64_t row_stride, pixel_stride, residual_row_stride, residual_pixel_stride;
  int64_t height, width, channels; /* of the tile's part that is inside the output */
  float low, high;
} winograd_output;

#endif
