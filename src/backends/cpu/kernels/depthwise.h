/* Channels-last depthwise convolution, one output row at a time. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_DEPTHWISE_H
#define WEFT_BACKENDS_CPU_KERNELS_DEPTHWISE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  /* The window's rows that lie inside the input, from the first such row's pixel 0. */
  const float *input;
  int64_t rows, row_stride, pixel_stride, input_width;
  int64_t wrap_row, wrap;    /* in a ring: rows from this one on lie `wrap` floats earlier */
  const float *const *lines; /* if set, where each row is instead, less `line_shift` */
  int64_t line_shift;
  int64_t window_width, stride, dilation, left; /* along a row; `left` is the padding */
  /* Whole vectors: for each vector of channels, `weight_pitch` apart, one for each tap. `weights`
   * is at the first of `rows`. */
  const float *weights, *bias;
  int64_t weight_pitch;
  float *output; /* dense pixels of `output_stride` */
  int64_t output_stride, output_width, channels;
  float low, high;
  bool has_slack; /* the input may be read for up to a vector past a pixel's channels */
} depthwise_row;

typedef struct depthwise_kernels {
  void (*row)(const depthwise_row *row);
} depthwise_kernels;

#endif
