/* Windows on one channel of a channels-first image, with vectors along a line. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_PLANES_H
#define WEFT_BACKENDS_CPU_KERNELS_PLANES_H

#include <stdint.h>

/* The windows of one output line. All places, those of a vector past the end included, fit 32 bits.
 */
typedef struct {
  const float *x;                /* pixel 0 of the first line that they hold */
  int64_t counts[2], strides[2]; /* of the lines, in depth and in height */
  int64_t input_width, window, stride, dilation, before;
  int64_t first_index; /* that `x` has */
  int64_t *out;
  int64_t output_width;
} maxima_search;

struct planes_kernels {
  /* The index of each window's first NaN, or else of its first maximum; 0 if it is empty. */
  void (*find_maxima)(const maxima_search *search);
  /* out[i * stride] += x[i] */
  void (*add_spaced)(const float *x, float *out, int64_t stride, int64_t count);
};

#endif
