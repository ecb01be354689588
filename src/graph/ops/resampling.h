/* Operators that interpolate. */
#ifndef WEFT_GRAPH_OPS_RESAMPLING_H
#define WEFT_GRAPH_OPS_RESAMPLING_H

#include "graph/graph.h"

/* resample2d has the first two. */
typedef enum { INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC } interpolation;

typedef struct {
  interpolation mode;
  real_list scales;
  int_list sizes, axes;
} resample_options;

/* These two are ONNX Resize's coordinate_transformation_mode and nearest_mode. */
typedef enum {
  COORDINATES_HALF_PIXEL,
  COORDINATES_HALF_PIXEL_SYMMETRIC,
  COORDINATES_PYTORCH_HALF_PIXEL,
  COORDINATES_ALIGN_CORNERS,
  COORDINATES_ASYMMETRIC,
  COORDINATES_TF_HALF_PIXEL_FOR_NN,
  COORDINATES_TF_CROP_AND_RESIZE,
} coordinate_mode;

typedef enum {
  NEAREST_ROUND_PREFER_FLOOR,
  NEAREST_ROUND_PREFER_CEIL,
  NEAREST_FLOOR,
  NEAREST_CEIL,
} nearest_mode;

/* resize: ONNX's Resize, over every axis. Passes turn resample2d into it.
 *
 * Where only a run can tell the scales or the region, an operand stands in for that option. With
 * RESIZE_SCALES_DATA, each of `sizes` must be what resized_size gives. */
enum { RESIZE_SCALES_DATA = 1, RESIZE_REGION_DATA };

typedef struct {
  int_list sizes;   /* the output's shape; may be symbolic */
  real_list scales; /* one an axis; absent, or 0 on an axis, means output size / input size */
  real_list region; /* for TF_CROP_AND_RESIZE: the start on each axis, then the end on each */
  interpolation mode;
  coordinate_mode coordinates;
  nearest_mode nearest;
  double cubic_coefficient, extrapolation;
  bool exclude_outside, antialias;
} resize_options;

static inline bool resize_takes_data(const node *n) {
  return n->inputs.items[RESIZE_SCALES_DATA] || n->inputs.items[RESIZE_REGION_DATA];
}

/* A scale of 1 keeps even a size that float32 cannot hold. */
static inline int64_t resized_size(int64_t size, float scale) {
  return scale == 1 ? size : scaled_size(size, scale);
}

/* resample2d is this resize, given its output's shape for `sizes`. */
static inline resize_options resample_as_resize(const resample_options *options, int_list sizes) {
  return (resize_options){.sizes = sizes,
                          .mode = options->mode,
                          .coordinates = COORDINATES_HALF_PIXEL,
                          .nearest = NEAREST_ROUND_PREFER_FLOOR};
}

#endif
