/* The plain method of convolution, for one that keeps its weights and falls back on it. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_CONV_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_CONV_H

#include "backends/cpu/product/float/geometry.h"

typedef struct {
  window_state base;
  bool staged;
  conv_geometry read;       /* of the step's own input, or of the padded copy; taps are segments */
  size_t zeros_at, copy_at; /* in the scratch memory */
} conv_state;

extern const product_method conv_method;

/* Its parts, for a method that multiplies the same segments in another way. */
uint64_t conv_size_scratch(step_call *call, int64_t rows);
void conv_start(step_call *call);
void conv_point_at_input(const step_call *call, const product_block *block);
bool conv_reach(const step *s, band_reach *out_reach);
view conv_input_view(graph *g, const node *n);

/* Whether the input is copied with its padding, so that a segment is a whole row of taps. */
bool conv_is_staged(const node *n);

/* Adds the step that conv_method runs, as one of a method whose state begins with a conv_state. */
void conv_add_step(lowering *l, const product_method *method, const node *n, product_tail tail);

/* A pixel of zeros, once conv_method has started. */
static inline const float *conv_zeros(const step_call *call) {
  return (const float *)((const char *)call->scratch + ((const conv_state *)call->state)->zeros_at);
}

#endif
