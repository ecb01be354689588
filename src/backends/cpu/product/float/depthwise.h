/* Depthwise convolution, in which each channel has a filter of its own: what its two steps share.
 */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_DEPTHWISE_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_DEPTHWISE_H

#include "backends/cpu/product/float/step.h"

/* One image of the input. Row y is at data + (y & row_mask) * row_stride. */
typedef struct {
  const float *data;
  int64_t height, width, row_mask, row_stride, pixel_stride;
} depthwise_input;

/* Some pixels and channels of one output row. `channel` is a multiple of the vector's length, and
 * the input's data starts at it. */
typedef struct {
  int64_t image, y, x, pixels, channel, channels;
} depthwise_span;

/* Computes a span up to its clamp; the caller then finishes the epilogue. */
void depthwise_run_span(const step_call *call, const bound_weights *weights,
                        const depthwise_input *input, const depthwise_span *span);

/* Adds a step of the given kind for depthwise node `n`, all but its input set. */
step *depthwise_add_step(lowering *l, const step_kind *kind, const node *n, product_tail tail,
                         size_t compiled_bytes);

/* Takes in the pointwise convolution that feeds `n`, or gives false. */
bool expansion_lower(lowering *l, const node *n, product_tail tail);

#endif
