/* The shape of a convolution or a pool that a trial draws. */
#ifndef WEFT_TESTS_SUPPORT_GEOMETRY_H
#define WEFT_TESTS_SUPPORT_GEOMETRY_H

#include "support/draws.h"

typedef struct {
  int axes;
  dim groups, inputs, outputs; /* the channels are for each group */
  dim window[3], strides[3], dilations[3], padding[6];
  dim size[3]; /* the least for the input; it grows to hold the window */
} geometry;

/* Sets one axis, and draws its padding. */
static inline void draw_axis(trial *t, geometry *s, int axis, dim window, dim stride,
                             dim dilation) {
  s->window[axis] = window;
  s->strides[axis] = stride;
  s->dilations[axis] = dilation;
  s->padding[2 * axis] = between(t, 0, window);
  s->padding[2 * axis + 1] = between(t, 0, window / 2);
}

#endif
