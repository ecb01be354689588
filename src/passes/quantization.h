/* Which narrow weights back ends read as they are. */
#ifndef WEFT_PASSES_QUANTIZATION_H
#define WEFT_PASSES_QUANTIZATION_H

#include "passes/rewrite.h"

/* The cast or dequantizeLinear that makes the weights of a product, through views
 * only, if the product is better off with what it converts. Else NULL. */
const node *narrow_weights_of(const node *product);

/* For after the last pass that moves views, which would undo these. */
extern const rule byte_view_rules[];

/* Turns every other cast and dequantizeLinear of constants into a constant. Gives whether there
 * was any. */
bool convert_weights(graph *g);

#endif
