#include "backends/cpu/product/target.h"

#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/product/constant_product.h"
#include "backends/cpu/product/int8/match.h"
#include "backends/cpu/reduce/planar.h"
#include "backends/narrow_weights.h"

static bool is_worth_compressing(graph *g, const node *product) {
  const node *conversion = large_weight_conversion(g, product);
  /* Any other use of quantised weights would have the whole matrix converted on each run. */
  return conversion && (conversion->op == OP_CAST || conversion->outputs.items[0]->uses == 1);
}

/* These are the matchers that lowering calls, so whatever is kept finds its kernel. */
static bool keeps_weights(graph *g, const node *product) {
  int8_product bytes;
  compressed_matrix matrix;
  return match_int8_product(g, product, &bytes) ||
         (is_worth_compressing(g, product) && match_compressed_product(g, product, &matrix));
}

const graph_target cpu_target = {
    .channels_last = true,
    .keeps_channels_first = planar_is_faster,
    .native_floats = TYPE_BIT(WEFT_FLOAT32),
    .slow_subnormals = true,
    .keeps_weights = keeps_weights,
    .multiply = cpu_multiply_constants,
};
