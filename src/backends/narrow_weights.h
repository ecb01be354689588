/* What targets share in deciding which weights stay as they are stored. */
#ifndef WEFT_BACKENDS_NARROW_WEIGHTS_H
#define WEFT_BACKENDS_NARROW_WEIGHTS_H

#include "backends/view.h"

enum { LEAST_LARGE_ELEMENTS = 1 << 16 };

/* The cast or dequantizeLinear that the weights of a product are a view of, if they are large
 * enough for their form to matter. Else NULL. */
const node *large_weight_conversion(graph *g, const node *product);

/* Whether a matmul has large weights that are stored in 4 bits. As float32 they would take eight
 * times the room, so a device with no kernel for them does better to convert them on each run. */
bool has_large_4_bit_weights(graph *g, const node *product);

#endif
