/* Reading an image at places that are data. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SAMPLING_H
#define WEFT_BACKENDS_CPU_KERNELS_SAMPLING_H

#include <stdbool.h>
#include <stdint.h>

enum { SAMPLE_POINTS = 128, SAMPLE_AXES = 4 };

/* Floats hold every half pixel on an axis of up to this size, mirror images included. Strides that
 * a kernel gathers at are at most the second. */
enum { SAMPLE_MOST_SIZE = 1 << 20, SAMPLE_MOST_STRIDE = 1 << 26 };

/* One of the pixels that each of some points reads. */
typedef struct {
  int32_t offsets[SAMPLE_POINTS]; /* negative for none, whose weight is 0 */
  float weights[SAMPLE_POINTS];
} point_taps;

typedef struct {
  const float *grid;
  int64_t count, point_stride, axis_stride;
  int axes, reach;                                  /* 1, 2 or 4 taps on each axis */
  int32_t sizes[SAMPLE_AXES], strides[SAMPLE_AXES]; /* the image's, in the coordinates' order */
  bool in_pixels, at_corners;                       /* else -1 and 1 are the image's edges */
  bool repeats_border, reflects;                    /* else the outside is zeros */
} grid_points;

typedef struct {
  const float *image;
  const point_taps *taps;
  int64_t tap_count, points, channels, channel_stride;
  float *out;
  int64_t out_stride;
} point_sampling;

/* A row or column of pixels that a cell of a region reads. */
typedef struct {
  int64_t offset;
  double weight, least; /* of the weights that it has: the sum or the greatest, and the least */
} cell_tap;

/* All channels of one cell: the sum, or else the maximum, of its weighted pixels and `start`. */
typedef struct {
  const float *image;
  const cell_tap *rows, *columns;
  int64_t row_count, column_count, channels, channel_stride;
  bool is_maximum;
  float start;
  float *out; /* whole vectors */
} region_cell;

struct sampling_kernels {
  /* Fills reach ^ axes taps. */
  void (*find_taps)(const grid_points *points, point_taps *out_taps);
  /* Writes a row of points for each channel. */
  void (*across_points)(const point_sampling *sampling);
  /* Writes a row of channels, in whole vectors, for each point. `channel_stride` is 1. */
  void (*across_channels)(const point_sampling *sampling);
  void (*pool_cell)(const region_cell *cell);
};

#endif
