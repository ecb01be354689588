/* Which pixels the cells of a roiPool's region read along one axis. Kernels share this. */
#ifndef WEFT_REFERENCE_REGIONS_H
#define WEFT_REFERENCE_REGIONS_H

#include "graph/ops/sampling.h"
#include "reference/access.h"

typedef struct {
  int64_t size;       /* of the image */
  double start, cell; /* in pixels */
  double samples;     /* in each cell */
} region_axis;

/* `inputs` are the operator's, and `axis` is 0 for the height and 1 for the width. */
region_axis region_read(const roi_pool_options *options, const tensor *inputs, int64_t region,
                        int axis);

weft_status region_check_batch(const tensor *inputs, int64_t region);

/* For REGION_MAX_OF_PIXELS. */
index_range region_pixels(const region_axis *a, int64_t cell);

/* The cell's samples that may touch the image. Skipping the others bounds the work that a huge
 * region takes. */
index_range region_nearby_samples(const region_axis *a, int64_t cell);

/* Where a sample lies. Within a pixel of the image it is on the border; further out it has no
 * pixels, and this gives -1. */
double region_sample_place(const region_axis *a, int64_t cell, int64_t sample);

#endif
