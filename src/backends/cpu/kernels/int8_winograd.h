/* Winograd's F(4x4, 3x3) in exact integers.
 *
 * The filter's transform is scaled so that it has no fractions, and like the input's it fits int16.
 * Each output then comes out 576 times too large, modulo 2^32. As 576 is 9 * 64, and 9 has an
 * inverse, that gives the output's low 26 bits, which are all of it below WINOGRAD_SUM_LIMIT. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INT8_WINOGRAD_H
#define WEFT_BACKENDS_CPU_KERNELS_INT8_WINOGRAD_H

#include "backends/cpu/kernels/bytes.h"

enum { TILE_OUTPUTS = 4, TILE_INPUTS = 6, TILE_POINTS = 36, WINOGRAD_SUM_LIMIT = 1 << 25 };

/* Strides are in elements, and each point has whole vectors. */
struct int8_winograd_kernels {
  /* Nine taps of `count` weights that fit int8. They follow each other. */
  void (*filter)(const int16_t *taps, int64_t count, int16_t *points, int64_t point_stride);
  void (*input)(const uint8_t *const pixels[TILE_POINTS], int64_t channels, affine quantization,
                int16_t *points, int64_t point_stride);
  /* Adds `offsets`. In `sums`, pixels are `columns` apart. */
  void (*output)(const int32_t *points, int64_t point_stride, int64_t columns,
                 const int32_t *offsets, int32_t *sums, int64_t line_stride);
};

#endif
