/* Depthwise convolution on bytes. A patch of the input is turned into floats, one vector of
 * channels at a time. That is exact, as every sum is a whole number below 2^24. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INT8_DEPTHWISE_H
#define WEFT_BACKENDS_CPU_KERNELS_INT8_DEPTHWISE_H

#include "backends/cpu/kernels/bytes.h"

/* Output pixels are made so many at a time. */
enum { DEPTHWISE_TILE = 7 };

enum { DEPTHWISE_MOST_STRIDE = 8 };

/* The floats are `lines` lines of `phases` parts of `phase_length` vectors. Pixel x of a line is
 * number x / phases of part x % phases, so that with the stride as `phases`, neighbouring
 * outputs read neighbouring vectors. */
typedef struct {
  const uint8_t *input; /* the image's first pixel, at the first channel */
  int64_t height, width, line_stride, pixel_stride;
  affine quantization;
  int64_t top, left; /* where the patch starts, maybe in the padding */
  int64_t lines, phases, phase_length;
  float *floats;

  int64_t rows, pixels, channels; /* of the output */
  int64_t row_step;               /* in floats, from one row's windows to the next's */
  const int64_t *places;          /* of each tap in a window, in bytes */
  int64_t taps;
  const float *weights; /* for each vector of channels: its offsets, then each tap */

  /* Either bytes, with these strides, or for one vector of channels, its sums in whole tiles. */
  uint8_t *bytes;
  int64_t out_line_stride, out_pixel_stride;
  rescaling how;
  affine result;
  float *sums;
} depthwise_patch;

struct int8_depthwise_kernels {
  void (*patch)(const depthwise_patch *p);
};

#endif
