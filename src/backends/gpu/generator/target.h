/* The form in which the generator wants a graph. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_TARGET_H
#define WEFT_BACKENDS_GPU_GENERATOR_TARGET_H

#include "backends/view.h"
#include "graph/target.h"

extern const graph_target generator_target;

/* The same, but with float16 weights folded to float32, as a library needs them for TF32. */
extern const graph_target generator_target_for_tf32;

/* A product's weights where they lie. If they are a cast of a constant in 16 bits, the view is of
 * that constant. */
view view_of_stored_weights(graph *g, const value *weights);

#endif
