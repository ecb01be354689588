/* Extensions that read channels-first images at places that are data. */
#ifndef WEFT_GRAPH_OPS_SAMPLING_H
#define WEFT_GRAPH_OPS_SAMPLING_H

#include "graph/ops/resampling.h"

typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } outside_mode;

/* Where -1 and 1 lie: on the image's edges, or on the centres of its corner pixels. With
 * GRID_PIXELS, a coordinate is an index. */
typedef enum { GRID_EDGES, GRID_CORNERS, GRID_PIXELS } grid_units;

enum { MAX_SAMPLED_AXES = 4 };

/* gridSample(input [B, C, image...], grid [B, points..., image axes]) is [B, C, points...]. A
 * point's first coordinate is on the image's last axis. */
typedef struct {
  interpolation mode;
  outside_mode outside;
  grid_units units;
} grid_sample_options;

typedef enum { REGION_AVERAGE, REGION_MAX, REGION_MAX_OF_PIXELS } region_mode;

/* roiPool(input [B, C, H, W], regions [R, 4], batchIndices [R]) is [R, C, height, width]. It is
 * ONNX's RoiAlign, or with REGION_MAX_OF_PIXELS its MaxRoiPool, which does not interpolate. */
typedef struct {
  dim height, width;
  region_mode mode;
  double scale;
  dim samples; /* on each axis of a cell; 0 for one a pixel */
  bool half_pixel;
} roi_pool_options;

#endif
