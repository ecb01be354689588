/* Where a channels-last convolution reads, plain or transposed. An image is seen as a volume of one
 * plane, and the output's lines are numbered through all of its planes and the whole batch. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_GEOMETRY_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_GEOMETRY_H

#include "backends/cpu/product/float/step.h"
#include "reference/window.h"

enum { AXIS_Z, AXIS_Y, AXIS_X };

typedef struct {
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES], in[SPATIAL_AXES], out[SPATIAL_AXES];
  int64_t strides[SPATIAL_AXES], image_stride; /* of the input */
  int64_t images, channels;                    /* of the input */
  int64_t lines, outputs, output_stride;       /* the output's lines, channels and pixel stride */
  bool transposed;
} conv_geometry;

/* A convolution's state begins with this. */
typedef struct {
  float_state weights;
  conv_geometry shape;
} window_state;

/* Fills the window_state, and sets the call's FLOPs. */
const conv_geometry *conv_bind(step_call *call);

/* The node's geometry with only its `axes` and `window`, which may be symbolic, and `transposed`.
 */
conv_geometry conv_window_of(const node *n);

/* The node's filter, in a view that conv_as_filter can take. */
view conv_filter_view(graph *g, const node *n);

/* The filter of a channels-last transposed convolution with these options. */
tensor conv_transpose_as_filter(const tensor *weights, const void *options);

static inline dim channels_of(const value *v) {
  return v->shape[v->rank - 1];
}

typedef struct {
  int64_t image, z, y;
} line_place;

static inline line_place conv_place_line(const conv_geometry *g, int64_t line) {
  const int64_t slice = line / g->out[AXIS_Y], y = line % g->out[AXIS_Y];
  if (g->out[AXIS_Z] == 1) return (line_place){slice, 0, y};
  return (line_place){slice / g->out[AXIS_Z], slice % g->out[AXIS_Z], y};
}

/* Where a tap reads for an output's position on one axis; -1 for nowhere. */
static inline int64_t conv_source(const conv_geometry *g, int axis, int64_t position, int64_t tap) {
  const window_axis *a = &g->axes[axis];
  const int64_t shift = tap * a->dilation - a->before;
  if (g->transposed && (position - shift) % a->stride != 0) return -1;
  const int64_t at = g->transposed ? (position - shift) / a->stride : position * a->stride + shift;
  return at >= 0 && at < g->in[axis] ? at : -1;
}

/* The line of `input` that a row of taps reads for an output line; NULL for none. */
static inline const float *conv_source_line(const conv_geometry *g, const float *input,
                                            line_place at, int64_t tap_z, int64_t tap_y) {
  const int64_t z = conv_source(g, AXIS_Z, at.z, tap_z), y = conv_source(g, AXIS_Y, at.y, tap_y);
  if (z < 0 || y < 0) return NULL;
  return input + (at.image * g->image_stride + z * g->strides[AXIS_Z] + y * g->strides[AXIS_Y]);
}

#endif
