/* Which inputs a resize reads along one axis, and their weights. Kernels share this. */
#ifndef WEFT_REFERENCE_RESAMPLING_H
#define WEFT_REFERENCE_RESAMPLING_H

#include "graph/ops/resampling.h"

/* A resize's options for one run. They may point into the two arrays. */
typedef struct {
  resize_options options;
  double scales[MAX_RANK], region[2 * MAX_RANK];
} resize_settings;

/* Completes `options` with the lists that a resize's operands hold, and checks those. */
weft_status resize_read_settings(const resize_options *options, const tensor *inputs,
                                 const tensor *output, resize_settings *out_settings);

/* Both sizes are positive. */
typedef struct {
  const resize_options *options;
  int axis, rank;
  int64_t input_size, output_size;
} resize_axis;

typedef struct {
  int64_t index; /* inside the input */
  double weight; /* never 0 */
} resize_tap;

/* Keys' cubic kernel, at a distance of at least 0. */
double cubic_weight(double coefficient, double distance);

/* The most taps that one output has. */
int64_t resize_tap_limit(const resize_axis *a);

/* Stores the taps of output `position` and gives their number. With none, the output is the
 * extrapolation value. */
int64_t resize_taps(const resize_axis *a, int64_t position, resize_tap *out_taps);

#endif
