/* When a product waits for main memory, and so fetches its weights as kernels/stream.h does. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_STREAMING_H
#define WEFT_BACKENDS_CPU_PRODUCT_STREAMING_H

#include "backends/cpu/product/split.h"

/* Whether a product's step does, with so many rows. If so, its `work` is kept from being cut into
 * blocks too small for that. */
bool streaming_suits(const step_call *call, int64_t rows, int64_t panel_bytes, product_work *work);

/* Starts on a block's weights, and gives the `end` for stream_ahead. */
const char *streaming_start(const step_call *call, const void *weights, int64_t bytes);

#endif
