/* Windows are written for channels-last images only. Products and attention copy float32 values
 * into shared memory, and every kernel reads four elements at once only in float32, so values
 * between kernels have that type. The casts around them cost no kernel of their own where a chain
 * takes them in. */
#include "backends/gpu/generator/target.h"

#include "backends/narrow_weights.h"
#include "graph/ops/window.h"

view view_of_stored_weights(graph *g, const value *weights) {
  view w = view_strided(g, weights);
  const node *cast = value_made_by(w.base, OP_CAST);
  const value *stored = cast ? cast->inputs.items[0] : NULL;
  if (stored && stored->data && type_is_half(stored->type) && weights->type == WEFT_FLOAT32)
    w.base = stored;
  return w;
}

/* A tiled product widens 16-bit weights as it loads them. A grouped convolution may not be tiled.
 */
static bool keeps_weights(graph *g, const node *product) {
  if (has_large_4_bit_weights(g, product)) return true;
  if (product->op == OP_CONV2D && ((const conv_options *)product->options)->groups != 1)
    return false;
  return large_weight_conversion(g, product) &&
         view_of_stored_weights(g, product->inputs.items[1]).base->data;
}

const graph_target generator_target = {
    .channels_last = true,
    .native_floats = TYPE_BIT(WEFT_FLOAT32),
    .keeps_weights = keeps_weights,
};

const graph_target generator_target_for_tf32 = {
    .channels_last = true,
    .native_floats = TYPE_BIT(WEFT_FLOAT32),
    .keeps_weights = has_large_4_bit_weights,
};
