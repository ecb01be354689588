/* A pointwise (1x1) convolution as the source of a ring; see common/joining.h. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_POINTWISE_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_POINTWISE_H

#include "backends/cpu/common/joining.h"

bool pointwise_fills_ring(const step *s, ring_source *out_source);
void pointwise_fill_ring(const step_call *call, const ring *r, int64_t first, int64_t end,
                         void *scratch);

#endif
