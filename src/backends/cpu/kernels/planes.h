/* Windows on one channel of a channels-first image, with vectors along a line. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_PLANES_H
#define WEFT_BACKENDS_CPU_KERNELS_PLANES_H

#include <stdbool.h>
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

/* `lines` lines of `width` floats. The elements of a line in `from` are `spacing` apart when it is
 * copied, and those in `to` when it is added. */
typedef struct {
  const float *from;
  float *to;
  int64_t lines, width, from_pitch, to_pitch, spacing;
} line_move;

/* Output x of line y combines x[y * pitch + offsets[i] + x] for all i. It reads whole vectors. */
typedef struct {
  const float *x;
  const int32_t *offsets;
  int64_t taps, pitch;
  bool is_maximum; /* else a sum, with `weights` if they are set */
  bool has_no_nan; /* which makes a maximum faster */
  const float *weights;
  float start;
  /* Optional: each result is multiplied by both of its factors, and is 0 if either is. The columns'
   * are whole vectors. */
  const float *line_factors, *column_factors;
  float *out;
  int64_t lines, width, out_pitch;
} tap_combination;

struct planes_kernels {
  void (*fill)(float *to, int64_t count, float x); /* in whole vectors */
  /* Gives whether it met a NaN. `spacing` is from 0 to INT32_MAX / 16. */
  bool (*copy_lines)(const line_move *move);
  void (*add_lines)(const line_move *move);
  void (*combine_taps)(const tap_combination *combination);
  /* The index of each window's first NaN, or else of its first maximum; 0 if it is empty. */
  void (*find_maxima)(const maxima_search *search);
};

#endif
