/* The right-hand side of a product, laid out for the GEMM kernels.
 *
 * A matrix is its panels, each `depth` rows of its own width. Its bias is packed apart, padded to
 * whole vectors, so that layers with different biases can share a matrix. A filter is a
 * tensor of the axes below: each group is a matrix, and the last three make its depth. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_WEIGHTS_H
#define WEFT_BACKENDS_CPU_PRODUCT_WEIGHTS_H

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/kernels.h"
#include "base/integer.h"
#include "graph/graph.h"

enum { FILTER_GROUPS, FILTER_COLUMNS, FILTER_HEIGHT, FILTER_WIDTH, FILTER_CHANNELS, FILTER_RANK };

typedef struct {
  const gemm_kernels *kernels;
  int64_t lanes;
  int64_t depth, columns, padded_columns;
  int64_t width, panels; /* the last panel may be narrower */
} weight_layout;

/* Panels are `vectors` wide, or as suits the GEMM kernels if that is 0. */
weight_layout weight_layout_of(const cpu_kernels *kernels, int64_t depth, int64_t columns,
                               int vectors);

/* In floats: where things are in a matrix, and its size. */
static inline int64_t weights_panel_width(const weight_layout *w, int64_t panel) {
  return min_i64(w->width, w->padded_columns - panel * w->width);
}
static inline int64_t weights_panel_offset(const weight_layout *w, int64_t panel) {
  return panel * w->width * w->depth;
}
/* A spare row keeps matrices that are read side by side out of each other's sets of the cache. */
static inline int64_t weights_size(const weight_layout *w) {
  return w->padded_columns * (w->depth + 1);
}

/* A filter of one matrix with one tap. Its data may be unaligned. */
tensor weights_matrix(const void *data, int64_t depth, int64_t columns, int64_t depth_stride,
                      int64_t column_stride);

/* The filter of a channels-last convolution with these options. The planes of a 3-D one lie
 * below each other in its height, which its strides must allow. */
tensor conv_as_filter(const tensor *weights, const void *options);

/* The same as one matrix, whatever the groups: with panels of one vector, each has a run of
 * output channels and their own weights. */
tensor conv_as_one_matrix(const tensor *weights, const void *options);

/* Packing is cut into parts that read separate ranges of the filter. */
int64_t weights_part_count(const weight_layout *w, const tensor *filter);

/* What is read of `source`, the constant that the filter lies in, is evicted. It may be NULL. */
void weights_pack_part(const weight_layout *w, const tensor *filter, const value *source,
                       int64_t part, float *packed);

/* An order for the depth. The taps come in planes of `plane_taps`, and the other three are how many
 * rows apart neighbours lie. */
typedef struct {
  int64_t plane_taps, plane, tap, channel;
} depth_order;

/* One whole panel of the filter's first matrix. Its depth may be less than the layout's. */
void weights_pack_panel_in_order(const weight_layout *w, const tensor *filter, int64_t panel,
                                 depth_order order, float *packed);

/* Each matrix takes the next `columns` of the dense `bias`; zeros if that is NULL. */
void weights_pack_bias(const weight_layout *w, int64_t matrices, const void *bias, float *packed);

/* Takes a region of a mapped constant out of resident memory. */
void weights_evict(const tensor *region, const value *source);

/* The same for a whole constant, which may be NULL. */
void constant_evict(const value *v);

#endif
